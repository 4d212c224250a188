"""Fit the gate: a logistic regression for each mode, and for facts and messages apart.

It is fitted on the invented people in data/, and on the real people in REAL that data/helps.tsv and
data/notes.tsv have labels for.
"""

import argparse
import csv
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import labelled
import numpy as np
from harness import DATA, Sample, personal_samples, read_lines
from labelled import Example
from sklearn.linear_model import LogisticRegression
from weighing import OWN_DATA, write_card

from tiermem.recall.request import PROMPT
from tiermem.records import Memory

_FACT = """score_behind similarity best_similarity answers best_answers coverage has_all_words
    lacks_person foreign query_asks query_personal query_advice query_unknown
    store_size lacks_name"""
_MESSAGE = """score best_score similarity best_similarity stands_out answers best_answers coverage
    best_coverage rarest_word has_all_words lacks_person foreign query_words query_asks
    query_personal query_advice query_unknown query_names store_size filler denial"""
_PROMPT = "query_filler query_looks_back query_failure"
_SORT = "score_behind by_assistant question length order liking"
INPUTS = {
    "search.fact": _FACT.split(),
    "search.message": f"{_MESSAGE} behind_among_few words_among_few".split(),
    "prompt.fact": f"{_FACT} {_PROMPT} rarest_word query_words".split(),
    "prompt.answer": f"{_MESSAGE} {_PROMPT} {_SORT} query_familiar".split(),
    "prompt.message": f"{_MESSAGE} {_PROMPT} {_SORT} query_familiar".split(),
    "prompt.note": ["similarity", "shared_words", "has_all_words", "query_words"],
}
# How many wrong candidates a missed one is worth.
COST_OF_MISS = dict(zip(INPUTS, (1.6, 8, 2, 3.5, 2, 5), strict=True))
BESIDE_AN_ANSWER = 0.01  # the cost of a wrong one in a search of talk, which the reader reads past
# The examples have too few of these. A fact about another relative or code is no answer.
# A prompt has less need of a message once a model has kept what lasts of it.
CHOSEN = {part: {"lacks_code": -6.0} for part in INPUTS}
CHOSEN["search.fact"]["other_relative"] = CHOSEN["prompt.fact"]["other_relative"] = -6.0
CHOSEN["prompt.message"]["read_for_notes"], CHOSEN["prompt.answer"]["read_for_notes"] = -6.0, -2.5
CHOSEN["search.message"]["only_its_day"] = -2.0  # and nothing stored has the query's subject
CHOSEN["prompt.fact"]["unasked_lesson"] = -6.0  # the invented people have none
for _part in ("prompt.answer", "prompt.message"):
    CHOSEN[_part] |= {"earlier_request": -6.0, "overtaken": -6.0}
FIRST_TURNS = (2, 8)  # or nothing would teach it to stay silent in a new store of messages
RANKED = 12  # candidates of each query that are learnt from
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


def real_people(args: argparse.Namespace) -> Iterator[Example]:
    """Only the best candidates were labelled. The others count as no help."""
    helps: dict[str, dict[int, list[str]]] = defaultdict(dict)
    with open(DATA / "helps.tsv", encoding="utf-8") as file:
        for row in csv.DictReader(file, delimiter="\t"):
            helps[row["person"]][int(row["turn"])] = row["helps"].split()
    for name, by_turn in helps.items():

        def labeller(_: dict, number: int, by_turn=by_turn):
            return lambda found: found.metadata.get("ref") in by_turn.get(number, ())

        sample, events = labelled.real_talk(args.real, name)
        yield from labelled.from_prompts(sample, events, args, labeller)
        yield from labelled.from_questions(with_unrelated(sample, len(events), 80), args)


