"""JSON Lines, and our own format: one memory a line."""

import io
import json
from collections.abc import Iterable, Iterator
from typing import BinaryIO

from tiermem.errors import InputError
from tiermem.importers.items import Item, Items
from tiermem.records import EXPORTED_FIELDS, Json

_LONGEST_LINE = 64 * 2**20
_KNOWN = {*EXPORTED_FIELDS, "summarised", "keep_secrets"}
_WORKED_OUT = {"retention", "relevance", "excerpt"}


def objects(file: BinaryIO, *, growing: bool = False) -> Iterator[tuple[str, Json]]:
    """Each line's place and object. A `growing` file may end in half a line."""
    lines = io.TextIOWrapper(file, encoding="utf-8-sig", errors="surrogateescape")
    try:
        for number, line in enumerate(iter(lambda: lines.readline(_LONGEST_LINE), ""), 1):
            if not line.strip():
                continue
            try:
                if len(line) == _LONGEST_LINE:
                    raise InputError(f"line {number} is over the limit of 64 MB.")
                found = json.loads(line.encode())
            except UnicodeError:
                raise InputError(f"line {number} is not UTF-8. Save the file as UTF-8.") from None
            except (ValueError, RecursionError) as error:
                if growing and not line.endswith("\n"):
                    return
                cause = (
                    f"at column {error.colno}"
                    if isinstance(error, json.JSONDecodeError)
                    else "too deep or too large"
                )
                raise InputError(f"line {number} is not valid JSON ({cause}).") from None
            if not isinstance(found, dict):
                raise InputError(f'line {number} is not an object like {{"content": "…"}}.')
            yield f"line {number}", found
    finally:
        if not file.closed:
            lines.detach()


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
