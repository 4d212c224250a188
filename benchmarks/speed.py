"""Times of whole processes on real people's sessions, as ratios within this run.

FOLDER is as for real.py. All its people go into one store, and are asked their own prompts.
"""

import argparse
import os
import platform
import random
import tempfile
import time
from collections import defaultdict
from pathlib import Path
from statistics import median

import numpy as np
from harness import read_lines, scratch_store, table
from speed_calls import PASS, Times, cli, failure, hook, python_start, seconds, time_all
from speed_stores import LARGE, fill_large, write_transcripts

from tiermem import MemoryManager

PROMPTS, COLD_STARTS, ROUNDS = 200, 10, 5


def worker_memory(memory: MemoryManager) -> str:
    time.sleep(3)  # for it to come to rest
    status = Path(f"/proc/{memory.status()['worker']['pid']}/status").read_text()
    now, peak = (int(status.split(f"{name}:")[1].split()[0]) >> 10 for name in ("VmRSS", "VmHWM"))
    return f"{now} MB, after a peak of {peak}"


def time_hooks(memory: MemoryManager, turns: list[dict]) -> Times:
    """The events take turns with `python -c pass`, so that a change in load meets all alike."""
    chance, prompts = random.Random(1), [turn for turn in turns if turn["prompt"]]
    times: Times = defaultdict(list)
    for turn in chance.sample(prompts, PROMPTS):
        times[PASS].append(python_start())
        times["prompt"].append(hook(memory, "UserPromptSubmit", turn, prompt=turn["prompt"]))
        times["failure"].append(failure(memory, turns, chance))
    for turn in chance.sample(prompts, COLD_STARTS):
        memory.sync(), memory.stop_worker()
        times["brief"].append(hook(memory, "SessionStart", turn, source="startup"))
    return times


def import_and_hooks(memory: MemoryManager, turns: list[dict]) -> None:
    with tempfile.TemporaryDirectory() as folder:
        write_transcripts(turns, folder)
        imported = seconds(cli(memory, "import", folder)) + seconds(cli(memory, "sync"))
    print(f"The worker's memory after the import: {worker_memory(memory)}\n")
    times = time_hooks(memory, turns)
    figures = {
        "A hook on a prompt, median": median(times["prompt"]),
        "The same, 95th percentile": np.percentile(times["prompt"], 95),
        "A hook on a failed command": median(times["failure"]),
        "The brief, with no worker running": median(times["brief"]),
        "`import` and `sync`": imported,
    }
    unit = median(times[PASS])
    rows = [[name, f"{1000 * t:,.0f}", f"{t / unit:,.1f}"] for name, t in figures.items()]
    table([[f"{len(turns):,} turns", "ms", f"× `{PASS}`"], *rows])


def every_call(small: MemoryManager, turns: list[dict]) -> None:
    with scratch_store() as large:
        small.sync()
        fill_large(large.dir, turns, small)
        print(f"The worker's memory at {LARGE:,}: {worker_memory(large)}\n")
        sizes = [f"{sum(memory.counts().values()):,} memories" for memory in (small, large)]
        both = [time_all(memory, turns, ROUNDS) for memory in (small, large)]
    rows = [
        [name, *(f"{median(times[name]) / median(times[PASS]):,.1f}" for times in both)]
        for name in both[0]
        if name != PASS
    ]
    table([[f"× `{PASS}`", *sizes], *rows])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, metavar="FOLDER")
    parser.add_argument("--all", action="store_true", help="also each call, on two sizes of store")
    args = parser.parse_args()
    events = (event for path in sorted(args.folder.glob("*.jsonl")) for event in read_lines(path))
    turns = [event for event in events if event["event"] == "turn"]
    print(f"{platform.platform()}, {os.cpu_count()} cores, Python {platform.python_version()}\n")
    with scratch_store() as memory:
        import_and_hooks(memory, turns)
        if args.all:
            every_call(memory, turns)


if __name__ == "__main__":
    main()
