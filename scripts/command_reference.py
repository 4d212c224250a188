#!/usr/bin/env python3
"""Print docs/commands.md from the commands' own declarations."""

from tiermem.cli.command import Flag
from tiermem.cli.main import COMMON, PROGRAM, commands

INTRODUCTION = f"""\
# Commands

`make docs` writes this page from the same declarations as `--help`.

`{PROGRAM}`, `python3 memory_manager.py` and `python3 scripts/memory_manager.py` are one program.
Results go to standard output; notices, progress and errors to standard error. The exit status is 0
on success (an empty result too), 1 on failure or a bad value, and 2 on a command line that cannot
be parsed. `hook` always exits with 0. An id may be shortened while it
is unique. What follows `--content` or `--query`, and a query right after `search`, is text even if
it starts with a dash. [python.md](python.md) has the JSON shapes.

These flags may stand before or after any command:
"""


def table(flags: tuple[Flag, ...]) -> None:
    print("| Argument | Meaning |\n|---|---|")
    for names, options in flags:
        value = options.get("metavar") or "\\|".join(options.get("choices", ()))
        shown = f"{', '.join(names)} {value}".strip() if names[0].startswith("-") else value
        print(f"| `{shown}` | {options.get('help', '')} |")


print(INTRODUCTION)
table(COMMON)
for name, command in sorted(commands().items()):
    print(f"\n## {name}\n\n{command.summary}\n\n    {PROGRAM} {command.example}")
    if command.flags:
        print()
        table(command.flags)
