"""Claude Code, Codex and Gemini CLI. They differ in little, so each is data around one path."""

import os
import time
from typing import NamedTuple

from tiermem.hosts.commands import failed_command
from tiermem.hosts.transcript import last_turns, whole_reply
from tiermem.hosts.turns import Turns, field
from tiermem.recall.request import RESUME, START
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
    on_command: str = "PostToolUse"  # the event that tells of a failed one, and may tell of all
    shells: str = "Bash"  # the tools for which it is wanted
    has_subagents: bool = True
    reply_field: str = "last_assistant_message"
    has_allow_list: bool = False  # of commands that need no approval, in its settings

    @property
    def events(self) -> list[str]:
        own: tuple[str | None, ...] = (
            self.on_prompt,
            self.on_reply,
            self.on_compaction,
            self.on_command,
        )
        own += ("SubagentStart", "SubagentStop") * self.has_subagents
        return ["SessionStart", *filter(None, own), "SessionEnd"]


AGENTS = {
    "claude-code": Agent(
        "claude-code",
        folder=".claude",
        home_variable="CLAUDE_CONFIG_DIR",
        settings="settings.json",
        project_settings="settings.local.json",
        project_variable="CLAUDE_PROJECT_DIR",
        on_command="PostToolUseFailure",
        shells="Bash|PowerShell",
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
        on_command="AfterTool",
        shells="run_shell_command",
        has_subagents=False,
        reply_field="prompt_response",
    ),
}


def answer(agent: Agent, event: Json, turns: Turns) -> Json | None:
    name, text = field(event, "hook_event_name"), ""
    project = os.path.abspath(os.environ.get(agent.project_variable) or field(event, "cwd"))
    turns.open(field(event, "session_id"), project, subagent=field(event, "agent_id", str, ""))
    is_from_sdk = agent.name == "claude-code" and os.environ.get("CLAUDE_CODE_ENTRYPOINT") in SDKS
    turns.is_automated = is_from_sdk or bool(event.get("agent_id"))
    if name == agent.on_prompt:
        text = turns.answer(field(event, "prompt"), None, record=True, lasting=True)
    elif name == agent.on_reply:
        _record_reply(agent, event, turns)
    elif name == agent.on_compaction:
        turns.compacted(field(event, "compact_summary", str, ""))  # SessionStart gives the brief
        turns.end()
    elif name == agent.on_command:
        text = turns.failed(*failed_command(agent.name, event) or ("", ""))
    elif name == "SubagentStart":
        text = turns.brief(lasting=True)
    elif name == "SubagentStop":
        turns.record_work(last_turns(agent.name, event.get("agent_transcript_path"), 1))
    elif name == "SessionEnd":  # an interrupted turn has had no Stop
        turns.record_work(last_turns(agent.name, event.get("transcript_path"), 1))
        turns.end()
    elif name == "SessionStart":
        text = _start(event, turns)
    output: Json = {"hookSpecificOutput": {"hookEventName": name, "additionalContext": text}}
    for_user = [*(turns.notices if name == agent.on_prompt else ()), *turns.new_notes()]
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
    return turns.brief(lasting=True, occasion=RESUME if source == "resume" else START)


def _record_reply(agent: Agent, event: Json, turns: Turns) -> None:
    """The turn before is read too: its failure may only now have been mended."""
    lines = last_turns(agent.name, event.get("transcript_path"), 1 + turns.may_look_back())
    crons = [cron for cron in field(event, "session_crons", list, []) if isinstance(cron, dict)]
    try:
        turns.expect_scheduled([field(cron, "prompt", str, "") for cron in crons])
        turns.record_work(lines)
    finally:
        given = field(event, agent.reply_field, str, "")
        turns.record("assistant", whole_reply(agent.name, lines, given))
