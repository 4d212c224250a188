"""Whether a text answers a question, and is not merely on its subject.

An embedder puts "what is my blood type" close to "User has asthma", and "can I order the prawns"
far from "User is allergic to shellfish". A small network turns a question's vector into the one
that an answer would have. benchmarks/fit_answering.py fits it, for the default embedder alone.
"""

import os
from functools import cache

import numpy as np

from tiermem.fitted import FOLDER
from tiermem.models.vectors import Vectors

WEIGHTS = os.path.join(FOLDER, "answering.npz")

Weights = dict[str, Vectors]


@cache
def fitted() -> Weights:
    with np.load(WEIGHTS) as stored:
        return {name: stored[name].astype(np.float32) for name in stored}


def logits(weights: Weights, questions: Vectors, texts: Vectors) -> Vectors:
    """The log-odds of each text against there being no answer. All vectors are damped ones."""
    hidden = (questions @ weights["inner"] - 0.5).clip(min=0)
    # The expected answer's vector. The last column is a bias that is added to every text's logit.
    answers = questions @ weights["direct"] + hidden @ weights["outer"] + weights["bias"]
    found: Vectors = answers[..., :-1] @ texts.T + answers[..., -1:]
    return found
