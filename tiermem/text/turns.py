"""Telling what was said from what a host has wrapped around it. Hooks and importers share this."""

import re
from typing import Any

from tiermem.text.quoting import without_own_block, without_private

_TAGS = (
    "system-reminder|local-command-[a-z]+|command-(?:name|message|args)|task-notification"
    "|bash-(?:input|stdout|stderr)|ide_[a-z_]+|active_memory_plugin|user-prompt-submit-hook"
)
_WRAPPED = rf"(?s)<({_TAGS})>(?:(?!<\1>).)*?</\1>"
# OpenClaw puts the sender, and in a group other people's messages, under marked headings.
_ENVELOPE = (
    r"(?m)^Context: ⟦openclaw:ctx⟧\s*$(?s:.*)"
    r"|^.{0,200}(?:⟦openclaw:ctx⟧|\(untrusted[^)\n]*\):)[ \t]*\n"
    r"(?:```json\n(?s:.*?)\n```|(?:.+\n?)*)"
)
_STAMP = r"^\[[A-Za-z]{3} \d{4}-\d\d-\d\d \d\d:\d\d[^\]]*\] *|^\[\[\s*reply_to[^\]]*\]\] *"
_NOT_TALK = (
    r"(?s)\W*(?:HEARTBEAT_OK|NO_REPLY)\W*"
    r"|(?:Read HEARTBEAT\.md|\[OpenClaw heartbeat|\[Request interrupted).*"
)


def text_of(content: Any) -> str:
    """The text in a string or a list of blocks, less tool calls, reasoning and images."""
    if not isinstance(content, list):
        return content if isinstance(content, str) else ""
    kinds = (None, "text", "input_text", "output_text", "audio_transcription")
    texts = (
        b.get("text")
        if isinstance(b, dict) and b.get("type", b.get("content_type")) in kinds
        else b
        for b in content
    )
    return "\n".join(text for text in texts if isinstance(text, str) and text.strip())


def spoken(text: str) -> str:
    """What is worth keeping of a turn. Empty for a heartbeat, or for what is all private."""
    if "<" in text:
        text = re.sub(_WRAPPED, "", without_private(without_own_block(text)))
    if "⟦" in text or "(untrusted" in text:
        text = re.sub(_ENVELOPE, "", text)
    text = text.strip()
    if text.startswith("["):
        text = re.sub(_STAMP, "", text)
    return "" if re.fullmatch(_NOT_TALK, text) else text
