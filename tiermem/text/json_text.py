"""JSON from outside, within limits that keep its time and memory in proportion to its size."""

import json
import re
from typing import Any

LARGEST = 64 * 2**20  # bytes in one line, event or conversation
DEEPEST = 100
MOST_VALUES = 3_000_000

TOO_LARGE = "is over the limit of 64 MB"
TOO_DEEP = f"is nested deeper than the limit of {DEEPEST} levels"
TOO_MANY = f"holds more than the limit of {MOST_VALUES:,} values"


class LimitError(ValueError):
    """Its message ends a sentence that starts with the input's name."""


def loads(data: bytes) -> Any:
    """Raises ValueError: a LimitError, a JSONDecodeError or a UnicodeError."""
    if len(data) >= LARGEST:
        raise LimitError(TOO_LARGE)
    brackets = data.count(b"[") + data.count(b"{")
    if brackets + data.count(b",") > MOST_VALUES:
        bare = re.sub(rb'(?s)"(?:[^"\\]++|\\.)*+"?', b"", data)  # most may be in a pasted table
        if sum(map(bare.count, b"[{,")) > MOST_VALUES:
            raise LimitError(TOO_MANY)
    try:
        value = json.loads(data.decode("utf-8-sig"))
    except RecursionError:
        raise LimitError(TOO_DEEP) from None
    if brackets > DEEPEST and is_deeper(value, DEEPEST):
        raise LimitError(TOO_DEEP)
    return value


def is_deeper(value: Any, levels: int) -> bool:
    """Whether lists and objects nest beyond so many levels."""
    if not isinstance(value, dict | list | tuple):
        return False
    items = value.values() if isinstance(value, dict) else value
    return levels == 0 or any(is_deeper(item, levels - 1) for item in items)
