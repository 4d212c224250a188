"""The trash: moving faded memories there, and bringing them back."""

from tiermem.errors import InputError
from tiermem.lifecycle.writer import Writer
from tiermem.records import DAY, DISMISSED, FACT_TIERS, Filter, Memory, Scope

_IN_USE = 30 * DAY  # how long being returned by a search, or restored, spares a memory
_REVIEW_IMPORTANCE, _REVIEW_RETENTION = 0.7, 0.5


def prune(
    writer: Writer, scope: Scope, threshold: float, tier: str | None, dry_run: bool
) -> list[Memory]:
    if tier in ("core", "short"):
        raise InputError(f"The {tier} tier is never pruned. `forget` removes a memory from it.")
    memories, now = writer.store.memories, writer.clock()
    wanted = Filter(types=(tier,) if tier else ("medium", "long"), shared=False)
    with writer.transaction():
        faded = memories.faded(scope, wanted, now, threshold)
        faded = [m for m in faded if m.seen_at is None or now - m.seen_at > _IN_USE]
        if tier == "archive":  # a fact keeps the message that shows where it came from
            facts = [m for m in memories.by_sources([m.id for m in faded]) if m.type in FACT_TIERS]
            needed = {id for fact in facts for id in fact.sources}
            faded = [memory for memory in faded if memory.id not in needed]
        return faded if dry_run else [writer.change(m, state="trashed") for m in faded]


def restore(writer: Writer, memory: Memory) -> Memory:
    if memory.state != "trashed":
        raise InputError(f"{memory.id[:8]} is not in the trash. `list --trash` shows what is.")
    now, metadata = writer.clock(), {k: v for k, v in memory.metadata.items() if k != DISMISSED}
    return writer.change(memory, state="active", seen_at=now, changed_at=now, metadata=metadata)


def about_to_fade(writer: Writer, scope: Scope) -> list[Memory]:
    wanted = Filter(min_importance=_REVIEW_IMPORTANCE, shared=False)
    return writer.store.memories.faded(scope, wanted, writer.clock(), _REVIEW_RETENTION)
