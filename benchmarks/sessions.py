"""Play weeks of one person's use through the installed Claude Code hooks, and score what they show.

Each file in a folder called `sessions` is one person. docs/benchmarks.md has the format.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from pathlib import Path
from statistics import mean

import tiktoken
from harness import HERE, has, parser_with_folders, percent, table, use_held_out, weeks

from tiermem.models import downloads

Figures = dict[str, list[float]]


class Host:
    """Claude Code as our hooks see it, in a home of its own and with a clock of its own."""

    def __init__(self, home: Path) -> None:
        self._home, self.memory = home, str(home / "memory")
        self._environment = os.environ | {
            "CLAUDE_CONFIG_DIR": str(home / ".claude"),
            "CLOCK_SHIFT": str(home / "shift"),
            "PYTHONPATH": os.pathsep.join([str(HERE / "clock"), str(HERE.parent)]),
        }
        self._environment.pop("CLAUDE_PROJECT_DIR", None)

    def set_clock(self, moment: str) -> None:
        fresh = self._home / "next-shift"
        fresh.write_text(str(datetime.fromisoformat(moment).timestamp() - time.time()))
        fresh.replace(self._home / "shift")

    def command(self, *words: str) -> None:
        program = [sys.executable, str(HERE.parent / "memory_manager.py"), "--dir", self.memory]
        subprocess.run([*program, *words], env=self._environment, check=True, capture_output=True)

    def send(self, name: str, event: dict, **fields: str) -> str:
        """What the hook gives the model."""
        folder = self._home / "work" / (event["project"] or "desk")
        (folder / ".git" if event["project"] else folder).mkdir(parents=True, exist_ok=True)
        settings = json.loads((self._home / ".claude/settings.json").read_text("utf-8"))
        message = {"hook_event_name": name, "session_id": event["session"], "cwd": str(folder)}
        done = subprocess.run(
            settings["hooks"][name][0]["hooks"][0]["command"],
            input=json.dumps(message | fields),
            shell=True,
            env=self._environment,
            capture_output=True,
            text=True,
        )
        sys.stderr.write(done.stderr)
        output = json.loads(done.stdout or "{}")
        return output.get("hookSpecificOutput", {}).get("additionalContext", "")

    def start(self, event: dict) -> str:
        if summary := event.get("compact_summary"):
            self.send("PostCompact", event, compact_summary=summary)
        return self.send("SessionStart", event, source=event["source"])


def play(name: str, events: list[dict], args: argparse.Namespace) -> list[str]:
    """The block that each event drew."""
    blocks = []
    with tempfile.TemporaryDirectory() as home:
        host = Host(Path(home))
        host.set_clock(events[0]["time"])
        host.command("install", "claude-code")
        use_held_out(args.held_out, f"sessions-{name}", host.memory)
        if args.deadline:
            settings = f"memory: {{hooks: {{deadline: {args.deadline}}}}}"
            Path(host.memory, "config.yaml").write_text(settings)
        try:
            for event in events:
                if event.get("source") == "startup" and blocks:
                    host.command("sync")
                    host.command("worker", "stop")
                host.set_clock(event["time"])
                if event["event"] == "start":
                    blocks.append(host.start(event))
                else:
                    blocks.append(host.send("UserPromptSubmit", event, prompt=event["prompt"]))
                    host.send("Stop", event, last_assistant_message=event["reply"])
        finally:
            host.command("worker", "stop")
    return blocks


def score(events: list[dict], blocks: list[str], count: Callable[[str], int]) -> Figures:
    figures: Figures = defaultdict(list)
    seen, tokens = "", 0
    for event, block in zip(events, blocks, strict=True):
        tokens += count(block)
        if event["event"] == "start":
            seen = block
            continue
        seen += "\n" + block
        figures["tokens"].append(tokens)
        tokens = 0
        for need in event["needs"]:
            for name in ("needs", need["kind"]):
                figures[name].append(has(need["text"], seen))
        for pair in event["stale"]:
            misled = (
                has(pair["old"], text) and not has(pair["new"], text) for text in (block, seen)
            )
            figures["not misled"].append(not any(misled))
        figures["not misled"] += [not has(pattern, block) for pattern in event["never"]]
        if event["quiet"]:
            figures["quiet"].append(not block)
    return figures


def main() -> None:
    parser = parser_with_folders(__doc__)
    parser.add_argument(
        "--blocks", type=Path, metavar="FILE", help="write the blocks there as JSON"
    )
    parser.add_argument("--deadline", type=float, help="for a hook, on a machine that is busy")
    args = parser.parse_args()
    if not downloads.model_folder(downloads.DEFAULT_MODEL):
        downloads.model(print)
    people = weeks(args.folders)
    with ThreadPoolExecutor(2) as pool:
        played = pool.map(lambda name: play(name, people[name], args), people)
        blocks = dict(zip(people, played, strict=True))
    if args.blocks:
        args.blocks.write_text(json.dumps(blocks, ensure_ascii=False, indent=1), "utf-8")
    encode = tiktoken.get_encoding("cl100k_base").encode_ordinary
    scores = {
        name: score(people[name], blocks[name], lambda text: len(encode(text))) for name in people
    }
    columns = ["needs", "rule", "fact", "current", "resume", "not misled", "quiet"]
    scores["all"] = {
        c: [v for each in scores.values() for v in each[c]] for c in [*columns, "tokens"]
    }
    rows = [["person", "turns", *columns, "tokens a turn"]]
    for name, figures in scores.items():
        tokens = figures["tokens"]
        rows.append(
            [name, len(tokens), *(percent(figures[c]) for c in columns), round(mean(tokens))]
        )
    table(rows)


if __name__ == "__main__":
    main()
