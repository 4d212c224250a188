"""Times of whole processes, as medians and as ratios within this run.

The commands of a table take turns, so that a change in the machine's load meets them all alike.
"""

import argparse
import json
import os
import platform
import random
import shlex
import subprocess
import sys
import tempfile
import time
import timeit
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path
from statistics import median
from urllib.parse import quote
from urllib.request import Request, urlopen

import baseline
import numpy as np
from harness import HERE, baseline_model, samples, scratch_store, table

from tiermem import MemoryManager
from tiermem.folder.config import Config
from tiermem.folder.layout import Folder
from tiermem.models.vectors import from_blobs, unit
from tiermem.store.jobs import INDEX, READ
from tiermem.store.tables import open_store

KEY = "5a" * 32
Command = Callable[[int], list[str]]  # from the number of the round


class Corpus:
    """Real messages and questions. Copies are varied, so that no two memories are the same."""

    def __init__(self, folders: list[Path]) -> None:
        stores = samples(folders)
        self.messages = [
            line | {"session": f"{store.name}-{line.get('session')}"}
            for store in stores
            for line in store.records
        ]
        self.questions = [q["question"] for s in stores for q in s.questions]
        random.Random(1).shuffle(self.questions)

    def lines(self, count: int) -> Iterator[dict]:
        for number in range(count):
            copy, position = divmod(number, len(self.messages))
            line = self.messages[position] | {"summarised": True}
            extra = random.Random(number).choice(self.messages)["content"][:30] if copy else ""
            line |= {"content": f"{line['content']} {extra}".strip()}
            line |= {"session": f"{copy}-{line['session']}"}
            tier = {0: "long", 1: "long", 2: "medium"}.get(number % 10 if number % 100 < 40 else 9)
            yield line | {"type": tier} if tier else line

    def load(self, memory: MemoryManager, count: int) -> None:
        with tempfile.NamedTemporaryFile("w", suffix=".jsonl") as file:
            file.writelines(json.dumps(line) + "\n" for line in self.lines(count))
            file.flush()
            memory.import_files(file.name)


def cli(memory: MemoryManager, *args: str) -> list[str]:
    return [sys.executable, str(HERE.parent / "memory_manager.py"), "--dir", memory.dir, *args]


def hook(memory: MemoryManager, session: str, prompt: str) -> list[str]:
    event = {
        "hook_event_name": "UserPromptSubmit",
        "session_id": session,
        "cwd": "/",
        "prompt": prompt,
    }
    Path(memory.dir, "event.json").write_text(json.dumps(event))
    command = shlex.join(cli(memory, "hook", "claude-code"))
    return ["sh", "-c", f"exec {command} < {shlex.quote(memory.dir)}/event.json"]


def medians(commands: dict[str, Command], rounds: int, pause: float = 0.1) -> dict[str, float]:
    """Milliseconds. The pause lets the worker finish what the last command left it."""
    commands = {"python -c pass": lambda _: [sys.executable, "-c", "pass"]} | commands
    times: dict[str, list[float]] = {name: [] for name in commands}
    for number in range(rounds + 1):
        for name, command in commands.items():
            arguments = command(number)
            time.sleep(pause)
            start = time.perf_counter()
            subprocess.run(arguments, check=True, capture_output=True)
            times[name].append(1000 * (time.perf_counter() - start))
    return {name: median(found[1:]) for name, found in times.items()}


def show(title: str, times: dict[str, float], against: str | None = None) -> None:
    rows: list[list[object]] = [
        [title, "ms", "× python -c pass", *([f"× {against}"] if against else [])]
    ]
    for name, value in times.items():
        ratios = [f"{value / times[base]:.2f}" for base in ("python -c pass", against) if base]
        rows.append([name, f"{value:.0f}", *ratios])
    table(rows)


def worker_memory(memory: MemoryManager) -> str:
    status = Path(f"/proc/{memory.status()['worker']['pid']}/status").read_text()
    return f"{int(status.split('VmHWM:')[1].split()[0]) / 1024:.0f} MB"


def synthetic_vectors(folder: str, real: str) -> None:
    """Give each memory a real vector of `real` with noise, in place of hours of embedding."""
    source, store = (open_store(Config(Folder(path)), None) for path in (real, folder))
    vectors, noise = (
        from_blobs([v.vector for v in source.vectors.after(0, 10_000)]),
        np.random.default_rng(1),
    )
    with store.db.transaction():
        for key in ("generation", "calibration"):
            store.meta.set(key, source.meta.get(key))
        for job in store.jobs.claim(INDEX, "benchmark", time.time(), 10**7)[::-1]:
            moved = vectors[job.memory % len(vectors)] + noise.normal(0, 0.015, vectors.shape[1])
            store.vectors.put(job.memory, {0: unit(moved.astype(np.float32)).tobytes()})
            store.jobs.finish(job)
        for job in store.jobs.claim(READ, "benchmark", time.time(), 10**7):  # it embeds too
            store.jobs.finish(job)
        store.jobs.release("benchmark")
    source.db.close(), store.db.close()


