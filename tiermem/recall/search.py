"""The one search path."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from tiermem.lifecycle.sameness import identity
from tiermem.models.embedders import text_parts
from tiermem.recall import ranking, relevance
from tiermem.recall.candidates import Candidate, MeaningOf, Pool
from tiermem.recall.query import as_query, parse
from tiermem.recall.rarity import Rarity
from tiermem.recall.signals import Matches, Values, links, signals
from tiermem.records import Filter, Memory, Scope
from tiermem.store.tables import Store
from tiermem.text import times
from tiermem.text.sentences import question_share

_POOL = 64
_WITH_NEIGHBOURS = 20
_LINKED = 12
_JUST_NOW = 600.0  # seconds


class Finding(NamedTuple):
    """A request's fields, and whose it is."""

    text: str
    wanted: Filter
    top_k: int
    min_relevance: float
    scope: Scope
    now: float
    for_context: bool = False  # leave out the query's own words, wherever they were said
    unseen: Callable[[Memory], bool] = lambda _: True  # False for what the caller has already


class Searcher:
    def __init__(self) -> None:
        self._rarity = Rarity()

    def pool(self, store: Store, search: Finding, meaning_of: MeaningOf) -> Pool:
        query, asked = parse(search.text, times.local(search.now).date()), as_query(search.text)

        def is_excluded(memory: Memory) -> bool:
            # The query's own words match perfectly, and would make every answer look weak.
            echo = memory.is_message and as_query(memory.content) == asked
            return echo or not search.unseen(memory)

        pool = Pool(store, self._rarity, search.scope, search.wanted, query, is_excluded)
        pool.gather(max(_POOL, 2 * search.top_k), meaning_of)
        return pool

    def weigh(self, pool: Pool) -> tuple[Matches, dict[str, Values]]:
        """Widen a pool that is not empty by what lies around its best matches, and measure it."""
        first = Matches(pool)
        leads = links(first)
        around = [seq for seed, _ in first.best(_WITH_NEIGHBOURS) for seq in seed.neighbours]
        lead_terms = {term: promise for _, promise, found in reversed(leads) for term in found}
        pool.add([*around, *pool.matching(lead_terms | pool.query.weights, _LINKED * 2)])
        matches = Matches(pool)
        return matches, signals(matches, leads)

    def search(self, store: Store, search: Finding, meaning_of: MeaningOf) -> list[Memory]:
        pool = self.pool(store, search, meaning_of)
        if pool.query.only_time and (found := _from_named_days(store, pool, search)):
            return found
        results: list[Memory] = []
        if pool.candidates:
            matches, measured = self.weigh(pool)
            scores = ranking.scores(matches, measured, search.now)
            levels = relevance.relevances(matches, measured, scores)
            for i in np.lexsort((-scores, -levels)):
                if levels[i] < search.min_relevance or len(results) > 2 * search.top_k:
                    break
                results.append(_result(matches.candidates[i], pool, float(levels[i])))
        return _with_echoes(_without_extracts(results, search.top_k), pool, search)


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
    if search.for_context:
        return results
    first: list[Memory] = []
    last: list[Memory] = []
    for echo in sorted(pool.excluded, key=lambda memory: -memory.at):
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
    asked = as_query(search.text)
    for wanted in pool.dated():
        stated = tuple(t for t in wanted.types if t not in ("short", "archive"))
        found = store.memories.find(search.scope, wanted, 300)
        if stated:
            found += store.memories.find(search.scope, wanted._replace(types=stated), 100)
        wanted_here = (m for m in found if search.unseen(m) and as_query(m.content) != asked)
        distinct = {identity(memory)._replace(session=None): memory for memory in wanted_here}
        # A date in the text ("the launch is on 2 May") answers a bare date too.
        mentions = [c.memory for c in pool.candidates if asked in as_query(c.memory.content)]
        if distinct:
            ordered = sorted(distinct.values(), key=_fullness, reverse=True)
            unique = {m.seq: m for m in mentions + ordered}.values()
            level = 0.85
            return [m._replace(relevance=level) for m in unique if level >= search.min_relevance][
                : search.top_k
            ]
    return []


def _fullness(memory: Memory) -> tuple[object, ...]:
    telling = min(memory.tokens, 60) * (1 - question_share(memory.content))
    return memory.kind == "summary", not memory.is_message, memory.role != "assistant", telling
