"""Parsing the arguments, running one command, and turning its failure into a message."""

import argparse
import importlib
import json
import os
import sys
from collections.abc import Sequence
from typing import Any, NoReturn

from tiermem.cli.command import COMMANDS, LITERAL, Call, Command, UsageError, flag, switch
from tiermem.errors import TiermemError
from tiermem.text.quoting import one_line

PROGRAM = "memory-manager"
COMMON = (
    flag("--dir", metavar="FOLDER", help="the memory folder (or MEMORY_MANAGER_DIR)"),
    flag("--agent", metavar="NAME", help="whose memory it is (or MEMORY_MANAGER_AGENT)"),
    flag("--user", metavar="NAME", help="whom it is about (or MEMORY_MANAGER_USER)"),
    flag(
        "--key-file", metavar="FILE", help="an encrypted folder's key (or MEMORY_MANAGER_KEY_FILE)"
    ),
    switch("--json", "print one JSON object"),
    switch("--debug", "show a traceback on failure"),
)
_FIRST = ("init", "install", "add", "search", "profile", "forget", "context", "status")
_MODULES = ("finding", "writing", "reviewing", "folder", "upkeep", "concepts", "nodes", "hosts")
_TEXT_FLAGS = ("--content", "-c", "--query", "-q", "--emotions")


def commands(until: str | None = None) -> dict[str, Command]:
    """A module registers its commands as it is loaded, so loading stops at the one wanted."""
    for name in _MODULES:
        if until not in COMMANDS:
            importlib.import_module(f"tiermem.cli.{name}")
    return COMMANDS


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message.replace(LITERAL, '')}. See `{self.prog} --help`.")


def _formatter(prog: str) -> argparse.HelpFormatter:
    return argparse.RawDescriptionHelpFormatter(prog, width=100, max_help_position=32)


def parser_for(command: Command, with_common: bool = True) -> argparse.ArgumentParser:
    """Only the chosen command's parser is built; all of them would take longer than an `add`."""
    parser = _Parser(
        prog=f"{PROGRAM} {command.name}",
        description=command.summary,
        epilog=f"example:\n  {PROGRAM} {command.example}",
        formatter_class=_formatter,
        allow_abbrev=False,
    )
    for names, options in command.flags:
        parser.add_argument(*names, **options)
    common = parser.add_argument_group("for every command")
    for names, options in COMMON if with_common else ():
        common.add_argument(*names, **options)
    return parser


def overview() -> str:
    names = [*_FIRST, *(name for name in sorted(commands()) if name not in _FIRST)]
    lines = [f"  {name:<12} {COMMANDS[name].summary.splitlines()[0]}" for name in names]
    lines.insert(len(_FIRST), "\nmore commands:")
    common = (f"  {(n[0] + ' ' + o.get('metavar', '')):<16} {o['help']}" for n, o in COMMON)
    return "\n".join(
        [
            f"usage: {PROGRAM} COMMAND [options], or {PROGRAM} --version\n",
            "Local, bilingual memory for AI agents.\n",
            "commands:",
            *lines,
            "\nfor every command:",
            *common,
            f'\nexample:\n  {PROGRAM} add --type long "Staging runs on port 8443"',
            f'  {PROGRAM} search "which port is staging on"',
        ]
    )


def _version(as_json: bool) -> str:
    from tiermem import __version__
    from tiermem.store.schema import MIGRATIONS

    if as_json:
        return json.dumps({"version": __version__, "format": len(MIGRATIONS)})
    return f"{PROGRAM} {__version__} (store format {len(MIGRATIONS)})"


def _command_position(argv: Sequence[str]) -> int:
    with_value = {names[0] for names, options in COMMON if "metavar" in options}
    position = 0
    while position < len(argv) and argv[position].startswith("-"):
        position += 2 if argv[position] in with_value else 1
    return position


def _protected(command: Command, arguments: list[str]) -> list[str]:
    """Mark the values that may well start with a dash, such as raw chat text."""
    known = {"-h", "--help", *(name for names, _ in (*command.flags, *COMMON) for name in names)}
    marked: list[str] = []
    for argument in arguments:
        is_value = bool(marked) and marked[-1] in _TEXT_FLAGS and marked[-1] in known
        is_flag = argument.partition("=")[0] in known or (argument == "--" and len(arguments) > 1)
        if not is_value and argument.startswith(("--content=", "--query=")):
            argument = argument.replace("=", "=" + LITERAL, 1)
        elif is_value or (not marked and "--query" in known and not is_flag):
            argument = LITERAL + argument
        marked.append(argument)
    return marked


def _parse(argv: list[str]) -> tuple[Command, argparse.Namespace] | None:
    position = _command_position(argv)
    if "--version" in argv[:position]:
        print(_version(as_json="--json" in argv))
        return None
    if position >= len(argv) or argv[position] == "help":
        if position >= len(argv) and not {"-h", "--help"} & set(argv):
            print(overview(), file=sys.stderr)
            raise UsageError("Name a command.")
        print(overview())
        return None
    if not (command := commands(argv[position]).get(argv[position])):
        from tiermem.folder.config_file import suggestion

        hint = suggestion(argv[position], COMMANDS) or f" See `{PROGRAM} --help`."
        raise UsageError(f"There is no command {argv[position]!r}.{hint}")
    arguments = argv[:position] + _protected(command, argv[position + 1 :])
    parser = parser_for(command)
    args, extra = parser.parse_known_args(arguments)
    if extra:  # words may stand on both sides of a flag
        args = parser.parse_intermixed_args(arguments)
    return command, args


def main(argv: Sequence[str] | None = None) -> int:
    vars(argparse)["_"] = str  # all our text is English, and looking for translations is slow
    arguments = list(sys.argv[1:] if argv is None else argv)
    stream: Any
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):
            is_piped_on_windows = sys.platform == "win32" and not stream.isatty()
            stream.reconfigure(
                encoding="utf-8" if is_piped_on_windows else None, errors="backslashreplace"
            )
    call = None
    try:
        if parsed := _parse(arguments):
            call = Call(parsed[1])
            parsed[0].run(call)
            sys.stdout.flush()
        return 0
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:  # the reader has had enough, as `head` does
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    except Exception as error:
        if call and call.args.debug:
            raise
        if call:
            call.end_progress()
        expected = isinstance(error, TiermemError | OSError)
        message = str(error) if expected else f"{error!r}. Add --debug for the traceback."
        print(f"error: {one_line(message)}", file=sys.stderr)
        return 2 if isinstance(error, UsageError) else 1
    finally:
        if call:
            call.close()
