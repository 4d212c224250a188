"""Gathering the memories worth ranking. Each is checked against the store for visibility."""

import difflib
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from tiermem.models.calibration import Calibration
from tiermem.models.vectors import Vectors, from_blobs
from tiermem.recall import dating
from tiermem.recall.query import Query, as_query
from tiermem.recall.rarity import Rarity, idf
from tiermem.recall.request import Search
from tiermem.records import Filter, Memory, Scope
from tiermem.store.database import pages
from tiermem.store.tables import Store
from tiermem.text.sentences import question_share
from tiermem.text.terms import is_chinese, is_pair
from tiermem.text.times import day_start

_POSTINGS = 40  # a keyword search uses its rarest terms, up to this many occurrences per result
_EXACT = 2500  # up to this many memories are cheaper to compare than to dig out of the index
_DEEPER, _DEEPEST = 4, 8192  # the factor by which a look into the index grows, and its limit


class QueryEmbedding(NamedTuple):
    """A query's vector, and the means to search with it."""

    vector: Vectors
    calibration: Calibration
    nearest: Callable[[int], list[int]]


# Takes weighted passages and starts to embed them. What it returns waits for the result.
EmbedQuery = Callable[[dict[str, float]], Callable[[], QueryEmbedding | None]]


@dataclass
class Candidate:
    memory: Memory
    terms: Counter[str]
    is_chinese: bool
    asking: float  # the share of it that is questions
    vector: Vectors | None = None  # of its part that is nearest to the query
    part: int = 0
    neighbours: tuple[int | None, ...] = (None,) * 4  # two before it in its session, two after


def _candidate(memory: Memory, terms: list[str]) -> Candidate:
    text = memory.content
    return Candidate(memory, Counter(terms), is_chinese(text[:80]), question_share(text))


def _event(message: Memory) -> object:
    """Equal for a message and its repetition in the same session on the same day."""
    return message.content.rstrip(".。"), message.who, message.session, message.day, message.tags


