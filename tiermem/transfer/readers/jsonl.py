"""JSON Lines, and our own format: one memory a line."""

import json
from collections.abc import Iterable, Iterator
from typing import BinaryIO

from tiermem.errors import InputError
from tiermem.records import EXPORTED_FIELDS, Json
from tiermem.text import json_text
from tiermem.transfer.readers.items import Item, Items

_KNOWN = {*EXPORTED_FIELDS, "expires", "summarised", "keep_secrets"}
_WORKED_OUT = {"retention", "relevance", "excerpt"}


def objects(file: BinaryIO, *, growing: bool = False) -> Iterator[tuple[str, Json]]:
    """Each line's place and object. A `growing` file may end in half a line."""
    for number, line in enumerate(iter(lambda: file.readline(json_text.LARGEST), b""), 1):
        if not line.decode("utf-8-sig", "replace").strip():
            continue
        try:
            found = json_text.loads(line)
        except json_text.LimitError as error:
            raise InputError(f"line {number} {error}.") from None
        except ValueError as error:
            if growing and not line.endswith(b"\n"):
                return
            raise InputError(f"line {number} is {_fault(error)}.") from None
        if not isinstance(found, dict):
            raise InputError(f'line {number} is not an object like {{"content": "…"}}.')
        yield f"line {number}", found


def _fault(error: ValueError) -> str:
    if isinstance(error, UnicodeError):
        return "not UTF-8. Save the file as UTF-8"
    column = f" (at column {error.colno})" if isinstance(error, json.JSONDecodeError) else ""
    return f"not valid JSON{column}"


def record(found: Json) -> Json:
    """Keys in any letter case. Those that we have no field for are kept in `metadata`."""
    fields: Json = {}
    extra: Json = {}
    for key, value in found.items():
        if (name := key.strip().lower()) in _KNOWN:
            fields[name] = value
        elif name not in _WORKED_OUT:
            extra[key] = value
    if extra and isinstance(fields.get("metadata"), dict | None):
        fields["metadata"] = extra | (fields.get("metadata") or {})
    return fields


def memories(lines: Iterable[tuple[str, Json]]) -> Items:
    return (Item(where, record(found)) for where, found in lines)
