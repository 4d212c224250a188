"""JSON documents: ChatGPT's and Claude's exports, and plain lists of messages."""

from collections.abc import Iterator
from typing import Any

from tiermem.errors import InputError
from tiermem.records import Json
from tiermem.text.wrappers import text_of
from tiermem.transfer.readers import jsonl
from tiermem.transfer.readers.items import Item, Items, Skipped, turn


def read(found: Iterator[tuple[str, Any]], name: str) -> Items:
    opening = None
    for where, entry in found:
        try:
            if "mapping" in entry:
                yield from _chatgpt(where, entry)
            elif "chat_messages" in entry:
                yield from _claude(where, entry)
            elif (record := jsonl.record(entry)).keys() - {
                "role",
                "content",
                "metadata",
                "timestamp",
            }:
                yield Item(where, record)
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
    mapping, path = conversation["mapping"] or {}, {}
    node = conversation.get("current_node") or next(reversed(mapping), None)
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
            yield from turn(where, (id, node), role, text_of(content.get("parts")), **fields)


def _claude(where: str, conversation: Json) -> Items:
    time, id = conversation.get("created_at"), conversation.get("uuid") or conversation["name"]
    for number, message in enumerate(conversation["chat_messages"] or []):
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
