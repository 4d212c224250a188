"""Claude Code, Codex and Gemini CLI. They differ in little, so each is data around one path."""

import os
import time
from typing import NamedTuple

from tiermem.hosts.turns import Turns, field
from tiermem.records import SDKS, Json


class Agent(NamedTuple):
    name: str
    folder: str  # of its settings, in the home folder or in a project
    home_variable: str  # moves that folder
    settings: str
    project_settings: str
    advice: tuple[str, ...] = ()
    inside_home: str = ""  # the folder's name under `home_variable`, if that is not itself it
    project_variable: str = ""
    on_prompt: str = "UserPromptSubmit"
    on_reply: str = "Stop"
    on_compaction: str | None = "PostCompact"
    reply_field: str = "last_assistant_message"
    has_allow_list: bool = False  # of commands that need no approval, in its settings

    @property
    def events(self) -> list[str]:
        own = (self.on_prompt, self.on_reply, self.on_compaction)
        return ["SessionStart", *filter(None, own), "SessionEnd"]


AGENTS = {
    "claude-code": Agent(
        "claude-code",
        folder=".claude",
        home_variable="CLAUDE_CONFIG_DIR",
        settings="settings.json",
        project_settings="settings.local.json",
        project_variable="CLAUDE_PROJECT_DIR",
        has_allow_list=True,
        advice=("The skill may read and add without asking you. To erase or change, it asks.",),
    ),
    "codex": Agent(
        "codex",
        folder=".codex",
        home_variable="CODEX_HOME",
        settings="hooks.json",
        project_settings="hooks.json",
        advice=(
            "Codex runs a hook only once you trust it: start it, and review them in /hooks.",
            "For the skill to work inside its sandbox, add the memory folder to "
            "sandbox_workspace_write.writable_roots in its config.toml.",
        ),
    ),
    "gemini": Agent(
        "gemini",
        folder=".gemini",
        home_variable="GEMINI_CLI_HOME",
        inside_home=".gemini",
        settings="settings.json",
        project_settings="settings.json",
        project_variable="GEMINI_PROJECT_DIR",
        on_prompt="BeforeAgent",
        on_reply="AfterAgent",
        on_compaction=None,
        reply_field="prompt_response",
    ),
}


def answer(agent: Agent, event: Json, turns: Turns) -> Json | None:
    name, text = field(event, "hook_event_name"), ""
    project = os.path.abspath(os.environ.get(agent.project_variable) or field(event, "cwd"))
    turns.open(field(event, "session_id"), project)
    is_from_sdk = agent.name == "claude-code" and os.environ.get("CLAUDE_CODE_ENTRYPOINT") in SDKS
    turns.is_automated = is_from_sdk or bool(event.get("agent_id"))
    if name == agent.on_prompt:
        text = turns.answer(field(event, "prompt"), None, record=True, lasting=True)
    elif name == agent.on_reply:
        _record_reply(agent, event, turns)
    elif name == agent.on_compaction:
        turns.compacted(field(event, "compact_summary", str, ""))  # SessionStart gives the brief
        turns.end()
    elif name == "SessionEnd":
        turns.end()
    elif name == "SessionStart":
        text = _start(event, turns)
    output: Json = {"hookSpecificOutput": {"hookEventName": name, "additionalContext": text}}
    for_user = [*(turns.masked[:1] if name == agent.on_prompt else ()), *turns.new_notes()]
    if for_user:
        return output | {"systemMessage": "\n".join(for_user)}
    return output if text else None


def _start(event: Json, turns: Turns) -> str:
    turns.compacted(field(event, "compact_summary", str, ""))
    source, idle = event.get("source"), event.get("seconds_since_last_response")
    if source in ("compact", "clear"):
        turns.start_over()
    elif source == "fork":
        turns.fork(time.time() - (idle if isinstance(idle, int | float) else 0))
    elif source != "resume":
        turns.start_over(since=0)
    return turns.brief(lasting=True)


def _record_reply(agent: Agent, event: Json, turns: Turns) -> None:
    from tiermem.hosts.replies import whole_reply

    crons = [cron for cron in field(event, "session_crons", list, []) if isinstance(cron, dict)]
    try:
        turns.expect_scheduled([field(cron, "prompt", str, "") for cron in crons])
    finally:
        given, path = field(event, agent.reply_field, str, ""), event.get("transcript_path")
        turns.record("assistant", whole_reply(agent.name, path, given))
