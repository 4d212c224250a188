import json
import sqlite3
import zipfile
from pathlib import Path

import pytest
import zstandard
from markdown_it import MarkdownIt
from support import texts, write_lines

from tiermem.errors import InputError


def turns(memory):
    return [(m.role, m.content) for m in reversed(memory.list(99))]


def node(parent, role, parts, time=None, **extra):
    content = {"content_type": "multimodal_text", "parts": parts}
    message = {"author": {"role": role}, "create_time": time, "content": content}
    return {"parent": parent, "message": message | extra}


def chatgpt(id="c1", current="e"):
    hidden = {"metadata": {"is_visually_hidden_from_conversation": True}}
    mapping = {
        "root": {"parent": None, "message": None},
        "a": node("root", "user", ["custom instructions"], **hidden),
        "b": node(
            "a", "user", [{"content_type": "image_asset_pointer"}, "这是什么花"], 1700000100.5
        ),
        "old": node("b", "assistant", ["an abandoned answer"], 1700000101),
        "c": node("b", "assistant", ["search(flower)"], 1700000102, recipient="browser"),
        "d": node("c", "tool", ["tool output"]),
        "e": node("d", "assistant", ["是桂花", None]),
        "f": node("e", "user", ["谢谢"], 1700000200),
    }
    return {
        "id": id,
        "title": "花",
        "create_time": 1700000000,
        "current_node": current,
        "mapping": mapping,
    }


def test_a_chatgpt_export_and_a_later_one(memory):
    with zipfile.ZipFile("export.bin", "w") as archive:
        archive.writestr("conversations.json", json.dumps([chatgpt()]))
        archive.writestr("user.json", "{}")
    reasons = {"abandoned branch": 2, "hidden message": 1, "system or tool message": 2}
    assert memory.import_files("export.bin") == {
        "imported": 2,
        "retired": 0,
        "skipped": 5,
        "reasons": reasons,
    }
    assert turns(memory) == [("user", "这是什么花"), ("assistant", "是桂花")]
    assert [(m.session, m.at) for m in memory.list()] == [("c1", 1700000102), ("c1", 1700000100.5)]

    Path("later").mkdir()
    Path("later/conversations-000.json").write_text("\ufeff" + json.dumps([chatgpt(current="f")]))
    Path("later/conversations-001.json").write_text(json.dumps([chatgpt("c2")], indent=1))
    Path("later/readme.txt").write_text("not a conversation")
    assert memory.import_files("later")["imported"] == 3


def test_a_claude_export(memory):
    blocks = [
        {"type": "thinking", "thinking": "hm"},
        {"type": "tool_use"},
        {"type": "text", "text": "Yes"},
    ]
    messages = [
        {
            "uuid": "1",
            "sender": "human",
            "text": "Is it oak?",
            "content": [],
            "created_at": "2025-01-02T03:04:05Z",
        },
        {
            "uuid": "2",
            "sender": "assistant",
            "text": "hm Yes",
            "content": blocks,
            "created_at": None,
        },
        {"uuid": "3", "sender": "human", "text": None, "content": None},
    ]
    conversations = [
        {"uuid": "u", "name": "", "chat_messages": messages},
        {"uuid": "v", "chat_messages": None},
    ]
    Path("conversations.json").write_text(json.dumps(conversations))
    assert memory.import_files("conversations.json")["reasons"] == {"no text": 1}
    assert turns(memory) == [("user", "Is it oak?"), ("assistant", "Yes")]
    assert {m.timestamp for m in memory.list()} == {"2025-01-02T03:04:05+00:00"}


def test_a_claude_code_transcript_beside_what_the_hook_recorded(memory, mm):
    def line(uuid, kind, content, **extra):
        common = {"sessionId": "s", "cwd": "/p/shop", "timestamp": f"2026-06-10T12:00:0{uuid}Z"}
        return {"type": kind, "uuid": uuid, "message": {"content": content}} | common | extra

    memory.record_turn("Fix the cart", "user", "s", None, source="claude-code hook")
    lines = [
        {"type": "summary", "summary": "x", "leafUuid": "9"},
        line(1, "user", "<system-reminder>rules</system-reminder>Fix the cart"),
        line(
            2,
            "assistant",
            [{"type": "text", "text": "Done"}, {"type": "tool_use"}],
        ),
        line(3, "user", [{"type": "tool_result", "content": "output"}]),
        *(
            line(4, "user", "noise", **{flag: True})
            for flag in ("isMeta", "isSidechain", "isCompactSummary")
        ),
    ]
    with write_lines(Path("t.jsonl"), lines).open("a") as growing:
        growing.write('{"type": "user", "mess')
    assert memory.import_files("t.jsonl")["imported"] == 1
    assert turns(memory) == [("user", "Fix the cart"), ("assistant", "Done")]
    assert memory.list()[0].tags[0].startswith("project:shop-")


