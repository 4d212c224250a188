"""Storing a host's turn once, however often it is reported, and even while the store is busy."""

from collections.abc import Callable
from contextlib import AbstractContextManager

from tiermem.errors import StoreError
from tiermem.folder.layout import Folder
from tiermem.lifecycle import fields
from tiermem.lifecycle.adding import placed_last
from tiermem.lifecycle.building import with_text
from tiermem.lifecycle.intake import MASKED, Intake
from tiermem.lifecycle.withheld import Withheld
from tiermem.lifecycle.writer import Writer
from tiermem.lifecycle.writers import Writers
from tiermem.records import (
    Json,
    Memory,
    Notify,
    Scope,
    SummaryState,
    derived_id,
    item_id,
)
from tiermem.store import waiting_turns
from tiermem.store.database import WRITE_WAIT
from tiermem.store.sqlite import is_encrypted
from tiermem.system.threads import Task
from tiermem.text.secrets import MASK, is_secret_answer


def prepare(
    folder: Folder, scope: Scope, given: Json, turn: str | None, now: float, notify: Notify
) -> Memory | None:
    """What a turn or a host's summary is stored as, or None if nobody spoke.

    It has no chain if the host has no id for the turn.
    """
    if not isinstance(given.get("content"), str):
        raise TypeError("content must be text")
    intake, session = Intake(), fields.name(given["session"], "session")
    text = "".join(intake.turn(given["content"], given.get("role", "assistant"), is_live=True))
    Withheld(folder, scope, session).add(intake.private, intake.secrets)
    memory = intake.memory(given | {"content": "-"}, scope, now) if text else None
    for notice in intake.notices:
        notify(notice)
    if not memory:
        return None
    memory = with_text(memory, fields.text(text))  # which is clean already
    if memory.kind == "summary":
        id = derived_id(*scope, session, text)
        return memory._replace(id=id, chain=id)
    if memory.is_failure:  # a fork and an import know it by the same key
        return memory._replace(id=item_id(scope, turn), chain=item_id(scope, turn))
    id = derived_id(*scope, session, f"{turn}/0", memory.role) if turn else memory.id
    return memory._replace(id=id, chain=id if turn else "", owed=SummaryState.LIVE)


def store(writer: Writer, turn: Memory, wait: float = WRITE_WAIT) -> None:
    """Without an id from its host, a turn is a repeat if it is its session's last."""
    withheld, messages = (
        Withheld(writer.config.folder, turn.scope, turn.session),
        writer.store.messages,
    )
    with writer.transaction(wait):
        cleaned = withheld.cleaned(turn, writer.store, writer.notify)
        if cleaned and turn.is_failure:
            add_fix(writer, cleaned)
        if not cleaned or writer.store.memories.is_taken(turn.id):
            return
        if turn.kind == "summary":  # like ours, it is erased if any of its messages is
            cleaned = cleaned._replace(
                sources=tuple(messages.ids(turn.scope, turn.session)[-100_000:])
            )
        elif turn.role and (last := messages.last(turn.scope, turn.session)):
            if last.role != turn.role == "user" and is_secret_answer(last.content, turn.content):
                withheld.add([], [turn.content])
                writer.notify(MASKED)
                cleaned = with_text(cleaned, MASK)
            if not turn.chain and (last.role, last.content) == (turn.role, cleaned.content):
                return
        writer.insert(placed_last(writer, cleaned._replace(chain=turn.id)))


def add_fix(writer: Writer, failure: Memory) -> None:
    """Add the fix to a stored failure record, as the fix may only appear in the next turn."""
    for known in writer.store.memories.by_ids([failure.id]):
        if known.state == "active" and failure.content.startswith(f"{known.content}\n"):
            writer.revise(known, failure.content)


def store_or_keep(
    writers: Writers,
    borrow: Callable[[], AbstractContextManager[Writer]],
    turn: Memory,
    patience: float | None,
) -> None:
    """With `patience`, a turn that cannot be stored in that time waits in a file."""

    def attempt() -> None:
        with borrow() as writer:
            store(writer, turn)

    if patience is None or writers.in_transaction:
        return attempt()
    seconds = fields.number(patience, "patience", 0, 1e9)
    try:
        Task(attempt).result(seconds)
    except (TimeoutError, StoreError):
        folder, is_embedded = writers.config.folder, writers.config["storage.backend"] == "sqlite"
        if not writers.key and is_embedded and is_encrypted(folder):
            raise
        if cleaned := Withheld(folder, turn.scope, turn.session).cleaned(turn):
            waiting_turns.put(folder, writers.key, cleaned)
