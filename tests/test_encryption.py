import shutil
import time
from pathlib import Path

import pytest
from support import SAMPLE, Shell, files_holding, read_json, texts, write_lines

from tiermem.errors import InputError, StoreError

KEY = "5a" * 32
WITH_KEY = {"MEMORY_MANAGER_KEY": KEY}


def test_an_encrypted_folder_holds_nothing_in_the_clear_and_every_command_works(mm, monkeypatch):
    mm("import", SAMPLE), mm.short("CANARY7f3a"), mm("summary"), mm("sync")
    mm("add", "a note on Lighthouse", "--type", "medium", "--user", "bob")
    before = mm.run("export").stdout
    monkeypatch.setenv("MEMORY_MANAGER_KEY", KEY)
    assert mm("encrypt") == {"encrypted": True}
    assert mm.run("export").stdout == before
    fact = mm.long("The kettle is broken")
    mm.short("CANARY7f3a again"), mm("summary"), mm("reindex"), mm("consolidate"), mm("prune")
    assert mm.found("水壶坏了")[0] == "The kettle is broken"
    assert "kettle" in mm("context", "kettle")["text"]
    assert mm("status")["encrypted"] and len(mm("window")["messages"]) == 2
    assert (
        files_holding(mm.dir, "CANARY7f3a", "Lighthouse", "kettle", "花生", KEY, "SQLite format")
        == []
    )
    left = {
        path.name for path in mm.dir.rglob("*") if path.is_file() and ".runtime" not in path.parts
    }
    assert left <= {"memory.db", "memory.db-wal", "memory.db-shm", ".gitignore"}
    assert KEY not in Path(f"/proc/{mm.worker()}/environ").read_text()

    for key, cause in (("", "MEMORY_MANAGER_KEY"), ("6b" * 32, "key does not open")):
        for command in (["search", "kettle"], ["add", "x"], ["status"], ["decrypt"]):
            (message,) = mm.fails(*command, env={"MEMORY_MANAGER_KEY": key}).splitlines()
            assert cause in message

    mm("forget", fact["id"]), mm("decrypt")
    monkeypatch.delenv("MEMORY_MANAGER_KEY")
    assert len(read_json(mm.dir / "sliding-window.json")["messages"]) == 2
    assert files_holding(mm.dir / "summaries", "a note on Lighthouse")
    assert mm.found("which port is staging on")[0] == "The staging server runs on port 8443."
    assert files_holding(mm.dir, "kettle") == []


def test_a_passphrase_in_a_key_file(open_memory, mm):
    Path("key").write_bytes("\ufeffit's 我的 passphrase\r\n".encode())
    with open_memory(key_file="key") as memory:
        memory.add("kept"), memory.encrypt()
    assert texts(open_memory(key="it's 我的 passphrase").list()) == ["kept"]
    shutil.copy("key", mm.dir)
    with pytest.raises(InputError, match="inside the memory folder"):
        open_memory(key_file=str(mm.dir / "key"))


def test_encrypting_needs_a_key_and_sole_use(open_memory, monkeypatch):
    other = open_memory()
    with pytest.raises(InputError, match="MEMORY_MANAGER_KEY"):
        other.encrypt()
    monkeypatch.setattr("tiermem.transfer.encryption._PATIENCE", 0.2)
    with pytest.raises(StoreError, match="Another program"):
        open_memory(key=KEY).encrypt()
    assert other.add("still writable")


@pytest.mark.parametrize("command", ["encrypt", "decrypt"])
def test_a_kill_half_way_loses_nothing(mm, tmp_path, command):
    mm.configure(worker={"resident": False})
    mm("import", write_lines("many.jsonl", ({"content": f"CANARY {n} " * 60} for n in range(1500))))
    if command == "decrypt":
        mm("encrypt", env=WITH_KEY)
    Path("key").write_text(KEY)
    for delay in (0, 0.03, 0.1, 0.3):
        copy = Shell(shutil.copytree(mm.dir, tmp_path / f"copy{delay}"))
        process = copy.start(command, "--key-file", "key")
        while not (copy.dir / ".runtime/converting.db").exists() and process.poll() is None:
            time.sleep(0.001)
        time.sleep(delay)
        process.kill(), process.communicate()
        status = copy("status", env=WITH_KEY)
        assert sum(status["counts"].values()) == 1500
        assert bool(files_holding(copy.dir, "CANARY")) != status["encrypted"]
