"""The folder may hold other programs' files, lose its database, be moved, or be edited."""

import ctypes
import fcntl
import json
import os
import shutil
import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path

import chromadb
import pytest
from hosts import claude, said
from support import Shell, eventually, files_holding, read_json, texts, workers_of

from tiermem import TiermemError
from tiermem.folder.layout import Folder
from tiermem.hosts import install
from tiermem.lifecycle.publishing import Publication
from tiermem.store.sqlite import Sqlite
from tiermem.system import files
from tiermem.transfer.readers import formats

KEY = {"MEMORY_MANAGER_KEY": "5a" * 32}


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def foreign_chroma(path):
    client = chromadb.PersistentClient(str(path), chromadb.Settings(anonymized_telemetry=False))
    for name in ("docs", "memory"):
        client.create_collection(name, embedding_function=None).add(["a"], [[1.0]], documents=["x"])
    client.close()


@pytest.mark.parametrize("theirs", ["faiss", "chroma"])
def test_another_programs_files_are_not_touched(memory, mm, theirs):
    for name, text in {"vector-store/index.faiss": "x", "summaries/2026-01-01.json": "[1]"}.items():
        (mm.dir / name).parent.mkdir()
        (mm.dir / name).write_text(text)
    if theirs == "chroma":
        (mm.dir / "vector-store/index.faiss").unlink()
        foreign_chroma(mm.dir / "vector-store")
    before = contents(mm.dir / "vector-store") | contents(mm.dir / "summaries")
    mm("init")
    doomed = memory.add("CANARY7f3a", "long")
    (
        memory.add("The kettle is broken", "long"),
        memory.sync(),
        memory.forget(doomed.id),
        memory.sync(),
    )
    assert texts(memory.list()) == texts(memory.search("水壶坏了")) == ["The kettle is broken"]
    assert (mm.dir / ".runtime/vector-store/chroma.sqlite3").exists()
    memory.close(), mm("encrypt", env=KEY)
    assert contents(mm.dir / "vector-store") | contents(mm.dir / "summaries") == before
    # Their index was written from this process's memory, which may hold anything.
    assert all(
        path.startswith(f"{mm.dir}/vector-store/")
        for path in files_holding(mm.dir, "CANARY7f3a", "kettle")
    )


def test_an_inbox_that_was_there_first_is_not_ours(mm):
    (mm.dir / "inbox").mkdir(parents=True)
    (mm.dir / "inbox/letter.txt").write_text("Dear Ann")
    mm("init"), mm("sync")
    assert (mm("list")["results"], os.listdir(mm.dir / "inbox")) == ([], ["letter.txt"])


def test_a_file_put_into_our_index_outlives_it(memory, mm):
    doomed = memory.add("The kettle is broken", "long")
    memory.sync()
    (mm.dir / "vector-store/index.faiss").write_text("theirs")
    memory.forget(doomed.id), memory.sync()
    assert (mm.dir / "vector-store/index.faiss").read_text() == "theirs"


@pytest.mark.parametrize("table", ["notes", "memories", "meta"])
def test_another_programs_database_is_not_touched(mm, tmp_path, table):
    mm.dir.mkdir()
    with closing(sqlite3.connect(mm.dir / "memory.db")) as db:
        db.execute(f"create table {table} (key, value)")
    before = contents(mm.dir)
    for command in (["init"], ["add", "x"], ["sync"]):
        assert "another program's database" in mm.fails(*command)
    assert claude(mm, "UserPromptSubmit", prompt="hello") == "" and contents(mm.dir) == before
    assert Shell(None)("status")["dir"].startswith(str(tmp_path / "home"))
    (mm.dir / ".runtime").mkdir()
    assert "another program's database" in mm.fails("add", "x")
    assert (mm.dir / "memory.db").read_bytes() == before[mm.dir / "memory.db"]


@pytest.mark.parametrize(
    "lose", [Path.unlink, lambda path: path.write_bytes(b"")], ids=["gone", "empty"]
)
def test_a_lost_database_is_an_error_and_the_rest_can_be_salvaged(mm, tmp_path, lose):
    mm.long("The kettle is broken"), mm.short("我们明天发布"), mm("sync"), mm("worker", "stop")
    lose(mm.dir / "memory.db")
    before = contents(mm.dir)
    for command in (["search", "kettle"], ["add", "x"], ["sync"], ["init"], ["status"]):
        error = mm.fails(*command)
        assert all(advice in error for advice in ("restore", "salvage", "start anew"))
    assert mm("salvage", "rescued.jsonl")["salvaged"] == 2
    assert all(
        path.read_bytes() == data for path, data in before.items() if path.name != "config.json"
    )
    fresh = Shell(tmp_path / "fresh")
    fresh("import", "rescued.jsonl")
    assert {m["type"]: m["content"] for m in fresh("list")["results"]} == {
        "long": "The kettle is broken",
        "short": "我们明天发布",
    }


