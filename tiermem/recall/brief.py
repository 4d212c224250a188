"""The brief: what the model must know when a session starts, and could not find by matching."""

from collections.abc import Callable, Iterator
from datetime import timedelta

from tiermem import lexicon
from tiermem.lifecycle.intake import Intake
from tiermem.notes.typed import own_words
from tiermem.recall import profile, render
from tiermem.recall.passages import ending, gist
from tiermem.recall.render import Draft, Group, Line, note_line
from tiermem.recall.replacements import successors
from tiermem.records import COMPACTION, DAY, NOTE_KINDS, Filter, Memory, Scope, project_tags
from tiermem.store.tables import Store
from tiermem.text import times
from tiermem.text.prose import is_denial, is_filler, shortened

BUDGET = 1500  # tokens
_SAVING = 400  # tokens less for someone who starts a new session every few turns
_READ = 300  # memories of each label
_LONGEST = 600  # bytes; a longer fact is found by search
_AHEAD = 45  # days of plans
_RECENT = 30 * DAY  # within which a session's last words are still worth quoting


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

    def fill(self, draft: Draft, room: float, session: str, since: float | None) -> None:
        """`since` is the time from which the model sees `session` for itself."""
        rules, safety = self._held("rule"), self._held("safety")
        rules.sort(key=_caution, reverse=True)
        plans = [plan for plan in self._held("plan") if not plan.about_from]
        facts = sorted([*self._held("fact"), *plans], key=_weight)
        lessons = sorted(self._held("lesson"), key=_weight)
        held = [*safety, *rules, *facts, *lessons]
        # Each part with the share of the room that it gets first. Then each takes what is left,
        # but for the lessons: few tasks need any one of them, and its prompt brings it up.
        parts = [
            (self._groups([*safety, *filter(_caution, rules)]), 0.4),
            (list(self._last_session(session, since)), 0.2),
            (self._groups(self._upcoming(), render.UPCOMING), 0.15),
            (self._groups(rules), 0.35),
            (self._groups(facts), 0.25),
            (self._groups(self._medium_notes(), render.NOTES), 0.05),
            (self._groups(lessons), 0.1),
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
        latest = self._store.memories.find(self._scope, self._wanted._replace(role="user"), 24)
        return len({prompt.session for prompt in latest}) >= 8

    def _labelled(self, *labels: str) -> Filter:
        return self._long._replace(labels=labels)

    def _held(self, label: str) -> list[Memory]:
        """Without an event that is over. A note that its writer has called a fact is none."""
        found = profile.current(self._store, self._scope, self._labelled(label), _READ)
        return [
            memory
            for memory in found
            if not (label == "plan" or (label == "fact" and memory.kind not in NOTE_KINDS))
            or not profile.has_passed(memory, self._now)
        ]

    def _upcoming(self) -> list[Memory]:
        today = times.local(self._now).date()
        days = (today.isoformat(), (today + timedelta(_AHEAD)).isoformat())
        wanted = self._labelled("plan", "fact")._replace(about=days)
        found = self._store.memories.about(self._scope, wanted, _READ) if wanted.types else []
        return [memory for memory in found if memory.label == "plan" or render.due(memory)]

    def _medium_notes(self) -> list[Memory]:
        wanted = self._wanted._replace(types=tuple({"medium"} & set(self._wanted.types)))
        found = self._store.memories.find(self._scope, wanted, 30) if wanted.types else []
        return [memory for memory in found if memory.kind != "summary" and not memory.role][:3]

    def _groups(self, memories: list[Memory], heading: str | None = None) -> list[Group]:
        return [
            [note_line(memory, self._scope, memory.content, heading)]
            for memory in memories
            if self._is_new(memory) and len(memory.content.encode()) <= _LONGEST
        ]

    def _last_session(self, session: str, since: float | None) -> Iterator[Group]:
        """Its summary with what is open, its last exchange, and what it set out to do."""
        store, scope, wanted = self._store, self._scope, self._wanted
        talk = wanted._replace(types=tuple({"short", "archive"} & set(wanted.types)), shared=False)
        # After a compaction it is this session that has stopped.
        if not (last := store.messages.latest(scope, talk, session, since)):
            return
        heading = render.COMPACTED if last.session == session else render.LAST
        own = wanted._replace(session=last.session, kind="summary", shared=False)
        summaries = [
            summary
            for summary in store.memories.find(scope, own._replace(since=last.at - DAY), 1)
            if summary.metadata.get("method") != "extractive"
        ]
        for summary in summaries:
            text = ending(summary.content, 560 if summary.metadata["method"] == COMPACTION else 300)
            if still_open := summary.metadata.get("open"):
                text += f" Open: {shortened(str(still_open), 200)}"
            yield [Line(heading, summary, text)]
        said = store.messages.ending(scope, talk._replace(session=last.session), 60)
        is_recent = last.session == session or self._now - last.at < _RECENT
        said = [message for message in said if is_recent and self._is_new(message)]
        prompts = [m for m in said if m.role == "user" and not is_filler(m.content)]
        replies = [m for m in said if m.role == "assistant" and not is_denial(m.content)]
        is_summarised = any(last.id in summary.sources for summary in summaries)
        is_long = len(prompts) > 2
        groups = (
            [[prompts[-1], *replies[-1:]]] if prompts and (is_long or not is_summarised) else []
        )
        if is_long and not is_summarised:
            opening = [prompt for prompt in prompts if prompt.day == last.day][:1]
            groups += ([prompt] for prompt in [*opening, *prompts[-2:-1]])
        later = successors(store, scope, wanted, [message for group in groups for message in group])
        for group in groups:
            notes = [note for message in group for note in later.get(message.seq, [])]
            lines = [Line(heading, m, _last_words(m), render.due(m)) for m in group]
            yield lines + [note_line(note, scope, gist(note, 300)) for note in notes]


def _last_words(message: Memory) -> str:
    text = Intake().text(message.content, message.role)
    if message.role != "user":
        return ending(text, 200)
    typed = " ".join(own_words(text).split())
    return shortened(typed, 200) or (text and gist(message._replace(content=text), 80))


def _caution(rule: Memory) -> int:
    """A prohibition comes first, and of those one on a matter of safety."""
    return sum(lexicon.has(cue, rule.content[:300]) for cue in ("prohibition", "danger", "illness"))


def _weight(memory: Memory) -> tuple[float, bool, float]:
    """What was repeated or added on purpose first, then what is about the person, the latest."""
    return -memory.importance, bool(project_tags(memory.tags)), -memory.stated_at
