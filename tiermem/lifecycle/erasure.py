"""What goes with a memory that is forgotten or purged.

These functions only read. The writer carries out the plan that they return, so a dry run shows
exactly what would happen. They go by recorded sources. What merely has the same words stays.

| It is     | Also erased                                   | Also changed                       |
|-----------|-----------------------------------------------|------------------------------------|
| forgotten | earlier versions, and all that was made of it | its sources and replies lose words |
| purged    | earlier versions                              |                                    |
"""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from tiermem.lifecycle import echoes
from tiermem.records import (
    BY_MODEL,
    COMPACTION,
    DAY,
    FACT_TIERS,
    STATEMENT,
    Filter,
    Json,
    Memory,
    Scope,
    project_of,
)
from tiermem.store.concepts import Link, concept_key
from tiermem.store.tables import Store
from tiermem.text import excision, phrases

_RETIRED = ("superseded", "merged")
_TRACED = 20  # at most this many forgotten memories are checked for remaining copies
_RESUMABLE = 30 * DAY  # after which a session is not expected to repeat anything
_UNDER_WAY = 3600.0  # seconds since a session's last message

Changes = dict[int, tuple[Memory, Memory]]  # by key: each as it is, and as it is to be


class Plan(NamedTuple):
    erased: Sequence[Memory] = ()
    trimmed: Sequence[tuple[Memory, Memory]] = ()  # each as it is, and without the forgotten words
    outdated: Sequence[Memory] = ()  # facts that their message no longer says
    reworded: Sequence[tuple[Memory, str]] = ()  # replies, less their echo of what was taken out
    restored: Sequence[Memory] = ()  # current again, as what had replaced them goes
    unlinked: Sequence[tuple[Scope, Link]] = ()
    void: Sequence[str] = ()  # pipeline documents made from these ids are deleted
    resummarised: Sequence[str] = ()  # ids of the messages whose summary goes
    kept: Sequence[Memory] = ()  # what stays, though it comes from the words or still has them
    withheld: Sequence[tuple[Scope, str, list[str]]] = ()  # what a session may not repeat
    named: Sequence[Memory] = ()  # what was asked to be forgotten

    def to_json(self, scope: Scope) -> Json:
        """The plan as JSON, with only the scope's own memories.

        Another agent's note may be erased along with its source, but the caller must not see it.
        """
        erased = sorted(self.erased, key=lambda memory: (memory.at, memory.seq))
        lists = {"erased": erased, "trimmed": self._shortened(), "kept": self.kept}
        shown: Json = {k: [previewed(m) for m in v if m.scope == scope] for k, v in lists.items()}
        return shown | {
            "links": [[k.source_name, k.relation, k.target_name] for _, k in self.unlinked]
        }

    def _shortened(self) -> list[Memory]:
        return [new for old, new in self.trimmed if new.content != old.content]

    def notices(self, named: int) -> Iterator[str]:
        """Notices about side effects. `named` is how many memories the user asked to forget."""
        if more := len(self.erased) - named:
            yield f"Also erased {more:,}: earlier versions, summaries, notes or bare repetitions."
        if shortened := [new.id[:8] for new in self._shortened() if new.state == "active"]:
            yield f"Its words were taken out of {', '.join(shortened)}."
        if kept := [memory.id[:8] for memory in self.kept]:
            listed = ", ".join(kept[:_TRACED]) + " and more" * (len(kept) > _TRACED)
            yield f"Still stored, with some of its words or from the same source: {listed}."


def previewed(memory: Memory) -> Json:
    return memory.to_json() | {"project": project_of(memory.tags)}


def in_order(versions: Iterable[Memory]) -> list[Memory]:
    """A memory's versions, oldest first."""
    return sorted(versions, key=lambda m: (m.state not in _RETIRED, m.valid_until or 0, m.seq))


