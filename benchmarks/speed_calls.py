"""Timing each command, hook event, MCP tool and page request on one store."""

import asyncio
import json
import os
import random
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import quote
from urllib.request import Request, urlopen

from harness import HERE
from mcp import Client, StdioServerParameters
from speed_stores import transcript

from tiermem import MemoryManager
from tiermem.text.prose import prose_sentences

PASS = "python -c pass"
Times = dict[str, list[float]]  # seconds


def cli(memory: MemoryManager, *arguments: str) -> list[str]:
    program = str(HERE.parent / "memory_manager.py")
    return [sys.executable, program, "--dir", memory.dir, *arguments]


def seconds(command: list[str], event: dict | None = None, **options: object) -> float:
    time.sleep(0.1)  # for the worker to finish what the last command left it
    start, given = time.perf_counter(), json.dumps(event).encode()
    done = subprocess.run(command, input=given, capture_output=True, check=False, **options)
    if done.returncode or (event and done.stderr):  # a hook exits with 0 whatever happens
        raise SystemExit(f"{command} failed: {done.stderr.decode()}")
    return time.perf_counter() - start


def python_start() -> float:
    return seconds([sys.executable, "-c", "pass"])


def hook(memory: MemoryManager, name: str, turn: dict, **fields: object) -> float:
    """In a new session of the turn's project."""
    place = {"session_id": os.urandom(8).hex(), "cwd": f"/{turn['project']}"}
    return seconds(cli(memory, "hook", "claude-code"), {"hook_event_name": name} | place | fields)


def failure(memory: MemoryManager, turns: list[dict], chance: random.Random) -> float:
    failed = [(turn, tool) for turn in turns for tool in turn.get("tools", []) if tool["failed"]]
    turn, tool = chance.choice(failed)
    call = {"tool_name": "Bash", "tool_input": tool["input"], "error": tool["output"]}
    return hook(memory, "PostToolUseFailure", turn, **call)


class Round:
    """One call of each kind, with words from a real turn."""

    def __init__(self, memory: MemoryManager, turns: list[dict], number: int) -> None:
        self.memory, self.turns, self.chance = memory, turns, random.Random(number)
        self.turn = self.chance.choice([t for t in turns if t["prompt"] and t["reply"]])
        sentences = (s for t in turns for s in prose_sentences(t["prompt"]) if 30 < len(s) < 150)
        self.query, *self.facts = self.chance.sample(sorted(set(sentences)), 20)
        concepts = [concept["name"] for concept in memory.concepts.top(500)]
        self.names = [concepts[number], concepts[-1 - number]]  # a common one, and a rarer one
        self.message = memory.list(1, 100 * number + 500, type=("short", "archive"))[0]

    def new_fact(self) -> str:
        return self.memory.add(self.facts.pop(), "long").id

    def commands(self) -> Iterator[tuple[str, float]]:
        id, query, session = self.new_fact(), self.query, self.message.session
        for name, *rest in (
            ["--help"],
            ["add", "--session", "timed", "-c", self.turn["prompt"]],
            ["add --type long", "-c", self.facts.pop()],
            ["search", "-q", query],
            ["search --all", "-q", self.names[0]],
            ["recall", "-q", query],
            ["context", "-q", query],
            *([name] for name in ("window", "status", "list", "profile", "learned", "review")),
            *([name] for name in ("sessions", "projects", "pause", "resume", "nodes list")),
            ["sessions show", session],
            ["concepts top"],
            ["concepts show", self.names[0]],
            ["concepts path", *self.names],
            ["update", id, "-c", self.facts.pop()],
            *([name, id] for name in ("get", "history", "dismiss", "restore")),
            ["share", id, "--to", "other"],
            ["forget --dry-run --about", self.names[1]],
            ["notes --dry-run"],
            ["summary", "--session", "timed"],
            ["sync"],
            ["forget", id],
        ):
            yield f"`{name}`", seconds(cli(self.memory, *name.split(), *rest))
        self.memory.sync()

    def hooks(self) -> Iterator[tuple[str, float]]:
        with tempfile.NamedTemporaryFile("w", suffix=".jsonl") as file:
            file.writelines(json.dumps(line) + "\n" for line in transcript([self.turn]))
            file.flush()
            ended = {"transcript_path": file.name, "last_assistant_message": self.turn["reply"]}
            for name, fields in {
                "SessionStart": {"source": "startup"},
                "SubagentStart": {"agent_id": "1"},
                "UserPromptSubmit": {"prompt": self.turn["prompt"]},
                "Stop": ended,
                "SubagentStop": {"agent_id": "1", "agent_transcript_path": file.name},
                "PostCompact": {"compact_summary": self.turn["reply"]},
                "SessionEnd": ended,
            }.items():
                yield f"Hook: {name}", hook(self.memory, name, self.turn, **fields)
        yield "Hook: PostToolUseFailure", failure(self.memory, self.turns, self.chance)

    def tools(self) -> Iterator[tuple[str, dict]]:
        id = self.new_fact()
        yield "remember", {"content": self.facts.pop()}
        yield "search", {"query": self.query, "everywhere": True}
        yield "context", {"query": self.query}
        for name in ("profile", "learned", "sessions", "pause"):
            yield name, {"everywhere": True}
        yield from ((name, {}) for name in ("resume", "status"))
        yield "preview_forget", {"about": self.names[1], "everywhere": True}
        yield "update", {"id": id, "content": self.facts.pop()}
        yield from ((name, {"id": id}) for name in ("get", "dismiss", "forget"))

    def requests(self) -> Iterator[tuple[str, str, dict | None]]:
        """Each one's method and route, its address, and its body."""
        first, second = map(quote, self.names)
        id, session = self.new_fact(), quote(self.message.session)
        for route, query in {
            "status": "concepts=false",
            "profile": "limit=300",
            "search": f"q={quote(self.query)}",
            "conversation": f"session={session}",
            "shown": f"session={session}",
            "concepts": "limit=20",
            "concepts/show": f"depth=2&name={first}",
            "concepts/memories": f"name={first}",
            "concepts/path": f"a={first}&b={second}",
            **dict.fromkeys(("owners", "projects", "memories", "learned", "days", "sessions"), ""),
        }.items():
            yield f"GET {route}", f"{route}?{query}", None
        yield "GET memories/ID", f"memories/{self.message.id}?around=4", None
        yield "POST memories", "memories", {"content": self.facts.pop()}
        yield "PATCH memories/ID", f"memories/{id}", {"content": self.facts.pop()}
        yield "PUT memories/ID/share", f"memories/{id}/share", {"to": ["other"]}
        for action in ("dismiss", "restore"):
            yield f"POST memories/ID/{action}", f"memories/{id}/{action}", {}
        yield "POST forget/preview", "forget/preview", {"about": self.names[1]}
        yield "POST summary", "summary", {"session": "timed"}
        yield from ((f"POST {route}", route, {}) for route in ("pause", "resume", "sync"))
        yield "POST forget", "forget", {"ids": [id]}


