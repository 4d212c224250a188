"""Taking over the long-term memory in a folder of the earlier memory_manager.py."""

import os
import re
from datetime import datetime
from typing import NamedTuple

from tiermem.errors import InputError, StoreError
from tiermem.folder.layout import INDEX_MARK, VECTOR_STORE
from tiermem.lifecycle.intake import Intake
from tiermem.lifecycle.writer import Writer
from tiermem.records import Json, Memory, Scope, derived_id
from tiermem.store import foreign
from tiermem.store.views import WINDOW_VIEW
from tiermem.system import files


class Earlier(NamedTuple):
    facts: list[Memory]
    problems: list[str]
    whose: str  # "earlier", "shared" with another program, "ours" or "foreign"


def take_over(writer: Writer) -> None:
    """Store the earlier script's collection, then move it to a backup. Safe to interrupt."""
    path, store = writer.config.folder.file(VECTOR_STORE), writer.store
    database, seen = os.path.join(path, "chroma.sqlite3"), store.meta.local("foreign_index")

    def is_new() -> bool:
        is_unmarked = writer.config.folder.has_unmarked_index()
        return is_unmarked and store.meta.get(seen) != files.signature(database)

    if not is_new():
        return

    intake = Intake()
    with writer.transaction():
        if not is_new():
            return  # another process was first
        window = files.signature(store.views.path(WINDOW_VIEW))
        has_earlier_window = bool(window) and store.views.published(WINDOW_VIEW) is None
        found = _read(path, has_earlier_window, intake, writer.clock())
        fresh = [fact for fact in found.facts if not store.memories.is_taken(fact.id)]
        for fact in fresh:
            writer.insert(fact)
        if found.whose == "ours":  # and the mark was lost
            files.write_text(os.path.join(path, INDEX_MARK), "")
        elif found.whose != "earlier":
            store.meta.set(seen, files.signature(database))
    writer.tell(intake.notices)
    taken = f"Took in {len(fresh)} long-term memories from {path}"
    if found.whose == "shared":
        writer.notify(f"{taken}, and left it there.")
    elif found.whose == "earlier":
        with writer.transaction():
            if not is_new():
                return
            os.rename(path, backup := files.unused_name(f"{path}.backup"))
        writer.notify(f"{taken}, and moved it to {backup}.")
    if found.problems and found.whose != "foreign":
        writer.notify(f"Some of it could not be read, and was not imported ({found.problems[0]}).")


def _read(path: str, has_earlier_window: bool, intake: Intake, now: float) -> Earlier:
    """What a ChromaDB folder without our mark holds, and whose it is."""
    mode = "rw" if has_earlier_window else "ro"
    try:
        names, entries = foreign.collections(path, mode), foreign.read_collection(path, mode)
    except StoreError as error:
        return Earlier([], [str(error)], "earlier" if has_earlier_window else "foreign")
    ours = (re.fullmatch(r"\d+:\d+", id) and "source" in entry for id, entry in entries.items())
    if names == ["memory"] and entries and all(ours):
        return Earlier([], [], "ours")
    has_earlier_ids = bool(entries) and all(id.startswith("mem_") for id in entries)
    if "memory" not in names or not (has_earlier_window or has_earlier_ids):
        return Earlier([], [], "foreign")
    facts, problems = [], []
    for id, entry in entries.items():
        try:
            if fact := intake.memory(_record(id, entry), Scope(), now):
                facts.append(fact)
        except InputError as error:
            problems.append(f"{id}: {error}")
    is_alone = names == ["memory"] and all(map(foreign.is_chroma_file, os.listdir(path)))
    return Earlier(facts, problems, "earlier" if is_alone else "shared")


def _record(id: str, entry: Json) -> Json:
    record = {key: entry.pop(key, None) for key in ("timestamp", "tags", "source")}
    if not record["timestamp"] and re.match(r"mem_\d{8}_\d{6}", id):
        record["timestamp"] = datetime.fromisoformat(f"{id[4:12]}T{id[13:19]}")
    record["content"] = entry.pop("chroma:document", None)
    return record | {"id": derived_id(id, record["content"]), "type": "long", "metadata": entry}
