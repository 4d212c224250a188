"""How a command is declared, and what it is given to work with."""

import argparse
import json
import sys
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any, NamedTuple

from tiermem.errors import InputError
from tiermem.manager import MemoryManager
from tiermem.records import Json
from tiermem.text.quoting import one_line

LITERAL = "\0"  # put before an argument to keep argparse from reading it as a flag

Flag = tuple[tuple[str, ...], Json]


class UsageError(InputError):
    """Exit status 2."""


class Command(NamedTuple):
    name: str
    summary: str
    example: str
    flags: tuple[Flag, ...]
    run: Callable[["Call"], None]


COMMANDS: dict[str, Command] = {}


def flag(*names: str, **options: Any) -> Flag:
    return names, options


def switch(name: str, help: str) -> Flag:
    return flag(name, action="store_true", help=help)


def command(name: str, example: str, *flags: Flag) -> Callable[[Callable[["Call"], None]], None]:
    """Register a function as a command. Its docstring is the summary in --help."""

    def register(run: Callable[["Call"], None]) -> None:
        summary = "\n".join(line.strip() for line in (run.__doc__ or "").strip().splitlines())
        COMMANDS[name] = Command(name, summary, example, flags, run)

    return register


def text(argument: str) -> str:
    """The type of every argument that holds a user's words."""
    try:  # in an ASCII locale, UTF-8 arrives as escaped bytes
        return argument.removeprefix(LITERAL).encode(errors="surrogateescape").decode()
    except UnicodeError:
        raise argparse.ArgumentTypeError("it is not valid UTF-8") from None


class Call:
    def __init__(self, args: argparse.Namespace) -> None:
        self.args = args
        self._memory: MemoryManager | None = None
        self._notified: set[str] = set()
        self._bar: Any = None

    def options(self) -> Json:
        """MemoryManager's keyword arguments."""
        callbacks = {"notify": self.notify, "progress": self.progress}
        return self.given("agent", "user", "key_file") | callbacks

    @property
    def memory(self) -> MemoryManager:
        self._memory = self._memory or MemoryManager(self.args.dir, **self.options())
        return self._memory

    def opener(self) -> Callable[..., MemoryManager]:
        """For a server, which opens a manager for each request. A wrong key fails now."""
        with self.memory as memory:
            memory.window()
        options = self.given("agent", "user", "key_file")
        return partial(MemoryManager, self.args.dir, **options)

    def given(self, *names: str) -> Json:
        values = {name: getattr(self.args, name, None) for name in names}
        return {name: value for name, value in values.items() if value is not None}

    def notify(self, message: str) -> None:
        if message not in self._notified:
            self._notified.add(message)
            self.end_progress()
            print(one_line(message), file=sys.stderr)

    def agrees(self, question: str) -> bool:
        """Ask a yes/no question. Always False with --json, or without an interactive terminal."""
        if self.args.json or not (sys.stdin and sys.stdin.isatty() and sys.stdout.isatty()):
            return False
        print(f"{question} [y/N] ", end="", file=sys.stderr, flush=True)
        return sys.stdin.readline().strip().lower() in ("y", "yes", "是", "好")

    def progress(self, task: str, done: int, total: int) -> None:
        if not sys.stderr.isatty() or not total:
            return
        from tqdm import tqdm

        if self._bar is None or self._bar.desc != task:
            self.end_progress()
            self._bar = tqdm(desc=task, total=total, initial=done, leave=False, unit="")
        self._bar.total = total
        self._bar.update(done - self._bar.n)

    def end_progress(self) -> None:
        if self._bar is not None:
            self._bar.close()
            self._bar = None

    def show(self, result: Json, lines: str | Iterable[str]) -> None:
        """Print the result as JSON or as text, as the caller chose."""
        self.end_progress()
        if self.args.json:
            print(json.dumps(result))
        else:
            for line in [lines] if isinstance(lines, str) else lines:
                print(one_line(line))

    def close(self) -> None:
        self.end_progress()
        if self._memory:
            self._memory.close()
