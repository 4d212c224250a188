"""Answering a coding agent's event."""

import os
import time

from tiermem.hosts.agents import Agent
from tiermem.hosts.commands import failed_command
from tiermem.hosts.transcript import await_mark, last_turns, whole_reply
from tiermem.hosts.turns import Turns, field
from tiermem.recall.request import RESUME, START
from tiermem.records import SDKS, Json


def answer(agent: Agent, event: Json, turns: Turns) -> Json | None:
    name, text = field(event, "hook_event_name"), ""
    folder = os.path.abspath(os.environ.get(agent.project_variable) or working_folder(event))
    turns.open(
        field(event, agent.session_field), folder, subagent=field(event, "agent_id", str, "")
    )
    is_from_sdk = agent.name == "claude-code" and os.environ.get("CLAUDE_CODE_ENTRYPOINT") in SDKS
    turns.is_automated = is_from_sdk or bool(event.get("agent_id"))
    turns.loaded = [] if event.get("agent_id") else agent.loaded_files(folder)
    if name == agent.on_prompt:
        text = _prompt(agent, field(event, "prompt"), turns)
    elif name == agent.on_reply:
        _record_reply(agent, event, turns)
    elif name == agent.on_compaction:
        turns.compacted(field(event, "compact_summary", str, ""))  # SessionStart gives the brief
        turns.end()
    elif name in (agent.on_command, "PostToolUse"):
        text = turns.failed(*failed_command(agent.name, event) or ("", ""))
    elif name == "SubagentStart":
        text = turns.brief(lasting=True)
    elif name == "SubagentStop":
        turns.record_work(last_turns(agent.name, _transcript(event, "agent_transcript_path"), 1))
    elif name == agent.on_end:  # an interrupted turn has had no Stop
        turns.record_work(last_turns(agent.name, _transcript(event), 1))
        turns.end()
    elif name == agent.on_start:
        text = _start(event, turns)
    if agent.context_field:  # these hosts do not show hook output to the user
        return {agent.context_field: text} if text else None
    output: Json = {"hookSpecificOutput": {"hookEventName": name, "additionalContext": text}}
    for_user = [*(turns.notices if name == agent.on_prompt else ())]
    for_user += () if agent.script else turns.new_notes()
    if for_user:
        return output | {"systemMessage": "\n".join(for_user)}
    return output if text else None


def working_folder(event: Json) -> str:
    roots = field(event, "workspace_roots", list, [])
    return str(roots[0] if roots else field(event, "cwd"))


def _transcript(event: Json, name: str = "transcript_path") -> object:
    return event.get("transcript") or event.get(name)


def _prompt(agent: Agent, prompt: str, turns: Turns) -> str:
    if not prompt.strip():  # Qwen Code sends one after each tool
        return ""
    if not agent.adds_to_prompts:
        turns.record("user", prompt)
        return ""
    if agent.may_skip_start:
        turns.owe_brief_if_none()
    return turns.answer(prompt, None, record=True, lasting=True)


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
    """Store the reply and the turn's failed commands.

    The previous turn is read too, as a command that failed then may only now have been fixed.
    """
    if agent.reply_mark:
        await_mark(_transcript(event), agent.reply_mark)
    lines = last_turns(agent.name, _transcript(event), 1 + turns.may_look_back())
    crons = [cron for cron in field(event, "session_crons", list, []) if isinstance(cron, dict)]
    try:
        turns.expect_scheduled([field(cron, "prompt", str, "") for cron in crons])
        turns.record_work(lines)
    finally:
        given = field(event, agent.reply_field, str, "")
        turns.record("assistant", whole_reply(agent.name, lines, given))