def fill_large(folder: str, corpus: Corpus, real: str) -> None:
    config = Path(folder, "config.yaml")
    settings = config.read_text()
    config.write_text(settings + "  worker: {resident: false}\n")
    with MemoryManager(folder, notify=lambda _: None) as memory:
        corpus.load(memory, 100_000)
        synthetic_vectors(folder, real)
        config.write_text(settings)
        memory.sync()


def per_turn(memory: MemoryManager, corpus: Corpus, suffix: str = "") -> dict[str, Command]:
    ask = corpus.questions
    return {
        f"add{suffix}": lambda n: cli(
            memory, "add", "--session", "b", "-c", corpus.messages[n]["content"]
        ),
        f"search{suffix}": lambda n: cli(memory, "search", "-q", ask[n]),
    }


def everyday(memory: MemoryManager, corpus: Corpus, rounds: int) -> None:
    ask, long_text = (
        corpus.questions,
        "The quarterly report needs another careful review today. " * 22,
    )
    for number in range(10):
        memory.add(f"{number} {long_text}")
    names = [concept["name"] for concept in memory.concepts.top(200)]
    commands = per_turn(memory, corpus) | {
        "context": lambda n: cli(memory, "context", "-q", ask[-n]),
        "recall": lambda n: cli(memory, "recall", "-q", ask[n + 100]),
        "add, full window of 200-token messages": lambda n: cli(memory, "add", f"{n} {long_text}"),
        "concepts path": lambda n: cli(memory, "concepts", "path", names[n], names[-n - 1]),
        "hook": lambda n: hook(memory, f"s{n}", ask[n + 200]),
        "window": lambda _: cli(memory, "window"),
        "status": lambda _: cli(memory, "status"),
    }
    with tempfile.TemporaryDirectory() as folder:
        model, vectors = str(baseline_model()), np.random.default_rng(1).normal(size=(10_000, 384))
        plain, texts = (
            baseline.collection(model, folder),
            [x["content"] for x in corpus.lines(10_000)],
        )
        for start in (0, 5000):
            part = slice(start, start + 5000)
            plain.add(list(map(str, range(10_000)))[part], vectors[part], documents=texts[part])
        commands["baseline"] = lambda n: [sys.executable, baseline.__file__, model, folder, ask[n]]
        show("10,000 memories", medians(commands, rounds), "baseline")
        print(f"The worker's peak memory: {worker_memory(memory)}\n")

        def cold(name: str) -> Command:
            def command(number: int) -> list[str]:
                memory.sync()
                memory.stop_worker()
                return commands[name](number + rounds + 1)

            return command

        alone = {name: cold(name) for name in ("hook", "search", "baseline")}
        show("no worker", medians(alone, 7), "baseline")


def worker_cost(memory: MemoryManager) -> tuple[float, float]:
    """The seconds of CPU and the megabytes of writes that the worker has used so far."""
    process = Path(f"/proc/{memory.status()['worker']['pid']}")
    ticks = sum(map(int, (process / "stat").read_text().split()[13:17]))
    written = int((process / "io").read_text().split("wchar:")[1].split()[0])
    return ticks / os.sysconf("SC_CLK_TCK"), written / 2**20


def forgetting(memory: MemoryManager) -> None:
    rows: list[list[object]] = [["forget and sync at 10,000", "worker's CPU, s", "its writes, MB"]]
    for name, tier in (("a message", "archive"), ("a fact", "long")):
        memory.sync()
        before = worker_cost(memory)
        memory.forget(memory.list(1, type=tier)[0].id)
        memory.sync()
        rows.append(
            [name, *(f"{b - a:.1f}" for a, b in zip(before, worker_cost(memory), strict=True))]
        )
    table(rows)


def behind_a_backlog(corpus: Corpus) -> None:
    """How long a new fact takes to be found from the other language, which needs its vector."""
    rows: list[list[object]] = [["a new fact, until it is found by meaning", "ms"]]
    text = "\n".join(line["content"] for line in corpus.lines(10_000)).encode()[: 10**6]
    with scratch_store() as memory:
        memory.add("The office is in Lisbon", type="long")
        memory.sync()
        trials = (
            ("alone", "User has a cat", "用户养了猫"),
            ("behind a 1 MB text", "User plays the violin", "用户会拉小提琴"),
        )
        for name, fact, question in trials:
            if name != "alone":
                memory.add(text.decode(errors="ignore"), type="medium")
                time.sleep(2)
            start, added = time.perf_counter(), memory.add(fact, type="long")
            while added.id not in [found.id for found in memory.search(question, min_relevance=0)]:
                time.sleep(0.02)
            rows.append([name, f"{1000 * (time.perf_counter() - start):.0f}"])
    table(rows)


