"""Reading conversations: listing sessions, resolving their names, and getting nearby messages."""

from contextlib import suppress

from tiermem.errors import InputError, NotFoundError
from tiermem.recall.replacements import annotated
from tiermem.records import Filter, Json, Memory, Scope, project_of
from tiermem.store.tables import Store
from tiermem.text import times

_OPENING = 200  # characters
_HOST_ID = 32  # characters, at least


def listing(store: Store, scope: Scope, wanted: Filter, limit: int, offset: int) -> list[Json]:
    found = []
    for name, count, first, last in store.messages.sessions(scope, wanted, limit, offset):
        start = store.messages.in_order(scope, name, wanted, 3)
        opening = next((message for message in start if message.role == "user"), start[0])
        found.append(
            {
                "name": name,
                "messages": count,
                "first": times.stamp(first),
                "last": times.stamp(last),
                "project": project_of(opening.tags),
                "opening": opening.content[:_OPENING],
            }
        )
    return found


def full_name(store: Store, scope: Scope, given: str) -> str:
    """A host's names are long, so the start of one is enough while it is unique."""
    if store.messages.in_order(scope, given, Filter(), 1):
        return given
    names = store.messages.names_like(scope, given)
    if len(names) > 1:
        raise InputError(f"More than one session's name starts with {given!r}. Give more of it.")
    if not names:
        raise NotFoundError(f"No session is called {given!r}. `sessions` lists them.")
    return names[0]


def name_to_forget(store: Store, scope: Scope, given: str) -> str:
    """Resolve a session name for `forget`.

    A prefix is expanded only to a host's long session id, so that "chat1" never selects "chat10".
    """
    if not store.memories.seqs(scope, Filter(session=given), 1):
        with suppress(NotFoundError):
            if len(name := full_name(store, scope, given)) >= _HOST_ID:
                return name
    return given


def with_surroundings(store: Store, scope: Scope, memory: Memory, count: int, now: float) -> Memory:
    """The memory with up to `count` nearby messages in each of `before` and `after`.

    A memory derived from a message is placed just after that message, which then ends `before`.
    """
    sources = [] if memory.role else store.memories.by_ids(memory.sources[-1:])
    anchor = next((m for m in [memory, *sources] if m.role), None)
    if not anchor:
        return memory._replace(before=(), after=())

    def visible(messages: list[Memory]) -> tuple[Memory, ...]:
        seqs = set(store.memories.visible_seqs(scope, Filter(), [m.seq for m in messages]))
        return tuple(
            annotated(store, scope, [m for m in messages if m.seq in seqs], Filter(current_at=now))
        )

    before = store.messages.beside(anchor, count, later=False)
    if anchor is not memory:
        before = [*before, anchor][-max(count, 1) :]
    after = store.messages.beside(anchor, count, later=True)
    return memory._replace(before=visible(before), after=visible(after))
