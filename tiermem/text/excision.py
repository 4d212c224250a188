"""Taking one statement out of a text, and leaving the rest as it was."""

import re

from tiermem.text.sentences import sentences
from tiermem.text.terms import content_terms, fold, is_han, terms

_CLAUSE_END = r"(?<=[,;:] )|(?<=[，；：])|(?= (?:and|but) (?:I|[Ww]e|[Mm]y|[Oo]ur|[Yy]our?)\b)"
_DATE_NOTE = r" \(said on [\d-]{10}\)$|（[\d-]{10} 所说）$"
# Words around a statement that say nothing once it is gone.
_FRAME = frozenset(
    terms("user remember forget note noted got ok okay oh sure also btw way will I'll mind keep")
    + list("用户戶请請帮幫记記住一下麻烦煩要别別忘对對好")
)


def _words(text: str) -> set[str]:
    """Chinese is compared by characters, as any rewording makes new pairs."""
    return {t for t in content_terms(text) if not (is_han(t) and len(t) > 1)} - _FRAME


def _plain(text: str) -> str:
    return " ".join(fold(text).split()).strip("\"“”'.。!！ ")


def says(text: str, statement: str) -> bool:
    """Whether a clause of the text ends in the very words of the statement."""
    words = re.escape(_plain(re.sub(_DATE_NOTE, "", statement)))
    ends = (re.search(rf"(?a)(?<!\w){words}(?:$|[,;])", _plain(s)) for s in sentences(text))
    return bool(words) and any(ends)


def without(text: str, statement: str, quote: str = "") -> str:
    """The text less the clauses that make the statement, in its own words or in others.

    `quote` is the wording that the statement was drawn from, if that is known. The result is empty
    if nothing else was said.
    """
    wanted = _words(re.sub(_DATE_NOTE, "", statement)) or _words(quote)
    pieces = sentences(text)
    held = [len(_words(piece) & wanted) for piece in pieces]
    quoted = [_plain(piece) for piece in sentences(quote) if _words(piece)]
    # Where one sentence has it all, another on the same subject is another statement.
    needed = max(max(held, default=0), len(wanted) // 2 + 1)
    kept = []
    for piece, count in zip(pieces, held, strict=True):
        is_quoted = any(words in _plain(piece) for words in quoted) and count > 0
        kept.append(_other_clauses(piece, wanted) if is_quoted or count >= needed else piece)
    rest = "".join(kept)
    if rest == text:
        return text
    return rest.strip() if _words(rest) else ""


def _other_clauses(sentence: str, wanted: set[str]) -> str:
    """The clauses that hold the statement go, the fullest first, until none of it is left."""
    clauses = re.split(_CLAUSE_END, sentence)
    words = [_words(clause) for clause in clauses]
    gone, missing = set[int](), set(wanted)
    for number in sorted(range(len(clauses)), key=lambda n: -len(words[n] & wanted)):
        if words[number] & missing or (words[number] and words[number] <= wanted):
            gone.add(number)
            missing -= words[number]
    if not any(found for number, found in enumerate(words) if number not in gone):
        return "\n" if sentence.endswith("\n") else ""
    rest = "".join("…" if n in gone else clause for n, clause in enumerate(clauses))
    return re.sub("…+", "…", rest.rstrip()) + sentence[len(sentence.rstrip()) :]