class Pool:
    """The candidates of one search."""

    def __init__(
        self,
        store: Store,
        rarity: Rarity,
        scope: Scope,
        request: Search,
        query: Query,
        admits: Callable[[Memory], bool] | None,
    ) -> None:
        self._store, self._rarity, self._scope = store, rarity, scope
        self._wanted, self._asked, self._admits = request.wanted, as_query(request.text), admits
        self.query = query
        self.meaning: QueryEmbedding | None = None
        self.candidates: list[Candidate] = []
        self.echoes: list[Memory] = []  # messages that say just what the query says
        self.said: set[str] = set()  # the terms of the session's last turns
        self._tried: set[int] = set()
        self._events: set[object] = set()
        self.counts: dict[str, int] = {}
        self.total = 0

    def count(self, terms: Iterable[str]) -> None:
        missing = [term for term in terms if term not in self.counts]
        self.total, found = self._rarity.counts(self._store, self._scope.user, missing)
        self.counts |= found

    def idf(self, term: str) -> float:
        return idf(self.counts[term], self.total)

    def worth(self, term: str) -> float:
        """The term's idf, reduced for a Chinese bigram that no memory has: it is seldom a word."""
        return self.idf(term) * (0.2 if is_pair(term) and not self.counts[term] else 1)

    def gather(self, size: int, embed_query: EmbedQuery) -> None:
        """The nearest vectors and the best keyword matches, overall and on the days named."""
        speakers = self._rarity.speakers(self._store, self._scope.user)
        meaning = embed_query(self.query.passages(speakers))
        self.count(self.query.weights)
        by_keywords = self.matching(self.query.weights, size // 2)
        self.add(by_keywords)  # while the query is being embedded
        self.meaning = meaning()
        self._place(self.candidates)
        for depth in (size, size * 4, size * 16):  # deeper while repeats crowd out the rest
            if depth > size:
                by_keywords = self.matching(self.query.weights, depth // 2)
            found = self._nearest(self._wanted, depth) + by_keywords
            self.add(found)
            if len(set(found)) < depth // 2 or len(self.candidates) >= size // 2:
                break
        for wanted in self.dated(days_after=7):
            if self._store.memories.seqs(self._scope, wanted, 1):
                self.add(self._nearest(wanted, size // 2))
                self.add(self.matching(self.query.weights, size // 4, wanted))
        self.add(memory.seq for memory in self.about_named_days(size // 4))
        self._mend_typos(size)

    def about_named_days(self, limit: int) -> list[Memory]:
        """Those whose text names one of the query's days."""
        days = [(span.start.isoformat(), span.end.isoformat()) for span in self.query.spans[:16]]
        filters = (self._wanted._replace(about=span) for span in days)
        return [
            m for wanted in filters for m in dating.about(self._store, self._scope, wanted, limit)
        ]

    def _mend_typos(self, size: int) -> None:
        """Fix typos: replace a long query word that no memory has with a close candidate term."""
        weights = self.query.weights
        for typo in [t for t in weights if len(t) >= 6 and t.isalpha() and not self.counts[t]][:5]:
            alike = {term for c in self.candidates for term in c.terms if term[:2] == typo[:2]}
            for meant in difflib.get_close_matches(typo, alike, 1, 0.85):
                weights[meant] = weights.pop(typo)
                self.count([meant])
                self.add(self.matching({meant: 1.0}, size // 4))

    def dated(self, days_after: int = 0) -> list[Filter]:
        """The search's filter, narrowed to each span that the query names."""
        wanted = self._wanted
        return [
            wanted._replace(
                since=max(day_start(span.start), wanted.since or -np.inf),
                until=min(day_start(span.end) + 86400 * days_after - 1e-3, wanted.until or np.inf),
            )
            for span in self.query.spans[:16]
        ]

    def matching(
        self, weights: dict[str, float], limit: int, wanted: Filter | None = None
    ) -> list[int]:
        used: dict[str, float] = {}
        postings = 0
        for term in sorted(filter(self.counts.get, weights), key=self.counts.__getitem__):
            if used and postings + self.counts[term] > _POSTINGS * limit:
                break
            used[term] = weights[term] * self.idf(term)
            postings += self.counts[term]
        return self._store.keywords.matching(self._scope, wanted or self._wanted, used, limit)

    def _nearest(self, wanted: Filter, limit: int) -> list[int]:
        """The index knows no owners or filters, so it is asked for more until enough pass."""
        if self.meaning is None:
            return []
        memories, depth = self._store.memories, limit * 3 // 2
        while True:
            near = self.meaning.nearest(depth)
            found = memories.visible_seqs(self._scope, wanted, list(dict.fromkeys(near)))
            if len(found) >= limit // 2:
                return found[:limit]
            has_more = len(near) >= depth and depth < _DEEPEST
            if has_more and _DEEPER * len(found) >= limit // 2:  # at this rate, enough will pass
                depth *= _DEEPER
                continue
            possible = memories.seqs(self._scope, wanted, _EXACT + 1)
            if len(possible) <= len(found):
                return found
            if len(possible) > _EXACT and has_more:
                depth *= _DEEPER
                continue
            if len(possible) > _EXACT:
                possible = memories.seqs(self._scope, wanted)
            closest = self._closest_parts(possible)
            return sorted(closest, key=lambda seq: -closest[seq][0])[:limit]

    def _closest_parts(self, seqs: Sequence[int]) -> dict[int, tuple[float, int, Vectors]]:
        closest: dict[int, tuple[float, int, Vectors]] = {}
        for page in pages(seqs, _EXACT):
            if self.meaning and (rows := self._store.vectors.of(page)):
                vectors = from_blobs([row.vector for row in rows])
                cosines = (vectors @ self.meaning.vector).tolist()
                for row, cosine, vector in zip(rows, cosines, vectors, strict=True):
                    if row.memory not in closest or cosine > closest[row.memory][0]:
                        closest[row.memory] = (cosine, row.part, vector)
        return closest

    def add(self, seqs: Iterable[int | None]) -> None:
        fresh = list({seq for seq in seqs if seq is not None} - self._tried)
        if not fresh:
            return
        self._tried.update(fresh)
        memories = []
        for memory in reversed(self._store.memories.among(self._scope, self._wanted, fresh)):
            if memory.is_message:
                if (event := _event(memory)) in self._events:
                    continue
                self._events.add(event)
            # The query's own words match perfectly, and would make every answer look weak.
            could_echo = memory.is_message and len(memory.content) < 2 * len(self._asked) + 20
            if could_echo and as_query(memory.content) == self._asked:
                self.echoes.append(memory)
            elif not self._admits or self._admits(memory):
                memories.append(memory)
        kept = [memory.seq for memory in memories]
        terms = self._store.keywords.of(self._scope.user, kept)
        around = self._store.messages.neighbours([m.seq for m in memories if m.is_message])
        added = [_candidate(memory, terms.get(memory.seq, [])) for memory in memories]
        for candidate in added:
            candidate.neighbours = around.get(candidate.memory.seq, candidate.neighbours)
        self._place(added)
        self.candidates += added

    def _place(self, candidates: Sequence[Candidate]) -> None:
        closest = self._closest_parts([candidate.memory.seq for candidate in candidates])
        for candidate in candidates:
            _, candidate.part, candidate.vector = closest.get(candidate.memory.seq, (0, 0, None))
