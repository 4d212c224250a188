"""JSON Lines, and our own format: one memory a line."""

import json
from collections.abc import Iterable, Iterator
from typing import IO

from tiermem.errors import InputError
from tiermem.records import EXPORTED_FIELDS, Json
from tiermem.text import json_text
from tiermem.transfer.readers.items import Item, Items, OtherStore

_KNOWN = {*EXPORTED_FIELDS, "expires", "summarised", "keep_secrets", "noted"}
_WORKED_OUT = {"retention", "relevance", "excerpt", "due"}
_MOST_ON_A_LINE = 20
DAMAGED: Json = {"type": "(damaged)"}


def objects(file: IO[bytes], *, is_hosts: bool = False) -> Iterator[tuple[str, Json]]:
    """Each line's place and object.

    A host's processes may write over each other. Of such a line, the whole objects are taken, and
    DAMAGED stands for the rest.
    """
    for number, line in enumerate(iter(lambda: file.readline(json_text.LARGEST), b""), 1):
        if not line.decode("utf-8-sig", "replace").strip():
            continue
        try:
            found = [json_text.loads(line)]
        except json_text.LimitError as error:
            raise InputError(f"line {number} {error}.") from None
        except ValueError as error:
            if not is_hosts:
                raise InputError(f"line {number} is {_fault(error)}.") from None
            found = list(_run_together(line))
        for value in found:
            if not isinstance(value, dict) and not is_hosts:
                raise InputError(f'line {number} is not an object like {{"content": "…"}}.')
            yield f"line {number}", value if isinstance(value, dict) else DAMAGED


def _run_together(line: bytes) -> Iterator[object]:
    text, decoder = line.decode("utf-8-sig", "replace").strip("\0 \r\n"), json.JSONDecoder()
    for _ in range(_MOST_ON_A_LINE):
        try:
            value, end = decoder.raw_decode(text)
        except (ValueError, RecursionError):
            break
        yield value
        if not (text := text[end:].lstrip("\0 ")):
            return
    yield DAMAGED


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


def items(where: str, found: Json) -> Items:
    told = found.get("store")
    if isinstance(told, dict) and told.keys() & {"erased", "project_names"}:
        yield OtherStore(told)
        found = {key: value for key, value in found.items() if key != "store"}
        if not found:
            return
    yield Item(where, record(found))


def memories(lines: Iterable[tuple[str, Json]]) -> Items:
    return (item for where, found in lines for item in items(where, found))
