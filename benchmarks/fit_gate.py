"""Fit the gate: a logistic regression for each mode, and for facts and messages apart.

It is fitted on the invented people in data/, and on the real people in REAL that data/helps.tsv has
labels for. It reports on stores that a fit has not seen.
"""

import argparse
import csv
import json
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path

import labelled
import numpy as np
from harness import DATA, Sample, personal_samples, table
from labelled import Example
from sklearn.linear_model import LogisticRegression
from weighing import OWN_DATA, write_card

from tiermem.recall import gate

_MATCH = """score score_behind best_score similarity best_similarity stands_out answers best_answers
    coverage best_coverage rarest_word has_all_words lacks_code other_person lacks_person foreign
    query_words query_asks query_personal query_advice query_unknown store_size"""
_MESSAGE = "by_assistant question length filler denial named_day speaker query_names"
_PROMPT = "query_filler query_looks_back query_failure opens_talk follows_up"
INPUTS = {
    "search.fact": _MATCH.split(),
    "search.message": f"{_MATCH} {_MESSAGE}".split(),
    "prompt.fact": f"{_MATCH} {_PROMPT}".split(),
    "prompt.message": f"{_MATCH} {_MESSAGE} {_PROMPT} order liking change like_request".split(),
}
# How many wrong candidates a missed one is worth. Whoever searches talk reads on past a wrong one.
COST_OF_MISS = {"search.fact": 3, "search.message": 40, "prompt.fact": 1, "prompt.message": 1}
RANKED = 12  # candidates of each query that are learnt from
FOLDS = 4
REAL_DATA = (
    "Sessions that their authors published in hutusi/amytis (MIT), FSM1/cipher-box (MIT), "
    "PackmindHub/context-evaluator (Apache-2.0) and Afilmory/afilmory (MIT), model-labelled"
)


def with_unrelated(sample: Sample, number: int, count: int) -> Sample:
    """Also asked some of data/unrelated.txt, each store others."""
    lines = (DATA / "unrelated.txt").read_text("utf-8").splitlines()
    drawn = np.random.default_rng(number).choice(lines, count, replace=False)
    unrelated = [{"question": str(line), "evidence": []} for line in drawn]
    return sample._replace(questions=sample.questions + unrelated)


def real_prompts(args: argparse.Namespace) -> Iterator[Example]:
    """Only the best candidates were labelled. The others count as no help."""
    helps: dict[str, dict[int, list[str]]] = defaultdict(dict)
    with open(DATA / "helps.tsv", encoding="utf-8") as file:
        for row in csv.DictReader(file, delimiter="\t"):
            helps[row["person"]][int(row["turn"])] = row["helps"].split()
    for name, by_turn in helps.items():

        def labeller(_: dict, number: int, by_turn=by_turn):
            return lambda found: found.metadata.get("ref") in by_turn.get(number, ())

        yield from labelled.from_prompts(*labelled.real_talk(args.real, name), args, labeller)


def gather(args: argparse.Namespace) -> list[Example]:
    examples = list(real_prompts(args))
    for number, (sample, events) in enumerate(labelled.own_talk()):
        examples += labelled.from_prompts(sample, events, args, labelled.by_needs)
        examples += labelled.from_questions(with_unrelated(sample, number, 25), args)
    for number, sample in enumerate(labelled.fitting(personal_samples())):
        examples += labelled.from_questions(with_unrelated(sample, number, 6), args)
    return examples


def rows(example: Example, part: str) -> np.ndarray:
    """Its candidates for that part of the gate. A question is a prompt too."""
    mode, sort = part.split(".")
    best = np.argsort(-example.features["score"])[:RANKED]
    is_of_sort = example.features["is_fact"][best] == (sort == "fact")
    has_mode = mode in (example.mode, gate.PROMPT)
    return best[is_of_sort & (example.labels[best] != labelled.UNKNOWN) & has_mode]


def inputs(example: Example, part: str) -> np.ndarray:
    return np.array([example.features[name] for name in INPUTS[part]]).T[rows(example, part)]


def fit(examples: list[Example], part: str) -> dict[str, float]:
    values = np.vstack([inputs(example, part) for example in examples])
    labels = np.concatenate([example.labels[rows(example, part)] for example in examples])
    model = LogisticRegression(C=1, class_weight={0: 1, 1: COST_OF_MISS[part]}, max_iter=5000)
    model.fit(values, labels)
    weights = dict(zip(INPUTS[part], model.coef_[0], strict=True)) | {"bias": model.intercept_[0]}
    return {name: round(float(weight), 2) for name, weight in weights.items()}
