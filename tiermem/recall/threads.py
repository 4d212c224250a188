"""Threads: the runs of a conversation that stay on one subject."""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from tiermem import fitted, lexicon
from tiermem.models.vectors import Vectors, from_blobs, unit
from tiermem.recall.retrieve import Pool
from tiermem.records import Memory
from tiermem.store.tables import Store
from tiermem.text.people import names, relations
from tiermem.text.prose import is_filler
from tiermem.text.sentences import is_question
from tiermem.text.terms import content_terms, fold, is_word

_BREAK = 3600.0  # seconds without a word, which end a thread
_UNRELATED = 0.3  # the similarity of two exchanges that have nothing in common
_LONGEST = 12  # messages in one exchange
_CUES = ("opens_with_person", "points", "joins", "asks_anew")


class Run(NamedTuple):
    """An exchange, which is a turn of the user's with the replies to it, or several in a row."""

    messages: list[Memory]
    vector: Vectors | None
    rare: frozenset[str]  # its words that few memories have


class Threads:
    def __init__(self, store: Store, pool: Pool) -> None:
        self._store, self._pool = store, pool

    def around(self, memory: Memory) -> Run:
        """Its thread. What is no current message stands alone."""
        if not memory.role or memory.state != "active":
            return self.run([memory])
        exchanges = [self.exchange(memory)]
        for later in (True, False):
            edge = exchanges[0]
            while other := self.beside(edge, later):
                if not self._carries_on(*((edge, other) if later else (other, edge))):
                    break
                exchanges.append(edge := other)
        said = {message.seq: message for run in exchanges for message in run.messages}
        return self.run(sorted(said.values(), key=lambda message: (message.at, message.seq)))

    def exchange(self, message: Memory) -> Run:
        said, beside = [message], self._store.messages.beside
        for earlier in beside(message, _LONGEST, later=False)[::-1]:
            if said[0].role != "assistant":
                break
            said.insert(0, earlier)
        for reply in beside(message, _LONGEST, later=True):
            if reply.role != "assistant":
                break
            said.append(reply)
        return self.run(said)

    def run(self, messages: list[Memory]) -> Run:
        pool, vector = self._pool, None
        rows = self._store.vectors.of([message.seq for message in messages[:500]])
        if pool.meaning and rows:
            parts = pool.meaning.calibration.damped(from_blobs([row.vector for row in rows]))
            vector = unit(parts.sum(axis=0))
        words = {
            term for m in messages for term in content_terms(m.content[:1000]) if is_word(term)
        }
        pool.count(words)
        few = 4 + pool.total / 200
        return Run(messages, vector, frozenset(word for word in words if pool.counts[word] <= few))

    def alike(self, run: Run, others: Iterable[Vectors | None]) -> float:
        """Its greatest similarity to any of them. Without vectors, that of unrelated talk."""
        vectors = [vector for vector in others if vector is not None]
        if run.vector is None or not vectors or not self._pool.meaning:
            return _UNRELATED
        return float(self._pool.meaning.calibration.scaled(np.array(vectors) @ run.vector).max())

    def inputs(self, first: Run, second: Run) -> dict[str, float]:
        turn = fold(second.messages[0].content[:300])
        found = {cue: float(lexicon.has(cue, turn)) for cue in _CUES}
        return found | {
            "alike": self.alike(second, [first.vector]),
            "shared": min(2, len(first.rare & second.rare)),
            "length": math.log(min(max(len(turn.encode()), 25), 60)),
        }

    def beside(self, run: Run, later: bool) -> Run | None:
        edge = run.messages[-1 if later else 0]
        found = self._store.messages.beside(edge, 1, later=later)
        return self.exchange(found[0]) if found and abs(found[0].at - edge.at) < _BREAK else None

    def _carries_on(self, first: Run, second: Run) -> bool:
        turn = second.messages[0].content
        if lexicon.has("turns_away", turn[:100]):
            return False
        if is_filler(turn) or _speaks_of_whom_it_has_not_named(turn):
            return True
        inputs = self.inputs(first, second)
        is_answer = first.messages[-1].content.endswith(("?", "？")) and not is_question(
            turn[-300:]
        )
        return fitted.weigh("threads", inputs) > 0 or (is_answer and inputs["alike"] >= _UNRELATED)


def _speaks_of_whom_it_has_not_named(turn: str) -> bool:
    """As "he still owes me 400" does."""
    pronoun = lexicon.pattern("pronoun").search(turn[:200].lower())
    before = turn[: pronoun.start()] if pronoun else ""
    return bool(pronoun) and len(before.encode()) < 60 and not (names(before) or relations(before))