def upkeep(memory: MemoryManager, corpus: Corpus, rounds: int) -> None:
    """Each of these changes the store, so each round works on a fresh copy of it."""
    memory.stop_worker()
    with tempfile.TemporaryDirectory() as scratch:

        def on_copy(*args: str) -> Command:
            def command(_: int) -> list[str]:
                subprocess.run(["rm", "-rf", f"{scratch}/copy"], check=True)
                subprocess.run(["cp", "-a", memory.dir, f"{scratch}/copy"], check=True)
                Path(scratch, "copy/config.yaml").write_text("memory: {worker: {resident: false}}")
                with MemoryManager(f"{scratch}/copy", notify=lambda _: None) as copy:
                    copy.status()
                    return cli(copy, *args)

            return command

        show(
            "upkeep at 10,000",
            medians({name: on_copy(name) for name in ("consolidate", "prune")}, 5),
        )
        subprocess.run(
            on_copy("encrypt")(0),
            env=os.environ | {"MEMORY_MANAGER_KEY": KEY},
            check=True,
            capture_output=True,
        )
        Path(scratch, "copy/config.yaml").unlink()
        os.environ["MEMORY_MANAGER_KEY"] = KEY
        with MemoryManager(f"{scratch}/copy") as encrypted:
            memory.sync(), encrypted.sync()
            both = per_turn(memory, corpus) | per_turn(encrypted, corpus, ", encrypted")
            show("encryption at 10,000", medians(both, rounds))
            encrypted.stop_worker()
        del os.environ["MEMORY_MANAGER_KEY"]


def page_requests(memory: MemoryManager) -> None:
    """What the page asks for, as medians of five."""
    first, second = (quote(concept["name"]) for concept in memory.concepts.top(2))
    message, day = memory.list(1, type="archive")[0], Counter(memory.days()).most_common(1)[0][0]
    paths = [
        "status?concepts=false",
        "projects",
        "profile?limit=300",
        "memories",
        "days",
        "sessions",
    ]
    paths += [f"sessions?since={day}&until={day}", f"memories?kind=summary&since={day}&until={day}"]
    paths += [f"conversation?session={quote(message.session)}", f"memories/{message.id}?around=4"]
    paths += ["search?q=painting", "concepts?limit=20", f"concepts/show?depth=2&name={first}"]
    paths += [f"concepts/memories?name={first}", f"concepts/path?a={first}&b={second}"]
    with subprocess.Popen(cli(memory, "serve", "--json"), stdout=subprocess.PIPE) as server:
        origin, _, token = json.loads(server.stdout.readline())["url"].partition("/?token=")
        rows: list[list[object]] = [["the page at 100,000", "ms"]]
        for path in paths:
            request = Request(f"{origin}/api/{path}", headers={"Authorization": f"Bearer {token}"})
            times = timeit.repeat(lambda r=request: urlopen(r).read(), number=1, repeat=5)
            rows.append([path, f"{1000 * median(times):.0f}"])
        server.terminate()
    table(rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+", type=Path, help="data sets, as for recall.py")
    parser.add_argument("--rounds", type=int, default=25)
    parser.add_argument("--large", action="store_true", help="also at 100,000 memories")
    parser.add_argument("--postgres", metavar="URL", help="with --large: also on this server")
    args = parser.parse_args()
    corpus = Corpus(args.folders)
    print(f"{platform.platform()}, {os.cpu_count()} cores, Python {platform.python_version()}\n")
    with scratch_store() as memory:
        start = time.perf_counter()
        corpus.load(memory, 10_000), memory.sync()
        print(
            f"Imported and indexed {10_000 / (time.perf_counter() - start):.0f} messages a second\n"
        )
        everyday(memory, corpus, args.rounds)
        upkeep(memory, corpus, args.rounds)
        forgetting(memory)
        behind_a_backlog(corpus)
        if not args.large:
            return
        with scratch_store() as large, scratch_store(args.postgres) as server:
            commands = per_turn(memory, corpus, ", 10,000") | per_turn(large, corpus, ", 100,000")
            fill_large(large.dir, corpus, memory.dir)
            if args.postgres:
                large.migrate(Config(Folder(server.dir))["storage.url"])
                server.sync()
                commands |= per_turn(server, corpus, ", 100,000 on PostgreSQL")
            memory.sync(), large.sync()
            show("growth", medians(commands, args.rounds))
            print(f"The worker's peak memory at 100,000: {worker_memory(large)}\n")
            page_requests(large)


if __name__ == "__main__":
    main()
