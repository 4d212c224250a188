"""How rare a term is among a user's memories."""

import math
import time
from collections.abc import Iterable

from tiermem.store.tables import Store

_COMMON = 20
_KEPT_SECONDS = 60.0


class Rarity:
    """Counting a common term is slow and its count moves little, so such counts are kept."""

    def __init__(self) -> None:
        self._kept: dict[tuple[str, str], int] = {}
        self._since = 0.0
        self._speakers: dict[str, tuple[int, frozenset[str]]] = {}  # by user, up to that key

    def speakers(self, store: Store, user: str) -> frozenset[str]:
        (after, known), newest = (
            self._speakers.get(user, (0, frozenset())),
            store.memories.newest_seq(),
        )
        self._speakers[user] = (newest, known | store.memories.speakers(user, after))
        return self._speakers[user][1]

    def counts(self, store: Store, user: str, terms: Iterable[str]) -> tuple[int, dict[str, int]]:
        """The number of the user's memories, and of those that hold each term."""
        if time.monotonic() - self._since > _KEPT_SECONDS:
            self._kept, self._since = {}, time.monotonic()
        kept = self._kept
        total = kept.get((user, "")) or store.keywords.total(user)
        found = {term: kept.get((user, term), 0) for term in terms}
        found |= store.keywords.counts(user, [term for term, count in found.items() if not count])
        if total >= 100 * _COMMON:
            kept[user, ""] = total
            kept.update({(user, term): n for term, n in found.items() if n >= _COMMON})
        return total, found


def idf(count: int, total: int) -> float:
    """BM25's, as if the store were never tiny: among three memories no word looks rare."""
    total = max(total, count) + 20
    return math.log(1 + (total - count + 0.5) / (count + 0.5))
