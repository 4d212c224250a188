"""Cutting a session's unsummarised messages into the stretches that get one summary each."""

from collections.abc import Iterator, Sequence

from tiermem.folder.config import Config
from tiermem.records import Memory, Owed, Scope
from tiermem.store.tables import Store

SUBSTANCE = 150  # tokens; less than this is not worth a summary unless one is asked for


def due(store: Store, config: Config, now: float, *, batched: bool) -> Iterator[list[Memory]]:
    """The stretches to summarise now, in every partition. Each keeps to one local day.

    With `batched`, live talk and what the user has asked for are left to `notes.batching`.
    """
    for messages in _due(store, config, now, batched):
        for day in sorted({message.day for message in messages}):
            yield [message for message in messages if message.day == day]


def _due(store: Store, config: Config, now: float, batched: bool) -> Iterator[list[Memory]]:
    threshold = config["medium_term.summary_threshold"]
    quiet = config["medium_term.quiet_minutes"] * 60
    live = () if batched else (Owed.LIVE, Owed.ENDED)
    automatic, at_once = (*live, Owed.IMPORTED), (Owed.REDO,) if batched else (Owed.REDO, Owed.NOW)
    totals: dict[tuple[Scope, str], int] = {}
    asked: dict[tuple[Scope, str], None] = {}
    paused = set()
    groups = store.messages.owed_by_session((*automatic, *at_once))
    for agent, user, session, owed, _, tokens, first, _ in groups:
        key = (Scope(agent, user), session)
        if owed not in automatic:
            asked[key] = None
            continue
        totals[key] = totals.get(key, 0) + tokens
        if owed in live and tokens >= SUBSTANCE and first <= now - quiet:
            paused.add(key)
    for key in asked:
        yield from _sized(store.messages.owed(*key, at_once), threshold)
    for key, total in totals.items():
        if total >= threshold:
            yield from _sized(store.messages.owed(*key, automatic), threshold)
        elif key in paused:
            yield from _before_pauses(store.messages.owed(*key, live), quiet, now)


def _sized(messages: Sequence[Memory], threshold: int) -> Iterator[list[Memory]]:
    """About equal stretches, none much longer than one prompt should be."""
    total = sum(message.tokens for message in messages)
    size = total / max(1, round(total / max(threshold, 4000)))
    stretch: list[Memory] = []
    used = 0
    for message in messages:
        stretch.append(message)
        used += message.tokens
        if used >= size:
            yield stretch
            stretch, used = [], 0
    if stretch:
        yield stretch


def _before_pauses(messages: Sequence[Memory], quiet: float, now: float) -> Iterator[list[Memory]]:
    """The worker may have been down during a pause, so past pauses count like the present one."""
    stretch: list[Memory] = []
    used = 0
    for message, following in zip(messages, [*(m.at for m in messages[1:]), now], strict=False):
        stretch.append(message)
        used += message.tokens
        if following - message.at >= quiet and used >= SUBSTANCE:
            yield stretch
            stretch, used = [], 0
