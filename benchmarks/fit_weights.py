"""Fit ranking.WEIGHTS, and show how well weights carry over to a set that they were not fitted on.

The loss asks each piece of evidence to outscore all candidates that are none.
"""

import argparse
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from harness import data_sets, read_lines, scratch_store

from tiermem.folder.config import Config
from tiermem.folder.layout import Folder
from tiermem.index.follower import Follower
from tiermem.models import downloads
from tiermem.models.calibration import Calibration
from tiermem.models.embedders import local_embedder
from tiermem.models.vectors import blend
from tiermem.recall.candidates import Meaning
from tiermem.recall.ranking import WEIGHTS
from tiermem.recall.search import Finding, Searcher
from tiermem.records import Filter, Scope
from tiermem.store.tables import open_store

# A question's signals by candidate, which candidates are evidence, and how much evidence it has.
Example = tuple[np.ndarray, np.ndarray, int]
FIXED = ("identifier", "fact", "note")  # chosen, as the public sets have hardly any of these


def weighed(folder: str, texts: list[str]) -> Iterator[tuple]:
    """The candidates and signals for each query, as a search has them before it ranks."""
    store, searcher, index = open_store(Config(Folder(folder)), None), Searcher(), Follower()
    embedder = local_embedder(downloads.model_folder(downloads.DEFAULT_MODEL))
    calibration = Calibration(**store.meta.get("calibration"))

    def meaning(passages):
        vector = blend(embedder.embed(list(passages)), passages.values())
        return lambda: Meaning(vector, calibration, index.nearest(store, "", vector))

    for text in texts:
        search = Finding(text, Filter(), 10, 0, Scope(), time.time())
        yield searcher.weigh(searcher.pool(store, search, meaning))


def examples(folder: str, questions: list[dict]) -> Iterator[Example]:
    results = weighed(folder, [asked["question"] for asked in questions])
    for asked, (matches, signals) in zip(questions, results, strict=True):
        wanted = np.array([m.metadata.get("ref") in asked["evidence"] for m in matches.memories])
        yield np.array([signals[name] for name in WEIGHTS]).T, wanted, len(set(asked["evidence"]))


def fit(families: list[list[Example]]) -> np.ndarray:
    chosen = [(*example, len(family) ** -0.5) for family in families for example in family]
    signals = np.zeros((len(chosen), max(len(c[1]) for c in chosen), len(WEIGHTS)), np.float32)
    evidence, others = np.zeros((2, *signals.shape[:2]), np.float32)
    for row, (values, wanted, count, weight) in enumerate(chosen):
        signals[row, : len(wanted)] = values
        evidence[row, : len(wanted)] = wanted * weight / count
        others[row, : len(wanted)] = ~wanted
    evidence /= evidence.sum()
    free = np.array([name not in FIXED for name in WEIGHTS])
    weights, speed = np.array(list(WEIGHTS.values()), np.float32) * ~free, 0.0
    for _ in range(500):
        odds = np.exp(signals @ weights)
        rest = (odds * others).sum(axis=1, keepdims=True)
        losing = evidence * rest / (rest + 4.5 * odds)
        slope = losing.sum(axis=1, keepdims=True) * odds * others / rest - losing
        gradient = slope.ravel() @ signals.reshape(-1, len(WEIGHTS)) + 0.001 * weights
        speed = 0.9 * speed - 0.5 * gradient * free
        weights = (weights + speed).astype(np.float32)
    return weights


def recall(family: list[Example], weights: np.ndarray, top: int = 10) -> float:
    shares = [wanted[np.argsort(-values @ weights)[:top]].sum() / n for values, wanted, n in family]
    return round(100 * float(np.mean(shares)), 1)


def report(families: dict[str, list[Example]]) -> None:
    weights = fit(list(families.values()))
    print({name: round(float(weight), 1) for name, weight in zip(WEIGHTS, weights, strict=True)})
    for name, family in families.items():
        rest = [other for other in families.values() if other is not family]
        held_out = recall(family, fit(rest)) if rest else None
        print(f"{name}: R@10 {recall(family, weights)}, fitted without this set {held_out}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+", type=Path)
    families: dict[str, list[Example]] = {}
    for name, folders in data_sets(parser.parse_args().folders).items():
        for folder in folders:
            with scratch_store() as memory:
                memory.import_files(folder / "messages.jsonl")
                memory.sync()
                found = examples(memory.dir, read_lines(folder / "questions.jsonl"))
                families.setdefault(name, []).extend(found)
    report(families)


if __name__ == "__main__":
    main()
