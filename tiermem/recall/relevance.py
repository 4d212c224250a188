"""From scores, which only order candidates, to `relevance`, on which 0.7 means worth showing.

Two questions decide it. Does anything in the store bear on the query at all? And how far does
this candidate stand behind the best?
"""

import numpy as np

from tiermem.recall.signals import Direct, Values

PASS = 0.7
_REACH = 7.0  # how far behind the best score a candidate still passes
_COVERAGE = 0.45  # what holding all of the query's terms adds to a similarity


def bar(size: int) -> float:
    """The strength that chance alone seldom reaches. Among more memories it reaches higher."""
    return float(np.interp(np.log10(max(size, 1)), [0.5, 2, 2.7, 4], [0.42, 0.55, 0.62, 0.7]))


def strength(direct: Direct) -> Values:
    """Evidence that does not depend on the other candidates."""
    found: Values = direct.similarity + _COVERAGE * direct.coverage
    return np.where(direct.coverage > 0.999, np.maximum(found, 1.0), found)


def relevances(direct: Direct, signals: dict[str, Values], scores: Values) -> Values:
    least, strengths = bar(direct.pool.total), strength(direct)
    own = np.interp(strengths, [-0.2, least, 1.6], [0, PASS, 1])
    confidence = float(own.max())
    behind = (scores.max() - scores) / _REACH
    found = np.interp(behind, [0, 1, 3], [confidence, min(PASS, confidence * 0.9 + 0.07), 0])
    supported = (
        (strengths >= least - 0.1)
        | (signals["follows_match"] > 0.5)
        | (signals["two_from_match"] > 0.5)
        | (signals["precedes_match"] > 0.5)
        | (signals["linked"] > 0.2)
        | (signals["named_day"] > 0)
    )
    return np.where(supported, found, np.minimum(found, own))
