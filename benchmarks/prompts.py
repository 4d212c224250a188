"""What `context` and `search` show for real prompts, through the Python API at the default config.

The stores are in recall.py's shape, and each question has a `kind`. Those called `unrelated` have
no evidence. The stores of data/everyday.jsonl, tricky.jsonl and tiny.jsonl are measured too.
"""

import argparse
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from statistics import mean

from harness import (
    PERSONAL,
    Sample,
    imported,
    parser_with_folders,
    percent,
    personal_samples,
    samples,
    share,
    table,
)

from tiermem import MemoryManager

Figures = dict[str, list[float]]


def refs_of(memory: MemoryManager, id: str) -> list[object]:
    """A memory stands for itself, and for the message that is its only source."""
    found = memory.get(id)
    only_source = [memory.get(found.sources[0])] if len(found.sources) == 1 else []
    return [each.metadata.get("ref") for each in (found, *only_source)]


def measure(sample: Sample, args: argparse.Namespace) -> Figures:
    figures: Figures = defaultdict(list)
    with imported(sample, args) as memory:
        for asked in sample.questions:
            matches = memory.context(asked["question"], session="new", matches_only=True)
            if not (evidence := asked["evidence"]):
                figures["silent"].append(not matches["ids"])
                continue
            context = memory.context(asked["question"], session="new")
            for name, block in (("context", context), ("matches", matches)):
                refs = [ref for id in block["ids"] for ref in refs_of(memory, id)]
                figures[name].append(share(evidence, refs))
                figures[f"{name} tokens"].append(block["tokens"])
    return figures


def measure_personal(sample: Sample, args: argparse.Namespace) -> Figures:
    figures: Figures = defaultdict(list)
    with imported(sample, args) as memory:
        for asked in sample.questions:
            found = memory.search(asked["question"])
            if evidence := asked["evidence"]:
                refs = [hit.metadata.get("ref") for hit in found]
                figures["answered"].append(share(evidence, refs) > 0)
                figures["precision"] += [
                    share(evidence, refs_of(memory, hit.id)) > 0 for hit in found
                ]
            else:
                figures["nothing"].append(not found)
    return figures


def main() -> None:
    args = parser_with_folders(__doc__).parse_args()
    families: dict[str, Figures] = defaultdict(lambda: defaultdict(list))
    with ThreadPoolExecutor(2) as pool:
        for method, stores in (
            (measure, samples(args.folders)),
            (measure_personal, personal_samples()),
        ):
            for sample, figures in zip(
                stores, pool.map(method, stores, [args] * len(stores)), strict=True
            ):
                for name, values in figures.items():
                    families[sample.family][name] += values
    personal = {family: families.pop(family) for family in PERSONAL}
    rows = [
        [
            "set",
            "prompts",
            "reached",
            "tokens",
            "by --matches-only",
            "tokens",
            "unrelated",
            "silent",
        ]
    ]
    for family, figures in families.items():
        rows.append([family, len(figures["context"])])
        for name in ("context", "matches"):
            rows[-1] += [percent(figures[name]), round(mean(figures[f"{name} tokens"]))]
        rows[-1] += [len(figures["silent"]), percent(figures["silent"])]
    table(rows)
    rows = [
        [
            "personal questions",
            "without an answer",
            "nothing, %",
            "with one",
            "answered, %",
            "results",
            "precision, %",
        ]
    ]
    for family, figures in personal.items():
        rows.append([family])
        for name in ("nothing", "answered", "precision"):
            rows[-1] += [len(figures[name]), percent(figures[name])]
    table(rows)


if __name__ == "__main__":
    main()
