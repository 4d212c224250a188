"""Answering requests. The same code runs in the resident process and within a single call."""

import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any

from tiermem.errors import ConfigError, TiermemError, WorkerError
from tiermem.folder.config import Config
from tiermem.folder.endpoint import llm_setting
from tiermem.folder.layout import Folder
from tiermem.lifecycle import turns
from tiermem.lifecycle.refreshing import refresh, refresh_all
from tiermem.lifecycle.writer import Writer
from tiermem.lifecycle.writers import Writers
from tiermem.pipeline.node import Memories
from tiermem.recall import fixes
from tiermem.recall.request import Block
from tiermem.records import Clock, Filter, Json
from tiermem.store.tables import open_store
from tiermem.worker import embedding, protocol
from tiermem.worker.background import Background
from tiermem.worker.blocking import BlockingRequests
from tiermem.worker.protocol import Caller
from tiermem.worker.searching import Searching
from tiermem.worker.shared import Shared


class Engine:
    def __init__(
        self,
        path: str,
        caller: Caller,
        clock: Clock,
        manager: Callable[..., Memories],
        *,
        resident: bool = False,
        locked: bool = True,
    ) -> None:
        """`manager` is the MemoryManager class, passed in because it belongs to a higher layer.

        It is used to create the managers that pipeline nodes get.
        """
        config = Config(Folder(path, caller.chosen), caller.environ)
        self._writers = writers = Writers(config, caller.key, clock)
        self._work = work = Background(
            Shared(writers),
            lambda scope: manager(agent=scope.agent, user=scope.user, lent=(writers, self)),
            resident=resident,
            locked=locked,
        )
        self._searching = Searching(work)
        self._failed_keys: set[str] = set()
        work.start()

    @property
    def last_progress(self) -> float:
        work = self._work
        return time.monotonic() if work.runner.is_running() else work.shared.last_progress

    def end_sessions(self) -> bool:
        """Mark all sessions as ended before an idle worker exits, as not every host reports that.

        Returns True if the LLM now has messages to read for notes.
        """
        with suppress(TiermemError, OSError), self._writers.borrow() as writer:
            with writer.transaction():
                has_ended = bool(writer.config.llm() and writer.store.messages.end())
            self._work.pipeline.wake()
            return has_ended
        return False

    def idle_seconds(self) -> float:
        with suppress(TiermemError, OSError):
            config = self._writers.config
            return float(config["worker.idle_seconds"]) if config["worker.resident"] else 0
        return 10  # for a config that is being edited

    @contextmanager
    def _answering(self, caller: Caller) -> Iterator[Writer]:
        """Borrow a writer for a request, and merge the caller's API keys and trust into the config.

        Background work can then use them. A caller that lacks them does not remove them.
        """
        known = self._writers.config
        folder = Folder(known.folder.path, caller.chosen or known.folder.chosen)
        with self._writers.borrow(caller.notify) as writer:
            given = {name: value for name, value in caller.environ.items() if value}
            environ = {**known.environ, **given}
            if environ != known.environ:
                environ |= self._keys_to_keep(writer, environ)
            if writer.store.db.encrypted and caller.key != self._writers.key:
                open_store(known, caller.key).db.close()  # raises if it is not the key
            if known.ignored or (folder, environ) != (known.folder, known.environ):
                self._writers.config = writer.config = Config(folder, environ)
            yield writer

    def _keys_to_keep(self, writer: Writer, offered: Mapping[str, str]) -> dict[str, str]:
        """The current API keys to keep: a working key is never replaced by one that has failed."""
        kept, config = {}, writer.config
        with suppress(ConfigError):
            for service, endpoint, setting in (
                ("llm", config.llm(), llm_setting(config.llm())),
                ("embedder", config.embedding_endpoint(), embedding.setting(config)),
            ):
                if not (endpoint and endpoint.key and (name := endpoint.key_name)):
                    continue
                trouble = writer.store.troubles.get(service)
                if trouble and trouble.setting == setting:
                    self._failed_keys.add(endpoint.key)
                elif offered.get(name) in self._failed_keys:
                    kept[name] = endpoint.key
        return kept

    def ask(self, caller: Caller, method: str, *arguments: Any) -> Any:
        if method in protocol.SEARCHING:
            with self._answering(caller) as writer, self._work.yielding():
                return getattr(self._searching, method)(writer, caller, *arguments)
        if method in protocol.BLOCKING:
            with self._answering(caller) as writer:
                refresh_all(writer)
                return getattr(BlockingRequests(self._work, writer, caller), method)(*arguments)
        if method in protocol.OTHERS:
            return getattr(self, method)(caller, *arguments)
        raise WorkerError(f"The worker does not know {method}. `worker stop` ends it.")

    def ask_if_running(self, caller: Caller, method: str, *arguments: Any) -> Any:
        """As on Client, for the nodes. To them the worker is always running."""
        return self.ask(caller, method, *arguments)

    def wake(self, caller: Caller) -> bool:
        if not self._writers.in_transaction:
            with self._answering(caller):
                self._work.vectors.wake()
                self._work.reading.wake()
                self._work.pipeline.wake()
        return True

    def count_tokens(self, caller: Caller, texts: list[str]) -> list[int] | None:
        count = self._work.counter.exact()
        return [count(text) for text in texts] if count else None

    def record(self, caller: Caller, given: Json, turn: str | None) -> bool:
        """Store a host's turn. If this fails or is late, the caller stores the turn itself."""
        with self._answering(caller) as writer:
            refresh(writer, None)
            folder = writer.config.folder
            if memory := turns.prepare(
                folder, caller.scope, given, turn, caller.now, caller.notify
            ):
                turns.store(writer, memory, wait=0.1)
        return self.wake(caller)

    def fixes(self, caller: Caller, wanted: Filter, *failure: Any) -> Block:
        with self._answering(caller) as writer:
            return fixes.block(writer.store, caller.scope, wanted, *failure)

    def find_concepts(self, caller: Caller) -> None:
        """Catch up with a small backlog."""
        with self._answering(caller), self._work.hurrying():
            self._work.shared.wait_for(self._work.concepts.drained(), 15)
        if failure := self._work.concepts.failure:
            raise WorkerError(f"Concepts cannot be extracted: {failure}")

    def close(self) -> None:
        self._work.close()
        self._writers.close()
