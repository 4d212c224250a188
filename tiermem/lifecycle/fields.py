"""Checks on the values that callers and files give for a memory's fields."""

import json
import math
import os
from collections.abc import Sequence
from typing import Any

from tiermem.errors import InputError
from tiermem.records import Json

MAX_TEXT_BYTES = 2**20
DEEPEST = 64  # levels of metadata
_MAX_NAME = 256
_MAX_NAMES = 100


def storable(text: str) -> str:
    """NULs and halves of a split emoji cannot be stored; a replacement mark takes their place."""
    if text.isprintable():
        return text
    return (
        text.encode("utf-16", "surrogatepass").decode("utf-16", "replace").replace("\0", "\ufffd")
    )


def text(value: Any, field: str = "content") -> str:
    if not isinstance(value, str):
        raise InputError(f"{field} is missing." if value is None else f"{field} must be text.")
    if len(value) > MAX_TEXT_BYTES or len((value := storable(value)).encode()) > MAX_TEXT_BYTES:
        raise InputError(f"{field} is over the limit of 1 MB. Split it, or `import` it as a file.")
    if not value.strip():
        raise InputError(f"{field} is empty.")
    return str(value)


def name(value: Any, field: str) -> str:
    if isinstance(value, bool) or not isinstance(value, str | int):
        raise InputError(f"{field} must be text.")
    cleaned = storable(str(value)).strip()
    if not cleaned:
        raise InputError(f"{field} is empty. Give a name, or leave it out.")
    if len(cleaned) > _MAX_NAME or min(cleaned) < " " or "\x7f" in cleaned:
        raise InputError(f"{field} must be one line of at most {_MAX_NAME} characters.")
    return cleaned


def names(value: Any, field: str, limit: int = _MAX_NAMES) -> tuple[str, ...]:
    """From a list, or from text with commas."""
    items = value.replace("，", ",").split(",") if isinstance(value, str) else value or ()
    if not isinstance(items, list | tuple) or len(items) > limit:
        raise InputError(f"{field} must be a list of at most {limit} names.")
    return tuple(dict.fromkeys(name(item, field) for item in items if str(item).strip()))


def choice(value: Any, field: str, allowed: Sequence[str]) -> str:
    word = str(value).strip().lower()
    if word not in allowed:
        raise InputError(f"{field} must be one of {', '.join(allowed)}, not {str(value)[:40]!r}.")
    return word


def number(value: Any, field: str, low: float = 0, high: float = 1) -> float:
    try:
        found = math.nan if isinstance(value, bool) else float(value)
    except (TypeError, ValueError, OverflowError):
        found = math.nan
    if not low <= found <= high:
        span = f"from {low:,.12g} to {high:,.12g}"
        raise InputError(f"{field} must be a number {span}, not {str(value)[:40]!r}.")
    return found


def count(value: Any, field: str, most: int = 10**9) -> int:
    return int(number(value, field, 1, most))


def mapping(value: Any, field: str) -> Json:
    if not isinstance(value, dict):
        raise InputError(f"{field} must be a JSON object.")
    try:
        encoded = json.dumps(value, ensure_ascii=False, allow_nan=False)
    except (TypeError, ValueError, RecursionError) as error:
        raise InputError(f"{field} must be plain JSON: {error}.") from None
    return dict(json.loads(text(encoded, field)))


def emotions(value: Any) -> Json:
    given = mapping(value, "emotions")
    if given.keys() - {"valence", "arousal"}:
        raise InputError("emotions may hold valence and arousal only.")
    return {key: number(level, key, -(key == "valence")) for key, level in given.items()}


def named_scope(agent: str | None, user: str | None) -> tuple[str | None, str | None]:
    """The agent and user that the caller or the environment names."""

    def named(given: str | None, field: str) -> str | None:
        preset = os.environ.get(f"MEMORY_MANAGER_{field.upper()}")
        if os.environ.get("MEMORY_MANAGER_FIXED_SCOPE") and given not in (None, preset):
            raise InputError(f"The host has set the {field} for this turn. Leave out --{field}.")
        value = preset if given is None else given
        return None if value is None else name(value, field)

    return named(agent, "agent"), named(user, "user")
