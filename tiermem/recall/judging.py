"""Which candidates pass, and in what order, given the relevance model's log-odds.

Chances are put on the scale where 0.7 means worth showing, for a search or for a hook, which is the
stricter.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tiermem.recall import relevance
from tiermem.recall.signals import Matches, Values

PASS = 0.7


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


def judge(folder: str, matches: Matches, table: Values, bars: Bars) -> tuple[list[int], Values]:
    """The candidates' order, and their relevances, which fall along it."""
    column, is_search = dict(zip(relevance.INPUTS, table.T, strict=True)), bars == SEARCH
    odds = relevance.model_for(folder, matches).odds(table)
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
