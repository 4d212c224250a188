"""Finds failed commands, each with its error line and the similar command that then worked."""

import re
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from typing import Any, NamedTuple

from tiermem import lexicon
from tiermem.text.quoting import without_own_block
from tiermem.text.secrets import mask
from tiermem.text.terms import fold
from tiermem.text.tool_calls import Call, ends

_COMMAND, _ERROR, _FIX = 80, 150, 140  # characters that are kept of each
_READ, _COMPARED = 2000, 120  # characters of a command
_LINES = 150  # at either end of an output
_SHORT_OUTPUT = 12  # lines
_LATER_COMMANDS = 8  # among which a fix is looked for
_ALIKE, _NEARLY_ALL = 0.6, 0.85  # shares of a command's words
RUN_AGAIN = "the same, run again"
_LABELS = ("Failed: ", "Error: ", "Worked: ")
# Colours, and what a host puts around the output.
_NOT_PRINTED = r"(?m)\x1b\[[0-9;?]{0,20}[A-Za-z]|^Output: |^Command: .*|^Error: \(none\)"
_LINE_END = r"[\r\n]|(?<=})(?=[a-z]{1,20}: )"  # an error may follow JSON on its line
_REDIRECTION = r"\d?>&\d|\d>/dev/null"
_MARKS = "\"'`‘’“”()[]{}<>,.:;!"
_QUOTED = r"['\"]([^\s'\"]{2,200})['\"]"
_FOLDERS = r"(?<![\w.@/:-])/?(?:[\w.@-]+/){2,}"
_CHANGE_OF_FOLDER = r"^cd \S{1,300} ?(?:&&|;) ?"


class Failure(NamedTuple):
    command: str
    error: str
    fix: str = ""

    def text(self) -> str:
        return "\n".join(label + part for label, part in zip(_LABELS, self, strict=True) if part)

    @classmethod
    def parse(cls, text: str) -> "Failure":
        lines = text.split("\n")
        found = (next((x for x in lines if x.startswith(label)), label) for label in _LABELS)
        return cls(*(line.partition(": ")[2] for line in found))


class Record(NamedTuple):
    key: str  # the same wherever its transcript is read
    text: str
    timestamp: Any
    until: Any  # the time of the last call that it tells of


class Step(NamedTuple):
    """A tool call, with the number of the user's turn that it serves."""

    turn: int
    call: Call


def error_lines(output: str, failed_command: str | None = None) -> list[str]:
    """The lines that may tell why a command has failed, the likeliest first.

    A command that is known to have failed, and has printed a single line, has said why in it.
    """
    output = without_own_block(ends(output))
    lines = [line.strip()[:400] for line in re.split(_LINE_END, re.sub(_NOT_PRINTED, "", output))]
    lines = list(dict.fromkeys(filter(None, lines[:_LINES] + lines[_LINES:][-_LINES:])))
    if len(lines) > _SHORT_OUTPUT or "Traceback" in output:
        lines.reverse()
    telling = [x for x in lines if " " in signature(x) and not lexicon.has("error_noise", x)]
    found = [x for cue in ("error_label", "error_words") for x in telling if lexicon.has(cue, x)]
    if not found and len(lines) > _SHORT_OUTPUT and lexicon.has("error_words", lines[0]):
        return telling[:1]  # a wrapper says that it failed, and the line before says why
    if not found and len(telling) == 1 and failed_command and not _only_looks(failed_command):
        return telling
    return list(dict.fromkeys(found))


def signature(text: str) -> str:
    """Its plain words, less the paths and numbers in which an error differs from time to time."""
    words = (word.strip(_MARKS) for word in fold(text).split())
    return " ".join(word for word in words if word and not re.search(r"[/\\.*\d…]", word))


def error_message(error: str) -> str:
    """The signature of an error line, without the name of the program that printed it."""
    name, _, rest = error.partition(": ")
    return signature(rest if " " not in name and len(signature(rest).split()) > 2 else error)


def program(command: str) -> str:
    words = _bare(command).split()
    return next((word for word in words if "=" not in word), "")


def find(steps: Sequence[Step]) -> Iterator[Record]:
    steps = [step for step in steps if step.call.command or step.call.is_edit]
    for place, (turn, call) in enumerate(steps):
        if not call.has_failed or call.is_edit or not call.was_run:
            continue
        if not (errors := error_lines(call.output, call.command)):
            continue
        command, later = _one_line(call.command), steps[place + 1 : place + 1 + _LATER_COMMANDS]
        *between, passed = _way_out(turn, call, errors[0], later) or [call]
        fix = "" if passed is call else _one_line(passed.command)
        if any(_bypasses_check(command, other.command) for other in [*between, passed]):
            continue
        # A later passing run may be of other tests, or of repaired ones. So for a failed test, only
        # the same command with a prefix, such as an environment variable, counts as a fix.
        is_test = lexicon.has("failed_test", call.output)
        fix *= not is_test or fix.endswith(f" {_bare(command)}")
        if not fix and lexicon.has("failed_test", errors[0]):
            continue
        blamed = _blamed(errors[0], call.output)
        told = fix and _told(command, fix, between, blamed)
        failure = Failure(_abridged(command, blamed), _abridged_error(mask(errors[0])), told)
        yield Record(
            f"{call.id} {call.timestamp}", failure.text(), call.timestamp, passed.timestamp
        )