def test_the_database_file_alone_soon_holds_everything(mm, tmp_path):
    for number in range(6):
        mm.long(f"crate {number}")

    def copied():
        shutil.rmtree(tmp_path / "copy", ignore_errors=True)
        (tmp_path / "copy").mkdir()
        shutil.copy(mm.dir / "memory.db", tmp_path / "copy")
        return Shell(tmp_path / "copy").run("list", code=None).stdout.count("crate")

    eventually(lambda: copied() == 6)
    assert mm.worker()


def test_a_folder_that_is_moved_under_its_worker_is_not_made_again(mm, tmp_path):
    mm.long("The kettle is broken"), mm("sync")
    mm("forget", mm.long("which has the index rebuilt")["id"])
    worker = mm.worker()
    mm.dir.rename(tmp_path / "moved")
    eventually(lambda: worker not in workers_of(mm.dir))
    assert not mm.dir.exists()
    (tmp_path / "moved").rename(mm.dir)
    assert mm.found("水壶坏了") == ["The kettle is broken"]


def test_nothing_creates_a_folder_that_has_been_moved(memory, mm, tmp_path):
    memory.add("first", "medium")
    mm.dir.rename(tmp_path / "moved")
    for action in (lambda: memory.add("second", "medium"), memory.sync):
        with pytest.raises(TiermemError, match="moved or removed"):
            action()
    assert not mm.dir.exists()


@pytest.mark.contract
def test_a_message_ends_the_window_though_the_clock_was_set_back(memory, mm, clock):
    mm.configure(short_term={"window_size": 3})
    for text in ("a", "b", "c"):
        memory.add(text)
    clock.advance(days=-1)
    assert memory.add("d").type == "short"
    memory.record_turn("e", "user", "default"), memory.record_turn("e", "user", "default")
    memory.add("an old one", timestamp="2020-01-01")
    assert texts(memory.window()) == ["c", "d", "e"]


def save_edit(path, text):
    window = read_json(path)
    window["messages"].append({"content": text})
    Path(f"{path}~").write_text(json.dumps(window))
    os.replace(f"{path}~", path)


def test_an_edit_saved_just_before_a_view_is_replaced_is_taken_in(memory, mm, monkeypatch):
    memory.add("first")
    publish, edits = Publication.publish, ["typed by hand", "and again"]

    def publish_after_an_edit(self):
        if edits:
            save_edit(mm.dir / "sliding-window.json", edits.pop(0))
        return publish(self)

    monkeypatch.setattr(Publication, "publish", publish_after_an_edit)
    memory.add("second")
    published = read_json(mm.dir / "sliding-window.json")["messages"]
    assert [m["content"] for m in published] == ["first", "second", "typed by hand", "and again"]
    assert memory.status()["backups"] == []


def test_no_edit_is_lost_during_adds(memory, mm):
    memory.add("first")
    code = f"import tiermem; m = tiermem.MemoryManager({str(mm.dir)!r})\nwhile True: m.add('busy')"
    with subprocess.Popen([sys.executable, "-c", code]) as adder:
        try:
            eventually(lambda: len(memory.list()) > 5)
            for number in range(40):
                save_edit(mm.dir / "sliding-window.json", f"edit {number}")
                time.sleep(0.003 * (number % 7))
            eventually(lambda: "edit 39" in texts(memory.list(9999)))
        finally:
            adder.kill()
    assert {f"edit {number}" for number in range(40)} <= set(texts(memory.list(9999)))


@pytest.mark.parametrize("env", [{}, KEY], ids=["plain", "encrypted"])
def test_a_turn_that_meets_a_held_lock_is_stored_later(mm, env):
    mm.configure(hooks={"deadline": 6}, worker={"resident": False})
    mm.long("The kettle is broken")
    mm("encrypt" if env else "status", env=env)
    lock = files.lock(str(mm.dir / ".runtime/write.lock"))
    claude(mm, "UserPromptSubmit", prompt="CANARY7f3a<private>PIN 9942</private>", env=env)
    claude(mm, "Stop", last_assistant_message="Noted.", env=env)
    assert "2 turns wait" in str(mm("status", env=env)["degraded"])
    assert files_holding(mm.dir, "PIN 9942", *(["CANARY7f3a"] if env else [])) == []
    os.close(lock)
    listed = mm("list", "--type", "short", env=env)["results"]
    assert [m["content"] for m in listed] == ["Noted.", "CANARY7f3a"]
    assert list((mm.dir / ".runtime/waiting-turns").iterdir()) == []


