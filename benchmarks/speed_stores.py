"""The stores that speed.py times: real sessions as they are, and varied to 100,000 memories."""

import json
import random
import tempfile
import time
from collections.abc import Iterator
from datetime import datetime
from itertools import groupby
from pathlib import Path

import numpy as np

from tiermem import MemoryManager
from tiermem.folder.config import Config
from tiermem.folder.layout import Folder
from tiermem.models.vectors import from_blobs, unit
from tiermem.records import DAY, PROJECT_TAG
from tiermem.store.jobs import INDEX
from tiermem.store.tables import open_store
from tiermem.text.prose import prose_sentences

LARGE = 100_000  # memories, of which every fifth is a fact


def transcript(turns: list[dict]) -> Iterator[dict]:
    """One session's lines, as Claude Code writes them."""
    for turn in turns:
        said = [("user", turn["prompt"])]
        for number, tool in enumerate(turn.get("tools", [])):
            id = f"{turn['n']}-{number}"
            use = {"type": "tool_use", "id": id, "name": tool["name"], "input": tool["input"]}
            result = {"type": "tool_result", "tool_use_id": id, "content": tool["output"]}
            said += [("assistant", [use]), ("user", [result | {"is_error": tool["failed"]}])]
        said.append(("assistant", turn["reply"]))
        place = {"sessionId": turn["session"], "cwd": f"/{turn['project']}"}
        for number, (role, content) in enumerate(said):
            line = {"type": role, "uuid": f"{turn['session']}-{turn['n']}-{number}"} | place
            yield line | {"timestamp": turn["time"], "message": {"role": role, "content": content}}


def write_transcripts(turns: list[dict], folder: str) -> None:
    for session, own in groupby(turns, lambda turn: turn["session"]):
        with Path(folder, f"{session}.jsonl").open("a", encoding="utf-8") as file:
            file.writelines(json.dumps(line) + "\n" for line in transcript(list(own)))


def varied(turns: list[dict], projects: list[str]) -> Iterator[dict]:
    """Each copy is a week earlier than the last. A sentence is added, so that no two are alike."""
    said = [(turn, role) for turn in turns for role in ("prompt", "reply") if turn[role].strip()]
    sentences = [s for turn in turns for s in prose_sentences(turn["reply"]) if 30 < len(s) < 150]
    chance = random.Random(1)
    for number in range(LARGE):
        copy, place = divmod(number, len(said))
        (turn, role), extra = said[place], chance.choice(sentences)
        project = next(name for name in projects if name.startswith(turn["project"]))
        line = {
            "timestamp": datetime.fromisoformat(turn["time"]).timestamp() - 7 * DAY * copy,
            "tags": [PROJECT_TAG + project],
        }
        if number % 5 == 0:
            yield line | {"content": f"{extra} {chance.choice(sentences)}", "type": "long"}
        else:
            yield line | {
                "content": f"{turn[role]}\n{extra}",
                "role": "user" if role == "prompt" else "assistant",
                "session": f"{copy}-{turn['session']}",
                "summarised": True,
            }


def fill_large(folder: str, turns: list[dict], real: MemoryManager) -> None:
    config = Path(folder, "config.yaml")
    settings = config.read_text()
    config.write_text(settings + "  worker: {resident: false}\n")
    with MemoryManager(folder, notify=lambda _: None) as memory:
        with tempfile.NamedTemporaryFile("w", suffix=".jsonl") as file:
            file.writelines(json.dumps(line) + "\n" for line in varied(turns, [*real.projects()]))
            file.flush()
            memory.import_files(file.name)
        give_synthetic_vectors(folder, real.dir)
        config.write_text(settings)
        memory.sync()


def give_synthetic_vectors(folder: str, real: str) -> None:
    """Each memory gets one of the `real` store's with noise, in place of minutes of embedding."""
    source, store = (open_store(Config(Folder(path)), None) for path in (real, folder))
    vectors = from_blobs([row.vector for row in source.vectors.after(0, LARGE)])
    noise = np.random.default_rng(1)
    with store.db.transaction():
        for key in ("generation", "calibration"):
            store.meta.set(key, source.meta.get(key))
        for job in store.jobs.claim(INDEX, "benchmark", time.time(), LARGE)[::-1]:
            moved = vectors[job.memory % len(vectors)] + noise.normal(0, 0.015, vectors.shape[1])
            store.vectors.put(job.memory, {0: unit(moved.astype(np.float32)).tobytes()})
            store.jobs.finish(job)
        store.jobs.release("benchmark")
    source.db.close(), store.db.close()
