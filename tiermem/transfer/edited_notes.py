"""Following the edits of a file of notes, such as MEMORY.md, from one import to the next."""

import os
from difflib import get_close_matches

from tiermem.lifecycle.erasure import in_order
from tiermem.lifecycle.sameness import wording
from tiermem.lifecycle.writer import Writer
from tiermem.records import EVERY_VERSION, Memory, Scope, derived_id

_DROPPED = {"dropped": True}
_PAIRED = 200  # in a greater change, no line is looked for that each has become


def mark(path: str) -> dict[str, str]:
    """For a line's metadata. It tells two files of one name apart."""
    return {"file": derived_id(os.path.realpath(path))}


class EditedNotes:
    """Made before the file is imported."""

    def __init__(self, writer: Writer, scope: Scope, path: str, lines: list[Memory]) -> None:
        self._writer, self._mark, name = writer, mark(path), os.path.basename(path)
        self._lines, self._present = lines, {line.id for line in lines}
        found = writer.store.memories.find(
            scope, EVERY_VERSION._replace(session=name, shared=False)
        )
        found = [memory for memory in found if memory.source == name]
        self._known = {memory.id for memory in found}
        self._own = [m for m in found if m.metadata.get("file") == self._mark["file"]]
        # Format 1 has no marks. Its lines are this file's if at least half of them are in it.
        unmarked = [m for m in found if "file" not in m.metadata and m.state == "active"]
        if 2 * sum(memory.id in self._present for memory in unmarked) >= len(unmarked):
            self._own += unmarked

    def dropped(self) -> list[Memory]:
        """The current lines that the file no longer has, and that nobody has rewritten here."""
        words = {wording(line.content) for line in self._lines}
        gone = [m for m in self._own if m.state == "active" and m.id not in self._present]
        return [m for m in gone if wording(m.content) not in words and not self._is_rewritten(m)]

    def follow(self) -> None:
        """After the import. A changed line has the one that it was in its history."""
        writer, now, dropped = self._writer, self._writer.clock(), self.dropped()
        fresh = writer.store.memories.by_ids(list(self._present - self._known))
        successors = {line.content: line for line in fresh} if len(fresh) <= _PAIRED else {}
        for old in dropped:
            writer.change(
                old, state="superseded", valid_until=now, metadata=old.metadata | _DROPPED
            )
            for text in (
                get_close_matches(old.content, successors, 1) if len(dropped) <= _PAIRED else ()
            ):
                writer.change(successors.pop(text), chain=old.chain, valid_from=now)
        for line in self._own:
            is_back = line.id in self._present and line.metadata.get("dropped")
            if is_back and all(version.state != "active" for version in self._versions(line)):
                metadata = {k: v for k, v in line.metadata.items() if k != "dropped"} | self._mark
                writer.change(line, state="active", valid_until=None, metadata=metadata)
            elif "file" not in line.metadata and line.id in self._present:
                writer.change(line, metadata=line.metadata | self._mark)

    def _versions(self, line: Memory) -> list[Memory]:
        return in_order(self._writer.store.memories.by_chains([line.chain]))

    def _is_rewritten(self, line: Memory) -> bool:
        earlier = self._versions(line)[-2:-1]
        return any(not version.metadata.get("dropped") for version in earlier)
