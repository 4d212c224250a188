"""Errors that keep coming on one kind of request, shown when the user makes that request again.

It stands in for the lessons that a model would write, so that the agent need not fail first.
"""

from collections.abc import Iterator

from tiermem.records import MESSAGE_TIERS, Filter, Memory, Scope
from tiermem.store.tables import Store
from tiermem.text.failures import RUN_AGAIN, Failure, error_message
from tiermem.text.prose import is_filler
from tiermem.text.terms import content_terms, is_word

_COMPARED = 15  # earlier prompts. An error that has not come on any of them is over
_LONGEST = 300  # characters; a longer prompt is no routine request
_ALIKE = 0.5  # Dice's coefficient of two prompts' words
_SESSIONS = 2  # in which the error must have come


def of_request(store: Store, scope: Scope, wanted: Filter, prompt: str) -> list[Memory]:
    """For each such error, its latest record that has a fix. The most frequent error is first."""
    by_error: dict[str, list[Memory]] = {}
    for record in _on_like_requests(store, scope, wanted, prompt):
        by_error.setdefault(error_message(Failure.parse(record.content).error), []).append(record)
    found = []
    for records in by_error.values():
        sessions = len({record.session for record in records})
        fixed = [m for m in records if Failure.parse(m.content).fix not in ("", RUN_AGAIN)]
        if fixed and sessions >= _SESSIONS:
            found.append((sessions, fixed[-1].seq, fixed[-1]))
    return [record for *_, record in sorted(found, reverse=True)]


def _on_like_requests(store: Store, scope: Scope, wanted: Filter, prompt: str) -> Iterator[Memory]:
    """The records of the commands that failed in the turns of similar prompts, oldest first."""
    if len(prompt) > _LONGEST or is_filler(prompt):
        return
    words, prompts = _words(prompt), wanted._replace(types=MESSAGE_TIERS, role="user")
    earlier = store.keywords.matching(scope, prompts, dict.fromkeys(words, 1.0), _COMPARED)
    turn_of: dict[int, int] = dict(store.memories.failures_after(scope.user, earlier))
    if len(set(turn_of.values())) < _SESSIONS:
        return
    asked = {m.seq: _words(m.content) for m in store.memories.by_seqs([*{*turn_of.values()}])}
    for record in store.memories.among(scope, wanted, [*turn_of]):
        theirs = asked[turn_of[record.seq]]
        if 2 * len(words & theirs) >= _ALIKE * (len(words) + len(theirs)):
            yield record


def _words(prompt: str) -> set[str]:
    return set(filter(is_word, content_terms(prompt[: 2 * _LONGEST])))
