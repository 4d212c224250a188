#!/usr/bin/env python3
"""Drive a real Copilot CLI against a loopback model, in a throw-away HOME.

usage: check_copilot.py PATH_TO_COPILOT
"""

from host_checks import Claims, Home, at_work, common, main, sharing
from loopback import Reply

ASK = ["--allow-tool", "shell", "-p"]


def shell(command: str) -> Reply:
    return Reply("On it.", "bash", {"command": command, "description": "Run it"})


def check(home: Home) -> Claims:
    home.env |= {"COPILOT_OFFLINE": "true", "COPILOT_AUTO_UPDATE": "false", "COPILOT_MODEL": "m"}
    home.env["COPILOT_PROVIDER_BASE_URL"] = f"{home.model.url}/v1"
    claims = common(home, "copilot", ASK, shell("ls"), ".copilot/session-state")
    claims |= at_work(home, ASK, shell, lambda name: [f"--resume={name}", *ASK])
    return claims | sharing(home, ASK, "AGENTS.md")


if __name__ == "__main__":
    main(__doc__, check)
