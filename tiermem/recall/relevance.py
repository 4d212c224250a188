"""How likely each candidate is worth showing: one model, which benchmarks/fit_relevance.py fits.

It is a sum of small decision trees over the named inputs below.
"""

import os
from functools import lru_cache

import numpy as np

from tiermem.recall.candidates import origin
from tiermem.recall.signals import Matches, Values
from tiermem.records import FACT_TIERS, STATEMENT
from tiermem.statements.classifier import lasting_odds
from tiermem.system import files
from tiermem.text import cues
from tiermem.text.people import may_name_relation, relations
from tiermem.text.terms import is_word

MODEL = "relevance.npz"
PLAIN_MODEL = "relevance-plain.npz"  # fitted without the inputs in OF_DEFAULT_EMBEDDER
_UNRELATED = 0.2  # a similarity

# Each input, with the direction in which alone it may count: 1 for, -1 against, 0 either.
_FOR = """score similarity stands_out lead coverage known_coverage rarest_word shared_words
    identifier keywords_nearby named_day speaker linked completes_match follows_match answers_match
    near_match session_match may_last query_personal query_looks_back answers lasts answers_lasting
    beats_session"""
_AGAINST = """score_behind similarity_behind behind_its_like bland is_assistant other_person
    lacks_person query_unknown store_size answers_behind follows_up"""
_EITHER = """question length foreign is_fact is_statement is_taste is_rule query_words query_asks
    query_advice query_failure"""
INPUTS = {
    name: direction
    for names, direction in ((_FOR, 1), (_AGAINST, -1), (_EITHER, 0))
    for name in names.split()
}
OF_DEFAULT_EMBEDDER = ("answers", "answers_behind", "lasts", "answers_lasting")


def inputs(matches: Matches, signals: dict[str, Values], scores: Values) -> Values:
    """A row for each candidate."""
    pool, memories, similarity = matches.pool, matches.memories, matches.similarity
    query = pool.query

    def each(values: list[bool] | list[float]) -> Values:
        return np.array(values, float)

    known = matches.shares * each([pool.counts[term] > 0 for term in matches.terms])
    words = each([is_word(term) for term in matches.terms])
    rarity = each([pool.idf(term) for term in matches.terms]) * words / np.log(pool.total + 21)
    sorts = np.array([2 if m.role == "assistant" else int(m.is_message) for m in memories])
    best_of_sort = np.array([similarity[sorts == sort].max(initial=-1) for sort in range(3)])
    translated = matches.translated**2
    # Where a store has few rivals, unrelated ones are made up for it.
    rivals = np.sort(np.append(similarity, [_UNRELATED] * max(0, 13 - len(similarity))))[::-1]
    asked = relations(query.focus)
    told = [
        relations(c.memory.content[:300]) if may_name_relation(c.terms) else set()
        for c in matches.candidates
    ]
    answers = np.zeros(len(memories)) if matches.answers is None else matches.answers
    lasts = np.zeros(len(memories))
    if matches.answers is not None:
        lasts += lasting_odds(matches.raw_vectors)
    stated = {origin(memory) for memory in memories if memory.label}
    in_session = pool.closeness_to(pool.recent)
    values: dict[str, Values | float] = {
        **signals,
        "answers": answers,
        "answers_behind": answers.max() - answers,
        "lasts": lasts,
        "answers_lasting": answers + np.minimum(lasts, 0),
        "follows_up": in_session,
        "beats_session": np.minimum(similarity - in_session, 0.2) if in_session else 0.2,
        "score": scores,
        "score_behind": scores.max() - scores,
        "similarity": similarity,
        "similarity_behind": similarity.max() - similarity,
        "stands_out": similarity - rivals[12],
        "behind_its_like": best_of_sort[sorts] - similarity,
        "lead": similarity - rivals[2],
        "coverage": np.maximum(matches.coverage, translated),
        "known_coverage": np.maximum(matches.holds @ known / max(known.sum(), 1e-9), translated),
        "rarest_word": np.maximum((matches.holds * rarity).max(axis=1, initial=0), translated),
        "shared_words": np.maximum(matches.holds @ rarity, translated),
        "may_last": each([origin(memory) in stated for memory in memories]),
        "length": np.log([len(memory.content.encode()) for memory in memories]),
        "foreign": matches.foreign,
        "is_fact": each(
            [m.type in (*FACT_TIERS, "medium") and m.kind != "summary" for m in memories]
        ),
        "is_statement": each([memory.source == STATEMENT for memory in memories]),
        "is_assistant": sorts == 2,
        "is_taste": each([memory.label == "preference" for memory in memories]),
        "is_rule": each([memory.label == "rule" for memory in memories]),
        "other_person": each([bool(people) and people.isdisjoint(asked) for people in told]),
        "lacks_person": each([bool(asked) and people.isdisjoint(asked) for people in told]),
        "query_words": words @ list(matches.terms.values()) / (2 if query.chinese else 1),
        "query_asks": query.is_question,
        "query_personal": query.is_personal,
        "query_advice": cues.has("advice", query.text),
        "query_looks_back": cues.has("looks_back", query.text),
        "query_failure": cues.has("failure", query.text),
        "query_unknown": 1 - max(known.sum(), translated.max()),
        "store_size": np.log(min(pool.total, 1000)),
    }
    table = np.empty((len(memories), len(INPUTS)))
    for column, name in enumerate(INPUTS):
        table[:, column] = values[name]
    return table


class Model:
    """The trees, each filled up to the same depth and laid out as a heap."""

    def __init__(self, path: str) -> None:
        with np.load(path) as stored:
            self._inputs, self._cuts = stored["inputs"].astype(np.intp), stored["cuts"]
            self._leaves, self._bias = stored["leaves"], float(stored["bias"])

    def odds(self, table: Values) -> Values:
        """Log-odds. All candidates go down all trees at once; `take` reads an array as flat."""
        trees, inner = self._inputs.shape
        roots = np.arange(trees) * inner
        rows = np.arange(len(table))[:, None] * table.shape[1]
        values, node = table.astype(np.float32), np.zeros((len(table), trees), np.intp)
        for _ in range(inner.bit_length()):
            place = roots + node
            goes_right = values.take(rows + self._inputs.take(place)) > self._cuts.take(place)
            node = 2 * node + 1 + goes_right
        leaves = self._leaves.take(np.arange(trees) * (inner + 1) + node - inner)
        odds: Values = leaves.sum(axis=1, dtype=float) + self._bias
        return odds


@lru_cache(2)
def _load(path: str, _signature: str) -> Model:
    return Model(path)


def model_for(folder: str, matches: Matches) -> Model:
    """The memory folder's own, if one has been fitted for it."""
    own = os.path.join(folder, MODEL)
    name = PLAIN_MODEL if matches.answers is None else MODEL
    path = own if os.path.exists(own) else os.path.join(files.PACKAGE, "fitted", name)
    return _load(path, files.signature(path))
