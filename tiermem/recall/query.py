"""What a query asks for."""

import re
from collections.abc import Iterable, Sequence
from datetime import date
from typing import NamedTuple

from tiermem import lexicon
from tiermem.lifecycle.intake import Intake
from tiermem.records import Memory
from tiermem.text.dates import Span, named_days
from tiermem.text.people import names, relation_words, relations
from tiermem.text.sentences import is_question, sentences
from tiermem.text.terms import (
    content_terms,
    fold,
    is_chinese,
    is_han,
    query_terms,
    terms,
    without_stop_words,
)

_HEAD, _TAIL = 300, 700  # characters read of a long query
_EMBEDDED = 200  # bytes at either end of it
_SHORT = 250  # bytes of a prompt
_ASIDE, _DATE_WORD = 0.3, 0.5  # the weight of a term outside the question, and of one in a date


class Query(NamedTuple):
    text: str
    focus: str  # the sentence that asks, when there are several
    weights: dict[str, float]  # of its terms
    spans: list[Span]
    only_time: bool  # it names a time and no subject
    asks_when: bool
    is_question: bool
    is_personal: bool
    chinese: bool

    def passages(self, speakers: Iterable[str]) -> dict[str, float]:
        """The texts whose weighted vectors add up to the query's.

        The bare keywords count most. A whole question lies close to other questions, and one with
        a speaker's name to all that the speaker said.
        """
        bare = self.focus
        for speaker in self.speakers_named(speakers):
            bare = re.sub(rf"(?i){_name(speaker)}(?:['’]s)?", " ", bare)
        keywords, weighted = without_stop_words(bare) or self.focus, dict[str, float]()
        for text, weight in ((self.text, 0.5), (self.focus, 0.7), (keywords, 1.8)):
            if len(data := text.encode()) > 2 * _EMBEDDED:
                text = (data[:_EMBEDDED] + b" " + data[-_EMBEDDED:]).decode(errors="ignore")
            weighted[text] = weighted.get(text, 0) + weight
        return weighted

    def speakers_named(self, speakers: Iterable[str]) -> list[str]:
        """Those of the speakers whom the query names, in the order in which it does."""
        places = {}
        lowered = self.text.lower()
        for speaker in (name for name in speakers if name.lower() in lowered):
            if found := re.search(_name(speaker), self.text, re.IGNORECASE):
                places[speaker] = found.start()
        return sorted(places, key=places.__getitem__)


def _name(speaker: str) -> str:
    name = re.escape(speaker)
    return name if is_han(speaker) else rf"(?<![a-z0-9]){name}(?![a-z0-9])"


def as_query(text: str) -> str:
    """Normalise a text for comparison, to detect a stored message that only repeats the query."""
    return " ".join(fold(text).split()).rstrip(".。!?, ") or text


def may_need_messages(prompt: str) -> bool:
    """Whether it looks back or, if short, asks, wants advice, is about the user or has an error.

    A long prompt brings its own context, and its many words match old talk by chance.
    """
    if lexicon.has("looks_back", _ends(prompt)):
        return True
    if len(prompt.encode()) > _SHORT:
        return False
    cues = ("advice", "personal", "failure", "asks_to_count")
    return any(map(is_question, sentences(prompt))) or any(lexicon.has(c, prompt) for c in cues)


def _ends(text: str) -> str:
    return text if len(text) <= _HEAD + _TAIL else f"{text[:_HEAD]}\n{text[-_TAIL:]}"


def with_referent(text: str, recent: Sequence[Memory]) -> str:
    """The query with "she" or 他 replaced by whom the session's last turns were about."""
    if not recent or len(text) > 300 or not lexicon.has("pronoun", text) or relations(text):
        return text
    if names(text):
        return text
    for turn in sorted(recent, key=lambda message: (message.role != "user", -message.seq)):
        if named := names(turn.content[:500]) or list(relation_words(turn.content[:500])):
            return lexicon.pattern("pronoun").sub(named[0].replace("\\", ""), text.lower())
    return text


def _stands_alone(question: str) -> bool:
    """Whether the question names its own subject.

    False for "what was it last time?", whose subject is in the previous sentence.
    """
    said = content_terms(question)
    return len(said) > 2 or (bool(said) and not lexicon.has("leans_back", question))


def _weights(text: str, focus: str, undated: str) -> dict[str, float]:
    """The weight of each query term. Terms outside the question total no more than those in it."""
    in_focus, in_subject, found = set(terms(focus)), set(terms(undated)), query_terms(text)
    asked = {
        t: 1.0 if t in in_subject else _DATE_WORD for t in found if t in in_focus or t in in_subject
    }
    aside = min(_ASIDE, sum(asked.values()) / max(len(found) - len(asked), 1)) or _ASIDE
    return {term: asked.get(term, aside) for term in found}


def parse(text: str, today: date) -> Query:
    text = _ends(Intake().query(text) or "?")  # it may go to an embedding endpoint
    pieces = sentences(text)
    asking = [piece for piece in pieces if is_question(piece) and _stands_alone(piece)]
    focus = asking[-1] if asking else text
    spans, undated = named_days(focus, today)
    spans = spans or named_days(text, today)[0]
    return Query(
        text=text,
        focus=focus,
        weights=_weights(text, focus, undated),
        spans=spans,
        only_time=bool(spans)
        and not content_terms(lexicon.pattern("about_talk").sub(" ", undated)),
        asks_when=lexicon.has("asks_when", focus),
        is_question=is_question(pieces[-1]),
        is_personal=lexicon.has("personal", focus),
        chinese=is_chinese(text),
    )