def test_openclaw_transcripts_old_and_new(open_memory):
    def event(id, role, content, **marks):
        message = {"role": role, "content": content, "__openclaw": marks}
        return {
            "type": "message",
            "id": id,
            "timestamp": f"2026-01-01T00:00:0{id}Z",
            "message": message,
        }

    events = [
        {"type": "session", "id": "s"},
        event(1, "user", "我喜欢蓝色", senderIsOwner=True),
        event(2, "assistant", [{"type": "thinking"}, {"type": "text", "text": "好的"}]),
        event(3, "toolResult", "output"),
        event(4, "assistant", "HEARTBEAT_OK"),
        event(
            5,
            "user",
            "a guest",
            senderIsOwner=False,
            senderId="2",
            transport={"channel": "telegram"},
        ),
        event(6, "assistant", "hello guest"),
    ]
    with sqlite3.connect("agent.sqlite") as db:
        db.execute("CREATE TABLE transcript_events (session_id, seq, event_json, event_zstd)")
        for seq, text in enumerate(map(json.dumps, events)):
            row = (text, None) if seq % 2 else (None, zstandard.compress(text.encode()))
            db.execute("INSERT INTO transcript_events VALUES ('s', ?, ?, ?)", (seq, *row))
    db.close()
    memory = open_memory()
    assert memory.import_files(["agent.sqlite", write_lines("s.jsonl", events)])["imported"] == 4
    assert turns(memory) == [("user", "我喜欢蓝色"), ("assistant", "好的")]
    assert turns(open_memory(user="telegram:2")) == [
        ("user", "a guest"),
        ("assistant", "hello guest"),
    ]


@pytest.mark.parametrize("wrap", [lambda m: m, lambda m: {"messages": m}])
@pytest.mark.parametrize("indent", [None, 2])
def test_a_list_of_messages(memory, wrap, indent):
    messages = [
        {"role": "system", "content": "be brief"},
        {"role": " Human", "content": "ok"},
        {"role": "assistant", "content": None, "tool_calls": []},
        {"role": "assistant", "content": [{"type": "text", "text": "sure"}]},
        {"role": "user", "content": "ok"},
    ]
    for name, count in (("chat.json", 4), ("chat (1).json", 5)):
        Path(name).write_text(json.dumps(wrap(messages[:count]), indent=indent))
        memory.import_files(name)
    assert turns(memory) == [("user", "ok"), ("assistant", "sure"), ("user", "ok")]


def test_markdown_notes_and_text(memory):
    Path("ws/memory").mkdir(parents=True)
    notes = "\ufeff# MEMORY.md\n\n## Pets\n- A cat\n  - called Mochi\n- A dog\n\n## Empty\n"
    Path("ws/MEMORY.md").write_bytes(notes.replace("\n", "\r\n").encode())
    Path("ws/memory/2026-02-03-standup.md").write_text("# 2026-02-03\n\n```\na\n\nb\n```\n")
    Path("ws/plain.txt").write_text("[draft] one\nparagraph\n\n{another}")
    assert memory.import_files("ws")["imported"] == 6
    assert set(texts(memory.list(type="long"))) == {
        "Pets: A cat\n  - called Mochi",
        "Pets: A dog",
        "Empty",
    }
    assert [(m.day, m.content) for m in memory.list(type="medium")] == [
        ("2026-02-03", "```\na\n\nb\n```")
    ]
    assert texts(memory.window("plain.txt")) == ["[draft] one\nparagraph", "{another}"]
    Path("ws/MEMORY.md").write_text("## Pets\n- A fish\n- A dog\n")
    assert memory.import_files("ws")["imported"] == 1


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b'[{"role": "user", "content": "a"}, {"role"', "cut short at entry 2"),
        (b'[{"role": "user", "content": "a"}, {"foo": 1}]', "entry 2 is neither"),
        (b"PK\x03\x04broken", "zip cannot be read"),
        ("notes".encode("utf-16"), "not UTF-8"),
        ("笔记".encode("gbk"), "not UTF-8"),
    ],
)
def test_a_file_that_cannot_be_read_says_why(memory, data, cause):
    Path("file").write_bytes(data)
    with pytest.raises(InputError, match=cause):
        memory.import_files("file")
    assert memory.list() == []


def test_the_markdown_export_keeps_text_as_text(mm):
    mm.configure(worker={"resident": False})
    (
        mm.long("用户喜欢黑色"),
        mm.short("# no heading\n\n<script>x</script> ![a](http://x) 1*2*3\n1. no list"),
    )
    html = MarkdownIt().render(mm.run("export", "--format", "markdown").stdout)
    assert "<h2>Facts</h2>" in html and "用户喜欢黑色" in html and "1*2*3" in html
    assert (html.count("<h1"), html.count("<li>")) == (1, 2)
    assert "<script" not in html and "<img" not in html


def test_a_json_file_that_a_folders_import_passes_over_is_counted(memory, tmp_path):
    (folder := tmp_path / "notes").mkdir()
    (folder / "a.md").write_text("The office is in Lisbon")
    (folder / "chat.json").write_text('[{"role": "user", "content": "hello"}]')
    result = memory.import_files(folder)
    assert (result["imported"], result["skipped"]) == (1, 1)
