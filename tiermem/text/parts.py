"""The pieces of a memory that get a vector. All of its words are found by keyword in any case."""

from tiermem.records import Memory
from tiermem.text.prose import prose
from tiermem.text.sentences import parts

_PART_BYTES = 1000  # about 250 tokens in either language
_END_BYTES = 500  # of a long reply's start, and of its end


def text_parts(content: str) -> list[str]:
    """The pieces in which a text is indexed and quoted."""
    if len(content.encode()) <= _PART_BYTES:
        return [content]
    return [part for part in parts(content, _PART_BYTES, _size) if part.strip()]


def _size(text: str) -> int:
    return len(text.encode())


def to_embed(memory: Memory) -> list[tuple[int, str]]:
    """Each text to embed, with the number of the part that it stands for.

    A long reply says at its start what it is about, and at its end what came of it. Of a long
    prompt, the parts that are only code or logs are left out.
    """
    lead = f"{memory.speaker}: " if memory.speaker else ""
    chosen = [*enumerate(text_parts(memory.content))]
    if len(chosen) > 1 and memory.is_message and memory.role == "assistant":
        said = (prose(memory.content) or memory.content).encode()
        start, end = said[:_END_BYTES], said[_END_BYTES:][-_END_BYTES:]
        ends = ((0, start), (len(chosen) - 1, end))
        chosen = [(number, text.decode(errors="ignore")) for number, text in ends if text]
    elif len(chosen) > 2 and memory.is_message:
        first, *middle, last = chosen
        worded = ((number, prose(part)) for number, part in middle)
        chosen = [first, *((number, text) for number, text in worded if text), last]
    return [(number, lead + text) for number, text in chosen]
