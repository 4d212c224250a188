"""Running the nodes: each works through its inputs on a thread of its own."""

import os
import threading
import time
from collections.abc import Callable
from contextlib import suppress

from tiermem.errors import ConfigError, TiermemError, WorkerError
from tiermem.folder.layout import TOPOLOGY
from tiermem.lifecycle.writer import Writer
from tiermem.lifecycle.writers import Writers
from tiermem.pipeline import events, topology
from tiermem.pipeline.attempt import ATTEMPTS, Attempt, fail, llm_obstacle
from tiermem.pipeline.bus import Bus
from tiermem.pipeline.node import Memories
from tiermem.pipeline.topology import Spec
from tiermem.records import Scope
from tiermem.store.jobs import WaitingJob

_POLL_SECONDS = 0.5


class Runner:
    def __init__(
        self, writers: Writers, holder: str, manager_of: Callable[[Scope], Memories]
    ) -> None:
        self._writers, self._holder, self._manager_of = writers, holder, manager_of
        self._loaded: tuple[object, list[Spec]] = (None, [])
        self._running: dict[str, Attempt] = {}
        self._polled = 0.0
        self._forced = False
        self.may_think = False
        self.wake: Callable[[], None] = lambda: None

    def _specs(self, writer: Writer) -> list[Spec]:
        """The enabled nodes."""
        folder = writer.config.folder
        if os.path.exists(folder.file(TOPOLOGY)) and writer.config.has_lost_trust():
            raise ConfigError(f"Background work waits. {writer.config.distrust()}.")
        if (stamp := topology.stamp(folder)) != self._loaded[0]:
            self._loaded = (stamp, [spec for spec in topology.load(folder) if spec.enabled])
        return self._loaded[1]

    def _able(self, writer: Writer) -> dict[str, Spec]:
        """The nodes that could take a job now."""
        blocked = llm_obstacle(writer) or (writer.config.llm() and not self.may_think)
        return {
            spec.id: spec
            for spec in self._specs(writer)
            if not spec.problem and not (spec.thinks and blocked)
        }

    def is_running(self) -> bool:
        return bool(self._running)

    def poll_now(self) -> None:
        self._forced = True

    def step(self) -> bool:
        with self._writers.borrow() as writer:
            specs, store = self._specs(writer), writer.store
            bus = Bus(store, specs, writer.clock())
            busy = events.announce_messages(writer, bus, self._holder)
            forced, self._forced = self._forced, False
            if forced or time.monotonic() - self._polled > _POLL_SECONDS:
                if (
                    events.take_inbox(writer, bus, 0 if forced else 1)
                    or events.cut_stretches(writer, bus)
                    or events.publish_clock_ticks(writer, bus, specs)
                ):
                    self._forced = self._forced or forced
                    return True
                self._polled = time.monotonic()
            self._end_overdue(writer)
            able, known = self._able(writer), {spec.id for spec in specs}
            for node in store.jobs.nodes():
                if node in able and node not in self._running:
                    self._begin(writer, specs, able[node])
                elif (
                    node not in known and not store.db.shared and writer.config.folder.is_trusted()
                ):
                    with writer.transaction():
                        orphaned = [job.seq for job in store.jobs.waiting() if job.node == node]
                        store.documents.drop_jobs(orphaned)
            return busy

    def _begin(self, writer: Writer, specs: list[Spec], spec: Spec) -> None:
        if not writer.store.jobs.has_ready(spec.id, writer.clock()):
            return
        ahead = self._able(writer).keys() & set(spec.config.get("after", ())) - {spec.id}
        if ahead and writer.store.jobs.any_due(list(ahead), writer.clock()):
            return
        jobs = writer.store.jobs.claim(spec.id, self._holder, writer.clock())
        for job in jobs:
            if job.attempts > spec.config.get("attempts", ATTEMPTS) + 4:
                fail(writer, spec, job, WorkerError("the worker exited during every attempt"))
                continue
            self._running[spec.id] = attempt = Attempt(specs, spec, job)
            threading.Thread(target=self._work, args=[attempt], daemon=True).start()

    def _work(self, attempt: Attempt) -> None:
        try:
            with self._writers.borrow() as writer:
                if document := writer.store.documents.get(attempt.job.document or 0):
                    attempt.run(writer, document, self._manager_of(document.scope))
        except (TiermemError, OSError):
            attempt.deadline = 0  # its failure could not be stored; `_end_overdue` tries again
        else:
            if not attempt.abandoned:
                self._running.pop(attempt.spec.id, None)
        self.wake()

    def _end_overdue(self, writer: Writer) -> None:
        for id, attempt in list(self._running.items()):
            if time.monotonic() > attempt.deadline:
                attempt.abandon()
                fail(writer, attempt.spec, attempt.job, WorkerError("it did not finish in time"))
                self._running.pop(id, None)

    def runnable(self, writer: Writer, scope: Scope | None) -> int:
        """How many jobs are running or could run now, and have not failed yet."""
        with suppress(ConfigError):
            able, now, here = self._able(writer), writer.clock(), writer.store.db.place

            def could_run(job: WaitingJob) -> bool:
                held = job.held_until > time.time()
                if job.error and job.attempts > held:  # already failed since the caller asked
                    return False
                ready = job.node in able and not job.parked and job.due <= now
                return held or (ready and job.place in (None, here))

            return sum(map(could_run, writer.store.jobs.waiting(scope)))
        return 0

    def obstacles(self, writer: Writer, scope: Scope) -> list[str]:
        """For each node with work that it cannot do now: how much, and why."""
        found: dict[str, list[str]] = {}
        with suppress(ConfigError):
            specs = {spec.id: spec for spec in self._specs(writer)}
            for job in writer.store.jobs.waiting(scope):
                spec = specs.get(job.node)
                paused = spec and (spec.problem or (spec.thinks and llm_obstacle(writer)))
                if reason := job.error or paused:
                    found.setdefault(job.node, []).append(reason)
        ordered = sorted(found.items(), key=lambda item: item[0] != "summariser")
        return [f"{node} has {len(why)} waiting: {why[0].rstrip('.')}." for node, why in ordered]

    def close(self) -> None:
        deadline = time.monotonic() + 0.5
        while self._running and time.monotonic() < deadline:
            time.sleep(0.01)
        for attempt in list(self._running.values()):
            attempt.abandon()
