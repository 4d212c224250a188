"""How likely each candidate is worth showing: one model, which benchmarks/fit_relevance.py fits.

It is a sum of small decision trees over the named inputs below. `judge` puts its chances on the
scale where 0.7 means worth showing, for a search or for a hook, which is the stricter.
"""

import os
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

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
PASS = 0.7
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


class Bars(NamedTuple):
    any: float  # the least chance of the best candidate, for anything to pass
    own: float  # the least chance of one candidate, given that
    share: float  # and the least share that it has of the best one's chance
    fact_share: float  # the same for a fact, which answers a question wholly or not at all
    trust: float  # what the log-odds count in the order, beside the score


SEARCH, HOOK = Bars(0.11, 0.002, 0, 0.3, 0.1), Bars(0.15, 0.03, 0.1, 0.35, 2)
# `any` for a search that is clearly on the store's topics, and for a question put to much talk.
_ON_TOPIC, _INTO_TALK = 0.02, 0.04
_PERSONAL = 0.24  # `any`, if the best candidate for a question about the user is a fact
_ANSWERING = 2 / 3  # the network's part in the log-odds of a fact
_SURE = 4  # log-odds of the network, against which the trees keep nothing back
_WITH_ASSISTANT = 0.6  # the least trust there, as the score was fitted on talk between people
_OWN_WORDS = 3  # the lead in score that the user's words have over the assistant's
_OF_A_RELATIVE = 1.5  # log-odds against a relative's fact, where one of the user's own answers best
_SHARE_IN_SMALL = 0.05  # in a small store no rivals crowd the unrelated out of the results
_SMALL = np.log(55)  # a store, as `store_size` has it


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
        "query_words": words.sum() / (2 if query.chinese else 1),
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
            self._inputs, self._cuts = stored["inputs"].astype(np.int32), stored["cuts"]
            self._leaves, self._bias = stored["leaves"], float(stored["bias"])

    def odds(self, table: Values) -> Values:
        """Log-odds. All candidates go down all trees at once; `take` reads an array as flat."""
        trees, inner = self._inputs.shape
        roots = np.arange(trees, dtype=np.int32) * inner
        rows = np.arange(len(table), dtype=np.int32)[:, None] * table.shape[1]
        values, node = table.astype(np.float32), np.zeros((len(table), trees), np.int32)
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


def _model(folder: str, matches: Matches) -> Model:
    """The memory folder's own, if one has been fitted for it."""
    own = os.path.join(folder, MODEL)
    name = PLAIN_MODEL if matches.answers is None else MODEL
    path = own if os.path.exists(own) else os.path.join(files.PACKAGE, "fitted", name)
    return _load(path, files.signature(path))


def judge(folder: str, matches: Matches, table: Values, bars: Bars) -> tuple[list[int], Values]:
    """The candidates' order, and their relevances, which fall along it."""
    column, is_search = dict(zip(INPUTS, table.T, strict=True)), bars == SEARCH
    odds = _model(folder, matches).odds(table)
    # The trees have seen little talk in small stores, so there all is searched as facts are.
    is_fact = column["is_fact"] + (column["store_size"] < _SMALL) * is_search
    # A fact may bear on a request for advice without answering it.
    must_answer = is_fact * (1 - column["query_advice"]) > 0
    if matches.answers is not None:
        # The trees serve talk too, and on facts the network knows better. But it has seen few
        # queries that are not about the user, so it may only speak against an answer to those.
        pull = _ANSWERING * must_answer * (matches.answers - odds)
        odds += np.where(column["query_personal"] > 0, pull, np.minimum(pull, 0))
        odds = np.where(matches.answers > _SURE, np.maximum(odds, -1), odds)
    odds[_is_about_another(column)] = -9
    best = odds.argmax()
    if column["query_personal"][0] and not column["other_person"][best]:
        odds -= _OF_A_RELATIVE * must_answer * column["other_person"]
    bars = bars._replace(any=_least_best(column, bars, must_answer[best]))
    share = max(bars.share, _SHARE_IN_SMALL * (column["store_size"][0] < _SMALL))
    levels = _relevances(odds, bars, np.where(must_answer, bars.fact_share, share))
    trust = max(bars.trust, _WITH_ASSISTANT * column["is_assistant"].any())
    worth = column["score"] + trust * odds - _OWN_WORDS * column["is_assistant"]
    if is_search:  # whoever types words that a memory has gets it
        is_exact = matches.coverage > 0.999
        is_exact |= [memory.content == matches.pool.query.text for memory in matches.memories]
        levels[is_exact] = np.maximum(levels[is_exact], PASS)
        worth[is_exact & (column["score_behind"] == 0)] = np.inf
    order = np.lexsort((-worth, levels < PASS))
    levels[order] = np.sort(levels)[::-1]
    return order.tolist(), levels


def _least_best(column: dict[str, Values], bars: Bars, best_must_answer: bool) -> float:
    """The chance that the best candidate needs, for anything to pass."""
    if bars == SEARCH and _is_on_topic(column):
        return _ON_TOPIC
    if best_must_answer:
        return max(bars.any, _PERSONAL) if column["query_personal"][0] else bars.any
    is_into_talk = column["query_asks"][0] and column["store_size"][0] >= _SMALL
    is_at_home = column["query_personal"][0] or column["query_unknown"][0] < 0.6
    return _INTO_TALK if bars == SEARCH and is_into_talk and is_at_home else bars.any


def _is_on_topic(column: dict[str, Values]) -> bool:
    """Whether it names a memory's speaker or day, or a close one has all its known words."""
    has_its_words = (column["known_coverage"] > 0.999) & (column["similarity"] >= 0.5)
    # A small store knows so few words that they must be most of the query's.
    has_its_words &= (column["coverage"] >= 0.6) | (column["store_size"] >= _SMALL)
    return bool(column["speaker"].any() or column["named_day"].any() or has_its_words.any())


def _is_about_another(column: dict[str, Values]) -> NDArray[np.bool_]:
    """Whether the query has a code or a relative, and the candidate is about a different one."""
    other_relative = column["other_person"] * column["lacks_person"] * column["is_fact"] > 0
    lacks_code = (column["identifier"] == 0) & (column["coverage"] < 0.01)
    found: NDArray[np.bool_] = other_relative | (lacks_code & (column["identifier"].max() == 1))
    return found


def _relevances(odds: Values, bars: Bars, shares: Values) -> Values:
    """If nothing is likely to bear on the query, all stay under PASS."""
    chances = 1 / (1 + np.exp(-odds))
    anything = chances.max()
    # Straight lines in the logarithm: 0 at a chance of 1e-5, PASS at the least, and 1 at certainty.
    logs, least = np.log(chances), np.log(np.maximum(bars.own, shares * anything))
    below = PASS * np.maximum(0, 1 - (least - logs) / (least - np.log(1e-5)))
    levels: Values = np.where(logs < least, below, 1 - (1 - PASS) * logs / least)
    if anything >= bars.any:
        return levels
    return levels * min(1, (PASS - 0.01) * (anything / bars.any) ** 0.25 / max(levels.max(), 1e-9))
