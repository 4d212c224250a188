"""One attempt of one node at one input."""

import threading
import time
from collections.abc import Sequence

from tiermem.errors import (
    CutShortError,
    PipelineError,
    RefusedError,
    RejectedError,
    TiermemError,
    TooLongError,
    UnavailableError,
    asked_pause,
)
from tiermem.folder.endpoint import llm_setting
from tiermem.lifecycle.writer import Writer
from tiermem.pipeline.bus import Bus
from tiermem.pipeline.node import FileUpdate, Memories, Run, Updates
from tiermem.pipeline.topology import Spec
from tiermem.store.documents import Document
from tiermem.store.jobs import Job
from tiermem.store.troubles import pause
from tiermem.text import times, tokens
from tiermem.text.secrets import mask

ATTEMPTS = 4
_TIME_LIMIT = 60.0
_MAX_UPDATES = 1000
_MORE_ROOM = 4


class _StaleReadError(Exception):
    """A document that the node read has changed before its commit."""


def budget_left(writer: Writer) -> int:
    day, used = writer.store.meta.get("llm.calls", ["", 0])
    today = times.stamp(writer.clock())[:10]
    return int(writer.config["llm.max_calls_per_day"] - (used if day == today else 0))


def llm_obstacle(writer: Writer) -> str | None:
    """Why the configured LLM is not to be called just now."""
    if not (endpoint := writer.config.llm()):
        return writer.config.llm_awaits()
    if trouble := writer.store.troubles.pausing("llm", llm_setting(endpoint)):
        return trouble.error
    if budget_left(writer) <= 0:
        return "Today's LLM calls are used up; memory.llm.max_calls_per_day sets how many"
    return None


def try_llm(writer: Writer) -> str | None:
    from tiermem.models import llm

    config = writer.config
    if not (endpoint := config.named_llm()):
        return "No LLM is configured"
    problem = llm.problem(endpoint, config["llm.max_tokens"], config.environ)
    with writer.transaction():
        writer.store.troubles.put("llm", None)
        if problem:
            writer.store.troubles.record("llm", problem, llm_setting(endpoint), spare=1)
    return problem


def fail(writer: Writer, spec: Spec, job: Job, error: BaseException) -> None:
    """Retry with back-off, and then park. An LLM that is down is not the job's fault."""
    blameless = isinstance(error, UnavailableError | _StaleReadError)
    park = isinstance(error, PipelineError) or (
        not blameless and job.attempts >= spec.config.get("attempts", ATTEMPTS)
    )
    reason = mask(str(error) if isinstance(error, TiermemError) else repr(error))[:300]
    delay = 0 if isinstance(error, _StaleReadError) else 1 if blameless else pause(job.attempts + 1)
    now = writer.clock()
    with writer.transaction():
        document = writer.store.documents.get(job.document or 0)
        kept = writer.store.jobs.postpone(job, reason, now + delay, counts=not blameless, park=park)
        if document and kept and delay:
            outcome = "parked" if park else "failed"
            writer.store.documents.log(document.scope, now, spec.id, document.path, outcome, reason)


