"""Times of the hooks and of an import on real people's sessions, as ratios within this run.

FOLDER is as for real.py. All its people go into one store, and are asked their own prompts.
"""

import argparse
import json
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path

import numpy as np
from harness import read_lines, scratch_store, table
from speed import cli, worker_memory

from tiermem import MemoryManager

COLD_ROUNDS = 10


def transcript(turns: list[dict]) -> Iterator[dict]:
    """One session's lines, as Claude Code writes them."""
    for turn in turns:
        said = [("user", turn["prompt"])]
        for number, tool in enumerate(turn.get("tools", [])):
            id = f"{turn['n']}-{number}"
            use = {"type": "tool_use", "id": id, "name": tool["name"], "input": tool["input"]}
            result = {"type": "tool_result", "tool_use_id": id, "content": tool["output"]}
            said += [("assistant", [use]), ("user", [result | {"is_error": tool["failed"]}])]
        said.append(("assistant", turn["reply"]))
        place = {"sessionId": turn["session"], "cwd": f"/{turn['project']}"}
        for number, (role, content) in enumerate(said):
            line = {"type": role, "uuid": f"{turn['session']}-{turn['n']}-{number}"} | place
            yield line | {"timestamp": turn["time"], "message": {"role": role, "content": content}}


def seconds(command: list[str], event: dict | None = None) -> float:
    time.sleep(0.1)  # for the worker to finish what the last command left it
    start = time.perf_counter()
    subprocess.run(command, input=json.dumps(event).encode(), check=True, capture_output=True)
    return time.perf_counter() - start


def import_all(memory: MemoryManager, turns: list[dict]) -> float:
    with tempfile.TemporaryDirectory() as folder:
        for session, own in groupby(turns, lambda turn: turn["session"]):
            with Path(folder, f"{session}.jsonl").open("a", encoding="utf-8") as file:
                file.writelines(json.dumps(line) + "\n" for line in transcript(list(own)))
        return seconds(cli(memory, "import", folder)) + seconds(cli(memory, "sync"))


def time_hooks(memory: MemoryManager, turns: list[dict], rounds: int) -> dict[str, list[float]]:
    """The events take turns with `python -c pass`, so that a change in load meets all alike."""
    chance, hook = random.Random(1), cli(memory, "hook", "claude-code")
    prompts = [turn for turn in turns if turn["prompt"]]
    failed = [(turn, tool) for turn in turns for tool in turn.get("tools", []) if tool["failed"]]
    times: dict[str, list[float]] = {"pass": [], "prompt": [], "failure": [], "brief": []}

    def send(name: str, turn: dict, **fields: object) -> float:
        place = {"session_id": f"new-{chance.random()}", "cwd": f"/{turn['project']}"}
        return seconds(hook, {"hook_event_name": name} | place | fields)

    for turn in chance.sample(prompts, rounds):
        times["pass"].append(seconds([sys.executable, "-c", "pass"]))
        times["prompt"].append(send("UserPromptSubmit", turn, prompt=turn["prompt"]))
        during, tool = chance.choice(failed)
        call = {"tool_name": "Bash", "tool_input": tool["input"], "error": tool["output"]}
        times["failure"].append(send("PostToolUseFailure", during, **call))
    for turn in chance.sample(prompts, COLD_ROUNDS):
        memory.sync(), memory.stop_worker()
        times["brief"].append(send("SessionStart", turn, source="startup"))
    return times


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, metavar="FOLDER")
    parser.add_argument("--rounds", type=int, default=100)
    args = parser.parse_args()
    events = (event for path in sorted(args.folder.glob("*.jsonl")) for event in read_lines(path))
    turns = [event for event in events if event["event"] == "turn"]
    with scratch_store() as memory:
        imported, peak = import_all(memory, turns), worker_memory(memory)
        times = time_hooks(memory, turns, args.rounds)
    figures = {
        "A hook on a prompt, median": np.median(times["prompt"]),
        "The same, 95th percentile": np.percentile(times["prompt"], 95),
        "A hook on a failed command": np.median(times["failure"]),
        "The brief, with no worker running": np.median(times["brief"]),
        "`import` and `sync`": imported,
    }
    unit = np.median(times["pass"])
    rows = [[name, f"{1000 * t:,.0f}", f"{t / unit:,.1f}"] for name, t in figures.items()]
    table([[f"{len(turns):,} turns", "ms", "× `python -c pass`"], *rows])
    print(f"The worker's peak memory after the import: {peak}")


if __name__ == "__main__":
    main()
