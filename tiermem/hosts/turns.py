"""What a hook does with a turn, whichever host it comes from."""

import json
import os
import time
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from tiermem.errors import InputError, StoreError
from tiermem.folder import shown as shown_log
from tiermem.folder.layout import Folder
from tiermem.folder.pauses import Pauses
from tiermem.lifecycle.intake import MASKED, UNCLOSED, Intake
from tiermem.manager import MemoryManager
from tiermem.recall.request import RESUME, START, SUBAGENT, Block
from tiermem.records import AUTOMATED, DAY, DEFAULT, Json, derived_id
from tiermem.system import files
from tiermem.system.threads import Task
from tiermem.text.transcript_lines import READERS
from tiermem.text.wrappers import is_automatic

_REMEMBERED_IDS = 300
_LAST_PROMPTS = 20
_NEVER = 1e12
_KEPT_DAYS = 30
_STATE = {
    "since": int | float,  # the time from which the host's conversation shows this session
    "shown": dict,
    "inherited": dict,  # the sessions that it was forked from, each with the span that it shows
    "scheduled": list,
    "prompts": list,  # hashes of the latest prompts, cut too short to confirm a guessed prompt
    "brief_owed": bool,
    "briefed_to": int,  # seq of the store's newest memory when the session got its brief
    "skipped_turn": str,  # the host's id for a turn that began during a pause ("" if it has none)
}
_MASKED = "memory-manager masked a secret in what it stored of this turn."


def field(event: Json, name: str, kind: type = str, default: Any = None) -> Any:
    """Without a default, the field must be there."""
    value = default if event.get(name) is None else event[name]
    if not isinstance(value, kind):
        raise InputError(f"The event has no {name}, or it is not of the usual type.")
    return value


def _mark(prompt: str) -> str:
    return derived_id(prompt.strip()[:1000])[:5]


def _is_after(line: Json, moment: float) -> bool:
    if not moment or "timestamp" not in line:
        return True
    from tiermem.text import times

    return times.parse(line["timestamp"]).timestamp() > moment


