"""From scores, which only order candidates, to `relevance`, on which 0.7 means worth showing.

Two questions decide it. Does anything in the store bear on the query at all? And how far does
this candidate stand behind the best?
"""

import numpy as np

from tiermem.recall.signals import Matches, Values

PASS = 0.7
_REACH = 7.5  # how far behind the best score a candidate still passes; further if linked to it
_LOOKUP_REACH = 3.5  # the same, when a few keywords have found their exact match
_PERSONAL = 0.14  # a question about the user is likelier to be one for memory


def _bar(matches: Matches) -> float:
    """The strength that chance alone seldom reaches. Among more memories it reaches higher."""
    sizes, bars = (1, 4, 16, 100, 500, 10_000), (0.44, 0.49, 0.57, 0.63, 0.68, 0.75)
    # So few candidates are all that the search's filters leave.
    size = len(matches.memories) if len(matches.memories) < 32 else matches.pool.total
    return float(np.interp(np.log(max(size, 1)), np.log(sizes), bars))


def relevances(matches: Matches, signals: dict[str, Values], scores: Values) -> Values:
    chance, exact = _bar(matches), matches.coverage > 0.999
    bar = chance - _PERSONAL * matches.pool.query.is_personal
    strengths = matches.similarity + 0.5 * matches.coverage - 0.1 * signals["question"]
    strengths += 0.2 * matches.by_named_speaker
    if matches.pool.query.is_personal:
        strengths += 0.04 * (signals["fact"] > 0.5) + 0.12 * signals["named_day"]
    strengths = np.where(exact, np.maximum(strengths, 1.0), strengths)
    own = np.interp(strengths, [-0.2, bar, 1.5], [0, PASS, 1])
    confidence = float(own.max())
    lookup = exact.any() and len(matches.terms) <= 3 and not matches.pool.query.is_question
    reach = np.where(lookup & ~exact, _LOOKUP_REACH, _REACH * (1 + 0.5 * signals["linked"]))
    behind = (scores.max() - scores) / reach
    edge = PASS if confidence >= PASS else confidence * 0.8
    found: Values = np.interp(behind, [0, 1, 3], [confidence, edge, 0])
    # A weak match passes only beside a strong one: as its answer, its sequel or its day.
    supported = strengths >= bar
    if not lookup:
        beside = np.maximum(signals["follows_match"], signals["near_match"]) > 0.5
        tied = beside | (signals["linked"] > 0.2) | (signals["named_day"] > 0)
        supported |= tied | (strengths >= chance - 0.1)
    # A fact has no surroundings to lean on, and short ones all look a little alike.
    stated = np.array([not memory.is_message for memory in matches.memories])
    near_best = strengths >= strengths[stated].max(initial=0) - np.where(
        strengths >= bar + 0.15, 0.4, 0.12
    )
    supported &= ~stated | (near_best & (strengths >= bar)) | (signals["completes_match"] > 0.2)
    supported |= stated & (scores > scores[strengths.argmax()])  # such as a newer fact
    found = np.where(supported, found, np.minimum(found, np.minimum(own, PASS - 0.01)))
    return np.where(exact, np.maximum(found, PASS), found)
