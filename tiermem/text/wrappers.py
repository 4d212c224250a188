"""Separates a speaker's own words from host markup, other agents' messages and inline images."""

import re
from typing import Any

_TAGS = (
    "system[-_](?:reminder|notification|message)|local-command-[a-z]+|command-(?:name|message|args)"
    "|(?:task|agent|subagent|background)[-_]notification|scheduled[-_](?:task|prompt)"
    "|(?:agent|teammate|peer|cross-session|inter-session)[-_]message|channel(?= source=)"
    "|bash-(?:input|stdout|stderr|notification)|ide_[a-z_]+|active_memory_plugin"
    "|user-prompt-submit-hook|session-start-hook|hook_context|session_context"
)
# A tag in a code span is one that the speaker writes about.
_TAG_OR_CODE = rf"(?s)```.*?```|`[^`\n]*+`|<({_TAGS})(?:\s[^<>]{{0,2000}})?>"
# OpenClaw puts the sender, and in a group other people's messages, under marked headings.
_ENVELOPE = (
    r"(?m)^Context: ⟦openclaw:ctx⟧\s*$(?s:.*)"
    r"|^.{0,200}(?:⟦openclaw:ctx⟧|\(untrusted[^)\n]{0,100}\):)[ \t]*\n"
    r"(?:```json\n(?s:.*?)(?:\n```|\Z)|(?:.+\n?)*)"
)
_SYSTEM_LINES = (
    r"(?:System(?: \(untrusted\))?: \[(?:[^\]\n]{0,40}\d:\d\d|[^\]\n]{1,60}\] \w+\[).*\s*"
    r"(?:System:.*\s*)*)+"
)
_AFTER_NOTICE = r"(?:\s{0,9}(?:Read the output file to retrieve|Full transcript available).*)?"
_ANNOUNCED = r"System: \[[^\]\n]{1,60}\] \S+ DM from [^\s:]+(?: \([^)\n]*\))?:? (.++)\s*"
# Codex's editor extension and app put the files at hand before what was typed.
_CODEX_CONTEXT = ("# Files mentioned by the user", "# Context from my IDE setup")
_CODEX_REQUEST = "## My request for Codex:"
_STAMP = r"^\[[A-Za-z]{3} \d{4}-\d\d-\d\d \d\d:\d\d[^\]]*\] *|^\[\[\s*reply_to[^\]]*\]\] *"
_NOT_TALK = (
    r"(?s)\W*+(?:HEARTBEAT_OK|NO_REPLY)\W*+|\w+ hook feedback:.*|System: Please continue\."
    r"|(?:Read HEARTBEAT\.md|A scheduled reminder has been triggered|\[(?:OpenClaw heartbeat|cron:"
    r"|Request interrupted|Inter-session message|Subagent |System Message]|SYSTEM NOTIFICATION)).*"
)
_BASE64 = r"[A-Za-z0-9+/]"
_LAST_LINE = rf"\r?\n(?:{_BASE64}++(?==)|(?:{_BASE64}{{4}}){{5,}}+(?!\S))"
_LINES = rf"{_BASE64}++(?:(?:\r?\n|\\n){_BASE64}{{60,}}+)*+(?:{_LAST_LINE})?=*"
_INLINE_FILE = (
    rf"data:([\w.+-]{{1,40}}/[\w.+-]{{1,80}})(?:;[\w=.-]{{1,40}}){{0,3}};base64,(?={_BASE64}{{60}})"
    rf"{_LINES}|(?<!{_BASE64})(?=(?:iVBORw0|/9j/|R0lGOD|UklGR|JVBERi){_BASE64}{{56}}){_LINES}"
)


def text_of(content: Any) -> str:
    """The text in a string or a list of blocks, less tool calls, reasoning and images."""
    if not isinstance(content, list):
        return content if isinstance(content, str) else ""
    kinds = (None, "text", "input_text", "output_text", "audio_transcription")
    texts = []
    for block in content:
        is_text = isinstance(block, dict) and block.get("type", block.get("content_type")) in kinds
        texts.append(block.get("text") if is_text else block)
    return "\n".join(text for text in texts if isinstance(text, str) and text.strip())


def without_wrappers(text: str) -> str:
    """The speaker's own words. A text with no wrapper comes back as it is."""
    bare = _without_tags(text) if "<" in text else text
    if "⟦" in bare or "(untrusted" in bare:
        bare = re.sub(_ENVELOPE, "", bare)
    if bare.lstrip().startswith("System") and (lines := re.match(_SYSTEM_LINES, bare.lstrip())):
        only_line = re.fullmatch(_ANNOUNCED, bare.lstrip())
        bare = only_line[1] if only_line else bare.lstrip()[lines.end() :]
    if bare.lstrip().startswith(_CODEX_CONTEXT) and _CODEX_REQUEST in bare:
        bare = bare.partition(_CODEX_REQUEST)[2]
    if bare.lstrip().startswith("["):
        bare = re.sub(_STAMP, "", bare.lstrip())
    return text if bare.strip() == text.strip() else bare.strip()


def _without_tags(text: str) -> str:
    pattern, kept, unclosed = re.compile(_TAG_OR_CODE), [], set()
    kept_from = position = 0
    while match := pattern.search(text, position):
        position, name = match.end(), match[1]
        if not name:
            continue
        closing = None if name in unclosed else _end_of(name, text, position)
        if closing:
            after = re.compile(_AFTER_NOTICE).match(text, closing)
            position = after.end() if after else closing
        elif match.start() < 9 and not text[: match.start()].strip():  # a wrapper that was cut off
            position = len(text)
        else:
            unclosed.add(name)
            continue
        kept.append(text[kept_from : match.start()])
        kept_from = position
    return "".join([*kept, text[kept_from:]])


def _end_of(name: str, text: str, start: int) -> int | None:
    """Where the element ends whose content starts there. It may hold others of its kind."""
    depth = 1
    for tag in re.compile(rf"<(/?){name}(?:\s[^<>]{{0,2000}})?>").finditer(text, start):
        depth += -1 if tag[1] else 1
        if not depth:
            return tag.end()
    last = text.rfind(f"</{name}>", start)
    return last + len(f"</{name}>") if last >= 0 else None


def is_automatic(turn: str) -> bool:
    """Whether a host's turn is a heartbeat, a scheduled prompt or a notice, which nobody typed."""
    hints = ("[", "HEARTBEAT", "NO_REPLY", "hook feedback:", "A scheduled reminder", "System: ")
    return any(hint in turn for hint in hints) and bool(re.fullmatch(_NOT_TALK, turn.strip()))


def without_inline_files(text: str) -> str:
    """A short note stands for each image or other file that is spelled out in base64."""

    def note(match: re.Match[str]) -> str:
        return (
            f"[{match[1] or 'file'}, {max(1, round(len(match[0]) * 0.75 / 1000)):,} kB, left out]"
        )

    starts = (";base64,", "iVBORw0", "/9j/", "R0lGOD", "UklGR", "JVBERi")
    return re.sub(_INLINE_FILE, note, text) if any(start in text for start in starts) else text
