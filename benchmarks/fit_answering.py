"""Fit the network that tells an answer from a text on the same subject, on data/answers*.tsv.

They have invented people, each with facts, and behind each fact the questions that it answers.
Each step shows the network a random part of one person's facts. It is to pick each question's fact,
or none if that is not among them. So no question is unanswerable by its wording alone, but for
those in data/unrelated.txt, which are about nobody, and for bare words that are far from all facts.
"""

from collections.abc import Iterator
from datetime import date
from functools import cache
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from harness import DATA, answer_people, table
from weighing import OWN_DATA, embedder, write_card

from tiermem.graph.extraction import extract
from tiermem.models.calibration import calibrate
from tiermem.models.vectors import blend
from tiermem.recall import answering
from tiermem.recall.query import parse

HIDDEN, PASSES, DROPOUT = 512, 24, 0.1
SCALE = 10  # of a cosine, at the start
RATES = {"direct": 0.02, "inner": 0.02, "outer": 0.0026, "bias": 0.004}
PULLS = {"direct": 0.0006, "inner": 0, "outer": 0.0006, "bias": 0}  # of each step, to the start
UNRELATED = 40  # prompts in each step, and as many bare words
FAR = 0.55  # a similarity
RUNS = 4  # the mean of several runs errs less than one
HELD_OUT = 8  # one person in so many
CALIBRATION = calibrate("", embedder())


class Person(NamedTuple):
    facts: np.ndarray
    questions: np.ndarray
    strange_words: np.ndarray  # the numbers of the bare words that are far from all the facts
    answers: np.ndarray  # for each question and fact, whether that answers it


def asked(questions: list[str]) -> np.ndarray:
    """Their vectors, as a search makes them."""
    passages = [parse(question, date.today()).passages([]) for question in questions]
    texts = sorted(set().union(*passages))
    vectors = dict(zip(texts, embedder().embed(texts), strict=True))
    blends = [blend(np.array([vectors[text] for text in each]), each.values()) for each in passages]
    return CALIBRATION.damped(np.array(blends))


@cache
def bare_words() -> np.ndarray:
    """The vectors of the things that the facts name, each as a query by itself."""
    facts = (row[0] for rows in answer_people() for row in rows)
    return asked(sorted({found.name for fact in facts for found in extract(fact)})[::2])


def people() -> Iterator[Person]:
    for rows in answer_people():
        questions = sorted({question for row in rows for question in row[1:]})
        facts = CALIBRATION.damped(embedder().embed([row[0] for row in rows]))
        answers = np.array([[question in row[1:] for row in rows] for question in questions])
        is_far = CALIBRATION.scaled(bare_words() @ facts.T).max(axis=1) < FAR
        yield Person(facts, asked(questions), np.flatnonzero(is_far), answers)


def with_unrelated(person: Person, unrelated: np.ndarray, chance: np.random.Generator) -> Person:
    words = bare_words()[chance.choice(person.strange_words, UNRELATED)]
    questions = np.vstack([person.questions, chance.choice(unrelated, UNRELATED), words])
    answers = np.pad(person.answers, ((0, 2 * UNRELATED), (0, 0)))
    return person._replace(questions=questions, answers=answers)


def untrained(size: int, chance: np.random.Generator) -> answering.Weights:
    """It gives the scaled cosine."""
    weights = {
        "direct": SCALE * np.eye(size, size + 1),
        "inner": chance.normal(0, 1, (size, HIDDEN)),
        "outer": np.zeros((HIDDEN, size + 1)),
        "bias": np.append(np.zeros(size), -SCALE / 2),
    }
    return {name: values.astype(np.float32) for name, values in weights.items()}


