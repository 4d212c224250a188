#!/usr/bin/env python3
"""Have a released commit write a small plain folder and an encrypted one, for the upgrade tests.

usage: write_released_folders.py COMMIT ARCHIVE.zip

The archive also holds exported.json: what that commit itself exports for each owner.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
KEY = "5a" * 32
START = 1780315200.0  # noon on 2026-06-01
OWNERS = [("default", "default"), ("default", "bob")]


class Clock:
    now = START

    def __call__(self) -> float:
        self.now += 1
        return self.now


def fill(folder: Path) -> None:
    from tiermem import MemoryManager

    folder.mkdir()
    (folder / "config.yaml").write_text("memory:\n  worker: {resident: false}\n")
    clock = Clock()
    memory = MemoryManager.init(folder, clock=clock)
    memory.add("用户对花生过敏", "core")
    old = memory.add("Staging runs on port 8443", "long", entities=["Staging"], tags=["ops"])
    memory.add("Staging runs on port 9443", supersedes=old.id, entities=["Staging"])
    memory.concepts.link("Staging", "Atlas", relation="part-of")
    memory.add("The release is blocked on review", "medium")
    memory.add("DB_PASSWORD=Tr0ub4dor-77 opens the test database", "long")
    memory.add("Deeply nested", "long", metadata=json.loads('{"a":' * 300 + "1" + "}" * 300))
    memory.forget(memory.add("This one is forgotten", "long").id)
    memory.add("A faded note about a parking bay", "medium", timestamp="2020-01-01")
    memory.prune()

    shared = memory.add("The budget is 40,000 euros", "long")
    memory.share(shared.id, to="b")
    memory.add("The budget is 40,000 euros", "long", privacy="private")

    hooked = {"source": "claude-code hook", "tags": ["project:shop-1a2b"]}
    memory.record_turn("Remember that I live in Berlin", "user", "s1", **hooked)
    memory.record_turn("Remember that I take lithium. The shop opens in May.", "user", "s1")
    memory.record_turn("You are probably allergic to penicillin", "assistant", "s1", **hooked)
    memory.add("我们明天上午发布")
    memory.sync()
    memory.update(memory.search("Berlin", type="long")[0].id, content="I live in Lisbon")
    memory.summary()
    for _ in range(6):
        clock.now += 86400
        memory.context("penicillin", session="another")
    memory.consolidate()

    Path("MEMORY.md").write_text("- The spare key is with Noor\n" * 2 + "- The cat is Mochi\n")
    memory.import_files("MEMORY.md")
    memory.forget(memory.search("spare key Noor")[0].id)
    with MemoryManager(folder, user="bob", clock=clock) as bob:
        bob.add("Bob rides a tandem", "long")
        bob.add("Bob is away in July", "medium")
    memory.sync()
    memory.close()


def write(target: Path) -> None:
    from tiermem import MemoryManager

    fill(target / "plain")
    exported = {}
    for agent, user in OWNERS:
        with MemoryManager(target / "plain", agent=agent, user=user) as memory:
            exported[user] = list(memory.export())
    (target / "exported.json").write_text(json.dumps(exported))
    shutil.copytree(target / "plain", target / "encrypted")
    with MemoryManager(target / "encrypted", key=KEY) as memory:
        memory.encrypt()


def main(commit: str, archive: str) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        code = subprocess.check_output(["git", "-C", ROOT, "archive", commit])
        subprocess.run(["tar", "-x", "-C", scratch], input=code, check=True)
        environ = os.environ | {"PYTHONPATH": scratch, "XDG_DATA_HOME": scratch, "TZ": "UTC"}
        command = [sys.executable, os.path.abspath(__file__), "--write"]
        subprocess.run(command, cwd=scratch, env=environ, check=True)
        shutil.make_archive(archive.removesuffix(".zip"), "zip", Path(scratch, "written"))


if __name__ == "__main__":
    if sys.argv[1:] == ["--write"]:
        Path("written").mkdir()
        write(Path("written").resolve())
    elif len(sys.argv) == 3:
        main(*sys.argv[1:])
    else:
        sys.exit(__doc__)
