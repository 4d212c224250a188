"""Recall through the product's own import and search, at the default config.

Each store is a folder with messages.jsonl, whose lines have metadata.ref, and questions.jsonl,
whose lines have a question and its evidence, a list of refs.
"""

import argparse
from collections import defaultdict

import baseline
import numpy as np
from harness import (
    OFF_TOPIC,
    Sample,
    baseline_model,
    imported,
    parser_with_folders,
    percent,
    samples,
    share,
    table,
)

Figures = dict[str, list[float]]


def measure(sample: Sample, args: argparse.Namespace, figures: Figures) -> None:
    with imported(sample, args, args.postgres) as memory:
        for asked in sample.questions:
            for least, tops in ((None, {"R@5": 5, "R@10": 10}), (0, {"no cut": 10})):
                found = memory.search(asked["question"], 10, min_relevance=least)
                refs = [hit.metadata.get("ref") for hit in found]
                for name, top in tops.items():
                    figures[name].append(share(asked["evidence"], refs[:top]))
        figures["off-topic"] += [not memory.search(question) for question in OFF_TOPIC]


def measure_baseline(sample: Sample, figures: Figures) -> None:
    """Exact search over the vectors of ChromaDB's default model."""
    model = baseline.default_model(str(baseline_model()))
    model.tokenizer.no_padding()  # the same vectors, without padding each text to 256 tokens
    messages = sample.records
    texts = (": ".join(filter(None, (m.get("speaker"), m["content"]))) for m in messages)
    vectors = np.array([model([text])[0] for text in texts])
    for asked in sample.questions:
        nearest = np.argsort(-vectors @ model([asked["question"]])[0])[:10]
        refs = [messages[position].get("metadata", {}).get("ref") for position in nearest]
        figures["baseline R@5"].append(share(asked["evidence"], refs[:5]))
        figures["baseline R@10"].append(share(asked["evidence"], refs))


def main() -> None:
    parser = parser_with_folders(__doc__)
    parser.add_argument("--postgres", metavar="URL", help="store on this server")
    parser.add_argument("--no-baseline", action="store_true")
    args = parser.parse_args()
    columns = ["baseline R@5", "baseline R@10", "R@5", "R@10", "no cut", "off-topic"]
    rows: list[list[object]] = [
        ["set", "questions", *columns[:4], "R@10, min_relevance 0", "off-topic: nothing returned"]
    ]
    families: dict[str, Figures] = defaultdict(lambda: defaultdict(list))
    for sample in samples(args.folders):
        measure(sample, args, families[sample.family])
        if not args.no_baseline:
            measure_baseline(sample, families[sample.family])
    for family, figures in families.items():
        rows.append([family, len(figures["R@10"]), *(percent(figures[name]) for name in columns)])
    table(rows)


if __name__ == "__main__":
    main()