def loss(changes: answering.Weights, start: answering.Weights, person: Person, is_shown):
    """The cross-entropy of the choice among the facts shown, and none."""
    weights = optax.apply_updates(start, changes)
    logits = jnp.where(is_shown, answering.logits(weights, person.questions, person.facts), -1e9)
    right = person.answers & is_shown
    choices = jnp.c_[logits, jnp.zeros(len(logits))]
    wanted = jnp.c_[right, ~right.any(axis=1)]
    return optax.softmax_cross_entropy(choices, wanted / wanted.sum(axis=1, keepdims=True)).mean()


def run(examples: list[Person], unrelated: np.ndarray, seed: int) -> answering.Weights:
    """With a falling rate and a pull back to the cosine. All runs start alike."""
    start = untrained(examples[0].facts.shape[1], np.random.default_rng(1))
    chance = np.random.default_rng(seed)
    order = np.concatenate([chance.permutation(len(examples)) for _ in range(PASSES)])
    optimisers = {
        name: optax.adamw(
            optax.linear_schedule(rate, 0, len(order)), b2=0.99, weight_decay=PULLS[name] / rate
        )
        for name, rate in RATES.items()
    }
    optimiser = optax.partition(optimisers, {name: name for name in RATES})
    changes = jax.tree.map(jnp.zeros_like, start)
    state, update = optimiser.init(changes), jax.jit(optimiser.update)
    for number in order:
        person = with_unrelated(examples[number], unrelated, chance)
        kept = chance.random(person.questions.shape, np.float32) > DROPOUT
        person = person._replace(questions=person.questions * kept / np.float32(1 - DROPOUT))
        is_shown = chance.random(len(person.facts)) < chance.uniform(0.15, 0.8)
        gradients = GRADIENTS(changes, start, person._replace(strange_words=None), is_shown)
        steps, state = update(gradients, state, changes)
        changes = optax.apply_updates(changes, steps)
    return optax.apply_updates(start, changes)


GRADIENTS = jax.jit(jax.grad(loss))


def fit(examples: list[Person], unrelated: np.ndarray) -> answering.Weights:
    runs = [run(examples, unrelated, seed) for seed in range(RUNS)]
    return {name: np.mean([weights[name] for weights in runs], axis=0) for name in runs[0]}


def answered(weights: answering.Weights, examples: list[Person]) -> str:
    """With every other fact left out, at the bar under which 75% of their questions get nothing."""
    found, wrong = [], []
    for person in examples:
        logits = answering.logits(weights, person.questions, person.facts[::2])
        for row, answers in zip(logits, person.answers[:, ::2], strict=True):
            if answers.any():
                found.append(row.max() if answers[np.argsort(-row)[:3]].any() else -np.inf)
            else:
                wrong.append(row.max())
    return f"{100 * np.mean(np.array(found) > np.quantile(wrong, 0.75)):.1f}"


def main() -> None:
    everyone = list(people())
    unrelated = asked((DATA / "unrelated.txt").read_text("utf-8").splitlines())
    unseen = everyone[::HELD_OUT]
    seen = [person for number, person in enumerate(everyone) if number % HELD_OUT]
    cosine = untrained(everyone[0].facts.shape[1], np.random.default_rng(1))
    rows = [
        ["cosine", answered(cosine, unseen)],
        ["fitted", answered(fit(seen, unrelated), unseen)],
    ]
    table([["people that the fit has not seen", "answered, %"], *rows])
    weights = fit(everyone, unrelated)
    np.savez_compressed(answering.WEIGHTS, **{k: v.astype(np.float16) for k, v in weights.items()})
    write_card(
        "answering",
        "The log-odds that a text answers a question. Its weights are in answering.npz.",
        [OWN_DATA],
        inputs={
            "question": "the query's damped vector, of the default embedder",
            "text": "the candidate's damped vector",
        },
        arrays={
            "inner": f"question to {HIDDEN} hidden units",
            "outer": "hidden units to the expected answer's vector, and a last column of log-odds",
            "direct": "question to the same",
            "bias": "added to the same",
        },
    )


if __name__ == "__main__":
    main()
