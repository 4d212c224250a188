"""Answering requests. The same code runs in the resident process and within a single call."""

import time
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from threadpoolctl import threadpool_limits

from tiermem.config import Config
from tiermem.errors import StoreError, TiermemError
from tiermem.folder import Folder
from tiermem.lifecycle.refreshing import refresh, refresh_all
from tiermem.lifecycle.writer import Writer
from tiermem.records import Clock, Json, Scope
from tiermem.store import open_store
from tiermem.worker.background import Background
from tiermem.worker.searching import Searching
from tiermem.worker.shared import Shared
from tiermem.worker.waiting import Waiting
from tiermem.worker_client import Emit

if TYPE_CHECKING:
    from tiermem.manager import MemoryManager

ManagerOf = Callable[[Writer, Scope, Callable[[Json, Emit], Any]], "MemoryManager"]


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
        self._path = path
        self._shared = shared = Shared(self._config(request), request["key"], clock)
        self._threads = threadpool_limits(1)
        self._work = work = Background(
            shared, lambda w, s: manager_of(w, s, self._dispatch), resident=resident, locked=locked
        )
        # Within a call, only `sync` and `summary` may wait for an LLM.
        work.runner.may_think = resident or request["op"] in ("sync", "summary")
        self._searching = Searching(shared, work.embedding, work.follower, work.vectors.wake)
        work.start()

    @property
    def last_progress(self) -> float:
        return time.monotonic() if self._work.runner.is_running() else self._shared.last_progress

    def idle_seconds(self) -> float:
        with suppress(TiermemError, OSError):
            self._shared.config = self._shared.config.refreshed()
        config = self._shared.config
        return float(config["worker.idle_seconds"]) if config["worker.resident"] else 0

    def _config(self, request: Json) -> Config:
        return Config(Folder(self._path, request["chosen"]), request["environ"])

    def handle(self, request: Json, emit: Emit) -> Any:
        """Answer a caller. Background work gains the keys and the trust that it brings."""
        self._shared.config.refreshed()  # raises if the folder has been moved away
        config, work = self._config(request), self._work
        with self._shared.writer() as writer:
            if writer.store.db.encrypted and request["key"] != self._shared.key:
                open_store(config, request["key"]).db.close()  # raises if it is not the key
            known = self._shared.config
            environ = {**known.environ, **{k: v for k, v in config.environ.items() if v}}
            folder = Folder(self._path, config.folder.chosen or known.folder.chosen)
            self._shared.config = writer.config = Config(folder, environ)
            writer.notify = lambda text: emit({"notice": text})
            if request["op"] in ("search", "context"):
                with suppress(StoreError):  # a full disk or a long write must not fail a read
                    refresh(writer, Scope(*request["scope"]), wait=1)
                if not work.resident:  # then a search is when the pipeline and the index move on
                    drained = work.pipeline.drained()
                    self._shared.wait_for(lambda: drained() and not work.runner.is_running(), 1)
                    self._shared.wait_for(work.index.drained(), 2)
            return self._answer(writer, request, emit)

    def _dispatch(self, request: Json, emit: Emit) -> Any:
        """Answer a node."""
        with self._shared.writer() as writer:
            return self._answer(writer, request, emit)

    def _answer(self, writer: Writer, request: Json, emit: Emit) -> Any:
        work = self._work
        match request["op"]:
            case "wake":
                work.vectors.wake()
                work.pipeline.wake()
                return None
            case "count":
                count = work.counter.exact()
                return count and [count(text) for text in request["texts"]]
            case "search":
                return self._searching.search(writer, request)
            case "context":
                return self._searching.context(writer, request, work.counter.exact())
            case "concepts":
                with work.hurrying():
                    self._shared.wait_for(work.concepts.drained(), 15)
                return work.concepts.failure
        refresh_all(writer)
        waiting = Waiting(work, writer, Scope(*request["scope"]), emit)
        if request["op"] == "summary":
            return waiting.summary(request["session"])
        return waiting.reindex() if request["op"] == "reindex" else waiting.sync()

    def close(self) -> None:
        self._work.close()
        self._shared.close()
        self._threads.restore_original_limits()
