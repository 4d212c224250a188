#!/usr/bin/env python3
"""Drive a real Claude Code against a loopback model, in a throw-away HOME.

usage: check_claude_code.py PATH_TO_CLAUDE
"""

import json
import time

from host_checks import QUESTION, SUBTASK, Claims, Home, at_work, common, delegating, main, sharing
from loopback import Reply

QUIET = """CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC DISABLE_TELEMETRY DISABLE_ERROR_REPORTING
    DISABLE_AUTOUPDATER CLAUDE_CODE_DISABLE_OFFICIAL_MARKETPLACE_AUTOINSTALL""".split()
TRANSCRIPTS = ".claude/projects"


def fork(home: Home) -> Claims:
    before = home.said()
    request = home.turn("-p", "--continue", "--fork-session", "And how old is my cat?")
    home.memory("import", str(home.path / TRANSCRIPTS))
    messages = json.dumps(json.loads(request)["messages"])
    return {
        "a fork is not shown its parent's turns again": messages.count(QUESTION) == 1,
        "nor the brief": messages.count("always use pnpm") == 1,
        "and its transcript doubles nothing": len(home.said()) == len(before) + 2,
    }


def skill(home: Home) -> Claims:
    """With nobody to ask, a command that needs approval is refused."""
    script = home.path / ".claude/skills/memory-manager/scripts/memory_manager.py"
    kept = home.memory("add", "--type", "long", "The kettle is blue")["id"]
    commands = ["add --type long 'The van is red'", "search kettle", "profile", f"forget {kept}"]
    replies = [Reply("Loading.", "Skill", {"skill": "memory-manager"})]
    replies += [Reply("On it.", "Bash", {"command": f"python3 {script} {c}"}) for c in commands]
    home.model.reply = lambda _: replies.pop(0) if replies else Reply()
    result = json.loads(home.run(home.program, "-p", "Use your memory.", "--output-format", "json"))
    denied = [json.dumps(denial["tool_input"]) for denial in result["permission_denials"]]
    facts = [memory["content"] for memory in home.memory("list", "--type", "long")["results"]]
    return {
        "the skill reads and adds without asking": len(denied) == 1 and "The van is red" in facts,
        "erasing asks": "forget" in "".join(denied) and "The kettle is blue" in facts,
    }


def as_the_llm(home: Home) -> Claims:
    home.write("bin/.keep", ""), (home.path / "bin/claude").symlink_to(home.program)
    home.env["PATH"] = f"{home.path}/bin:{home.env['PATH']}"
    home.write("private.txt", "CANARY"), home.write(".claude/CLAUDE.md", "CANARY")
    settings = json.loads((home.path / ".claude/settings.json").read_text())
    settings |= {"language": "Klingon", "outputStyle": "Explanatory"}
    # In the environment, another address would mark the key as a gateway's, which is always used.
    settings["env"] = {"ANTHROPIC_BASE_URL": home.env.pop("ANTHROPIC_BASE_URL")}
    home.write(".claude/settings.json", settings)
    home.memory("worker", "stop")
    home.memory("add", f"Look at @{home.path}/private.txt please")
    home.model.reply = lambda _: Reply("They talked about a cat.")
    said, start = home.said(), len(home.model.requests)
    sessions = set((home.path / TRANSCRIPTS).rglob("*.jsonl"))
    problem = home.memory("init", "--llm", "claude-code", "--dir", home.memory("status")["dir"])
    summaries = home.memory("summary")["summaries"]
    home.memory("sync")
    requests, only_key = home.model.requests[start:], home.model.credentials[-1]
    home.env["CLAUDE_CODE_OAUTH_TOKEN"] = "a-login"
    home.memory("install", "claude-code", "--llm", "claude-code")
    return {
        "a key alone is used": only_key == "dummy",
        "a login is preferred to it": home.model.credentials[-1] == "Bearer a-login",
        "the user's language and style stay out": not any(
            word in json.dumps(requests) for word in ("Klingon", "Explanatory")
        ),
        "it thinks little": all(r["output_config"]["effort"] == "low" for r in requests),
        "init finds it working": problem["llm_problem"] is None,
        "it writes the summaries": {s["content"] for s in summaries}
        == {"They talked about a cat."},
        "with no tools": not any(request.get("tools") for request in requests),
        "and reads no file into the prompt": "CANARY" not in json.dumps(requests),
        "its prompts are no turns": home.said() == said,
        "and leave no session": set((home.path / TRANSCRIPTS).rglob("*.jsonl")) == sessions,
    }


def corrected(home: Home) -> Claims:
    """The same program, in the background, writes the note. Nothing but its hooks runs ours."""
    rule = {"kind": "rule", "text": "Do not mock the db in tests.", "quote": "mock the db"}
    notes = json.dumps({"notes": [rule | {"turn": 1}], "sessions": []})
    home.model.reply = lambda body: Reply(notes) if "<conversation>" in body else Reply()
    home.run(home.program, "-p", "why did you mock the db? that hid a broken migration")
    deadline = time.monotonic() + 60
    while rule["text"] not in str(home.memory("profile")) and time.monotonic() < deadline:
        time.sleep(1)
    stream = ["--output-format", "stream-json", "--verbose"]
    shown = home.run(home.program, "-p", "Add a test for refunds.", *stream)
    asked = [body for body in map(json.dumps, home.model.requests) if "test for refunds" in body]
    wishes = asked[0].partition("standing wishes. Follow them:")[2]
    return {
        "a correction is a rule in the next session": rule["text"] in wishes,
        "and the user is told of it": "Noted rule" in shown,
    }


def check(home: Home) -> Claims:
    home.env |= {"ANTHROPIC_API_KEY": "dummy", "ANTHROPIC_BASE_URL": home.model.url}
    home.env |= dict.fromkeys(QUIET, "1")
    looking = Reply("Let me look.", "Bash", {"command": "ls"})
    claims = common(home, "claude-code", ["-p"], looking, TRANSCRIPTS)
    claims |= fork(home) | skill(home)
    ask = ["--allowedTools", "Bash", "-p"]
    claims |= at_work(
        home,
        ask,
        lambda command: Reply("On it.", "Bash", {"command": command}),
        lambda name: ["--resume", name, "-p"],
    )
    claims |= sharing(home, ask, "CLAUDE.md")
    task = {"description": "Look", "prompt": SUBTASK, "subagent_type": "general-purpose"}
    return (
        claims
        | delegating(home, ask, Reply("On it.", "Agent", task))
        | as_the_llm(home)
        | corrected(home)
    )


if __name__ == "__main__":
    main(__doc__, check)
