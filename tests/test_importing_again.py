"""Exports as they really come, edited notes, and the order in which a large import is indexed."""

import io
import json
import zipfile
from pathlib import Path

import pytest
from support import eventually, texts, write_lines


def chatgpt(id, *said, **more):
    mapping = {
        str(n): {"parent": str(n - 1), "message": {"author": {"role": role}, "content": content}}
        for n, (role, content) in reversed(list(enumerate(said)))
    }
    return {"id": id, "create_time": 1700000000, "mapping": mapping} | more


def text(words):
    return {"content_type": "text", "parts": [words]}


def zipped(name, data):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(name, data)
    return buffer.getvalue()


def test_chatgpts_export_from_the_privacy_portal(memory):
    cited = 'Go to \ue200entity\ue202["city","Porto",0]\ue201'
    cited += " in May \ue200cite\ue202turn0search1\ue201."
    thought = {"content_type": "thoughts", "parts": ["hmm"]}
    chats = [
        {"title": "Empty", "create_time": 1700000000},
        chatgpt(
            "a", ("user", text("Where to?")), ("assistant", thought), ("assistant", text(cited))
        ),
        chatgpt("b", ("user", text("a secret")), is_do_not_remember=True),
    ]
    inner = zipped("conversations-000.json", json.dumps(chats))
    Path("portal.zip").write_bytes(zipped("User Online Activity/Conversations.zip", inner))
    reasons = memory.import_files("portal.zip")["reasons"]
    assert texts(memory.list()) == ["Go to Porto in May.", "Where to?"]
    assert reasons["a chat kept out of memory"] == reasons["a chat with no messages"] == 1


def test_only_the_live_branch_of_a_claude_chat(memory):
    said = [
        ("q", "root", 1),
        ("first try", "q", 2),
        ("after it", "first try", 3),
        ("retried", "q", 4),
    ]
    messages = [
        {"uuid": id, "text": id, "sender": "human", "parent_message_uuid": parent}
        | {"created_at": f"2026-01-01T10:0{minute}:00Z"}
        for id, parent, minute in (said[0], said[3], said[1], said[2])
    ]
    Path("conversations.json").write_text(json.dumps([{"uuid": "c", "chat_messages": messages}]))
    assert memory.import_files("conversations.json")["reasons"] == {"abandoned branch": 2}
    assert texts(memory.conversation("c")) == ["q", "retried"]


@pytest.mark.contract
def test_lines_that_a_file_of_notes_has_lost_stop_being_current(memory):
    def save(*lines, folder="a", **options):
        Path(folder).mkdir(exist_ok=True)
        Path(folder, "MEMORY.md").write_text("".join(f"- {line}\n" for line in lines))
        retired = memory.import_files(f"{folder}/MEMORY.md", **options)["retired"]
        return retired, sorted(texts(memory.list(type="long")))

    active, gone, cat = "The v1 API is active", "The v1 API was retired", "User has a cat"
    save(active, cat), save("Another project's line", folder="b")
    assert save(gone, cat, dry_run=True) == (1, ["Another project's line", active, cat])
    assert save(gone, cat) == (1, ["Another project's line", gone, cat])
    (found,) = memory.search("is the v1 API active")
    assert texts(memory.history(found.id)) == [active, gone]
    assert save(active, cat) == (1, ["Another project's line", active, cat])
    memory.update(memory.search(cat)[0].id, content="User has two cats")
    assert save() == (1, ["Another project's line", "User has two cats"])


def test_the_newest_are_indexed_first_and_status_says_how_long(mm, endpoint):
    embedded = []

    def embed(said, model):
        if said.startswith("note"):
            embedded.append(int(said.split()[1]))
        if len(embedded) > 200:
            endpoint.released.wait(60)
        return usual(said, model)

    usual, endpoint.embed = endpoint.embed, embed
    mm.configure(embedding={"base_url": endpoint.url, "model": "m"})
    ages = [number * 7 % 600 for number in range(600)]
    lines = [{"content": f"note {age}", "timestamp": 1700000000 - 60 * age} for age in ages]
    mm("import", write_lines("years.jsonl", lines))
    eventually(lambda: len(embedded) > 200)
    assert sorted(embedded[:192]) == list(range(192))
    indexing = mm("status")["indexing"]
    assert indexing["left"] == 600 - 192 and indexing["seconds"] is not None
    assert "left" in mm.run("status").stdout
    endpoint.released.set(), mm("sync")
    assert mm("status")["indexing"] is None


def test_a_line_that_two_files_have_stays_until_both_have_dropped_it(memory):
    def save(folder, text):
        Path(folder).mkdir(exist_ok=True), Path(folder, "MEMORY.md").write_text(text)
        return memory.import_files(f"{folder}/MEMORY.md")["retired"]

    assert [save(*step) for step in (("a", "- Use tabs"), ("b", "- Use tabs"), ("a", ""))] == [
        0
    ] * 3
    assert texts(memory.list()) == ["Use tabs"] and save("b", "") == 1