def real_notes(args: argparse.Namespace) -> Iterator[Example]:
    """A model's notes on those people, with prompts whose brief had no room for them.

    Only the likelier pairs were labelled. The others count as no help.
    """
    with open(DATA / "notes.tsv", encoding="utf-8") as file:
        rows = list(csv.DictReader(file, delimiter="\t"))
    for name in sorted({row["person"] for row in rows}):
        notes = {row["note"]: row for row in rows if row["person"] == name}

        def labeller(_: dict, number: int, notes=notes):
            def label(found: Memory) -> int:
                row = notes.get(found.content, {"helps": "", "no_help": ""})
                is_labelled = str(number) in f"{row['helps']} {row['no_help']}".split()
                return str(number) in row["helps"].split() if is_labelled else labelled.UNKNOWN

            return label

        events = read_lines(args.real / f"{name}.jsonl")
        sample = labelled.talk(f"notes-{name}", events, [])
        sample.records.extend(
            {"content": text, "type": "long", "kind": row["kind"], "timestamp": 1e9}
            for text, row in notes.items()
        )
        yield from labelled.from_prompts(sample, events, args, labeller, types=("long",))


def gather(args: argparse.Namespace) -> list[Example]:
    examples = [*real_people(args), *real_notes(args)]
    for number, (sample, events) in enumerate(labelled.own_talk()):
        examples += labelled.from_prompts(sample, events, args, labelled.by_needs)
        examples += labelled.from_questions(with_unrelated(sample, number, 25), args)
        for count in FIRST_TURNS:
            examples += labelled.from_questions(labelled.first_turns(sample, events, count), args)
    for number, sample in enumerate(labelled.fitting(personal_samples())):
        examples += labelled.from_questions(with_unrelated(sample, number, 6), args)
    return examples


def rows(example: Example, part: str) -> np.ndarray:
    """Its candidates for that part of the gate. A question is a prompt too."""
    mode, sort = part.split(".")
    if sort == "note" or example.family == "notes":
        is_own = sort == "note" and example.family == "notes"
        return np.flatnonzero((example.labels != labelled.UNKNOWN) & is_own)
    best = np.argsort(-example.features["score"])[:RANKED]
    is_of_sort = example.features["is_fact"][best] == (sort == "fact")
    has_mode = mode in (example.mode, PROMPT)
    if mode == PROMPT and sort != "fact":
        asks = bool(example.features["query_asks"][0])
        has_mode = asks if sort == "answer" else not asks and example.mode == mode
    return best[is_of_sort & (example.labels[best] != labelled.UNKNOWN) & has_mode]


def inputs(example: Example, part: str) -> np.ndarray:
    return np.array([example.features[name] for name in INPUTS[part]]).T[rows(example, part)]


def costs(example: Example, part: str) -> np.ndarray:
    """Of a mistake on each of its candidates."""
    is_forgiving = (
        part == "search.message" and example.evidence and example.family in ("talk", "real")
    )
    wrong = BESIDE_AN_ANSWER if is_forgiving else 1
    return np.where(example.labels[rows(example, part)] == 1, COST_OF_MISS[part], wrong)


def fit(examples: list[Example], part: str) -> dict[str, float]:
    values = np.vstack([inputs(example, part) for example in examples])
    labels = np.concatenate([example.labels[rows(example, part)] for example in examples])
    model = LogisticRegression(max_iter=5000)
    model.fit(values, labels, np.concatenate([costs(example, part) for example in examples]))
    weights = dict(zip(INPUTS[part], model.coef_[0], strict=True)) | {"bias": model.intercept_[0]}
    return {name: round(float(weight), 2) for name, weight in weights.items()} | CHOSEN[part]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("real", type=Path, metavar="REAL", help="the folder of real sessions")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="reuse imported stores from here")
    examples = gather(parser.parse_args())
    write_card(
        "gate",
        "The log-odds that a candidate is worth showing, by mode and by sort of candidate. Chosen "
        "by hand: " + ", ".join(sorted({name for part in CHOSEN.values() for name in part})) + ".",
        [OWN_DATA, REAL_DATA],
        weights={part: fit(examples, part) for part in INPUTS},
    )
    print(f"Fitted on {len(examples):,} queries.")


if __name__ == "__main__":
    main()
