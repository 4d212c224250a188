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
sync
search 'Why did checkout go down?' --top-k 2
search 我对什么过敏
search "what is the user's name" --top-k 1
search 'How deep is the Mariana Trench?'
# A rule said in passing on Monday. With an LLM, corrections and habits become notes by themselves.
add --session monday --role user 'The install broke. By the way, always use pnpm, never npm.'
add --session monday --role assistant 'Fixed the lock file. The login test still fails.'
add --session monday --role user 'Why did you mock the db? Use the real one.'
# The agent saves that correction, with the user's words as proof, and a fix that was hard-won.
add --kind rule --quote 'Use the real one' 'Test against the real db, not a mock.'
add --kind lesson 'make test hangs unless POOL_SIZE=2 is set.'
# What a new session starts with, and what a hook adds to two of its prompts.
context --session tuesday
context --session tuesday --matches-only 'Checkout is down again. What was it last time?'
context --session tuesday --matches-only continue
status"""

with tempfile.TemporaryDirectory() as scratch:
    program = [sys.executable, "memory_manager.py", "--dir", f"{scratch}/memory"]
    try:
        for line in STEPS.splitlines():
            if line.startswith("#"):
                sys.stdout.write(f"\n{line}\n")
                continue
            step = shlex.split(line)
            words = (f'"{word}"' if " " in word else word for word in step)
            sys.stdout.write(f"\n$ memory-manager {' '.join(words)}\n")
            sys.stdout.flush()
            subprocess.run(program + step, cwd=ROOT, check=step != ["sync"])
    finally:
        subprocess.run([*program, "worker", "stop"], cwd=ROOT, stdout=subprocess.DEVNULL)
