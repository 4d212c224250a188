"""The values that pass between the layers.

They are named tuples because importing dataclasses would slow every command by a fifth.
"""

import json
import os
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    from datetime import date
else:
    date = object  # importing it, or naming it in quotes, would slow every command

DEFAULT = "default"
NOBODY = "unidentified"  # stands for a sender who is not known
TIERS = ("short", "medium", "long", "core", "archive")
FACT_TIERS = ("long", "core")
MESSAGE_TIERS = ("short", "archive")
PRIVACIES = ("private", "restricted", "public")
STATES = ("active", "superseded", "merged", "trashed")
HOSTS = ("claude-code", "codex", "gemini", "openclaw", "opencode", "copilot", "qwen", "cursor")
SDKS = ("sdk-py", "sdk-ts")  # Claude Code's entry points for programs. `claude -p` is the user's
OWN_CALL = "MEMORY_MANAGER_OWN_CALL"  # set when we run a host as our LLM: disables its hooks
NOTE_KINDS = ("rule", "fact", "plan", "lesson")
# The `source` of a note: the user's explicit words, the working agent, or the background model.
BY_USER, BY_AGENT, BY_MODEL = "reflex", "agent", "distilled"
STATEMENT = "statement"  # `source` of an unconfirmed sentence extracted by store format 2
AUTOMATED = "automated"  # the tag of a turn in which a program or another agent did the asking
FAILURE = "failure"  # the `kind` of the record of a failed command
REPEATS = ("yearly", "monthly", "weekly")
RECURRING_UNTIL = "9999-12-31"  # the `about_until` of a recurring date
COMPACTION = "host"  # the `method` of a summary that a host made when it compacted a session
ONLY_THERE = "only-in-project"  # the tag of a core memory that does not hold everywhere
DISMISSED = "dismissed"  # in the `metadata` of a trashed note that is not to be written again
PROJECT_TAG = "project:"
DAY = 86400.0

Json = dict[str, Any]
Names = str | Sequence[str]  # a list, or one text with commas
Time = str | float | date  # a time as text, seconds since the epoch, a date or a datetime
Clock = Callable[[], float]
Notify = Callable[[str], None]
Progress = Callable[[str, int, int], None]  # task, done, total

# The fields that tell a host's records from its messages.
AS_COMPACTION: Json = {"type": "medium", "kind": "summary", "metadata": {"method": COMPACTION}}
AS_FAILURE: Json = {"type": "archive", "kind": FAILURE, "demoted": 1}


class SummaryState:
    """Values of `Memory.owed`: whether a message still needs summarising, and when."""

    NOTHING = 0
    LIVE = 1  # summarised at the threshold, or after a pause
    IMPORTED = 2  # at the threshold only
    REDO = 3  # at once: its summary was erased along with another message
    NOW = 4  # at once, for the first time
    HELD = 5  # part of a large import: only when asked
    QUEUED = 6  # handed to the pipeline
    ENDED = 7  # as LIVE, and its session has ended


class Scope(NamedTuple):
    agent: str = DEFAULT
    user: str = DEFAULT


