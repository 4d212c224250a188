"""The block of memories that an agent reads before it answers."""

from collections.abc import Sequence
from typing import NamedTuple

from tiermem.lifecycle.sameness import Identity, identity
from tiermem.records import Memory
from tiermem.text.quoting import BLOCK_END, BLOCK_START, quote
from tiermem.text.tokens import Count

_CORE, _FACTS, _SUMMARIES = "Core:", "Facts:", "Summaries and notes:"
_PAST, _WINDOW = "Earlier messages:", "Latest messages:"
_LONGEST = 1500  # characters quoted of one memory


class Block(NamedTuple):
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


class _Draft:
    def __init__(self, budget: int, count: Count) -> None:
        self._budget, self._count = budget, count
        self.used = count(f"{BLOCK_START}\n{BLOCK_END}")
        self.lines: list[tuple[str, Memory, str]] = []
        self._said: set[Identity] = set()

    def take(self, memories: Sequence[Memory], share: float, heading: str | None = None) -> None:
        """Add what fits in that share of the budget. The window stops at its first misfit."""
        limit = min(self._budget, self.used + share * self._budget)
        for memory in memories:
            said = line_identity(memory)
            if said in self._said or said._replace(day=None) in self._said:  # or a fact says it
                continue
            title = heading or _heading(memory)
            extra = 0 if any(title == t for t, _, _ in self.lines) else self._count(title + "\n")
            # A core memory is a rule, and half a rule may say the opposite.
            lengths = [len(memory.content)] if memory.type == "core" else [_LONGEST, 400]
            for line in (_line(memory, length) for length in lengths):
                if len(line) < 8 * self._budget and (
                    self.used + (cost := extra + self._count(line + "\n")) <= limit
                ):
                    self.lines.append((title, memory, line))
                    self._said.add(said)
                    self.used += cost
                    break
            else:
                if heading == _WINDOW:
                    return

    def text(self) -> str:
        parts = []
        for title in (_CORE, _FACTS, _SUMMARIES, _PAST, _WINDOW):
            entries = [(memory, line) for t, memory, line in self.lines if t == title]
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
) -> Block:
    """Each part first gets a share of the budget, and then what the others have left."""
    draft, newest = _Draft(budget, count), window[::-1]
    in_window = {message.id for message in window}
    draft.take([m for m in matches if m.type == "core"] + list(core), 0.4)
    draft.take([m for m in matches if m.id not in in_window], 0.4)
    draft.take(newest, 0.3, _WINDOW)
    draft.take(core, 1)
    draft.take([m for m in matches if m.id not in in_window], 1)
    draft.take(newest, 1, _WINDOW)
    draft.take(matches, 1)
    while (tokens := count(text := draft.text())) > budget:  # tokens can merge across lines
        draft.lines.pop()
    return Block(text, tokens, [memory for _, memory, _ in draft.lines])
