"""Putting every embedder's cosines on one scale.

Models differ widely: one scores unrelated texts 0.55, another 0.05. Each is measured once, on the
lexicon's pairs. Cosines are then read as 0 for unrelated texts and 1 for a question and its answer.

A vector also encodes its text's style: the language, and whether it is a question or small talk.
That makes "Thanks, I have it" close to every short question, so those directions are damped.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from tiermem import lexicon
from tiermem.models.downloads import DEFAULT_MODEL
from tiermem.models.embedders import Embedder
from tiermem.models.vectors import Vectors, unit

_PAIRS = lexicon.entries("calibration", "pairs")
_SMALL_TALK = lexicon.entries("calibration", "small_talk")
_DAMPING = 0.8
_LEAST_SIZE = 128  # in fewer dimensions, those directions would take meaning with them
_LEAST_SPREAD = 0.1
_DEFAULT_SIZE = 384  # an endpoint may serve something else under that name


@dataclass(frozen=True)
class Calibration:
    model: str
    probe: list[float]  # a fixed text's vector, to detect a different model with the same name
    manner: list[list[float]]  # the directions to damp, orthonormal
    unrelated: float
    related: float

    @cached_property
    def _manner(self) -> Vectors:
        return np.array(self.manner, np.float32).reshape(-1, len(self.probe))

    @property
    def is_default(self) -> bool:
        """Whether the weights that were fitted on the default embedder's vectors apply."""
        return self.model == DEFAULT_MODEL and len(self.probe) == _DEFAULT_SIZE

    def damped(self, vectors: Vectors) -> Vectors:
        manner: Vectors = vectors @ self._manner.T @ self._manner
        return unit(vectors - _DAMPING * manner)

    def scaled(self, cosines: Vectors) -> Vectors:
        """For cosines between damped vectors."""
        return (cosines - self.unrelated) / (self.related - self.unrelated)

    def fits(self, model: str, embedder: Embedder) -> bool:
        if model != self.model:
            return False
        probe = embedder.embed([_PAIRS[0][0]])[0]
        return len(probe) == len(self.probe) and float(probe @ np.array(self.probe)) > 0.99


def calibrate(model: str, embedder: Embedder) -> Calibration:
    pairs, talk = embedder.embed([t for pair in _PAIRS for t in pair]), embedder.embed(_SMALL_TALK)
    # The first half of each list is English, and the second Chinese.
    contrasts = [np.split(pairs, 2), np.split(talk, 2), (pairs[::2], pairs[1::2])]
    directions = [pairs.mean(0), talk.mean(0), *(a.mean(0) - b.mean(0) for a, b in contrasts)]
    manner = np.linalg.qr(np.array(directions, float).T)[0].T.round(5).tolist()
    probe = pairs[0].astype(float).round(5).tolist()
    unscaled = Calibration(model, probe, manner if len(probe) >= _LEAST_SIZE else [], 0, 1)
    cosines = unscaled.damped(pairs[::2]) @ unscaled.damped(pairs[1::2]).T
    unrelated = float(cosines[~np.eye(len(_PAIRS), dtype=bool)].mean())
    related = max(float(cosines.diagonal().mean()), unrelated + _LEAST_SPREAD)
    return replace(unscaled, unrelated=unrelated, related=related)


class Loaded(NamedTuple):
    setting: str
    embedder: Embedder
    calibration: Calibration
    generation: str  # differs for each set of stored vectors