class Memory(NamedTuple):
    """One version of a memory. The text of a stored row never changes."""

    id: str
    content: str
    type: str
    role: str | None
    speaker: str | None
    session: str
    agent: str
    user: str
    timestamp: str
    tags: tuple[str, ...]
    source: str | None
    metadata: Json
    kind: str
    importance: float
    access_count: int
    privacy: str
    shared_with: tuple[str, ...]
    entities: tuple[str, ...]
    emotions: Json | None
    sources: tuple[str, ...]  # ids of the memories that this one was made from
    state: str
    # What export keeps besides the fields above. Times are seconds since the epoch.
    chain: str  # the same for all versions of a memory
    valid_from: float
    valid_until: float | None  # when it was replaced or, if it is active, when it expires
    stated_at: float  # when it was last said
    stability: float  # days
    recalled_at: float | None
    seen_at: float | None  # when a search last returned it
    rehearsals: int
    demoted: int  # 1 once it has overflowed into the archive
    changed_at: float | None  # when its owner last changed any field but its text
    # Internal to the store; not exported.
    at: float
    day: str  # the local date
    tokens: int
    counted: int = 0  # 0 while `tokens` is an estimate
    windowed: int = 0  # 1 while it may be in its session's window
    owed: int = SummaryState.NOTHING
    placed_at: float | None = None  # its place in the window, if the clock had gone back
    label: str | None = None  # for profile entries: one of NOTE_KINDS, or "safety"
    about_from: str | None = None  # the first day that its text names, and the day after the last
    about_until: str | None = None
    noted: int = 0  # 1 for a message that a model has read for notes
    seq: int = 0
    # Worked out on reading.
    retention: float = 1.0
    relevance: float | None = None
    excerpt: str | None = None  # the matching part of a long text
    later: tuple[Any, ...] = ()  # memories that replaced it and are not among the results
    notes: tuple[Any, ...] = ()  # the current notes that were drawn from a message
    explanation: Json | None = None  # why a search has shown or dropped it, if that was asked
    group: str | None = None  # its part of the profile
    before: tuple[Any, ...] | None = None  # the messages around it, if they were asked for
    after: tuple[Any, ...] | None = None

    @property
    def scope(self) -> Scope:
        return Scope(self.agent, self.user)

    @property
    def is_message(self) -> bool:
        return self.type in MESSAGE_TIERS and self.role is not None

    @property
    def is_document(self) -> bool:
        """Whether it is a paragraph of an imported text file."""
        return (self.source or "").lower().endswith((".md", ".markdown", ".txt"))

    @property
    def is_user_written(self) -> bool:
        """Whether it is the user's own turn: not a named speaker's, a program's or a document's."""
        is_others = self.speaker or self.is_document or AUTOMATED in self.tags
        return self.role == "user" and not is_others

    @property
    def is_said(self) -> bool:
        """A message, or a statement from one."""
        return self.is_message or self.source == STATEMENT

    @property
    def is_failure(self) -> bool:
        return self.kind == FAILURE and self.type == "archive" and self.role is None

    @property
    def due(self) -> str | None:
        """The date that the text mentions, if it recurs or was in the future when it was said.

        For example, "next Friday" as an ISO date.
        """
        is_ahead = self.about_until == RECURRING_UNTIL or (self.about_from or "") > self.day
        return self.about_from if is_ahead else None

    @property
    def who(self) -> str | None:
        """Who said it. A turn keeps that in whatever tier it is."""
        return self.speaker or self.role

    @property
    def expires(self) -> str | None:
        if self.state != "active" or self.valid_until is None:
            return None
        from tiermem.text.times import stamp

        return stamp(self.valid_until)

    def has_expired(self, now: float) -> bool:
        return self.state == "active" and self.valid_until is not None and self.valid_until <= now

    def to_json(self) -> Json:
        shown = {name: getattr(self, name) for name in (*PUBLIC_FIELDS, "retention")}
        for name in ("relevance", "excerpt", "group", "expires", "due", "explanation"):
            if (value := getattr(self, name)) is not None:
                shown[name] = value
        others = {"later": self.later or None, "notes": self.notes or None}
        others |= {"before": self.before, "after": self.after}
        for name, memories in others.items():
            if memories is not None:
                shown[name] = [memory.to_json() for memory in memories]
        return {k: list(v) if isinstance(v, tuple) else v for k, v in shown.items()}


PUBLIC_FIELDS = Memory._fields[: Memory._fields.index("chain")]
EXPORTED_FIELDS = Memory._fields[: Memory._fields.index("at")]
STORED_FIELDS = Memory._fields[: Memory._fields.index("retention")]


class Results(list[Memory]):
    """What a search has found, and what it has left out."""

    more: int = 0  # other memories that have the query's words
    elsewhere: int = 0  # matches in other projects


class Filter(NamedTuple):
    """Narrows a read. No filter widens what a scope may see."""

    types: tuple[str, ...] = ()
    tags: tuple[str, ...] = ()  # all of them
    session: str | None = None
    since: float | None = None
    until: float | None = None
    kind: str | None = None
    min_importance: float | None = None
    as_of: float | None = None
    shared: bool | None = None  # True: other agents' only. False: own only
    privacy: tuple[str, ...] = ()  # any of them
    project: tuple[str, ...] | None = None  # a project's names; also matches global and core
    only_project: bool = False  # with `project`: leave out global memories and other core ones
    current_at: float | None = None  # not what has expired by then
    labels: tuple[str, ...] = ()
    role: str | None = None
    about: tuple[str, str] | None = None  # its text mentions a date in [start, end)
    states: tuple[str, ...] = ("active",)


EVERY_VERSION = Filter(states=STATES)


def label_for(memory: Memory) -> str | None:
    """The memory's category in the profile and the brief. None if it is not a trusted fact."""
    if memory.type not in FACT_TIERS or memory.role not in (None, "user"):
        return None
    if memory.source == STATEMENT and memory.type != "core":
        return None
    if memory.kind in NOTE_KINDS:
        return memory.kind
    return "plan" if memory.kind in ("task", "goal") else "fact"


def project_of(tags: Iterable[str]) -> str | None:
    """Its name, with the hash that tells it from others of that name."""
    return next((tag.removeprefix(PROJECT_TAG) for tag in project_tags(tags)), None)


def project_tags(tags: Iterable[str]) -> list[str]:
    return [tag for tag in tags if tag.startswith(PROJECT_TAG)]


def new_id() -> str:
    return os.urandom(8).hex()


def item_id(scope: Scope, key: object, repeat: int = 1) -> str:
    """A deterministic id for an item that a file or a host supplies under `key`.

    `repeat` numbers the occurrences of the same key, from 1.
    """
    return derived_id(derived_id(*scope, key), repeat)


def derived_id(*parts: object) -> str:
    """An id that is the same whenever its parts are, so that repeating an intake adds nothing."""
    from hashlib import sha256  # it loads OpenSSL, which a search does without

    return sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:16]
