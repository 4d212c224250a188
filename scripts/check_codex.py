#!/usr/bin/env python3
"""Drive a real Codex CLI against a loopback model, in a throw-away HOME.

usage: check_codex.py PATH_TO_CODEX
"""

import json
import sys

from host_checks import LAUNCHER, SUBTASK, Claims, Home, at_work, common, delegating, main, sharing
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


def as_the_llm(home: Home) -> Claims:
    """With Codex's default model, to which its catalogue gives tools, and with an MCP server."""
    home.write("bin/.keep", ""), (home.path / "bin/codex").symlink_to(home.program)
    home.env["PATH"] = f"{home.path}/bin:{home.env['PATH']}"
    server = f"{{ command = {json.dumps(sys.executable)}, args = ['{LAUNCHER}', 'mcp'] }}"
    settings = SETTINGS.format(url=home.model.url).replace('model = "m"', "")
    settings = settings.replace("wire_api", "requires_openai_auth = true, wire_api")
    settings += f'developer_instructions = "CANARY"\nmcp_servers.memory = {server}\n'
    home.write(".codex/config.toml", f'chatgpt_base_url = "{home.model.url}"\n{settings}')
    home.env["CODEX_API_KEY"] = "a-key"
    home.model.reply = lambda _: Reply("They talked about a cat.")
    said, start = home.said(), len(home.model.requests)
    sessions = set((home.path / ".codex").rglob("rollout-*"))
    problem = home.memory("install", "codex", "--llm", "codex")["llm_problem"]
    summaries = home.memory("summary")["summaries"]
    home.memory("sync")
    requests, only_key = home.model.requests[start:], home.model.credentials[-1]
    home.write(".codex/auth.json", {"OPENAI_API_KEY": "a-login"})
    home.memory("install", "codex", "--llm", "codex", "--model", "gpt-6-luna")
    parts = [part for request in requests for part in (request, *request["input"])]
    return {
        "install finds it working": problem is None,
        "it writes the summaries": {s["content"] for s in summaries}
        == {"They talked about a cat."},
        "by our instructions": "You answer briefly" in json.dumps(requests[0]),
        "with no tools": bool(parts) and not any(part.get("tools") for part in parts),
        "and none of the settings' instructions": "CANARY" not in json.dumps(requests),
        "its prompts are no turns": home.said() == said,
        "and leave no session": set((home.path / ".codex").rglob("rollout-*")) == sessions,
        "a key alone is used": only_key == "Bearer a-key",
        "a login is preferred to it": home.model.credentials[-1] == "Bearer a-login",
        "--model counts": home.model.requests[-1]["model"] == "gpt-6-luna",
    }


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
    claims["the skill works in the sandbox, set as advised"] = "kettle is blue" in output
    claims |= at_work(
        home,
        ASK,
        lambda command: Reply("On it.", "exec_command", {"cmd": command}),
        lambda name: [*ASK, "resume", name],
    )
    claims |= sharing(home, ASK, "AGENTS.md")
    spawning = Reply("On it.", "multi_agent_v1.spawn_agent", {"message": SUBTASK})
    claims |= delegating(home, ASK, spawning, Reply("Waiting.", "exec_command", {"cmd": "sleep 8"}))
    return claims | as_the_llm(home)


if __name__ == "__main__":
    main(__doc__, check)
