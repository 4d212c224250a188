"""What one line of a coding agent's transcript says. Hooks and importers both read them here."""

import re
from collections.abc import Callable
from typing import Any, NamedTuple

from tiermem.text.wrappers import text_of

Line = dict[str, Any]

OWN, END = "the host's own message", "end of a reply"
_CLAUDES_OWN = ("isMeta", "isSidechain", "isCompactSummary", "isApiErrorMessage")
_CODEX_OWN = (
    r"\s*(?:# AGENTS\.md instructions|<(?:environment_context|user_instructions|skill|turn_aborted"
    r"|user_shell_command|user_action|hook_prompt|subagent_notification)\b)"
)


class Said(NamedTuple):
    role: str  # user, assistant, OWN or END
    text: str = ""
    id: Any = None
    is_mid_turn: bool = False  # typed while the agent was at work

    @property
    def is_prompt(self) -> bool:
        return self.role == "user" and bool(self.text.strip()) and not self.is_mid_turn


def part(line: Line, name: str) -> Line:
    return found if isinstance(found := line.get(name), dict) else {}


def items(line: Line, name: str) -> list[Line]:
    found = line.get(name)
    return [item for item in found if isinstance(item, dict)] if isinstance(found, list) else []


def claude_code(line: Line) -> Said | None:
    kind, queued = str(line.get("type")).strip().lower(), part(line, "attachment")
    if kind == "system" and line.get("subtype") in ("stop_hook_summary", "turn_duration"):
        return Said(END)
    is_queued = (queued.get("type"), queued.get("commandMode")) == ("queued_command", "prompt")
    if not is_queued and not (kind in ("user", "assistant") and part(line, "message")):
        return None
    if any(line.get(mark) or queued.get(mark) for mark in _CLAUDES_OWN):
        return Said(OWN)
    if is_queued:
        return Said("user", text_of(queued.get("prompt")), line.get("uuid"), is_mid_turn=True)
    text = text_of(line["message"].get("content"))
    if kind == "user" and text.lstrip().startswith("<command-"):
        name = re.search("<command-name>(.{1,200}?)</command-name>", text)
        words = text.partition("<command-args>")[2].rpartition("</command-args>")[0].strip()
        text = f"{name[1]} {words}" if name and words else words or text
    return Said(kind, text, line.get("uuid"))


def codex(line: Line) -> Said | None:
    item = part(line, "payload")
    if item.get("type") == "task_complete":
        return Said(END)
    if (line.get("type"), item.get("type")) != ("response_item", "message"):
        return None
    role, text = item.get("role"), text_of(item.get("content"))
    kinds = part(item, "internal_chat_message_metadata_passthrough").get("content_item_kinds")
    is_user_written = "user." in str(kinds) if kinds else not re.match(_CODEX_OWN, text)
    if role != "assistant" and not (role == "user" and is_user_written):
        return Said(OWN)
    return Said(role, text, item.get("id"))


def gemini(line: Line) -> Said | None:
    """A message is written again whenever it grows, under the same id."""
    if not (role := {"user": "user", "gemini": "assistant"}.get(str(line.get("type")))):
        return None
    # `content` has the files and the context that were added to what was typed.
    content = line.get("displayContent") or line.get("content")
    parts = content if isinstance(content, list) else [content]
    spoken = [part for part in parts if not (isinstance(part, dict) and part.get("thought"))]
    return Said(role, text_of(spoken), line.get("id"))


def openclaw(line: Line) -> Said | None:
    message = part(line, "message")
    role, text = str(message.get("role")), text_of(message.get("content"))
    return Said(role, text, line.get("id")) if role in ("user", "assistant") else None


READERS: dict[str, Callable[[Line], Said | None]] = {
    "codex": codex,
    "gemini": gemini,
    "openclaw": openclaw,
} | dict.fromkeys(("claude-code", "qwen", "copilot", "opencode", "cursor"), claude_code)  # dialects


def squeezed(text: str) -> str:
    """For comparing a reply with its blocks, which hosts join in different ways."""
    return "".join(text.split())
