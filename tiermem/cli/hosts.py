"""Commands that put memory before an agent's host, an MCP client or a browser."""

import json
import os
import sys

from tiermem.cli import flags
from tiermem.cli.command import Call, UsageError, command, flag, switch
from tiermem.errors import ConfigError, needing_extra
from tiermem.folder.config import Config
from tiermem.folder.layout import Folder
from tiermem.folder.locating import named
from tiermem.manager import MemoryManager
from tiermem.records import HOSTS
from tiermem.system import files

_HOST = flag("host", choices=HOSTS, metavar="HOST", help=", ".join(HOSTS))
_CAPTURED = (
    "Every prompt and reply is stored there. Tool output, heartbeats and text inside "
    "<private>…</private> are not, and passwords and keys are masked."
)


@command(
    "install",
    "install claude-code",
    _HOST,
    switch("--project", "only for the project in this folder; not for OpenClaw"),
    switch("--uninstall", "take the skill and the hooks out again; the memories stay"),
    flags.DRY_RUN,
)
def install_host(call: Call) -> None:
    """Make an agent remember every turn, and recall before each answer."""
    from tiermem.folder import host_calls
    from tiermem.hosts import install
    from tiermem.hosts.coding_agents import AGENTS
    from tiermem.worker.status import where_text_goes

    args, options = call.args, call.given("agent", "user", "key_file")
    if args.project and args.host == "openclaw":
        raise UsageError("--project is for claude-code, codex and gemini.")
    host = (
        install.OpenClaw(options)
        if args.host == "openclaw"
        else install.CodingAgent(AGENTS[args.host], options, args.project)
    )
    folder = named(args.dir) or install.default_folder(host)
    options["dir"] = folder.path
    if args.key_file:
        options["key_file"] = os.path.abspath(args.key_file)
    if not (args.dry_run or args.uninstall):
        MemoryManager.init(folder.path, **call.options()).close()
    result = install.apply(host, remove=args.uninstall, dry_run=args.dry_run)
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
        notes = [f"Memory folder: {folder.path}", _CAPTURED, goes_to, *host.advice()]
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


@command("mcp", "mcp --agent desktop")
def mcp(call: Call) -> None:
    """Serve this agent's memory to an MCP client over standard input and output."""
    with needing_extra("mcp"):
        from tiermem.hosts.mcp_server import build

    build(call.opener()).run()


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
