"""Writing memories into a block that keeps within its budget."""

from collections.abc import Sequence
from typing import NamedTuple

from tiermem.lifecycle.sameness import Identity, identity
from tiermem.records import Memory
from tiermem.text.quoting import BLOCK_END, BLOCK_START, quote
from tiermem.text.tokens import Count

_CORE, _FACTS, _SUMMARIES = "Core:", "Facts:", "Summaries and notes:"
_PAST, _WINDOW = "Earlier messages:", "Latest messages:"
_LONGEST = 1500  # characters quoted of one memory


class Composed(NamedTuple):
    text: str
    tokens: int
    shown: list[Memory]


def line_identity(memory: Memory) -> Identity:
    """A line does not tell its session."""
    return identity(memory)._replace(session=None)


def _heading(memory: Memory) -> str:
    if memory.is_message or (memory.role not in (None, "user") and memory.type != "core"):
        return _PAST
    if memory.type == "medium" or memory.kind == "summary":
        return _SUMMARIES
    return _CORE if memory.type == "core" else _FACTS


def _line(memory: Memory, length: int) -> str:
    text = memory.content
    if len(text) > length and memory.excerpt:
        text = f"…{memory.excerpt}…"
    if len(text) > length:
        text = text[:length] + "…"
    who = memory.who or ""
    if memory.kind in ("lesson", "reflection", "goal"):
        who = memory.kind
    label = who if who.replace(" ", "").isalnum() else quote(who)
    return f"- [{memory.id[:8]} {memory.day}{' ' + label if who else ''}] {quote(text)}"


class _Lines:
    def __init__(self, budget: int, count: Count) -> None:
        self._budget, self._count = budget, count
        self.used = count(f"{BLOCK_START}\n{BLOCK_END}")
        self.taken: list[tuple[str, Memory, str]] = []
        self._said: set[Identity] = set()

    def take(self, memories: Sequence[Memory], share: float, heading: str | None = None) -> None:
        """Add what fits in that share of the budget. The window stops at its first misfit."""
        limit = min(self._budget, self.used + share * self._budget)
        for memory in memories:
            said = line_identity(memory)
            if said in self._said or said._replace(day=None) in self._said:  # or a fact says it
                continue
            title = heading or _heading(memory)
            extra = 0 if any(title == t for t, _, _ in self.taken) else self._count(title + "\n")
            # A core memory is a rule, and half a rule may say the opposite.
            lengths = [len(memory.content)] if memory.type == "core" else [_LONGEST, 400]
            for line in (_line(memory, length) for length in lengths):
                if len(line) < 8 * self._budget and (
                    self.used + (cost := extra + self._count(line + "\n")) <= limit
                ):
                    self.taken.append((title, memory, line))
                    self._said.add(said)
                    self.used += cost
                    break
            else:
                if heading == _WINDOW:
                    return

    def text(self) -> str:
        parts = []
        for title in (_CORE, _FACTS, _SUMMARIES, _PAST, _WINDOW):
            entries = [(memory, line) for t, memory, line in self.taken if t == title]
            if title not in (_CORE, _FACTS):
                entries.sort(key=lambda entry: (entry[0].at, entry[0].seq))
            parts += [title, *(line for _, line in entries)] if entries else []
        return "\n".join([BLOCK_START, *parts, BLOCK_END]) if parts else ""


def compose(
    core: Sequence[Memory],
    matches: Sequence[Memory],
    window: Sequence[Memory],
    budget: int,
    count: Count,
) -> Composed:
    """Each part first gets a share of the budget, and then what the others have left."""
    lines, newest = _Lines(budget, count), window[::-1]
    in_window = {message.id for message in window}
    lines.take([m for m in matches if m.type == "core"] + list(core), 0.4)
    lines.take([m for m in matches if m.id not in in_window], 0.4)
    lines.take(newest, 0.3, _WINDOW)
    lines.take(core, 1)
    lines.take([m for m in matches if m.id not in in_window], 1)
    lines.take(newest, 1, _WINDOW)
    lines.take(matches, 1)
    while (tokens := count(text := lines.text())) > budget:  # tokens can merge across lines
        lines.taken.pop()
    return Composed(text, tokens, [memory for _, memory, _ in lines.taken])
