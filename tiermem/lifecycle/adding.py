"""Storing a new memory: repeats of a fact, and corrections."""

from collections.abc import Collection
from typing import TYPE_CHECKING

from tiermem.errors import InputError
from tiermem.lifecycle import drafts, fields
from tiermem.lifecycle.retention import first_stability
from tiermem.lifecycle.writer import Writer
from tiermem.records import FACT_TIERS, Json, Memory, Owed, derived_id, project_tags
from tiermem.text.quoting import without_own_block, without_private
from tiermem.text.secrets import mask

if TYPE_CHECKING:
    from tiermem.access import Access


def add(
    access: "Access", content: str, given: Json, supersedes: str | None, keep_secrets: bool
) -> Memory | None:
    """Returns the memory as stored, or None for text that is only our own context block."""
    scope, now, given = access.scope, access.clock(), drafts.checked_keys(given)
    if not (content := without_own_block(fields.text(content))).strip():
        access.notify("Not stored: the text is only a context block from this memory.")
        return None
    if "</private>" in content.lower():
        content = fields.text(without_private(content), "The text outside <private>")
        access.notify("The text inside <private> was not stored.")
    if supersedes:
        given = _inherited(access.ready().own(scope, supersedes), given) | given
    memory = drafts.draft(given | {"content": content}, scope, now)
    access.config.require_tier(memory.type)
    if not keep_secrets and (safe := drafts.without_secrets(memory)) != memory:
        memory = safe
        access.notify(drafts.MASKED)
    if memory.is_message and not access.in_worker:  # or a node's messages would feed the nodes
        memory = memory._replace(owed=Owed.LIVE)
    if counted := _window_counts(access, memory):
        memory = memory._replace(tokens=counted.pop()[1], counted=1)
    with access.transaction() as writer:
        if "id" in given and writer.store.memories.is_taken(memory.id):
            raise InputError(f"The id {memory.id} is taken.")
        writer.set_counts(counted)
        if supersedes:
            stored = _supersede(writer, writer.own(scope, supersedes), memory)
        else:
            stored = _store(writer, memory, given)
        if stored.windowed and stored.seq not in {
            m.seq for m in writer.window(scope, stored.session)
        }:
            stored = stored._replace(type="archive")
    return stored


def add_turn(access: "Access", content: str, turn: str | None, given: Json) -> None:
    role, session = given["role"], given["session"]
    id = turn and derived_id(*access.scope, session, turn, role)
    with access.transaction() as writer:
        if id:
            repeated = writer.store.memories.is_taken(id)
        else:
            latest = writer.store.messages.latest(access.scope, session, 1)
            repeated = any((m.role, m.content) == (role, mask(content)) for m in latest)
        if not repeated:
            add(access, content, given | {"type": "short", "id": id}, None, keep_secrets=False)


def _window_counts(access: "Access", memory: Memory) -> list[tuple[Memory, int]]:
    """True token counts for a window with this message last, if its bytes leave any doubt."""
    if memory.type != "short" or access.in_transaction:
        return []
    window = [*access.writer.store.messages.windowed(memory.scope, memory.session), memory]
    most = sum(m.tokens if m.counted else len(m.content.encode()) for m in window)
    if most <= access.config["short_term.max_tokens"]:
        return []
    unsure = [message for message in window if not message.counted]
    return list(zip(unsure, access.count([m.content for m in unsure]) or [], strict=False))


def _setting(memory: Memory) -> tuple[object, ...]:
    """The same words are another fact from another speaker or project, or another day's event."""
    day = memory.day if memory.kind == "episodic" else None
    return memory.speaker, day, set(project_tags(memory.tags))


def same_fact(writer: Writer, memory: Memory) -> Memory | None:
    if memory.type not in FACT_TIERS or memory.state != "active":
        return None
    alike = writer.store.memories.same_text(memory.scope, memory.content, FACT_TIERS)
    return next((known for known in alike if _setting(known) == _setting(memory)), None)


def _store(writer: Writer, memory: Memory, given: Collection[str]) -> Memory:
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
    writer.notify(f"This fact was known already, as {known.id[:8]}.")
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


def _inherited(old: Memory, given: Collection[str]) -> Json:
    """What a correction takes from the fact that it replaces, unless it says otherwise."""
    if old.is_message:
        return {"type": "long"}
    kept = ["kind", "tags"]
    kept += [] if "privacy" in given else ["privacy", "shared_with"]
    kept += [] if "type" in given else ["importance"]
    tier = "long" if old.type == "archive" else old.type
    return {name: getattr(old, name) for name in kept} | {"type": tier}


def _supersede(writer: Writer, old: Memory, new: Memory) -> Memory:
    if old.state != "active":
        raise InputError(
            f"{old.id[:8]} is {old.state}. Supersede the current version; `history` shows it."
        )
    postdated = old.valid_from > writer.clock()
    if new.valid_from < old.valid_from - 1 and not postdated:
        raise InputError(f"The correction is dated before {old.id[:8]} ({old.timestamp}).")
    start = new.valid_from if postdated else max(new.valid_from, old.valid_from)
    writer.change(old, state="superseded", valid_until=start)
    return writer.insert(new._replace(chain=old.chain, valid_from=start))
