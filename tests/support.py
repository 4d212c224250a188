import json
import os
import subprocess
import sys
import time
from pathlib import Path

import yaml

ROOT = Path(__file__).parent.parent
SAMPLE = ROOT / "examples" / "messages.jsonl"
DAY = 86400


class Clock:
    """Starts at noon on 2026-06-10, a Wednesday, and moves a millisecond at each reading."""

    def __init__(self):
        self.now = 1781092800.0

    def __call__(self):
        self.now += 0.001
        return self.now

    def advance(self, days=0.0, seconds=0.0):
        self.now += days * DAY + seconds


class Shell:
    def __init__(self, folder):
        self.dir = folder
        self.settings = {}

    def configure(self, **sections):
        for name, values in sections.items():
            self.settings.setdefault(name, {}).update(values)
        self.dir.mkdir(exist_ok=True)
        (self.dir / "config.yaml").write_text(yaml.safe_dump({"memory": self.settings}))

    def command(self, *args):
        folder = ["--dir", self.dir] if self.dir else []
        return [sys.executable, *map(str, [ROOT / "memory_manager.py", *folder, *args])]

    def start(self, *args, **options):
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        return subprocess.Popen(self.command(*args), text=True, **pipes, **options)

    def run(self, *args, code=0, env=None, **options):
        done = subprocess.run(
            self.command(*args),
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            env=os.environ | (env or {}),
            timeout=120,
            **options,
        )
        assert "Traceback" not in done.stderr
        assert code is None or done.returncode == code, done.stderr
        return done

    def __call__(self, *args, **options):
        return json.loads(self.run("--json", *args, **options).stdout)

    def fails(self, *args, code=1, **options):
        done = self.run(*args, code=code, **options)
        assert done.stdout == ""
        return done.stderr

    def short(self, text, *args):
        return self("add", "--type", "short", "--content", text, *args)

    def long(self, text, *args):
        return self("add", "--type", "long", "--content", text, *args)

    def found(self, query, *args, **options):
        return [hit["content"] for hit in self("search", query, *args, **options)["results"]]

    def worker(self):
        return (self("status")["worker"] or {}).get("pid")


def texts(memories):
    return [m["content"] if isinstance(m, dict) else m.content for m in memories]


def lines(path):
    return [json.loads(line) for line in path.read_text("utf-8").splitlines()]


def write_lines(path, records):
    Path(path).write_text(
        "".join(json.dumps(r, ensure_ascii=False) + "\n" for r in records), "utf-8"
    )
    return path


def read_json(path):
    return json.loads(Path(path).read_text("utf-8"))


def files_holding(folder, *needles):
    """Read by another process: closing a SQLite file here would drop this process's locks."""
    patterns = [f"-e{needle}" for needle in needles]
    found = subprocess.run(["grep", "-rlaiF", *patterns, folder], capture_output=True, text=True)
    assert found.returncode in (0, 1), found.stderr
    return found.stdout.splitlines()


def eventually(check, seconds=40):
    deadline = time.monotonic() + seconds
    while not (result := check()):
        assert time.monotonic() < deadline, "it never came about"
        time.sleep(0.05)
    return result


def workers_of(folder):
    listing = subprocess.run(["ps", "-axww", "-o", "pid=,args="], capture_output=True, text=True)
    lines = listing.stdout.splitlines()
    return [int(line.split()[0]) for line in lines if f"tiermem.worker {folder} " in line]


def chroma_contents(folder):
    """What another program finds in the collection."""
    import chromadb

    settings = chromadb.Settings(anonymized_telemetry=False)
    client = chromadb.PersistentClient(str(folder / "vector-store"), settings)
    try:
        return client.get_collection("memory").get()
    finally:
        client.close()


def read(memory, *messages, session="s", project=None):
    """Say these, the assistant's behind "> ", and end the session. Returns the notes."""
    for text in messages:
        role = "assistant" if text.startswith("> ") else "user"
        memory.add(text.removeprefix("> "), role=role, session=session, project=project)
    memory.summary(), memory.sync()
    return memory.list(99, type="long")
