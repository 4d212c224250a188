"""The gate: whether a candidate is worth showing at all. It is a logistic model.

Each mode has its own weights, because a `search` is an explicit request and a `prompt` is not.
Facts and messages have separate weights too, because a fact answers fully or not at all. In
`prompt` mode, messages have separate weights for questions, as an old message may answer a question
but rarely helps with an instruction. A note may help with an instruction without answering it, so
in `prompt` mode it is also scored by a second set of weights.
"""

import numpy as np

from tiermem import fitted
from tiermem.recall.features import Table, Values
from tiermem.recall.request import NOTE, PROMPT

PASS = 0.7  # the relevance of a candidate that is just worth showing


def contributions(features: Table, mode: str) -> Table:
    """What each feature adds to the log-odds."""
    if mode == NOTE:
        weights = fitted.weights("gate")["prompt.note"]
        return {name: weight * features[name] for name, weight in weights.items()}
    sort = "answer" if mode == PROMPT and features["query_asks"][0] else "message"
    of_fact, of_message = (fitted.weights("gate")[f"{mode}.{s}"] for s in ("fact", sort))
    return {
        name: np.where(features["is_fact"], of_fact.get(name, 0), of_message.get(name, 0))
        * features[name]
        for name in of_fact | of_message
    }


def relevances(features: Table, mode: str) -> Values:
    """From 0 to 1, with even odds at PASS."""
    logits = np.sum(list(contributions(features, mode).values()), axis=0)
    levels: Values = 1 / (1 + (1 - PASS) / PASS * np.exp(-np.clip(logits, -30, 30)))
    return levels
