"""The brief: what the model must know when a session starts, and could not find by matching."""

from collections.abc import Callable
from datetime import timedelta

from tiermem import lexicon
from tiermem.notes.lessons import for_brief
from tiermem.recall import dating, profile, render
from tiermem.recall.render import Draft, Group, note_line
from tiermem.records import DAY, NOTE_KINDS, Filter, Memory, Scope, project_tags
from tiermem.store.tables import Store
from tiermem.text import times

BUDGET = 1500  # tokens
_SAVING = 440  # tokens cut from the budget for users who start a new session every few turns
_READ = 300  # memories of each label
_LONGEST = 600  # bytes; a longer fact is found by search
_LATELY = 30 * DAY
_AHEAD = 45  # days of plans


class Brief:
    def __init__(
        self,
        store: Store,
        scope: Scope,
        wanted: Filter,
        now: float,
        is_new: Callable[[Memory], bool],
    ) -> None:
        self._store, self._scope, self._wanted, self._now = store, scope, wanted, now
        self._is_new = is_new
        self._long = wanted._replace(types=tuple({"long"} & set(wanted.types)))

    def core(self) -> list[Memory]:
        wanted = self._wanted._replace(types=("core",), labels=profile.LABELS)
        return profile.current(self._store, self._scope, wanted, 500)

    def fill(self, draft: Draft, room: float, threads: list[Group] | None) -> None:
        """A subagent has no `threads`, and gets just the rules and the lessons."""
        rules, lessons = self._held("rule"), sorted(self._held("lesson"), key=_weight)
        lessons = for_brief(self._store, self._scope, self._wanted, lessons, self._now)
        rules.sort(key=_caution, reverse=True)
        if threads is None:
            for memories, share in ((rules, 0.7), (lessons, 1), (rules, 1)):
                draft.take(self._groups(memories), share * room)
            return
        safety, upcoming = self._held("safety"), self._upcoming()
        plans = [plan for plan in self._held("plan") if not plan.about_from]
        facts = sorted([*self._held("fact"), *plans], key=_weight)
        held = [*safety, *rules, *facts, *lessons]
        # Each part with the share of the room that it gets first. Then each takes what is left,
        # but for the lessons: few tasks need any one of them, and a failure brings it up.
        parts = [
            (self._groups([*safety, *filter(_caution, rules)]), 0.4),
            (threads, 0.2),
            (self._groups(upcoming, render.UPCOMING), 0.15),
            (self._groups(rules), 0.35),
            (self._groups(facts), 0.25),
            (self._groups(self._medium_notes(), render.NOTES), 0.05),
            (self._groups(lessons), 0.15),
        ]
        room -= _SAVING * (room > BUDGET - _SAVING and self._has_short_sessions())
        end = draft.used + room - draft.cost(render.left_out(10**6))
        for groups, share in parts:
            draft.take(groups, min(share * max(room, BUDGET / 2), end - draft.used))
        for groups, _ in parts[:-1]:
            draft.take(groups, end - draft.used)
        left_out = sum(self._is_new(memory) and not draft.has(memory) for memory in held)
        if left_out and draft.lines:
            total = self._store.memories.count(self._scope, self._labelled(*profile.LABELS))
            draft.add_remark(render.left_out(left_out + (total - len(held)) * (total > _READ)))

    def _has_short_sessions(self) -> bool:
        prompts = self._wanted._replace(role="user", types=(), since=self._now - _LATELY)
        latest = self._store.memories.find(self._scope, prompts, 24)
        return len({prompt.session for prompt in latest}) >= 8

    def _labelled(self, *labels: str) -> Filter:
        return self._long._replace(labels=labels)

    def _held(self, label: str) -> list[Memory]:
        """The current long-term memories with this label, except plans and events that are over.

        A fact whose `kind` is one of NOTE_KINDS was explicitly written as a note, so it is never
        treated as an event.
        """
        found = profile.current(self._store, self._scope, self._labelled(label), _READ)
        return [
            dating.resolved(memory, times.local(self._now).date())
            for memory in found
            if not (label == "plan" or (label == "fact" and memory.kind not in NOTE_KINDS))
            or not profile.has_passed(memory, self._now)
        ]

    def _upcoming(self) -> list[Memory]:
        today = times.local(self._now).date()
        days = (today.isoformat(), (today + timedelta(_AHEAD)).isoformat())
        wanted = self._labelled("plan", "fact")._replace(about=days)
        found = dating.about(self._store, self._scope, wanted, _READ) if wanted.types else []
        return [memory for memory in found if memory.label == "plan" or render.due(memory)]

    def _medium_notes(self) -> list[Memory]:
        wanted = self._wanted._replace(types=tuple({"medium"} & set(self._wanted.types)))
        # Reading them by time would go through all the messages in between.
        seqs = self._store.memories.seqs(self._scope, wanted) if wanted.types else []
        found = self._store.memories.by_seqs(sorted(seqs)[-30:])[::-1]
        return [memory for memory in found if memory.kind != "summary" and not memory.role][:3]

    def _groups(self, memories: list[Memory], heading: str | None = None) -> list[Group]:
        return [
            [note_line(memory, self._scope, memory.content, heading)]
            for memory in memories
            if self._is_new(memory) and len(memory.content.encode()) <= _LONGEST
        ]


def _caution(rule: Memory) -> int:
    """Sort key: one point each if the rule mentions a prohibition, a danger or an illness."""
    return sum(lexicon.has(cue, rule.content[:300]) for cue in ("prohibition", "danger", "illness"))


def _weight(memory: Memory) -> tuple[float, bool, float]:
    """Sort key: highest importance first, then global before project notes, then newest.

    Importance is higher for what the user repeated or added on purpose.
    """
    return -memory.importance, bool(project_tags(memory.tags)), -memory.stated_at
