"""Following the edits of a file of notes, such as MEMORY.md, from one import to the next.

A line's `metadata.files` marks the files that have it, as two may have one name and one line. A
line whose list is empty was dropped by them all.
"""

import os
from collections.abc import Sequence

from tiermem.lifecycle.erasure import in_order
from tiermem.lifecycle.sameness import wording
from tiermem.lifecycle.writer import Writer
from tiermem.records import Memory, derived_id
from tiermem.text.terms import content_terms

_PAIRED = 500  # if more lines than this changed, old lines are not matched to their new versions


def mark(path: str) -> str:
    return derived_id(os.path.realpath(path))


def _files(line: Memory) -> list[str] | None:
    return found if isinstance(found := line.metadata.get("files"), list) else None


class EditedNotes:
    """Applies the edits of one notes file to the memories that were imported from it.

    `lines` are the file's current lines. `stored` are all memories from files of the same name, as
    they were before this import.
    """

    def __init__(
        self, writer: Writer, path: str, lines: Sequence[Memory], stored: Sequence[Memory]
    ):
        self._writer, self._mark = writer, mark(path)
        self._present, self._known = {line.id for line in lines}, {m.id for m in stored}
        own = [memory for memory in stored if self._mark in (_files(memory) or ())]
        # Format 1 has no marks. Its lines are this file's if at least half of them are in it.
        unmarked = [m for m in stored if _files(m) is None and m.state == "active"]
        if 2 * sum(memory.id in self._present for memory in unmarked) >= len(unmarked):
            own += unmarked
        words = {wording(line.content) for line in lines}
        self._lost = [
            m.id for m in own if m.id not in self._present and wording(m.content) not in words
        ]

    def dropped(self) -> list[Memory]:
        """The current lines that no file has any more, and that nobody has rewritten here."""
        lost = self._writer.store.memories.by_ids(self._lost)
        alone = (m for m in lost if m.state == "active" and set(_files(m) or ()) <= {self._mark})
        return [m for m in alone if all(_files(v) == [] for v in self._versions(m)[-2:-1])]

    def follow(self) -> None:
        """Call after the import. Retires removed lines, and links edited ones to old versions."""
        writer, now, dropped = self._writer, self._writer.clock(), self.dropped()
        memories, retired = writer.store.memories, {line.id for line in dropped}
        for line in memories.by_ids(self._lost):
            others = [file for file in _files(line) or () if file != self._mark]
            if line.id in retired:
                line = writer.change(line, state="superseded", valid_until=now)
            if line.id in retired or others:
                writer.change(line, metadata=line.metadata | {"files": others})
        for old, new in _pairs(dropped, memories.by_ids(list(self._present - self._known))):
            writer.change(new, chain=old.chain, valid_from=now)
        for line in memories.by_ids(list(self._present)):
            if _files(line) == []:
                if any(version.state == "active" for version in self._versions(line)):
                    continue
                line = writer.change(line, state="active", valid_until=None)
            files = sorted({self._mark, *map(str, _files(line) or ())})
            writer.change(line, metadata=line.metadata | {"files": files})

    def _versions(self, line: Memory) -> list[Memory]:
        return in_order(self._writer.store.memories.by_chains([line.chain]))


def _pairs(dropped: Sequence[Memory], fresh: Sequence[Memory]) -> list[tuple[Memory, Memory]]:
    """Each dropped line with the new one that shares most of its words, if half of them."""
    if not dropped or max(len(dropped), len(fresh)) > _PAIRED:
        return []
    left = [(set(content_terms(line.content[:2000])), line) for line in fresh]
    pairs = []
    for old in dropped:
        words = set(content_terms(old.content[:2000]))
        shares = [len(words & other) / max(len(words), len(other), 1) for other, _ in left]
        if max(shares, default=0) >= 0.5:
            pairs.append((old, left.pop(shares.index(max(shares)))[1]))
    return pairs