def _way_out(turn: int, failed: Call, error: str, later: Sequence[Step]) -> list[Call]:
    """The successful commands after a failure, up to and including the first similar one.

    Empty if there is no similar one, or if a file edit may be what fixed the failure.
    """
    passed = []
    for later_turn, call in later:
        if call.is_edit or later_turn > turn + 1:
            break
        if _has_passed(call, failed, error):
            passed.append(call)
            if _is_like(failed, error, call.command):
                is_same = _one_line(call.command) == _one_line(failed.command)
                return (
                    [] if is_same and later_turn > turn else passed
                )  # the user may have mended it
    return []


def _has_passed(call: Call, failed: Call, error: str) -> bool:
    """Whether the call succeeded, judged by its output as well as its exit status.

    A pipe hides the status of all but its last command.
    """
    if call.has_failed or not call.was_run or lexicon.has("failed_test", call.output):
        return False
    lines = error_lines(call.output)
    if "|" in call.command and any(lexicon.has("error_label", line) for line in lines):
        return False
    hides_failure = call.command.count("||") > failed.command.count("||")
    return not hides_failure and error_message(error) not in map(error_message, lines)


def _is_like(failed: Call, error: str, command: str) -> bool:
    """Whether it does the same job: it adds words, drops those at fault, or changes a few."""
    if _only_looks(command) and not _only_looks(failed.command):
        return False
    before, after = _words(failed.command), _words(command)
    shared, dropped = before & after, before - after
    if len(shared) >= _NEARLY_ALL * len(before):
        return True
    if len(shared) >= max(2, _NEARLY_ALL * len(after)):
        is_first_part = failed.command.startswith(f"{command} &&")
        return not is_first_part and not dropped.isdisjoint(re.findall(r"\w+", failed.output))
    is_at_fault = not dropped.isdisjoint(re.findall(r"\w+", error))
    return len(shared) >= _ALIKE * len(before) and (len(shared) > 2 or is_at_fault)


def _told(command: str, fix: str, between: Sequence[Call], named: set[str]) -> str:
    """Describe the fix: the command that worked or, if it is long, what changed in it.

    Only changes to words that the error mentions (`named`) are reported.
    """
    if fix != command and len(fix) <= _FIX:
        return fix
    old, new = command.split(), fix.split()
    changes = []
    for kind, i, j, k, end in SequenceMatcher(None, old, new, autojunk=False).get_opcodes():
        at_fault = [n - i for n in range(i, j) if any(name in old[n] for name in named)]
        if kind != "equal" and at_fault:
            skip = at_fault[0] if at_fault[0] < end - k else 0
            was, now = (_cut(" ".join(w[skip:]), _FIX // 2) for w in (old[i:j], new[k:end]))
            changes.append(f"{f'with {now} in place of' if now else 'without'} {was}")
    if changes:
        return _cut(f"a like command, {', and '.join(changes)}", _FIX + _COMMAND // 2)
    steps = [_bare(_one_line(call.command)) for call in between]
    if steps := [_cut(step, _FIX // 2) for step in steps if not _only_looks(step)]:
        return (
            f"{'the same' if fix == command else 'a like command'}, after {' and '.join(steps[:2])}"
        )
    return RUN_AGAIN if fix == command else _cut(fix, _FIX)


def _blamed(error: str, output: str) -> set[str]:
    """What the error quotes, and the paths and pieces of code that the output repeats."""
    words = (word.strip("\"'") for word in output.replace("\\", "").split())
    code = (word for word in words if len(word) > 1 and re.search(r"[/=\[(].|[=\]]$", word))
    return {*re.findall(_QUOTED, error), *code}


def _abridged(command: str, blamed: set[str]) -> str:
    """A long command's start and, if the output repeats a later argument, that argument."""
    start = _cut(command, _COMMAND)
    later = (word for word in command.split() if word not in start)
    at_fault = next((word for word in later if word.strip("\"'") in blamed), None)
    return f"{_cut(command, _COMMAND // 2)} {_cut(at_fault, _COMMAND)}" if at_fault else start


def _abridged_error(error: str) -> str:
    """Shorten a long error line: drop the folders in its paths, and only then cut its end."""
    return _cut(error if len(error) <= _ERROR else re.sub(_FOLDERS, "…/", error), _ERROR)


def _only_looks(command: str) -> bool:
    return lexicon.has("only_looks", _bare(command[:_READ]))


def _bypasses_check(command: str, later: str) -> bool:
    added = set(later[:_READ].split()) - set(command.split())
    return any(lexicon.has("gets_round", word) for word in added)


def _one_line(command: str) -> str:
    """The command on one line, with secrets masked.

    Masking comes before the final truncation, as half a secret would not be recognised.
    """
    return " ".join(mask(command[: 2 * _READ]).replace("\\\n", " ").split())[:_READ]


def _bare(command: str) -> str:
    return re.sub(_CHANGE_OF_FOLDER, "", command)


def _words(command: str) -> set[str]:
    """The words at the command's start. A long inline script or message would outweigh them."""
    return set(re.findall(r"\w+", re.sub(_REDIRECTION, "", _bare(command[:_READ])[:_COMPARED])))


def _cut(text: str, size: int) -> str:
    """Truncate at a word boundary, as part of a withheld (private) word would not be recognised."""
    end = max(text.rfind(" ", 0, size), text.rfind("/", 0, size)) + 1
    return text if len(text) <= size else f"{text[:end]}…"
