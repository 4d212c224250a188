"""Taking in what a person, or the earlier script, wrote into a JSON view."""

import json
import os
import shutil
from collections import Counter
from typing import TYPE_CHECKING, Any

from tiermem import files
from tiermem.errors import InputError
from tiermem.lifecycle import drafts
from tiermem.records import Memory, Owed, derived_id
from tiermem.store.views import View, text_hash

if TYPE_CHECKING:
    from tiermem.lifecycle.writer import Writer

_TAKEN = ("content", "timestamp", "metadata", "role", "speaker", "session", "tags", "source")
_PUBLISHED = ("id", "hash", "type", "sources")


def take_in(writer: "Writer", view: View) -> None:
    """Store new entries and edited text. A file with anything unreadable is also copied aside."""
    path = writer.store.views.path(view)
    try:
        entries = json.loads(files.read_text(path))[view.key]
        problem = None if isinstance(entries, list) else f"{view.key} is not a list"
    except (ValueError, TypeError, KeyError, RecursionError):
        problem = "it does not parse"
    repeats: Counter[str] = Counter()
    for number, entry in enumerate([] if problem else entries, 1):
        try:
            _take_entry(writer, view, entry, repeats)
        except InputError as error:
            problem = f"entry {number}: {str(error).rstrip('.')}"
    if problem:
        aside = files.unused_name(f"{path}.damaged")
        shutil.copyfile(path, aside)
        os.chmod(aside, 0o600)
        writer.notify(f"Restored {path} from the store ({problem}). The old file is {aside}.")


def _take_entry(writer: "Writer", view: View, entry: Any, repeats: Counter[str]) -> None:
    memories = writer.store.memories
    typed = _draft(view, entry, writer.clock())
    memory = drafts.without_secrets(typed)
    if drafts.is_id(id := entry.get("id")):
        repeats[id] += 1
        known = [m for m in memories.by_ids([id]) if m.scope == view.scope]
        if not memories.is_taken(id):
            writer.insert(memory._replace(id=id, chain=id))
            return
        if not known or text_hash(typed.content) == entry.get("hash"):
            return  # forgotten, or as we published it
        based_on_current = text_hash(known[0].content) == entry.get("hash")
        versions = known if based_on_current else memories.by_chains([known[0].chain])
        if any(version.content in (typed.content, memory.content) for version in versions):
            return  # an edit that was taken in before
        if repeats[id] == 1 and known[0].state == "active":
            writer.revise(known[0], memory.content)
            return
    identity = derived_id(*view, typed.content, entry.get("timestamp"))
    repeats[identity] += 1
    id = derived_id(identity, repeats[identity])
    alike = memories.same_text(view.scope, memory.content, (memory.type, "archive"))
    if not memories.is_taken(id) and sum(m.at == memory.at for m in alike) < repeats[identity]:
        writer.insert(memory._replace(id=id, chain=id))
        if memory != typed:
            writer.notify(f"Masked a secret found in {writer.store.views.path(view)}.")


def _draft(view: View, entry: Any, now: float) -> Memory:
    if not isinstance(entry, dict):
        raise InputError("not an object")
    record = {key: entry.get(key) for key in _TAKEN}
    extra = {key: value for key, value in entry.items() if key not in _TAKEN + _PUBLISHED}
    if extra and isinstance(record["metadata"], dict | None):
        record["metadata"] = extra | (record["metadata"] or {})
    if view.is_window:
        return drafts.draft(record | {"session": None}, view.scope, now)._replace(owed=Owed.LIVE)
    record["timestamp"] = record["timestamp"] or view.name
    record["kind"] = "summary" if str(entry.get("type")).startswith("auto") else None
    record |= {"type": "medium", "sources": entry.get("sources")}
    return drafts.draft(record, view.scope, now)._replace(day=view.name)
