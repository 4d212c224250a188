"""When talk is summarised and read for notes, and in what pieces.

A stretch gets one summary. A batch is the stretches of one project that the background model reads
in one call. Each call sends the notes and the instruction again, so short sessions share one.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby, zip_longest

from tiermem.folder.config import Config
from tiermem.notes import evidence
from tiermem.records import Memory, Scope, SummaryState, project_of
from tiermem.store.tables import Store

Stretch = list[Memory]  # of one session and one local day
Batch = list[Stretch]

SUBSTANCE = 150  # tokens; less than this is not worth a summary unless one is asked for
FOR_NOTES = (
    SummaryState.LIVE,
    SummaryState.ENDED,
    SummaryState.NOW,
)  # the states in which talk is read for notes too
_WORTH_A_CALL = 8  # turns
_SPARE_CALLS = 10  # allowance of calls for small batches; large batches refill it
_SPARE = "notes.spare_calls"  # in `meta`
_MOST_STRETCHES = 12  # in a batch, or their summaries would not fit in one reply


def due(store: Store, config: Config, now: float, *, has_model: bool) -> Iterator[Batch]:
    """The batches that are ready to be summarised and read for notes.

    Messages are ready once their session has ended, gone quiet, or reached the summary threshold. A
    batch with too few turns to be worth an LLM call waits for more, unless a spare call is left or
    it has waited `quiet_minutes`.
    """
    threshold = config["medium_term.summary_threshold"]
    quiet = 60 * config["medium_term.quiet_minutes"]
    finished: list[Stretch] = []
    urgent: set[str] = set()  # ids of the messages that wait no longer
    waiting = store.messages.owed_by_session((*FOR_NOTES, SummaryState.IMPORTED, SummaryState.REDO))
    for agent, user, session, owed, _, tokens, first, last in waiting:
        is_live, is_worth_it = (
            owed in (SummaryState.LIVE, SummaryState.ENDED),
            has_model or tokens >= SUBSTANCE,
        )
        has_stopped = (
            is_live and is_worth_it and (owed == SummaryState.ENDED or now - last >= quiet)
        )
        is_over = has_stopped or owed in (SummaryState.NOW, SummaryState.REDO)
        if is_over or tokens >= threshold or (is_live and is_worth_it and last - first >= quiet):
            messages = store.messages.owed(Scope(agent, user), session, [owed])
            sizes = (threshold, quiet) if is_live else (max(threshold, 4000), math.inf)
            *full, rest = _cut(messages, *sizes)
            finished += [*full, rest] if rest and (is_over or not is_live) else full
            if owed != SummaryState.ENDED or now - last >= quiet or not has_model:
                urgent.add(messages[0].id)
    for group in _by_project(finished):
        is_urgent = any(stretch[0].id in urgent for stretch in group)
        if is_urgent or _turns(group) >= _WORTH_A_CALL or _spare_calls(store) >= 1:
            yield from _packed(group, config)


def backlog(store: Store, config: Config, scope: Scope) -> list[Batch]:
    """All that was imported, or stored while there was no model."""
    unread = sorted(store.messages.unread(scope), key=lambda m: (m.session, m.at, m.seq))
    stretches = [
        stretch
        for _, messages in groupby(unread, lambda m: (m.session, m.owed == SummaryState.NOTHING))
        for stretch in _cut(list(messages), config["medium_term.summary_threshold"])
        if any(message.is_user_written for message in stretch)
    ]
    return [batch for group in _by_project(stretches) for batch in _packed(group, config)]


def calls_for(batch: Batch, config: Config) -> int:
    """One, unless a long stretch has to be read in halves."""
    parts = sum(map(evidence.size, batch)) / _room(config)
    return int(2 ** math.ceil(math.log2(max(parts, 1))))


def _room(config: Config) -> int:
    llm = config.named_llm()
    return llm.part_tokens if llm else 6000


def count_call(store: Store, batch: Batch) -> None:
    left = _spare_calls(store) + _turns(batch) / _WORTH_A_CALL - 1
    store.meta.set(_SPARE, min(max(left, 0), _SPARE_CALLS))


def _spare_calls(store: Store) -> float:
    return float(store.meta.get(_SPARE, _SPARE_CALLS))


def _turns(batch: Batch) -> int:
    return len(evidence.turns(batch))


def _cut(messages: Sequence[Memory], threshold: int, pause: float = math.inf) -> list[Stretch]:
    """Split messages into stretches at the token threshold and at each pause.

    The last stretch is the remainder, and may be empty.
    """
    stretches: list[Stretch] = [[]]
    tokens = 0
    for message, following in zip_longest(messages, messages[1:]):
        stretches[-1].append(message)
        tokens += message.tokens
        is_hooks_prompt = message.role == "user" and str(message.source).endswith(" hook")
        awaits_reply = is_hooks_prompt and (not following or following.role != "user")
        has_paused = following and following.at - message.at >= pause and tokens >= SUBSTANCE
        if (tokens >= threshold or has_paused) and not awaits_reply:
            stretches.append([])
            tokens = 0
    return stretches


def _by_project(stretches: Iterable[Stretch]) -> list[Batch]:
    """Each owner's and project's, oldest first, and cut where the day changes."""
    groups: dict[object, Batch] = {}
    for stretch in sorted(stretches, key=lambda stretch: (stretch[0].at, stretch[0].seq)):
        for _, same in groupby(stretch, lambda message: (message.day, project_of(message.tags))):
            part = list(same)
            key = part[0].scope, project_of(part[0].tags), part[0].owed in FOR_NOTES
            groups.setdefault(key, []).append(part)
    return list(groups.values())


def _packed(stretches: Batch, config: Config) -> Iterator[Batch]:
    """Into batches that fit in one prompt."""
    batch: Batch = []
    for stretch in stretches:
        too_long = sum(map(evidence.size, [*batch, stretch])) > _room(config)
        if batch and (too_long or len(batch) == _MOST_STRETCHES):
            yield batch
            batch = []
        batch.append(stretch)
    yield batch
