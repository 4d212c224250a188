"""What the benchmarks share: data sets, scratch stores and the baseline's model."""

import json
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from tiermem import MemoryManager

HERE = Path(__file__).parent
SAMPLE = HERE.parent / "examples"
OFF_TOPIC = (HERE / "off-topic.txt").read_text(encoding="utf-8").splitlines()


def read_lines(path: Path) -> list[dict[str, Any]]:
    return [json.loads(line) for line in path.read_text("utf-8-sig").splitlines() if line.strip()]


def data_sets(folders: list[Path]) -> dict[str, list[Path]]:
    """Stores by family: locomo-26 and locomo-30 are both locomo."""
    families: dict[str, list[Path]] = {}
    for folder in folders:
        for found in sorted(folder.glob("**/questions.jsonl")):
            families.setdefault(found.parent.resolve().name.split("-")[0], []).append(found.parent)
    if not families:
        raise SystemExit("No folder with messages.jsonl and questions.jsonl was found.")
    return families


@contextmanager
def scratch_store(postgres: str | None = None, settings: str = "") -> Iterator[MemoryManager]:
    """An empty store with the default config. On a server it gets a database of its own."""
    with tempfile.TemporaryDirectory() as folder, _database(postgres) as url:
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