def forgetting(store: Store, named: Sequence[Memory], now: float) -> Plan:
    if not named:
        return Plan()
    erased = _with_earlier_versions(store, named)
    losing = _words_by_session(store, erased.values())
    changes = _without_facts(store, list(erased.values()))
    erased |= _trim_replies(store, losing, erased, changes)
    emptied = {
        seq: old for seq, (old, new) in changes.items() if not new.content and seq not in erased
    }
    # `update` hands the id on to the new text, while what was made from the old still names it.
    gone = [v.id for m in named for v in _versions(store, m) if v.at == m.at and v.seq > m.seq]
    gone += [memory.id for memory in erased.values()]
    shortened = [old.id for old, _ in changes.values() if old.role]
    derived, spared = made_from(store, named[0].user, gone, shortened)
    unnamed = [memory for memory in derived if memory.seq not in erased]
    erased |= emptied | {memory.seq: memory for memory in derived}
    lost = {*gone, *shortened, *(memory.id for memory in derived)}
    for note in (note for note in spared if not was_rewritten(store, note)):
        changes[note.seq] = note, _with_other_sources(store, note, gone)
    trimmed = [pair for seq, pair in changes.items() if seq not in erased]
    touched = erased.keys() | {old.seq for old, new in trimmed if old.content != new.content}
    kept = spared + [m for fact in filter(is_fact, named) for m in _messages_of(store, fact)]
    traced = [m for m in named if m.role == "user" or is_fact(m)][:_TRACED]
    kept += echoes.elsewhere(store, traced, touched)
    kept += [reply for memory in traced for reply in echoes.still_on_it(store, memory)]
    return Plan(
        erased=list(erased.values()),
        trimmed=trimmed,
        restored=_predecessors(store, unnamed, erased),
        unlinked=_links(store, named[0].scope, erased, trimmed),
        void=list(lost),
        resummarised=summarised(m for m in erased.values() if not lost.isdisjoint(m.sources)),
        kept=list(
            {m.seq: m for m in kept if m.seq not in touched and m.state == "active"}.values()
        ),
        named=named,
        withheld=list(_to_withhold(store, named, losing, now)),
    )


def roots(store: Store, selected: Sequence[Memory], as_topic: bool) -> list[Memory]:
    """The selected memories to pass to `forgetting`: not those derived from other selected ones.

    A derived memory follows its sources, and naming a fact would also trim its other source
    messages. It is still included if its owner rewrote it or, with `as_topic`, if an unselected
    message also supports it, since a fact on the topic must be erased anyway.
    """
    ids = {memory.id for memory in selected}
    return [
        memory
        for memory in selected
        if ids.isdisjoint(memory.sources)
        or was_rewritten(store, memory)
        or (as_topic and has_other_support(store, memory, ids))
    ]


def purging(store: Store, trash: Sequence[Memory]) -> Plan:
    """The plan for emptying the trash.

    Derived memories are kept: a memory that faded is not one that the user asked to forget.
    """
    erased = list(_with_earlier_versions(store, trash).values())
    return Plan(erased=erased, void=[memory.id for memory in erased])


def _versions(store: Store, memory: Memory) -> list[Memory]:
    return in_order(v for v in store.memories.by_chains([memory.chain]) if v.scope == memory.scope)


def _with_earlier_versions(store: Store, memories: Iterable[Memory]) -> dict[int, Memory]:
    found: dict[int, Memory] = {}
    for memory in memories:
        versions = _versions(store, memory)
        position = [version.seq for version in versions].index(memory.seq)
        found |= {version.seq: version for version in versions[: position + 1]}
    return found


def is_fact(memory: Memory) -> bool:
    is_drawn = bool(_quote(memory))
    return memory.role is None and (
        memory.type in FACT_TIERS or memory.kind == "semantic" or is_drawn
    )


def was_rewritten(store: Store, memory: Memory) -> bool:
    """Whether its owner has put words of their own in the place of those drawn from a source."""
    if memory.kind == "summary" or memory.source == BY_MODEL:
        return False
    return any(
        version.at == memory.at and version.sources[:1] == memory.sources[:1]
        for version in _versions(store, memory)
        if version.seq < memory.seq and version.content != memory.content
    )


