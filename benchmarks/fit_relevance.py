"""Fit the relevance model on the given data sets and on those in data/.

It writes the fit on everything into the package. With --held-out it also writes, for each store, a
model that was fitted without it; the other benchmarks take those, to report on unseen stores.
"""

import argparse
import os
import time
from collections import Counter
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

import numpy as np
from harness import (
    DATA,
    OFF_TOPIC,
    SAMPLE,
    Sample,
    has,
    imported,
    parser_with_folders,
    personal_samples,
    samples,
    weeks,
)
from sklearn.ensemble import HistGradientBoostingClassifier
from weighing import Weigher

from tiermem.recall import ranking, relevance
from tiermem.recall.search import Finding
from tiermem.records import PROJECT_TAG, Filter, Memory, Scope
from tiermem.system import files
from tiermem.text.prose import is_filler

FOLDS, DEPTH, TREES = 4, 5, 220
NEAREST = 40  # by score and by similarity. Of the other candidates, one in SPARSE stands for all
SPARSE = 8
SILENCE = 2  # the weight of a query on which nothing bears


class Example(NamedTuple):
    """One query."""

    store: str
    family: str
    inputs: np.ndarray  # a row for each candidate
    worth: np.ndarray  # 1 for evidence, 0 for what is none, and -1 where that is not known
    refs: list[object]
    evidence: int  # how much it has, found or not


def example(sample: Sample, weigher: Weigher, search: Finding, judge, evidence: int):
    if not (weighed := weigher.weigh(search)):
        return []
    matches, signals = weighed
    inputs = relevance.inputs(matches, signals, ranking.scores(matches, signals, search.now))
    worth = np.array([judge(memory) for memory in matches.memories], int)
    refs = [memory.metadata.get("ref") for memory in matches.memories]
    return [Example(sample.name, sample.family, inputs.astype(np.float32), worth, refs, evidence)]


def from_questions(sample: Sample, args: argparse.Namespace) -> Iterator[Example]:
    off_topic = [{"question": question, "evidence": []} for question in OFF_TOPIC]
    step = 8 if len(sample.records) < 10 else 2 if len(sample.records) < 50 else 1
    with imported(sample, args) as memory:
        memory.stop_worker()
        weigher = Weigher(memory.dir)
        for asked in sample.questions + off_topic[len(sample.records) % step :: step]:
            search = Finding(asked["question"], Filter(), 10, 0, Scope(), time.time())

            def judge(found: Memory, evidence=asked["evidence"]) -> int:
                return found.metadata.get("ref") in evidence

            yield from example(sample, weigher, search, judge, len(set(asked["evidence"])))


def from_sessions(name: str, events: list[dict], args: argparse.Namespace) -> Iterator[Example]:
    """Each prompt, against what was said before the latest start."""
    records = [
        {
            "content": event[key],
            "role": role,
            "session": event["session"],
            "timestamp": _seconds(event) + delay,
            "tags": [PROJECT_TAG + event["project"]] if event["project"] else [],
        }
        for event in events
        if event["event"] == "turn"
        for key, role, delay in (("prompt", "user", 0), ("reply", "assistant", 5))
    ]
    sample = Sample(f"sessions-{name}", records, [])
    with imported(sample, args) as memory:
        memory.stop_worker()
        weigher = Weigher(memory.dir)
        for event in events:
            if event["event"] == "start":
                start = _seconds(event)
                continue
            asked_for = [need for need in event["needs"] if need["kind"] != "resume"]
            if is_filler(event["prompt"]) or not (asked_for or event["quiet"]):
                continue

            def judge(found: Memory, event=event, asked_for=asked_for) -> int:
                if _has(found, [need["text"] for need in asked_for]):
                    return 1
                beside = [need["text"] for need in event["needs"]]
                return -_has(found, beside + [pair["old"] for pair in event["stale"]])

            wanted = Filter(until=start, project=(event["project"] or "none",))
            said = memory.conversation(event["session"], until=_seconds(event) - 1)
            search = Finding(
                event["prompt"], wanted, 10, 0, Scope(), _seconds(event), recent=said[-6:]
            )
            yield from example(sample, weigher, search, judge, len(asked_for))


def _seconds(event: dict) -> float:
    return datetime.fromisoformat(event["time"]).timestamp()


def _has(memory: Memory, patterns: list[str]) -> bool:
    return any(has(pattern, memory.content) for pattern in patterns)


