"""Cutting text at sentence ends, and telling what sort of sentence it is."""

import re
from collections.abc import Callable, Iterator

from tiermem import lexicon

_END = re.compile(r"[。！？；\n]+[”’」)）]*\s*|(?<![.!?])[.!?]+[\"')\]]*\s+")
_FINAL_MARKS = frozenset(".。!！")


def sentences(text: str) -> list[str]:
    """Split after each sentence. The pieces join back into the text."""
    abbreviation = lexicon.pattern("abbreviation")
    ends = [
        stop.end()
        for stop in _END.finditer(text)
        if not abbreviation.search(text, max(0, stop.start() - 6), stop.start() + 1)
    ]
    return _cut(text, ends)


def _cut(text: str, ends: list[int]) -> list[str]:
    pieces = (text[a:b] for a, b in zip([0, *ends], [*ends, len(text)], strict=True))
    return [piece for piece in pieces if piece]


def is_question(sentence: str) -> bool:
    """By its final mark, or by its words if it has none."""
    ending = sentence.rstrip()[-3:]
    if "?" in ending or "？" in ending:
        return True
    if not _FINAL_MARKS.isdisjoint(ending):
        return False
    return lexicon.pattern("question").search(sentence[:500].strip().lower()) is not None


def parts(text: str, limit: int, size: Callable[[str], int] = len) -> list[str]:
    """Cut a text into pieces no larger than `limit`, at sentence ends where there are any."""
    found, used = [""], 0
    # After "Dr." too. Stored vectors are those of these parts, so the rule cannot change.
    for sentence in _cut(text, [stop.end() for stop in _END.finditer(text)]):
        for piece, cost in _halved(sentence, limit, size):
            if used and used + cost > limit:
                found.append("")
                used = 0
            found[-1] += piece
            used += cost
    return found


def _halved(text: str, limit: int, size: Callable[[str], int]) -> Iterator[tuple[str, int]]:
    cost = size(text)
    if cost <= limit or len(text) == 1:
        yield text, cost
        return
    middle = len(text) // 2
    middle = text.rfind(" ", middle // 2 + 1, middle) + 1 or middle
    yield from _halved(text[:middle], limit, size)
    yield from _halved(text[middle:], limit, size)


def question_share(text: str) -> float:
    """How much of a message asks rather than tells, from 0 to 1. Reads only its start."""
    text = text[:600]
    if text.isascii() and "?" not in text:
        opens_as_question = lexicon.pattern("question").match(text.lower()) is not None
        return float(opens_as_question and is_question(text))
    if "?" not in text and "？" not in text and text.rstrip().endswith(("。", "！", ".", "!")):
        return 0.0
    pieces = _cut(text, [stop.end() for stop in _END.finditer(text)])
    return sum(len(piece) for piece in pieces if is_question(piece)) / len(text)
