"""Extracts failed commands, and what the user typed mid-turn, from a transcript."""

from collections.abc import Iterator
from typing import Any

from tiermem.text import failures, interjections
from tiermem.text.failures import Record, Step
from tiermem.text.tool_calls import Calls
from tiermem.text.transcript_lines import READERS, Line, Said


class ToolActivity:
    """Takes one session's lines in order. Hooks and importers both read them here."""

    def __init__(self, host: str) -> None:
        self._said, self._calls, self._queue = READERS[host], Calls(host), interjections.Queue()
        self._steps: dict[object, Step] = {}  # Gemini writes a call again with each later one
        self._turn = 0

    def read(self, line: Line) -> list[Said]:
        """Returns what the user has typed into the calls that end on this line."""
        said, typed = self._said(line), []
        self._turn += bool(said and said.is_prompt)
        self._queue.read(line, said)
        for call in self._calls.read(line):
            if (call.id, str(call.timestamp)) not in self._steps:
                typed.append(interjections.in_call(call))
                kept = call if call.command else call._replace(input={}, output="")
                self._steps[call.id, str(call.timestamp)] = Step(self._turn, kept)
        return [] if line.get("isSidechain") else list(filter(None, typed))

    def queued(self, *, is_over: bool) -> list[tuple[Said, Any]]:
        return self._queue.typed(is_over=is_over)

    def failures(self) -> Iterator[Record]:
        return failures.find(list(self._steps.values()))
