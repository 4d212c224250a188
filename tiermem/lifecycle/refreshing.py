"""Taking in what has come into the folder beside the database: edits and waiting turns."""

import os
from contextlib import suppress

from tiermem.errors import StoreError
from tiermem.folder.layout import WAITING_TURNS
from tiermem.lifecycle.writer import Writer
from tiermem.records import Scope
from tiermem.store.database import WRITE_WAIT
from tiermem.system import files


def refresh(writer: Writer, scope: Scope | None, wait: float = WRITE_WAIT) -> None:
    """Store the turns that are queued in files. With a scope, also sync its JSON views."""
    with suppress(StoreError):  # on failure the turns stay queued, and the read goes on
        store_waiting_turns(writer, min(wait, 0.2))
    if scope:
        writer.refresh_views(scope, wait)


def refresh_all(writer: Writer) -> None:
    store_waiting_turns(writer)
    for scope in writer.store.views.scopes():
        refresh(writer, scope)


def store_waiting_turns(writer: Writer, wait: float = WRITE_WAIT) -> None:
    place = writer.config.folder.runtime(WAITING_TURNS)
    if not os.path.isdir(place) or not os.listdir(place):
        return
    from tiermem.lifecycle import turns
    from tiermem.store import waiting_turns

    for path, waiting in waiting_turns.readable(writer.config.folder, writer.key):
        for turn in waiting:
            turns.store(writer, turn, wait)
        files.remove(path)
