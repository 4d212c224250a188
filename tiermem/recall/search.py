"""The one search path."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from tiermem.lifecycle.sameness import identity
from tiermem.models.embedders import text_parts
from tiermem.recall import judging, ranking, relevance
from tiermem.recall.candidates import Candidate, MeaningOf, Pool, origin
from tiermem.recall.currency import Later, successors
from tiermem.recall.query import as_query, parse, with_referent
from tiermem.recall.rarity import Rarity
from tiermem.recall.signals import Matches, Values, links, signals
from tiermem.records import STATEMENT, Filter, Memory, Scope
from tiermem.statements.changes import answers_for
from tiermem.store.tables import Store
from tiermem.text import times
from tiermem.text.prose import is_denial
from tiermem.text.sentences import question_share

_POOL, _POOL_FOR_FEW = 64, 48  # candidates by meaning, and half as many by keywords
_FEW = 3  # results
_WITH_NEIGHBOURS = 20
_AS_SHORT = 1.7  # a message up to so many times as long as its statement stands for that
_JUST_NOW = 600.0  # seconds


class Finding(NamedTuple):
    """A request's fields, and whose it is."""

    text: str
    wanted: Filter
    top_k: int
    min_relevance: float
    scope: Scope
    now: float
    bars: judging.Bars = judging.SEARCH
    wanted_for_context: Callable[[Memory], bool] | None = None  # False for what is not to be shown
    recent: Sequence[Memory] = ()  # the session's last turns

    def admits(self, memory: Memory) -> bool:
        if memory.role == "assistant" and is_denial(memory.content):
            return False
        return self.wanted_for_context is None or self.wanted_for_context(memory)


class Searcher:
    def __init__(self) -> None:
        self._rarity = Rarity()

    def pool(self, store: Store, search: Finding, meaning_of: MeaningOf) -> Pool:
        text, asked = with_referent(search.text, search.recent), as_query(search.text)

        def is_excluded(memory: Memory) -> bool:
            # The query's own words match perfectly, and would make every answer look weak.
            could_echo = memory.is_said and len(memory.content) < 2 * len(search.text) + 20
            return (could_echo and as_query(memory.content) == asked) or not search.admits(memory)

        query = parse(text, times.local(search.now).date())
        pool = Pool(store, self._rarity, search.scope, search.wanted, query, is_excluded)
        pool.recent = [turn for turn in search.recent if as_query(turn.content) != asked]
        size = _POOL_FOR_FEW if search.top_k <= _FEW else max(_POOL, 2 * search.top_k)
        pool.gather(size, meaning_of)
        return pool

    def weigh(self, pool: Pool, top_k: int) -> tuple[Matches, dict[str, Values]]:
        """Widen a pool that is not empty by what lies around its best matches, and measure it."""
        first = Matches(pool)
        leads = links(first)
        seeds = first.best(min(_WITH_NEIGHBOURS, 2 * top_k))
        pool.add(seq for seed, _ in seeds for seq in seed.neighbours)
        pool.candidates = _answered(pool) or pool.candidates
        matches = Matches(pool)
        kept = [lead for lead in leads if any(lead[0] is c for c in pool.candidates)]
        return matches, signals(matches, kept)

    def search(self, store: Store, search: Finding, meaning_of: MeaningOf) -> list[Memory]:
        pool = self.pool(store, search, meaning_of)
        if pool.query.only_time and (found := _from_named_days(store, pool, search)):
            return found if search.wanted_for_context else _current(store, pool, search, found)
        results = _without_extracts(
            self._ranked(store, pool, search) if pool.candidates else [], search.top_k
        )
        if search.wanted_for_context:
            return results
        return _current(store, pool, search, _with_echoes(results, pool, search))

    def _ranked(self, store: Store, pool: Pool, search: Finding) -> list[Memory]:
        matches, measured = self.weigh(pool, search.top_k)
        table = relevance.inputs(matches, measured, ranking.scores(matches, measured, search.now))
        order, levels = judging.judge(store.db.folder.path, matches, table, search.bars)
        passing = [
            (matches.candidates[number], float(levels[number]))
            for number in order
            if levels[number] >= search.min_relevance
        ]
        return _distinct(passing, pool, 2 * search.top_k + 1)


def _distinct(ranked: list[tuple[Candidate, float]], pool: Pool, most: int) -> list[Memory]:
    """A message and the statements that were drawn from it are one result."""
    by_id = {candidate.memory.id: candidate for candidate in pool.candidates}
    results: dict[str, Memory] = {}
    for found, level in ranked:
        memory = found.memory
        is_drawn = memory.source in (STATEMENT, "reflex") and bool(memory.sources)
        source = memory.sources[0] if is_drawn else memory.id
        message = by_id.get(source, found)
        if memory.is_said and len(message.memory.content) < _AS_SHORT * len(memory.content):
            found = message
        key = source if memory.is_said or source not in results else memory.id
        if key not in results:
            results[key] = _result(found, pool, level)
        if len(results) == most:
            break
    return list(results.values())


def _answered(pool: Pool) -> list[Candidate]:
    """Its candidates, but for bare questions to which the assistant had no answer."""
    denials = {m.seq for m in pool.excluded if m.role == "assistant" and is_denial(m.content)}
    return [c for c in pool.candidates if c.neighbours[2] not in denials or c.asking < 0.9]


