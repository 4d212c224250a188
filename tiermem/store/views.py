"""The JSON files that show the window and the summaries: their paths, shapes and freshness."""

import json
import os
import re
from typing import NamedTuple

from tiermem.folder.layout import SUMMARIES, WINDOW, Folder
from tiermem.records import DEFAULT, Json, Memory, Scope, derived_id
from tiermem.store.database import Database
from tiermem.store.memories import Memories
from tiermem.system import files


class View(NamedTuple):
    scope: Scope
    name: str  # a date, or "window"

    @property
    def is_window(self) -> bool:
        return self.name == "window"

    @property
    def key(self) -> str:
        """The key of the list of entries in the file."""
        return "messages" if self.is_window else "summaries"


WINDOW_VIEW = View(Scope(), "window")


def showing(memory: Memory) -> View | None:
    if memory.type == "medium" or memory.kind == "summary":
        return View(memory.scope, memory.day)
    if memory.type == "short" and (memory.scope, memory.session) == (Scope(), DEFAULT):
        return WINDOW_VIEW
    return None


def text_hash(content: str) -> str:
    """Published beside each entry. It tells an edited entry from a merely stale one."""
    return derived_id(content)[:8]


def _entry(memory: Memory) -> Json:
    entry: Json = {"content": memory.content, "timestamp": memory.timestamp}
    if memory.type == "short":
        entry |= {"role": memory.role, "speaker": memory.speaker}
    else:
        kind = "auto-summary" if memory.kind == "summary" else "manual"
        entry |= {"type": kind, "session": memory.session, "sources": memory.sources}
        entry |= {"role": memory.role, "speaker": memory.speaker} if memory.who else {}
    return entry | {"metadata": memory.metadata, "id": memory.id, "hash": text_hash(memory.content)}


def _has_summaries(path: str) -> bool:
    """Another program may name its files after days too."""
    return b'"summaries"' in files.read_start(path)


class Views:
    def __init__(self, db: Database, folder: Folder, memories: Memories) -> None:
        self._db = db
        self._folder = folder
        self._memories = memories

    def _summary_folder(self, scope: Scope) -> str:
        if scope == Scope():
            return self._folder.file(SUMMARIES)
        readable = re.sub(r"[^\w-]", "_", f"{scope.agent[:20]}-{scope.user[:20]}")
        return self._folder.file(SUMMARIES, f"{readable}-{derived_id(*scope)[:8]}")

    def path(self, view: View) -> str:
        if view.is_window:
            return self._folder.file(WINDOW)
        return os.path.join(self._summary_folder(view.scope), f"{view.name}.json")

    def touch(self, view: View, *, changed: bool) -> None:
        """Register a view. A change makes the copies in all folders on this database stale."""
        self._db.execute(
            'INSERT INTO views VALUES (?, ?, ?, 1) ON CONFLICT ("user", agent, name) '
            "DO UPDATE SET revision = views.revision + ?",
            [view.scope.user, view.scope.agent, view.name, int(changed)],
        )

    def _known(self, scope: Scope) -> dict[str, tuple[bool, str | None]]:
        """Map each view's name to (we published its latest revision, that file's signature)."""
        rows = self._db.execute(
            "SELECT v.name, v.revision, p.revision, p.signature FROM views v LEFT JOIN published p "
            'ON p.place = ? AND p."user" = v."user" AND p.agent = v.agent AND p.name = v.name '
            'WHERE v.agent = ? AND v."user" = ?',
            [self._db.place, *scope],
        )
        return {name: (latest == shown, mark) for name, latest, shown, mark in rows}

    def stale(self, scope: Scope) -> list[View]:
        """The scope's views whose file is behind the store, or is not the one we wrote."""
        known, folder = self._known(scope), self._summary_folder(scope)
        names = set(known) | ({"window"} if scope == Scope() else set())
        listed = os.listdir(folder) if os.path.isdir(folder) else []
        for day in {name[:-5] for name in listed if name.endswith(".json")} - names:
            if re.fullmatch(r"[\d-]{10}", day) and _has_summaries(f"{folder}{os.sep}{day}.json"):
                names.add(day)

        def is_stale(name: str) -> bool:
            path = self.path(WINDOW_VIEW) if name == "window" else f"{folder}{os.sep}{name}.json"
            return known.get(name) != (True, files.signature(path))

        return [View(scope, name) for name in sorted(filter(is_stale, names))]

    def published(self, view: View) -> str | None:
        """The signature of the file that we last wrote."""
        signature: str | None = self._db.value(
            'SELECT signature FROM published WHERE place = ? AND agent = ? AND "user" = ? '
            "AND name = ?",
            [self._db.place, *view.scope, view.name],
        )
        return signature

    def scopes(self) -> list[Scope]:
        rows = self._db.execute('SELECT DISTINCT agent, "user" FROM views')
        return list({Scope(), *(Scope(*row) for row in rows)})

    def all(self) -> list[View]:
        return [View(scope, name) for scope in self.scopes() for name in self._known(scope)]

    def of_day(self, view: View) -> list[Memory]:
        found = self._memories.select(
            "(type = 'medium' OR kind = 'summary') AND agent = ? AND \"user\" = ? AND day = ?",
            [*view.scope, view.name],
        )
        return sorted((m for m in found if m.state == "active"), key=lambda m: (m.at, m.seq))

    def stage(self, view: View, memories: list[Memory], now: str, draft: str) -> None:
        """Write the view to a draft and record it as published. An empty day has no file."""
        entries = {view.key: [_entry(memory) for memory in memories]}
        body = entries | {"updated_at": now} if view.is_window else {"date": view.name} | entries
        files.remove(draft)
        if memories or view.is_window:
            with files.create(draft) as file:
                file.write(json.dumps(body, ensure_ascii=False, indent=2).encode() + b"\n")
        self._db.execute(
            'INSERT INTO published SELECT ?, "user", agent, name, revision, ? FROM views '
            'WHERE agent = ? AND "user" = ? AND name = ? ON CONFLICT (place, "user", agent, name) '
            "DO UPDATE SET revision = excluded.revision, signature = excluded.signature",
            [self._db.place, files.signature(draft), *view.scope, view.name],
        )
