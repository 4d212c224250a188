"""Folders that a released commit wrote. scripts/write_released_folders.py makes the archive."""

import shutil
from pathlib import Path

import pytest
from support import ROOT, files_holding, read_json, texts, write_lines

from tiermem import MemoryManager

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
