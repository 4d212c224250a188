"""The tool calls in a host's transcript. A call and its result stand on different lines."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from tiermem.text.transcript_lines import Line, items, part
from tiermem.text.wrappers import text_of

SHELLS = (
    "Bash",
    "PowerShell",
    "exec_command",
    "shell_command",
    "shell",
    "run_shell_command",
    "exec",
    "bash",
    "powershell",
)
DENIAL = "toolDenialKind"  # marks a refused call, on Claude Code's line or in Qwen's result
_EDITORS = r"(?i)edit|write(?!_stdin)|patch|replace|^create$|FileChange"
_ENDS = 20_000  # characters that are read at either end of an output
# Codex puts the status before the output, and Gemini, Qwen and Copilot after it.
_CODEX_STATUS = r'(?:Process exited with code|Exit code:|"exit_code":) ?(-?\d+)'
_LAST_STATUS = r"(?m)^Exit Code: -?[1-9]|with exit code -?[1-9]\d{0,3}>$"
_REFUSAL = (  # how Claude Code's refusals begin; its older versions set no DENIAL field
    r"<tool_use_error>|The user doesn't want|\[Request interrupted|Permission (?:for this|to use)"
    r"|PreToolUse:|.{0,80}requires (?:permission|approval)"
)


class Call(NamedTuple):
    id: str
    tool: str
    input: Line
    output: str = ""
    has_failed: bool = False
    timestamp: Any = None
    answers: Any = None  # the user's, if the host gives them apart from the output
    was_run: bool = True  # False if the user, a hook or the host refused to run it

    @property
    def command(self) -> str:
        """Empty unless a shell ran it."""
        given = self.input.get("command") or self.input.get("cmd") if self.tool in SHELLS else ""
        if isinstance(given, list):  # such as ["bash", "-lc", "make"]
            is_wrapped = len(given) == 3 and str(given[1]).startswith("-")
            given = given[2] if is_wrapped else " ".join(map(str, given))
        return given if isinstance(given, str) else ""

    @property
    def is_edit(self) -> bool:
        is_patch = self.command.startswith("apply_patch")
        return is_patch or bool(re.search(_EDITORS, self.tool) and "Todo" not in self.tool)


def ends(output: str) -> str:
    return output if len(output) <= 2 * _ENDS else f"{output[:_ENDS]}\n{output[-_ENDS:]}"


def tells_of_failure(output: str) -> bool:
    return re.search(_LAST_STATUS, output[-300:]) is not None


def as_object(given: Any) -> Line:
    """An object, or one that is spelled in JSON. Anything else is empty."""
    if isinstance(given, str):
        with suppress(ValueError, RecursionError):
            given = json.loads(given)
    return given if isinstance(given, dict) else {}


class Calls:
    """Takes a transcript's lines in order, and gives each call once it has its result."""

    def __init__(self, host: str) -> None:
        readers = {"codex": self._codex, "gemini": self._gemini, "openclaw": self._openclaw}
        self.read = readers.get(host, self._claude_code)
        self._waiting: dict[str, Call] = {}

    def _begin(self, id: Any, tool: Any, input: Any) -> None:
        self._waiting[str(id)] = Call(str(id), str(tool), as_object(input))

    def _end(
        self, id: Any, output: str, has_failed: Any, line: Line, **more: Any
    ) -> Iterator[Call]:
        if call := self._waiting.pop(str(id), None):
            yield Call(*call[:3], ends(output), bool(has_failed), line.get("timestamp"), **more)

    def _claude_code(self, line: Line) -> Iterator[Call]:
        answers = part(line, "toolUseResult").get("answers")
        for block in items(part(line, "message"), "content"):
            if block.get("type") == "tool_use":
                self._begin(block.get("id"), block.get("name"), block.get("input"))
            elif block.get("type") == "tool_result":
                id, output = block.get("tool_use_id"), text_of(block.get("content"))
                has_failed = block.get("is_error")
                is_refusal = line.get(DENIAL) or block.get(DENIAL) or re.match(_REFUSAL, output)
                was_run = not (has_failed and is_refusal)
                yield from self._end(id, output, has_failed, line, answers=answers, was_run=was_run)

    def _codex(self, line: Line) -> Iterator[Call]:
        payload = part(line, "payload")
        kind, item = payload.get("type"), part(payload, "item")
        if kind in ("function_call", "custom_tool_call"):
            self._begin(payload.get("call_id"), payload.get("name"), payload.get("arguments"))
        elif kind == "item_completed" and item.get("type") in ("CommandExecution", "FileChange"):
            tool = "shell" if item["type"] == "CommandExecution" else item["type"]
            self._begin(item.get("id"), tool, {"command": item.get("command")})
            output = text_of(item.get("aggregated_output"))
            yield from self._end(item.get("id"), output, item.get("exit_code"), line)
        elif kind in ("function_call_output", "custom_tool_call_output"):
            output, id = text_of(payload.get("output")), str(payload.get("call_id"))
            status = re.search(_CODEX_STATUS, output[:300] + output[-300:])
            if status or not (id in self._waiting and self._waiting[id].command):  # else it runs on
                output = text_of(as_object(output).get("output")) or output
                yield from self._end(id, output, status and status[1] != "0", line)

    def _gemini(self, line: Line) -> Iterator[Call]:
        for call in items(line, "toolCalls"):
            for result in items(call, "result")[:1]:
                response = part(part(result, "functionResponse"), "response")
                output = text_of(response.get("output") or response.get("error"))
                is_ok, has_error_code = call.get("status") == "success", tells_of_failure(output)
                has_failed, was_run = has_error_code or not is_ok, has_error_code or is_ok
                self._begin(call.get("id"), call.get("name"), call.get("args"))
                yield from self._end(call.get("id"), output, has_failed, call, was_run=was_run)

    def _openclaw(self, line: Line) -> Iterator[Call]:
        message = part(line, "message")
        for block in items(message, "content"):
            if block.get("type") == "toolCall":
                self._begin(block.get("id"), block.get("name"), block.get("arguments"))
        if message.get("role") == "toolResult":
            id, output = message.get("toolCallId"), text_of(message.get("content"))
            code = part(message, "details").get("exitCode")
            has_failed = message.get("isError") or code
            yield from self._end(id, output, has_failed, message, was_run=code is not None)
