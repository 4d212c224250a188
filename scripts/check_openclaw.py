#!/usr/bin/env python3
"""Drive a real OpenClaw against a loopback model, in a throw-away HOME. Takes a few minutes.

usage: check_openclaw.py PATH_TO_OPENCLAW
"""

import json

from host_checks import FACT, MIGRATE, QUESTION, Claims, Home, main
from loopback import Reply

SKILL = "python3 skills/memory-manager/scripts/memory_manager.py"


def settings(url: str) -> dict:
    model = {"id": "m", "name": "m", "contextWindow": 128000, "maxTokens": 1024}
    provider = {
        "baseUrl": f"{url}/v1",
        "apiKey": "x",
        "api": "openai-completions",
    }
    return {
        "update": {"checkOnStart": False, "auto": {"enabled": False}},
        "telemetry": {"enabled": False},
        "gateway": {"mode": "local", "bind": "loopback"},
        "discovery": {"mdns": {"mode": "off"}},
        "memory": {"search": {"provider": "none"}},
        "agents": {"defaults": {"model": {"primary": "mock/m"}, "skipBootstrap": True}},
        "models": {
            "mode": "replace",
            "catalogRefresh": {"enabled": False},
            "providers": {"mock": provider | {"models": [model]}},
        },
    }


def as_the_llm(home: Home) -> Claims:
    home.write("bin/.keep", ""), (home.path / "bin/openclaw").symlink_to(home.program)
    home.env["PATH"] = f"{home.path}/bin:{home.env['PATH']}"
    home.model.reply = lambda _: Reply("They talked about a cat.")
    said, start = home.said(), len(home.model.requests)
    problem = home.memory("install", "openclaw", "--llm", "openclaw")["llm_problem"]
    summaries = home.memory("summary")["summaries"]
    home.memory("sync")
    requests = home.model.requests[start:]
    kept = [path for path in (home.path / ".openclaw").rglob("*") if path.is_file()]
    return {
        "install finds its model working": problem is None,
        "it writes the summaries": {s["content"] for s in summaries}
        == {"They talked about a cat."},
        "with no tools": bool(requests) and not any(request.get("tools") for request in requests),
        "and our two messages alone": all(len(r["messages"]) == 2 for r in requests),
        "its prompts are no turns": home.said() == said,
        "and leave no session": not any(b"the word OK" in path.read_bytes() for path in kept),
    }


def failures(home: Home) -> Claims:
    home.write(".openclaw/workspace/migrate.sh", MIGRATE)
    for session, settings in (("f1", ["", "PGPORT=5544 "]), ("f2", [""])):
        calls = [Reply("On it.", "exec", {"command": f"{s}sh migrate.sh"}) for s in settings]
        home.model.reply = lambda _, calls=calls: calls.pop(0) if calls else Reply()
        home.run(home.program, "agent", "--local", "--session-id", session, "--message", "Migrate.")
    results = [m for m in home.model.requests[-1]["messages"] if m["role"] == "tool"]
    home.memory("import", str(home.path / ".openclaw/agents"))
    kept = home.memory("list", "--kind", "failure")["results"]
    return {
        "a failure draws its fix": "PGPORT=5544" in json.dumps(results),
        "and is kept once": sum("migrate" in record["content"] for record in kept) == 2,
    }


def check(home: Home) -> Claims:
    def turn(session: str, message: str, first: Reply | None = None) -> dict[str, str]:
        """The request's texts, by role."""
        ask = ["agent", "--local", "--session-id", session, "--message", message, "--json"]
        messages = json.loads(home.turn(*ask, first=first))["messages"]
        roles = ("system", "user", "tool")
        return {role: json.dumps([m for m in messages if m["role"] == role]) for role in roles}

    home.write(".openclaw/openclaw.json", settings(home.model.url))
    home.memory("install", "openclaw")
    home.memory("add", "--type", "core", "Always answer in one line.")
    first, second = turn("s1", FACT), turn("s2", QUESTION)
    using = Reply("On it.", "exec", {"command": f"{SKILL} search cat; {SKILL} list --user other"})
    third = turn("s2", "Use the skill", using)
    turns = [FACT, "Understood.", QUESTION, "Understood.", "Use the skill", "On it.\n\nUnderstood."]
    stored = home.said()
    home.memory("import", str(home.path / ".openclaw/agents"))
    return (
        {
            "the skill is listed": "memory-manager" in home.run(home.program, "skills", "list"),
            "core is in every turn's system context": all(
                "in one line" in request["system"] for request in (first, second, third)
            ),
            "a fact reaches the next session's request": "Mochi"
            in second["system"] + second["user"],
            "each turn is stored once, and the reply whole": stored == turns,
            "importing its transcripts adds nothing": home.said() == turns,
            "the skill's search finds it": "Mochi" in third["tool"],
            "the model cannot choose another user": "Leave out --user" in third["tool"],
            "no hook failed": home.memory("status")["hosts"]["openclaw"].keys() == {"last_call"},
        }
        | failures(home)
        | as_the_llm(home)
    )


if __name__ == "__main__":
    main(__doc__, check)
