"""From fields whose text has been through the intake to a checked memory."""

import re
from collections.abc import Mapping
from typing import Any

from tiermem.errors import InputError
from tiermem.lifecycle import fields
from tiermem.lifecycle.retention import first_stability
from tiermem.records import (
    DEFAULT,
    FACT_TIERS,
    MESSAGE_TIERS,
    PRIVACIES,
    STATES,
    TIERS,
    Memory,
    Scope,
    new_id,
)
from tiermem.text import times, tokens

IMPORTANCE = {"short": 0.3, "archive": 0.3, "medium": 0.6, "long": 0.8, "core": 1.0}
_FAR_FUTURE = 1e12


def tier_for(importance: float) -> str:
    if importance >= 1:
        return "core"
    return "long" if importance > 0.7 else "medium" if importance > 0.5 else "short"


def is_id(value: object) -> bool:
    return isinstance(value, str) and re.fullmatch("[0-9a-f]{16}", value) is not None


def expiry(given: object, now: float) -> float | None:
    return None if given is None or str(given).lower() == "never" else times.ahead(given, now)


def build(record: Mapping[str, Any], scope: Scope, now: float) -> Memory:
    """Only `content` is required. A missing, null or blank field takes its default."""
    content = fields.text(record.get("content"))
    given = {key: value for key, value in record.items() if value is not None and value != ""}

    def read(field: str, check: Any, default: Any = None, *limits: Any) -> Any:
        return check(given[field], field, *limits) if field in given else default

    importance = read("importance", fields.number)
    tier = read("type", fields.choice, tier_for(importance or 0), TIERS)
    importance = IMPORTANCE[tier] if importance is None else importance
    moment = times.parse(given["timestamp"]) if "timestamp" in given else times.local(int(now))
    at = moment.timestamp()
    demoted = int(read("demoted", fields.number, 0))
    role = read("role", fields.name, "user" if tier in MESSAGE_TIERS and not demoted else None)
    shared_with = read("shared_with", fields.names, ())
    privacy = read("privacy", fields.choice, "restricted" if shared_with else "private", PRIVACIES)
    state = read("state", fields.choice, "active", STATES)
    kind = read("kind", fields.name, "semantic" if tier in FACT_TIERS else "episodic").lower()
    id = given.get("id") or new_id()
    if not is_id(id) or not is_id(given.get("chain", id)):
        raise InputError("id and chain must be 16 hexadecimal digits.")

    def time(field: str, default: float | None = None) -> Any:
        return read(field, fields.number, default, -_FAR_FUTURE, _FAR_FUTURE)

    return Memory(
        id=id,
        content=content,
        type=tier,
        role=role and role.lower(),
        speaker=read("speaker", fields.name),
        session=read("session", fields.name, DEFAULT),
        agent=scope.agent,
        user=scope.user,
        timestamp=moment.isoformat(),
        tags=read("tags", fields.names, ()),
        source=read("source", fields.text),
        metadata=read("metadata", fields.mapping, {}),
        kind=kind,
        importance=importance,
        access_count=int(read("access_count", fields.number, 0, 0, 1e9)),
        privacy=privacy,
        shared_with=() if privacy == "private" else shared_with,
        entities=read("entities", fields.names, ()),
        emotions=fields.emotions(given["emotions"]) if given.get("emotions") else None,
        sources=read("sources", fields.names, (), 100_000),
        state=state,
        chain=given.get("chain", id),
        valid_from=time("valid_from", at if "timestamp" in given else now),
        valid_until=time("valid_until", expiry(given.get("expires"), now)),
        stated_at=time("stated_at", at if "timestamp" in given else now),
        stability=read("stability", fields.number, first_stability(importance), 0.01, 1e6),
        recalled_at=time("recalled_at"),
        seen_at=time("seen_at"),
        rehearsals=int(read("rehearsals", fields.number, 0, 0, 1e9)),
        demoted=demoted,
        changed_at=time("changed_at"),
        at=at,
        day=times.local(at).date().isoformat(),
        tokens=tokens.estimate(content),
        windowed=int(tier == "short" and state == "active"),
    )


def with_text(memory: Memory, content: str) -> Memory:
    """Without what was worked out from its old text."""
    if content == memory.content:
        return memory
    size = tokens.estimate(content)
    return memory._replace(
        content=content, tokens=size, counted=0, about_from=None, about_until=None
    )
