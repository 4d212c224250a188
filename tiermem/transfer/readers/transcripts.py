"""The transcripts of the coding agents and of OpenClaw."""

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import groupby
from typing import Any

from tiermem.errors import InputError
from tiermem.folder.projects import at
from tiermem.records import AS_FAILURE, AUTOMATED, NOBODY, PROJECT_TAG, SDKS, Json
from tiermem.store.foreign import openclaw_events
from tiermem.system import files
from tiermem.text import json_text, transcript_lines
from tiermem.text.dialects import in_claudes_shape
from tiermem.text.tool_calls import as_object
from tiermem.text.transcript_lines import END, OWN, Said, part
from tiermem.text.work import ToolActivity
from tiermem.text.wrappers import text_of
from tiermem.transfer.readers.items import Item, Items, Skipped, turn
from tiermem.transfer.readers.jsonl import DAMAGED

Lines = Iterable[tuple[str, Json]]


def host_of(first: Json) -> str | None:
    """Whose transcript begins with this line."""
    kind, has_message = first.get("type"), isinstance(first.get("message"), dict)
    if {"sessionId", "projectHash"} <= first.keys():
        return "gemini"
    if kind in ("session_meta", "response_item", "event_msg") and "payload" in first:
        return "codex"
    if kind == "session" or (kind == "message" and has_message):
        return "openclaw"
    if kind == "session.start":
        return "copilot"
    if "sessionId" in first and ("provenance" in first or "parts" in part(first, "message")):
        return "qwen"
    is_claudes = has_message or first.keys() & {"sessionId", "leafUuid", "snapshot"}
    return "claude-code" if is_claudes and kind else None


def read(host: str, lines: Lines, path: str) -> Items:
    name, damaged = os.path.splitext(os.path.basename(path))[0], list[Skipped]()

    def whole() -> Lines:
        for where, line in lines:
            if line is DAMAGED:
                damaged.append(Skipped("a damaged line"))
            else:
                yield where, in_claudes_shape(host, line)

    if host == "gemini":
        yield from _gemini(whole(), name, path)
    elif host in ("codex", "openclaw"):
        yield from (_codex if host == "codex" else _openclaw)(whole(), name)
    else:
        yield from _claude_code(whole(), name, host)
    yield from damaged


def _place(cwd: Any) -> Json:
    """The fields of a turn that was said in that working folder."""
    if not isinstance(cwd, str) or not cwd:
        return {}
    return {"cwd": cwd, "tags": [PROJECT_TAG + at(cwd, mark=False).name]}


def _turn(where: str, said: Said | None, line: Json, fields: Json) -> Items:
    if not said or said.role in (END, OWN):
        yield Skipped(OWN if said and said.role == OWN else "not a message")
        return
    key = said.id or (fields["session"], said.role, said.text)
    fields = fields | {"timestamp": line.get("timestamp")}
    yield from turn(where, key, said.role, said.text, hooked=True, **fields)


def _work(work: ToolActivity, fields: Json) -> Items:
    """The failed commands of a whole session, and what only its queue has."""
    for said, timestamp in work.queued(is_over=True):
        yield from _turn("its queue", said, {"timestamp": timestamp}, fields)
    for failed in work.failures():
        record = {"content": failed.text, "timestamp": failed.timestamp, "until": failed.until}
        yield Item("a failed command", fields | AS_FAILURE | record, failed.key, hooked=True)


def _claude_code(lines: Lines, session: str, host: str) -> Items:
    places: dict[str, Json] = {}
    work, own = ToolActivity("claude-code"), Json()
    for where, line in lines:
        session = str(line.get("sessionId") or session)
        # The first folder of a session is its project; the shell may move on from there.
        places[session] = places.get(session) or _place(line.get("cwd"))
        fields: Json = places[session] | {"source": host, "session": session}
        fields["tags"] = fields.get("tags", []) + [AUTOMATED] * (line.get("entrypoint") in SDKS)
        own = fields if "cwd" in line or not own else own
        for said in [*work.read(line), transcript_lines.claude_code(line)]:
            yield from _turn(where, said, line, fields)
    yield from _work(work, own)


