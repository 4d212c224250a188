"""Finding the records of commands that failed with the same error."""

from tiermem.records import Filter, Memory, Scope
from tiermem.store.tables import Store
from tiermem.text.failures import Failure, error_message, signature

_READ = 200  # records
_TELLING = 3  # words; an error of fewer is only ever the same as itself


def with_error(store: Store, scope: Scope, wanted: Filter, line: str) -> list[Memory]:
    """Those whose error the line has, whatever its paths and numbers. Newest first."""
    said, own = f" {signature(line)} ", error_message(line)

    def is_same(error: str) -> bool:
        words = error_message(error)
        is_its_start = len(own.split()) >= 2 * _TELLING and words.startswith(own)
        is_within = len(words.split()) >= _TELLING and f" {words} " in said
        return error in line or is_within or is_its_start

    # A pasted error may stand in a sentence, so any of the line's longest words may be its own.
    longest = sorted(set(said.split()), key=lambda word: (-len(word), word))[:3]
    found = {
        m.seq: m for word in longest for m in store.memories.failures(scope, wanted, word, _READ)
    }
    alike = [
        m for m in found.values() if (error := Failure.parse(m.content).error) and is_same(error)
    ]
    return sorted(alike, key=lambda record: (record.at, record.seq), reverse=True)
