"""Claude Code as our hooks see it, in a scratch home and with a clock of its own."""

import json
import os
import re
import struct
import subprocess
import sys
import tempfile
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path

from tiermem.models import downloads
from tiermem.text import tokens

PROGRAM = Path(__file__).resolve().parent.parent / "memory_manager.py"

# Every process loads this as its sitecustomize. The shift is mapped, so running ones see it change.
_CLOCK = """\
import mmap, os, time
with open(os.path.join(os.path.dirname(__file__), "shift"), "rb") as _file:
    _shift = memoryview(mmap.mmap(_file.fileno(), 8, access=mmap.ACCESS_READ)).cast("d")
_time, _time_ns = time.time, time.time_ns
time.time = lambda: _time() + _shift[0]
time.time_ns = lambda: _time_ns() + int(_shift[0] * 1e9)
"""
_NOT_INHERITED = re.compile(r"CLAUDE|MEMORY_MANAGER_|XDG_(DATA|CONFIG)_HOME$|.*_API_KEY$")
_OTHER_SHELLS = ("run_terminal_cmd", "PowerShell")  # other hosts' names for Bash


def download_models() -> None:
    """Call it before playing, so that no hook waits for a download."""
    tokens.load()
    if not downloads.model_folder(downloads.DEFAULT_MODEL):
        downloads.model(lambda *progress: print(*progress, file=sys.stderr))


@contextmanager
def scratch_host(settings: dict) -> Iterator["Host"]:
    """A host with the hooks installed. `settings` go under `memory` in config.yaml."""
    with tempfile.TemporaryDirectory() as home:
        host = Host(Path(home), settings)
        try:
            yield host
        finally:
            host.stop_worker()