def test_a_turn_waits_for_another_programs_transaction_too(mm):
    mm.configure(hooks={"deadline": 6}, worker={"resident": False})
    mm.long("The kettle is broken")
    with closing(sqlite3.connect(mm.dir / "memory.db", isolation_level=None)) as other:
        other.execute("BEGIN IMMEDIATE")
        claude(mm, "Stop", last_assistant_message="Noted.")
    assert said(mm) == [("assistant", "Noted.")]


@pytest.mark.parametrize("junk", ["5", "[[], 5, 5]", '{"ids": 5, "error": "x"}', "[" * 9999])
def test_a_bad_cache_is_made_anew(warm, junk):
    warm.configure(worker={"resident": False}, long_term={"backend": "exact"})
    warm.long("The kettle is broken")
    claude(warm, "SessionStart", source="startup")
    for path in contents(warm.dir / ".runtime"):
        path.write_text(junk)
    assert "The kettle" in claude(warm, "UserPromptSubmit", prompt="is the kettle broken?")
    assert warm("status")["last_error"] is None


def test_a_commit_asks_macos_to_flush_the_drive(memory, mm):
    with closing(Sqlite(Folder(str(mm.dir)))) as db:
        assert (db.value("PRAGMA fullfsync"), db.value("PRAGMA synchronous")) == (1, 2)


def test_commits_wait_for_the_disk_again_after_one_that_did_not(memory, mm):
    with closing(Sqlite(Folder(str(mm.dir)))) as db:
        with pytest.raises(ZeroDivisionError), db.unflushed(), db.transaction():
            assert db.value("PRAGMA synchronous") == 1
            raise ZeroDivisionError
        assert db.value("PRAGMA synchronous") == 2


def test_only_files_open_for_writing_are_flushed(memory, monkeypatch):
    """Windows refuses the others."""
    modes = []
    monkeypatch.setattr(os, "fsync", lambda fd: modes.append(fcntl.fcntl(fd, fcntl.F_GETFL) & 3))
    memory.add("kept"), memory.backup("copy.db")
    assert modes and os.O_RDONLY not in modes


@pytest.mark.parametrize(
    "name", ["memory/Memory.db", "MEMORY/SUMMARIES/x.json", "memory/Config.YAML"]
)
def test_export_refuses_our_names_in_any_letter_case(memory, mm, name):
    assert "own files" in mm.fails("export", name)


def test_the_skills_shim_passes_on_its_arguments_and_status_on_windows():
    command = [sys.executable, "-c", "import sys; print(sys.argv[1:]); sys.exit(3)"]
    shim = install.SHIM.format(mark="", environment={}, command=command)
    as_windows = f"import os, subprocess, sys; sys.platform = 'win32'; del os.execv\n{shim}"
    done = subprocess.run([sys.executable, "-c", as_windows, "two words"], capture_output=True)
    assert (done.returncode, done.stdout.strip()) == (3, b"['two words']")


def test_an_exports_shards_are_known_behind_either_separator():
    assert formats.is_shard(r"C:\export\conversations-001.json")
    assert formats.is_shard("export/conversations.json") and not formats.is_shard(
        "my-conversations.json"
    )


def test_files_are_swapped_where_the_system_has_no_call_for_it(monkeypatch):
    Path("a").write_text("a"), Path("b").write_text("b")
    monkeypatch.setattr(sys, "platform", "win32")
    files.swap("a", "b")
    assert (Path("a").read_text(), Path("b").read_text()) == ("b", "a")


def without_roots_powers():
    """So that a folder's permissions count for root too. 24 and 1 drop CAP_DAC_OVERRIDE."""
    if os.geteuid() == 0:
        ctypes.CDLL(None).prctl(24, 1)


@pytest.mark.parametrize("state", ["plain", "encrypted", "snapshot"])
def test_a_read_only_folder_is_exported_and_backed_up(mm, tmp_path, monkeypatch, state):
    mm.long("The kettle is broken"), mm.short("Hello")
    if state == "encrypted":
        monkeypatch.setenv("MEMORY_MANAGER_KEY", "ab" * 32), mm("encrypt")
    frozen = Shell(tmp_path / "frozen")
    if state == "snapshot":
        frozen.dir.mkdir(), mm("backup", frozen.dir)
    else:
        mm("worker", "stop"), shutil.copytree(mm.dir, frozen.dir)
    subprocess.run(["chmod", "-R", "a-w", frozen.dir], check=True)
    powerless = {"preexec_fn": without_roots_powers}
    assert "read-only" in frozen.fails("add", "more", **powerless)
    assert len(frozen.run("export", **powerless).stdout.splitlines()) == 2
    (tmp_path / "restored").mkdir()
    frozen("backup", tmp_path / "restored", **powerless)
    assert len(Shell(tmp_path / "restored")("list")["results"]) == 2
    subprocess.run(["chmod", "-R", "u+w", frozen.dir], check=True)