class Attempt:
    def __init__(self, specs: Sequence[Spec], spec: Spec, job: Job) -> None:
        self._specs, self.spec, self.job = specs, spec, job
        self._read: dict[str, list[Document]] = {}
        self.abandoned = False
        self.thread: int | None = None  # while it waits for the LLM
        self._allow(0)

    def abandon(self) -> None:
        """A thread cannot be killed. It is left behind, and its result is never stored."""
        self.abandoned = True
        if self.thread:
            from tiermem.models import programs

            programs.end_call(self.thread)

    def _allow(self, seconds: float) -> None:
        self.deadline = time.monotonic() + self.spec.config.get("time_limit", _TIME_LIMIT) + seconds

    def run(self, writer: Writer, document: Document, memory: Memories) -> None:
        import asyncio  # not at the top: a worker's first search does without it

        self._run = Run(document, memory, writer, writer.clock(), self.read, self.think)
        self._bus = Bus(writer.store, self._specs, self._run.now)
        try:
            node = self.spec.build()
            node.run = self._run
            updates = asyncio.run(node.execute()) or []
            if not self.abandoned:
                self._commit(updates)
        except BaseException as error:  # a plug-in may raise anything, and only its job fails
            if not self.abandoned:
                fail(writer, self.spec, self.job, error)

    def _commit(self, updates: Updates) -> None:
        store, cause, now = self._run.writer.store, self._run.input, self._run.now
        if len(updates) > _MAX_UPDATES:
            raise PipelineError(f"more than {_MAX_UPDATES} updates from one input")
        with self._run.writer.transaction():
            if any(self._bus.read(cause.scope, p) != found for p, found in self._read.items()):
                raise _StaleReadError
            if not store.jobs.finish(self.job):
                return
            store.documents.delete_if_consumed(cause.seq)
            read = [cause, *(document for found in self._read.values() for document in found)]
            sources, paths = [id for document in read for id in document.sources], []
            for update in updates:
                for write in (update(self._run.memory) or []) if callable(update) else [update]:
                    if not isinstance(write, FileUpdate):
                        raise PipelineError("execute() must return FileUpdates and Actions")
                    self._bus.apply(self.spec, cause, write, sources)
                    paths.append(write.path)
            if updates or not cause.path.startswith("messages/"):
                detail = " ".join(paths)[:300]
                store.documents.log(cause.scope, now, self.spec.id, cause.path, "done", detail)

    def read(self, pattern: str) -> list[Document]:
        return self._read.setdefault(pattern, self._bus.read(self._run.input.scope, pattern))

    def think(self, system: str, prompt: str) -> str:
        """Call the LLM. If the reply is cut off, retry once with a higher token limit."""
        room = self._run.writer.config["llm.max_tokens"]
        try:
            return self._ask(system, prompt, room)
        except CutShortError as cut_short:
            try:
                return self._ask(system, prompt, _MORE_ROOM * room)
            except RejectedError:  # the model has no such room
                raise cut_short from None

    def _ask(self, system: str, prompt: str, room: int) -> str:
        from tiermem.models import llm

        writer, troubles = self._run.writer, self._run.writer.store.troubles
        if not self.spec.is_agent:
            raise PipelineError("only an Agent may call the LLM")
        if not (endpoint := writer.config.llm()) or self.abandoned:
            raise UnavailableError(writer.config.llm_awaits() or "No LLM is configured")
        size = (tokens.load() if tokens.is_downloaded() else tokens.estimate)(system + prompt)
        with writer.transaction():
            if obstacle := llm_obstacle(writer):
                raise UnavailableError(obstacle)
            used = writer.config["llm.max_calls_per_day"] - budget_left(writer)
            writer.store.meta.set("llm.calls", [times.stamp(writer.clock())[:10], used + 1])
            calls, sent = writer.store.meta.get("llm.spent", [0, 0])
            writer.store.meta.set("llm.spent", [calls + 1, sent + size])
        self._allow(2 * endpoint.timeout)
        self.thread = threading.get_ident()
        try:
            reply = llm.complete(endpoint, system, prompt, room, writer.config.environ)
        except TooLongError:
            raise
        except (UnavailableError, RefusedError) as error:
            if self.abandoned:
                raise
            # One bad reply says nothing of the next. A few rejections in a row do.
            down = isinstance(error, UnavailableError)
            spare = 0 if down else 2 if isinstance(error, RejectedError) else 10**9
            with writer.transaction():
                setting, kind = llm_setting(endpoint), type(error).__name__
                troubles.record("llm", str(error), setting, spare, kind, asked_pause(error))
            raise
        finally:
            self.thread = None
            self._allow(0)
        if troubles.get("llm"):
            with writer.transaction():
                troubles.put("llm", None)
        return reply
