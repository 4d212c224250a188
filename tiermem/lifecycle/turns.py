"""Storing a host's turn once, however often it is reported, and even while the store is busy."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager

from tiermem.errors import StoreError
from tiermem.lifecycle import fields
from tiermem.lifecycle.adding import placed_last
from tiermem.lifecycle.intake import Intake
from tiermem.lifecycle.writer import Writer
from tiermem.lifecycle.writers import Writers
from tiermem.records import COMPACTION, Json, Memory, Notify, Owed, Scope, derived_id
from tiermem.store import waiting_turns
from tiermem.store.database import WRITE_WAIT
from tiermem.store.sqlite import is_encrypted
from tiermem.system.threads import Task


def pieces(given: Json, turn: str | None, scope: Scope, now: float, notify: Notify) -> list[Memory]:
    """The messages that a turn is stored as: as a rule one, and none if nobody spoke.

    They have no chain if the host has no id for the turn.
    """
    if not isinstance(given.get("content"), str):
        raise TypeError("content must be text")
    intake, found = Intake(), []
    for number, text in enumerate(intake.turn(given["content"])):
        if memory := intake.memory(given | {"content": text, "type": "short"}, scope, now):
            named = derived_id(*scope, memory.session, f"{turn}/{number}", memory.role)
            id, chain = (named, named) if turn else (memory.id, "")
            found.append(memory._replace(id=id, chain=chain, owed=Owed.LIVE))
    for notice in intake.notices:
        notify(notice)
    return found


def store(writer: Writer, turn: Sequence[Memory], wait: float = WRITE_WAIT) -> None:
    """Without an id from its host, a turn is a repeat if it is its session's last."""
    with writer.transaction(wait):
        first = turn[0]
        if writer.store.memories.is_taken(first.id):
            return
        if not first.chain:
            last = writer.store.messages.last(first.scope, first.session, len(turn))[::-1]
            if [(m.role, m.content) for m in last] == [(m.role, m.content) for m in turn]:
                return
        for piece in turn:
            writer.insert(placed_last(writer, piece._replace(chain=piece.id)))


def store_or_keep(
    writers: Writers,
    borrow: Callable[[], AbstractContextManager[Writer]],
    turn: list[Memory],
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
        config = writers.config
        if (
            not writers.key
            and config["storage.backend"] == "sqlite"
            and is_encrypted(config.folder)
        ):
            raise
        waiting_turns.put(config.folder, writers.key, turn)


def store_compaction(writer: Writer, scope: Scope, given: Json) -> None:
    """A host's own summary of a session. It goes with any of the messages, as ours would."""
    intake = Intake()
    text = "".join(intake.turn(given["content"])[:1])
    record = given | {"content": text, "type": "medium", "kind": "summary"}
    with writer.transaction():
        record["sources"] = writer.store.messages.ids(scope, given["session"])[-100_000:]
        record |= {
            "metadata": {"method": COMPACTION},
            "id": derived_id(*scope, given["session"], text),
        }
        summary = intake.memory(record, scope, writer.clock()) if text else None
        if summary and not writer.store.memories.is_taken(summary.id):
            writer.insert(summary)
    writer.tell(intake.notices)
