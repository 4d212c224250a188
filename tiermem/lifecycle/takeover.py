"""Reading the long-term memory in a folder of the earlier memory_manager.py."""

import os
import re
from datetime import datetime
from typing import NamedTuple

from tiermem.errors import InputError, StoreError
from tiermem.lifecycle.intake import Intake
from tiermem.records import Json, Memory, Scope, derived_id
from tiermem.store import foreign


class Earlier(NamedTuple):
    facts: list[Memory]
    problems: list[str]
    whose: str  # "earlier", "shared" with another program, "ours" or "foreign"


def read(path: str, has_earlier_window: bool, intake: Intake, now: float) -> Earlier:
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
