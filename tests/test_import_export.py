import json
from pathlib import Path

import pytest
from support import SAMPLE, Shell, texts, write_lines

from tiermem import MemoryManager
from tiermem.errors import InputError


@pytest.mark.contract
def test_export_then_import_gives_back_the_same_memories(memory, mm, tmp_path, clock):
    memory.import_files(SAMPLE), memory.summary("planning"), memory.recall("Vim")
    old = memory.add("line one\u2028two\r\n", "long", emotions={"valence": -1}, privacy="public")
    memory.add("corrected", supersedes=old.id), memory.add("sk-" + "A1" * 20, keep_secrets=True)
    assert memory.prune()
    assert mm("export", "all.jsonl")["exported"] == len(
        exported := Path("all.jsonl").read_bytes().splitlines()
    )
    other = Shell(tmp_path / "other")
    other.configure(worker={"resident": False})
    assert other("import", "all.jsonl")["imported"] == len(exported)
    assert other("import", "all.jsonl")["imported"] == 0
    other("export", "again.jsonl")
    assert Path("again.jsonl").read_bytes().splitlines() == exported


@pytest.mark.contract
def test_importing_twice_adds_nothing_and_keeps_true_repeats(memory):
    path = write_lines("chat.jsonl", [{"content": "ok"}, {"content": "ok"}])
    assert memory.import_files(path, dry_run=True)["imported"] == 2 and memory.list() == []
    assert memory.import_files(path)["imported"] == 2
    memory.forget(memory.list()[0].id)
    reasons = {"already stored": 1, "forgotten earlier": 1}
    assert memory.import_files(path) == {
        "imported": 0,
        "retired": 0,
        "skipped": 2,
        "reasons": reasons,
    }
    write_lines(path, [{"content": "ok"}] * 3)
    assert memory.import_files(path)["imported"] == 1


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (b"{not json", "not valid JSON"),
        (b'"text"', "not an object"),
        (b'{"text": "x"}', "content is missing"),
        (b'{"content": 5}', "content must be text"),
        (b'{"content": "x", "type": "huge"}', "type must be one of"),
        (b'{"content": "x", "user": ""}', "user is empty"),
        (b'{"content": "x", "timestamp": "03/04/2024"}', "more than one day"),
        (b'{"content": "x", "metadata": {"a": NaN}}', "plain JSON"),
        (b'{"content": "caf\xe9"}', "not UTF-8"),
        pytest.param(b'{"content": "' + b"x" * 2**20 + b'y"}', "1 MB", id="huge"),
    ],
)
def test_a_bad_line_is_named_and_nothing_is_imported(memory, line, cause):
    good = b"".join(b'{"content": "fine %d"}\n' % n for n in range(600))
    Path("bad.jsonl").write_bytes(good + b"\n" + line + b"\n")
    with pytest.raises(InputError, match=f"line 602.*{cause}.*Nothing was imported"):
        memory.import_files([SAMPLE, "bad.jsonl"])
    assert memory.list() == []


@pytest.mark.parametrize(
    "time",
    [
        "2026-04-13 19:53",
        "2026/4/13 19:53:00",
        "13.04.2026 19:53",
        "4/13/2026 7:53 PM",
        "April 13, 2026 19:53",
        "2026年4月13日 下午7:53",
        "2026-04-14T03:53:00+08:00",
        "Tue Apr 14 2026 03:53:00 GMT+0800 (China Standard Time)",
        1776109980,
        1776109980000,
    ],
)
def test_a_file_as_people_save_it(memory, time):
    line = json.dumps({"Content": "hi", "TYPE": " Long", "timestamp": time, "tags": "a, b", "n": 1})
    Path("saved.jsonl").write_bytes(f"\ufeff\r\n{line}\r\n  \r\n".encode())
    memory.import_files("saved.jsonl")
    (stored,) = memory.list()
    assert (stored.type, stored.at, stored.tags) == ("long", 1776109980, ("a", "b"))
    assert stored.metadata == {"n": 1}


def test_a_named_user_gets_the_whole_import(open_memory):
    bob, alice = open_memory(user="bob"), open_memory(user="alice")
    bob.add("Bob's fact", "long")
    path = write_lines("bob.jsonl", bob.export())
    assert [alice.import_files(path)["imported"] for _ in range(2)] == [1, 0]
    alice.forget(alice.list()[0].id)
    assert open_memory().import_files(path)["imported"] == 0
    assert texts(bob.list()) == ["Bob's fact"]


def test_a_large_import_calls_the_llm_only_when_asked(memory, mm, llm):
    mm.configure(long_term={"enabled": False})
    chat = [
        {"content": f"{n} " + "many words here " * 400, "session": f"s{n % 4}"} for n in range(40)
    ]
    memory.import_files(write_lines("chat.jsonl", chat)), memory.sync()
    assert llm.requests == []
    memory.import_files(write_lines("more.jsonl", [{"content": "hi"}]), summarise=True)
    memory.sync()
    assert len(llm.prompts) == 1


def test_export_never_overwrites_the_store(mm):
    mm.configure(worker={"resident": False})
    mm.long("kept")
    assert "own files" in mm.fails("export", "memory/../memory/memory.db")
    assert mm("export", mm.dir / "all.jsonl")["exported"] == 1


def test_an_import_says_whose_memories_it_brought_and_copies_nothing_shared(open_memory, notices):
    owner, reader = open_memory(), open_memory(agent="reader")
    owner.add("shared", "long", privacy="public")
    assert reader.import_files(write_lines("own.jsonl", reader.export()))["imported"] == 0
    owner.import_files(write_lines("bob.jsonl", [{"content": "hi", "user": "bob"}]))
    assert notices == ["1 belong to --agent default --user bob."]


def test_a_later_export_brings_its_corrections(memory, open_memory, tmp_path, clock):
    Shell(tmp_path / "copy").configure(worker={"resident": False})
    copy = open_memory(dir=tmp_path / "copy")
    mistyped, outdated = memory.add("teh kettle", "long"), memory.add("I live in Leeds", "long")
    copy.import_files(write_lines("first.jsonl", memory.export()))
    memory.update(mistyped.id, content="the kettle")
    memory.add("I live in York", supersedes=outdated.id)
    copy.import_files(write_lines("later.jsonl", memory.export()))
    assert [copy.import_files(name)["imported"] for name in ("first.jsonl", "later.jsonl")] == [
        0,
        0,
    ]
    assert sorted(texts(copy.list())) == ["I live in York", "the kettle"]


def test_a_pause_goes_with_the_store_to_another_folder(mm, tmp_path):
    mm("add", "--type", "long", "--emotions", "-0.5,0.8", "The kettle is broken")
    mm("pause", "--project", "shop"), mm("migrate", tmp_path / "moved")
    with MemoryManager(tmp_path / "moved") as moved:
        assert moved.is_paused("shop") and not moved.is_paused("blog")
        assert moved.list()[0].emotions == {"valence": -0.5, "arousal": 0.8}
