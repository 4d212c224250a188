"""Rescuing text from the other files of a folder whose database is lost."""

import glob
import json
import os
from collections.abc import Iterator
from contextlib import suppress

from tiermem.errors import InputError, StoreError
from tiermem.folder.layout import SUMMARIES, WINDOW, Folder
from tiermem.records import Json
from tiermem.store import foreign
from tiermem.system import files
from tiermem.text import json_text
from tiermem.transfer.moving import require_owner

_KEPT = ("content", "timestamp", "role", "speaker", "session", "tags", "source", "metadata")


def salvage(folder: Folder, path: str) -> int:
    """Write what is left as JSON Lines for `import`, and change nothing. Returns how many."""
    require_owner(os.environ)
    if folder.is_reserved_path(path) or os.path.lexists(path):
        raise InputError(f"{path} exists, or is one of the folder's own names. Give a new file.")
    records: dict[tuple[str, str], Json] = {}
    for record in [*_from_views(folder), *_from_index(folder)]:
        records.setdefault((record["content"], str(record.get("timestamp"))), record)
    if not records:
        raise InputError(f"No file in {folder.path} holds any text to rescue.")
    lines = (json.dumps(record, ensure_ascii=False) + "\n" for record in records.values())
    files.write_text(path, "".join(lines))
    return len(records)


def _from_views(folder: Folder) -> Iterator[Json]:
    days = glob.glob(
        os.path.join(glob.escape(folder.file(SUMMARIES)), "**", "*.json"), recursive=True
    )
    views = [
        (folder.file(WINDOW), "messages", "short"),
        *((d, "summaries", "medium") for d in days),
    ]
    for path, key, tier in views:
        with suppress(OSError, ValueError, KeyError, TypeError), open(path, "rb") as file:
            for entry in json_text.loads(file.read())[key]:
                kept = {name: entry[name] for name in _KEPT if name in entry}
                yield kept | {"content": str(entry["content"]), "type": tier}


def _from_index(folder: Folder) -> Iterator[Json]:
    """Its ids are a memory's key and the number of a part."""
    entries: dict[str, Json] = {}
    with suppress(StoreError):
        entries = foreign.read_collection(folder.index_path(), "ro")
    memories: dict[str, Json] = {}
    for id in sorted(entries, key=lambda id: [part.zfill(12) for part in id.split(":")]):
        entry = entries[id]
        text = entry.pop("chroma:document", "")
        memory = memories.setdefault(id.partition(":")[0], entry | {"content": "", "type": "long"})
        memory["content"] += text
    return (memory for memory in memories.values() if memory["content"].strip())
