"""The days that memories name, as they fall from now on."""

from collections.abc import Sequence
from datetime import date

from tiermem import lexicon
from tiermem.recall.query import Query
from tiermem.records import NO_END, Filter, Memory, Scope
from tiermem.store.tables import Store
from tiermem.text.dates import named_days
from tiermem.text.recurrence import next_day
from tiermem.text.terms import content_terms, is_word

_RECURRING = 300  # that are read beside those of single days


def resolved(memory: Memory, start: date) -> Memory:
    """A date that comes round is moved to its first day from `start` on. Never backwards."""
    if memory.about_until != NO_END or (memory.about_from or "") >= start.isoformat():
        return memory
    said_on, repeats = date.fromisoformat(memory.day), memory.metadata.get("repeats")
    day = next_day(memory.content, said_on, start, repeats)
    return memory._replace(about_from=day.isoformat()) if day else memory


def about(store: Store, scope: Scope, wanted: Filter, limit: int) -> list[Memory]:
    """Those that name one of the filter's days, the earliest first.

    Whether something still comes round is for its note to say, once a model has read the message.
    """
    start, end = wanted.about or ("", "")
    found = store.memories.about(scope, wanted, limit + _RECURRING)
    found = [m for m in found if not (m.noted and m.about_until == NO_END)]
    dated = (resolved(memory, date.fromisoformat(start)) for memory in found)
    within = [memory for memory in dated if (memory.about_from or "") < end]
    return sorted(within, key=lambda memory: memory.about_from or "")[:limit]


def for_days(memories: Sequence[Memory], query: Query, today: date) -> list[Memory]:
    """For "what is on next week": without what was next week when it was said, and is not now."""
    if not (query.only_time and query.spans):
        return [resolved(memory, today) for memory in memories]
    days = [(span.start.isoformat(), span.end.isoformat()) for span in query.spans]
    return [
        memory
        for memory in (resolved(memory, min(query.spans).start) for memory in memories)
        if not memory.about_from
        or any(
            memory.about_from < end and start < (memory.about_until or "") for start, end in days
        )
    ]


def changes_to(store: Store, wanted: Filter, message: Memory) -> list[Memory]:
    """For a message on something that comes round: the user's last word that it has changed."""
    if not (message.is_message and message.about_until == NO_END):
        return []
    undated = named_days(message.content, date.fromisoformat(message.day))[1]
    words = dict.fromkeys(filter(is_word, content_terms(undated)), 1.0)
    since = wanted._replace(since=message.at, role="user")
    later = store.memories.by_seqs(store.keywords.matching(message.scope, since, words, 5))
    return [m for m in later if m.seq > message.seq and lexicon.has("change", m.content[:300])][-1:]
