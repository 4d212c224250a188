"""The user's own Claude Code, Codex or OpenClaw as the LLM, with no tools, hooks or session."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from threading import get_ident

from tiermem import errors
from tiermem.folder.endpoint import PROGRAMS, Endpoint
from tiermem.records import OWN_CALL

_CLAUDE_OPTIONS = (
    *("-p", "--output-format", "json", "--tools", "", "--strict-mcp-config", "--safe-mode"),
    *("--disable-slash-commands", "--no-session-persistence", "--effort", "low"),
    *("--settings", '{"disableAllHooks": true, "language": "", "outputStyle": "default"}'),
)
_CODEX_OPTIONS = ("exec", "--json", "--ephemeral", "--skip-git-repo-check", "-s", "read-only")
_CODEX_FEATURES_OFF = """shell_tool unified_exec multi_agent multi_agent_v2 goals view_image hooks
    sleep_tool apps plugins image_generation memories code_mode code_mode_only""".split()
_CODEX_SETTINGS = """web_search="disabled" agents.enabled=false notify=[] project_doc_max_bytes=0
    tools.experimental_request_user_input.enabled=false skills.include_instructions=false
    include_permissions_instructions=false include_environment_context=false
    developer_instructions="" model_reasoning_effort="low"
    model_instructions_file={folder}/system.md model_catalog_json={folder}/models.json""".split()
_NO_TOOLS = {"tool_mode": None, "apply_patch_tool_type": None, "experimental_supported_tools": ()}
_QUIET = ("CLAUDE_CODE_DISABLE_CLAUDE_MDS", "CLAUDE_CODE_DISABLE_AUTO_MEMORY", OWN_CALL)
# What the session that started our worker has set for its own children.
_INHERITED = r"CLAUDECODE|CLAUDE_(PROJECT_DIR|ENV_FILE|CODE_(ENTRYPOINT|EFFORT\w+|S\w*_(ID|PORT)))"
_USUAL_PLACES = ("~/.local/bin", "~/.claude/local")
_QUOTA_PAUSE = 900

_running: dict[int, int] = {}  # the process for which each thread waits


def complete(endpoint: Endpoint, system: str, prompt: str, environ: Mapping[str, str]) -> str:
    ask = {"claude-code": _claude_code, "codex": _codex, "openclaw": _openclaw}[endpoint.url]
    with tempfile.TemporaryDirectory() as empty:  # so that no project's settings apply
        return ask(_Call(endpoint, environ, empty), system, prompt)


def end_call(thread: int) -> None:
    """Kill the program for which that thread waits, with its children."""
    with suppress(KeyError, OSError):
        if sys.platform == "win32":
            subprocess.run(
                ["taskkill", "/F", "/T", "/PID", str(_running[thread])], capture_output=True
            )
        else:
            os.killpg(_running[thread], signal.SIGKILL)


class _Call:
    """The runs of a program that one prompt needs. They share the endpoint's timeout."""

    def __init__(self, endpoint: Endpoint, environ: Mapping[str, str], folder: str) -> None:
        self.endpoint, self.folder, self.program = endpoint, folder, PROGRAMS[endpoint.url]
        self.deadline = time.monotonic() + endpoint.timeout
        self.environ = {k: v for k, v in environ.items() if not re.fullmatch(_INHERITED, k)}

    def run(self, *arguments: str, stdin: str = "") -> subprocess.CompletedProcess[str]:
        name, command, _ = self.program
        places = [self.environ.get("PATH", ""), *map(os.path.expanduser, _USUAL_PLACES)]
        if not (path := shutil.which(command, path=os.pathsep.join(places))):
            raise errors.UnavailableError(f"{name}'s `{command}` is not on the PATH")
        with subprocess.Popen(
            [path, *arguments],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            cwd=self.folder,
            env=self.environ | dict.fromkeys(_QUIET, "1"),
            encoding="utf-8",
            errors="replace",
            start_new_session=True,
        ) as process:
            _running[get_ident()] = process.pid
            try:
                output = process.communicate(stdin, self.deadline - time.monotonic())
            except subprocess.TimeoutExpired:
                end_call(get_ident())
                raise errors.UnavailableError(f"{self.endpoint!r} did not answer in time") from None
            finally:
                del _running[get_ident()]
        return subprocess.CompletedProcess(path, process.returncode, *output)

    def output(self, *arguments: str, stdin: str = "") -> str:
        if (done := self.run(*arguments, stdin=stdin)).returncode:
            raise self.failure(done.stderr)
        return done.stdout

    def prefer_login(self, key_name: str, *login_check: str) -> None:
        """Left to itself, the program bills a key in the environment even if it has a login."""
        if (key := self.environ.pop(key_name, None)) and self.run(*login_check).returncode:
            self.environ[key_name] = key

    def failure(self, said: str) -> Exception:
        """Map the program's error output to our own error.

        The output is never included, as it may quote the prompt.
        """
        said, (name, command, sign_in) = said[-2000:].lower(), self.program
        if re.search(r"unknown option|not know the command|unexpected argument|unrecognized", said):
            return errors.UnavailableError(f"{name} refused our call. Update it, and run `install`")
        if re.search(r"\b40[13]\b|log ?in|sign ?in|api key|authenticat", said):
            return errors.UnavailableError(f"{name} is not signed in. Run `{command} {sign_in}`")
        if re.search(r"\b429\b|(?:usage|rate|your) limit|limit reached|credit|quota", said):
            return errors.BusyError(f"{name}'s quota is used up for now", _QUOTA_PAUSE)
        if re.search("too long|context.(?:window|length)", said):
            return errors.TooLongError(f"{self.endpoint!r} found the prompt too long")
        if re.search(
            r"\b404\b|(?:selected|unknown) model|model.{0,99}not.(?:found|supported)", said
        ):
            return errors.NoSuchModelError(f"{name} has no such model. Name another with --model")
        return errors.UnavailableError(f"{self.endpoint!r} failed. See whether `{command}` works")


