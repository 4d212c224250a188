"""What only a server has. The rules themselves are tested on it by the `contract` tests."""

import os
import shutil
import signal
import socket
import subprocess
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest
from support import SAMPLE, Shell, eventually, files_holding, texts, write_lines

from scripts.postgres import Cluster
from tiermem import MemoryManager
from tiermem.errors import ConfigError, StoreError
from tiermem.folder.config import Config
from tiermem.folder.layout import Folder
from tiermem.store import copying
from tiermem.store.tables import open_store


@pytest.fixture
def hosts(tmp_path):
    def make(url, count, **settings):
        shells = [Shell(tmp_path / f"host{number}") for number in range(count)]
        for shell in shells:
            shell.configure(storage={"backend": "postgres", "url": url}, **settings)
        return shells

    return make


@pytest.fixture
def own_server(new_database):
    folder = Path(tempfile.mkdtemp(dir="/tmp"))
    cluster = Cluster(folder)
    cluster.start()
    yield cluster
    cluster.stop("immediate")
    shutil.rmtree(folder)


@pytest.mark.slow
def test_four_hosts_lose_nothing_to_a_restart_and_a_killed_worker(own_server, hosts, endpoint):
    shells = hosts(own_server.url, 4, embedding={"base_url": endpoint.url, "model": "bag"})
    saved, failed, server_is_up = [], [], threading.Event()
    server_is_up.set()

    def write(writer):
        with MemoryManager(shells[writer % 4].dir) as memory:
            for number in range(250):
                try:
                    saved.append(
                        memory.add(f"parcel w{writer}n{number}", session=f"s{writer}").content
                    )
                except StoreError:
                    failed.append(number)
                    server_is_up.wait()

    with ThreadPoolExecutor(8) as pool:
        writers = pool.map(write, range(8))
        eventually(lambda: len(saved) > 500, 100)
        server_is_up.clear()
        try:
            own_server.stop("immediate")
            assert "cannot be reached" in shells[0].fails("add", "while it is down")
            assert "cannot be reached" in shells[0].fails("search", "parcel")
            own_server.start()
        finally:
            server_is_up.set()
        os.kill(eventually(shells[1].worker), signal.SIGKILL)
        list(writers)
    assert failed and len(saved) + len(failed) == 2000
    for position, shell in enumerate(shells):
        shell("sync")
        with MemoryManager(shell.dir) as memory:
            stored = texts(memory.list(9999))
            assert set(saved) <= set(stored) and len(stored) == len(set(stored))
            for text in saved[position::80]:
                assert memory.search(text.split()[1])[0].content == text
    db = open_store(Config(Folder(str(shells[0].dir))), None).db
    assert db.value("SELECT count(*) FROM vector_index") == len(stored)


@pytest.mark.slow
def test_a_dead_hosts_job_is_taken_over_and_takes_effect_once(new_database, hosts, endpoint):
    url = new_database()
    first, second = hosts(url, 2, llm={"base_url": endpoint.url}, long_term={"enabled": False})
    endpoint.reply = endpoint.once_released
    first.configure(medium_term={"summary_threshold": 1})
    first.short("we chose oak")
    eventually(lambda: endpoint.prompts)
    os.kill(first.worker(), signal.SIGKILL)
    endpoint.released.set()
    second("sync")
    assert [m["content"] for m in second("list", "--type", "medium")["results"]] == [
        "a slow summary"
    ]


def test_one_hosts_forget_reaches_the_files_of_another(new_database, hosts):
    first, second = hosts(new_database(), 2, long_term={"enabled": False})
    stored = first.short("CANARY7f3a")
    assert second("window")["messages"][0]["id"] == stored["id"]
    second("forget", stored["id"])
    eventually(lambda: not files_holding(first.dir, "CANARY7f3a"))


@pytest.mark.slow
def test_a_small_user_is_found_among_a_large_ones_memories(new_database, hosts, endpoint):
    (host,) = hosts(new_database(), 1, embedding={"base_url": endpoint.url, "model": "bag"})
    endpoint.embed = lambda text, _, plain=endpoint.embed: plain(
        text.replace("boiler", "kettle"), ""
    )
    host("import", write_lines("many.jsonl", ({"content": f"kettle {n % 7}"} for n in range(1200))))
    host.long("my old kettle is broken", "--user", "small"), host("sync")
    assert host.found("boiler", "--user", "small") == ["my old kettle is broken"]


