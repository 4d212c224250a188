"""Taking over the long-term memory in a folder of the earlier memory_manager.py."""

import os
import re
from datetime import datetime
from typing import TYPE_CHECKING

from tiermem import files
from tiermem.errors import InputError, StoreError
from tiermem.folder import INDEX_STATE, VECTOR_STORE
from tiermem.lifecycle import drafts
from tiermem.records import Json, Memory, Scope, derived_id
from tiermem.store.foreign import read_collection

if TYPE_CHECKING:
    from tiermem.lifecycle.writer import Writer


def take_over(writer: "Writer") -> None:
    """Store the collection's entries, then move it to a backup. Safe to repeat and to interrupt."""
    folder = writer.config.folder
    path, taken, problems = folder.file(VECTOR_STORE), 0, []
    with writer.transaction():
        if os.path.exists(folder.file(INDEX_STATE)) or not os.path.isdir(path):
            return  # another process was first
        try:
            entries = read_collection(path)
        except StoreError as error:
            entries, problems = {}, [str(error)]
        if entries and all(re.fullmatch(r"\d+:\d+", id) for id in entries):
            files.write_text(folder.file(INDEX_STATE), "")  # ours, and this file was lost
            return
        for id, entry in entries.items():
            try:
                memory = drafts.without_secrets(_fact(id, entry, writer.clock()))
            except InputError as error:
                problems.append(f"{id}: {error}")
                continue
            if not writer.store.memories.is_taken(memory.id):
                writer.insert(memory)
                taken += 1
    with writer.transaction():
        if os.path.exists(folder.file(INDEX_STATE)) or not os.path.isdir(path):
            return
        backup = files.unused_name(f"{path}.backup")
        os.rename(path, backup)
    writer.notify(f"Took in {taken} long-term memories from {path}, and moved it to {backup}.")
    if problems:
        writer.notify(f"Some of it could not be read, and is only in the backup ({problems[0]}).")


def _fact(id: str, entry: Json, now: float) -> Memory:
    record = {key: entry.pop(key, None) for key in ("timestamp", "tags", "source")}
    if not record["timestamp"] and re.match(r"mem_\d{8}_\d{6}", id):
        record["timestamp"] = datetime.fromisoformat(f"{id[4:12]}T{id[13:19]}")
    record["content"] = entry.pop("chroma:document", None)
    record |= {"id": derived_id(id, record["content"]), "type": "long", "metadata": entry}
    return drafts.draft(record, Scope(), now)
