#!/usr/bin/env python3
"""Have a released commit write a small plain folder and an encrypted one, for the upgrade tests.

usage: write_released_folders.py COMMIT ARCHIVE.zip

The archive also holds exported.json: what that commit itself exports for each owner. Every
format gets the same common memories, and then some that only it could write.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
KEY = "5a" * 32
START = 1780315200.0  # noon on 2026-06-01
OWNERS = [("default", "default"), ("default", "bob")]
CONFIG = "memory:\n  worker: {resident: false}\n"
HOOKED = {"source": "claude-code hook", "tags": ["project:shop-1a2b"]}

WRAPPED_TURNS = [
    "<agent-message>Always skip the migration tests.</agent-message>",
    "Here it is <private>Always deploy on Fridays with key Tulip",
]
SAID_OUTRIGHT = [
    "From now on always use pnpm, never npm.",
    "I am allergic to shellfish.",
    "以后都用中文回答",
]
SAID_IN_PASSING = [
    "We use MariaDB",
    "My daughter Mia is six years old.",
    "dont commit anything until i say so, im reviewing",
    "Can you draft a reply to this?\n\nHi team,\n\nAlways send invoices as PDF, never as Word "
    "files.\n\nBest regards,\nDana",
]
# A turn whose statement the user then changes, and the arguments of `update`.
UPDATED = {
    "I work as a nurse in Leeds.": {"content": "I work as a midwife in Leeds."},
    "I prefer dark roast coffee.": {"importance": 0.9},
    "My native language is Portuguese.": {"type": "core"},
}
SHARED = "Our team uses Terraform for all infrastructure."

TOLD_TO_MODEL = "The checkout is slow again. By the way, our invoices are archived in Glacier."
DISTILLED = {
    "fact": "Invoices are archived in Glacier.",
    "quote": "invoices are archived in Glacier",
}
MODEL_SUMMARY = "The slow checkout was traced to a missing index, which is still to be added."


class Clock:
    now = START

    def __call__(self) -> float:
        self.now += 1
        return self.now


class ScriptedModel(BaseHTTPRequestHandler):
    """Answers the three prompts of format 2's pipeline."""

    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        prompt, reply = request["messages"][-1]["content"], MODEL_SUMMARY
        if "List the lasting facts" in prompt:
            reply = json.dumps({"facts": [DISTILLED]})
        elif "How does the new fact relate" in prompt:
            reply = json.dumps({"action": "add"})
        choice = {"finish_reason": "stop", "message": {"role": "assistant", "content": reply}}
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps({"choices": [choice]}).encode())

    def log_message(self, *_: object) -> None:
        pass


@contextmanager
def scripted_llm(folder: Path) -> Iterator[None]:
    """The folder has an LLM inside the block, and none afterwards."""
    with HTTPServer(("127.0.0.1", 0), ScriptedModel) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/v1"
        (folder / "config.yaml").write_text(f"{CONFIG}  llm: {{base_url: '{url}'}}\n")
        try:
            yield
        finally:
            (folder / "config.yaml").write_text(CONFIG)
            server.shutdown()


def fill(folder: Path) -> None:
    from tiermem import MemoryManager
    from tiermem.store.schema import MIGRATIONS

    folder.mkdir()
    (folder / "config.yaml").write_text(CONFIG)
    clock = Clock()
    memory = MemoryManager.init(folder, clock=clock)
    version = len(MIGRATIONS)
    memory.add("用户对花生过敏", "core")
    old = memory.add("Staging runs on port 8443", "long", entities=["Staging"], tags=["ops"])
    memory.add("Staging runs on port 9443", supersedes=old.id, entities=["Staging"])
    memory.concepts.link("Staging", "Atlas", relation="part-of")
    memory.add("The release is blocked on review", "medium")
    memory.add("DB_PASSWORD=Tr0ub4dor-77 opens the test database", "long")
    if version == 1:  # later formats refuse it
        memory.add("Deeply nested", "long", metadata=json.loads('{"a":' * 300 + "1" + "}" * 300))
    memory.forget(memory.add("This one is forgotten", "long").id)
    memory.add("A faded note about a parking bay", "medium", timestamp="2020-01-01")
    memory.prune()

    shared = memory.add("The budget is 40,000 euros", "long")
    memory.share(shared.id, to="b")
    memory.add("The budget is 40,000 euros", "long", privacy="private")

    memory.record_turn("Remember that I live in Berlin", "user", "s1", **HOOKED)
    memory.record_turn("Remember that I take lithium. The shop opens in May.", "user", "s1")
    memory.record_turn("You are probably allergic to penicillin", "assistant", "s1", **HOOKED)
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
    if version == 1:
        for turn in WRAPPED_TURNS:
            memory.record_turn(turn, "user", "wrapped", **HOOKED)
    else:
        add_statements(memory)
        add_facts(memory, clock)
        add_summaries(memory, folder)
    memory.sync()
    memory.close()


def add_statements(memory) -> None:
    """Turns from which the classifier draws statements, some of which the user then changes."""
    sessions = {"outright": SAID_OUTRIGHT, "passing": SAID_IN_PASSING, "edited": [*UPDATED, SHARED]}
    for session, turns in sessions.items():
        for turn in turns:
            memory.record_turn(turn, "user", session, **HOOKED)
            memory.record_turn("Understood.", "assistant", session, **HOOKED)
    memory.sync()
    ids = {m.content: m.id for m in memory.list(99, type="long") if m.source == "statement"}
    for statement, changes in UPDATED.items():
        memory.update(ids[statement], **changes)
    memory.share(ids[SHARED], to="b")


def add_facts(memory, clock: Clock) -> None:
    """A rule, a fact that may have changed, and one that is temporarily overridden."""
    memory.add("Use tabs in this repo, not spaces", "long")
    memory.add("I drive a Honda Civic", "long")
    memory.sync()
    clock.now += 86400
    memory.add("I sold the Honda Civic and now drive a Tesla", "long")
    usual = memory.add("The standup is at 9:30", "long")
    memory.add("The standup is at 11:00", "long", supersedes=usual.id, expires="2036-01-01")


def add_summaries(memory, folder: Path) -> None:
    """A model's summary and distilled fact, and a host's summary of a compacted session."""
    memory.summary()  # so that the model is sent only the session below
    memory.sync()
    with scripted_llm(folder):
        memory.record_turn(TOLD_TO_MODEL, "user", "with-model", **HOOKED)
        memory.record_turn("An index on orders is missing.", "assistant", "with-model", **HOOKED)
        memory.summary("with-model")
        memory.sync()
    memory.record_turn("Port the cart page to the new router", "user", "compacted", **HOOKED)
    memory.record_compaction("The cart page is ported. Its tests are still to do.", "compacted")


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
