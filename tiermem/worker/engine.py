"""The worker's work. The same code runs in the resident process and within a single call."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Any

from threadpoolctl import threadpool_limits

from tiermem import status
from tiermem.config import Config
from tiermem.errors import StoreError, TiermemError, WorkerError
from tiermem.folder import Folder
from tiermem.index.follower import Follower
from tiermem.lifecycle.writer import Writer
from tiermem.pipeline.runner import Runner
from tiermem.records import Clock, Json, Memory, Owed, Scope, new_id
from tiermem.store import open_store
from tiermem.store.jobs import CONCEPTS, HOLD_SECONDS, INDEX
from tiermem.store.troubles import SERVICES
from tiermem.worker import extracting
from tiermem.worker.counting import Counter
from tiermem.worker.embedding import Embedding
from tiermem.worker.searching import Searching
from tiermem.worker.shared import Loop, Shared
from tiermem.worker_client import Emit

if TYPE_CHECKING:
    from tiermem.manager import MemoryManager

ManagerOf = Callable[[Writer, Scope, Callable[[Json, Emit], Any]], "MemoryManager"]


_INDEX_DELAY = 3.0


class Engine:
    def __init__(
        self,
        path: str,
        request: Json,
        clock: Clock,
        manager_of: ManagerOf,
        *,
        resident: bool = False,
        locked: bool = True,
    ) -> None:
        """Without the folder's worker lock (`locked`) it leaves ChromaDB alone."""
        self._path, self._resident, self._locked = path, resident, locked
        self._shared = shared = Shared(self._config(request), request["key"], clock)
        self._threads = threadpool_limits(1)
        self._counter, self._embedding, self._follower = (
            Counter(shared),
            Embedding(shared),
            Follower(),
        )
        self._runner = Runner(shared, lambda w, scope: manager_of(w, scope, self._dispatch))
        # Within a call, only `sync` and `summary` may wait for an LLM.
        self._runner.may_think = resident or request["op"] in ("sync", "summary")
        self._waiters: list[None] = []
        self._started = self._renewed = time.monotonic()
        self._vectors = Loop(shared, "worker", self._embedding.step)
        self._index = Loop(shared, "index", self._follow)
        self._pipeline = Loop(shared, "pipeline", self._upkeep)
        self._concepts = Loop(shared, "concepts", self._extract)
        self._runner.wake = self._pipeline.wake
        self._searching = Searching(shared, self._embedding, self._follower, self._vectors.wake)
        with shared.writer() as writer:
            if locked and writer.store.jobs.is_held(shared.holders):
                with suppress(StoreError), writer.transaction():
                    writer.store.jobs.release(shared.holders)  # the last worker died holding them
        for loop in (self._vectors, self._index, self._pipeline, self._concepts):
            loop.start()

    @property
    def last_progress(self) -> float:
        return time.monotonic() if self._runner.is_running() else self._shared.last_progress

    def idle_seconds(self) -> float:
        with suppress(TiermemError, OSError):
            self._shared.config = self._shared.config.refreshed()
        config = self._shared.config
        return float(config["worker.idle_seconds"]) if config["worker.resident"] else 0

    def _config(self, request: Json) -> Config:
        return Config(Folder(self._path, request["chosen"]), request["environ"])

    def _is_early(self) -> bool:
        """Loading ChromaDB or the taggers would slow the first search, which needs neither."""
        return (
            self._resident and not self._waiters and time.monotonic() - self._started < _INDEX_DELAY
        )

    def _extract(self) -> bool:
        wanted = self._waiters or (self._resident and not self._is_early())
        return bool(wanted) and extracting.step(self._shared)

    @contextmanager
    def _hurrying(self) -> Iterator[None]:
        """While a caller waits, nothing is put off."""
        self._waiters.append(None)
        try:
            yield
        finally:
            self._waiters.pop()

    def _follow(self) -> bool:
        with self._shared.writer() as writer:
            if not self._locked or self._is_early():
                return False
            return self._follower.step(writer.store, writer.config, hurry=bool(self._waiters))

    def _upkeep(self) -> bool:
        if time.monotonic() - self._renewed > HOLD_SECONDS / 5:
            with self._shared.writer() as writer:
                if writer.store.jobs.is_held(self._shared.holder):
                    with writer.transaction():
                        writer.store.jobs.renew(self._shared.holder)
                if writer.store.db.shared:  # another host may have changed or erased what they show
                    writer.refresh_all()
            self._renewed = time.monotonic()
        return self._counter.step() or self._runner.step()

    def handle(self, request: Json, emit: Emit) -> Any:
        """Answer a caller, whose settings and API keys then hold for background work too."""
        config = self._config(request)
        with self._shared.writer() as writer:
            if writer.store.db.encrypted and request["key"] != self._shared.key:
                open_store(config, request["key"]).db.close()  # raises if it is not the key
        self._shared.config = config
        return self._dispatch(request, emit, config)

    def _dispatch(self, request: Json, emit: Emit, config: Config | None = None) -> Any:
        operation = request["op"]
        if operation == "wake":
            self._vectors.wake()
            self._pipeline.wake()
            return None
        if operation == "count":
            count = self._counter.exact()
            return [count(text) for text in request["texts"]] if count else None
        if operation == "concepts":
            with self._hurrying():
                self._shared.wait_for(self._concepts.drained(), 15)
            return self._concepts.failure
        with self._shared.writer() as writer:
            writer.config = config or writer.config
            writer.notify = lambda text: emit({"notice": text})
            scope = Scope(*request["scope"])
            if operation in ("search", "context"):
                with suppress(StoreError):  # a full disk or a long write must not fail a read
                    writer.refresh(scope, wait=1)
                if config and not self._resident:
                    self._finish_quick_work()
            else:
                writer.refresh_all()
            if operation == "search":
                return self._searching.search(writer, request)
            if operation == "context":
                return self._searching.context(writer, request, self._counter.exact())
            if operation == "summary":
                return self._summary(writer, scope, request["session"], emit)
            return self._finish(writer, scope, emit, operation == "reindex")

    def _finish_quick_work(self) -> None:
        """With no process staying behind, a search is when the pipeline and the index move on."""
        drained = self._pipeline.drained()
        self._shared.wait_for(lambda: drained() and not self._runner.is_running(), 1)
        self._shared.wait_for(self._index.drained(), 2)

    def _wait(
        self, done: Callable[[], object], emit: Emit, progress: Callable[[], Any] = lambda: None
    ) -> None:
        while not self._shared.wait_for(done, 0.5):
            emit({"progress": progress()})  # also shows the caller that the worker lives

    def _drain_pipeline(self, emit: Emit, pending: Callable[[], int]) -> None:
        """Wait until no job is left that could run now."""
        total = 0

        def progress() -> Any:
            nonlocal total
            total = max(total, left := pending())
            return ("Summarising", total - left, total) if left else None

        while True:
            self._wait(self._pipeline.drained(), emit, progress)
            if self._pipeline.failure or not pending():
                return
            emit({"progress": progress()})
            time.sleep(0.02)

    def _summary(
        self, writer: Writer, scope: Scope, session: str | None, emit: Emit
    ) -> list[Memory]:
        store = writer.store
        self._wait(lambda: not self._counter.step(), emit)
        with writer.transaction():
            store.troubles.end_pause("llm")
            ids = self._runner.ask_for_summaries(writer, scope, session)

        def unsummarised() -> list[Memory]:
            return [m for m in store.memories.by_ids(ids) if m.owed != Owed.NOTHING]

        def awaited() -> int:
            """A resident worker goes on with the rest, such as distilling, after the answer."""
            if not self._resident:
                return self._runner.runnable(writer, scope)
            return self._runner.runnable(writer, scope, distilling=False) if unsummarised() else 0

        self._drain_pipeline(emit, awaited)
        made = [m for m in store.memories.by_sources(ids) if m.kind == "summary"]
        if left := unsummarised():
            reasons = self._runner.obstacles(writer, scope) or [
                self._pipeline.failure or "No node took them up. See `nodes list`."
            ]
            counts = f"Summaries made: {len(made)}. Messages still pending: {len(left)}."
            raise WorkerError(f"{counts} {reasons[0]}")
        if any(summary.metadata.get("method") == "extractive" for summary in made):
            writer.notify(f"These summaries are extractive. {status.why_extractive(writer.config)}")
        return made

    def _finish(self, writer: Writer, scope: Scope, emit: Emit, reindex: bool) -> int:
        """A failure that passed by itself may have cut a round short, so there can be several."""
        for number in range(3):
            if obstacles := self._sync(writer, scope, emit, reindex and not number):
                raise WorkerError(" ".join(obstacles))
            if not (pending := status.pending(writer, scope)) or reindex:
                break
        return pending

    def _sync(self, writer: Writer, scope: Scope, emit: Emit, reindex: bool) -> list[str]:
        """Try everything now, also what is pausing or parked. Returns what cannot be done."""
        store, embedding, config = writer.store, self._embedding, writer.config
        if not self._locked:
            raise WorkerError(
                "The worker cannot be reached, and holds the index. Try `worker stop`."
            )
        with writer.transaction():
            for service in SERVICES:
                store.troubles.end_pause(service)
            store.jobs.retry([seq for seq, _ in store.jobs.refused_vectors()])
            store.jobs.retry([job.seq for job in store.jobs.waiting(scope) if job.error])
            if reindex:
                store.jobs.owe_all(INDEX)
                store.jobs.owe_all(CONCEPTS)
                store.meta.set("erasure", new_id())
                embedding.may_replace = True
                embedding.unload()
        total = 0

        def progress() -> Any:
            nonlocal total
            total = max(total, left := store.jobs.count(INDEX))
            return embedding.download or ("Indexing", total - left, total)

        try:
            if not reindex:
                self._runner.poll_now()
                self._wait(self._pipeline.drained(), emit)
                self._wait(lambda: not self._counter.is_downloading(), emit)
                self._drain_pipeline(emit, lambda: self._runner.runnable(writer, None))
            self._wait(self._vectors.drained(), emit, progress)
            if config["long_term.enabled"]:  # other hosts may hold some of the jobs
                seqs = [seq for seq, _ in store.jobs.index_backlog(1000)]
                self._wait(
                    lambda: (
                        embedding.problem(config)
                        or self._vectors.failure
                        or not store.jobs.any_left(seqs)
                    ),
                    emit,
                    progress,
                )
        finally:
            embedding.may_replace = False
        with self._hurrying():
            self._wait(
                self._concepts.drained(),
                emit,
                lambda: ("Finding concepts", total - store.jobs.count(CONCEPTS), total),
            )
            stored = store.vectors.count_after(0)
            self._wait(
                self._index.drained(),
                emit,
                lambda: (
                    "Building the index",
                    stored - store.vectors.count_after(self._follower.last),
                    stored,
                ),
            )
        return self._obstacles(writer, None if reindex else scope)

    def _obstacles(self, writer: Writer, scope: Scope | None) -> list[str]:
        store, config = writer.store, writer.config
        found = [
            loop.failure for loop in (self._vectors, self._index, self._pipeline, self._concepts)
        ]
        if config["long_term.enabled"] and (left := store.jobs.count(INDEX)):
            refused = [error for _, error in store.jobs.refused_vectors()]
            if cause := self._embedding.problem(config) or next(iter(refused), None):
                found.append(f"{left:,} memories have no vectors yet. {cause}.")
        if scope:
            found += self._runner.obstacles(writer, scope)
        if not store.db.scrub() and store.meta.get("erasure"):
            found.append("Another process is reading the store, so erased text may be in its log.")
        return [text for text in found if text]

    def close(self) -> None:
        if not self._resident:  # leave the index whole if that is quick
            self._shared.wait_for(self._index.drained(), 3)
        self._embedding.closing = True
        self._pipeline.stop(2)
        self._runner.close()
        self._concepts.stop(2)
        self._vectors.stop(0 if self._embedding.download else 2)
        if self._index.stop(5):
            self._follower.close()
        with suppress(TiermemError), self._shared.writer() as writer:
            if writer.store.jobs.is_held(self._shared.holder):
                with writer.transaction(wait=2):
                    writer.store.jobs.release(self._shared.holder)
        self._shared.close()
        self._threads.restore_original_limits()
