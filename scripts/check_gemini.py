#!/usr/bin/env python3
"""Drive a real Gemini CLI against a loopback model, in a throw-away HOME.

usage: check_gemini.py PATH_TO_GEMINI
"""

from host_checks import Claims, Home, common, main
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
    return common(home, "gemini", ["-m", "gemini-2.5-flash", "-p"], looking, ".gemini")


if __name__ == "__main__":
    main(__doc__, check)
