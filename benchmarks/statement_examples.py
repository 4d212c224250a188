"""The examples for fit_statements.py: sentences with their labels, and pairs of them."""

import random
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from harness import DATA, answer_people, has, weeks
from weighing import embedder

from tiermem.models.calibration import calibrate
from tiermem.statements import changes, picking
from tiermem.text import cues
from tiermem.text.prose import is_filler
from tiermem.text.sentences import question_share
from tiermem.text.terms import content_terms, is_chinese, is_word

VOICE = 50  # so many lines in a row are often of one voice
NEAREST, BY_WORDS = 16, 8  # earlier messages that a sentence is compared with
STORE = 40  # sentences that stand for what else a person has said
# What people try first, and what they really type, counts for more than its number.
WEIGHTS = {"statements-plain.tsv": 5, "statements-asides.tsv": 4, "statements-sessions.tsv": 3}
MINOR = 0.3  # the weight of a pair of facts that is not like those that people add
CALIBRATION = calibrate("", embedder())
PEOPLE = {
    name: [event for event in events if event["event"] == "turn"]
    for name, events in weeks([DATA / "sessions"]).items()
}


class Sentence(NamedTuple):
    text: str
    label: str | bool
    group: str  # a fit sees all of a group or none
    weight: float = 1


class Change(NamedTuple):
    earlier: str
    later: str
    closeness: changes.Closeness
    are_facts: bool
    replaces: bool
    group: str
    weight: float = 1


def _rows(pattern: str) -> list[list[str]]:
    texts = (path.read_text("utf-8") for path in sorted(DATA.glob(pattern)))
    return [line.split("\t") for text in texts for line in text.splitlines()]


STATEMENTS, PAIRS = _rows("statements-*.tsv"), _rows("changes*.tsv")


def labelled() -> list[Sentence]:
    weights = {text: weight for name, weight in WEIGHTS.items() for _, text in _rows(name)}
    return [
        Sentence(text, label, str(number // VOICE), weights.get(text, 1))
        for number, (label, text) in enumerate(STATEMENTS)
    ]


def _changes_of(turns: list[dict]) -> set[tuple[str, str]]:
    return {(pair["old"], pair["new"]) for turn in turns for pair in turn["stale"]}


def news() -> list[Sentence]:
    """Labelled with whether they tell of a change. Few statements do, and those mostly say so."""
    known = {text: False for _, text in STATEMENTS if not cues.has("change", text)}
    known |= {earlier: False for _, earlier, _ in PAIRS}
    known |= {later: label == "replaces" for label, _, later in PAIRS if label != "apart"}
    found = [Sentence(text, is_news, text) for text, is_news in known.items()]
    for name, turns in PEOPLE.items():
        untold = {new for _, new in _changes_of(turns)}
        for turn in turns:
            told = {new for new in untold if has(new, turn["prompt"])}
            untold -= told
            for sentence in picking.candidates(turn["prompt"]):
                is_news = any(has(new, sentence.text) for new in told)
                if is_news or not told:
                    found.append(Sentence(sentence.text, is_news, name))
    return found


def _vectors(texts: list[str]) -> np.ndarray:
    return CALIBRATION.damped(embedder().embed(texts))


def _in_sessions(name: str, turns: list[dict]) -> Iterator[Change]:
    """Each sentence of the user's with its neighbours, much as the worker finds them."""
    said = [
        (turn[key][:500], turn["session"])
        for turn in turns
        for key in ("prompt", "reply")
        if not is_filler(turn[key]) and question_share(turn[key]) < 0.9
    ]
    vectors, words = _vectors([text for text, _ in said]), [set(content_terms(t)) for t, _ in said]
    counts, known = Counter(word for each in words for word in each), _changes_of(turns)
    for turn in turns:
        before = [session for _, session in said].index(turn["session"])
        for sentence in picking.candidates(turn["prompt"]) if before else ():
            alike = CALIBRATION.scaled(vectors[:before] @ _vectors([sentence.text])[0])
            own = set(filter(is_word, content_terms(sentence.text)))
            rare = np.array([sum(1 / counts[w] for w in own & each) for each in words[:before]])
            near = {
                *np.argsort(-alike)[:NEAREST],
                *np.argsort(-rare)[: min(BY_WORDS, np.count_nonzero(rare))],
            }
            told = [(old, new) for old, new in known if has(new, turn["prompt"])]
            for number in sorted(near):
                text, close = said[number][0], changes.closeness(alike[number], alike[list(near)])
                ended = [new for old, new in told if has(old, text) and not has(new, text)]
                if not ended or any(has(new, sentence.text) for new in ended):
                    yield Change(text, sentence.text, close, False, bool(ended), name)


def _written_as_pairs() -> Iterator[Change]:
    """Each among other sentences of its language, of which the nearest is taken to hold on."""
    chance, plain = random.Random(1), {later for _, _, later in _rows("changes.tsv")}
    for chinese in (False, True):
        said = [
            text for label, text in STATEMENTS if label != "none" and is_chinese(text) == chinese
        ]
        vectors = _vectors(said)
        for label, earlier, later in (pair for pair in PAIRS if is_chinese(pair[2]) == chinese):
            others = chance.sample(range(len(said)), chance.randrange(STORE))
            old, new = _vectors([earlier, later])
            alike = CALIBRATION.scaled(np.vstack([old, vectors[others]]) @ new)
            closeness = [changes.closeness(value, alike) for value in alike]
            weight = 1 if later in plain else MINOR
            yield Change(earlier, later, closeness[0], True, label == "replaces", later, weight)
            for number in np.argsort(-alike[1:])[:2]:
                other = said[others[number]]
                yield Change(other, later, closeness[number + 1], True, False, later, MINOR)


def _facts_that_hold_together() -> Iterator[Change]:
    for rows in answer_people():
        facts = [row[0] for row in rows]
        vectors = _vectors(facts)
        for number in range(5, len(facts), 5):
            alike = CALIBRATION.scaled(vectors[:number] @ vectors[number])
            close = changes.closeness(alike.max(), alike)
            yield Change(facts[alike.argmax()], facts[number], close, True, False, facts[0], MINOR)


def pairs() -> list[Change]:
    found = [change for name, turns in PEOPLE.items() for change in _in_sessions(name, turns)]
    return [*found, *_written_as_pairs(), *_facts_that_hold_together()]
