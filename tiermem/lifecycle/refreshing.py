"""Taking in what has come into the folder beside the database: files, edits and waiting turns."""

import os
from contextlib import suppress

from tiermem import files
from tiermem.errors import StoreError
from tiermem.folder import INDEX_MARK, VECTOR_STORE, WAITING_TURNS
from tiermem.lifecycle.writer import Writer
from tiermem.records import Scope
from tiermem.store.database import WRITE_WAIT
from tiermem.store.views import WINDOW_VIEW


def refresh(writer: Writer, scope: Scope, wait: float = WRITE_WAIT) -> None:
    _take_over(writer)
    with suppress(StoreError):  # they wait on, and hold up no reader
        store_waiting_turns(writer, min(wait, 0.2))
    writer.refresh_views(scope, wait)


def refresh_all(writer: Writer) -> None:
    store_waiting_turns(writer)
    for scope in writer.store.views.scopes():
        refresh(writer, scope)


def store_waiting_turns(writer: Writer, wait: float = WRITE_WAIT) -> None:
    place = writer.config.folder.runtime(WAITING_TURNS)
    if not os.path.isdir(place) or not os.listdir(place):
        return
    from tiermem.lifecycle.adding import store_turn
    from tiermem.store import waiting_turns

    for path, pieces in waiting_turns.readable(writer.config.folder, writer.key):
        store_turn(writer, pieces, wait)
        files.remove(path)


def _take_over(writer: Writer) -> None:
    """Store the earlier script's collection, then move it to a backup. Safe to interrupt."""
    path, store = writer.config.folder.file(VECTOR_STORE), writer.store
    database, seen = os.path.join(path, "chroma.sqlite3"), store.meta.local("foreign_index")

    def is_new() -> bool:
        if os.path.exists(os.path.join(path, INDEX_MARK)) or not os.path.exists(database):
            return False
        return bool(store.meta.get(seen) != files.signature(database))

    if not is_new():
        return
    from tiermem.lifecycle import takeover
    from tiermem.lifecycle.intake import Intake

    intake = Intake()
    with writer.transaction():
        if not is_new():
            return  # another process was first
        window = files.signature(store.views.path(WINDOW_VIEW))
        has_earlier_window = bool(window) and store.views.published(WINDOW_VIEW) is None
        found = takeover.read(path, has_earlier_window, intake, writer.clock())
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
        writer.notify(f"Some of it could not be read, and is only there ({found.problems[0]}).")
