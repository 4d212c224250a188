"""Commands that put memory before an agent's host, an MCP client or a browser."""

import json
import os
import sys
from contextlib import suppress

from tiermem.cli import flags
from tiermem.cli.command import Call, UsageError, command, flag, switch
from tiermem.cli.folder import LLM_FLAGS, try_chosen_llm
from tiermem.errors import ConfigError, needing_extra
from tiermem.folder.config import Config
from tiermem.folder.layout import Folder
from tiermem.manager import MemoryManager
from tiermem.records import HOSTS
from tiermem.system import files

_HOST = flag("host", choices=HOSTS, metavar="HOST", help=", ".join(HOSTS))
_CAPTURED = (
    "Every prompt and reply is stored there, and each failed command with its error line. Other "
    "tool output and text inside <private>…</private> are not, and passwords and keys are masked."
)
_QUESTION = """\
Which model should write notes and summaries? One is recommended. It reads your conversations in
the background, about one call for 8 turns. Without one, only what you say outright becomes a note.
  claude-code  your Claude Code: spends its login's quota, or else its API key
  codex        your Codex: spends its login's quota, or else its API key
  openclaw     your OpenClaw's default model: spends the login or key that it has for that
  zhipu        Zhipu's GLM: spends your key in ZAI_API_KEY
  ollama       Ollama on this machine: spends nothing
  a URL        an OpenAI-compatible endpoint: spends the key that you name
  none         no model: spends nothing
Type one of these, or press Enter for none: """


def _ask_for_llm() -> tuple[str | None, str | None, str | None]:
    """The values of --llm, --model and --key-env."""
    with suppress(EOFError):
        if "://" not in (choice := input(_QUESTION).strip()):
            return choice or None, None, None
        return choice, input("Its model: ").strip(), input("Its key's variable, if any: ").strip()
    return None, None, None


@command(
    "install",
    "install claude-code",
    _HOST,
    switch("--project", "only for the project in this folder; not for OpenClaw"),
    switch("--uninstall", "take the skill and the hooks out again; the memories stay"),
    *LLM_FLAGS,
    flags.DRY_RUN,
)
def install_host(call: Call) -> None:
    """Make an agent remember every turn, and recall before each answer."""
    from tiermem.folder import config_file, host_calls
    from tiermem.hosts import install
    from tiermem.hosts.agents import AGENTS
    from tiermem.worker.status import GET_A_MODEL, where_text_goes

    args, options = call.args, call.given("agent", "user", "key_file")
    if args.project and args.host == "openclaw":
        raise UsageError("--project is for the coding agents, and not for openclaw.")
    if config_file.llm_settings(args.llm, args.model, args.key_env) and args.uninstall:
        raise UsageError("--llm does not go with --uninstall.")
    if args.host == "openclaw":
        host: install.Host = install.OpenClaw(options)
    else:
        host = install.CodingAgent(AGENTS[args.host], options, args.project)
    folder = install.choose_folder(host, args.dir)
    args.dir = options["dir"] = folder.path
    if args.key_file:
        options["key_file"] = os.path.abspath(args.key_file)
    is_undecided = not (args.llm or args.uninstall or Config(Folder(folder.path)).named_llm())
    has_terminal = sys.stdin and sys.stdin.isatty() and sys.stdout.isatty()
    if is_undecided and has_terminal and not (args.json or args.dry_run):
        args.llm, args.model, args.key_env = _ask_for_llm()
    if is_installing := not (args.dry_run or args.uninstall):
        MemoryManager.init(**call.given("dir", "llm", "model", "key_env"), **call.options()).close()
    result = install.apply(host, remove=args.uninstall, dry_run=args.dry_run)
    # Only now, as OpenClaw's model is reached through the plug-in.
    result["llm_problem"], verdict = try_chosen_llm(call) if is_installing else (None, [])
    record = host_calls.path(folder, host.name)
    if args.uninstall and not args.dry_run:
        files.remove(record)
    elif not args.dry_run and not os.path.exists(record):
        files.write_text(record, json.dumps({"last_call": None}))

    verb = "Would change" if args.dry_run else "Changed"
    lines = [f"{verb} {path}" for path in result["changed"]] or ["No file needs changing."]
    lines += [f"The earlier settings are in {result['backup']}"] * bool(result["backup"])
    if args.uninstall:
        notes = ["The memories stay where they are."]
    else:
        goes_to = where_text_goes(Config(Folder(folder.path)))
        notes = [f"Memory folder: {folder.path}", _CAPTURED, goes_to, *verdict, *host.advice()]
        notes += [GET_A_MODEL] if is_undecided and not args.llm else []
    if by_hand := result["by_hand"]:
        action = "Remove this from" if args.uninstall else "Merge this into"
        notes += [
            f"{action} {by_hand['file']}:",
            *json.dumps(by_hand["settings"], indent=2).splitlines(),
        ]
    call.show(result | {"dir": folder.path, "notes": notes}, lines + notes)
    if by_hand:
        then = " Then run this again." if args.uninstall else ""
        raise ConfigError(
            f"{by_hand['file']} was left alone, as {by_hand['reason']}. Edit it as shown.{then}"
        )


@command("hook", "hook claude-code < event.json", _HOST)
def hook(call: Call) -> None:
    """Handle one event of a host, read from standard input. `install` wires this."""
    from tiermem.hosts.hook import run

    run(sys.argv[1:])


@command(
    "mcp",
    "mcp --agent desktop",
    switch("--http", "serve Streamable HTTP on 127.0.0.1, with a token"),
    flag("--port", type=int, metavar="N", help="for --http (default: the last one, if free)"),
)
def mcp(call: Call) -> None:
    """Serve this agent's memory to an MCP client, over standard input and output or HTTP."""
    if call.args.port is not None and not call.args.http:
        raise UsageError("--port goes with --http.")
    with needing_extra("mcp"):
        from tiermem.hosts import mcp_http
        from tiermem.hosts.mcp_server import build

    if not call.args.http:
        return build(call.opener()).run()

    def announce(url: str, token: str) -> None:
        lines = [
            f"Serving {url} (Ctrl-C stops it)",
            f"Send the header Authorization: Bearer {token}",
        ]
        call.show({"url": url, "token": token}, lines)
        sys.stdout.flush()

    server = build(call.opener(), has_folder=False)
    mcp_http.serve(server, Folder(call.memory.dir), call.memory.scope, call.args.port, announce)


@command(
    "serve",
    "serve --port 8765",
    flag("--port", type=int, metavar="N", help="on 127.0.0.1 (default: the last one, if free)"),
)
def serve(call: Call) -> None:
    """Open a local page to search, browse and correct memories, with a JSON API."""
    with needing_extra("web"):
        from tiermem.web import app

    def announce(url: str) -> None:
        call.show({"url": url}, f"Open {url} (Ctrl-C stops it)")
        sys.stdout.flush()

    app.serve(call.opener(), Folder(call.memory.dir), call.args.port, announce)
