#!/usr/bin/env python3
"""Drive a real Gemini CLI against a loopback model, in a throw-away HOME.

usage: check_gemini.py PATH_TO_GEMINI
"""

from host_checks import Claims, Home, at_work, common, main
from loopback import Reply

SETTINGS = {
    "security": {"auth": {"selectedType": "gemini-api-key"}},
    "privacy": {"usageStatisticsEnabled": False},
    "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
}


def check(home: Home) -> Claims:
    home.write(".gemini/settings.json", SETTINGS)
    home.env |= {"GEMINI_API_KEY": "dummy", "GOOGLE_GEMINI_BASE_URL": home.model.url}
    home.env["GEMINI_CLI_TRUST_WORKSPACE"] = "true"
    looking = Reply("Let me look.", "list_directory", {"dir_path": "."})
    ask = ["-m", "gemini-2.5-flash", "--allowed-tools", "run_shell_command", "-p"]
    return common(home, "gemini", ask, looking, ".gemini") | at_work(
        home,
        ask,
        lambda command: Reply("On it.", "run_shell_command", {"command": command}),
        lambda name: ["--resume", name, *ask],
    )


if __name__ == "__main__":
    main(__doc__, check)
