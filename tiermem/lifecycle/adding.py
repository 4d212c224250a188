"""Storing a new memory: repeats of a fact, and corrections."""

from collections.abc import Callable, Collection, Sequence

from tiermem.errors import InputError
from tiermem.lifecycle import fields, sameness
from tiermem.lifecycle.intake import Intake
from tiermem.lifecycle.retention import first_stability
from tiermem.lifecycle.withheld import Withheld
from tiermem.lifecycle.writer import Writer
from tiermem.records import (
    DEFAULT,
    REPEATS,
    STATEMENT,
    Json,
    Memory,
    Scope,
    SummaryState,
    project_tags,
)

CountTokens = Callable[[list[str]], Sequence[int] | None]


def prepare(
    writer: Writer, scope: Scope, given: Json, keep_secrets: bool, by_agent: bool
) -> Memory | None:
    """The memory that a caller's fields make, or None if nothing is left of its text."""
    session = fields.name(given.get("session", DEFAULT), "session")
    if given.get("supersedes"):
        given = _inherited(writer.own(scope, given["supersedes"]), given) | given
    intake = Intake(keep_secrets)
    memory = intake.memory(given, scope, writer.clock())
    writer.tell(intake.notices)
    withheld = Withheld(writer.config.folder, scope, session)
    withheld.add(intake.private, intake.secrets)
    if memory and by_agent:
        refuse_if_withheld(writer, memory)
    elif memory and (memory.role or memory.kind == "summary") and not keep_secrets:
        memory = withheld.cleaned(memory, writer.store, writer.notify)
    if memory:
        writer.config.require_tier(memory.type)
        if memory.has_expired(writer.clock()):
            writer.notify(f"It has expired already, at {memory.expires}.")
    else:
        writer.notify("Not stored: nothing is left of the text.")
    return memory


def as_repeating(given: Json, repeats: str, now: float) -> Json:
    """The fields for a recurring plan. The text must name its day."""
    from tiermem.text import recurrence, times

    repeats, text = fields.choice(repeats, "repeats", REPEATS), fields.text(given["content"])
    day = (times.parse(given["timestamp"]) if "timestamp" in given else times.local(now)).date()
    if not recurrence.next_day(text, day, day, repeats):
        raise InputError(
            "Name the day in the text, as in 'on Saturday', '20 December' or 12月20号."
        )
    metadata = fields.mapping(given.get("metadata") or {}, "metadata") | {"repeats": repeats}
    return {"kind": "plan"} | given | {"metadata": metadata}


def drawn_from(message: Memory, given: Json) -> Json:
    """The fields of a note with that message as its source, and in its project unless given one."""
    if not message.role or message.state != "active":
        raise InputError(f"{message.id[:8]} is no current message. `sessions show` has their ids.")
    words, tags = fields.text(given["content"]).strip(), fields.names(given.get("tags"), "tags")
    metadata = fields.mapping(given.get("metadata") or {}, "metadata")
    return (
        {"type": "long", "kind": "fact", "session": message.session}
        | given
        | {
            "sources": [message.id],
            "tags": [*tags, *([] if project_tags(tags) else project_tags(message.tags))],
            "metadata": metadata | ({"quote": words} if words in message.content else {}),
        }
    )


def refuse_if_withheld(writer: Writer, memory: Memory) -> None:
    """Raise InputError if an agent's memory repeats private or forgotten text.

    The agent does not say which session it is in, so all recent sessions are checked.
    """
    text = "\n".join([memory.content, *memory.entities, *map(str, memory.metadata.values())])
    if Withheld(writer.config.folder, memory.scope, None).is_repeated_in(text, writer.store):
        raise InputError("Not stored: it repeats what the user has kept private or forgotten.")


