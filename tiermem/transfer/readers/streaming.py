"""A JSON document's entries one at a time, so that a large export never is in memory whole."""

import codecs
from collections.abc import Iterator
from typing import IO, Any

import ijson

from tiermem.errors import InputError
from tiermem.text import json_text

LISTS = ("messages", "results")  # the keys under which an object may hold its entries
_STEPS = {"start_map": 1, "start_array": 1, "end_map": -1, "end_array": -1}
_CHUNK = 2**16


class _Reader:
    """Counts the bytes of the entry under way, and of the value under way."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file, self._decoder = file, codecs.getincrementaldecoder("utf-8")()
        self.in_entry = self.in_value = 0

    def read(self, size: int = -1) -> bytes:
        if self.in_entry >= json_text.LARGEST:
            raise json_text.LimitError(json_text.TOO_LARGE)
        # The parser scans an unfinished string from its start with each chunk, so chunks grow.
        room = json_text.LARGEST - self.in_entry
        data = self._file.read(min(max(_CHUNK, self.in_value), room)) if size else b""
        self._decoder.decode(data)  # or the parser would call other encodings bad JSON
        self.in_entry += len(data)
        self.in_value += len(data)
        return data


class _Parser:
    def __init__(self, file: IO[bytes], lists: tuple[str, ...]) -> None:
        self._reader, self._lists = _Reader(file), lists
        self._events = ijson.basic_parse(self._reader, use_float=True)

    def entries(self) -> Iterator[Any]:
        first = next(self._events)
        if first[0] == "start_array":
            yield from self._items()
        elif first[0] == "start_map":
            yield from self._object()
        else:
            yield first[1]
        next(self._events, None)  # fails if anything follows

    def _items(self) -> Iterator[Any]:
        while (event := next(self._events))[0] != "end_array":
            yield self._value(event)
            self._reader.in_entry = 0

    def _object(self) -> Iterator[Any]:
        """The entries in its list, or else the object itself."""
        whole, has_list = {}, False
        while (key := next(self._events))[0] != "end_map":
            event = next(self._events)
            if key[1] in self._lists and event[0] == "start_array" and not has_list:
                has_list = True
                yield from self._items()
            else:
                whole[key[1]] = self._value(event)
        if not has_list:
            yield whole

    def _value(self, event: tuple[str, Any]) -> Any:
        builder, depth = ijson.ObjectBuilder(), 0
        for _ in range(json_text.MOST_VALUES):
            builder.event(*event)
            self._reader.in_value = 0
            depth += _STEPS.get(event[0], 0)
            if not depth:
                return builder.value
            if depth > json_text.DEEPEST:
                raise json_text.LimitError(json_text.TOO_DEEP)
            event = next(self._events)
        raise json_text.LimitError(json_text.TOO_MANY)


def entries(file: IO[bytes], lists: tuple[str, ...] = LISTS) -> Iterator[tuple[str, Any]]:
    """Each entry with its place."""
    file.seek(0)
    if file.read(3) != codecs.BOM_UTF8:
        file.seek(0)
    number = 0
    try:
        for number, entry in enumerate(_Parser(file, lists).entries(), 1):
            yield f"entry {number}", entry
    except json_text.LimitError as error:
        raise InputError(f"entry {number + 1} {error}.") from None
    except (ijson.JSONError, ValueError) as error:
        cause = "not UTF-8" if isinstance(error, UnicodeError) else "not valid JSON, or cut short"
        raise InputError(f"it is {cause} at entry {number + 1}.") from None
