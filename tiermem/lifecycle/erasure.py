"""What goes with what, when a memory is forgotten, reworded or purged.

These functions only read. The writer carries out the plan that they return, so a dry run shows
exactly what would happen.

| It is     | Also erased                                    | Also changed                      |
|-----------|------------------------------------------------|-----------------------------------|
| forgotten | earlier versions, and all that was made of it  | a fact's messages lose its words  |
| reworded  | its summaries                                  | facts that it no longer says end  |
| purged    | earlier versions                               |                                   |
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from tiermem.records import (
    BY_MODEL,
    COMPACTION,
    EVERY_VERSION,
    FACT_TIERS,
    STATEMENT,
    Filter,
    Json,
    Memory,
    Scope,
)
from tiermem.store.concepts import Link, concept_key
from tiermem.store.tables import Store
from tiermem.text import excision
from tiermem.text.sentences import sentences
from tiermem.text.terms import content_terms

_RETIRED = ("superseded", "merged")
_SEARCHED = 200  # keyword matches that are read for the words of one fact or link


class Plan(NamedTuple):
    erased: Sequence[Memory] = ()
    trimmed: Sequence[tuple[Memory, Memory]] = ()  # each as it is, and without the forgotten words
    outdated: Sequence[Memory] = ()  # facts that their message no longer says
    reworded: Sequence[tuple[Memory, str]] = ()  # replies, less their echo of what was taken out
    restored: Sequence[Memory] = ()  # current again, as what had replaced them goes
    unlinked: Sequence[tuple[Scope, Link]] = ()
    void: Sequence[str] = ()  # ids whose text no pipeline document may keep
    resummarised: Sequence[str] = ()  # ids of the messages whose summary goes
    kept: Sequence[Memory] = ()  # what stays, though it comes from the words or still has them

    def to_json(self, scope: Scope) -> Json:
        """Another agent's note may go with its source, and still is not the scope's to read."""
        erased = sorted(self.erased, key=lambda memory: (memory.at, memory.seq))
        lists = {"erased": erased, "trimmed": [n for _, n in self.trimmed], "kept": self.kept}
        shown: Json = {k: [m.to_json() for m in v if m.scope == scope] for k, v in lists.items()}
        return shown | {
            "links": [[k.source_name, k.relation, k.target_name] for _, k in self.unlinked]
        }

    def notices(self, named: int) -> Iterator[str]:
        """What else has happened, once so many memories have been forgotten by name."""
        if more := len(self.erased) - named:
            yield f"Also erased, as an earlier version, its message or made from it: {more:,}."
        if shortened := [old.id[:8] for old, _ in self.trimmed if old.state == "active"]:
            yield f"Its words were taken out of {', '.join(shortened)}."
        if kept := [memory.id[:8] for memory in self.kept]:
            yield f"Still stored, with the same words or from the same source: {', '.join(kept)}."


def in_order(versions: Iterable[Memory]) -> list[Memory]:
    """A memory's versions, oldest first."""
    return sorted(versions, key=lambda m: (m.state not in _RETIRED, m.valid_until or 0, m.seq))


def forgetting(store: Store, named: Sequence[Memory]) -> Plan:
    if not named:
        return Plan()
    erased = _with_earlier_versions(store, named)
    trimmed, kept = _trim(store, list(erased.values()))
    emptied = {seq: old for seq, (old, new) in trimmed.items() if not new.content}
    emptied = {seq: message for seq, message in emptied.items() if seq not in erased}
    erased |= emptied
    # `update` hands the id on to the new text, while what was made from the old still names it.
    gone = [v.id for m in named for v in _versions(store, m) if v.at == m.at and v.seq > m.seq]
    gone += [m.id for m in erased.values() if m.seq not in emptied]
    shortened = [old.id for old, _ in trimmed.values() if old.role]
    derived, rewritten = _made_from(store, named[0].user, gone, shortened, erased)
    erased |= derived
    lost = {*gone, *shortened, *(memory.id for memory in derived.values())}
    changes = [pair for seq, pair in trimmed.items() if seq not in erased]
    remaining = [m for m in [*kept, *rewritten] if m.seq not in erased and m.seq not in trimmed]
    return Plan(
        erased=list(erased.values()),
        trimmed=changes,
        restored=_predecessors(store, derived.values(), erased),
        unlinked=_links(store, named[0].scope, erased, changes),
        void=list(lost),
        resummarised=_summarised(m for m in erased.values() if not lost.isdisjoint(m.sources)),
        kept=list({memory.seq: memory for memory in remaining}.values()),
    )


