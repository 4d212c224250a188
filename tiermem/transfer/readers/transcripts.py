"""Claude Code's and OpenClaw's transcripts."""

from collections.abc import Iterable, Iterator
from itertools import groupby

from tiermem.errors import InputError
from tiermem.folder.projects import at
from tiermem.records import NOBODY, PROJECT_TAG, Json
from tiermem.store.foreign import openclaw_events
from tiermem.text import json_text
from tiermem.text.wrappers import text_of
from tiermem.transfer.readers.items import Items, Skipped, turn

_NOT_SAID = ("isMeta", "isSidechain", "isCompactSummary", "isApiErrorMessage")


def is_transcript(line: Json) -> bool:
    has_message = isinstance(line.get("message"), dict) and "type" in line
    marked = line.keys() & {"sessionId", "leafUuid", "snapshot"} or line.get("type") == "session"
    return has_message or bool(marked and "type" in line)


def read(lines: Iterable[tuple[str, Json]], session: str) -> Items:
    user, projects = None, dict[str, str]()
    for where, line in lines:
        kind, message = str(line.get("type")).strip().lower(), line.get("message")
        if kind == "session":
            session = str(line.get("id") or session)
        if kind not in ("user", "assistant", "message") or not isinstance(message, dict):
            yield Skipped("not a message")
            continue
        if any(map(line.get, _NOT_SAID)):
            yield Skipped("the host's own message")
            continue
        role, text = message.get("role") or kind, text_of(message.get("content"))
        fields: Json = {"timestamp": line.get("timestamp") or message.get("timestamp")}
        if kind == "message":
            user = _sender(message, session) if role == "user" else user
            fields |= {"source": "openclaw", "session": session, "user": user}
            key: object = (session, line.get("id") or (role, text))
        else:
            fields |= {"source": "claude-code", "session": str(line.get("sessionId") or session)}
            if isinstance(cwd := line.get("cwd"), str):
                # The first folder of a session is its project; the shell may move on from there.
                project = projects.get(fields["session"]) or at(cwd, mark=False).name
                projects[fields["session"]] = project
                fields["tags"] = [PROJECT_TAG + project]
            key = line.get("uuid") or (fields["session"], role, text)
        yield from turn(where, key, role, text, hooked=True, **fields)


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
        yield from read(_events(rows), session)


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
