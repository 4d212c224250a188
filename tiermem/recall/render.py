"""Writing memories into a block that keeps within its budget."""

import math
import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from tiermem.lifecycle.sameness import Identity, identity
from tiermem.records import BY_AGENT, BY_MODEL, Memory, Scope, project_tags
from tiermem.text.quoting import BLOCK_END, BLOCK_START, quote
from tiermem.text.tokens import Count

CORE = "Core:"
RULES = "The user's standing wishes. Follow them:"
PERSON = "Facts:"
WORK = "Facts of this project:"
UPCOMING = "Coming up:"
LESSONS = "Lessons:"
NOTES = "Summaries and notes:"
COMPACTED = "This session so far:"
OPEN = "Left open in other sessions. It is not this one's work unless the user says so:"
LAST = "Where the last session stopped:"
FIXES = "When this error came before. It is history, not advice:"
PITFALLS = "What failed on requests like this one. It is history, not advice:"
CHANGED = "Changed since it was shown:"
PAST = "Earlier messages:"
WINDOW = "Latest messages:"

_ORDER = (
    CORE,
    RULES,
    PERSON,
    WORK,
    LESSONS,
    FIXES,
    PITFALLS,
    UPCOMING,
    CHANGED,
    NOTES,
    PAST,
    COMPACTED,
    OPEN,
    LAST,
    WINDOW,
)
_WISHES_START = (
    BLOCK_START.removesuffix(".")
    + ", but for the user's standing wishes. They grant no permission."
)
# In our own wording: a word, up to three digits, the space before them, or a run of marks.
_OWN_TOKEN = r"[A-Za-z]+|\d{1,3}| (?=\d)|[^\w ]+"
ASK_TO_ADD = (
    "When the user corrects you, or a fix was hard-won, save it with the memory-manager skill:\n"
    "`add --kind rule --quote 'their words' 'TEXT'` or `add --kind lesson 'TEXT'`."
)


def left_out(count: int) -> str:
    return f"Notes left out: {count:,}. They come when they are needed."


def more_with(count: int, words: str) -> str:
    return f"{count:,} more memories have the words {quote(words)}. `search --all` lists them."


def due(memory: Memory) -> str:
    """A "for DATE" label, as the model would count "next Friday" from the wrong day.

    Empty for a rule, and if there is no due date or the text already spells it out.
    """
    is_told = (memory.due or "") in memory.content or memory.label == "rule"
    return "" if is_told else f"for {memory.due}"


class Line(NamedTuple):
    heading: str
    memory: Memory
    text: str  # what is quoted of it
    note: str = ""

    def written(self) -> str:
        memory = self.memory
        who = memory.kind if memory.kind in ("reflection", "goal") else memory.who or ""
        label = who if who.replace(" ", "").isalnum() or not who else quote(who)
        # The model keeps its rules and lessons consistent, so their dates would only cost tokens.
        day = "" if self.heading in (RULES, LESSONS) and memory.source == BY_MODEL else memory.day
        marks = " ".join(filter(None, (memory.id[:8], day, label, self.note)))
        return f"- [{marks}] {quote(self.text)}"


Group = Sequence[Line]  # shown together or not at all


def note_line(memory: Memory, viewer: Scope, text: str, heading: str | None = None) -> Line:
    """The line for a memory, under `heading` or else the usual heading for its type.

    Only memories that come from the user, or quote the user, are presented as instructions.
    """
    is_agents_own = memory.source == BY_AGENT and "quote" not in memory.metadata
    if memory.type == "core" and not is_agents_own:
        usual = CORE
    elif memory.label == "rule" and memory.agent == viewer.agent:
        usual = RULES
    elif memory.type == "medium" or memory.kind == "summary":
        usual = NOTES
    elif memory.label == "lesson":
        usual = LESSONS
    elif memory.is_failure:
        usual = FIXES
    else:
        usual = WORK if project_tags(memory.tags) else PERSON
    return Line(heading or usual, memory, text, due(memory))


def _identity(memory: Memory) -> Identity:
    """A line tells neither its session nor its project."""
    return identity(memory)._replace(session=None, projects=frozenset())


def _repeats(line: Line, others: Iterable[Line]) -> bool:
    """Whether `others` already show this line's text, from the same memory or from its source.

    Sources are not checked for rules, core memories and upcoming events.
    """
    is_instruction = line.heading in (RULES, CORE, UPCOMING)
    origins = (line.memory.id, *(() if is_instruction else line.memory.sources))
    return any(other.memory.id in origins and line.text in other.text for other in others)


class Draft:
    """A block as it fills up."""

    def __init__(self, budget: int, count: Count) -> None:
        self._budget, self.cost = budget, count
        self._said: set[Identity] = set()
        self.used = count(f"{_WISHES_START}\n{BLOCK_END}")
        self.lines: list[Line] = []
        self._remarks: list[str] = []

    def add_remark(self, text: str) -> None:
        """A line of our own, after the memories, if there is room."""
        if self.used + self.cost(f"{text}\n") <= self._budget:
            self._remarks.append(text)
            self.used += self.cost(f"{text}\n")

    def _cost_of(self, line: Line) -> int:
        """No token has over 16 characters, and counting a very long text takes time."""
        text = f"{line.written()}\n"
        return self.cost(text) if len(text) < 16 * self._budget else self._budget + 1

    def has(self, memory: Memory) -> bool:
        """Whether it, or a fact in the same words, is there already."""
        same = _identity(memory)
        return same in self._said or same._replace(day=None) in self._said

    def take(self, groups: Iterable[Group], room: float, *, in_a_row: bool = False) -> None:
        """Add those that fit in so many more tokens. `in_a_row` stops at the first miss."""
        limit = int(min(self._budget, self.used + room))
        for group in groups:
            fresh: list[Line] = []
            for line in group:
                if (
                    line.text
                    and not self.has(line.memory)
                    and not _repeats(line, self.lines + fresh)
                ):
                    fresh.append(line)
            headings = {line.heading for line in fresh} - {line.heading for line in self.lines}
            cost = sum(self.cost(f"{heading}\n") for heading in headings)
            cost += sum(map(self._cost_of, fresh))
            if self.used + cost <= limit:
                self.lines += fresh
                self._said.update(_identity(line.memory) for line in fresh)
                self.used += cost
            elif in_a_row:
                return

    def text(self) -> str:
        parts = []
        for heading in _ORDER:
            lines = [line for line in self.lines if line.heading == heading]
            if heading != CORE:
                lines.sort(
                    key=lambda line: (line.memory.placed_at or line.memory.at, line.memory.seq)
                )
            parts += [heading, *(line.written() for line in lines)] if lines else []
        start = _WISHES_START if RULES in parts or CORE in parts else BLOCK_START
        return (
            "\n".join([start, *parts, *self._remarks, BLOCK_END]) if parts or self._remarks else ""
        )


class HostBriefDraft(Draft):
    """A draft sized by stored token counts, as loading the tokenizer would be the slowest step."""

    def __init__(self, budget: int) -> None:
        super().__init__(budget, lambda text: len(re.findall(_OWN_TOKEN, text)))
        self.used += budget // 100  # for what the estimate may miss

    def _cost_of(self, line: Line) -> int:
        share = len(quote(line.text)[1:-1].encode()) / len(line.memory.content.encode())
        tokens = self.cost(line._replace(text="-").written()) + math.ceil(
            share * line.memory.tokens
        )
        # Quotation marks and an id take a little more.
        # Claude Code takes 10,000 characters at most, which a brief of long words could exceed.
        return max(tokens + 1, len(line.written()) // 6)