class Host:
    """An event is a line of a person's file, with its `session`, `project` and `time`."""

    def __init__(self, home: Path, settings: dict) -> None:
        self._home, self.memory = home, home / "memory"
        self.memory.mkdir()
        (self.memory / "config.yaml").write_text(json.dumps({"memory": settings}))
        (home / "clock").mkdir()
        (home / "clock/sitecustomize.py").write_text(_CLOCK)
        (home / "clock/shift").write_bytes(bytes(8))
        caches = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
        self._environment = {
            "HF_HOME": str(caches / "huggingface"),
            **{name: value for name, value in os.environ.items() if not _NOT_INHERITED.match(name)},
            "HOME": str(home),
            "MEMORY_MANAGER_DIR": str(self.memory),
            "PYTHONPATH": str(home / "clock"),
            "TIKTOKEN_CACHE_DIR": os.path.abspath(tokens.cache_folder()),
        }
        self.command("install", "claude-code")
        self._hooks = json.loads((home / ".claude/settings.json").read_text("utf-8"))["hooks"]

    def set_clock(self, moment: str, seconds_later: float = 0) -> None:
        shift = datetime.fromisoformat(moment).timestamp() + seconds_later - time.time()
        with open(self._home / "clock/shift", "r+b") as file:
            file.write(struct.pack("d", shift))

    def command(self, *words: str, check: bool = True) -> str:
        """The output of one of our commands. Without `check`, a failure is only reported."""
        done = self._run([sys.executable, str(PROGRAM), *words], "", self._home)
        if done.returncode:
            problem = f"`{' '.join(words)}` failed: {done.stderr.strip()}"
            if check:
                raise RuntimeError(problem)
            print(problem, file=sys.stderr)
        return done.stdout

    def sync(self) -> None:
        """A job that fails, as on a model's bad reply, is part of what is measured."""
        self.command("sync", check=False)

    def stop_worker(self) -> None:
        self.command("worker", "stop", check=False)

    def start(self, event: dict) -> str:
        """Returns the brief. Before a startup, the worker finishes its work and stops."""
        self.set_clock(event["time"])
        if event["source"] == "startup":
            self.sync()
            self.stop_worker()
        brief = self._send("SessionStart", event, source=event["source"])
        if summary := event.get("compact_summary"):
            self._send("PostCompact", event, trigger="auto", compact_summary=summary)
        return brief

    def turn(self, event: dict) -> tuple[str, str]:
        """Returns what the model was shown with the prompt, and after its tool calls."""
        self.set_clock(event["time"])
        prompt, reply = event["prompt"], event["reply"]
        block = self._send("UserPromptSubmit", event, prompt=prompt) if prompt else ""
        self._transcribe(event, "user", prompt or "Continue from where you left off.")
        after_tools = [self._call_tool(event, tool) for tool in event.get("tools", [])]
        self._transcribe(event, "assistant", [{"type": "text", "text": reply}])
        self._send("Stop", event, last_assistant_message=reply)
        return block, "\n".join(filter(None, after_tools))

    def end(self, event: dict) -> None:
        self._send("SessionEnd", event, reason="other")

    def _call_tool(self, event: dict, tool: dict) -> str:
        name = "Bash" if tool["name"] in _OTHER_SHELLS else tool["name"]
        id, output = f"toolu_{uuid.uuid4().hex[:12]}", tool["output"]
        use = {"type": "tool_use", "id": id, "name": name, "input": tool["input"]}
        self._transcribe(event, "assistant", [use])
        call = {"tool_name": name, "tool_input": tool["input"], "tool_use_id": id}
        if tool["failed"]:
            shown = self._send(
                "PostToolUseFailure", event, error=output, is_interrupt=False, **call
            )
        else:
            response = {"stdout": output, "stderr": ""}
            shown = self._send("PostToolUse", event, tool_response=response, **call)
        result = {"type": "tool_result", "tool_use_id": id, "content": output}
        self._transcribe(event, "user", [result | {"is_error": tool["failed"]}])
        return shown

    def _send(self, name: str, event: dict, **fields: object) -> str:
        """What the hooks of that name give the model: nothing, if none is installed."""
        transcript, folder = self._transcript(event), self._working_folder(event)
        message = {
            "session_id": transcript.stem,
            "transcript_path": str(transcript),
            "cwd": str(folder),
            "hook_event_name": name,
        }
        shown = []
        for command in self._hook_commands(name, fields.get("tool_name")):
            done = self._run(command, json.dumps(message | fields), folder)
            sys.stderr.write(done.stderr)
            output = json.loads(done.stdout.strip() or "{}")
            shown.append(output.get("hookSpecificOutput", {}).get("additionalContext", ""))
        return "\n".join(filter(None, shown)).strip()

    def _hook_commands(self, name: str, tool: str | None) -> Iterator[list[str]]:
        for group in self._hooks.get(name, []):
            matcher = group.get("matcher") or "*"
            if tool is None or matcher == "*" or re.fullmatch(matcher, tool):
                for hook in group["hooks"]:
                    command = hook["command"]
                    yield [command, *hook["args"]] if "args" in hook else ["sh", "-c", command]

    def _run(self, command: list[str], given: str, folder: Path) -> subprocess.CompletedProcess:
        return subprocess.run(
            command,
            input=given,
            cwd=folder,
            env=self._environment,
            capture_output=True,
            encoding="utf-8",
        )

    def _working_folder(self, event: dict) -> Path:
        """A git repository, if the event has a project."""
        folder = self._home / "work" / (event["project"] or "desk")
        if not folder.exists():
            folder.mkdir(parents=True)
            if event["project"]:
                self._run(["git", "init", "-q"], "", folder).check_returncode()
        return folder

    def _transcript(self, event: dict) -> Path:
        return self._home / f"{uuid.uuid5(uuid.NAMESPACE_DNS, event['session'])}.jsonl"

    def _transcribe(self, event: dict, role: str, content: object) -> None:
        transcript = self._transcript(event)
        line = {
            "type": role,
            "uuid": str(uuid.uuid4()),
            "sessionId": transcript.stem,
            "timestamp": event["time"],
            "cwd": str(self._working_folder(event)),
            "message": {"role": role, "content": content},
        }
        with open(transcript, "a", encoding="utf-8") as file:
            print(json.dumps(line), file=file)