def add(writer: Writer, memory: Memory, given: Json, count: CountTokens) -> Memory:
    """Returns the memory as stored. `given` is what its caller has set."""
    if counted := _window_counts(writer, memory, count):
        memory = memory._replace(tokens=counted.pop()[1], counted=1)
    with writer.transaction():
        writer.set_counts(counted)
        if "timestamp" not in given:
            memory = placed_last(writer, memory)
        memory = _like_its_sources(writer, memory)
        if given.get("supersedes"):
            stored = _supersede(writer, writer.own(memory.scope, given["supersedes"]), memory)
        else:
            stored = _store(writer, memory, given)
        if not stored.windowed:
            return stored
        window = writer.window(stored.scope, stored.session)
    return stored if stored.id in {m.id for m in window} else stored._replace(type="archive")


def placed_last(writer: Writer, memory: Memory) -> Memory:
    """A message that is said now ends its window, even if the clock has been set back."""
    window = writer.store.messages.windowed(memory.scope, memory.session) if memory.windowed else []
    latest = max((message.placed_at or message.at for message in window), default=memory.at)
    return memory._replace(placed_at=latest) if latest > memory.at else memory


def _like_its_sources(writer: Writer, memory: Memory) -> Memory:
    """Copy the expiry and the local date from the memory's sources.

    A fact with a single source expires with it. A summary takes its source's date, so that the
    worker's time zone does not affect it.
    """
    sources = writer.store.memories.by_ids(memory.sources)
    if len(sources) == 1 and sources[0].expires and memory.kind != "summary":
        memory = memory._replace(valid_until=memory.valid_until or sources[0].valid_until)
    days = [source.day for source in sources if source.at == memory.at]
    return memory._replace(day=days[0]) if days else memory


def _window_counts(writer: Writer, memory: Memory, count: CountTokens) -> list[tuple[Memory, int]]:
    """Exact token counts for the window's uncounted messages, with this message last.

    Empty if the byte lengths, an upper bound, already show that the window fits.
    """
    if memory.type != "short" or writer.store.db.depth:
        return []
    window = [*writer.store.messages.windowed(memory.scope, memory.session), memory]
    most = sum(m.tokens if m.counted else len(m.content.encode()) for m in window)
    if most <= writer.config["short_term.max_tokens"]:
        return []
    unsure = [message for message in window if not message.counted]
    return list(zip(unsure, count([m.content for m in unsure]) or [], strict=False))


def _store(writer: Writer, memory: Memory, given: Collection[str]) -> Memory:
    """Store a memory. A fact that is known already takes on what is new about it instead."""
    known = sameness.known_fact(writer.store, memory)
    if memory.kind == "summary":
        done = [
            m.seq for m in writer.store.memories.by_ids(memory.sources) if m.scope == memory.scope
        ]
        writer.store.memories.change(done, owed=SummaryState.NOTHING)
    if known is None:
        return writer.insert(memory)
    if memory.sources and known.source != STATEMENT:  # a new source: it survives losing either
        sources = tuple(dict.fromkeys(known.sources + memory.sources))
        return writer.change(known, sources=sources) if known.sources else known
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
    if known.expires:  # saying it again may make it last longer, but never less long
        changes["valid_until"] = memory.valid_until and max(
            memory.valid_until, known.valid_until or 0
        )
    elif memory.expires:
        writer.notify("The existing fact never expires. Use `update --expires` to change that.")
    if known.sources and not memory.sources:  # it was drawn from a message, and now stands alone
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
    if new.expires and not old.expires:
        writer.notify(f"{old.id[:8]} is overridden until this one expires, then applies again.")
        stored = writer.insert(new)
        writer.store.changes.put(old.seq, stored.seq)
        return stored
    start = new.valid_from if postdated else max(new.valid_from, old.valid_from)
    writer.change(old, state="superseded", valid_until=min(start, old.valid_until or start))
    stored = writer.insert(new._replace(chain=old.chain, valid_from=start))
    for waiting in writer.store.memories.by_seqs(writer.store.changes.overridden_by(old.seq)):
        if new.expires:
            writer.store.changes.put(waiting.seq, stored.seq)
        elif old.expires and waiting.state == "active":  # it was to hold again, but now will not
            writer.change(waiting, state="superseded", valid_until=old.valid_from, chain=old.chain)
    return stored
