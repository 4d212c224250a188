import os
import random
import shutil
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest
from endpoint import noise
from support import (
    ROOT,
    Shell,
    chroma_contents,
    eventually,
    files_holding,
    read_json,
    texts,
    workers_of,
    write_lines,
)

from tiermem import MemoryManager
from tiermem.errors import StoreError
from tiermem.folder.layout import Folder
from tiermem.store import schema
from tiermem.store.sqlite import Sqlite


@pytest.mark.slow
def test_every_acknowledged_add_survives_kills_and_crowding(mm):
    most_workers = []

    def write(writer):
        saved, chance = [], random.Random(writer)
        for number in range(25):
            text = f"parcel w{writer}n{number} arrived"
            process = mm.start("add", "--type", chance.choice(["short", "medium", "long"]), text)
            if doomed := chance.random() < 0.15:
                with suppress(subprocess.TimeoutExpired):
                    process.wait(chance.random() * 0.6)
                process.kill()
            _, errors = process.communicate(timeout=100)  # hangs if a worker holds the pipes
            assert doomed or process.returncode == 0, errors
            saved += [text] * (process.returncode == 0)
        return saved

    def search(kill):
        for _ in range(3):
            mm("search", "parcel")
            most_workers.append(len(workers := workers_of(mm.dir)))
            for pid in workers * kill:
                os.kill(pid, signal.SIGKILL)

    with ThreadPoolExecutor(10) as pool:
        searches = [pool.submit(search, kill) for kill in (0, 1)]
        saved = [text for batch in pool.map(write, range(8)) for text in batch]
        for done in searches:
            done.result()
    assert max(most_workers) == 1
    mm("sync")
    stored = [memory["content"] for memory in mm("list", "--limit", "999")["results"]]
    assert set(saved) <= set(stored) and len(stored) == len(set(stored))
    with MemoryManager(mm.dir) as memory:
        assert all(memory.search(text.split()[1])[0].content == text for text in saved)
    assert len(read_json(mm.dir / "sliding-window.json")["messages"]) == 10
    assert all(read_json(path)["summaries"] for path in mm.dir.glob("summaries/*"))
    shutil.rmtree(mm.dir)
    eventually(lambda: not workers_of(mm.dir))
    assert not mm.dir.exists()


