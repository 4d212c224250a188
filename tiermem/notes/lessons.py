"""The records of commands that failed with the same error, and the lessons drawn from them."""

from collections.abc import Sequence

from tiermem.records import DAY, Filter, Memory, Scope
from tiermem.store.tables import Store
from tiermem.text.failures import Failure, error_message, signature

_READ = 200  # records
_FADING, _LATELY = 0.9, 30 * DAY  # a failure's decay per later session; the period counted
_UNPROMPTED = 2  # a lesson with no failure record ranks like one with this many failures
_TELLING = 3  # words; a shorter error message must match exactly


def records_of(store: Store, lesson: Memory) -> list[Memory]:
    """The failure records behind a lesson. When their error recurs, the lesson is recalled."""
    sources = store.memories.by_ids(lesson.sources) if lesson.label == "lesson" else []
    return [source for source in sources if source.is_failure]


def for_brief(
    store: Store, scope: Scope, wanted: Filter, lessons: Sequence[Memory], now: float
) -> list[Memory]:
    """The likeliest to be needed first: those whose error has come often and lately."""
    if not lessons:
        return []
    latest = store.memories.failures(scope, wanted, ":", _READ)
    met = {(_error_of(record), record.session): record.at for record in latest}
    talk = wanted._replace(since=now - _LATELY)
    starts = [first for _, _, first, _ in store.messages.sessions(scope, talk, _READ)]

    def faded(time: float) -> float:
        return _FADING ** sum(start > time for start in starts)

    def urgency(lesson: Memory) -> float:
        errors = set(map(_error_of, records_of(store, lesson)))
        if not errors:
            return _UNPROMPTED * faded(lesson.stated_at)
        return sum(faded(time) for (error, _), time in met.items() if error in errors)

    return sorted(lessons, key=lambda lesson: -urgency(lesson))


def _error_of(record: Memory) -> str:
    return error_message(Failure.parse(record.content).error)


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