def _quote(fact: Memory) -> str:
    quote = fact.content if fact.source == STATEMENT else fact.metadata.get("quote")
    return quote if isinstance(quote, str) else ""


def still_says(text: str, fact: Memory) -> bool:
    return excision.says(text, fact.content) or bool(_quote(fact) and _quote(fact) in text)


def has_other_support(store: Store, fact: Memory, lost: Collection[str]) -> bool:
    """Whether the fact is still supported without the `lost` sources.

    That is, its remaining sources have all the words that it took from the lost ones.
    """
    if not is_fact(fact) or all(id in lost for id in fact.sources):
        return False
    sources = store.memories.by_ids(fact.sources)
    taken = "\n".join(source.content for source in sources if source.id in lost)
    others = "\n".join(source.content for source in sources if source.id not in lost)
    return bool(others) and not excision.has_words_only_from(fact.content, taken, others)


def _with_other_sources(store: Store, note: Memory, lost: Collection[str]) -> Memory:
    sources = [source for source in store.memories.by_ids(note.sources) if source.id not in lost]
    metadata = dict(note.metadata)
    if "quote" in metadata and not any(_quote(note) in source.content for source in sources):
        metadata["quote"] = ""
    ids = tuple(source.id for source in sources)
    return note._replace(sources=ids, session=sources[0].session, metadata=metadata)


def made_from(
    store: Store, user: str, gone: Sequence[str], changed: Sequence[str]
) -> tuple[list[Memory], list[Memory]]:
    """The memories derived from `gone` or `changed` ones, as two lists: (to erase, to keep).

    Facts derived from a changed memory are left for the caller to handle.
    """
    derived: dict[int, Memory] = {}
    spared, lost = [], set(gone)
    found = store.memories.by_sources(gone)
    found += [memory for memory in store.memories.by_sources(changed) if not is_fact(memory)]
    while fresh := {m.seq: m for m in found if m.seq not in derived and m.user == user}:
        for memory in list(fresh.values()):
            if was_rewritten(store, memory) or has_other_support(store, memory, lost):
                spared.append(fresh.pop(memory.seq))
        derived |= fresh
        found = store.memories.by_sources([memory.id for memory in fresh.values()])
    return list(derived.values()), spared


def _messages_of(store: Store, fact: Memory) -> list[Memory]:
    return [m for m in store.memories.by_ids(fact.sources) if m.scope == fact.scope and m.role]


def _words_by_session(
    store: Store, erased: Iterable[Memory]
) -> dict[str, list[tuple[Memory, str]]]:
    """Each message that loses words, with those words. Oldest first."""
    losing: dict[str, list[tuple[Memory, str]]] = {}
    for memory in sorted(erased, key=lambda memory: (memory.at, memory.seq)):
        if memory.role:
            latest = _versions(store, memory)[-1] if memory.state in _RETIRED else memory
            losing.setdefault(memory.session, []).append((latest, memory.content))
        for message in _messages_of(store, memory) if is_fact(memory) else ():
            losing.setdefault(message.session, []).append((message, memory.content))
    return losing


def _without_facts(store: Store, erased: Sequence[Memory]) -> Changes:
    """Take each fact's words out of the messages that said it, and out of other facts' quotes."""
    changes: Changes = {}

    def current(memory: Memory) -> Memory:
        return changes.get(memory.seq, (memory, memory))[1]

    def shorten(old: Memory, **fields: Any) -> None:
        if (new := current(old)._replace(**fields)) != current(old):
            changes[old.seq] = (old, new)

    for fact in filter(is_fact, erased):
        words, quote, messages = fact.content, _quote(fact), _messages_of(store, fact)
        for old in (version for message in messages for version in _versions(store, message)):
            shorten(old, content=excision.without(current(old).content, words, quote))
        for old in filter(_quote, store.memories.by_sources([m.id for m in messages])):
            rest = excision.without(_quote(current(old)), words, quote)
            if old.source == STATEMENT:
                shorten(old, content=rest)
            else:
                shorten(old, metadata=old.metadata | {"quote": rest})
    return changes


