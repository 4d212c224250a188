"""Noting what a new statement may have made outdated, and what may have made it so."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tiermem.index.follower import Follower
from tiermem.lifecycle import sameness
from tiermem.models.calibration import Calibration, Loaded
from tiermem.models.vectors import Vectors, from_blobs
from tiermem.recall.passages import passage
from tiermem.records import Filter, Memory, project_tags
from tiermem.statements import changes
from tiermem.statements.classifier import judge
from tiermem.store.tables import Store
from tiermem.text import cues
from tiermem.text.prose import is_denial, is_filler
from tiermem.text.sentences import question_share
from tiermem.text.terms import content_terms, is_word

_BY_MEANING, _BY_WORDS = 24, 12
_MOST_OUTDATED = 5
_RARE = 20  # news of a name that so few memories have may outdate any of them
_SOME_NEWS = 0.2  # the lower bar for talk is for what sounds like a change
_SITTING = 3600.0  # seconds


class Said(NamedTuple):
    """A statement, a fact, or a message that tells of a change."""

    memory: Memory
    side: changes.Side
    vector: Vectors


def link(store: Store, loaded: Loaded, follower: Follower, said: Said) -> None:
    memory, text = said.memory, said.side.text
    words = {term: 1.0 for term in content_terms(text) if is_word(term)}
    counts = store.keywords.counts(memory.user, list(words))
    names = {name for name in changes.names_in_news(text) if 0 < counts.get(name, 0) <= _RARE}
    rare = [*sorted(filter(counts.get, words), key=counts.__getitem__)[:4], *names]
    projects = tuple(tag.partition(":")[2] for tag in project_tags(memory.tags))
    wanted = Filter(project=projects or None)
    near = follower.nearest(store, loaded.generation, said.vector)(_BY_MEANING)
    near += store.keywords.matching(memory.scope, wanted, dict.fromkeys(rare, 1.0), _BY_WORDS)
    others = [m for m in store.memories.among(memory.scope, wanted, near) if _may_pair(memory, m)]
    closest = _closest(store, loaded.calibration, said.vector, others)
    alike = {other.seq: closest.get(other.seq, (0.0,))[0] for other in others}
    # The turns just before are always close, and as a rule on the way to this one.
    rivals = [alike[other.seq] for other in others if not _is_one_sitting(memory, other)]
    links = []
    for other in others:
        is_named = other.role != "assistant" and names & set(content_terms(other.content[:500]))
        if alike[other.seq] < changes.UNRELATED and not is_named:
            continue
        earlier, later = sorted((other, memory), key=lambda m: (m.stated_at, m.seq))
        if later is other and other.role:
            continue
        quoted = passage(other, words)
        has_vector = other.seq in closest and loaded.calibration.is_default
        verdict = judge([quoted], closest[other.seq][1][None] if has_vector else None)[0]
        side = changes.Side(quoted, verdict)
        old, new = (side, said.side) if later is memory else (said.side, side)
        has_cue = cues.has("change", new.text)
        if _is_one_sitting(earlier, later) and not has_cue:
            continue
        sort = changes.TALK if earlier.is_said or later.is_said else changes.FACTS
        chance = changes.chance(old, new, changes.closeness(alike[other.seq], rivals), sort)
        is_news = has_cue or new.verdict.news >= _SOME_NEWS
        least = changes.POSSIBLE[sort if is_news else changes.FACTS]
        if chance >= least or (is_named and later is memory):
            links.append((max(chance, least), earlier.seq, later.seq))
    for chance, first, second in sorted(links, reverse=True)[:_MOST_OUTDATED]:
        store.changes.put(first, second, chance)


def _closest(
    store: Store, calibration: Calibration, vector: Vectors, others: Sequence[Memory]
) -> dict[int, tuple[float, Vectors]]:
    """By each one's key: the similarity and the vector of its closest part."""
    if not (rows := store.vectors.of([other.seq for other in others])):
        return {}
    vectors = from_blobs([row.vector for row in rows])
    alike = calibration.scaled(calibration.damped(vectors) @ calibration.damped(vector))
    return {rows[n].memory: (float(alike[n]), vectors[n]) for n in np.argsort(alike)}


def _is_one_sitting(first: Memory, second: Memory) -> bool:
    is_talk = first.is_said and second.is_said and first.session == second.session
    return is_talk and abs(first.at - second.at) < _SITTING


def _may_pair(memory: Memory, other: Memory) -> bool:
    """Not with its own message, nor with what states nothing."""
    origins = {memory.id, *memory.sources}
    if other.kind == "summary" or not origins.isdisjoint({other.id, *other.sources}):
        return False
    is_repeat = sameness.wording(other.content) == sameness.wording(memory.content)
    if other.speaker != memory.speaker or is_repeat:
        return False
    if not other.is_message:
        return True
    says_nothing = is_filler(other.content) or is_denial(other.content)
    return not says_nothing and question_share(other.content) < 0.9 and other.at < memory.at
