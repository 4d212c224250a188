"""JSON documents: ChatGPT's and Claude's exports, and plain lists of messages."""

import re
from collections.abc import Iterator
from typing import Any

from tiermem.errors import InputError
from tiermem.records import Json
from tiermem.text import times
from tiermem.text.wrappers import text_of
from tiermem.transfer.readers import jsonl, markdown
from tiermem.transfer.readers.items import Items, Skipped, turn

MEMORIES = "conversations_memory"  # what Claude has noted of its user
MARKS = ("mapping", "chat_messages", MEMORIES)
_CHATGPTS = {"create_time", "current_node", "conversation_id", "title"}
_REASONING = ("thoughts", "reasoning_recap")
# A citation, or a name that links somewhere: its kind, then its fields.
_CITATION = (
    "( ?)\ue200([^\ue200\ue201]*)\ue201|[\ue200-\ue206]|【\\d{1,4}(?::\\d{1,4})?†[^】]{0,200}】"
)


def read(found: Iterator[tuple[str, Any]], name: str) -> Items:
    opening = None
    for where, entry in found:
        try:
            if "mapping" in entry or ("content" not in entry and entry.keys() & _CHATGPTS):
                yield from _chatgpt(where, entry)
            elif "chat_messages" in entry:
                yield from _claude(where, entry)
            elif MEMORIES in entry:
                yield from markdown.facts(where, text_of(entry[MEMORIES]), "claude")
            elif (record := jsonl.record(entry)).keys() - {
                "role",
                "content",
                "metadata",
                "timestamp",
            }:
                yield from jsonl.items(where, entry)
            else:
                role = record.get("role") or "user"
                text = text_of(record.get("content") if "role" in record else record["content"])
                opening = opening or text  # the same in a later copy, whatever the file's name
                rest: Json = {key: record.get(key) for key in ("timestamp", "metadata")}
                yield from turn(
                    where,
                    (opening[:200], role, text),
                    role,
                    text,
                    unnamed=True,
                    session=name,
                    **rest,
                )
        except (AttributeError, LookupError, TypeError):
            raise InputError(f"{where} is neither a message nor a conversation.") from None


def _chatgpt(where: str, conversation: Json) -> Items:
    mapping, path = conversation.get("mapping"), {}
    if not mapping or conversation.get("is_do_not_remember"):
        yield Skipped("a chat kept out of memory" if mapping else "a chat with no messages")
        return
    node = conversation.get("current_node") or _latest_end(mapping)
    while node in mapping and node not in path:
        path[node] = mapping[node].get("message")
        node = mapping[node].get("parent")
    for id, other in mapping.items():
        if id not in path and other.get("message"):
            yield Skipped("abandoned branch")
    time = conversation.get("create_time")
    id = conversation.get("conversation_id") or conversation.get("id") or f"chatgpt-{time}"
    for node, message in reversed(path.items()):
        if not message:
            continue
        time = message.get("create_time") or time
        content, role = message.get("content") or {}, (message.get("author") or {}).get("role")
        if (message.get("metadata") or {}).get("is_visually_hidden_from_conversation"):
            yield Skipped("hidden message")
        else:
            role = role if message.get("recipient", "all") in ("all", None) else "tool"
            fields = _common(id, conversation.get("title"), time, "chatgpt")
            text = (
                "" if content.get("content_type") in _REASONING else text_of(content.get("parts"))
            )
            yield from turn(where, (id, node), role, re.sub(_CITATION, _cited, text), **fields)


def _latest_end(mapping: Json) -> str | None:
    parents = {node.get("parent") for node in mapping.values()}
    ends = [id for id in reversed(mapping) if id not in parents]
    return max(
        ends,
        key=lambda id: (mapping[id].get("message") or {}).get("create_time") or 0,
        default=None,
    )


def _cited(match: re.Match[str]) -> str:
    """The name that the reader saw there, if any."""
    name = re.match(r'entity\ue202\["[^"]*", ?"([^"]*)"', match[2] or "")
    return match[1] + name[1] if name else ""


def _live_branch(messages: list[Json]) -> list[Json]:
    """Newer exports keep edited and retried messages. The live branch ends in the latest."""
    by_id = {message.get("uuid"): message for message in messages}
    parents = {message.get("parent_message_uuid") for message in messages} - {None}
    if not parents or (len(messages) > 1 and parents.isdisjoint(by_id)):
        return messages
    ends = [message for message in messages if message.get("uuid") not in parents] or messages
    node, path = max(reversed(ends), key=_created).get("uuid"), {}
    while node in by_id and node not in path:
        path[node] = by_id[node]
        node = by_id[node].get("parent_message_uuid")
    return list(path.values())[::-1]


def _created(message: Json) -> float:
    return times.parse(message["created_at"]).timestamp() if message.get("created_at") else 0


def _claude(where: str, conversation: Json) -> Items:
    time, id = conversation.get("created_at"), conversation.get("uuid") or conversation["name"]
    messages = conversation["chat_messages"] or []
    live = _live_branch(list(filter(None, messages)))
    abandoned = sum(map(bool, messages)) - len(live)
    yield from [Skipped("abandoned branch")] * abandoned
    for number, message in enumerate(live if abandoned else messages):
        if message:
            time = message.get("created_at") or time
            # `text` runs reasoning and tool calls together with the answer; the blocks do not.
            text = text_of(message.get("content") or message.get("text"))
            fields = _common(id, conversation.get("name"), time, "claude")
            key = (id, message.get("uuid") or number)
            yield from turn(where, key, message.get("sender"), text, **fields)


def _common(session: str, title: Any, time: Any, source: str) -> Json:
    metadata = {"title": title} if title else {}
    return {"session": session, "timestamp": time, "source": source, "metadata": metadata}
