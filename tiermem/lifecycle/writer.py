"""The one way to change memories: it keeps the indexes, the queue, windows and views in step."""

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from tiermem import files
from tiermem.config import Config
from tiermem.errors import NotOwnerError, StoreError
from tiermem.folder import INDEX_STATE, VECTOR_STORE
from tiermem.lifecycle import window
from tiermem.lifecycle.retention import after_recall
from tiermem.records import DEFAULT, Clock, Json, Memory, Notify, Owed, Scope, new_id
from tiermem.store import open_store
from tiermem.store.database import WRITE_WAIT
from tiermem.store.jobs import ANNOUNCE, CONCEPTS, INDEX
from tiermem.store.views import WINDOW_VIEW, View, showing
from tiermem.text import times, tokens


class Writer:
    def __init__(self, config: Config, key: str | None, clock: Clock, notify: Notify) -> None:
        self.config = config
        self.key = key
        self.clock = clock
        self.notify = notify
        self.store = open_store(config, key)
        self.erased = False  # the open transaction deleted text that must leave the files too
        self._views: set[View] = set()  # changed by the open transaction
        self._stale: set[View] = set()  # unchanged, but to be published again
        self._sessions: set[tuple[Scope, str]] = set()

    @contextmanager
    def transaction(self, wait: float = WRITE_WAIT) -> Iterator[None]:
        """Commit the writes inside together, and publish the views that they change.

        The views are written before the commit and moved into place after it. So a full disk
        fails the whole write, and after a kill between the two a file's signature shows it stale.
        """
        db = self.store.db
        if db.depth:
            with db.transaction():
                yield
            return
        drafts: list[tuple[str, View]] = []
        self.erased = False
        with db.folder_lock(wait):
            try:
                with db.transaction(wait):
                    yield
                    self._stage_views(drafts)
                self._publish(drafts)
            except OSError as error:
                raise StoreError(f"Nothing was saved: {error}.") from error
            finally:
                self._views.clear()
                self._stale.clear()
                self._sessions.clear()
                for draft, _ in drafts:
                    files.remove(draft)
        if self.erased and not db.scrub():
            self.notify("Another process is reading the store. Run `sync` to finish the erasure.")

    def own(self, scope: Scope, id: str) -> Memory:
        """The memory with this id, if the scope may change it."""
        memory = self.store.memories.get(scope, id)
        if memory.agent != scope.agent:
            raise NotOwnerError(
                f"{memory.id[:8]} belongs to {memory.agent}, which alone can change it."
            )
        return memory

    def insert(self, memory: Memory) -> Memory:
        stored = self.store.memories.insert(memory)
        self.store.keywords.add(stored)
        self.store.jobs.owe(INDEX, stored.seq)
        self.store.jobs.owe(CONCEPTS, stored.seq)
        if stored.owed == Owed.LIVE and stored.role == "user":
            self.store.jobs.owe(ANNOUNCE, stored.seq)
        self.note(stored)
        return stored

    def change(self, memory: Memory, **changes: Any) -> Memory:
        """Change any fields but the text."""
        if changes.get("type", memory.type) != memory.type:
            changes.setdefault("windowed", int(changes["type"] == "short"))
        if changes.get("state", "active") != "active":
            changes |= {"windowed": 0, "owed": Owed.NOTHING}
            if memory.type == "short":
                changes["type"] = "archive"
        changed = memory._replace(**changes)
        if changed != memory:
            self.store.memories.change([memory.seq], **changes)
            self.note(memory)
            self.note(changed)
        if changed.tags != memory.tags:  # the vector index shows them
            self.store.jobs.owe(INDEX, memory.seq)
        if changed.entities != memory.entities:
            self.store.jobs.owe(CONCEPTS, memory.seq)
        return changed

    def revise(self, memory: Memory, content: str) -> Memory:
        """Give a memory new text under the same id. The old text stays in its history."""
        now = self.clock()
        self.change(memory, id=new_id(), state="superseded", valid_until=now)
        fresh: Json = {"valid_from": now, "stated_at": now, "tokens": tokens.estimate(content)}
        owed = Owed.LIVE if memory.owed == Owed.QUEUED else memory.owed
        for fact in self.store.memories.by_sources([memory.id]) if memory.is_message else ():
            if (fact.type, fact.state, fact.scope) == ("long", "active", memory.scope):
                self.change(fact, state="superseded", valid_until=now)  # drawn from the old text
                owed = Owed.LIVE
        return self.insert(memory._replace(content=content, counted=0, owed=owed, **fresh))

    def note(self, memory: Memory) -> None:
        """Have the commit bring the memory's window and view up to date."""
        if memory.windowed:
            self._sessions.add((memory.scope, memory.session))
        if view := showing(memory):
            self._views.add(view)

    def set_counts(self, counts: Iterable[tuple[Memory, int]]) -> None:
        for memory, count in counts:
            self.store.memories.change([memory.seq], tokens=count, counted=1)
            if memory.windowed:
                self._sessions.add((memory.scope, memory.session))

    def strengthen(
        self, memories: Sequence[Memory], now: float, *, deliberate: bool, wait: float = WRITE_WAIT
    ) -> list[Memory]:
        """Count a recall of each. One that was forgotten meanwhile is left out."""
        if not memories:
            return []
        with self.transaction(wait):
            current = self.store.memories.by_seqs([memory.seq for memory in memories])
            changes = {m.seq: after_recall(m, now, deliberate=deliberate) for m in current}
            for seq, change in changes.items():
                self.store.memories.change([seq], **change)
        return [m._replace(**changes[m.seq]) for m in memories if m.seq in changes]

    def window(self, scope: Scope, session: str) -> list[Memory]:
        """The session's window, oldest first, after moving messages that are out of place."""
        moves, inside = self._plan_window(scope, session)
        if moves:
            with self.transaction():
                moves, inside = self._plan_window(scope, session)
                for old, new in moves:
                    self.store.memories.change([old.seq], type=new.type, windowed=new.windowed)
                    self._views.update(filter(None, (showing(old), showing(new))))
        return inside

    def _plan_window(
        self, scope: Scope, session: str
    ) -> tuple[list[tuple[Memory, Memory]], list[Memory]]:
        before = self.store.messages.windowed(scope, session)
        bounds = self.config["short_term.window_size"], self.config["short_term.max_tokens"]
        after = list(window.placed(before, *bounds))[::-1]
        moves = [(old, new) for old, new in zip(before, after, strict=True) if old != new]
        return moves, [message for message in after if message.type == "short"]

    def refresh(self, scope: Scope, wait: float = WRITE_WAIT) -> None:
        """Take in whatever has changed in the folder since we last wrote it."""
        folder = self.config.folder
        foreign = not os.path.exists(folder.file(INDEX_STATE))
        if foreign and os.path.exists(folder.file(VECTOR_STORE, "chroma.sqlite3")):
            from tiermem.lifecycle.takeover import take_over

            take_over(self)
        self._refresh_views(scope, wait)

    def refresh_all(self) -> None:
        for scope in self.store.views.scopes():
            self.refresh(scope)

    def name_leftovers(self) -> None:
        if found := self.config.folder.leftovers():
            self.notify(f"Not rewritten, and may still hold text: {', '.join(found)}")

    def _refresh_views(self, scope: Scope, wait: float) -> None:
        """Take in edits to the scope's files, and rewrite those that are missing or stale."""
        if not self.store.db.encrypted and self.store.views.stale(scope):
            with self.transaction(wait):
                # Seen again under the lock: a writer between commit and rename looks the same.
                self._stale.update(self.store.views.stale(scope))

    def _stage_views(self, drafts: list[tuple[str, View]]) -> None:
        views, checked = self.store.views, set[View]()
        while True:
            while self._sessions:
                self.window(*self._sessions.pop())
            if self.store.db.encrypted:
                return
            if not (unchecked := (self._views | self._stale) - checked):
                break
            for view in sorted(unchecked):
                checked.add(view)
                if views.is_foreign(view):
                    from tiermem.lifecycle.edits import take_in

                    take_in(self, view)
        for view in sorted(checked):
            shown = self.window(Scope(), DEFAULT) if view == WINDOW_VIEW else views.of_day(view)
            views.touch(view, changed=view in self._views)
            drafts.append((self.config.folder.runtime(f"draft-{len(drafts)}"), view))
            views.stage(view, shown, times.stamp(self.clock()), drafts[-1][0])

    def _publish(self, drafts: list[tuple[str, View]]) -> None:
        for draft, view in drafts:
            path = self.store.views.path(view)
            try:
                if os.path.exists(draft):
                    files.make_folder(os.path.dirname(path))
                    os.replace(draft, path)
                else:
                    files.remove(path)
            except OSError as error:
                self.notify(f"Saved, but {path} could not be brought up to date: {error}.")
