"""Building the context block. The brief for a host needs no search, so it needs no worker."""

import time
from collections.abc import Callable
from contextlib import suppress

from tiermem.errors import StoreError
from tiermem.lifecycle.refreshing import refresh
from tiermem.lifecycle.writer import Writer
from tiermem.notes import news
from tiermem.recall.request import Block, ContextRequest, SearchCall
from tiermem.recall.select import Selection
from tiermem.records import Memory, Scope
from tiermem.store.jobs import FRESH, IMPORTED, READ
from tiermem.text import tokens

SMALL_BACKLOG = 500  # memories
_READING_SECONDS = 1.0


def catch_up(writer: Writer, scope: Scope) -> None:
    """Import edits from the memory folder, and scan new memories for dates and explicit notes."""
    with suppress(StoreError):  # a full disk or a long write must not fail a read
        refresh(writer, scope, wait=0.5)
        if not (unread := len(writer.store.jobs.backlog(READ, SMALL_BACKLOG))):
            return
        from tiermem.notes import reading

        deadline = time.monotonic() + _READING_SECONDS
        while time.monotonic() < deadline:
            if not reading.step(writer, IMPORTED if unread < SMALL_BACKLOG else FRESH, wait=0.5):
                break


def block(
    writer: Writer,
    scope: Scope,
    now: float,
    request: ContextRequest,
    find: Callable[[SearchCall], list[Memory]] = lambda _: [],
    count: tokens.Count = tokens.estimate,
) -> Block:
    catch_up(writer, scope)
    newest = writer.store.memories.newest_seq()
    selection = Selection(writer, scope, now, request)
    draft = selection.draft(find, count)
    text, is_hosts = draft.text(), request.shown_since is not None
    while not is_hosts and count(text) > request.budget:  # tokens can merge across lines
        draft.lines.pop()
        text = draft.text()
    shown = [line.memory for line in draft.lines]
    if matches := [memory for memory in shown if memory.relevance is not None]:
        with suppress(StoreError), writer.store.db.unflushed():
            writer.strengthen(matches, now, deliberate=False, wait=0.2)
    has_news = is_hosts and bool(news.waiting(writer.store, scope) or _states_a_note(request))
    size, keys = 0 if is_hosts else count(text), {m.id: m.seq for m in shown}
    return Block(text, size, keys, list(selection.explained(draft)), has_news, newest)


def _states_a_note(request: ContextRequest) -> bool:
    if not request.search.text:
        return False
    from tiermem.notes import explicit

    return bool(explicit.find(request.search.text))
