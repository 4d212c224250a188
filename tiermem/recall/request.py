"""What a caller asks of recall, checked, and what it gets."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, TypedDict

from tiermem.errors import InputError
from tiermem.folder.config import Config
from tiermem.lifecycle import fields
from tiermem.records import PRIVACIES, TIERS, Filter, Memory, Names, Scope, Time

# What a brief is for: a session's start or compaction, one that is taken up again, or a subagent.
OCCASIONS = START, RESUME, SUBAGENT = "start", "resume", "subagent"
SEARCH, PROMPT, NOTE = "search", "prompt", "note"  # the modes of the gate
RECENT_MESSAGES = 6  # the session's last messages, used as context to interpret a prompt


class Filters(TypedDict, total=False):
    """What `search`, `recall` and `list` may be narrowed by."""

    type: Names | None
    tags: Names | None
    session: str | None
    since: Time | None
    until: Time | None
    kind: str | None
    min_importance: float | None
    as_of: Time | None
    shared: bool
    privacy: Names | None
    project: str | None


class Search(NamedTuple):
    text: str
    wanted: Filter
    top_k: int
    min_relevance: float
    explain: bool = False
    all: bool = False  # every memory that has its words


class SearchCall(NamedTuple):
    """A search request plus its context: the caller's scope, the time and the gate's mode."""

    search: Search
    scope: Scope
    now: float
    mode: str = SEARCH
    admits: Callable[[Memory], bool] | None = None  # for a block: False for what it must not have
    recent: Sequence[Memory] = ()  # the session's last turns


class ContextRequest(NamedTuple):
    search: Search  # with no text if there is no query
    budget: int
    session: str
    matches_only: bool
    shown_since: float | None = None  # a host's prompt holds the session from this time on
    shown: dict[str, int] = {}  # noqa: RUF012  (memories already shown: id -> the version's seq)
    inherited: dict[str, list[float]] = {}  # noqa: RUF012  (a fork's: session -> [start, end])
    occasion: str = START
    briefed_to: int | None = None  # the key of the newest memory when the session got its brief
    loaded: Sequence[str] = ()  # the paths of the instruction files that the host reads by itself


class Block(NamedTuple):
    text: str
    tokens: int  # for a host, 0
    shown: dict[str, int]
    explained: Sequence[Memory] = ()  # the candidates, if that was asked
    has_news: bool = False  # for a host: there are notes to tell the user of
    newest: int = 0  # the key of the store's newest memory


def make_filter(now: float, project: tuple[str, ...] | None, given: Filters) -> Filter:
    """A day given for `until` or `as_of` counts to its end."""

    if unknown := given.keys() - Filters.__optional_keys__:
        raise TypeError(f"There is no filter {min(unknown)!r}")

    def moment(value: Time | None, end: bool) -> float | None:
        if value is None:
            return None
        from tiermem.text.times import bound

        return bound(value, now, end=end)

    session, kind, least = given.get("session"), given.get("kind"), given.get("min_importance")
    tiers = fields.names(given.get("type"), "type")
    levels = fields.names(given.get("privacy"), "privacy")
    wanted = Filter(
        types=tuple(fields.choice(tier, "type", TIERS) for tier in tiers),
        tags=fields.names(given.get("tags"), "tags"),
        session=None if session is None else fields.name(session, "session"),
        since=moment(given.get("since"), end=False),
        until=moment(given.get("until"), end=True),
        kind=None if kind is None else fields.name(kind, "kind").lower(),
        min_importance=fields.number(least, "min_importance") if least else None,
        as_of=moment(given.get("as_of"), end=True),
        shared=True if given.get("shared") else None,
        privacy=tuple(fields.choice(level, "privacy", PRIVACIES) for level in levels),
        project=project,
        current_at=now,
    )
    if wanted.since is not None and wanted.until is not None and wanted.since > wanted.until:
        raise InputError("--since is later than --until.")
    return wanted


def make_search(
    config: Config,
    query: str | None,
    wanted: Filter,
    top_k: int | None = None,
    min_relevance: float | None = None,
    explain: bool = False,
) -> Search:
    """With the config's defaults filled in."""
    for tier in wanted.types:
        config.require_tier(tier)
    top_k = config["long_term.top_k"] if top_k is None else top_k
    least = config["long_term.min_relevance"] if min_relevance is None else min_relevance
    return Search(
        "" if query is None else fields.text(query, "The query"),
        wanted._replace(types=wanted.types or config.enabled_tiers()),
        fields.count(top_k, "top_k", 1000),
        fields.number(least, "min_relevance"),
        bool(explain),
    )


def decided(memory: Memory, shown: bool, reason: str) -> Memory:
    """For a search that is to be explained."""
    verdict = {"shown": shown, "reason": reason}
    return memory._replace(explanation=(memory.explanation or {}) | verdict)
