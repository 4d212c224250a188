"""The worker's loops: vectors, the vector index, concepts, the pipeline and the store's files."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING

from tiermem.errors import StoreError, TiermemError
from tiermem.index.follower import Follower
from tiermem.lifecycle.refreshing import refresh_all, store_waiting_turns
from tiermem.lifecycle.writer import Writer
from tiermem.pipeline.runner import Runner
from tiermem.records import Scope
from tiermem.store.database import WRITE_WAIT
from tiermem.store.jobs import HOLD_SECONDS
from tiermem.worker import extracting
from tiermem.worker.counting import Counter
from tiermem.worker.embedding import Embedding
from tiermem.worker.shared import Loop, Shared

if TYPE_CHECKING:
    from tiermem.manager import MemoryManager

_HEAD_START = 3.0  # seconds; loading ChromaDB or the taggers would slow the first search
_REWRITE_DELAY = 3.0  # lets one rewrite serve a run of forgets


class Background:
    def __init__(
        self,
        shared: Shared,
        manager_of: Callable[[Writer, Scope], "MemoryManager"],
        *,
        resident: bool,
        locked: bool,
    ) -> None:
        """Without the folder's worker lock (`locked`) it leaves ChromaDB alone."""
        self.shared, self.resident, self.locked = shared, resident, locked
        self.counter, self.embedding = Counter(shared), Embedding(shared)
        self.follower, self.runner = Follower(), Runner(shared, manager_of)
        self.vectors = Loop(shared, "worker", self.embedding.step)
        self.index = Loop(shared, "index", self._follow)
        self.concepts = Loop(shared, "concepts", self._extract)
        self.pipeline = Loop(shared, "pipeline", self._upkeep)
        self.tidying = Loop(shared, "erasure", self._tidy)
        self.loops = (self.vectors, self.index, self.concepts, self.pipeline, self.tidying)
        self._erasure: tuple[str | None, float] = (None, 0.0)  # the latest, and when it was seen
        self.runner.wake = self.pipeline.wake
        self.told: dict[int, object] = {}  # which `summary` call has returned each summary
        self._waiters: list[None] = []
        self._started = self._renewed = time.monotonic()

    def start(self) -> None:
        if self.locked:  # any that are held here were held by a worker that died
            with suppress(StoreError):
                self._release(self.shared.holders)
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

    def _is_early(self) -> bool:
        young = time.monotonic() - self._started < _HEAD_START
        return self.resident and young and not self._waiters

    def _extract(self) -> bool:
        wanted = self._waiters or (self.resident and not self._is_early())
        return bool(wanted) and extracting.step(self.shared)

    def _follow(self) -> bool:
        if not self.locked or self._is_early():
            return False
        with self.shared.writer() as writer:
            return self.follower.step(writer.store, writer.config, hurry=bool(self._waiters))

    def _tidy(self) -> bool:
        """Keep memory.db whole by itself, and after an erasure write it anew."""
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
        if time.monotonic() - self._renewed > HOLD_SECONDS / 5:
            with self.shared.writer() as writer:
                if writer.store.jobs.is_held(self.shared.holder):
                    with writer.transaction():
                        writer.store.jobs.renew(self.shared.holder)
                if writer.store.db.shared:  # another host may have changed or erased what they show
                    refresh_all(writer)
            self._renewed = time.monotonic()
        return self.counter.step() or self.runner.step()

    def _release(self, holders: str) -> None:
        with self.shared.writer() as writer:
            if writer.store.jobs.is_held(holders):
                with writer.transaction(wait=2):
                    writer.store.jobs.release(holders)

    def close(self) -> None:
        if not self.resident:  # leave the index whole if that is quick
            self.shared.wait_for(self.index.drained(), 3)
        self.embedding.closing = True
        self.pipeline.stop(2)
        self.runner.close()
        self.concepts.stop(2)
        self.tidying.stop(2)
        self.vectors.stop(0 if self.embedding.download else 2)
        if self.index.stop(5):
            self.follower.close()
        with suppress(TiermemError):
            self._release(self.shared.holder)
