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
BUCKETS = 2**13
LASTING = 0.72  # the least chance of being a statement at which a sentence is kept as one


class Verdict(NamedTuple):
    label: str  # the likeliest sort, if it is a statement at all
    chance: float


def wording_inputs(sentence: str) -> list[int]:
    """Its words, pairs of words, opening and cues, each hashed to one of the inputs."""
    text = re.sub(r"\d+", "0", fold(sentence))
    if is_chinese(text):  # many type Chinese with spaces for marks
        text = re.sub("[,。、!]", " ", text)
    words = re.findall(rf"[{HAN}]|[^\W{HAN}]+(?:'[a-z]+)?|[^\w\s]", text)[:80]
    found = {*words, *map(" ".join, pairwise(["^", *words, "$"])), "^" + " ".join(words[:2])}
    found |= {f"cue {name}" for name in cues.NAMES if cues.pattern(name).search(text)}
    found.add(f"length {min(len(words), 30) // 4}")
    return sorted({zlib.crc32(item.encode()) % BUCKETS for item in found})


@cache
def _weights() -> dict[str, Vectors]:
    with np.load(WEIGHTS) as stored:
        return {name: stored[name].astype(np.float32) for name in stored}


def judge(sentences: Sequence[str], vectors: Vectors | None) -> list[Verdict]:
    """`vectors` are the default embedder's. With another, the wording alone decides."""
    weights = _weights()
    model = "wording" if vectors is None else "both"
    inputs = [wording_inputs(sentence) for sentence in sentences]
    scores = np.array([weights[f"{model}.words"][row].sum(0) / len(row) ** 0.5 for row in inputs])
    scores += weights[f"{model}.bias"]
    if vectors is not None:
        scores += vectors @ weights["both.meaning"]
    odds = np.exp(scores - scores.max(1, keepdims=True))
    chances = odds[:, :-1] / odds.sum(1, keepdims=True)  # the last column is for "none"
    return [Verdict(LABELS[row.argmax()], float(row.sum())) for row in chances]
