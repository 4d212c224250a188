"""What the benchmarks share: data sets, scratch stores and the baseline's model."""

import argparse
import json
import os
import re
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import mean
from typing import Any, NamedTuple

from tiermem import MemoryManager

HERE = Path(__file__).parent
DATA = HERE / "data"
SAMPLE = HERE.parent / "examples"
PERSONAL = ("everyday", "tricky", "tiny", "terse")
OFF_TOPIC = (HERE / "off-topic.txt").read_text(encoding="utf-8").splitlines()


def read_lines(path: Path) -> list[dict[str, Any]]:
    lines = path.read_text("utf-8-sig").split("\n")  # splitlines would also cut at U+2028 in a text
    return [json.loads(line) for line in lines if line.strip()]


class Sample(NamedTuple):
    """A store's records, which have metadata.ref, and questions, whose evidence is refs."""

    name: str
    records: list[dict[str, Any]]
    questions: list[dict[str, Any]]

    @property
    def family(self) -> str:
        """locomo-26 and locomo-30 are both locomo."""
        return self.name.split("-")[0]


def samples(folders: list[Path]) -> list[Sample]:
    found = [path for folder in folders for path in sorted(folder.glob("**/questions.jsonl"))]
    if not found:
        raise SystemExit("No folder with messages.jsonl and questions.jsonl was found.")
    return [
        Sample(
            path.parent.resolve().name,
            read_lines(path.with_name("messages.jsonl")),
            read_lines(path),
        )
        for path in found
    ]


def personal_samples() -> list[Sample]:
    """Small stores of facts. About half of the questions have no answer in them."""
    return [
        Sample(
            f"{family}-{store['name']}",
            [
                {"content": fact, "metadata": {"ref": number}}
                | ({"role": "user"} if store.get("said") else {"type": "long"})
                for number, fact in enumerate(store["facts"])
            ],
            store["questions"],
        )
        for family in PERSONAL
        for store in read_lines(DATA / f"{family}.jsonl")
    ]


def answer_people() -> list[list[list[str]]]:
    """For each invented person: rows of a fact, and the prompts that it answers."""
    lines = "".join(f"\n{path.read_text('utf-8')}" for path in sorted(DATA.glob("answers*.tsv")))
    texts = lines.split("\n# ")[1:]
    return [[line.split("\t") for line in text.strip().splitlines()[1:]] for text in texts]


def weeks(folders: list[Path]) -> dict[str, list[dict[str, Any]]]:
    """The events of each person's sessions, from the folders called `sessions`."""
    found = [path for folder in folders for path in sorted(folder.glob("**/*.jsonl"))]
    return {path.stem: read_lines(path) for path in found if path.parent.name == "sessions"}


def has(pattern: str, text: str) -> bool:
    """As the labels of sessions are meant."""
    return re.search(pattern, text, re.IGNORECASE) is not None


def parser_with_folders(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument("--keep", type=Path, metavar="DIR", help="reuse imported stores from here")
    return parser


@contextmanager
def imported(
    sample: Sample, args: argparse.Namespace, postgres: str | None = None
) -> Iterator[MemoryManager]:
    """A scratch store with the sample in it, indexed."""
    kept = args.keep / sample.name if args.keep and not postgres else None
    is_kept = bool(kept and kept.exists())
    with scratch_store(postgres, copy_of=kept if is_kept else None) as memory:
        if not is_kept:
            with tempfile.NamedTemporaryFile("w", encoding="utf-8", suffix=".jsonl") as file:
                file.writelines(json.dumps(record) + "\n" for record in sample.records)
                file.flush()
                memory.import_files(file.name)
            memory.sync()
        if kept and not is_kept:
            memory.stop_worker()
            shutil.copytree(memory.dir, kept)
        yield memory


def share(evidence: list[Any], refs: Iterable[Any]) -> float:
    return len(set(evidence) & set(refs)) / len(set(evidence))


def percent(values: list[float] | list[bool]) -> str:
    return f"{100 * mean(values):.1f}" if values else "-"


@contextmanager
def scratch_store(
    postgres: str | None = None, settings: str = "", copy_of: Path | None = None
) -> Iterator[MemoryManager]:
    """An empty store with the default config. On a server it gets a database of its own."""
    with tempfile.TemporaryDirectory() as folder, _database(postgres) as url:
        if copy_of:
            shutil.copytree(copy_of, folder, dirs_exist_ok=True)
        if url:
            settings += f"  storage: {{backend: postgres, url: '{url}'}}\n"
        Path(folder, "config.yaml").write_text(f"memory:\n{settings}")
        with MemoryManager(folder, notify=lambda _: None) as memory:
            try:
                yield memory
            finally:
                memory.stop_worker()


@contextmanager
def _database(server: str | None) -> Iterator[str | None]:
    if not server:
        yield None
        return
    import psycopg

    name = f"benchmark_{os.urandom(4).hex()}"
    with psycopg.connect(server, autocommit=True) as connection:
        connection.execute(f"CREATE DATABASE {name}")
        try:
            yield f"{server.rpartition('/')[0]}/{name}"
        finally:
            connection.execute(f"DROP DATABASE {name} WITH (FORCE)")


def baseline_model() -> Path:
    """ChromaDB's default model, fetched from Hugging Face into the layout that ChromaDB reads."""
    from huggingface_hub import hf_hub_download
    from platformdirs import user_cache_path

    folder = user_cache_path("memory-manager") / "baseline"
    (folder / "onnx").mkdir(parents=True, exist_ok=True)
    names = "config.json special_tokens_map.json tokenizer_config.json tokenizer.json vocab.txt"
    for name in ["onnx/model.onnx", *names.split()]:
        if not (link := folder / "onnx" / Path(name).name).exists():
            link.unlink(missing_ok=True)
            link.symlink_to(hf_hub_download("Xenova/all-MiniLM-L6-v2", name))
    return folder


def table(rows: list[list[object]]) -> None:
    for number, row in enumerate(rows):
        print("| " + " | ".join(map(str, row)) + " |", flush=True)
        if number == 0:
            print("|---" * len(row) + "|")
    print()
