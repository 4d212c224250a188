"""Folders that a released commit wrote. scripts/write_released_folders.py makes the archive."""

import json
import shutil
from pathlib import Path

import pytest
from endpoint import writer
from hosts import claude, under
from support import ROOT, files_holding, read_json, texts, write_lines

from tiermem import MemoryManager
from tiermem.recall.render import RULES

KEYS = {"plain": None, "encrypted": "5a" * 32}


@pytest.fixture(params=KEYS)
def released(request, clock):
    shutil.unpack_archive(ROOT / "tests/data/format-1.zip", "released")
    options = {"key": KEYS[request.param], "clock": clock}
    return lambda **scope: MemoryManager(f"released/{request.param}", **options, **scope)


def test_everything_opens_whole(released):
    mended = {
        "You are probably allergic to penicillin": {"type": "archive", "importance": 0.3},
        "The budget is 40,000 euros": {"shared_with": []},
    }
    for user, before in read_json("released/exported.json").items():
        with released(user=user) as memory:
            after = [memory.get(record["id"]).to_json() for record in before]
            assert len(list(memory.export())) == len(before)
        for old, new in zip(before, after, strict=True):
            del new["retention"]
            new.pop("notes", None), new.pop("later", None)  # worked out on reading
            assert new.items() <= (old | mended.get(old["content"], {})).items()


def test_it_goes_on_working(released):
    with released() as memory:
        assert memory.search("staging 用的是哪个端口")[0].content == "Staging runs on port 9443"
        assert memory.concepts.path("Staging", "Atlas")["path"] == ["Staging", "Atlas"]
        assert 'assistant] "You are probably' in memory.context("penicillin")["text"]
        memory.add("and a new message")
        assert texts(memory.window()) == ["我们明天上午发布", "and a new message"]

        Path("MEMORY.md").write_text("- The spare key is with Noor\n" * 2 + "- The cat is Mochi\n")
        assert memory.import_files("MEMORY.md")["imported"] == 0
        memory.forget(memory.search("lithium", type="long")[0].id, memory.window("s1")[0].id)
        assert memory.sync() == 0
        assert texts(memory.window("s1")) == ["The shop opens in May."]
        assert "I live in Lisbon" in texts(memory.list(type="long"))
        assert files_holding(memory.dir, "lithium", "Berlin") == []


def test_its_export_imports_though_it_holds_what_is_now_refused_or_masked(released, mm):
    mm.configure(worker={"resident": False})
    with released() as memory:
        stored = [m.content for m in memory.list(99) if m.session != "wrapped"]
        mm("import", write_lines("all.jsonl", memory.export()))
    stored.append("Here it is ")  # an import drops an agent's message, and what is private
    assert sorted(m["content"] for m in mm("list", "--limit", "99")["results"]) == sorted(stored)


def test_old_text_passes_the_intake_before_a_note_is_drawn_from_it(released):
    with released() as memory:
        assert len(memory.conversation("wrapped")) == 2 and memory.sync() == 0
        shown = str(texts(memory.profile())) + memory.context(session="new")["text"]
        assert "Lisbon" in shown and "migration tests" not in shown and "Tulip" not in shown


@pytest.fixture(params=KEYS)
def format_2(request, clock):
    shutil.unpack_archive(ROOT / "tests/data/format-2.zip", "released")
    options = {"key": KEYS[request.param], "clock": clock}
    return lambda **scope: MemoryManager(f"released/{request.param}", **options, **scope)


UNCONFIRMED = ("MariaDB", "Mia", "dont commit anything", "invoices as PDF")


def test_format_2_opens_whole(format_2):
    for user, before in read_json("released/exported.json").items():
        with format_2(user=user) as memory:
            memory.sync()
            assert json.loads(json.dumps(list(memory.export()))) == before


def test_what_was_said_outright_added_or_edited_stays_true(format_2):
    with format_2() as memory:
        groups = {note.content: note.group for note in memory.profile()}
        brief, waiting = memory.context()["text"], texts(memory.unconfirmed())
        assert memory.status()["unconfirmed"] == len(waiting) == len(UNCONFIRMED)

    def group_of(words):
        return next((group for text, group in groups.items() if words in text), None)

    assert {group_of(words) for words in ("pnpm", "中文回答", "Use tabs")} == {"rules"}
    kept = ("shellfish", "midwife", "dark roast", "Terraform", "Glacier", "Honda", "Tesla", "11:00")
    assert {group_of(words) for words in kept} <= {"facts", "plans", "rules"}
    assert (group_of("Portuguese"), group_of("9:30")) == ("core", None)
    for words in UNCONFIRMED:
        assert (
            not group_of(words) and words in str(waiting) and words not in str(under(brief, RULES))
        )


@pytest.fixture
def upgraded(warm):
    shutil.unpack_archive(ROOT / "tests/data/format-2.zip", "released")
    shutil.copytree("released/plain", warm.dir, dirs_exist_ok=True)
    warm.configure()
    return warm


def test_the_user_is_told_of_unconfirmed_statements_and_can_keep_one(upgraded):
    event = {"session_id": "s", "cwd": "/work", "hook_event_name": "SessionStart"}
    first, second = (upgraded.run("hook", "claude-code", input=json.dumps(event)) for _ in "12")
    assert "no longer held true: 4" in json.loads(first.stdout)["systemMessage"]
    assert "systemMessage" not in json.loads(second.stdout)
    assert "notes --unconfirmed" in upgraded.run("profile").stderr
    (mia,) = (m for m in upgraded("notes", "--unconfirmed")["results"] if "Mia" in m["content"])
    upgraded("update", mia["id"], "--kind", "fact")
    assert "Mia" in claude(upgraded, "SessionStart", "t", source="startup")
    assert upgraded("status")["unconfirmed"] == 3


def test_a_model_confirms_statements_when_it_is_asked_to(upgraded, llm):
    llm.plan = writer({"text": "The project uses MariaDB.", "quote": "We use MariaDB"})
    upgraded("notes", "--yes"), upgraded("sync")
    held = [note["content"] for note in upgraded("profile")["results"]]
    assert "The project uses MariaDB." in held and "dont commit" not in str(held)
    assert upgraded("status")["unconfirmed"] == 0
