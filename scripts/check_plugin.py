#!/usr/bin/env python3
"""Install this checkout as a plug-in in a real Claude Code or Codex, in a throw-away HOME.

It downloads the dependencies, which takes some minutes.

usage: check_plugin.py PATH_TO_CLAUDE_OR_CODEX
"""

import json
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import check_claude_code
import check_codex
from host_checks import LAUNCHER, RULE, Claims, Home, main
from loopback import Reply

NAME = "memory-manager@memory-manager"
FOR_DOWNLOADS = ("PIP_", "UV_", "SSL_", "REQUESTS_")


def clone(home: Home) -> Path:
    """The files that git tracks, as they are now."""
    root, copy = LAUNCHER.parent, home.path / "marketplace"
    listed = subprocess.check_output(["git", "ls-files", "-co", "--exclude-standard"], cwd=root)
    for name in listed.decode().splitlines():
        (copy / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(root / name, copy / name)
    return copy


def wait_for_set_up(home: Home) -> None:
    own, deadline = home.path / ".local/share/memory-manager/plugin", time.monotonic() + 900
    while not any(own.glob("environment-*/ready")) or any((own / "waiting").iterdir()):
        if time.monotonic() > deadline or "Failed" in (own / "log").read_text():
            sys.exit((own / "log").read_text())
        time.sleep(2)


def check(home: Home) -> Claims:
    # The Python that runs this has the dependencies, so the host must not find it.
    places = home.env["PATH"].split(os.pathsep)
    home.env["PATH"] = os.pathsep.join(p for p in places if not p.startswith(sys.prefix))
    home.env |= {k: v for k, v in os.environ.items() if k.startswith(FOR_DOWNLOADS)}
    source, is_codex = clone(home), "codex" in os.path.basename(home.program)
    if is_codex:
        settings = check_codex.SETTINGS.format(url=home.model.url)
        home.write(".codex/config.toml", settings.replace("plugins = false", "plugins = true"))
        host, ask, adding = "codex", check_codex.ASK, "add"
    else:
        home.env |= {"ANTHROPIC_API_KEY": "dummy", "ANTHROPIC_BASE_URL": home.model.url}
        home.env |= dict.fromkeys(check_claude_code.QUIET, "1")
        host, ask, adding = "claude-code", ["-p"], "install"
        home.run(home.program, "plugin", "validate", str(source))
    home.run(home.program, "plugin", "marketplace", "add", str(source))
    home.run(home.program, "plugin", adding, NAME)
    first = home.turn(*ask, RULE)
    was_ready = any(home.path.rglob("environment-*/ready"))
    wait_for_set_up(home)
    second = home.turn(*ask, "Add a test.")
    script = min(home.path.glob(".*/plugins/cache/**/scripts/memory_manager.py"))
    found = home.run("python3", str(script), "search", "pnpm")

    for manifest in source.glob(".*-plugin/plugin.json"):
        manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"version": "99.0.0"}))
    home.run(home.program, "plugin", *(["add"] if is_codex else ["update"]), NAME)
    is_updated = any(home.path.glob(".*/plugins/cache/*/*/99.0.0"))
    third = home.turn(*ask, "Add another.")
    home.memory("install", host)
    fourth = home.turn(*ask, "And a third.")
    prompts = [RULE, "Add a test.", "Add another.", "And a third."]
    return {
        "the first turn does not wait for the set-up": not was_ready and "<memory>" not in first,
        "its rule opens the next session": "always use pnpm" in second,
        "the skill is offered, and finds it": "memory-manager" in first and "pnpm" in found,
        "it works at once after an update": is_updated and "always use pnpm" in third,
        "beside an install, the brief comes once": fourth.count("always use pnpm") == 1,
        "and each turn is stored once": home.said()
        == [x for p in prompts for x in (p, Reply().text)],
        "the memories are outside the host's folders": "/.local/" in home.memory("status")["dir"],
    }


if __name__ == "__main__":
    main(__doc__, check)
