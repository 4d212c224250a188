"""The user's own Claude Code as the LLM: one `claude -p` for each prompt."""

import json
import os
import re
import shutil
import signal
import subprocess
import tempfile
from collections.abc import Mapping
from contextlib import suppress

from tiermem.errors import (
    BusyError,
    CutShortError,
    NoSuchModelError,
    RefusedError,
    TooLongError,
    UnavailableError,
)
from tiermem.folder.endpoint import Endpoint
from tiermem.records import OWN_CALL

_OPTIONS = (
    *("-p", "--output-format", "json", "--tools", "", "--strict-mcp-config"),
    *("--disable-slash-commands", "--no-session-persistence"),
    *("--settings", '{"disableAllHooks": true}'),
)
_QUIET = ("CLAUDE_CODE_DISABLE_CLAUDE_MDS", "CLAUDE_CODE_DISABLE_AUTO_MEMORY", OWN_CALL)
# What the session that started our worker has set for its own children.
_INHERITED = r"CLAUDECODE|CLAUDE_(?:PROJECT_DIR|ENV_FILE|CODE_(?:ENTRYPOINT|S\w*_(?:ID|PORT)))"
_USUAL_PLACES = ("~/.local/bin", "~/.claude/local")
_QUOTA_PAUSE = 900


def complete(endpoint: Endpoint, system: str, prompt: str, environ: Mapping[str, str]) -> str:
    """With no tools, no hooks and no saved session."""
    places = [environ.get("PATH", ""), *map(os.path.expanduser, _USUAL_PLACES)]
    if not (program := shutil.which("claude", path=os.pathsep.join(places))):
        raise UnavailableError("Claude Code is not installed, or `claude` is not on the PATH")
    command = [program, *_OPTIONS, f"--model={endpoint.model}", f"--system-prompt={system}"]
    # It would read the file that a word such as @notes.txt names into the prompt.
    output = _run(endpoint, command, re.sub(r"(?<![A-Za-z0-9])@", "＠", prompt), environ)
    try:
        reply = json.loads(output)
        reply = dict(reply[-1] if isinstance(reply, list) else reply)  # a list if it is verbose
    except (ValueError, TypeError, IndexError):
        raise _failure(endpoint, output, None) from None
    text, reason = reply.get("result"), reply.get("stop_reason")
    if reply.get("is_error") or not isinstance(text, str):
        raise _failure(endpoint, str(text), reply.get("api_error_status"))
    if reason not in (None, "end_turn", "stop_sequence"):
        unfinished = CutShortError if reason == "max_tokens" else RefusedError
        raise unfinished(f"{endpoint!r} did not finish its reply")
    return text.replace("＠", "@")


def _run(endpoint: Endpoint, command: list[str], prompt: str, environ: Mapping[str, str]) -> str:
    kept = {name: value for name, value in environ.items() if not re.fullmatch(_INHERITED, name)}
    pipe = subprocess.PIPE
    with (
        tempfile.TemporaryDirectory() as empty,  # so that no project's settings apply
        subprocess.Popen(
            command,
            stdin=pipe,
            stdout=pipe,
            stderr=pipe,
            cwd=empty,
            env=kept | dict.fromkeys(_QUIET, "1"),
            encoding="utf-8",
            errors="replace",
            start_new_session=True,
        ) as process,
    ):
        try:
            output, errors = process.communicate(prompt, endpoint.timeout)
        except subprocess.TimeoutExpired:
            with suppress(OSError):
                os.killpg(process.pid, signal.SIGKILL)
            raise UnavailableError(f"{endpoint!r} did not answer in time") from None
    return output.strip() or errors


def _failure(endpoint: Endpoint, said: str, status: object) -> Exception:
    """None of its words get into ours, as they may quote the prompt."""
    said = said[:2000].lower()
    if status in (401, 403) or re.search("log ?in|api key|authenticat", said):
        return UnavailableError("Claude Code is not signed in. Run `claude`, and /login")
    if status == 429 or re.search("(?:usage|rate|your) limit|limit reached|credit", said):
        return BusyError("Claude Code's quota is used up for now", _QUOTA_PAUSE)
    if "too long" in said:
        return TooLongError(f"{endpoint!r} found the prompt too long")
    if status == 404 or "selected model" in said:
        return NoSuchModelError(
            f"Claude Code has no model {endpoint.model}. It offers haiku, sonnet and opus. "
            "Choose one with `init --llm claude-code --model NAME`"
        )
    if "unknown option" in said:
        return UnavailableError("This Claude Code is too old. Run `claude update`")
    return UnavailableError(f"{endpoint!r} failed. See whether `claude -p hello` works")
