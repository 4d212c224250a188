#!/usr/bin/env python3
"""Drive a real Qwen Code against a loopback model, in a throw-away HOME.

usage: check_qwen.py PATH_TO_QWEN
"""

from host_checks import Claims, Home, at_work, common, main, sharing
from loopback import Reply

SETTINGS = {
    "security": {"auth": {"selectedType": "openai"}},
    "privacy": {"usageStatisticsEnabled": False},
    "general": {"enableAutoUpdate": False},
    "telemetry": {"enabled": False},
    "memory": {"enableManagedAutoMemory": False},
}
ASK = ["--approval-mode", "yolo", "-p"]  # nobody is there to ask, and the model is our script


def shell(command: str) -> Reply:
    return Reply("On it.", "run_shell_command", {"command": command})


def check(home: Home) -> Claims:
    home.write(".qwen/settings.json", SETTINGS)
    home.env |= {
        "OPENAI_BASE_URL": f"{home.model.url}/v1",
        "OPENAI_API_KEY": "x",
        "OPENAI_MODEL": "m",
    }
    claims = common(home, "qwen", ASK, shell("ls"), ".qwen/projects")
    claims |= at_work(home, ASK, shell, lambda name: ["--resume", name, *ASK])
    return claims | sharing(home, ASK, "QWEN.md")


if __name__ == "__main__":
    main(__doc__, check)
