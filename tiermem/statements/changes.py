"""How likely a later statement makes an earlier one outdated. fit_statements.py fits it."""

import math
import os
import re
from collections.abc import Collection, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from tiermem.statements.classifier import Verdict
from tiermem.system import files
from tiermem.text import cues
from tiermem.text.people import relations
from tiermem.text.terms import content_terms, fold, is_word, terms

WEIGHTS = os.path.join(files.PACKAGE, "fitted", "changes.npz")
FACTS, TALK = "facts", "talk"  # both were set down on purpose, or not
POSSIBLE = {FACTS: 0.4, TALK: 0.25}  # the chance from which both are shown
CERTAIN = 0.93  # and from which the later is shown alone

UNRELATED = 0.25  # a similarity

_ORDINARY_RANK = 9
_SUBJECT = frozenset(terms("user 用户 use uses"))
_DATE = re.compile(
    r"\d+ ?[年月日号點点]|(?:周|星期)[一二三四五六日天]"
    r"|\b(?:Mon|Tues|Wednes|Thurs|Fri|Satur|Sun)days?\b"
    r"|\b(?:January|February|March|April|May|June|July|August|(?:Septem|Octo|Novem|Decem)ber)\b"
)
_GIVEN_UP = (
    r"(?:instead of|no longer|no more|not|from|off|dropp?(?:ed)?|ditch\w*|scrap\w*|quit|left"
    r"|remove\w*"
    r"|replac\w+|rid of|gave up|stopped|forget|cancel\w*|不用|不再|不要|去掉|换掉|戒了?|取消|从|把)"
    r"([^,.;，。；]{1,24})|([^,.;，。；]{1,16})(?:不[用要去]了|取消|调[去走]|离职|戒了|太"
    r"|is too|is so|is gone|has left|moved)"
)


# What a person has one of at a time, in words that share little with each other.
_SLOTS = (
    r"\b(?:liv(?:e|es|ing) (?:in|at|on|near)|(?:moved|relocated) to|address)\b|住(?![院宿哪得])"
    r"|搬[到去家完]",
    r"\b(?:works? (?:at|for|as)|new job|joined|transfer\w* to)\b|上班|入职|跳槽|就职",
    r"\b(?:boss|manager|reports? to)\b|老板|上司|汇报给",
)


def same_slot(earlier: str, later: str) -> bool:
    both = (fold(earlier), fold(later))
    is_shared = any(all(re.search(slot, text) for text in both) for slot in _SLOTS)
    return is_shared and relations(earlier) - {"boss"} == relations(later) - {"boss"}


def names_in_news(later: str) -> set[str]:
    """The terms of the proper names in a text that tells of a change."""
    names = re.findall(r"(?a)(?<!^)(?<![.!?] )\b[A-Z][A-Za-z]{2,}", later)
    return set(content_terms(" ".join(names))) if cues.has("change", later) else set()


def answers_for(earlier: str, later: str, asked: Collection[str]) -> bool:
    """Whether the later is the better answer to a query of these terms, which matches the earlier.

    It is not if the query has a number, or the subject, that only the earlier has.
    """
    lost = set(asked) & set(terms(earlier)) - set(terms(later))
    if not all(term.isalpha() for term in lost):
        return False
    if same_slot(earlier, later):
        return len(lost) <= 2
    return cues.has("change", later) and lost.isdisjoint(_words(earlier)[:1])


def _words(text: str) -> list[str]:
    """Less its dates, which texts on any two subjects may share."""
    said = content_terms(_DATE.sub(" ", text))
    return [term for term in said if is_word(term) and term not in _SUBJECT]


class Side(NamedTuple):
    text: str
    verdict: Verdict


class Closeness(NamedTuple):
    """On the calibrated scale. A change as a rule outdates what is closest to it."""

    similarity: float
    behind: float  # the closest of the rivals
    ahead: float  # of an ordinary one


def closeness(similarity: float, rivals: Sequence[float]) -> Closeness:
    """`rivals` are the similarities of all the memories that the sentence is compared with."""
    ranked = sorted([*rivals, *[UNRELATED] * _ORDINARY_RANK], reverse=True)
    behind, ahead = max(0, ranked[0] - similarity), similarity - ranked[_ORDINARY_RANK - 1]
    return Closeness(similarity, behind, ahead)


def inputs(first: Side, second: Side, close: Closeness) -> dict[str, float]:
    earlier, later = first.text, second.text
    similarity, news = close.similarity, second.verdict.news
    old, new = _words(earlier), _words(later)
    shared = set(old) & set(new)
    given_up = {
        w for match in re.finditer(_GIVEN_UP, fold(later)) for w in _words(match[1] or match[2])
    }
    numbers = [set(re.findall(r"\d+", text)) for text in (earlier, later)]
    changes = cues.has("change", later)
    leads_alike = bool(old) and old[0] in new[:3]
    return {
        **close._asdict(),
        "earlier_lasts": first.verdict.chance,
        "later_lasts": second.verdict.chance,
        "earlier_is_news": first.verdict.news,
        "similar_and_changes": similarity * changes,
        "changes": changes,
        "news": news,
        "similar_and_news": min(similarity, 0.6) * news,
        "shares_and_news": bool(shared) * news,
        "adds": cues.has("addition", later),
        "same_slot": same_slot(earlier, later),
        "shares_words": min(len(shared), 3) / 3,
        "share_of_earlier": len(shared) / max(len(old), 1),
        "keeps_all_words": len(shared) == len(old),
        "leads_alike": leads_alike,
        "other_lead_same_rest": not leads_alike and len(shared) >= 2,
        "gives_it_up": not given_up.isdisjoint(old),
        "gives_up_another": bool(given_up) and given_up.isdisjoint(old),
        "other_person": relations(earlier) != relations(later),
        "other_number": all(numbers) and numbers[0] != numbers[1] and bool(shared),
        "turns_round": cues.has("negation", earlier) != cues.has("negation", later)
        and bool(shared),
        "is_a_taste": cues.has("liking", earlier) or cues.has("safety", earlier),
    }


@cache
def _weights() -> dict[str, float]:
    with np.load(WEIGHTS) as stored:
        return {name: float(stored[name]) for name in stored}


def chance(earlier: Side, later: Side, close: Closeness, sort: str) -> float:
    weights, named = _weights(), inputs(earlier, later, close) | {"bias": 1}
    score = sum(weights[f"{sort}.{name}"] * value for name, value in named.items())
    return 1 / (1 + math.exp(-score))
