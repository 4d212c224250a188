#!/usr/bin/env python3
"""Drive a real OpenCode against a loopback model, in a throw-away HOME.

usage: check_opencode.py PATH_TO_OPENCODE
"""

from host_checks import SUBTASK, Claims, Home, at_work, common, delegating, main, sharing
from loopback import Reply

QUIET = "AUTOUPDATE MODELS_FETCH LSP_DOWNLOAD DEFAULT_PLUGINS SHARE".split()
ASK = ["run", "--title", "A check"]


def shell(command: str) -> Reply:
    return Reply("On it.", "bash", {"command": command, "description": "Run it"})


def check(home: Home) -> Claims:
    provider = {"npm": "@ai-sdk/openai-compatible", "models": {"m": {}}}
    provider["options"] = {"baseURL": f"{home.model.url}/v1"}
    home.write(
        ".config/opencode/opencode.json", {"model": "mock/m", "provider": {"mock": provider}}
    )
    home.env |= {f"OPENCODE_DISABLE_{name}": "1" for name in QUIET} | {"npm_config_offline": "true"}
    claims = common(home, "opencode", ASK, shell("ls"), None) | at_work(home, ASK, shell)
    task = {"description": "Look", "prompt": SUBTASK, "subagent_type": "general"}
    claims |= delegating(home, ASK, Reply("On it.", "task", task))
    return claims | sharing(home, ASK, "AGENTS.md")


if __name__ == "__main__":
    main(__doc__, check)
