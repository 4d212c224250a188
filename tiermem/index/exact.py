"""Exact search over stored vectors, held in memory. It writes no file."""

import threading

import numpy as np

from tiermem.index.vectors import Vectors, from_blobs
from tiermem.store import Store

_PAGE = 4096


class ExactIndex:
    """Holds the vectors after a given id: all of them, or those that another index lacks yet."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._reset("", 0)

    def _reset(self, generation: str, after: int) -> None:
        self._key, self._last = (generation, after), after
        self._pages: list[tuple[list[int], Vectors]] = []

    def trim(self, after: int) -> None:
        """Free the memory of vectors that another index has taken over."""
        with self._lock:
            if after != self._key[1]:
                self._reset(self._key[0], after)

    def nearest(
        self, store: Store, generation: str, after: int, vector: Vectors, count: int
    ) -> list[tuple[float, int]]:
        """Cosines and memory keys, in no order."""
        with self._lock:
            if (generation, after) != self._key:
                self._reset(generation, after)
            while rows := store.vectors.after(self._last, _PAGE):
                seqs, page = [row.memory for row in rows], from_blobs([row.vector for row in rows])
                if self._pages and len(self._pages[-1][0]) < _PAGE:
                    earlier = self._pages.pop()
                    seqs, page = earlier[0] + seqs, np.concatenate([earlier[1], page])
                self._pages.append((seqs, page))
                self._last = rows[-1].id
            pages = list(self._pages)
        if not pages:
            return []
        cosines = np.concatenate([page @ vector for _, page in pages])
        best = np.argpartition(-cosines, min(count, len(cosines)) - 1)[:count]
        keys = [seq for seqs, _ in pages for seq in seqs]
        return [(float(cosines[i]), keys[i]) for i in best]
