"""The brief: what the model must know when a session starts, and could not find by matching."""

from collections.abc import Callable, Iterator, Sequence
from datetime import timedelta

from tiermem.recall import block
from tiermem.recall.block import Block, Group, Line
from tiermem.recall.currency import Later, successors
from tiermem.recall.passages import gist, shortened
from tiermem.records import ASIDES, COMPACTION, DAY, STATEMENT, Filter, Memory, Scope
from tiermem.store.tables import Store
from tiermem.text import cues, times
from tiermem.text.prose import is_denial, is_filler, prose_sentences

BUDGET = 800
# The tokens that each part gets first. Then each in turn takes of what is left.
_SHARES = {
    block.RULES: 270,
    block.LAST: 170,
    block.UPCOMING: 90,
    block.PERSON: 170,
    block.WORK: 110,
}
_SHARES |= {block.OPEN: 40, block.NOTES: 50}
_READ = 40  # of each sort
_LONGEST = 600  # bytes; a longer fact is found by search
_LIKELY = 0.6
_AHEAD, _OPEN_DAYS = 45, 14


class Brief:
    def __init__(
        self,
        store: Store,
        scope: Scope,
        wanted: Filter,
        now: float,
        unseen: Callable[[Memory], bool],
    ) -> None:
        self._store, self._scope, self._wanted, self._now = store, scope, wanted, now
        self._unseen, self._today = unseen, times.local(now).date()

    def core(self) -> list[Memory]:
        """Less what has given way, for a while, to another."""
        memories = self._store.memories  # not `find`, which would go through all in order of time
        seqs = memories.seqs(self._scope, self._wanted._replace(types=("core",)))
        found = memories.by_seqs(seqs)[::-1][:500]
        passing = (memory.seq for memory in found if memory.expires)
        resting = {seq for later in passing for seq in self._store.changes.given_way_to(later)}
        return [memory for memory in found if memory.seq not in resting]

    def fill(self, made: Block, room: float, session: str, since: float | None) -> None:
        """`since` is the time from which the model sees `session` for itself."""
        parts = {
            block.RULES: self._standing(block.RULES, self._labelled("rule")),
            block.UPCOMING: self._standing(block.UPCOMING, self._upcoming()),
            block.PERSON: self._standing(block.PERSON, self._personal()),
            block.WORK: self._standing(block.WORK, self._labelled("project", "decision")),
            block.OPEN: self._standing(block.OPEN, self._labelled("task", days=_OPEN_DAYS)),
            block.NOTES: list(self._notes()),
            block.ASIDE: self._standing(block.ASIDE, self._asides()),
            block.LAST: list(self._last_session(session, since)),
        }
        end, scale = made.used + room, min(1, room / sum(_SHARES.values()))
        for heading, share in _SHARES.items():
            made.take(parts[heading], min(share * max(scale, 0.8), end - made.used))
        for groups in parts.values():
            made.take([group for group in groups if not made.has(group[0].memory)], end - made.used)

    def _labelled(self, *labels: str, days: float | None = None) -> list[Memory]:
        """Matters of safety first, then what the user has set down on purpose, then the surest."""
        if "long" not in self._wanted.types:
            return []
        since = None if days is None else self._now - days * DAY
        wanted = self._wanted._replace(types=("long",), labels=labels, since=since)
        found = self._store.memories.weightiest(self._scope, wanted, _READ)

        today = self._today.isoformat()
        found = [m for m in found if _outlasts_its_day(m) or not _has_passed(m, today)]

        def weight(memory: Memory) -> float:
            age = max(0, self._now - memory.stated_at) / DAY
            return (
                memory.importance
                + 0.1 * cues.has("safety", memory.content[:300])
                + 0.01 / (1 + age / 14)
            )

        return sorted(found, key=weight, reverse=True)

    def _personal(self) -> list[Memory]:
        """With the plans that name no day, such as a weekly class."""
        found = self._labelled("person", "preference", "plan")
        return [m for m in found if m.label != "plan" or not m.about_from or _outlasts_its_day(m)]

    def _asides(self) -> list[Memory]:
        """Messages that may last, for the room that is left: the likelier first, then the later."""
        talk = tuple({"short", "archive"} & set(self._wanted.types))
        filters = [self._wanted._replace(types=talk, labels=(label,)) for label in ASIDES if talk]
        return [
            m
            for wanted in filters
            for m in self._store.memories.weightiest(self._scope, wanted, 15)
        ]

    def _upcoming(self) -> list[Memory]:
        days = (self._today.isoformat(), (self._today + timedelta(_AHEAD)).isoformat())
        found = self._store.memories.about(self._scope, self._wanted._replace(about=days), _READ)
        plans = [m for m in found if m.label not in (None, "rule") and m.type != "core"]
        return sorted(plans, key=lambda memory: memory.about_from or "")

    def _standing(self, heading: str, memories: Sequence[Memory]) -> list[Group]:
        """What has surely been replaced gives its place to that. In doubt, both are shown."""
        memories = [m for m in memories if self._unseen(m) and len(m.content.encode()) <= _LONGEST]
        later = successors(self._store, self._scope, self._wanted, memories)
        groups = []
        for memory in memories:
            chain = later.get(memory.seq, [])
            is_replaced = bool(chain) and chain[0].is_certain and memory.source == STATEMENT
            # Another agent's note is no wish of the user's.
            is_foreign = heading == block.RULES and memory.agent != self._scope.agent
            title = block.WORK if is_foreign else heading
            shown = [] if is_replaced else [(title, memory)]
            shown += [(_heading_of(step, title), step.memory) for step in chain]
            groups.append([Line(h, m, shortened(m.content, _LONGEST), due(m)) for h, m in shown])
        return list(groups)

    def _notes(self) -> Iterator[Group]:
        if "medium" in self._wanted.types:
            found = self._store.memories.find(
                self._scope, self._wanted._replace(types=("medium",)), 30
            )
            notes = [m for m in found if m.kind != "summary" and not m.role and self._unseen(m)]
            yield from self._standing(block.NOTES, notes[:3])

    def _last_session(self, session: str, since: float | None) -> Iterator[Group]:
        """Its end first, then what it set out to do. A summary is used if there is one."""
        store, wanted = self._store, self._wanted
        talk = wanted._replace(types=tuple({"short", "archive"} & set(wanted.types)), shared=False)
        # After a compaction it is this session that has stopped.
        last = store.messages.latest(self._scope, talk, session, since)
        if not last:
            return
        heading = block.COMPACTED if last.session == session else block.LAST
        said = store.messages.ending(self._scope, talk._replace(session=last.session), 60)
        said = [m for m in said if self._unseen(m) and not is_filler(m.content)]
        own = wanted._replace(
            session=last.session, kind="summary", shared=False, since=last.at - DAY
        )
        for summary in store.memories.find(self._scope, own, 1):
            if summary.metadata.get("method") != "extractive":
                size = 560 if summary.metadata.get("method") == COMPACTION else 380
                yield [Line(heading, summary, _ending(summary.content, size))]
        prompts = [message for message in said if message.role == "user"]
        replies = [m for m in said if m.role == "assistant" and not is_denial(m.content)]
        opening = [message for message in prompts if message.day == last.day][:1]
        chosen = [*prompts[-1:], *replies[-1:], *opening, *prompts[-3:-1][::-1], *replies[-2:-1]]
        later = successors(store, self._scope, wanted, chosen)
        for message in chosen:
            text = _ending(message.content, 220) if message.role != "user" else gist(message, 200)
            following = [step.memory for step in later.get(message.seq, [])]
            yield [
                Line(heading, message, text, due(message)),
                *(Line(heading, m, gist(m, 300)) for m in following),
            ]


