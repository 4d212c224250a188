"""`summary`, `sync` and `reindex`: the requests that wait for background work."""

import time
from collections.abc import Callable

from tiermem.errors import WorkerError
from tiermem.lifecycle.writer import Writer
from tiermem.records import Memory, new_id
from tiermem.store.jobs import CONCEPTS, INDEX, READ
from tiermem.store.troubles import SERVICES
from tiermem.worker import status
from tiermem.worker.background import Background
from tiermem.worker.protocol import Caller

_ROUNDS = 3  # a failure that passes by itself can cut a round short


class BlockingRequests:
    def __init__(self, work: Background, writer: Writer, caller: Caller) -> None:
        self._work, self._writer, self._scope = work, writer, caller.scope
        self._progress = caller.progress
        self._store = writer.store
        self._totals: dict[str, int] = {}

    def _report(self, task: str, left: int) -> None:
        total = self._totals[task] = max(self._totals.get(task, 0), left)
        self._progress(*self._work.embedding.download or (task, total - left, total))

    def _until(self, done: Callable[[], object], task: str, left: Callable[[], int] = int) -> None:
        while not self._work.shared.wait_for(done, 0.5):
            self._report(task, left())

    def _drain_pipeline(self, runnable: Callable[[], int]) -> None:
        while True:
            self._until(self._work.pipeline.drained(), "Summarising", runnable)
            if self._work.pipeline.failure or not (left := runnable()):
                return
            self._report("Summarising", left)
            time.sleep(0.02)

    def summary(self, session: str | None) -> list[Memory]:
        work, writer, scope, store = self._work, self._writer, self._scope, self._store
        work.runner.may_think = True
        self._until(lambda: not work.counter.step(), "Counting")
        with writer.transaction():
            store.troubles.end_pause("llm")
            store.jobs.retry([job.seq for job in store.jobs.waiting(scope) if job.error])
            start = store.memories.newest_seq()

        def awaited() -> int:
            """A resident worker goes on with the rest after the answer."""
            is_done = work.resident and not store.messages.under_way(scope, session)
            return 0 if is_done else work.runner.runnable(writer, scope)

        for _ in range(2):  # twice: a short stretch already in progress may get no summary
            with writer.transaction():
                store.messages.ask_for_summary(scope, session, start)
            work.runner.poll_now()
            self._drain_pipeline(awaited)
        caller = object()
        made = [
            summary
            for summary in store.memories.summaries_after(scope, start)
            # With concurrent callers, each summary is returned to only one of them.
            if session in (None, summary.session)
            and work.returned.setdefault(summary.seq, caller) is caller
        ]
        if left := store.messages.under_way(scope, session):
            unclaimed = work.pipeline.failure or "No node took them up. See `nodes list`."
            reason = next(iter(work.runner.obstacles(writer, scope)), unclaimed)
            raise WorkerError(
                f"Summaries made: {len(made)}. Messages still pending: {left}. {reason}"
            )
        if any(summary.metadata.get("method") == "extractive" for summary in made):
            writer.notify(f"These summaries are extractive. {status.why_extractive(writer.config)}")
        return made

    def sync(self) -> int:
        """Try everything now, also what is pausing or parked. Returns what is still pending."""
        work, jobs = self._work, self._store.jobs
        work.runner.may_think = True
        for _ in range(_ROUNDS):
            with self._writer.transaction():
                self._end_pauses()
                jobs.retry([job.seq for job in jobs.waiting(self._scope) if job.error])
            self._until(work.reading.drained(), "Reading", lambda: jobs.count(READ))
            work.runner.poll_now()
            self._until(work.pipeline.drained(), "Counting")
            self._until(lambda: not work.counter.is_downloading(), "Counting")
            self._drain_pipeline(lambda: work.runner.runnable(self._writer, None))
            self._index()
            self._raise_obstacles(work.runner.obstacles(self._writer, self._scope))
            if not (pending := status.pending(self._writer, self._scope)):
                break
        return pending

    def reindex(self) -> int:
        embedding = self._work.embedding
        embedding.may_replace = True
        try:
            with self._writer.transaction():
                self._end_pauses()
                self._store.jobs.enqueue_all(INDEX)
                self._store.jobs.enqueue_all(CONCEPTS)
                self._store.meta.set("index_erasure", new_id())  # which has ChromaDB built anew
                embedding.unload()
            self._index()
        finally:
            embedding.may_replace = False
        self._raise_obstacles([])
        return status.pending(self._writer, self._scope)

    def _end_pauses(self) -> None:
        if not self._work.locked:
            raise WorkerError(
                "The worker holds the index and cannot be reached. Try `worker stop`."
            )
        for service in SERVICES:
            self._store.troubles.end_pause(service)
        self._store.jobs.retry([seq for seq, _ in self._store.jobs.refused_vectors()])

    def _index(self) -> None:
        work, jobs, config = self._work, self._store.jobs, self._writer.config
        self._until(work.reading.drained(), "Reading", lambda: jobs.count(READ))
        self._until(work.vectors.drained(), "Indexing", lambda: jobs.count(INDEX))
        if config["long_term.enabled"]:  # other hosts may hold some of the jobs
            seqs = [row[0] for row in jobs.backlog(INDEX, 1000)]
            self._until(
                lambda: (
                    work.embedding.problem(config)
                    or work.vectors.failure
                    or not jobs.any_left(seqs)
                ),
                "Indexing",
            )
        with work.hurrying():
            self._until(work.concepts.drained(), "Finding concepts", lambda: jobs.count(CONCEPTS))
            self._until(work.tidying.drained(), "Erasing")
            lacking = self._store.vectors.count_after
            self._until(
                work.index.drained(), "Building the index", lambda: lacking(work.vector_search.last)
            )

    def _raise_obstacles(self, of_nodes: list[str]) -> None:
        store, config = self._store, self._writer.config
        found = [loop.failure for loop in self._work.loops if loop.failure]
        if config["long_term.enabled"] and (left := store.jobs.count(INDEX)):
            refused = (error for _, error in store.jobs.refused_vectors())
            if cause := self._work.embedding.problem(config) or next(refused, None):
                found.append(f"{left:,} memories have no vectors yet. {cause}.")
        if of_nodes:
            found += [*of_nodes, "See `nodes log`."]
        if found:
            raise WorkerError(" ".join(found))