async def _time_tools(memory: MemoryManager, rounds: list[Round], times: Times) -> None:
    program, *arguments = cli(memory, "mcp")
    server = StdioServerParameters(command=program, args=arguments, env=dict(os.environ))
    async with Client(server) as client:
        for round in rounds:
            for name, given in round.tools():
                start, result = time.perf_counter(), await client.call_tool(name, given)
                times[f"MCP: {name}"].append(time.perf_counter() - start)
                if result.is_error:
                    raise SystemExit(f"{name} failed: {result.content}")
            memory.sync()


def _time_requests(memory: MemoryManager, rounds: list[Round], times: Times) -> None:
    with subprocess.Popen(cli(memory, "serve", "--json"), stdout=subprocess.PIPE) as server:
        try:
            origin, _, token = json.loads(server.stdout.readline())["url"].partition("/?token=")
            headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}
            for round in rounds:
                for name, address, body in round.requests():
                    url, data = (
                        f"{origin}/api/{address}",
                        None if body is None else json.dumps(body),
                    )
                    request = Request(url, data and data.encode(), headers, method=name.split()[0])
                    start, _ = time.perf_counter(), urlopen(request).read()
                    times[f"Page: {name}"].append(time.perf_counter() - start)
                memory.sync()
        finally:
            server.terminate()


def _time_whole_store(memory: MemoryManager, times: Times) -> None:
    """Once each, as they change all of it or take long."""
    key = {"env": os.environ | {"MEMORY_MANAGER_KEY": "5a" * 32}}
    with tempfile.TemporaryDirectory() as scratch:
        in_scratch = {"env": os.environ | {"CLAUDE_CONFIG_DIR": scratch, "XDG_DATA_HOME": scratch}}
        for name, *rest in (["init"], ["install", "claude-code"]):
            times[f"`{name}`"].append(seconds(cli(memory, name, *rest), **in_scratch))
        for name, *rest in (
            ["export", str(Path(scratch, "export.jsonl"))],
            ["backup", str(Path(scratch, "backup.db"))],
            ["migrate", str(Path(scratch, "moved"))],
            ["salvage", str(Path(scratch, "salvaged.jsonl"))],
            *([name] for name in ("consolidate", "prune", "worker stop", "encrypt", "decrypt")),
        ):
            options = key if name.endswith("crypt") else {}
            times[f"`{name}`"].append(seconds(cli(memory, *name.split(), *rest), **options))


def time_all(memory: MemoryManager, turns: list[dict], count: int) -> Times:
    times: Times = defaultdict(list)
    rounds = [Round(memory, turns, number) for number in range(count)]
    for round in rounds:
        times[PASS].append(python_start())
        for name, taken in (*round.commands(), *round.hooks()):
            times[name].append(taken)
    asyncio.run(_time_tools(memory, rounds, times))
    _time_requests(memory, rounds, times)
    memory.close()  # `encrypt` needs sole use of the file
    _time_whole_store(memory, times)
    return times