@pytest.mark.parametrize("damage", ["truncate", "zero", "delete"])
def test_any_damage_to_the_vector_store_heals(memory, mm, damage):
    memory.add("The kettle is broken", "long"), memory.add("The train leaves at nine", "long")
    memory.sync()

    def index_files():
        return sorted(
            (p for p in mm.dir.glob("vector-store/**/*") if p.is_file()), key=lambda p: p.name
        )

    assert len(index_files()) >= 5
    for position in range(len(index_files())):
        path = index_files()[position]
        size = path.stat().st_size
        if damage == "delete":
            path.unlink()
        else:
            path.write_bytes(bytes(size) if damage == "zero" else path.read_bytes()[: size // 2])
        assert memory.search("水壶坏了")[0].content == "The kettle is broken"
        memory.sync()
    assert len(chroma_contents(mm.dir)["ids"]) == len(memory.list()) == 2


def test_damage_under_a_running_worker_heals(mm):
    mm.long("The kettle is broken"), mm("sync")
    for path in mm.dir.glob("vector-store/**/*.*"):
        path.write_bytes(b"")
    assert mm.found("水壶坏了") == ["The kettle is broken"]
    mm("sync"), mm("worker", "stop")
    assert chroma_contents(mm.dir)["documents"] == ["The kettle is broken"]


@pytest.mark.slow
def test_ten_thousand_and_fifty_are_that_many_everywhere(mm, endpoint):
    mm.configure(embedding={"base_url": endpoint.url, "model": "bag"})
    endpoint.embed = noise
    facts = ({"content": f"crate c{n} is in stock", "type": "long"} for n in range(10_050))
    assert mm("import", write_lines("facts.jsonl", facts))["imported"] == 10_050
    assert "keywords only" in (early := mm.run("search", "c77")).stderr
    assert "c77 is" in early.stdout
    assert mm("import", "facts.jsonl")["skipped"] == 10_050
    mm("sync")

    def size():
        mm("worker", "stop")
        return sum(path.stat().st_size for path in mm.dir.rglob("*"))

    before, reindex = size(), mm.start("reindex")
    eventually(lambda: 0 < mm("status")["pending"] < 9000)
    reindex.kill(), os.kill(mm.worker(), signal.SIGKILL), reindex.communicate()
    assert mm.found("c10049")[0] == "crate c10049 is in stock"
    assert mm("sync") == {"pending": 0}
    assert size() < before * 1.2
    assert mm("status")["counts"]["long"] == len(mm.run("export").stdout.splitlines()) == 10_050
    assert len(chroma_contents(mm.dir)["ids"]) == 10_050


def test_the_worker_leaves_when_idle_and_none_stays_when_it_may_not(mm):
    mm.long("The kettle is broken")
    assert workers_of(mm.dir) == [mm.worker()]
    mm.configure(worker={"idle_seconds": 1})
    eventually(lambda: not workers_of(mm.dir))
    mm.configure(worker={"resident": False})
    mm.long("The train leaves at nine")
    assert (mm.found("火车几点开")[0], workers_of(mm.dir)) == ("The train leaves at nine", [])


@pytest.mark.parametrize("edit", ["", "# another version\n"])
def test_a_worker_is_replaced_only_by_other_code(mm, tmp_path, edit):
    shutil.copytree(ROOT / "tiermem", tmp_path / "other/tiermem", copy_function=shutil.copy)
    for name in ("memory_manager.py", "config.yaml"):
        shutil.copy(ROOT / name, tmp_path / "other")
    with open(tmp_path / "other/tiermem/errors.py", "a") as file:
        file.write(edit)
    python, _, *args = mm.command("add", "The kettle is broken")
    subprocess.run([python, tmp_path / "other/memory_manager.py", *args], check=True)
    old = mm.worker()
    assert mm.found("kettle") == ["The kettle is broken"]
    assert (mm.worker() == old) == (not edit)


def test_a_stopped_worker_is_replaced(mm):
    mm.long("The kettle is broken")
    os.kill(stopped := mm.worker(), signal.SIGSTOP)
    assert mm.found("水壶坏了") == ["The kettle is broken"]
    assert workers_of(mm.dir) == [mm.worker()] != [stopped]


def test_a_new_write_is_indexed_ahead_of_a_long_text_and_an_import(memory, mm, endpoint):
    mm.configure(embedding={"base_url": endpoint.url, "model": "bag"})
    memory.add("an early fact", "long")
    memory.add("".join(f"Sentence {n} of a very long report. " for n in range(9000)), "medium")
    memory.import_files(write_lines("old.jsonl", ({"content": f"crate {n}"} for n in range(400))))
    memory.add("a late fact", "long")
    memory.search("fact"), memory.search("fact")
    memory.sync()
    sent = [text for request in endpoint.requests for text in request["input"]]
    report = [text for text in sent if "long report" in text]
    assert len(report) == len(set(report)) > 300  # each part once, though calls ended in between
    for fact in ("an early fact", "a late fact"):
        assert sent.index(fact) < min(sent.index(report[0]), sent.index("crate 399"))
    assert "Sentence 8999 " in memory.search("Sentence 8999")[0].excerpt


def test_forgetting_a_message_leaves_chromadb_as_it_is(mm):
    fact, message = mm.long("The kettle is broken"), mm.short("CANARY7f3a")
    mm("sync")
    index = sorted(mm.dir.glob("vector-store/*"))
    mm("forget", message["id"]), mm("sync")
    assert sorted(mm.dir.glob("vector-store/*")) == index
    mm("update", fact["id"], "--content", "CANARY91c2"), mm("sync")
    assert files_holding(mm.dir / "vector-store", "CANARY91c2")
    mm("forget", fact["id"]), mm("sync")
    assert files_holding(mm.dir, "CANARY", "kettle") == []


def test_a_copied_folder_does_not_talk_to_the_originals_worker(mm, tmp_path):
    mm.long("The kettle is broken"), mm("sync")
    shutil.copytree(mm.dir, tmp_path / "copy")
    mm.long("The kettle is mended")
    assert Shell(tmp_path / "copy").found("kettle") == ["The kettle is broken"]


@pytest.mark.contract
def test_writes_in_a_transaction_land_together_or_not_at_all(memory, mm):
    with pytest.raises(ZeroDivisionError), memory.transaction():
        memory.add("one"), memory.add("two", "long"), 1 / 0
    assert memory.list() == read_json(mm.dir / "sliding-window.json")["messages"] == []
    with memory.transaction():
        memory.add("one"), memory.add("two", "long")
        assert mm("list")["results"] == []
    assert texts(memory.list()) == ["two", "one"]


def test_migrations_run_whole_and_a_newer_store_is_refused(memory, mm):
    memory.add("kept")
    db = Sqlite(Folder(str(mm.dir)))
    with pytest.raises(StoreError):
        schema.migrate(db, [*schema.MIGRATIONS, "CREATE TABLE extra (x TEXT); no such thing"])
    assert not db.has_table("extra") and texts(memory.list()) == ["kept"]
    schema.migrate(db, [*schema.MIGRATIONS, "CREATE TABLE extra (x TEXT)"])
    assert db.has_table("extra")
    assert "Upgrade memory-manager" in mm.fails("list")
