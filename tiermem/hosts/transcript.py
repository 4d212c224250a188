"""Reads the end of a host's transcript.

A hook event may carry only the last block of a reply, and no tool calls.
"""

import json
import mmap
import os
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress

from tiermem.text.dialects import in_claudes_shape
from tiermem.text.transcript_lines import END, READERS, Line, squeezed
from tiermem.text.wrappers import is_automatic

_READ = 32 * 2**20  # bytes at a transcript's end
_LATE = 1.2  # seconds
_LONGEST_LINE = 2**21  # a longer one is a tool's output


def last_turns(host: str, path: object, count: int) -> list[Line]:
    """The transcript lines of the last `count` turns, oldest first."""
    lines = []
    for line in (in_claudes_shape(host, line) for line in backwards(path)):
        lines.append(line)
        said = READERS[host](line)
        count -= bool(said and said.is_prompt and not is_automatic(said.text[:1000]))
        if not count:
            break
    return lines[::-1]


def await_mark(path: object, mark: str) -> None:
    """Wait briefly until the transcript's last line contains `mark`. Some hosts write it late."""
    deadline = time.monotonic() + _LATE
    while time.monotonic() < deadline and mark not in str(next(backwards(path), "")):
        time.sleep(0.02)


def whole_reply(host: str, lines: Sequence[Line], given: str) -> str:
    """The full text of the last reply, joined from the transcript's blocks.

    `given` is the reply text in the hook event. It is used alone if the transcript is missing or
    out of date.
    """
    blocks: dict[object, str] = {}
    is_closed = False
    for number, said in enumerate(filter(None, map(READERS[host], reversed(lines)))):
        if said.is_prompt or (said.role == END and blocks):
            break
        is_closed = is_closed or said.role == END
        if said.role == "assistant" and said.text.strip():
            blocks.setdefault(said.id or number, said.text.strip())
    written = "\n\n".join(reversed(blocks.values()))
    if squeezed(written).endswith(squeezed(given)) and (given or not is_closed):
        return written or given
    if is_closed or squeezed(written) in squeezed(given):  # those were an earlier reply's
        return given
    return f"{written}\n\n{given}"


def backwards(path: object) -> Iterator[Line]:
    """A host that keeps no file gives a list of lines in place of its path."""
    if isinstance(path, list):
        yield from (line for line in reversed(path) if isinstance(line, dict))
    if not isinstance(path, str) or not os.path.isfile(path):
        return
    with (
        suppress(OSError, ValueError),
        open(path, "rb") as file,
        mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data,
    ):
        end = len(data)
        while end > max(0, len(data) - _READ):
            start = data.rfind(b"\n", 0, end - 1) + 1
            line = None
            with suppress(ValueError, RecursionError):
                line = json.loads(data[start:end]) if end - start < _LONGEST_LINE else None
            if isinstance(line, dict):
                yield line
            end = start
