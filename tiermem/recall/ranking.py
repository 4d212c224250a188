"""A first score for each candidate, which is the weightiest input of the relevance model."""

import numpy as np

from tiermem.lifecycle.retention import retention
from tiermem.recall.signals import Matches, Values

# Fitted by benchmarks/fit_weights.py and rounded. docs/search.md says what each one means.
WEIGHTS = {
    "meaning": 0.7,
    "keywords": 1.2,
    "keywords_nearby": 2.9,
    "bland": -0.5,
    "speaker": 1.5,
    "first_speaker": 1.1,
    "named_day": 3.0,
    "week_after": 1.5,
    "tells_when": 1.2,
    "question": -1.6,
    "first_person": 0.8,
    "opens_session": 1.0,
    "follows_match": 1.2,
    "answers_match": 0.6,
    "near_match": 0.2,
    "session_match": 1.5,
    "linked": 0.2,
    "completes_match": 1.1,
    "identifier": 5.0,
    "fact": 3.5,
    "note": 2.0,
}
_RETENTION = 0.03  # enough to settle a near-tie


def scores(matches: Matches, signals: dict[str, Values], now: float) -> Values:
    total: Values = np.array([_RETENTION * retention(memory, now) for memory in matches.memories])
    for name, weight in WEIGHTS.items():
        total += weight * signals[name]
    return total