def training_rows(examples: list[Example]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Inputs, labels and weights. A large family counts for less than its size."""
    sizes = Counter((example.family, example.evidence > 0) for example in examples)
    names = list(relevance.INPUTS)
    columns, parts = [names.index("score"), names.index("similarity")], []
    for example in examples:
        ranks = (-example.inputs[:, columns]).argsort(axis=0).argsort(axis=0).min(axis=1)
        is_near = (ranks < NEAREST) | (example.worth > 0)
        kept = (is_near | (ranks % SPARSE == 0)) & (example.worth >= 0)
        size = sizes[example.family, example.evidence > 0]
        weights = np.where(is_near, 1.0, SPARSE) * (size / 200) ** -0.7
        weights *= 1 if example.evidence else SILENCE
        # A fact that is repeated in many places is still one fact.
        weights[example.worth > 0] *= min(1, 3 * example.evidence / max(example.worth.sum(), 1))
        parts.append((example.inputs[kept], example.worth[kept], weights[kept]))
    inputs, labels, weights = map(np.concatenate, zip(*parts, strict=True))
    return inputs, labels, weights


def fit(examples: list[Example]) -> HistGradientBoostingClassifier:
    model = HistGradientBoostingClassifier(
        max_iter=TREES,
        learning_rate=0.07,
        max_depth=DEPTH,
        min_samples_leaf=40,
        l2_regularization=8,
        max_features=0.3,
        max_bins=63,
        monotonic_cst=list(relevance.INPUTS.values()),
        early_stopping=False,
        random_state=1,
    )
    return model.fit(*training_rows(examples))


def save(model: HistGradientBoostingClassifier, path: str | Path) -> None:
    """In the layout of relevance.Model. Below an early leaf, every way leads to its value."""
    inner = 2**DEPTH - 1
    inputs, cuts = np.zeros((TREES, inner), np.uint8), np.zeros((TREES, inner), np.float32)
    leaves = np.zeros((TREES, inner + 1), np.float32)

    def lay(tree: int, nodes: np.ndarray, number: int, place: int) -> None:
        node = nodes[number]
        if place >= inner:
            leaves[tree, place - inner] = node["value"]
            return
        inputs[tree, place], cuts[tree, place] = node["feature_idx"], node["num_threshold"]
        for side, child in enumerate(("left", "right"), 1):
            lay(tree, nodes, number if node["is_leaf"] else node[child], 2 * place + side)

    for tree, (predictor,) in enumerate(model._predictors):
        lay(tree, predictor.nodes, 0, 0)
    bias = model._baseline_prediction.item()
    np.savez_compressed(path, inputs=inputs, cuts=cuts, leaves=leaves, bias=bias)


def gather(args: argparse.Namespace) -> list[Example]:
    examples: list[Example] = []
    for sample in samples([*args.folders, SAMPLE]) + personal_samples():
        examples += from_questions(sample, args)
    for name, events in weeks([*args.folders, DATA / "sessions"]).items():
        examples += from_sessions(name, events, args)
    return examples


def without_default_embedder(example: Example) -> Example:
    is_kept = [name not in relevance.OF_DEFAULT_EMBEDDER for name in relevance.INPUTS]
    return example._replace(inputs=example.inputs * is_kept)


def write_held_out(examples: list[Example], folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    stores = sorted({example.store for example in examples})
    for fold in range(FOLDS):
        unseen = stores[fold::FOLDS]
        model = fit([example for example in examples if example.store not in unseen])
        for store in unseen:
            save(model, folder / f"{store}.npz")


def main() -> None:
    args = parser_with_folders(__doc__).parse_args()
    held_out, args.held_out = args.held_out, None
    examples = gather(args)
    model, path = fit(examples), os.path.join(files.PACKAGE, "fitted", relevance.MODEL)
    save(model, path)
    inputs = examples[0].inputs
    if not np.allclose(
        relevance.Model(path).odds(inputs), model.decision_function(inputs), atol=0.2
    ):
        raise SystemExit("The saved trees do not say what the fitted ones do.")
    plain = [without_default_embedder(example) for example in examples]
    save(fit(plain), os.path.join(files.PACKAGE, "fitted", relevance.PLAIN_MODEL))
    if held_out:
        write_held_out(examples, held_out)
    print(f"Fitted on {len(examples):,} queries.")


if __name__ == "__main__":
    main()
