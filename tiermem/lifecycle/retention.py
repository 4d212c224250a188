"""The forgetting curve, as pure functions of a memory and the time."""

import math

from tiermem.records import DAY, Json, Memory

_LONGEST_STABILITY = 36500.0


def first_stability(importance: float) -> float:
    return 7.0 if importance < 0.5 else 30.0 if importance < 0.8 else 365.0


def retention(memory: Memory, now: float) -> float:
    """exp(-t/S), with t since the last recall or else the timestamp. Core never fades."""
    if memory.type == "core":
        return 1.0
    since = memory.at if memory.recalled_at is None else memory.recalled_at
    return math.exp(-max(0.0, now - since) / DAY / memory.stability)


def with_retention(memory: Memory, now: float) -> Memory:
    return memory._replace(retention=round(retention(memory, now), 4))


def after_recall(memory: Memory, now: float, *, deliberate: bool) -> Json:
    """The fields that a recall changes.

    Stability is multiplied by 1 to 3: the more the memory had faded, the more it grows. Only a
    deliberate recall counts as a rehearsal, which leads to promotion. Being shown to a model says
    nothing about a memory's worth or truth.
    """
    grown = memory.stability * (1 + 2 * (1 - retention(memory, now)))
    return {
        "stability": min(grown, _LONGEST_STABILITY),
        "recalled_at": now,
        "access_count": memory.access_count + 1,
        "rehearsals": memory.rehearsals + deliberate,
    }