def test_hosts_with_different_embedders_get_a_clear_error(new_database, hosts, endpoint):
    first, second = hosts(new_database(), 2, worker={"resident": False})
    first.configure(embedding={"base_url": endpoint.url, "model": "a"})
    second.configure(embedding={"base_url": endpoint.url, "model": "b"})
    with MemoryManager(first.dir) as one, MemoryManager(second.dir) as other:
        one.add("kettle", "long"), one.sync()
        with pytest.raises(ConfigError, match="vectors are of a"):
            other.search("kettle")
        other.reindex()
        assert texts(other.search("kettle")) == ["kettle"]
        with pytest.raises(ConfigError, match="vectors are of b"):
            one.search("kettle")


def test_migrating_there_and_back_keeps_everything(new_database, memory, mm, hosts, tmp_path):
    memory.import_files(SAMPLE), memory.summary("planning")
    old = memory.add("Use tabs", "long")
    memory.share(memory.add("Use spaces", supersedes=old.id).id, "b")
    memory.forget(memory.add("gone").id), memory.concepts.link("Vim", "Mochi", "causes")
    mm.long("Bob's", "--user", "bob"), memory.sync()
    before, url = mm.run("export").stdout, new_database()
    result = mm("migrate", url)
    assert result["verified"] and result["memories"] == result["vectors"] > 70
    assert "holds memories already" in mm.fails("migrate", url)
    (host,) = hosts(url, 1, worker={"resident": False})
    back = Shell(tmp_path / "back")
    back.configure(worker={"resident": False})
    host("migrate", back.dir)
    for shell in (mm, host, back):
        assert shell.run("export").stdout == before
    for shell in (host, back):
        with MemoryManager(shell.dir) as copy:
            assert copy.status()["pending"] == 0
            assert copy.concepts.path("Vim", "Mochi")["path"] == ["Vim", "Mochi"]
            assert copy.search("what is the user's name")[0].content == "用户的名字是 Lei Zong"
            assert copy.add("a new one").seq > old.seq


@pytest.mark.contract
def test_rows_are_looked_up_by_any_number_of_keys(memory, mm):
    memory.add("The kettle is broken", "long")
    memory.add("The train leaves at nine", "long")
    with closing(open_store(Config(Folder(str(mm.dir))), None).db) as db:
        first, second = db.column("SELECT seq FROM memories ORDER BY seq")

        def found(keys):
            chosen, values = db.one_of("seq", keys)
            return db.column(f"SELECT seq FROM memories WHERE {chosen} ORDER BY seq", values)

        assert found([]) == []
        assert found([second, 2**40, second]) == [second]
        assert found(range(70_000)) == [first, second]  # more than a statement can have marks


def test_migrate_knows_every_column(memory, mm):
    db = open_store(Config(Folder(str(mm.dir))), None).db
    tables = db.column("SELECT name FROM sqlite_schema WHERE sql LIKE 'CREATE TABLE%'")
    for table in {t for t in tables if not t.startswith(("keywords", "sqlite_", "published"))}:
        columns = set(db.column(f"SELECT name FROM pragma_table_info('{table}')"))
        assert columns - set(copying.TABLES[table].split()) <= {"holder", "held_until", "place"}


@pytest.mark.parametrize(
    "url", ["postgresql://me:{}@127.0.0.1:{}/db", "postgresql://me:{}%zz@127.0.0.1:{}/db"]
)
def test_a_password_is_never_shown(hosts, url):
    pytest.importorskip("psycopg")
    with socket.create_server(("127.0.0.1", 0)) as mute:
        (host,) = hosts(url.format("${SECRET}", mute.getsockname()[1]), 1)
        assert "${SECRET}, which is not set" in host.fails("status")
        done = subprocess.run(
            host.command("add", "x", "--debug"),
            env=os.environ | {"SECRET": "hunter@2/"},
            capture_output=True,
        )
    assert done.returncode == 1 and b"hunter" not in done.stderr + done.stdout
    assert files_holding(host.dir, "hunter") == []


def test_a_backup_is_whole_while_writers_go_on(mm, tmp_path):
    mm.configure(worker={"resident": False})
    with MemoryManager(mm.dir) as memory, ThreadPoolExecutor(1) as pool:
        memory.add("The kettle is broken", "long")
        (tmp_path / "restored").mkdir()
        backup = pool.submit(mm, "backup", "restored")
        while not backup.done():
            with memory.transaction():
                memory.add("left"), memory.add("right")
    assert "exists already" in mm.fails("backup", backup.result()["file"])
    with MemoryManager(tmp_path / "restored") as restored:
        found = texts(restored.list(10**6))
        assert found.count("left") == found.count("right") > 0
        assert restored.search("kettle")[0].content == "The kettle is broken"
