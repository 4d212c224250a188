"""One caller's way to a memory folder: its settings, its store and its worker.

The store is opened on first use. A search needs only the worker, and so is spared loading a
database driver, which for PostgreSQL takes longer than the search.
"""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from typing import TYPE_CHECKING, Any

from tiermem import worker_client as client
from tiermem.config import Config
from tiermem.errors import InputError, StoreError
from tiermem.folder import DATABASE
from tiermem.records import Clock, Json, Memory, Notify, Progress, Scope

if TYPE_CHECKING:
    from tiermem.lifecycle.writer import Writer
    from tiermem.worker.engine import ManagerOf

Dispatch = Callable[[Json, client.Emit], Any]
_COUNT_SECONDS = 0.3


class Access:
    in_worker = False

    def __init__(
        self,
        config: Config,
        scope: Scope,
        key: str | None,
        clock: Clock,
        notify: Notify,
        progress: Progress,
        manager_of: "ManagerOf",
    ) -> None:
        self._config, self.scope, self._key = config, scope, key
        self.clock, self.notify, self.progress = clock, notify, progress
        self._manager_of = manager_of
        if config["storage.backend"] == "sqlite":
            config.folder.require_database()
            if not os.path.exists(config.folder.file(DATABASE)):
                self.ready()  # a worker is tied to its database file, so that comes first

    @property
    def config(self) -> Config:
        self._config = self._config.refreshed()
        return self._config

    @cached_property
    def writer(self) -> "Writer":
        from tiermem.lifecycle.writer import Writer

        return Writer(self._config, self._key, self.clock, self.notify)

    @property
    def in_transaction(self) -> bool:
        return "writer" in vars(self) and self.writer.store.db.depth > 0

    def ready(self) -> "Writer":
        """The writer, after taking in whatever has changed in the folder."""
        if not self.in_transaction:
            from tiermem.lifecycle.refreshing import refresh

            self.writer.config = self.config
            refresh(self.writer, self.scope)
        return self.writer

    @contextmanager
    def transaction(self) -> Iterator["Writer"]:
        with self.ready().transaction():
            yield self.writer
        self.wake()

    def close(self) -> None:
        if "writer" in vars(self):
            vars(self).pop("writer").store.db.close()

    def _request(self, operation: str, details: Json) -> Json:
        return details | {
            "op": operation,
            "scope": self.scope,
            "now": self.clock(),
            "chosen": self._config.folder.chosen,
            "key": self._key,
            "environ": dict(os.environ),
        }

    def _emit(self, event: Json) -> None:
        if "notice" in event:
            self.notify(event["notice"])
        elif event.get("progress"):
            self.progress(*event["progress"])

    def call(self, operation: str, details: Json) -> Any:
        """Have the worker do something, and wait for the result."""
        if self.in_transaction:
            raise InputError(f"{operation} cannot run inside a transaction.")
        return self._send(self._request(operation, details))

    def _send(self, request: Json) -> Any:
        return client.call(self.config, request, self._emit, self._work_in_call)

    def wake(self) -> None:
        if self.in_transaction:
            return
        if not client.wake(self._config, self._request("wake", {})) and "writer" in vars(self):
            with suppress(StoreError):  # what a worker would do within a second
                self.writer.store.db.checkpoint()

    def store_turn(self, pieces: list[Memory], patience: float | None) -> None:
        """With `patience`, a turn that cannot be stored in that time waits in a file."""
        from tiermem.lifecycle.adding import store_turn

        if patience is None:
            store_turn(self.ready(), pieces)
            return
        from tiermem.waiting import within

        try:
            within(patience, lambda: store_turn(self.ready(), pieces))
        except (TimeoutError, StoreError):
            from tiermem.store import waiting_turns
            from tiermem.store.sqlite import is_encrypted

            folder = self._config.folder
            if (
                not self._key
                and self._config["storage.backend"] == "sqlite"
                and is_encrypted(folder)
            ):
                raise
            waiting_turns.put(folder, self._key, pieces)

    def count(self, texts: list[str]) -> list[int] | None:
        """True token counts, if a running worker gives them at once."""
        request = self._request("count", {"texts": texts})
        counts: list[int] | None = client.ask_if_running(self._config, request, _COUNT_SECONDS)
        return counts

    def _work_in_call(self, request: Json, emit: client.Emit, locked: bool) -> Any:
        from tiermem.worker.engine import Engine

        path = self._config.folder.path
        engine = Engine(path, request, self.clock, self._manager_of, locked=locked)
        try:
            return engine.handle(request, emit)
        finally:
            engine.close()


class NodeAccess(Access):
    """Inside the worker: a node's own connection, and the engine without a socket between."""

    in_worker = True

    def __init__(self, writer: "Writer", scope: Scope, dispatch: Dispatch) -> None:
        self.writer, self.scope, self._dispatch = writer, scope, dispatch
        self._config, self._key, self.clock = writer.config, writer.key, writer.clock
        self.notify, self.progress = writer.notify, lambda *_: None

    def _send(self, request: Json) -> Any:
        return self._dispatch(request, self._emit)

    def wake(self) -> None:
        self._send(self._request("wake", {}))

    def count(self, texts: list[str]) -> None:
        return None

    def close(self) -> None:
        """The connection is the worker's."""