def roots(store: Store, selected: Sequence[Memory]) -> list[Memory]:
    """Less what goes anyway, as made from the others. To name a fact would trim other messages."""
    ids = {memory.id for memory in selected}
    return [m for m in selected if ids.isdisjoint(m.sources) or _was_rewritten(store, m)]


def rewording(store: Store, memory: Memory, content: str) -> Plan:
    derived, _ = _made_from(store, memory.user, [], [memory.id], {})
    outdated = [
        fact
        for fact in store.memories.by_sources([memory.id])
        if (fact.state, fact.scope) == ("active", memory.scope)
        and _is_fact(fact)
        and not _was_rewritten(store, fact)
        and not _still_says(content, fact)
    ]
    return Plan(
        erased=list(derived.values()),
        outdated=outdated,
        reworded=list(_without_echoes(store, memory, content)),
        void=[memory.id, *(made.id for made in derived.values())],
        resummarised=_summarised(derived.values()),
    )


def _without_echoes(store: Store, message: Memory, content: str) -> Iterator[tuple[Memory, str]]:
    for reply in _replies(store, [message] if message.role == "user" else []):
        rest = reply.content
        for sentence in sentences(message.content)[:_SEARCHED]:
            if not excision.repeats(content, sentence):  # taken out, and not merely corrected
                rest = excision.without_echo(rest, sentence, direct=True)
        if rest != reply.content:
            yield reply, rest


def purging(store: Store, trash: Sequence[Memory]) -> Plan:
    """Fading is no wish to have the words gone, so what was made from them stays."""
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


def _is_fact(memory: Memory) -> bool:
    is_drawn = bool(_quote(memory))
    return memory.role is None and (
        memory.type in FACT_TIERS or memory.kind == "semantic" or is_drawn
    )


def _was_rewritten(store: Store, memory: Memory) -> bool:
    """Whether its owner has put words of their own in the place of those drawn from a source."""
    if memory.kind == "summary" or memory.source == BY_MODEL:
        return False
    return any(
        (version.at, version.sources) == (memory.at, memory.sources) and version.seq < memory.seq
        for version in _versions(store, memory)
        if version.content != memory.content
    )


def _quote(fact: Memory) -> str:
    quote = fact.content if fact.source == STATEMENT else fact.metadata.get("quote")
    return quote if isinstance(quote, str) else ""


def _still_says(text: str, fact: Memory) -> bool:
    return excision.says(text, fact.content) or bool(_quote(fact) and _quote(fact) in text)


def _made_from(
    store: Store, user: str, gone: list[str], changed: list[str], known: dict[int, Memory]
) -> tuple[dict[int, Memory], list[Memory]]:
    """What goes with the memories that are gone or changed, and the rewritten ones that do not.

    A fact drawn from a changed memory is for the caller to judge.
    """
    derived: dict[int, Memory] = {}
    rewritten = []
    found = store.memories.by_sources(gone)
    found += [memory for memory in store.memories.by_sources(changed) if not _is_fact(memory)]
    while found:
        new = (m for m in found if m.seq not in known and m.seq not in derived)
        fresh = {memory.seq: memory for memory in new if memory.user == user}
        for memory in list(fresh.values()):
            if _was_rewritten(store, memory):
                rewritten.append(fresh.pop(memory.seq))
        derived |= fresh
        found = store.memories.by_sources([memory.id for memory in fresh.values()])
    return derived, [memory for memory in rewritten if memory.state == "active"]