def _trim_replies(
    store: Store,
    losing: dict[str, list[tuple[Memory, str]]],
    erased: dict[int, Memory],
    changes: Changes,
) -> dict[int, Memory]:
    """Add the replies that repeat the words to `changes`. Returns the notes made of such echoes."""
    texts = {seq: new.content for seq, (_, new) in changes.items()} | dict.fromkeys(erased, "")
    notes = {}
    for pairs in losing.values():
        if prompts := [pair for pair in pairs if pair[0].role != "assistant"]:
            messages, words = zip(*prompts, strict=True)
            for reply, rest, hidden in echoes.in_session(store, messages, "\n".join(words), texts):
                changes[reply.seq] = reply, reply._replace(content=rest)
                for note in filter(is_fact, store.memories.by_sources([reply.id])):
                    if phrases.among(f"{note.content}\n{_quote(note)}", hidden):
                        notes[note.seq] = note
    return notes


def _to_withhold(
    store: Store, named: Sequence[Memory], losing: dict[str, list[tuple[Memory, str]]], now: float
) -> Iterator[tuple[Scope, str, list[str]]]:
    """The passages that each session must not repeat, as (scope, session, passages).

    Covers the sessions whose messages are erased or trimmed. The latest session, if still active,
    also gets the forgotten facts, as it may have been shown them.
    """
    scope = named[0].scope
    recent = store.messages.sessions(scope, Filter(since=now - _RESUMABLE), 10**6)
    last_used = {name: last for name, _, _, last in recent}
    for session, pairs in losing.items():
        yield scope, session, [words for _, words in pairs if session in last_used]
    facts = [memory.content for memory in named if is_fact(memory)]
    if facts and recent and now - recent[0][3] < _UNDER_WAY:
        yield scope, recent[0][0], facts


def _predecessors(
    store: Store, derived: Iterable[Memory], erased: dict[int, Memory]
) -> list[Memory]:
    """The earlier versions that become active again when the derived memories are erased.

    Each takes the sharing settings of the erased version, because those are more recent.
    """
    found = []
    for memory in derived:
        left = [version for version in _versions(store, memory) if version.seq not in erased]
        if memory.state == "active" and left and left[-1].state in _RETIRED:
            found.append(left[-1]._replace(privacy=memory.privacy, shared_with=memory.shared_with))
    return found


def summarised(derived: Iterable[Memory]) -> list[str]:
    summaries = (m for m in derived if (m.kind, m.state) == ("summary", "active"))
    return [id for m in summaries if m.metadata.get("method") != COMPACTION for id in m.sources]


def _links(
    store: Store, scope: Scope, erased: dict[int, Memory], trimmed: Sequence[tuple[Memory, Memory]]
) -> list[tuple[Scope, Link]]:
    """The agent's own concept links whose source or target only the forgotten text mentioned."""
    if not (links := store.concepts.links(scope)):
        return []
    after = {old.seq: new for old, new in trimmed}

    def text(memories: Iterable[Memory]) -> str:
        return "\n".join(concept_key(t) for m in memories for t in (m.content, *m.entities))

    lost = text([*erased.values(), *(old for old, _ in trimmed)])

    def is_orphaned(concept: str) -> bool:
        named = re.compile(rf"(?a)(?<!\w){re.escape(concept)}(?!\w)")
        if not named.search(lost):
            return False
        others = (
            m for m in echoes.matching(store, scope, Filter(), concept) if m.seq not in erased
        )
        return not named.search(text(after.get(memory.seq, memory) for memory in others))

    return [(scope, link) for link in links if is_orphaned(link.source) or is_orphaned(link.target)]
