"""Connections to a folder's store, each lent to one thread at a time.

They are opened on first use. A search needs only the worker, and so is spared loading a database
driver, which for PostgreSQL takes longer than the search.
"""

from _thread import get_ident  # a search does without `threading`
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from tiermem.folder.config import Config
from tiermem.records import Clock, Notify

if TYPE_CHECKING:
    from tiermem.lifecycle.writer import Writer


class Writers:
    def __init__(self, config: Config, key: str | None, clock: Clock) -> None:
        self._config, self.key, self.clock = config, key, clock
        self._idle: list[Writer] = []
        self._lent: dict[int, Writer] = {}  # by thread

    @property
    def config(self) -> Config:
        """The settings of now."""
        self._config = self._config.refreshed()
        return self._config

    @config.setter
    def config(self, config: Config) -> None:
        self._config = config

    @property
    def in_transaction(self) -> bool:
        """Whether this thread is inside one."""
        writer = self._lent.get(get_ident())
        return writer is not None and writer.store.db.depth > 0

    @contextmanager
    def borrow(self, notify: Notify = lambda _: None) -> Iterator["Writer"]:
        """A thread that has one already gets the same, and so stays within its transaction."""
        thread = get_ident()
        if thread in self._lent:
            yield self._lent[thread]
            return
        from tiermem.lifecycle.writer import Writer

        config = self.config
        try:
            writer = self._idle.pop()
        except IndexError:
            writer = Writer(config, self.key, self.clock, notify)
        writer.config, writer.notify = config, notify
        self._lent[thread] = writer
        try:
            yield writer
        finally:
            self._idle.append(self._lent.pop(thread))

    def close(self) -> None:
        """Close those that are not in use. More are opened when needed."""
        idle, self._idle = self._idle, []
        for writer in idle:
            writer.store.db.close()