def _trim(
    store: Store, erased: Sequence[Memory]
) -> tuple[dict[int, tuple[Memory, Memory]], list[Memory]]:
    """Take each fact's words out of what said it. Also returns what has them for its own part."""
    trimmed: dict[int, tuple[Memory, Memory]] = {}
    kept, erased_keys = [], {memory.seq for memory in erased}

    def shorten(old: Memory, **changes: Any) -> None:
        if (new := current(old)._replace(**changes)) != current(old):
            trimmed[old.seq] = (old, new)

    def current(memory: Memory) -> Memory:
        return trimmed.get(memory.seq, (memory, memory))[1]

    for fact in filter(_is_fact, erased):
        words, quote = fact.content, _quote(fact)
        sources = [m for m in store.memories.by_ids(fact.sources) if m.scope == fact.scope]
        alike = [
            m for m in _matching(store, fact.scope, EVERY_VERSION, words) if m.scope == fact.scope
        ]
        echoing = [m for m in alike if excision.without(m.content, words, quote) != m.content]
        kept += [memory for memory in [*sources, *echoing] if memory.state == "active"]
        if not (messages := [source for source in sources if source.role]):
            continue
        # Said once more, it made no second fact.
        messages += [
            m for m in alike if m.role and m.who == messages[0].who and _still_says(m.content, fact)
        ]
        for old in (version for message in messages for version in _versions(store, message)):
            shorten(old, content=excision.without(current(old).content, words, quote))
        replies = _replies(store, messages)
        for old in [*replies, *(m for m in alike if m.role == "assistant" and m.at >= fact.at)]:
            rest = excision.without_echo(current(old).content, words, direct=old in replies)
            shorten(old, content=rest)
        for old in filter(_quote, store.memories.by_sources([m.id for m in messages])):
            # Another fact may quote it too.
            rest = excision.without(_quote(current(old)), words, quote)
            if old.source == STATEMENT and old.seq not in erased_keys:
                shorten(old, content=rest)
            elif old.source != STATEMENT:
                shorten(old, metadata=old.metadata | {"quote": rest})
    return trimmed, kept


def _matching(store: Store, scope: Scope, wanted: Filter, text: str) -> list[Memory]:
    weights = dict.fromkeys(content_terms(text[:1000]), 1.0)
    return store.memories.by_seqs(store.keywords.matching(scope, wanted, weights, _SEARCHED))


def _replies(store: Store, messages: Sequence[Memory]) -> list[Memory]:
    """An assistant tends to repeat what it is asked to remember."""
    around = store.messages.neighbours([message.seq for message in messages])
    following = store.memories.by_seqs([row[2] for row in around.values() if row[2]])
    return [message for message in following if message.role == "assistant"]


def _predecessors(
    store: Store, derived: Iterable[Memory], erased: dict[int, Memory]
) -> list[Memory]:
    """Each comes back with the readers of the version that goes, who were chosen later."""
    found = []
    for memory in derived:
        left = [version for version in _versions(store, memory) if version.seq not in erased]
        if memory.state == "active" and left and left[-1].state in _RETIRED:
            found.append(left[-1]._replace(privacy=memory.privacy, shared_with=memory.shared_with))
    return found


def _summarised(derived: Iterable[Memory]) -> list[str]:
    summaries = (m for m in derived if (m.kind, m.state) == ("summary", "active"))
    return [id for m in summaries if m.metadata.get("method") != COMPACTION for id in m.sources]


def _links(
    store: Store, scope: Scope, erased: dict[int, Memory], trimmed: Sequence[tuple[Memory, Memory]]
) -> list[tuple[Scope, Link]]:
    """The agent's own links with an end that only the forgotten words named."""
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
        others = (m for m in _matching(store, scope, Filter(), concept) if m.seq not in erased)
        return not named.search(text(after.get(memory.seq, memory) for memory in others))

    return [(scope, link) for link in links if is_orphaned(link.source) or is_orphaned(link.target)]
