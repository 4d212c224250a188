"""Storing a new memory: repeats of a fact, and corrections."""

from collections.abc import Collection

from tiermem.errors import InputError
from tiermem.lifecycle.retention import first_stability
from tiermem.lifecycle.writer import Writer
from tiermem.records import FACT_TIERS, PROJECT_TAG, Json, Memory, Owed


def _setting(memory: Memory) -> tuple[object, ...]:
    """The same words are another fact from another speaker, or in another project."""
    return memory.speaker, {tag for tag in memory.tags if tag.startswith(PROJECT_TAG)}


def same_fact(writer: Writer, memory: Memory) -> Memory | None:
    if memory.type not in FACT_TIERS or memory.state != "active":
        return None
    alike = writer.store.memories.same_text(memory.scope, memory.content, FACT_TIERS)
    return next((known for known in alike if _setting(known) == _setting(memory)), None)


def add(writer: Writer, memory: Memory, given: Collection[str]) -> Memory:
    """Store a memory. A fact that is known already takes on what is new about it instead."""
    known = same_fact(writer, memory)
    if memory.kind == "summary":
        done = [
            m.seq for m in writer.store.memories.by_ids(memory.sources) if m.scope == memory.scope
        ]
        writer.store.memories.change(done, owed=Owed.NOTHING)
    if known is None:
        return writer.insert(memory)
    if memory.sources:  # distilled again, which is no news
        return known
    importance = max(known.importance, memory.importance)
    changes: Json = {
        "type": "core" if "core" in (known.type, memory.type) else "long",
        "importance": importance,
        "stability": max(known.stability, first_stability(importance)),
        "stated_at": max(known.stated_at, memory.stated_at),
        "seen_at": writer.clock(),
        "tags": tuple(dict.fromkeys(known.tags + memory.tags)),
        "entities": tuple(dict.fromkeys(known.entities + memory.entities)),
        "metadata": known.metadata | memory.metadata,
    }
    changes |= {
        k: getattr(memory, k) for k in ("privacy", "kind", "emotions", "source") if k in given
    }
    if known.sources:  # it was distilled, and now stands on its own
        changes |= {"sources": (), "source": memory.source}
    return writer.change(known, **changes)


def inherited(old: Memory, given: Collection[str]) -> Json:
    """What a correction takes from the fact that it replaces, unless it says otherwise."""
    if old.state != "active":
        raise InputError(
            f"{old.id[:8]} is {old.state}. Supersede the current version; `history` shows it."
        )
    if old.is_message:
        return {"type": "long"}
    kept = ["kind", "tags"]
    kept += [] if "privacy" in given else ["privacy", "shared_with"]
    kept += [] if "type" in given else ["importance"]
    tier = "long" if old.type == "archive" else old.type
    return {name: getattr(old, name) for name in kept} | {"type": tier}


def supersede(writer: Writer, old: Memory, new: Memory) -> Memory:
    if new.valid_from < old.valid_from - 1:
        raise InputError(f"The correction is dated before {old.id[:8]} ({old.timestamp}).")
    start = max(new.valid_from, old.valid_from)
    writer.change(old, state="superseded", valid_until=start)
    return writer.insert(new._replace(chain=old.chain, valid_from=start))
