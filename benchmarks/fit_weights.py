"""Fit ranking.WEIGHTS, and show how well weights carry over to a set that they were not fitted on.

The loss asks each piece of evidence to outscore all candidates that are none.
"""

import time
from collections.abc import Iterator

import numpy as np
from harness import imported, parser_with_folders, samples
from weighing import Weigher

from tiermem.recall.ranking import WEIGHTS
from tiermem.recall.search import Finding
from tiermem.records import STATEMENT, Filter, Scope

# A question's signals by candidate, which candidates are evidence, and how much evidence it has.
Example = tuple[np.ndarray, np.ndarray, int]
FIXED = ("identifier", "fact", "note")  # chosen, as the public sets have hardly any of these


def examples(folder: str, questions: list[dict]) -> Iterator[Example]:
    weigher = Weigher(folder)
    for asked in questions:
        search = Finding(asked["question"], Filter(), 10, 0, Scope(), time.time())
        matches, signals = weigher.weigh(search)
        wanted = np.array([m.metadata.get("ref") in asked["evidence"] for m in matches.memories])
        values = np.array([signals[name] for name in WEIGHTS]).T
        # A statement has its message's ref, and would count as evidence a second time.
        kept = [memory.source != STATEMENT for memory in matches.memories]
        yield values[kept], wanted[kept], len(set(asked["evidence"]))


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
    args = parser_with_folders(__doc__).parse_args()
    families: dict[str, list[Example]] = {}
    for sample in samples(args.folders):
        with imported(sample, args) as memory:
            families.setdefault(sample.family, []).extend(examples(memory.dir, sample.questions))
    report(families)


if __name__ == "__main__":
    main()
