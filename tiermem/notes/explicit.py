"""Finding the rules and facts that a user explicitly wants remembered.

No model is used, so it captures little, and keeps it word for word.
"""

import re
from collections.abc import Iterator
from datetime import date
from typing import NamedTuple

from tiermem import lexicon
from tiermem.notes.typed import QUOTATION_MARK, typed_text
from tiermem.text.recurrence import next_day
from tiermem.text.sentences import sentences
from tiermem.text.terms import HAN, content_terms, fold, is_chinese

_LONGEST = 420  # bytes in one note
_TYPED = 1000  # characters; of a longer message only the first line is sure to be typed
# In Chinese chat, spaces are often used instead of punctuation.
_CLAUSE_END = re.compile(rf"(?<=[，；])|(?<=[,;:] )|(?<= [-–—] )|(?<=[{HAN}] )(?=[{HAN}])")


class Said(NamedTuple):
    text: str
    kind: str
    everywhere: bool


def find(message: str) -> list[Said]:
    """Standing rules, requests to remember, and the household's health and anniversaries."""
    found: list[Said] = []
    before = ""
    for sentence in typed_sentences(message):
        if said := _outright(sentence):
            if lexicon.has("points_back", said.text):  # "Never do that again"
                joined = f"{before} {said.text}"
                found = [other for other in found if other.text != before]
                said = said._replace(text=joined if before else "")
            if content_terms(said.text) and len(said.text.encode()) <= _LONGEST:
                found.append(said)
        before = sentence
    return [said for said in found if QUOTATION_MARK not in said.text]


def typed_sentences(message: str) -> Iterator[str]:
    """The sentences that the user typed, up to where pasted text starts.

    A colon at the end of a line is taken to introduce pasted text, unless it introduces the user's
    own rules.
    """
    text = typed_text(message)
    if len(text) > _TYPED:
        text = text.partition("\n")[0][:_TYPED]
    lead = ""
    for sentence in filter(None, map(str.strip, sentences(text))):
        if not sentence.endswith((":", "：")):
            yield f"{lead} {sentence}".strip()
            lead = ""
        elif len(sentence) < 30 and _outright(f"{sentence} something"):  # "Remember:"
            lead = sentence
        elif not lexicon.has("own_rules", sentence):
            return


def _outright(sentence: str) -> Said | None:
    for text in _without_questions(sentence):
        request = _to_remember(text)
        if lexicon.has("one_off", text):
            continue
        if lexicon.has("standing", text) or (request and lexicon.has("forbids", request)):
            return Said(request or text, "rule", _holds_everywhere(text, "manner"))
        if request:
            is_personal = lexicon.has("illness", request)
            return Said(request, "fact", is_personal or _holds_everywhere(request, "about_self"))
        if (lexicon.has("health", text) or _is_own_anniversary(text)) and not lexicon.has(
            "hypothetical", text
        ):
            return Said(text, "fact", everywhere=True)
    return None


def _is_own_anniversary(text: str) -> bool:
    today = date.today()
    return lexicon.has("own_anniversary", text) and bool(next_day(text, today, today))


def _without_questions(sentence: str) -> list[str]:
    """Its runs of clauses that ask nothing. In English, a question lasts to the sentence's end."""
    runs = [""]
    for clause in _CLAUSE_END.split(sentence):
        if not lexicon.has("asks", clause) and not clause.rstrip().endswith(
            ("?", "？", "吗", "嗎")
        ):
            runs[-1] += clause
        elif is_chinese(clause):
            runs.append("")
        else:
            break
    return [run.strip().rstrip(",;，；-–— ") for run in runs if run.strip()]


def _to_remember(text: str) -> str | None:
    """What "Remember that …" or 记住… asks to have kept, in the text's own characters."""
    folded = fold(text)
    if not (match := lexicon.pattern("remember").match(folded)):
        return None
    start, end = match.span(match.lastindex or 0)
    return text[start:end].strip() if len(folded) == len(text) else text


def _holds_everywhere(text: str, personal_cue: str) -> bool:
    """Whether the user says so, or it is about the person and not about the work."""
    if lexicon.has("everywhere", text):
        return True
    return lexicon.has(personal_cue, text) and not lexicon.has("here", text)
