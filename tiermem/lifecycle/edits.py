"""Reading what a person, or the earlier script, wrote into a JSON view."""

from collections import Counter
from typing import Any, NamedTuple

from tiermem.errors import InputError
from tiermem.lifecycle import building, sameness
from tiermem.lifecycle.intake import Intake
from tiermem.records import Memory, SummaryState, derived_id
from tiermem.store.tables import Store
from tiermem.store.views import View, text_hash
from tiermem.text import json_text

_TAKEN = ("content", "timestamp", "metadata", "role", "speaker", "session", "tags", "source")
_PUBLISHED = ("id", "hash", "type", "sources")


class Edit(NamedTuple):
    memory: Memory
    reworded: Memory | None = None  # the stored memory that is to get its text


class Edits:
    """The new entries and the edited text in one file. `problem` tells of what is unreadable."""

    def __init__(self, store: Store, view: View, path: str, now: float) -> None:
        self._store, self._view, self._now = store, view, now
        self._repeats: Counter[str] = Counter()
        self.intake = Intake()
        self.found: list[Edit] = []
        self.problem: str | None = None
        for number, entry in enumerate(self._entries(path), 1):
            try:
                if edit := self._edit(entry):
                    self.found.append(edit)
            except InputError as error:
                self.problem = f"entry {number}: {str(error).rstrip('.')}"

    def _entries(self, path: str) -> list[Any]:
        try:
            with open(path, "rb") as file:
                entries = json_text.loads(file.read(json_text.LARGEST))[self._view.key]
        except (ValueError, TypeError, KeyError):
            self.problem = "it does not parse"
            return []
        if not isinstance(entries, list):
            self.problem = f"{self._view.key} is not a list"
            return []
        return entries

    def _edit(self, entry: Any) -> Edit | None:
        if not isinstance(entry, dict):
            raise InputError("not an object")
        memories, id, typed = self._store.memories, entry.get("id"), entry.get("content")
        has_id = isinstance(id, str) and building.is_id(id)
        known = [
            m for m in memories.by_ids([str(id)] if has_id else []) if m.scope == self._view.scope
        ]
        if has_id and memories.is_taken(str(id)):
            self._repeats[str(id)] += 1
            if not known or (isinstance(typed, str) and text_hash(typed) == entry.get("hash")):
                return None  # forgotten, or as we published it
        if not (memory := self._memory(entry)):
            return None
        if known:
            based_on_current = text_hash(known[0].content) == entry.get("hash")
            versions = known if based_on_current else memories.by_chains([known[0].chain])
            if any(version.content in (typed, memory.content) for version in versions):
                return None  # an edit that was taken in before
            if self._repeats[known[0].id] == 1 and known[0].state == "active":
                return Edit(memory, known[0])
        elif has_id and not any(edit.memory.id == id for edit in self.found):
            return Edit(memory._replace(id=str(id), chain=str(id)))
        return self._new(memory, derived_id(*self._view, typed, entry.get("timestamp")))

    def _new(self, memory: Memory, key: str) -> Edit | None:
        """An entry without an id is new, unless an earlier reading of the file has stored it."""
        self._repeats[key] += 1
        id = derived_id(key, self._repeats[key])
        stored = sum(m.at == memory.at for m in sameness.worded_alike(self._store, memory))
        if self._store.memories.is_taken(id) or stored >= self._repeats[key]:
            return None
        return Edit(memory._replace(id=id, chain=id))

    def _memory(self, entry: dict[str, Any]) -> Memory | None:
        view, record = self._view, {key: entry.get(key) for key in _TAKEN}
        extra = {key: value for key, value in entry.items() if key not in _TAKEN + _PUBLISHED}
        if extra and isinstance(record["metadata"], dict | None):
            record["metadata"] = extra | (record["metadata"] or {})
        if view.is_window:
            memory = self.intake.memory(record | {"session": None}, view.scope, self._now)
            return memory and memory._replace(owed=SummaryState.LIVE)
        record["timestamp"] = record["timestamp"] or view.name
        record["kind"] = "summary" if str(entry.get("type")).startswith("auto") else None
        record |= {"type": "medium", "sources": entry.get("sources")}
        memory = self.intake.memory(record, view.scope, self._now)
        return memory and memory._replace(day=view.name)
