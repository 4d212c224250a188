"""Nearest-neighbour search that is right whatever state the approximate index is in.

The index follows the store's vectors up to some id, and those after it are compared exactly. So
are all messages in an embedded store: ChromaDB can be rid of a text only by building it anew, which
is quick for facts, notes and summaries and slow for all that was ever said.
"""

import time
from collections.abc import Callable

import numpy as np

from tiermem.errors import StoreError, UnavailableError
from tiermem.folder.config import Config
from tiermem.index import chroma
from tiermem.index.exact import ExactIndex
from tiermem.models.vectors import Vectors
from tiermem.store.postgres_index import ServerIndex
from tiermem.store.tables import Store
from tiermem.store.vectors import OF_FACT, OF_PROMPT, OF_REPLY

_BATCH = 1024
_REBUILD_DELAY = 5.0  # lets one rebuild serve a run of forgets
# The minimum share of a search's candidates for each kind, so long replies cannot crowd them out.
_SHARES = {OF_FACT: 0.15, OF_PROMPT: 0.3, OF_REPLY: 0.0}

Nearest = Callable[[int], list[int]]  # n -> memory seqs of the n nearest vectors, best first


class VectorSearch:
    def __init__(self) -> None:
        self._exact = ExactIndex()
        self._index: chroma.ChromaIndex | ServerIndex | None = None
        self._generation = self._stamp = ""
        self._not_before = 0.0
        self.failure: str | None = None  # of a search, until an index has been built anew

    @property
    def last(self) -> int:
        index = self._index
        return index.last if index else 0

    def exact(self, store: Store, generation: str, after: int = 0) -> ExactIndex:
        """A server's index has the messages too, so nothing up to `after` is held for it."""
        key, exact = (generation, after if store.db.shared else 0), self._exact
        if exact.key != key:
            exact = self._exact = ExactIndex(*key)
        return exact

    def nearest(self, store: Store, generation: str, vector: Vectors) -> Nearest:
        """Return a function that gives the n nearest memories, of all agents and users."""
        index = self._index if generation == self._generation and not self.failure else None
        after = index.last if index else 0
        exact = self.exact(store, generation, after)
        exact.catch_up(store)
        compared = {
            sort: exact.cosines(vector, sort, after if sort == OF_FACT else 0) for sort in _SHARES
        }

        def find(count: int) -> list[int]:
            try:
                found = index.nearest(store, vector, count) if index and after else []
            except (UnavailableError, StoreError) as error:
                if index is self._index:  # and was not merely closed meanwhile
                    self.failure = f"A search did without the vector index: {error}"
                return self.nearest(store, generation, vector)(count)
            ahead, rest = [], []
            for sort, (cosines, keys) in compared.items():
                best = (
                    np.argpartition(-cosines, count)[:count] if count < len(keys) else slice(None)
                )
                pairs = list(zip(cosines[best].tolist(), keys[best].tolist(), strict=True))
                pairs = sorted(pairs + (found if sort == OF_FACT else []), reverse=True)
                ahead += pairs[: int(_SHARES[sort] * count)]
                rest += pairs[int(_SHARES[sort] * count) :]
            return [
                seq
                for _, seq in [*sorted(ahead, reverse=True), *sorted(rest, reverse=True)][:count]
            ]

        return find

    def step(self, store: Store, config: Config, *, hurry: bool, eager: bool) -> bool:
        """Add one batch of missing vectors to the index. Returns False if there was nothing to do.

        Unless `eager`, ChromaDB is loaded only if there is something to add to it.
        """
        generation = store.meta.get("generation", "")
        # A server's index drops a forgotten row by itself. ChromaDB has to be built anew.
        stamp = generation if store.db.shared else f"{generation} {store.meta.get('index_erasure')}"
        wanted = config["long_term.enabled"] and config["long_term.backend"] == "chromadb"
        is_current = stamp == self._stamp and wanted and not self.failure
        if self._index and not (is_current and self._index.is_intact()):
            self.close()
            self._not_before = time.monotonic() + _REBUILD_DELAY
        if hurry and self._exact.size > 100 + 1.2 * store.vectors.count_after(0):
            self._exact = ExactIndex()  # many of those that it holds have been replaced
        if self._index is None:
            waiting = time.monotonic() < self._not_before and not hurry
            if waiting or not wanted or not generation or store.db.encrypted:
                chroma.discard(config.folder)
                return False
            if not (eager or store.db.shared or chroma.is_behind(config.folder, store, stamp)):
                return False
            if store.db.shared:
                chroma.discard(config.folder)
                self._index = ServerIndex(store, stamp)
            else:
                self._index = chroma.ChromaIndex(config.folder, store, stamp)
            self._generation, self._stamp, self.failure = generation, stamp, None
        if rows := store.vectors.after(self._index.last, _BATCH):
            self._index.add(store, rows)
        return bool(rows)

    def close(self) -> None:
        index, self._index = self._index, None
        if index:
            index.close()
