"""All that is on a topic, for forgetting it.

A search wants the few best matches. This wants every one, with the turns that carry on about it
without naming it. So it judges whole threads: by the topic's name, and then by those found.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from tiermem import fitted
from tiermem.graph.extraction import extract
from tiermem.recall.features import Matches
from tiermem.recall.retrieve import Pool
from tiermem.recall.threads import Run, Threads
from tiermem.records import Filter, Memory, Scope
from tiermem.store.database import pages
from tiermem.store.tables import Store
from tiermem.text.people import names
from tiermem.text.terms import content_terms, fold, is_pair

NEAREST = 50
_DOUBTFUL, _MOST_DOUBTFUL = -3.5, 5  # the least log-odds, and how many threads
_BEHIND = 1.0  # in log-odds
_NO_ANSWER = -10.0


class Topic:
    def __init__(self, store: Store, scope: Scope, wanted: Filter, pool: Pool) -> None:
        self._store, self._scope, self._wanted, self._pool = store, scope, wanted, pool
        self._threads = Threads(store, pool)
        self._matches = Matches(pool) if pool.candidates else None
        self._runs: dict[int, Run] = {}  # by the key of each memory in one
        self._alone: dict[tuple[int, int], dict[str, float]] = {}  # by a run's first and last key
        concepts = extract(f"on {pool.query.text}")  # so that its first word begins no sentence
        self._names = [concept.concept for concept in concepts if concept.kind != "term"]
        spelled = (name.lower() for c in pool.candidates for name in _capitalised(c.memory))
        self._names += set(spelled).intersection(fold(pool.query.text).split())

    def memories(self) -> tuple[list[Memory], list[Memory]]:
        """Those that are on it, and those that may be. Each list is oldest first."""
        named, found = self.named()
        others = self.others(found)
        for _ in range(2):  # what the first round finds may lead to more
            found += self._likely(others, found)
            others = self.others(found)
        judged = sorted(
            (-fitted.weigh("topics", self.inputs(r, found)), n) for n, r in enumerate(others)
        )
        doubtful = [others[n] for against, n in judged[:_MOST_DOUBTFUL] if -against > _DOUBTFUL]
        talk = (run for run in found[:_MOST_DOUBTFUL] if run.messages[-1].role)
        doubtful += filter(None, (self._threads.beside(run, later=True) for run in talk))
        named += self._echoes(others, found)
        chosen = {m.seq for m in named} | {m.seq for run in found for m in run.messages}
        maybe = {m.seq for run in doubtful for m in run.messages} - chosen
        return self._admitted(chosen), self._admitted(maybe)

    def _likely(self, runs: Sequence[Run], found: Sequence[Run]) -> list[Run]:
        """Marek's other affairs have his name too, but fall well behind the loan to him."""
        alone = {
            id(run): fitted.weigh("topics", self.inputs(run, [])) for run in [*runs, *found[:20]]
        }
        least, likely = max(alone.values(), default=0) - _BEHIND, []
        for run in runs:
            inputs = self.inputs(run, found)
            is_namesake = inputs["name"] and alone[id(run)] < least and inputs["shared"] < 0.5
            if fitted.weigh("topics", inputs) > 0 and not is_namesake:
                likely.append(run)
        return likely

    def _echoes(self, runs: Sequence[Run], found: Sequence[Run]) -> Iterator[Memory]:
        """Replies on other matters that repeat the user's words on this one, as a recital does."""
        said = " ".join(
            m.content[:1000] for r in found[:50] for m in r.messages if m.role != "assistant"
        )
        words, names = set(content_terms(said)), set(content_terms(" ".join(self._names)))
        for run in runs:
            for reply in (message for message in run.messages if message.role == "assistant"):
                terms = set(content_terms(reply.content[:4000]))
                shared = (terms & words & run.rare) - names
                if len(shared) >= (2 if terms & names else 4):
                    yield reply

    def _admitted(self, seqs: set[int]) -> list[Memory]:
        found = self._store.memories.among(self._scope, self._wanted, list(seqs))
        return sorted(found, key=lambda memory: (memory.at, memory.seq))

    def named(self) -> tuple[list[Memory], list[Run]]:
        """The memories that have all of its words, and the threads that they stand for.

        A reply or a summary may name it in passing, and so stands for nothing but itself.
        """
        named = [*self._pool.echoes, *self._with_all_words()]
        own = [m for m in named if m.role != "assistant" and m.kind != "summary"]
        return named, self._runs_of(own)

    def others(self, found: Sequence[Run]) -> list[Run]:
        """The threads of the topic's nearest memories, and of those with the found ones' words."""
        rare = dict.fromkeys(sorted({word for run in found[:20] for word in run.rare}), 1.0)
        near = self._store.memories.by_seqs(self._pool.matching(rare, NEAREST))
        if self._matches:
            best = np.argsort(-self._matches.match)[: 2 * NEAREST]
            near += [self._matches.memories[number] for number in best]
        taken = {run.messages[0].seq for run in found}
        runs = self._runs_of([memory for memory in near if memory.kind != "summary"])
        return [run for run in runs if run.messages[0].seq not in taken]

    def inputs(self, run: Run, found: Sequence[Run]) -> dict[str, float]:
        if (ends := (run.messages[0].seq, run.messages[-1].seq)) not in self._alone:
            self._alone[ends] = self._own_inputs(run)
        shared = max((len(run.rare & other.rare) for other in found), default=0)
        return self._alone[ends] | {
            "like_found": self._threads.alike(run, (other.vector for other in found)),
            "shared": min(3, shared) / 3,
        }

    def _own_inputs(self, run: Run) -> dict[str, float]:
        meaning, matches = self._pool.meaning, self._matches
        topic = meaning.calibration.damped(meaning.vector) if meaning else None
        seqs, answers = {message.seq for message in run.messages}, _NO_ANSWER
        if matches:
            is_in = np.array([memory.seq in seqs for memory in matches.memories])
            answers = matches.answers.max(where=is_in, initial=_NO_ANSWER)
        return {
            "alike": self._threads.alike(run, [topic]),
            "name": float(
                any(name in fold(m.content) for m in run.messages for name in self._names)
            ),
            "answers": float(answers) / 5,
        }

    def _runs_of(self, memories: Sequence[Memory]) -> list[Run]:
        """A fact that was drawn from a message has that message's thread."""
        runs = {}
        for memory in memories:
            sources = self._store.memories.by_ids(memory.sources[:1])
            for one in [memory, *(source for source in sources if source.role)]:
                if one.seq not in self._runs:
                    run = self._threads.around(one)
                    self._runs |= dict.fromkeys((message.seq for message in run.messages), run)
                runs[id(self._runs[one.seq])] = self._runs[one.seq]
        return list(runs.values())

    def _with_all_words(self) -> Iterator[Memory]:
        """However many they are. A pair of characters that no memory has is seldom a word."""
        pool, store = self._pool, self._store
        words = {term for term in pool.query.weights if pool.counts[term] or not is_pair(term)}
        if not words or (any(map(is_pair, pool.query.weights)) and not any(map(is_pair, words))):
            return
        rarest = {min(words, key=pool.counts.__getitem__): 1.0}
        for seqs in pages(store.keywords.matching(self._scope, self._wanted, rarest, 2**31)):
            held = store.keywords.of(self._scope.user, seqs)
            yield from store.memories.by_seqs([seq for seq in seqs if words <= set(held[seq])])


def _capitalised(memory: Memory) -> list[str]:
    """People type "marek" for Marek."""
    return names(memory.content[:1000].encode("ascii", "ignore").decode())
