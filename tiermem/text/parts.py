"""The pieces of a memory that get a vector. All of its words are found by keyword in any case."""

from tiermem.records import Memory
from tiermem.text.prose import prose
from tiermem.text.sentences import parts

_PART_BYTES = 1000  # about 250 tokens in either language
_OPENING_BYTES = 200  # at least this much of each part of a reply is embedded


def text_parts(content: str) -> list[str]:
    """The pieces in which a text is indexed and quoted."""
    if len(content.encode()) <= _PART_BYTES:
        return [content]
    return [part for part in parts(content, _PART_BYTES, _size) if part.strip()]


def _size(text: str) -> int:
    return len(text.encode())


def to_embed(memory: Memory) -> list[tuple[int, str]]:
    """Each text to embed, with the number of the part that it stands for.

    Code and logs are left out of a long message. Of a long reply, which is most of what is stored,
    only the opening of each part is embedded.
    """
    lead = f"{memory.speaker}: " if memory.speaker else ""
    chosen = [*enumerate(text_parts(memory.content))]
    if len(chosen) > 1 and memory.is_message and memory.role == "assistant":
        worded = [(number, text) for number, part in chosen if (text := prose(part))] or chosen[:1]
        size = max(_PART_BYTES // len(worded), _OPENING_BYTES)
        chosen = [(number, text.encode()[:size].decode(errors="ignore")) for number, text in worded]
    elif len(chosen) > 2 and memory.is_message:
        first, *middle, last = chosen
        worded = [(number, prose(part)) for number, part in middle]
        chosen = [first, *((number, text) for number, text in worded if text), last]
    return [(number, lead + text) for number, text in chosen]
