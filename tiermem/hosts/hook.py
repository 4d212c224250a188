"""`hook HOST`, which never harms the agent's turn: it exits 0 by its deadline, whatever happens.

Claude Code erases the user's prompt on exit status 2, so not even argparse is used. Only the
standard library is loaded until the guard is in place.
"""

import json
import os
import sys
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import NoReturn

from tiermem.errors import InputError, describe
from tiermem.folder import host_calls, locating
from tiermem.folder.layout import Folder
from tiermem.records import HOSTS, OWN_CALL, Json
from tiermem.text import json_text

_DEADLINE = 3.0  # until the config has been read
_MARGIN = 0.25  # for starting Python and for recording the call
# These events fire after every command. Most commands succeed, so we exit early and import little.
_AFTER_ANY_COMMAND = ("PostToolUse", "postToolUse", "AfterTool")
_WITH_VALUE = ("--dir", "--agent", "--user", "--key-file")


def words(arguments: Sequence[str]) -> tuple[list[str], dict[str, str]]:
    """The plain words, and the common flags by their names in Python."""
    plain, options, rest = [], {}, list(arguments)
    while rest:
        name, equals, value = rest.pop(0).partition("=")
        if name in _WITH_VALUE:
            options[name[2:].replace("-", "_")] = value if equals or not rest else rest.pop(0)
        elif not name.startswith("-"):
            plain.append(name)
    return plain, options


def _standard_input() -> bytes:
    with open(0, "rb", closefd=False) as file:
        return file.read(json_text.LARGEST)


class Call:
    def __init__(self, arguments: Sequence[str]) -> None:
        plain, self._options = words(arguments)
        self.host = plain[1] if len(plain) > 1 else ""
        self._dir = self._options.pop("dir", None)
        self._is_plugin = self._is_spare = (
            "--plugin" in arguments
        )  # spare: do nothing if `install` has set up a hook too
        self.deadline = _DEADLINE
        self.output: Json | None = None
        self.masked: list[str] = []
        self.error: str | None = "It ran out of time; memory.hooks.deadline sets how much it has."

    def folder(self) -> Folder:
        return locating.locate(self._dir)

    def work(self) -> None:
        try:
            self.output, self.error = self.answer(_standard_input), None
        except ImportError as error:
            self.error = f"{error}. Install memory-manager again."
        except BaseException as error:
            self.error = describe(error)

    def answer(self, read: Callable[[], bytes]) -> Json | None:
        if self.host not in HOSTS:
            raise InputError(f"The host must be one of {', '.join(HOSTS)}.")
        from tiermem.folder.config import Config

        self.deadline = Config(self.folder())["hooks.deadline"]
        try:
            event = json_text.loads(read())
        except json_text.LimitError as error:
            raise InputError(f"Standard input {error}.") from None
        except ValueError:
            event = None
        if not isinstance(event, dict):
            raise InputError("Standard input is not a JSON object.")
        if self.host == "claude-code" and "conversation_id" in event:  # Cursor runs those hooks too
            self.host, self._is_spare = "cursor", True
        if event.get("hook_event_name") in _AFTER_ANY_COMMAND:
            from tiermem.hosts.commands import failed_command

            if not failed_command(self.host, event):
                return None
        from tiermem.hosts.turns import Turns

        turns = Turns(self.host, self.folder().path, self._dir, self._options, self.deadline / 4)
        self.masked = turns.masked
        if self.host == "openclaw":
            from tiermem.hosts import openclaw

            return openclaw.answer(event, turns)
        from tiermem.hosts import coding_agents
        from tiermem.hosts.agents import AGENTS

        agent = AGENTS[self.host]
        if self._is_spare and agent.is_installed(coding_agents.working_folder(event)):
            self.host = ""  # that hook does the work, and tells `status`
            return None
        agent = agent._replace(may_skip_start=agent.may_skip_start or self._is_plugin)
        return coding_agents.answer(agent, event, turns)


def run(arguments: Sequence[str]) -> NoReturn:
    try:
        if os.environ.get(OWN_CALL) or os.environ.get("MEMORY_MANAGER_OFF", "0") not in ("", "0"):
            os._exit(0)
        start, call = time.monotonic(), Call(arguments)
        thread = threading.Thread(target=call.work, daemon=True)
        thread.start()
        while thread.is_alive() and time.monotonic() - start < max(
            call.deadline - _MARGIN, call.deadline / 2
        ):
            thread.join(0.05)
        output, error = call.output, call.error
        with suppress(OSError):
            if output:
                sys.stdout.write(json.dumps(output) + "\n")
                sys.stdout.flush()
            for message in filter(None, (error, *call.masked[:1])):
                sys.stderr.write(f"memory-manager hook: {message!a}\n")
        if call.host in HOSTS:
            host_calls.record(call.folder(), call.host, error, bool(call.masked))
    finally:
        os._exit(0)
