"""Which transcript turns to skip on import: those a hook has stored, and those said in a pause.

A hook stores a reply as one message, where a transcript has its blocks. A fork repeats its
parent's turns under another session's name.
"""

from functools import cache, lru_cache
from typing import Literal

from tiermem.folder import projects
from tiermem.folder.pauses import Pause, Pauses
from tiermem.lifecycle import sameness
from tiermem.lifecycle.writer import Writer
from tiermem.records import DAY, EVERY_VERSION, Json, Memory, Scope
from tiermem.text import times
from tiermem.text.transcript_lines import squeezed

_HOOK_DELAY = 3600.0
_SAME_MOMENT = 30.0  # between a prompt in a fork and its hook in the parent


class Recorded:
    def __init__(self, writer: Writer) -> None:
        self._store = writer.store
        self._folder = writer.config.folder
        self._pauses = cache(lambda user: Pauses(self._folder, user).all())
        self._replies = lru_cache(4)(self._read_replies)
        # For the last prompt: its session, the session that it is stored under (the parent, for a
        # fork), and whether a pause covered it.
        self._session = self._home = ""
        self._prompt_paused = False
        self._has_own_turn = False  # after a fork's first own turn, none is from its parent

    def fate(self, turn: Memory, record: Json) -> Literal["paused", "stored"] | None:
        """Call it for each turn in order. `record` is what its reader has made."""
        cwd = record.get("cwd")
        if turn.is_failure:
            end = turn._replace(at=times.parse(record.get("until") or turn.timestamp).timestamp())
            pauses = self._pauses(turn.user)
            return (
                "paused"
                if any(self._covers(p, t, cwd) for p in pauses for t in (turn, end))
                else None
            )
        if self._is_paused(turn, cwd):
            return "paused"
        return "stored" if self._has(turn) else None

    def _is_paused(self, turn: Memory, cwd: str | None) -> bool:
        if turn.session != self._session:
            self._session = self._home = turn.session
            self._has_own_turn = self._prompt_paused = False
        elif turn.role == "user":
            self._prompt_paused = False
        covered = any(self._covers(pause, turn, cwd) for pause in self._pauses(turn.user))
        self._prompt_paused = self._prompt_paused or covered
        return self._prompt_paused

    def _has(self, turn: Memory) -> bool:
        """Whether the turn is already stored, even if its text has been edited since."""
        for stored in sameness.worded_alike(self._store, turn):
            is_hooks, gap = stored.source == f"{turn.source} hook", abs(stored.at - turn.at)
            if stored.session == turn.session:
                is_same = is_hooks and gap <= _HOOK_DELAY
            elif self._has_own_turn:
                is_same = False
            else:
                is_soon = gap <= (_SAME_MOMENT if turn.role == "user" else _HOOK_DELAY)
                is_same = (is_hooks and is_soon) or (stored.source == turn.source and gap == 0)
            if is_same and stored.role == turn.role:
                self._home = stored.session
                return True
        if turn.role != "assistant":
            if not sameness.was_forgotten(self._store, turn):
                self._has_own_turn, self._home = True, turn.session
            return False
        words, replies = squeezed(turn.content), self._replies(turn.scope, self._home)
        return any(-_HOOK_DELAY <= at - turn.at <= DAY and words in text for at, text in replies)

    def _read_replies(self, scope: Scope, session: str) -> list[tuple[float, str]]:
        # The index of sessions has current messages alone, and their chains lead to the rest.
        said = self._store.messages.in_order(scope, session, EVERY_VERSION, 10**6)
        hooked = [m for m in said if m.role == "assistant" and str(m.source).endswith(" hook")]
        versions = self._store.memories.by_chains([message.chain for message in hooked])
        return [(version.at, squeezed(version.content)) for version in versions]

    def _covers(self, pause: Pause, turn: Memory, cwd: str | None) -> bool:
        if not pause.since <= turn.at <= (pause.until or turn.at):
            return False
        is_known = Pauses(self._folder, turn.user).has_covered(turn.session)
        return is_known or pause.covers(projects.at(cwd, mark=False) if cwd else None)
