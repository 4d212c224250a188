"""The short stretch of a memory that is worth quoting."""

from collections.abc import Mapping

from tiermem import lexicon
from tiermem.records import Memory
from tiermem.text.parts import text_parts
from tiermem.text.prose import prose, prose_sentences, shortened
from tiermem.text.terms import terms

_WHOLE = 420  # bytes of a user's message that are quoted whole
_PASSAGE = 280


def passage(memory: Memory, weights: Mapping[str, float]) -> str:
    """Its sentences that hold most of the weighted terms. Empty if it is all code or logs."""
    text, size = memory.content, _PASSAGE if memory.role == "assistant" else _WHOLE
    if not memory.role and memory.kind != "summary" and len(text.encode()) <= 4 * _WHOLE:
        return text
    if len(text.encode()) <= size and prose(text) == text.strip():
        return text
    said = prose_sentences(text if len(text) < 4000 else memory.excerpt or text[:4000])
    if not said:
        return ""
    worth = [sum(weights.get(term, 0) for term in set(terms(sentence))) for sentence in said]
    first = last = worth.index(max(worth))

    def fits(start: int, end: int) -> bool:
        return (
            start >= 0 and end < len(said) and len(" ".join(said[start : end + 1]).encode()) <= size
        )

    while fits(first, last + 1):
        last += 1
    while fits(first - 1, last):
        first -= 1
    return "…" * (first > 0) + shortened(" ".join(said[first : last + 1]), size)


def excerpt(memory: Memory, weights: Mapping[str, float], nearest_part: int) -> str | None:
    """Of a text that is indexed in parts: the one that matches best."""
    if len(parts := text_parts(memory.content)) < 2:
        return None
    total = sum(weights.values()) or 1

    def fit(number: int) -> float:
        text = parts[number].casefold()
        held = sum(weight for term, weight in weights.items() if term in text)
        return held / total + 0.25 * (number == nearest_part)

    return parts[max(range(len(parts)), key=fit)].strip()


def ending(text: str, size: int) -> str:
    """Shorten a text to `size` bytes by picking sentences, which keep their order.

    The first sentence has priority, as it says what was done. Next come those about unfinished
    work, then the last ones.
    """
    said = prose_sentences(text[:2000] + "\n" + text[2000:][-4000:])
    numbers = range(len(said))
    still_open = (number for number in numbers[::-1] if lexicon.has("open", said[number]))
    kept: list[int] = []
    for number in [*numbers[:1], *still_open, *numbers[::-1]]:
        if number not in kept and len(" ".join(said[n] for n in [*kept, number]).encode()) <= size:
            kept.append(number)
    return " ".join(said[number] for number in sorted(kept)) or shortened(" ".join(said), size)


def gist(message: Memory, size: int) -> str:
    """Its opening words. For a paste, that is the first line which is no fence."""
    lines = (line.strip() for line in message.content[:2000].splitlines() if "```" not in line)
    said = prose(message.content[:4000]) or next(filter(None, lines), "")
    return shortened(" ".join(said.split("\n")), size)
