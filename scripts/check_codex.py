#!/usr/bin/env python3
"""Drive a real Codex CLI against a loopback model, in a throw-away HOME.

usage: check_codex.py PATH_TO_CODEX
"""

import json

from host_checks import Claims, Home, common, main
from loopback import Reply

SETTINGS = """
model = "m"
model_provider = "loopback"
check_for_update_on_startup = false
analytics = {{ enabled = false }}
features = {{ plugins = false, apps = false }}
model_providers.loopback = {{ name = "loopback", base_url = "{url}/v1", wire_api = "responses" }}
"""
# Nobody is there to review the hooks, and the only ones in this HOME are ours.
ASK = ["exec", "--dangerously-bypass-hook-trust"]


def check(home: Home) -> Claims:
    home.write(".codex/config.toml", SETTINGS.format(url=home.model.url))
    claims = common(
        home, "codex", ASK, Reply("Let me look.", "exec_command", {"cmd": "ls"}), ".codex"
    )
    script = home.path / ".codex/skills/memory-manager/scripts/memory_manager.py"
    home.memory("add", "--type", "long", "The kettle is blue")
    searching = Reply("On it.", "exec_command", {"cmd": f"python3 {script} search kettle"})
    roots = f"sandbox_workspace_write.writable_roots=[{json.dumps(home.memory('status')['dir'])}]"
    sandbox = ["-s", "workspace-write", "-c", "sandbox_workspace_write.exclude_slash_tmp=true"]
    request = home.turn(*ASK, *sandbox, "-c", roots, "Use your memory.", first=searching)
    output = json.loads(request)["input"][-1]["output"]
    return claims | {"the skill works in the sandbox, set as advised": "kettle is blue" in output}


if __name__ == "__main__":
    main(__doc__, check)
