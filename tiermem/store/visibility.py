"""The one rule for who sees a memory. Every read on a caller's behalf goes through `where`."""

from typing import Any

from tiermem.records import ONLY_THERE, PROJECT_TAG, Filter, Scope
from tiermem.store.database import Clause, marks


def pack(names: tuple[str, ...]) -> str:
    """Encode a list of names for a text column, delimited by line breaks.

    Names contain no line breaks, so `_holds` cannot match part of a name.
    """
    return "\n" + "\n".join(names) + "\n" if names else ""


def unpack(text: str) -> tuple[str, ...]:
    return tuple(text[1:-1].split("\n")) if text else ()


def _holds(column: str) -> str:
    return f"replace({column}, ?, '') <> {column}"


def of_project(names: tuple[str, ...]) -> Clause:
    tags = [pack((PROJECT_TAG + name,)) for name in names]
    return " OR ".join([_holds("tags")] * len(tags)) or "1 = 0", tags


def where(scope: Scope, wanted: Filter) -> Clause:
    """Own memories, and the current versions of those that the same user's agents share."""
    clauses = [
        "\"user\" = ? AND (agent = ? OR state = 'active' AND (privacy = 'public' "
        f"OR privacy = 'restricted' AND {_holds('shared_with')}))"
    ]
    values: list[Any] = [scope.user, scope.agent, pack((scope.agent,))]

    def narrow(clause: str, *given: Any) -> None:
        if None not in given:
            clauses.append(clause)
            values.extend(given)

    if wanted.as_of is None:
        narrow(f"state IN ({marks(wanted.states)})", *wanted.states)
        narrow("(valid_until IS NULL OR valid_until > ?)", wanted.current_at)
    else:
        narrow("state <> 'trashed' AND valid_from <= ?", wanted.as_of)
        narrow("(valid_until IS NULL OR valid_until > ?)", wanted.as_of)
    if wanted.types:
        narrow(f"type IN ({marks(wanted.types)})", *wanted.types)
    for tag in wanted.tags:
        narrow(_holds("tags"), pack((tag,)))
    if wanted.shared is not None:
        narrow("agent <> ?" if wanted.shared else "agent = ?", scope.agent)
    if wanted.project is not None and wanted.only_project:
        own, patterns = of_project(wanted.project)
        narrow(f"({own})", *patterns)
    elif wanted.project is not None:
        own, patterns = of_project(wanted.project)
        holds = _holds("tags")
        everywhere = f"NOT {holds} OR type = 'core' AND NOT {holds}"
        narrow(f"({everywhere} OR {own})", "\n" + PROJECT_TAG, pack((ONLY_THERE,)), *patterns)
    if wanted.privacy:
        narrow(f"privacy IN ({marks(wanted.privacy)})", *wanted.privacy)
    if wanted.labels:
        narrow(f"label IN ({marks(wanted.labels)})", *wanted.labels)
    if wanted.about:
        narrow("about_until > ? AND about_from < ?", *wanted.about)
    narrow("role = ?", wanted.role)
    narrow("session = ?", wanted.session)
    narrow("at >= ?", wanted.since)
    narrow("at <= ?", wanted.until)
    narrow("kind = ?", wanted.kind)
    narrow("importance >= ?", wanted.min_importance)
    return " AND ".join(clauses), values
