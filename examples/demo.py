"""Run the main commands on the sample conversation, in a folder that is then thrown away."""

import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
STEPS = """\
init
import examples/messages.jsonl
add --type long 'The office wifi is called Lantern'
sync
search 'Why did checkout go down?'
search 我对什么过敏
search "what is the user's name" --top-k 1
search 'How deep is the Mariana Trench?'
summary --session planning
context '去京都的预算是多少？' --budget 500
status"""

with tempfile.TemporaryDirectory() as scratch:
    program = [sys.executable, "memory_manager.py", "--dir", f"{scratch}/memory"]
    try:
        for step in map(shlex.split, STEPS.splitlines()):
            words = (f'"{word}"' if " " in word else word for word in step)
            sys.stdout.write(f"\n$ memory-manager {' '.join(words)}\n")
            sys.stdout.flush()
            subprocess.run(program + step, cwd=ROOT, check=step != ["sync"])
    finally:
        subprocess.run([*program, "worker", "stop"], cwd=ROOT, stdout=subprocess.DEVNULL)
