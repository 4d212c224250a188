"""The profile: the notes, and what was added on purpose, that are held to be true now."""

from tiermem import lexicon
from tiermem.records import FACT_TIERS, Filter, Memory, Scope
from tiermem.store.tables import Store
from tiermem.text import times

# The group of each label, in the order of the profile. Core memories go before them all.
_GROUPS = {
    "rule": "rules",
    "safety": "facts",
    "fact": "facts",
    "lesson": "lessons",
    "plan": "plans",
}
LABELS = tuple(_GROUPS)


def is_asked_for(prompt: str) -> bool:
    """As by "what do you remember about me", which has no subject to match."""
    return len(prompt) < 100 and lexicon.has("asks_for_profile", prompt)


def current(store: Store, scope: Scope, wanted: Filter, limit: int) -> list[Memory]:
    """The most important first, except those that are temporarily overridden."""
    found = store.memories.most_important(scope, wanted, limit) if wanted.types else []
    links = store.changes.after([memory.seq for memory in found])
    everything = wanted._replace(types=(), labels=())
    in_force = store.memories.visible_seqs(scope, everything, [later for _, later in links])
    overridden = {earlier for earlier, later in links if later in in_force}
    return [memory for memory in found if memory.seq not in overridden]


def has_passed(memory: Memory, now: float) -> bool:
    """Whether the memory mentions a date that was not over when it was said, and now is."""
    return memory.day < (memory.about_until or "") <= times.local(now).date().isoformat()


def held(store: Store, scope: Scope, wanted: Filter, now: float, limit: int) -> list[Memory]:
    """By group, and within each the most important first."""
    tiers = tuple(tier for tier in FACT_TIERS if tier in wanted.types)
    grouped = [
        memory._replace(group="core" if memory.type == "core" else _GROUPS[memory.label or ""])
        for memory in current(store, scope, wanted._replace(types=tiers, labels=LABELS), limit)
        if not (memory.label == "plan" and memory.type != "core" and has_passed(memory, now))
    ]
    order = ["core", *_GROUPS.values()]
    return sorted(grouped, key=lambda memory: order.index(memory.group or ""))
