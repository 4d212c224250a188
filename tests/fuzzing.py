"""Run by test_limits.py, in a process whose memory and processor time are capped."""

import io
import json
import random
import resource
import sys
import zipfile
from contextlib import suppress
from pathlib import Path

from tiermem import MemoryManager
from tiermem.errors import InputError
from tiermem.hosts import hook

TEXT = "Remember that <private>x</private> password: 我 <agent-message> data:image/png;base64,AA"
MESSAGE = {"role": "user", "content": [{"type": "text", "text": TEXT}], "timestamp": 1700000000}
NODE = {"author": {"role": "user"}, "create_time": 1.7e9, "content": {"parts": [TEXT]}}
DOCUMENTS = [
    {"content": TEXT, "type": "long", "tags": ["a"], "metadata": {"a": [1]}, "id": "ab" * 8},
    {"content": TEXT, "sources": ["x"], "emotions": {"valence": 1}, "state": "active", "user": "u"},
    {"messages": [MESSAGE, MESSAGE]},
    [MESSAGE],
    [
        {
            "id": "c",
            "title": "t",
            "current_node": "a",
            "mapping": {"a": {"parent": None, "message": NODE}},
        }
    ],
    [{"uuid": "u", "name": "n", "chat_messages": [{"uuid": "1", "sender": "human", "text": TEXT}]}],
    {"type": "user", "uuid": "1", "sessionId": "s", "cwd": "/p", "message": MESSAGE},
    {"type": "message", "id": "1", "message": MESSAGE | {"__openclaw": {"senderId": "2"}}},
]
SESSION = {"session_id": "s", "cwd": "/p"}
CONTEXT = {"runId": "r", "agentId": "main", "sessionKey": "k", "channel": "t", "chatId": "-5"}
EVENTS = [
    ("claude-code", SESSION | {"hook_event_name": "UserPromptSubmit", "prompt": TEXT}),
    ("claude-code", SESSION | {"hook_event_name": "SessionStart", "source": "clear"}),
    (
        "claude-code",
        SESSION
        | {
            "hook_event_name": "Stop",
            "last_assistant_message": TEXT,
            "session_crons": [{"prompt": "p"}],
        },
    ),
    (
        "openclaw",
        {"hook": "agent_end", "event": {"messages": [MESSAGE]}, "ctx": CONTEXT, "owners": ["o"]},
    ),
    ("openclaw", {"hook": "before_prompt_build", "event": {"prompt": TEXT}, "ctx": CONTEXT}),
]
ODD = [
    None,
    True,
    5,
    -1,
    1e308,
    10**30,
    "",
    " ",
    "\0",
    "\ud800",
    "x" * 300,
    [],
    [[]],
    [5],
    {},
    {"a": {}},
]


def mutated(value, chance):
    if chance.random() < 0.08:
        return chance.choice(ODD)
    if isinstance(value, dict):
        return {k: mutated(v, chance) for k, v in value.items() if chance.random() > 0.04}
    return [mutated(item, chance) for item in value] if isinstance(value, list) else value


def damaged(data, chance):
    if chance.random() < 0.8:
        return data
    at = chance.randrange(len(data))
    filler = chance.choice([b"", b"\xff", b"\0", b'"', b"[" * 5000, b'{"a":' * 5000, b"9" * 5000])
    return data[:at] + filler + data[at + chance.choice([0, 1, 9999]) :]


def zipped(data):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("conversations.json", data)
    return buffer.getvalue()


def fuzz_importers(folder, chance):
    imported = 0
    with MemoryManager(folder, notify=lambda _: None) as memory:
        for _ in range(1500):
            document = mutated(chance.choice(DOCUMENTS), chance)
            data = damaged(json.dumps(document, indent=chance.choice([None, 1])).encode(), chance)
            path = Path(chance.choice(["in.json", "in.jsonl", "MEMORY.md", "2026-13-39.md"]))
            path.write_bytes(damaged(zipped(data), chance) if chance.random() < 0.2 else data)
            with suppress(InputError):
                imported += memory.import_files(path)["imported"]
        json.dumps(list(memory.export()))
    return imported


def fuzz_hooks(folder, chance):
    answered = 0
    for _ in range(250):
        host, event = chance.choice(EVENTS)
        data = damaged(json.dumps(mutated(event, chance)).encode(), chance)
        with suppress(InputError):
            hook.Call(["hook", host, "--dir", folder]).answer(lambda data=data: data)
            answered += 1
    return answered


if __name__ == "__main__":
    resource.setrlimit(resource.RLIMIT_CPU, (120, 120))
    resource.setrlimit(resource.RLIMIT_DATA, (2**30, 2**30))
    print(globals()[sys.argv[1]](sys.argv[2], random.Random(11)))