class Turns:
    """Records one session's turns, and tracks which memories the host's context already has."""

    def __init__(
        self, host: str, path: str, named_dir: str | None, options: dict[str, str], patience: float
    ) -> None:
        self._host, self._named_dir, self.options = host, named_dir, options
        self._patience = patience
        self.folder = Folder(path)
        self._brief: dict[str, int] = {}
        self.masked: list[str] = []
        self.notices: dict[str, None] = {}  # for the user to be told
        self.is_automated = False  # a program or another agent is doing the asking
        self.loaded: list[str] = []  # the instruction files that the host reads by itself
        self._has_news = False

    def _notify(self, notice: str) -> None:
        if notice == MASKED:
            self.masked.append(_MASKED)
        if notice in (MASKED, UNCLOSED):
            self.notices[_MASKED if notice == MASKED else f"memory-manager: {notice}"] = None

    def open(
        self, session: str, project: str | None = None, *, subagent: str = "", **scope: str
    ) -> None:
        """`project` is the working folder. A `subagent` sees nothing of its session's talk."""
        options: Json = self.options | scope
        self._memory = MemoryManager(self._named_dir, notify=self._notify, **options)
        self._session, self._project = session or DEFAULT, project
        self._path = self._state_path(session)
        self._state = files.read_state(self._path, **_STATE)
        if subagent:
            skipped = {"skipped_turn": self._state.get("skipped_turn"), "since": _NEVER}
            self._path = self._state_path(f"{session} {subagent}")
            self._state = files.read_state(self._path, **_STATE) | skipped
        self._is_subagent = bool(subagent)
        self._is_paused = self._memory.is_paused(project)
        self._pauses = Pauses(self.folder, self._memory.scope.user)

    def _state_path(self, session: str) -> str:
        name = derived_id(self._host, *self._memory.scope, session)
        return self.folder.runtime(os.path.join(shown_log.SESSIONS, name))

    def record(self, role: str, text: str, turn: str | None = None) -> None:
        if role == "user" and self._host == "claude-code":  # its queue may tell of this again
            self._save(prompts=[*self._state.get("prompts", []), _mark(text)][-_LAST_PROMPTS:])
        skipped = self._state.get("skipped_turn")
        goes_on = role != "user" or (bool(turn) and turn == skipped)
        if self._is_paused or (skipped is not None and goes_on):
            self._pauses.note_session(self._session)  # and its reply may repeat the prompt
            return self._save(skipped_turn=turn or "")
        if skipped is not None:
            self._save(skipped_turn=None)
        if role == "user" and derived_id(text.strip()) in self._state.get("scheduled", []):
            return
        given: Json = {
            "project": self._project,
            "source": f"{self._host} hook",
            "patience": self._patience,
            "tags": [AUTOMATED] * self.is_automated,
        }
        self._memory.record_turn(text, role, self._session, turn, **given)

    def may_look_back(self) -> bool:
        """Whether earlier turns may be read, as none of them can have been in a pause."""
        return not self._pauses.has_covered(self._session)

    def record_work(self, lines: Sequence[Json]) -> None:
        """The failed commands in these lines of a transcript, and what the user typed into them."""
        if self._is_paused or self._state.get("skipped_turn") is not None:
            return
        from tiermem.text.work import ToolActivity

        work, resumed = (
            ToolActivity(self._host),
            max((p.until or 0 for p in self._pauses.all()), default=0),
        )
        lines = [line for line in lines if _is_after(line, resumed)]
        typed = [said for line in lines for said in work.read(line)]
        typed += [said for said, _ in work.queued(is_over=False)]
        typed += (said for said in map(READERS[self._host], lines) if said and said.is_mid_turn)
        end = time.monotonic() + self._patience  # for all together, as the reply is still to come

        def given() -> Json:
            left = max(0, end - time.monotonic())
            return {"project": self._project, "source": f"{self._host} hook", "patience": left}

        for said in () if self.is_automated else typed:
            if _mark(said.text) not in self._state.get("prompts", []):
                self._memory.record_turn(said.text, "user", self._session, str(said.id), **given())
        for failed in work.failures():
            self._memory.record_failure(failed.text, self._session, failed.key, **given())

    def failed(self, command: str, output: str) -> str:
        """What worked when a command failed like this before."""
        if self._is_paused or not command.strip() or not output.strip():
            return ""
        shown = [*self._state.get("shown", {})]
        block = self._memory.context_for_failure(command[:2000], output, self._project, shown)
        if block.shown:
            self._remember(block)
        return self._give(block, "failure")

    def expect_scheduled(self, prompts: list[str]) -> None:
        """Register prompts that a timer sends, so that they are not stored as the user's.

        If the last stored message is a newly registered prompt, it is removed.
        """
        known, hashes = self._state.get("scheduled", []), [derived_id(p.strip()) for p in prompts]
        if hashes == known:
            return
        self._save(scheduled=hashes)
        fresh = [
            Intake().turn(p) for p, hash in zip(prompts, hashes, strict=True) if hash not in known
        ]
        last = (
            self._memory.list(1, session=self._session, type=("short", "archive")) if fresh else []
        )
        if last and last[0].role == "user" and [last[0].content] in fresh:
            self._memory.drop_turn(last[0].id)

    def start_over(self, since: float | None = None) -> None:
        """The host's conversation now shows only what is said from this time on."""
        self._save(since=time.time() if since is None else since, shown={}, inherited={})
        for entry in os.scandir(os.path.dirname(self._path)):
            with suppress(OSError):
                if time.time() - entry.stat().st_mtime > _KEPT_DAYS * DAY:
                    os.unlink(entry.path)

    def fork(self, last_reply: float) -> None:
        """Go on from another session. The host does not name it, but tells when it last replied."""
        from tiermem.lifecycle.withheld import Withheld

        self.start_over(since=0)
        Withheld(self.folder, self._memory.scope, self._session).inherit(since=last_reply - 60)
        if any((pause.until or last_reply) > last_reply - DAY for pause in self._pauses.all()):
            self._pauses.note_session(self._session)  # it may show what was said in that pause
        found = self._memory.sessions(3, project=self._project, until=last_reply + 5)
        for parent in (session["name"] for session in found if session["name"] != self._session):
            if os.path.exists(path := self._state_path(parent)):  # it is of this host
                state = files.read_state(path, **_STATE)
                span = {parent: [state.get("since", 0), time.time()]}
                return self._save(**state | {"inherited": state.get("inherited", {}) | span})

    def compacted(self, summary: str) -> None:
        """Store the host's compaction summary, unless it may cover what was said during a pause."""
        if summary.strip() and not self._is_paused and not self._pauses.has_covered(self._session):
            self._memory.record_compaction(summary, self._session, self._project, self._patience)

    def end(self) -> None:
        self._memory.end_session(self._session)

    def new_notes(self) -> Sequence[str]:
        """Lines for the user. If the store is busy, they come with a later turn."""
        with suppress(StoreError):
            return self._memory.new_notes() if self._has_news and not self.is_automated else []
        return []

    def brief(self, *, lasting: bool, occasion: str = START) -> str:
        """`lasting` says that the host keeps a block in its conversation for later turns."""
        if lasting:
            self._save(brief_owed=True)
        if self._is_paused:
            return ""
        block = self._block(None, self._state.get("shown", {}) if lasting else {}, occasion)
        self._brief = block.shown
        if lasting and (occasion != RESUME or "briefed_to" not in self._state):
            self._state["briefed_to"] = block.newest
        self._note(block, lasting)
        return self._give(block, occasion if lasting else "turn")

    def owe_brief_if_none(self) -> None:
        """Send the brief with the next prompt if none was sent, as we may have missed the start."""
        if "briefed_to" not in self._state:
            self._state["brief_owed"] = True

    def answer(self, prompt: str, turn: str | None, *, record: bool, lasting: bool) -> str:
        """The memory block for a prompt, preceded by the brief if the start hook timed out."""
        if self._is_paused:
            self.record("user", prompt, turn)
            return ""
        recalling = Task(lambda: self._matches(prompt))
        if record:
            # Normally stored after the search, so the prompt's own words do not affect the ranking.
            recalling.wait(self._patience)
            self.record("user", prompt, turn)
        block = recalling.result()
        self._note(block, lasting)
        return self._give(block, "prompt")

    def _give(self, block: Block, occasion: str) -> str:
        if block.shown:
            occasion = SUBAGENT if self._is_subagent and occasion == START else occasion
            entry = {"at": time.time(), "occasion": occasion, "keys": block.shown}
            shown_log.note(self.folder, self._memory.scope, self._session, entry)
        return block.text

    def _matches(self, prompt: str) -> Block:
        shown = self._state.get("shown", {}) | self._brief
        blocks = [self._block(None, shown)] if self._state.get("brief_owed") else []
        for brief in blocks:
            shown |= brief.shown
            self._state["briefed_to"] = brief.newest
        # Secrets are masked later, by Selection, which spares this process their patterns.
        if (query := Intake(keep_secrets=True).query(prompt)) and not is_automatic(query):
            blocks.append(self._block(query, shown))
        text = "\n".join(block.text for block in blocks if block.text)
        return Block(text, 0, {id: key for block in blocks for id, key in block.shown.items()})

    def _block(self, query: str | None, shown: dict[str, int], occasion: str = START) -> Block:
        known = self._state.get("since", 0), shown, self._state.get("inherited")
        state: Json = {"occasion": occasion, "briefed_to": self._state.get("briefed_to")}
        state |= {"occasion": SUBAGENT} if self._is_subagent else {}
        state["loaded"] = self.loaded
        block = self._memory.context_for_host(query, self._session, self._project, *known, **state)
        self._has_news |= block.has_news
        return block

    def _note(self, block: Block, lasting: bool) -> None:
        if lasting and (block.shown or self._state.get("brief_owed")):
            self._remember(block, brief_owed=False)

    def _remember(self, block: Block, **changes: Any) -> None:
        shown = [*(self._state.get("shown", {}) | block.shown).items()]
        self._save(shown=dict(shown[-_REMEMBERED_IDS:]), **changes)

    def _save(self, **changes: Any) -> None:
        self._state.update(changes)
        self.folder.make(os.path.dirname(self._path))
        files.write_text(self._path, json.dumps(self._state), durable=False)
