"""What has come after a memory. An outdated one is never given without that."""

from collections.abc import Collection, Sequence
from itertools import islice
from typing import NamedTuple

from tiermem.records import EVERY_VERSION, Filter, Memory, Scope
from tiermem.statements.changes import CERTAIN
from tiermem.store.tables import Store
from tiermem.text import cues
from tiermem.text.terms import content_terms, is_word

_APART = 600.0  # seconds; anything closer is part of the same exchange
_STEPS = 4  # a change may have been changed again


class Later(NamedTuple):
    memory: Memory
    chance: float

    @property
    def is_certain(self) -> bool:
        return self.chance >= CERTAIN


def successors(
    store: Store, scope: Scope, wanted: Filter, memories: Sequence[Memory]
) -> dict[int, list[Later]]:
    """For each memory that has any, by its key: what may have replaced it, oldest first."""
    found: dict[int, list[Later]] = {}
    ends = {memory.seq: memory for memory in memories}
    for _ in range(_STEPS):
        following = _next(store, scope, wanted, list(ends.values())) if ends else {}
        reached = {seq: following[end.seq] for seq, end in ends.items() if end.seq in following}
        for seq, later in reached.items():
            found.setdefault(seq, []).append(later)
        ends = {seq: later.memory for seq, later in reached.items()}
    return found


def news(store: Store, results: Sequence[Memory]) -> list[Memory]:
    """Those of a query's results that tell of a change, or answer a prompt that does."""
    replies = [memory.seq for memory in results if memory.role == "assistant"]
    before = {seq: around[1] or 0 for seq, around in store.messages.neighbours(replies).items()}
    prompts = {m.seq: m.content for m in store.memories.by_seqs(list(before.values()))}

    def tells(text: str) -> bool:
        return cues.has("change", text[:300]) and not text.rstrip().endswith(("?", "？"))

    return [
        memory
        for memory in results
        if memory.kind != "summary"
        and tells(prompts.get(before[memory.seq], "") if memory.seq in before else memory.content)
    ]


def news_of(
    memory: Memory, quoted: str, changes: Sequence[Memory], asked: Collection[str]
) -> list[Memory]:
    """The best of the same query's `news` that came later and is about the same thing.

    It catches a change that is put in other terms, and so was not linked when it was said.
    """
    words = set(filter(is_word, content_terms(quoted)))

    def is_about_it(other: Memory) -> bool:
        shared = words.intersection(content_terms(other.content[:600]))
        return len(shared) > 1 or any(word in asked or word.isascii() for word in shared)

    later = (m for m in changes if m.stated_at > memory.stated_at + _APART and is_about_it(m))
    return list(islice(later, 2))


def _next(
    store: Store, scope: Scope, wanted: Filter, memories: Sequence[Memory]
) -> dict[int, Later]:
    """A message is outdated along with a fact that was drawn from it."""
    stands_for = {memory.seq: memory for memory in memories}
    by_id = {memory.id: memory for memory in memories if memory.role}
    drawn = [
        m for m in store.memories.by_sources(list(by_id)) if m.kind != "summary" and not m.role
    ]
    drawn = store.memories.among(scope, EVERY_VERSION, [fact.seq for fact in drawn])
    for fact in drawn:
        stands_for.setdefault(fact.seq, next(by_id[id] for id in fact.sources if id in by_id))
    links = [
        (old.seq, new.seq, 1.0)
        for old in drawn
        if old.state == "superseded"
        for new in store.memories.by_chains([old.chain])
    ]
    links += store.changes.after(list(stands_for))
    origins = {fact.seq: next(by_id[id] for id in fact.sources if id in by_id) for fact in drawn}
    later = {m.seq: m for m in store.memories.among(scope, wanted, [new for _, new, _ in links])}
    found: dict[int, Later] = {}
    for old, new, chance in links:
        for earlier in filter(None, (stands_for[old], origins.get(old))):
            if new in later and (later[new].stated_at, new) > (earlier.stated_at, earlier.seq):
                found.setdefault(earlier.seq, Later(later[new], chance))
    return found
