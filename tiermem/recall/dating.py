"""Dates mentioned in memories, with recurring dates resolved to their next occurrence."""

from collections.abc import Sequence
from datetime import date

from tiermem import lexicon
from tiermem.recall.query import Query
from tiermem.records import RECURRING_UNTIL, Filter, Memory, Scope
from tiermem.store.tables import Store
from tiermem.text.dates import named_days
from tiermem.text.recurrence import next_day
from tiermem.text.terms import content_terms, is_word

_RECURRING = 300  # extra rows to fetch, to allow for recurring dates


def resolved(memory: Memory, start: date) -> Memory:
    """Move a recurring date to its first occurrence on or after `start`. Never moves it back."""
    if memory.about_until != RECURRING_UNTIL or (memory.about_from or "") >= start.isoformat():
        return memory
    said_on, repeats = date.fromisoformat(memory.day), memory.metadata.get("repeats")
    day = next_day(memory.content, said_on, start, repeats)
    return memory._replace(about_from=day.isoformat()) if day else memory


def about(store: Store, scope: Scope, wanted: Filter, limit: int) -> list[Memory]:
    """The memories that mention a date in the range `wanted.about`, earliest first.

    A message with a recurring date is skipped once a model has read it for notes. From then on, its
    note decides whether the event still recurs.
    """
    start, end = wanted.about or ("", "")
    found = store.memories.about(scope, wanted, limit + _RECURRING)
    found = [m for m in found if not (m.noted and m.about_until == RECURRING_UNTIL)]
    dated = (resolved(memory, date.fromisoformat(start)) for memory in found)
    within = [memory for memory in dated if (memory.about_from or "") < end]
    return sorted(within, key=lambda memory: memory.about_from or "")[:limit]


def for_days(memories: Sequence[Memory], query: Query, today: date) -> list[Memory]:
    """Resolve recurring dates, and for a date-only query drop memories about other dates.

    For "what is on next week", that drops an old message whose "next week" meant another week.
    """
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
    """For a message about a recurring event: the user's latest message saying that it changed."""
    if not (message.is_message and message.about_until == RECURRING_UNTIL):
        return []
    undated = named_days(message.content, date.fromisoformat(message.day))[1]
    words = dict.fromkeys(filter(is_word, content_terms(undated)), 1.0)
    since = wanted._replace(since=message.at, role="user")
    later = store.memories.by_seqs(store.keywords.matching(message.scope, since, words, 5))
    return [m for m in later if m.seq > message.seq and lexicon.has("change", m.content[:300])][-1:]