def _claude_code(call: _Call, system: str, prompt: str) -> str:
    if not call.environ.get("ANTHROPIC_BASE_URL"):  # a gateway needs its key, and not the login
        call.prefer_login("ANTHROPIC_API_KEY", "auth", "status")
    options = [*_CLAUDE_OPTIONS, f"--model={call.endpoint.model}", f"--system-prompt={system}"]
    # It would read the file that a word such as @notes.txt names into the prompt.
    done = call.run(*options, stdin=re.sub(r"(?<![A-Za-z0-9])@", "＠", prompt))
    if not done.stdout.lstrip().startswith(("{", "[")):
        raise call.failure(done.stdout + done.stderr)
    reply = json.loads(done.stdout)
    reply = reply[-1] if isinstance(reply, list) else reply  # a list if it is verbose
    text, reason = reply.get("result"), reply.get("stop_reason")
    if done.returncode or reply.get("is_error") or not isinstance(text, str):
        said = f"{text} {reply.get('api_error_status')}" if reply.get("is_error") else done.stderr
        raise call.failure(said)
    if reason not in (None, "end_turn", "stop_sequence"):
        unfinished = errors.CutShortError if reason == "max_tokens" else errors.RefusedError
        raise unfinished(f"{call.endpoint!r} did not finish its reply")
    return text.replace("＠", "@")


def _codex(call: _Call, system: str, prompt: str) -> str:
    call.prefer_login("CODEX_API_KEY", "login", "status")
    # No switch removes the tools that its catalogue gives a model, or all MCP servers at once.
    models = [model | _NO_TOOLS for model in json.loads(call.output("debug", "models"))["models"]]
    features = [f"--config=features.{name}=false" for name in _CODEX_FEATURES_OFF]
    servers = json.loads(call.output("mcp", "list", "--json", *features))
    servers_off = ",".join(f"{json.dumps(server['name'])}={{enabled=false}}" for server in servers)
    Path(call.folder, "system.md").write_text(system, "utf-8")
    Path(call.folder, "models.json").write_text(json.dumps({"models": models}), "utf-8")
    settings = [f"--config={pair.format(folder=call.folder)}" for pair in _CODEX_SETTINGS]
    options = [*_CODEX_OPTIONS, *features, *settings, f"--config=mcp_servers={{{servers_off}}}"]
    if call.endpoint.model:
        options.append(f"--model={call.endpoint.model}")
    done = call.run(*options, "-", stdin=prompt)
    events = [json.loads(line) for line in done.stdout.split("\n") if line.startswith("{")]
    if done.returncode or events[-1]["type"] != "turn.completed":
        raise call.failure(str(events[-1].get("error")) if events else done.stderr)
    items = [event["item"] for event in events if event["type"] == "item.completed"]
    return next((item["text"] for item in reversed(items) if item["type"] == "agent_message"), "")


def _openclaw(call: _Call, system: str, prompt: str) -> str:
    """Through the command that our plug-in adds. OpenClaw may log other lines around its reply."""
    request = json.dumps({"system": system, "prompt": prompt})
    output = call.output("memory-manager-complete", stdin=request)
    return str(json.loads(re.findall(r'(?m)^\{"text":.*', output)[-1])["text"])
