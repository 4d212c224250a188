"""What the model is shown when an error comes again: what worked then, and the lessons on it."""

import re
from collections import Counter
from collections.abc import Collection, Sequence

from tiermem.notes.lessons import with_error
from tiermem.recall.render import Draft, Line, note_line
from tiermem.recall.request import Block
from tiermem.records import Filter, Memory, Scope
from tiermem.store.tables import Store
from tiermem.text.failures import Failure, error_lines, error_message, program
from tiermem.text.terms import terms

_BYTES = 1000
_ERRORS = 3  # lines of an output that are looked up
_LESSONS = 100  # that are compared with an error
_QUOTATION, _CODE = r'["“]([^"“”]{12,200})["”]', r"\b[A-Z]{1,4}\d{3,5}\b"
_NAMED = 0.7  # the share of an error's words that a lesson must contain to match it


def known(
    store: Store, scope: Scope, wanted: Filter, command: str | None, output: str
) -> list[Memory]:
    """The lessons on the error in an output, and its records that have a fix. The best first.

    There is no `command` for an error that the user has pasted.
    """
    lessons = wanted._replace(types=("long",), labels=("lesson",))
    errors = error_lines(output, command)[:_ERRORS]
    held = store.memories.most_important(scope, lessons, _LESSONS) if errors else []
    for line in errors:
        records = with_error(store, scope, wanted, line)
        drawn = [note.seq for note in store.memories.by_sources([m.id for m in records])]
        notes = store.memories.among(scope, lessons, drawn)
        notes += [m for m in held if _names(m, line)]
        if found := notes + _best_first([m for m in records if _helps(m, command, line)]):
            return found
    return []


def _names(lesson: Memory, line: str) -> bool:
    """It quotes the error line, or has its code or most of its words."""
    quoted = (*re.findall(_QUOTATION, lesson.content), *re.findall(_CODE, lesson.content))
    words = set(terms(error_message(line)))
    has_most = len(words.intersection(terms(lesson.content))) >= _NAMED * max(len(words), 3)
    return has_most or any(piece.lower() in line.lower() for piece in quoted)


def _helps(record: Memory, command: str | None, line: str) -> bool:
    """Whether the failure record has a fix, and is for the same error text or the same program.

    A similar error from another program, such as a different missing file, is of little use.
    """
    failure = Failure.parse(record.content)
    is_close = failure.error in line or program(failure.command) == program(command or "")
    return bool(failure.fix) and is_close


def _best_first(records: Sequence[Memory]) -> list[Memory]:
    """What has worked most often, and of that the latest."""
    times = Counter(Failure.parse(record.content).fix for record in records)
    return sorted(records, key=lambda record: -times[Failure.parse(record.content).fix])


def lines(found: Sequence[Memory], viewer: Scope) -> list[Line]:
    """One lesson and one record at most."""
    best = {memory.is_failure: memory for memory in reversed(found)}
    return [note_line(memory, viewer, memory.content) for memory in best.values()]


def block(
    store: Store, scope: Scope, wanted: Filter, command: str, output: str, shown: Collection[str]
) -> Block:
    """Nothing, if the session has been shown a fix for this error."""
    found, draft = known(store, scope, wanted, command, output), Draft(_BYTES, len)
    if not any(memory.is_failure and memory.id in shown for memory in found):
        draft.take([[line] for line in lines(found, scope) if line.memory.id not in shown], _BYTES)
    return Block(draft.text(), 0, {line.memory.id: line.memory.seq for line in draft.lines})
