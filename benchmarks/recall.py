"""Recall through the product's own import and search, at the default config.

Each store is a folder with messages.jsonl, whose lines have metadata.ref, and questions.jsonl,
whose lines have a question and its evidence, a list of refs.
"""

import argparse
from collections import defaultdict
from collections.abc import Callable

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

from tiermem.models import downloads
from tiermem.models.embedders import local_embedder

Figures = dict[str, list[float]]
Embed = Callable[[list[str]], np.ndarray]  # a unit vector for each text


def measure(sample: Sample, args: argparse.Namespace, figures: Figures) -> None:
    with imported(sample, args, args.postgres) as memory:
        for asked in sample.questions:
            for least, tops in ((None, {"R@5": 5, "R@10": 10}), (0, {"no cut": 10})):
                found = memory.search(asked["question"], 10, min_relevance=least)
                refs = [hit.metadata.get("ref") for hit in found]
                for name, top in tops.items():
                    figures[name].append(share(asked["evidence"], refs[:top]))
        figures["off-topic"] += [not memory.search(question) for question in OFF_TOPIC]


def chroma_embedder() -> Embed:
    """ChromaDB's default model."""
    model = baseline.default_model(str(baseline_model()))
    model.tokenizer.no_padding()  # the same vectors, without padding each text to 256 tokens
    return lambda texts: np.array([model([text])[0] for text in texts])


def own_embedder() -> Embed:
    """Our default model, with none of the search around it."""
    folder = downloads.model_folder(downloads.DEFAULT_MODEL) or downloads.model(lambda *_: None)
    return local_embedder(folder).embed


BASELINES = {"ChromaDB's model": chroma_embedder, "our embedder alone": own_embedder}


def measure_baseline(sample: Sample, name: str, embed: Embed, figures: Figures) -> None:
    """Exact cosine search over "speaker: text", with the plain question."""
    messages = sample.records
    vectors = embed([": ".join(filter(None, (m.get("speaker"), m["content"]))) for m in messages])
    for asked in sample.questions:
        nearest = np.argsort(-vectors @ embed([asked["question"]])[0])[:10]
        refs = [messages[position].get("metadata", {}).get("ref") for position in nearest]
        for top in (5, 10):
            figures[f"{name} R@{top}"].append(share(asked["evidence"], refs[:top]))


def main() -> None:
    parser = parser_with_folders(__doc__)
    parser.add_argument("--postgres", metavar="URL", help="store on this server")
    parser.add_argument("--no-baseline", action="store_true", help="skip both baselines")
    args = parser.parse_args()
    baselines = {} if args.no_baseline else {name: load() for name, load in BASELINES.items()}
    columns = [f"{name} R@{top}" for name in baselines for top in (5, 10)]
    columns += ["R@5", "R@10", "no cut", "off-topic"]
    rows: list[list[object]] = [
        ["set", "questions", *columns[:-2], "R@10, min_relevance 0", "off-topic: nothing returned"]
    ]
    families: dict[str, Figures] = defaultdict(lambda: defaultdict(list))
    for sample in samples(args.folders):
        measure(sample, args, families[sample.family])
        for name, embed in baselines.items():
            measure_baseline(sample, name, embed, families[sample.family])
    for family, figures in families.items():
        rows.append([family, len(figures["R@10"]), *(percent(figures[name]) for name in columns)])
    table(rows)


if __name__ == "__main__":
    main()
