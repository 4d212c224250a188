"""The one way to change memories: it keeps the indexes, the queue, windows and views in step."""

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from tiermem.errors import NotOwnerError, StoreError
from tiermem.folder.config import Config
from tiermem.lifecycle import window
from tiermem.lifecycle.publishing import Publication
from tiermem.lifecycle.retention import after_recall
from tiermem.records import (
    DEFAULT,
    FAILURE,
    Clock,
    Memory,
    Notify,
    Scope,
    SummaryState,
    label_for,
    new_id,
)
from tiermem.store.database import WRITE_WAIT
from tiermem.store.jobs import ANNOUNCE, CONCEPTS, INDEX, READ
from tiermem.store.tables import open_store
from tiermem.store.views import WINDOW_VIEW, View, showing
from tiermem.system import files
from tiermem.text import times

if TYPE_CHECKING:
    from tiermem.lifecycle.erasure import Plan


class Writer:
    def __init__(self, config: Config, key: str | None, clock: Clock, notify: Notify) -> None:
        self.config = config
        self.key = key
        self.clock = clock
        self.notify = notify
        self.store = open_store(config, key)
        self._erased = False  # the open transaction deleted text that must leave the files too
        self._views: set[View] = set()  # changed by the open transaction
        self._stale: set[View] = set()  # unchanged, but to be published again
        self._sessions: set[tuple[Scope, str]] = set()

    def tell(self, notices: Iterable[str]) -> None:
        for notice in notices:
            self.notify(notice)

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
        self._erased = False
        with db.folder_lock(wait):
            with self._committing(wait) as publication:
                yield
            self._take_in_displaced(publication.displaced)
        if self._erased and not db.clear_log():
            self.notify("Another process is reading the store. Run `sync` to finish the erasure.")

    @contextmanager
    def _committing(self, wait: float) -> Iterator[Publication]:
        publication = Publication(self.config.folder, self.store.views)
        try:
            with self.store.db.transaction(wait):
                yield publication
                self._stage_views(publication)
            self.tell(publication.publish())
        except OSError as error:
            raise StoreError(f"Nothing was saved: {error}.") from error
        finally:
            self._views.clear()
            self._stale.clear()
            self._sessions.clear()
            publication.discard()

    def own(self, scope: Scope, id: str) -> Memory:
        """The memory with this id, if the scope may change it."""
        memory = self.store.memories.get(scope, id)
        if memory.agent != scope.agent:
            raise NotOwnerError(
                f"{memory.id[:8]} belongs to {memory.agent}, which alone can change it."
            )
        return memory

    def insert(self, memory: Memory, *, backlog: bool = False) -> Memory:
        """`backlog` lets other writes be indexed first."""
        memory = memory._replace(label=label_for(memory))
        stored = self._index(self.store.memories.insert(memory), backlog)
        if stored.owed == SummaryState.LIVE:
            self._announce(stored)
        return stored

    def _index(self, stored: Memory, backlog: bool = False) -> Memory:
        self.store.keywords.add(stored)
        self.store.jobs.enqueue(INDEX, stored.seq, backlog=backlog)
        self.store.jobs.enqueue(CONCEPTS, stored.seq)
        if stored.role in (None, "user") and stored.kind not in ("summary", FAILURE):
            self.store.jobs.enqueue(READ, stored.seq, backlog=backlog)
        self._note(stored)
        return stored

    def index_again(self, memory: Memory) -> None:
        """Rebuild the keywords and concepts of a row that an older format tokenised."""
        self.store.keywords.remove(memory)
        self.store.keywords.add(memory)
        self.store.jobs.enqueue(CONCEPTS, memory.seq)

    def _announce(self, message: Memory) -> None:
        if message.role == "user" and message.state == "active":
            self.store.jobs.enqueue(ANNOUNCE, message.seq)

    def change(self, memory: Memory, **changes: Any) -> Memory:
        """Change any fields but the text."""
        if changes.get("type", memory.type) != memory.type:
            changes.setdefault("windowed", int(changes["type"] == "short"))
        if changes.get("state", "active") != "active":
            changes |= {"windowed": 0, "owed": SummaryState.NOTHING}
            if memory.type == "short":
                changes["type"] = "archive"
        if changes.get("privacy") == "private":  # or a later `share` would let them in again
            changes["shared_with"] = ()
        label = label_for(memory._replace(**changes))
        is_relabelled = changes.get("kind", memory.kind) != memory.kind
        if is_relabelled or (label is None) != (label_for(memory) is None):
            changes["label"] = label
        changed = memory._replace(**changes)
        if changed != memory:
            self.store.memories.change([memory.seq], **changes)
            self._note(memory)
            self._note(changed)
        # ChromaDB shows the tags, and holds no message.
        if (changed.tags, changed.is_said) != (memory.tags, memory.is_said):
            self.store.jobs.enqueue(INDEX, memory.seq)
        if changed.is_said and not memory.is_said:
            self.store.meta.set("index_erasure", new_id())
        is_dated_anew = changed.metadata.get("repeats") != memory.metadata.get("repeats")
        if (changed.label != memory.label or is_dated_anew) and changed.role is None:
            self.store.jobs.enqueue(READ, memory.seq)
        if changed.entities != memory.entities:
            self.store.jobs.enqueue(CONCEPTS, memory.seq)
        return changed

    def revise(self, memory: Memory, content: str) -> Memory:
        """Give a memory new text under the same id. The old text stays in its history."""
        from tiermem.lifecycle import rewording
        from tiermem.lifecycle.building import with_text

        now, plan = self.clock(), rewording.plan(self.store, memory, content)
        self.change(memory, id=new_id(), state="superseded", valid_until=now)
        is_read_again = memory.id in plan.resummarised or (memory.noted and plan.outdated)
        owed = SummaryState.NOW if is_read_again else memory.owed
        revised = with_text(memory, content)._replace(valid_from=now, stated_at=now, owed=owed)
        revised = self._index(self.store.memories.insert(revised._replace(seq=0)))
        for earlier in self.store.changes.overridden_by(memory.seq):
            self.store.changes.put(earlier, revised.seq)
        self.carry_out(plan)
        if revised.is_message:
            self._announce(revised)
        return revised

    def carry_out(self, plan: "Plan") -> None:
        from tiermem.lifecycle import rewording
        from tiermem.lifecycle.building import with_text
        from tiermem.lifecycle.sameness import marks
        from tiermem.lifecycle.withheld import Withheld

        store = self.store
        for scope, session, passages in plan.withheld:
            Withheld(self.config.folder, scope, session).add_forgotten(passages)
        documents = store.documents.made_from(plan.void)
        for document in documents:
            store.documents.delete(document.seq)
        store.memories.delete(plan.erased)
        for memory in plan.named:
            store.memories.note_erasures(memory.scope, [memory.id])
        for memory in [
            *plan.erased,
            *(old for old, new in plan.trimmed if old.content != new.content),
        ]:
            self._note(memory)
            if memory.kind != "summary":
                store.memories.mark_forgotten(marks(memory))
        for old, new in plan.trimmed:
            trimmed = self._index(
                store.memories.replace(with_text(new._replace(content=old.content), new.content))
            )
            if old.owed in (
                SummaryState.LIVE,
                SummaryState.ENDED,
            ):  # the pipeline may not have seen the rest yet
                self._announce(trimmed)
        for fact in plan.outdated:
            self.change(fact, state="superseded", valid_until=self.clock())
        for reply, rest in plan.reworded:
            if rest:
                self.revise(reply, rest)
            else:
                self.carry_out(rewording.plan(store, reply, ""))
                self.change(reply, state="superseded", valid_until=self.clock())
        for fact in plan.restored:
            audience = {"privacy": fact.privacy, "shared_with": fact.shared_with}
            self.change(fact, state="active", valid_until=None, changed_at=self.clock(), **audience)
        for scope, link in plan.unlinked:
            store.concepts.unlink(scope, link)
        self._owe_again(set(plan.resummarised), {id for d in documents for id in d.sources})
        if lost := [*plan.erased, *(old for old, _ in plan.trimmed)]:
            store.documents.blank_errors(lost[0].user)
            store.meta.set("erasure", new_id())  # has the worker write the database anew
            if not all(memory.is_said for memory in lost):
                store.meta.set("index_erasure", new_id())
            self.config.folder.remove_drafts()
            self._erased = True

    def _owe_again(self, resummarised: set[str], interrupted: set[str]) -> None:
        """Messages that have lost their summary, or that a node was still at work on."""
        messages = self.store.memories.by_ids(list(resummarised | interrupted))
        # If a message is still to be read for notes, the rest of its session is due now too.
        unread = {m.session for m in messages if m.id in interrupted or m.owed == SummaryState.NOW}
        for message in messages:
            is_owed = message.id in resummarised or message.owed == SummaryState.QUEUED
            if is_owed and message.state == "active" and message.owed != SummaryState.NOW:
                owed = SummaryState.NOW if message.session in unread else SummaryState.REDO
                self.store.memories.change([message.seq], owed=owed)

    def _note(self, memory: Memory) -> None:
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

    def refresh_views(self, scope: Scope, wait: float) -> None:
        """Take in edits to the scope's files, and rewrite those that are missing or stale."""
        if not self.store.db.encrypted and self.store.views.stale(scope):
            with self.transaction(wait):
                # Seen again under the lock: a writer between commit and rename looks the same.
                self._stale.update(self.store.views.stale(scope))

    def _stage_views(self, publication: Publication) -> None:
        views = self.store.views
        while True:
            while self._sessions:
                self.window(*self._sessions.pop())
            if self.store.db.encrypted:
                return
            if not (unchecked := (self._views | self._stale) - publication.seen.keys()):
                break
            for view in sorted(unchecked):
                if publication.is_edited(view):
                    self._take_in(view, views.path(view))
        for view in sorted(publication.seen):
            shown = self.window(Scope(), DEFAULT) if view == WINDOW_VIEW else views.of_day(view)
            views.touch(view, changed=view in self._views)
            views.stage(view, shown, times.stamp(self.clock()), publication.new_draft(view))

    def _take_in(self, view: View, path: str) -> None:
        """Store a file's new entries and edited text. If any is unreadable, keep a copy of it."""
        import shutil

        from tiermem.lifecycle.edits import Edits

        edits, home = Edits(self.store, view, path, self.clock()), self.store.views.path(view)
        for memory, reworded in edits.found:
            if not reworded:
                self.insert(memory)
            for current in self.store.memories.by_ids([reworded.id] if reworded else []):
                self.revise(current, memory.content)
        self.tell(f"{home}: {notice}" for notice in edits.intake.notices)
        if edits.problem:
            shutil.copyfile(path, aside := files.unused_name(f"{home}.damaged"))
            os.chmod(aside, 0o600)
            self.notify(f"Restored {home} ({edits.problem}). The old file is {aside}.")

    def _take_in_displaced(self, displaced: list[tuple[View, str]]) -> None:
        """Edits that were saved in the moment between our reading a view and replacing it."""
        while displaced:
            view, path = displaced.pop(0)
            try:
                with self._committing(WRITE_WAIT) as publication:
                    self._take_in(view, path)
            except StoreError:
                self.notify(f"An edit could not be taken in. It is kept in {path}.")
            else:
                files.remove(path)
                displaced += publication.displaced