def _gives_way(memory: Memory, later: Later, pool: Pool) -> bool:
    asked = pool.query.weights
    if later.is_certain and later.memory.source != STATEMENT and not later.memory.role:
        return not any(term in memory.content for term in asked if not term.isalpha())
    return answers_for(memory.content, later.memory.content, asked)


def _current(store: Store, pool: Pool, search: Finding, results: list[Memory]) -> list[Memory]:
    """What has replaced a result goes before it, unless the query asks for the old value itself.

    Any other successor takes no result's place, and comes in that result's `later`.
    """
    later = successors(store, search.scope, search.wanted, results)
    ordered: dict[str, Memory] = {}
    for memory in results:
        steps = later.get(memory.seq, [])
        newer = steps if steps and _gives_way(memory, steps[0], pool) else []
        for step in newer[::-1]:
            ordered.setdefault(
                origin(step.memory), step.memory._replace(relevance=memory.relevance)
            )
        ordered.setdefault(origin(memory), memory)
    kept = list(ordered.values())[: search.top_k]
    shown = set(map(origin, kept))

    def missing(memory: Memory) -> tuple[Memory, ...]:
        following = (step.memory for step in later.get(memory.seq, []))
        return tuple(other for other in following if origin(other) not in shown)

    return [memory._replace(later=missing(memory)) for memory in kept]


def _result(candidate: Candidate, pool: Pool, level: float) -> Memory:
    parts, excerpt = text_parts(candidate.memory.content), None
    if len(parts) > 1:
        weights = {term: pool.idf(term) for term in pool.query.weights if term in candidate.terms}
        total = sum(pool.idf(term) for term in pool.query.weights) or 1

        def fit(number: int) -> float:
            text = parts[number].casefold()
            held = sum(weight for term, weight in weights.items() if term in text)
            return held / total + 0.25 * (number == candidate.part)

        excerpt = parts[max(range(len(parts)), key=fit)].strip()
    return candidate.memory._replace(relevance=round(level, 3), excerpt=excerpt)


def _without_extracts(results: list[Memory], top_k: int) -> list[Memory]:
    """An extractive summary only repeats its messages, so it gives way to one that is shown."""
    shown = {memory.id for memory in results[: top_k + 1]}
    return [
        memory
        for memory in results
        if memory.metadata.get("method") != "extractive" or shown.isdisjoint(memory.sources)
    ][:top_k]


def _with_echoes(results: list[Memory], pool: Pool, search: Finding) -> list[Memory]:
    """Place the messages that say just what the query says.

    An old statement is the best result there can be. A question is no answer to itself: it comes
    last, and not at all if it has only just been asked. A statement made just now is the turn that
    the caller is working on, and comes last too.
    """
    first: list[Memory] = []
    last: list[Memory] = []
    for echo in sorted(filter(search.admits, pool.excluded), key=lambda memory: -memory.at):
        if echo.source == STATEMENT and any(m.id in echo.sources for m in pool.excluded):
            continue
        recent = abs(search.now - echo.stated_at) < _JUST_NOW
        if not pool.query.is_question:
            (last if recent else first).append(echo._replace(relevance=1.0))
        elif not recent and len(results) < search.top_k:
            last.append(echo._replace(relevance=1.0))
    facts = [m for m in results if as_query(m.content) == as_query(search.text)]
    ahead = [m._replace(relevance=1.0) for m in facts] + first
    ahead += [memory for memory in results if memory not in facts]
    ahead = ahead[: max(1, search.top_k - bool(last))]
    floor = ahead[-1].relevance if ahead else 1.0
    return (ahead + [echo._replace(relevance=floor) for echo in last])[: search.top_k]


def _from_named_days(store: Store, pool: Pool, search: Finding) -> list[Memory]:
    """For "what did we talk about yesterday": that time's summaries, facts and fullest messages."""
    asked, level = as_query(search.text), 0.85
    # A date in the text ("the launch is on 2 May") answers a bare date too.
    found = pool.about_named_days(50) + [
        c.memory for c in pool.candidates if asked in as_query(c.memory.content)
    ]
    found.sort(key=lambda memory: memory.is_message)
    for wanted in pool.dated():
        stated = tuple(t for t in wanted.types if t not in ("short", "archive"))
        dated = store.memories.find(search.scope, wanted, 300)
        if stated:
            dated += store.memories.find(search.scope, wanted._replace(types=stated), 100)
        found += sorted((m for m in dated if m.source != STATEMENT), key=_fullness, reverse=True)
        if dated:
            break
    distinct: dict[object, Memory] = {}
    for memory in found:
        asks = memory.is_message and question_share(memory.content) > 0.9 and memory.about_from
        is_repeat = any(memory.id in known.sources and known.is_said for known in distinct.values())
        if (
            search.admits(memory)
            and as_query(memory.content) != asked
            and not asks
            and not is_repeat
        ):
            distinct.setdefault(identity(memory)._replace(session=None), memory)
        if len(distinct) == search.top_k:
            break
    return [m._replace(relevance=level) for m in distinct.values() if level >= search.min_relevance]


def _fullness(memory: Memory) -> tuple[object, ...]:
    telling = min(memory.tokens, 60) * (1 - question_share(memory.content))
    return memory.kind == "summary", not memory.is_message, memory.role != "assistant", telling
