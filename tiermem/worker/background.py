"""The worker's loops: vectors, reading, the index, concepts, the pipeline and the store's files."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from tiermem.errors import StoreError, TiermemError
from tiermem.index.search import VectorSearch
from tiermem.lifecycle.refreshing import refresh_all, store_waiting_turns
from tiermem.notes import reading
from tiermem.pipeline.node import Memories
from tiermem.pipeline.runner import Runner
from tiermem.records import Scope
from tiermem.store.database import WRITE_WAIT
from tiermem.store.jobs import HOLD_SECONDS
from tiermem.worker import extracting
from tiermem.worker.counting import TokenCounter
from tiermem.worker.embedding import Embedding
from tiermem.worker.shared import Loop, Shared

_HEAD_START = 3.0  # seconds; loading ChromaDB or the taggers would slow the first search
_REWRITE_DELAY = 3.0  # lets one rewrite serve a run of forgets


class Background:
    def __init__(
        self,
        shared: Shared,
        manager_of: Callable[[Scope], Memories],
        *,
        resident: bool,
        locked: bool,
    ) -> None:
        """Without the folder's worker lock (`locked`) it leaves ChromaDB alone."""
        self.shared, self.resident, self.locked = shared, resident, locked
        self.vector_search = VectorSearch()
        self.counter, self.embedding = TokenCounter(shared), Embedding(shared)
        self.runner = Runner(shared.writers, shared.holder, manager_of)
        self.vectors = Loop(shared, "worker", self.embedding.step)
        self.reading = Loop(shared, "reading", self._read)
        self.index = Loop(shared, "index", self._follow)
        self.concepts = Loop(shared, "concepts", self._extract)
        self.pipeline = Loop(shared, "pipeline", self._upkeep)
        self.tidying = Loop(shared, "erasure", self._tidy)
        self.loops = (
            self.vectors,
            self.reading,
            self.index,
            self.concepts,
            self.pipeline,
            self.tidying,
        )
        self._erasure: tuple[str | None, float] = (None, 0.0)  # the latest, and when it was seen
        self.runner.wake = self.pipeline.wake
        self.runner.may_think = resident  # in-process, only `sync` and `summary` wait for an LLM
        self.returned: dict[int, object] = {}  # which `summary` call has returned each summary
        self._waiters: list[None] = []
        self._readers: list[None] = []
        self._closing = False
        self._started = self._renewed = time.monotonic()

    def start(self) -> None:
        if self.locked:  # any job still claimed here was claimed by a worker that died
            with suppress(StoreError):
                self.shared.release(self.shared.holders, wait=2)
        for loop in self.loops:
            loop.start()

    @contextmanager
    def hurrying(self) -> Iterator[None]:
        """While a caller waits, nothing is put off."""
        self._waiters.append(None)
        try:
            yield
        finally:
            self._waiters.pop()

    @contextmanager
    def yielding(self) -> Iterator[None]:
        """Hold back slow background work while a search runs.

        A non-resident engine first waits briefly for the pipeline.
        """
        if not self.resident and not self._waiters and not self._readers:
            drained = self.pipeline.drained()
            self.shared.wait_for(lambda: drained() and not self.runner.is_running(), 1)
        if (
            self.shared.writers.config["storage.backend"] == "postgres"
            and not self.vector_search.last
        ):
            self.shared.wait_for(self.index.drained(), 2)  # or all vectors would be fetched
        self._readers.append(None)
        try:
            yield
        finally:
            self._readers.pop()

    def _is_early(self) -> bool:
        is_young = time.monotonic() - self._started < _HEAD_START
        return not self._waiters and bool(is_young or self._readers or not self.resident)

    def _read(self) -> bool:
        with self.shared.writer() as writer:
            if has_read := reading.step(writer):
                self.vectors.wake()
            return has_read

    def _extract(self) -> bool:
        return not self._is_early() and extracting.step(self.shared)

    def _follow(self) -> bool:
        with self.shared.writer() as writer:
            store, hurry = writer.store, bool(self._waiters)
            if not store.db.shared and self._is_early() and not self._closing:
                if self.resident and writer.config["long_term.enabled"]:  # for the first search
                    self.vector_search.exact(store, store.meta.get("generation", "")).catch_up(
                        store
                    )
                return False
            if not self.locked and not store.db.shared:
                return False
            return self.vector_search.step(
                store, writer.config, hurry=hurry, eager=self.resident or hurry
            )

    def _tidy(self) -> bool:
        """Store queued turns, checkpoint memory.db, and rewrite it after an erasure."""
        with self.shared.writer() as writer:
            db, meta = writer.store.db, writer.store.meta
            store_waiting_turns(writer)
            db.checkpoint()
            if (erasure := meta.get("erasure")) == meta.get("rewritten") or db.shared:
                return False
            if erasure != self._erasure[0]:
                self._erasure = (erasure, time.monotonic())
            if time.monotonic() - self._erasure[1] < _REWRITE_DELAY and not self._waiters:
                return False
            with db.folder_lock(WRITE_WAIT):
                db.rewrite()
                if not db.clear_log():
                    raise StoreError(
                        "Another process is reading the store, so erased text may be in its log."
                    )
                with db.transaction():
                    meta.set("rewritten", erasure)
            return False

    def _upkeep(self) -> bool:
        if self.resident and self._readers and time.monotonic() - self._started < _HEAD_START:
            return False
        if time.monotonic() - self._renewed > HOLD_SECONDS / 5:
            with self.shared.writer() as writer:
                if writer.store.jobs.is_held(self.shared.holder):
                    with writer.transaction():
                        writer.store.jobs.renew(self.shared.holder)
                if writer.store.db.shared:  # another host may have changed or erased what they show
                    refresh_all(writer)
            self._renewed = time.monotonic()
        return self.counter.step() or self.runner.step()

    def close(self) -> None:
        self._closing = not self.resident
        if self._closing:  # leave the index whole if that is quick
            self.shared.wait_for(self.index.drained(), 3)
        self.pipeline.stop(2)
        self.runner.close()
        self.reading.stop(2)
        self.concepts.stop(2)
        self.tidying.stop(2)
        self.vectors.stop(0 if self.embedding.download else 5)
        if self.index.stop(5):
            self.vector_search.close()
        with suppress(TiermemError):
            self.shared.release(self.shared.holder, wait=2)
