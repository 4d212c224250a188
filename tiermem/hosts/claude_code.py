"""Claude Code's hook events."""

import os

from tiermem.folder.projects import project_name
from tiermem.hosts.turns import Turns, field
from tiermem.records import Json

EVENTS = ("SessionStart", "UserPromptSubmit", "Stop")
_LONGEST_CONTEXT = 10_000


def answer(event: Json, turns: Turns) -> Json | None:
    name, text = field(event, "hook_event_name"), ""
    project = project_name(os.environ.get("CLAUDE_PROJECT_DIR") or field(event, "cwd"))
    turns.open(field(event, "session_id"), project)
    if name == "UserPromptSubmit":
        prompt = field(event, "prompt")
        text = turns.answer(
            prompt, None, record=True, opening=False, lasting=True, longest=_LONGEST_CONTEXT
        )
    elif name == "Stop":
        crons = [cron for cron in field(event, "session_crons", list, []) if isinstance(cron, dict)]
        try:
            turns.expect_scheduled([field(cron, "prompt", str, "") for cron in crons])
        finally:
            turns.record("assistant", field(event, "last_assistant_message", str, ""))
    elif name == "PostCompact":
        turns.start_over()
    elif name == "SessionStart":
        if event.get("source") in ("compact", "clear"):
            turns.start_over()
        elif event.get("source") != "resume":
            turns.start_over(since=0)
        text = turns.block("", opening=True, lasting=True, longest=_LONGEST_CONTEXT)
    output: Json = {"hookSpecificOutput": {"hookEventName": name, "additionalContext": text}}
    if turns.masked and name == "UserPromptSubmit":
        return output | {"systemMessage": turns.masked[0]}
    return output if text else None
