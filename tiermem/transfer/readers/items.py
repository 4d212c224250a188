"""What every reader yields."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from tiermem.records import Json


class Item(NamedTuple):
    where: str  # for messages, such as "line 3"
    record: Json
    key: object = None  # what identifies it across exports; by default, its fields
    is_turn: bool = False
    hooked: bool = False  # a hook may have recorded it already
    unnamed: bool = False  # its conversation has no id, so another may have the same keys


class Skipped(NamedTuple):
    reason: str


class OtherStore(NamedTuple):
    """What an export tells of its store: its `agent`, `user`, `erased` ids and `project_names`."""

    told: Json


Items = Iterator[Item | Skipped | OtherStore]


def turn(
    where: str,
    key: object,
    role: Any,
    text: str,
    hooked: bool = False,
    unnamed: bool = False,
    **fields: Any,
) -> Items:
    """One turn of a conversation."""
    role = str(role or "").strip().lower()
    role = {"human": "user", "ai": "assistant", "model": "assistant"}.get(role, role)
    if not role or role.startswith(("system", "developer", "tool", "function", "bash", "custom")):
        yield Skipped("system or tool message")
    elif not text.strip():
        yield Skipped("no text")
    else:
        yield Item(where, fields | {"content": text, "role": role}, key, True, hooked, unnamed)
