"""Nearest-neighbour search that is right whatever state the approximate index is in.

The index follows the store's vectors up to some id. Those after it are searched exactly: a few
as a rule, and all of them while the index is rebuilt or where there is none.
"""

import time
from collections.abc import Sequence
from typing import Protocol

from tiermem.config import Config
from tiermem.errors import StoreError, UnavailableError
from tiermem.index import chroma
from tiermem.index.exact import ExactIndex
from tiermem.index.vectors import Vectors
from tiermem.store import Store
from tiermem.store.vectors import StoredVector

_BATCH = 128
_REBUILD_DELAY = 5.0  # lets one rebuild serve a run of forgets


class ApproximateIndex(Protocol):
    last: int

    def add(self, store: Store, rows: Sequence[StoredVector]) -> None: ...
    def nearest(self, store: Store, vector: Vectors, count: int) -> list[tuple[float, int]]: ...
    def is_intact(self) -> bool: ...
    def close(self) -> None: ...


def _open(store: Store, config: Config, stamp: str) -> ApproximateIndex:
    if not store.db.shared:
        return chroma.ChromaIndex(config.folder, store, stamp)
    from tiermem.store.postgres_index import ServerIndex

    chroma.discard(config.folder)
    return ServerIndex(store, stamp)


class Follower:
    def __init__(self) -> None:
        self._exact = ExactIndex()
        self._index: ApproximateIndex | None = None
        self._generation = self._stamp = ""
        self._not_before = 0.0
        self.failure: str | None = None  # of a search, until an index has been built anew

    @property
    def last(self) -> int:
        index = self._index
        return index.last if index else 0

    def nearest(self, store: Store, generation: str, vector: Vectors, count: int) -> list[int]:
        """The memories with the `count` nearest vectors, of any owner, nearest first."""
        index, found, after = self._index, [], 0
        if index and index.last and generation == self._generation:
            try:
                after = index.last
                found = index.nearest(store, vector, count)
            except (UnavailableError, StoreError) as error:
                after, self.failure = 0, f"A search did without the vector index: {error}"
        found += self._exact.nearest(store, generation, after, vector, count)
        return [seq for _, seq in sorted(found, reverse=True)[:count]]

    def step(self, store: Store, config: Config, *, hurry: bool) -> bool:
        """Do a little of what the index lacks. False once there is nothing to do."""
        generation = store.meta.get("generation", "")
        # A server's index drops a forgotten row by itself. ChromaDB has to be built anew.
        stamp = generation if store.db.shared else f"{generation}-{store.meta.get('erasure')}"
        wanted = config["long_term.enabled"] and config["long_term.backend"] == "chromadb"
        is_current = stamp == self._stamp and wanted and not self.failure
        if self._index and not (is_current and self._index.is_intact()):
            self.close()
            self._not_before = time.monotonic() + _REBUILD_DELAY
        if self._index is None:
            waiting = time.monotonic() < self._not_before and not hurry
            if waiting or not wanted or not generation or store.db.encrypted:
                chroma.discard(config.folder)
                return False
            index = _open(store, config, stamp)
            self._index, self._generation, self._stamp = index, generation, stamp
            self.failure = None
        rows = store.vectors.after(self._index.last, _BATCH)
        if rows:
            self._index.add(store, rows)
        else:
            self._exact.trim(self._index.last)
        return bool(rows)

    def close(self) -> None:
        index, self._index = self._index, None
        if index:
            index.close()
