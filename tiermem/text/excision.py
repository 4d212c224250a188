"""Taking one statement out of a text, and leaving the rest as it was."""

import re
from collections.abc import Callable
from difflib import SequenceMatcher

from tiermem import lexicon
from tiermem.text.people import relations
from tiermem.text.sentences import sentences
from tiermem.text.terms import content_terms, fold, is_pair, terms

_CLAUSE_END = r"(?<=[,;:] )|(?<=[，；：])|(?= (?:and|but) (?:I|[Ww]e|[Mm]y|[Oo]ur|[Yy]our?)\b)"
_DATE_NOTE = r" \(said on [\d-]{10}\)$|（[\d-]{10} 所说）$"
_FRAME = frozenset(terms(lexicon.words("frame")))


def telling_terms(text: str) -> list[str]:
    """The text's content terms, without framing words such as "the user" and "remember"."""
    found = content_terms(lexicon.pattern("frame").sub(" ", re.sub(_DATE_NOTE, " ", text)))
    return [term for term in found if term not in _FRAME]


def _words(text: str) -> list[str]:
    """Chinese is compared by characters, as any rewording makes new pairs."""
    return [term for term in telling_terms(text) if not is_pair(term)]


def _plain(text: str) -> str:
    return " ".join(fold(re.sub(_DATE_NOTE, "", text)).split()).strip("\"“”'.。!！ ")


def says(text: str, statement: str) -> bool:
    """Whether a clause of the text ends in the very words of the statement."""
    words = re.escape(_plain(statement))
    ends = (re.search(rf"(?a)(?<!\w){words}(?:$|[,;])", _plain(s)) for s in sentences(text))
    return bool(words) and any(ends)


def repeats(sentence: str, statement: str) -> bool:
    """Whether it, or a clause of it, has most of the statement's words in a row."""
    return any(_has_run(part, statement) for part in [sentence, *re.split(_CLAUSE_END, sentence)])


def _has_run(sentence: str, statement: str) -> bool:
    wanted, said = _words(statement), _words(sentence)
    runs = [run for run in SequenceMatcher(None, wanted, said).get_matching_blocks() if run.size]
    held = sum(run.size for run in runs)
    is_close = bool(runs) and runs[-1].b + runs[-1].size - runs[0].b <= held + 2
    return is_close and held >= 0.7 * len(wanted) and relations(sentence) <= relations(statement)


def without(text: str, statement: str, quote: str = "") -> str:
    """The text less the clauses that make the statement. It is empty if nothing else was said.

    `quote` is the wording that the statement was drawn from, if that is known.
    """
    quoted = [_plain(piece) for piece in sentences(quote) if _words(piece)]

    def is_verbatim(sentence: str) -> bool:
        return says(sentence, statement) or any(words in _plain(sentence) for words in quoted)

    if any(map(is_verbatim, sentences(text))):  # then a like sentence is another statement
        return _less(text, statement, is_verbatim)
    return _less(text, statement, lambda sentence: repeats(sentence, statement))


def without_echo(reply: str, statement: str) -> str:
    """Remove the parts of a reply that echo the statement.

    A partial echo counts too, as in "Noted, sertraline."
    """
    wanted = set(_words(statement))
    codes = {word for word in wanted if len(word) >= 6 and any(map(str.isdigit, word))}

    def is_echo(sentence: str) -> bool:
        said = set(_words(sentence))
        return bool(said & codes) or bool(
            said & wanted and (said <= wanted or repeats(sentence, statement))
        )

    return _less(reply, statement, is_echo)


def has_words_only_from(statement: str, text: str, others: str) -> bool:
    """Whether the statement has a word that occurs in `text` but not in `others`."""
    return bool(set(_words(statement)) & set(_words(text)) - set(_words(others)))


def _less(text: str, statement: str, holds: Callable[[str], bool]) -> str:
    wanted = set(_words(statement))
    rest = "".join(_other_clauses(s, wanted) if holds(s) else s for s in sentences(text))
    if rest == text:
        return text
    return rest.strip() if _words(rest) else ""


def _other_clauses(sentence: str, wanted: set[str]) -> str:
    """Remove the clauses that contain the `wanted` words, best match first, until none is left."""
    clauses = re.split(_CLAUSE_END, sentence)
    words = [set(_words(clause)) for clause in clauses]
    gone, missing = set[int](), set(wanted)
    for number in sorted(range(len(clauses)), key=lambda n: -len(words[n] & wanted)):
        if words[number] & missing or (words[number] and words[number] <= wanted):
            gone.add(number)
            missing -= words[number]
    if not any(found for number, found in enumerate(words) if number not in gone):
        return "\n" if sentence.endswith("\n") else ""
    if not gone:
        return sentence
    rest = "".join("…" if n in gone else clause for n, clause in enumerate(clauses))
    return re.sub("…+", "…", rest.rstrip()) + sentence[len(sentence.rstrip()) :]


def overlap(first: str, second: str) -> bool:
    """Whether one of two statements from the same message is the other, or part of it."""
    return repeats(first, second) or repeats(second, first)
