"""What a worker can be asked, and how that travels over its socket.

A request is one line of JSON: a method's name and its arguments. The answer is any number of lines
with a `notice`, `progress` or nothing, then one with the `result` or an `error`.
"""

import json
from collections.abc import Mapping
from typing import Any, NamedTuple

from tiermem.recall.request import Block, ContextRequest, Search
from tiermem.records import Filter, Memory, Notify, Progress, Scope

PULSE_SECONDS = 0.25  # a worker sends a line this often while it works on a request

# Each request is the name of the method that answers it.
SEARCHING = ("search", "context", "profile", "on_topic")  # of searching.Searching
BLOCKING = ("summary", "sync", "reindex")  # of blocking.BlockingRequests
OTHERS = ("wake", "count_tokens", "record", "fixes", "find_concepts")  # of engine.Engine

OnTopic = tuple[list[Memory], list[Memory]]  # what is on it, and what may be


class Caller(NamedTuple):
    scope: Scope
    now: float
    chosen: bool  # whether it named the folder
    key: str | None
    environ: Mapping[str, str]
    notify: Notify = lambda _: None
    progress: Progress = lambda *_: None


_SEQUENCES = (list, tuple)
_RECORDS: dict[str, Any] = {
    record.__name__: record
    for record in (Block, Caller, ContextRequest, Filter, Memory, Scope, Search)
}


def encode(**message: Any) -> bytes:
    return json.dumps({key: _packed(value) for key, value in message.items()}).encode() + b"\n"


def decode(line: bytes) -> dict[str, Any]:
    return {key: _unpacked(value) for key, value in json.loads(line).items()}


def _packed(value: Any) -> Any:
    """Encode a list or tuple as [type name, *items]. Callbacks are not sent."""
    if isinstance(value, _SEQUENCES):
        items = [_packed(x) if isinstance(x, _SEQUENCES) else x for x in value if not callable(x)]
        return [type(value).__name__, *items]
    return value


def _unpacked(value: Any) -> Any:
    if not isinstance(value, list):
        return value
    name, items = value[0], [_unpacked(x) if type(x) is list else x for x in value[1:]]
    if name in _RECORDS:
        return _RECORDS[name](*items)
    return tuple(items) if name == "tuple" else items
