"""A whole reply. A host's event may have only its last block; the transcript has the rest."""

import json
import mmap
import os
from collections.abc import Iterator
from contextlib import suppress

from tiermem.text import transcript_lines
from tiermem.text.transcript_lines import END, Said, squeezed

_READ = 32 * 2**20  # bytes at a transcript's end
_LONGEST_LINE = 2**21  # a longer one is a tool's output


def whole_reply(host: str, path: object, given: str) -> str:
    """`given` is what the event has. It stands alone if the transcript is missing or behind."""
    blocks: dict[object, str] = {}
    is_closed = False
    with suppress(OSError, ValueError):
        for number, said in enumerate(_backwards(host, path)):
            is_prompt = said.role == "user" and said.text.strip() and not said.is_mid_turn
            if is_prompt or (said.role == END and blocks):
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


def _backwards(host: str, path: object) -> Iterator[Said]:
    if not isinstance(path, str) or not os.path.isfile(path):
        return
    read = transcript_lines.READERS[host]
    with open(path, "rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        end = len(data)
        while end > max(0, len(data) - _READ):
            start = data.rfind(b"\n", 0, end - 1) + 1
            line = None
            with suppress(ValueError, RecursionError):
                line = json.loads(data[start:end]) if end - start < _LONGEST_LINE else None
            if isinstance(line, dict) and (said := read(line)):
                yield said
            end = start
