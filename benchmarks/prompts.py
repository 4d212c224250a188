"""What `context` and `search` show for real prompts, through the commands at the default config.

The stores are in recall.py's shape, and each question has a `kind`. Those called `unrelated` have
no evidence. The stores of data/everyday.jsonl, tricky.jsonl and tiny.jsonl are measured too.
"""

import argparse
import json
import subprocess
import sys
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from statistics import mean

from harness import (
    HERE,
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


def run(memory: MemoryManager, *words: str):
    program = [sys.executable, str(HERE.parent / "memory_manager.py"), "--dir", memory.dir]
    return json.loads(subprocess.check_output([*program, "--json", *words]))


def shown_refs(memory: MemoryManager, ids: list[str]) -> list[object]:
    """A message counts as shown if it is the only source of a memory that is."""
    shown = [memory.get(id) for id in ids]
    shown += [memory.get(found.sources[0]) for found in shown if len(found.sources) == 1]
    return [found.metadata.get("ref") for found in shown]


def measure(sample: Sample, args: argparse.Namespace) -> Figures:
    figures: Figures = defaultdict(list)
    with imported(sample, args) as memory:
        for asked in sample.questions:
            command = ["context", "--session", "new", "--query", asked["question"]]
            matches = run(memory, *command, "--matches-only")
            if not (evidence := asked["evidence"]):
                figures["silent"].append(not matches["ids"])
                continue
            for name, block in (("context", run(memory, *command)), ("matches", matches)):
                figures[name].append(share(evidence, shown_refs(memory, block["ids"])))
                figures[f"{name} tokens"].append(block["tokens"])
    return figures


def measure_personal(sample: Sample, args: argparse.Namespace) -> Figures:
    figures: Figures = defaultdict(list)
    with imported(sample, args) as memory:
        for asked in sample.questions:
            found = run(memory, "search", "--query", asked["question"])["results"]
            if evidence := asked["evidence"]:
                refs = [hit["metadata"].get("ref") for hit in found]
                figures["answered"].append(share(evidence, refs) > 0)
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
    rows = [["personal questions", "without an answer", "nothing, %", "with one", "answered, %"]]
    for family, figures in personal.items():
        rows.append([family])
        for name in ("nothing", "answered"):
            rows[-1] += [len(figures[name]), percent(figures[name])]
    table(rows)


if __name__ == "__main__":
    main()
