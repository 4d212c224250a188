"""What every reader yields."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from tiermem.lifecycle.fields import MAX_TEXT_BYTES
from tiermem.records import Json
from tiermem.text.sentences import parts


class Item(NamedTuple):
    where: str  # for messages, such as "line 3"
    record: Json
    key: object = None  # what identifies it across exports; by default, its fields
    hooked: bool = False  # a hook may have recorded it already


class Skipped(NamedTuple):
    reason: str


Items = Iterator[Item | Skipped]


def turn(
    where: str, key: object, role: Any, text: str, hooked: bool = False, **fields: Any
) -> Items:
    """One turn of a conversation. A text over the size limit becomes several."""
    role = str(role or "").strip().lower()
    role = {"human": "user", "ai": "assistant", "model": "assistant"}.get(role, role)
    if not role or role.startswith(("system", "developer", "tool", "function", "bash", "custom")):
        yield Skipped("system or tool message")
    elif not text.strip():
        yield Skipped("no text")
    else:
        size = MAX_TEXT_BYTES // 4
        for number, piece in enumerate([text] if len(text) <= size else parts(text, size)):
            if piece.strip():
                yield Item(where, fields | {"content": piece, "role": role}, (key, number), hooked)
