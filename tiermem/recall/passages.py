"""The short stretch of a memory that is worth quoting."""

from collections.abc import Mapping

from tiermem.records import Memory
from tiermem.text.prose import prose, prose_sentences
from tiermem.text.terms import terms

_WHOLE = 420  # bytes of a user's message that are quoted whole
_PASSAGE = 280


def shortened(text: str, size: int) -> str:
    """At most so many bytes, which are about as many tokens in either language."""
    data = text.encode()
    return text if len(data) <= size else data[:size].decode(errors="ignore").rstrip() + "…"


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


def gist(message: Memory, size: int) -> str:
    """Its opening words. For a paste, that is the first line which is no fence."""
    lines = (line.strip() for line in message.content[:2000].splitlines() if "```" not in line)
    said = prose(message.content[:4000]) or next(filter(None, lines), "")
    return shortened(" ".join(said.split("\n")), size)
