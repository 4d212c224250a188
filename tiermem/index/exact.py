"""Exact search over stored vectors, held in memory. It writes no file."""

import threading
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tiermem.models.vectors import Vectors, from_blobs
from tiermem.store.tables import Store
from tiermem.store.vectors import StoredVector

_PAGE = 4096


class _Page(NamedTuple):
    ids: NDArray[np.int64]
    memories: NDArray[np.int64]
    vectors: Vectors


class ExactIndex:
    """Holds the vectors with ids above `after`, grouped by `sort`: fact, prompt or reply."""

    def __init__(self, generation: str = "", after: int = 0) -> None:
        self.key = (generation, after)
        self.size = 0
        self._lock = threading.Lock()
        self._last = after
        self._pages: list[list[_Page]] = [[] for _ in range(4)]

    def catch_up(self, store: Store) -> None:
        with self._lock:
            while rows := store.vectors.after(self._last, _PAGE):
                for sort, pages in enumerate(self._pages):
                    self._pages[sort] = _extended(pages, [row for row in rows if row.sort == sort])
                self._last, self.size = rows[-1].id, self.size + len(rows)

    def cosines(self, vector: Vectors, sort: int, after: int) -> tuple[Vectors, NDArray[np.int64]]:
        """Return (cosines, memory seqs) for the vectors of one `sort` with ids above `after`."""
        cosines, keys = [np.empty(0, np.float32)], [np.empty(0, np.int64)]
        for page in self._pages[sort]:
            start = np.searchsorted(page.ids, after, "right")
            cosines.append(page.vectors[start:] @ vector)
            keys.append(page.memories[start:])
        return np.concatenate(cosines), np.concatenate(keys)


def _extended(pages: list[_Page], rows: Sequence[StoredVector]) -> list[_Page]:
    if not rows:
        return pages
    ids, memories = np.array([(row.id, row.memory) for row in rows]).T
    page = _Page(ids, memories, from_blobs([row.vector for row in rows]))
    if pages and len(pages[-1].ids) < _PAGE // 8:  # small enough to copy for each new vector
        joined = (np.concatenate([pages[-1][column], page[column]]) for column in range(3))
        return [*pages[:-1], _Page._make(joined)]
    return [*pages, page]