def _has_passed(memory: Memory, today: str) -> bool:
    """Whether it was about a day ahead, which is now over."""
    return memory.day < (memory.about_until or "") <= today


def _outlasts_its_day(memory: Memory) -> bool:
    return memory.label == "rule" or cues.has("safety", memory.content[:300])


def _heading_of(step: Later, earlier: str) -> str:
    """What only may have changed a wish is not to be followed as one."""
    is_wish = step.memory.label == "rule" or step.chance >= _LIKELY
    return block.ASIDE if earlier == block.RULES and not is_wish else earlier


def due(memory: Memory) -> str:
    """For "next Friday", which the model would count from the wrong day."""
    is_ahead = memory.about_from and memory.about_from > memory.day
    return f"for {memory.about_from}" if is_ahead and memory.label != "rule" else ""


def _ending(text: str, size: int) -> str:
    """Its first sentence, which tells what was done, and what it says is open; then its last."""
    said = prose_sentences(text[:2000] + "\n" + text[2000:][-4000:])
    numbers = range(len(said))
    kept: list[int] = []
    for number in [
        *numbers[:1],
        *(n for n in numbers[::-1] if cues.has("open", said[n])),
        *numbers[::-1],
    ]:
        if number not in kept and len(" ".join(said[n] for n in [*kept, number]).encode()) <= size:
            kept.append(number)
    return " ".join(said[number] for number in sorted(kept)) or shortened(" ".join(said), size)
