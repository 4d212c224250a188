"""Claude Code's hook events."""

import os

from tiermem.hosts.turns import Turns, field
from tiermem.records import Json

EVENTS = ("SessionStart", "UserPromptSubmit", "Stop", "PostCompact")


def answer(event: Json, turns: Turns) -> Json | None:
    name, text = field(event, "hook_event_name"), ""
    project = os.path.abspath(os.environ.get("CLAUDE_PROJECT_DIR") or field(event, "cwd"))
    turns.open(field(event, "session_id"), project)
    if name == "UserPromptSubmit":
        prompt = field(event, "prompt")
        text = turns.answer(prompt, None, record=True, lasting=True)
    elif name == "Stop":
        crons = [cron for cron in field(event, "session_crons", list, []) if isinstance(cron, dict)]
        try:
            turns.expect_scheduled([field(cron, "prompt", str, "") for cron in crons])
        finally:
            turns.record("assistant", field(event, "last_assistant_message", str, ""))
    elif name == "PostCompact":
        turns.compacted(field(event, "compact_summary", str, ""))
        turns.start_over()
    elif name == "SessionStart":
        turns.compacted(field(event, "compact_summary", str, ""))
        if event.get("source") in ("compact", "clear"):
            turns.start_over()
        elif event.get("source") != "resume":
            turns.start_over(since=0)
        text = turns.brief(lasting=True)
    output: Json = {"hookSpecificOutput": {"hookEventName": name, "additionalContext": text}}
    if turns.masked and name == "UserPromptSubmit":
        return output | {"systemMessage": turns.masked[0]}
    return output if text else None
