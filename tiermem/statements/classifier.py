"""What sort of statement a sentence is, if any. benchmarks/fit_statements.py fits the weights."""

import os
import re
import zlib
from collections.abc import Sequence
from functools import cache
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from tiermem.models.vectors import Vectors
from tiermem.records import LABELS
from tiermem.system import files
from tiermem.text import cues
from tiermem.text.terms import HAN, fold, is_chinese

WEIGHTS = os.path.join(files.PACKAGE, "fitted", "statements.npz")
BUCKETS = 2**15
_CUE = 0.5  # what a cue counts, beside all the words together. Cues carry over to new voices
_BEFORE_NAME = re.compile(r"\b([A-Za-z']+)(?= [A-Z][a-z])")
LASTING = 0.72  # the least chance of being a statement at which a sentence is kept as one


class Verdict(NamedTuple):
    label: str  # the likeliest sort, if it is a statement at all
    chance: float
    news: float  # the chance that it tells of something that has changed


def wording_inputs(sentence: str) -> dict[int, float]:
    """Its words, pairs of words, opening and cues, each hashed to one of the inputs."""
    text = re.sub(r"\d+", "0", fold(sentence))
    if is_chinese(text):  # many type Chinese with spaces for marks
        text = re.sub("[,。、!]", " ", text)
    words = re.findall(rf"[{HAN}]|[^\W{HAN}]+(?:'[a-z]+)?|[^\w\s]", text)[:80]
    found = {*words, *map(" ".join, pairwise(["^", *words, "$"])), "^" + " ".join(words[:2])}
    found |= {f"{word.lower()} Name" for word in _BEFORE_NAME.findall(sentence[:500])}
    found.add(f"length {min(len(words), 30) // 4}")
    values = dict.fromkeys(sorted(found), len(found) ** -0.5)
    values |= {f"cue {name}": _CUE for name in cues.NAMES if cues.pattern(name).search(text)}
    return {zlib.crc32(item.encode()) % BUCKETS: value for item, value in values.items()}


@cache
def _weights(name: str) -> Vectors:
    with np.load(WEIGHTS) as stored:
        return np.asarray(stored[name], np.float32)


def lasting_odds(vectors: Vectors) -> Vectors:
    """What the default embedder's vectors alone say for each text being a statement."""
    odds = np.exp(vectors @ _weights("both.meaning")[:, :-1] + _weights("both.bias")[:-1])
    lasting: Vectors = np.log(odds[:, :-1].sum(1) / odds[:, -1])
    return lasting


def judge(sentences: Sequence[str], vectors: Vectors | None) -> list[Verdict]:
    """`vectors` are the default embedder's. With another, the wording alone decides."""
    model = "wording" if vectors is None else "both"
    words, inputs = _weights(f"{model}.words"), map(wording_inputs, sentences)
    scores = np.array([np.dot(list(row.values()), words[list(row)]) for row in inputs])
    scores += _weights(f"{model}.bias")
    if vectors is not None:
        scores += vectors @ _weights("both.meaning")
    # A column for each label, one for "none", and one for news.
    sorts, news = scores[:, :-1], 1 / (1 + np.exp(-scores[:, -1]))
    odds = np.exp(sorts - sorts.max(1, keepdims=True))
    chances = odds[:, :-1] / odds.sum(1, keepdims=True)
    return [
        Verdict(LABELS[row.argmax()], float(row.sum()), float(tells))
        for row, tells in zip(chances, news, strict=True)
    ]