def _codex(lines: Lines, name: str) -> Items:
    fields: Json = {"source": "codex", "session": name}
    work, is_delegated = ToolActivity("codex"), False
    for number, (where, line) in enumerate(lines):
        if not number and isinstance(about := line.get("payload"), dict) and "cwd" in about:
            fields |= {"session": str(about.get("id") or name)} | _place(about["cwd"])
            is_delegated = isinstance(about.get("source"), dict) and "subagent" in about["source"]
        for said in [*work.read(line), transcript_lines.codex(line)]:
            yield from _turn(where, Said(OWN) if said and is_delegated else said, line, fields)
    yield from () if is_delegated else _work(work, fields)


def _gemini(lines: Lines, name: str, path: str) -> Items:
    """JSON Lines, or in earlier versions one object with `messages`."""
    fields: Json = {"source": "gemini", "session": name}
    with suppress(OSError, ValueError):
        beside = os.path.join(os.path.dirname(os.path.abspath(path)), "..", ".project_root")
        fields |= _place(files.read_text(beside).strip())
    is_delegated, latest = False, dict[object, tuple[str, Said, Json]]()
    work = ToolActivity("gemini")
    for where, line in lines:
        if "projectHash" in line:
            fields["session"] = str(line.get("sessionId") or name)
            is_delegated = line.get("kind") == "subagent"
        listed = line.get("messages")
        for message in map(as_object, listed if isinstance(listed, list) else [line]):
            for said in [transcript_lines.gemini(message), *work.read(message)]:
                if said and said.text.strip() and not is_delegated:
                    time = {"timestamp": message.get("timestamp")}
                    latest[str(said.id) if said.id else len(latest)] = where, said, time
                else:
                    yield Skipped(OWN if said else "not a message")
    for where, said, time in latest.values():
        yield from _turn(where, said, time, fields)
    yield from () if is_delegated else _work(work, fields)


def _openclaw(lines: Lines, session: str) -> Items:
    user, works = None, defaultdict[str | None, ToolActivity](lambda: ToolActivity("openclaw"))
    for where, line in lines:
        kind, message = str(line.get("type")).strip().lower(), line.get("message")
        if kind == "session":
            session = str(line.get("id") or session)
        if kind != "message" or not isinstance(message, dict):
            yield Skipped("not a message")
            continue
        role, text = message.get("role") or kind, text_of(message.get("content"))
        user = _sender(message, session) if role == "user" else user
        fields: Json = {"source": "openclaw", "session": session, "user": user}
        fields["timestamp"] = line.get("timestamp") or message.get("timestamp")
        key = (session, line.get("id") or (role, text))
        yield from turn(where, key, role, text, hooked=True, **fields)
        works[user].read(line)
    for user, work in works.items():
        yield from _work(work, {"source": "openclaw", "session": session, "user": user})


def _sender(message: Json, session: str) -> str | None:
    """The user for a turn that OpenClaw marks as someone else's. None is the owner."""
    marks = message.get("__openclaw")
    marks = message | marks if isinstance(marks, dict) else message
    owner, sender = marks.get("senderIsOwner"), marks.get("senderId")
    if owner or (owner is None and not sender):
        return None
    transport = marks.get("transport")
    channel = (
        transport.get("channel") if isinstance(transport, dict) else marks.get("sourceChannel")
    )
    return f"{channel or 'openclaw'}:{sender}" if sender else f"{NOBODY} in {session}"


def read_database(path: str) -> Items:
    for session, rows in groupby(openclaw_events(path), key=lambda row: row[0]):
        yield from _openclaw(_events(rows), session)


def _events(
    rows: Iterable[tuple[str, int, str | None, bytes | None]],
) -> Iterator[tuple[str, Json]]:
    import zstandard

    for session, seq, text, compressed in rows:
        where = f"session {session}, event {seq}"
        try:
            reader = zstandard.ZstdDecompressor().stream_reader(compressed or b"")
            data = text.encode() if text else reader.read(json_text.LARGEST)
            yield where, dict(json_text.loads(data))
        except json_text.LimitError as error:
            raise InputError(f"{where} {error}.") from None
        except (zstandard.ZstdError, ValueError, TypeError, AttributeError):
            raise InputError(f"{where} is damaged.") from None
