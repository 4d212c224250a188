"""From a caller's words to a Filter."""

from collections.abc import Sequence
from typing import Any

from tiermem.config import Config
from tiermem.errors import InputError
from tiermem.lifecycle import fields
from tiermem.records import TIERS, Filter, Json


def make_filter(
    now: float,
    *,
    type: str | Sequence[str] | None = None,
    tags: str | Sequence[str] | None = None,
    session: str | None = None,
    since: object = None,
    until: object = None,
    kind: str | None = None,
    min_importance: float | None = None,
    as_of: object = None,
    shared: bool = False,
    project: str | None = None,
    trash: bool = False,
) -> Filter:
    """A day given for `until` or `as_of` counts to its end."""

    def moment(value: object, end: bool) -> float | None:
        if value is None:
            return None
        from tiermem.text.times import bound

        return bound(value, now, end=end)

    wanted = Filter(
        types=tuple(fields.choice(tier, "type", TIERS) for tier in fields.names(type, "type")),
        tags=fields.names(tags, "tags"),
        session=None if session is None else fields.name(session, "session"),
        since=moment(since, end=False),
        until=moment(until, end=True),
        kind=None if kind is None else fields.name(kind, "kind").lower(),
        min_importance=min_importance and fields.number(min_importance, "min_importance"),
        as_of=moment(as_of, end=True),
        shared=shared or None,
        project=project,
        states=("trashed",) if trash else ("active",),
    )
    if wanted.since is not None and wanted.until is not None and wanted.since > wanted.until:
        raise InputError("--since is later than --until.")
    return wanted


def search_request(
    config: Config,
    now: float,
    query: str | None,
    top_k: int | None = None,
    min_relevance: float | None = None,
    **filters: Any,
) -> Json:
    """What the worker needs for a search, checked, with the config's defaults filled in."""
    wanted = make_filter(now, **filters)
    for tier in wanted.types:
        config.require_tier(tier)
    top_k = config["long_term.top_k"] if top_k is None else top_k
    least = config["long_term.min_relevance"] if min_relevance is None else min_relevance
    return {
        "query": None if query is None else fields.text(query, "The query"),
        "filter": wanted._replace(types=wanted.types or config.enabled_tiers()),
        "top_k": fields.count(top_k, "top_k", 1000),
        "min_relevance": fields.number(least, "min_relevance"),
    }
