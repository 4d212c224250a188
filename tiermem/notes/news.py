"""The notes that the user has not been told of yet."""

from tiermem.records import Scope, derived_id
from tiermem.store.tables import Store
from tiermem.text.quoting import one_line

UNCONFIRMED = "unconfirmed"  # in place of an id: statements of format 2 wait to be confirmed
_KEPT, _TOLD = 100, 3
_LONGEST = 120  # characters of a note


def _key(scope: Scope) -> str:
    return f"notes.untold.{derived_id(*scope)}"


def waiting(store: Store, scope: Scope) -> list[str]:
    return list(store.meta.get(_key(scope), []))


def add(store: Store, scope: Scope, id: str) -> None:
    if id not in (ids := waiting(store, scope)):
        store.meta.set(_key(scope), [*ids, id][-_KEPT:])


def take(store: Store, scope: Scope) -> list[str]:
    """A short line for each of the latest. Use it inside a transaction."""
    ids = waiting(store, scope)
    store.meta.set(_key(scope), None)
    notes = [note for note in store.memories.by_ids(ids) if note.state == "active"]
    lines = [
        f"Noted {note.kind} {note.id[:8]}: {one_line(note.content[:_LONGEST])}"
        + "…" * (len(note.content) > _LONGEST)
        for note in notes[-_TOLD:]
    ]
    if len(notes) > _TOLD:
        lines.append(f"And {len(notes) - _TOLD} more. `memory-manager learned` shows them.")
    if UNCONFIRMED in ids:
        lines += filter(None, [about_unconfirmed(store, scope)])
    return lines


def about_unconfirmed(store: Store, scope: Scope) -> str | None:
    if not (count := len(store.memories.unconfirmed(scope))):
        return None
    return (
        f"Statements that an earlier version picked, and that are no longer held true: {count:,}. "
        "`memory-manager notes --unconfirmed` lists them, and says how to keep one."
    )
