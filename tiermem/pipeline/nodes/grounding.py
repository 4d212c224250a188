"""Whether a model's claim is borne out by the words that it quotes. In doubt it is not."""

import re
from collections.abc import Iterable

from tiermem.text.secrets import MASK
from tiermem.text.sentences import is_question, sentences
from tiermem.text.terms import content_terms, fold, is_chinese, is_pair, terms

_SUBJECT = frozenset(terms("user 用户"))
_NEGATION = re.compile(r"\b(?:not|no|never|cannot)\b|n't|不(?![过错少])|没")
_LONGEST_CLAIM = 400
_BORNE_OUT, _NEARLY_ALL = 0.6, 0.8  # shares of a claim's words


def _plain(text: str) -> str:
    return " ".join(fold(text).split())


def quoted_in(words: str, text: str) -> str | None:
    """The sentences of the text in which the words occur, unless those only ask."""
    wanted = _plain(words).strip("\"“”'.。 ")
    if not content_terms(wanted) or wanted not in _plain(text):
        return None
    holding = next((piece for piece in sentences(text) if wanted in _plain(piece)), words)
    return None if all(map(is_question, sentences(holding))) else holding


def likeliest_quote(claim: str, texts: Iterable[str]) -> str:
    """The sentence that has nearly all of the claim's words, for a model that quotes another."""
    claimed = set(_claimed(claim))
    said = (sentence.strip() for text in texts for sentence in sentences(text[:4000]))
    best = max(said, key=lambda sentence: len(claimed.intersection(terms(sentence))), default="")
    return (
        best if len(claimed.intersection(terms(best))) >= max(2, _NEARLY_ALL * len(claimed)) else ""
    )


def _claimed(claim: str) -> list[str]:
    """Chinese is compared by characters, as any rewording makes new pairs."""
    return [term for term in content_terms(claim) if term not in _SUBJECT and not is_pair(term)]


def is_supported(claim: str, words: str, *sources: str) -> bool:
    """A real quote is not enough: the claim's words, names, numbers and negation must be there."""
    source = " ".join(sources)
    said, quoted = set(terms(source)), set(terms(words))
    claimed = _claimed(claim)
    exact = terms(" ".join(re.findall(r"\d+|(?<=[^.!?] )[A-Z]\w*", claim)))
    return (
        0 < len(claim) <= _LONGEST_CLAIM
        and MASK not in claim
        and not is_question(claim)
        and is_chinese(claim) == is_chinese(sources[-1])
        and not quoted.isdisjoint(claimed)
        and sum(term in said for term in claimed) >= _BORNE_OUT * len(claimed)
        and all(term in said or term.zfill(2) in said or term in _SUBJECT for term in exact)
        and bool(_NEGATION.search(fold(claim))) == bool(_NEGATION.search(_clause(words, source)))
    )


def _clause(words: str, source: str) -> str:
    """The quote with the start of its clause, where a "not" may stand."""
    wanted, text = _plain(words).strip("\"“”'.。 "), _plain(source)
    before = text[: max(0, text.find(wanted))]
    return re.split(r"[,;:.。]|\bbut\b|\band\b", before)[-1] + wanted
