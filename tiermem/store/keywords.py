"""The keyword index.

Each term is prefixed with a short hash of its user, so one user's words do not affect another's
ranking or speed. This is not access control: every match is also checked for visibility.
"""

import zlib
from collections.abc import Sequence

from tiermem.records import Filter, Memory, Scope
from tiermem.store import visibility
from tiermem.store.database import Database, unindexed


def _prefix(user: str) -> str:
    return f"{zlib.crc32(user.encode()) % 4096:03x}"


class Keywords:
    def __init__(self, db: Database) -> None:
        self._db = db

    def add(self, memory: Memory) -> None:
        from tiermem.text.terms import index_terms  # `window` and `status` do without the stemmer

        prefix = _prefix(memory.user)
        found = index_terms("\n".join([memory.content, memory.speaker or "", *memory.entities]))
        terms = " ".join(prefix + term for term in found)
        self._db.execute("INSERT INTO keywords (rowid, terms) VALUES (?, ?)", [memory.seq, terms])

    def remove(self, memory: Memory) -> None:
        self._db.execute("DELETE FROM keywords WHERE rowid = ?", [memory.seq])

    def counts(self, user: str, wanted: Sequence[str]) -> dict[str, int]:
        """In how many of the user's memories each term occurs."""
        prefix = _prefix(user)
        found = self._db.term_counts([prefix + term for term in wanted]) if wanted else {}
        return {term: found.get(prefix + term, 0) for term in wanted}

    def total(self, user: str) -> int:
        return int(self._db.value('SELECT count(*) FROM memories WHERE "user" = ?', [user]))

    def matching(
        self, scope: Scope, wanted: Filter, weights: dict[str, float], limit: int
    ) -> list[int]:
        """The keys of the visible memories that match best."""
        if not weights:
            return []
        prefix = _prefix(scope.user)
        where, values = visibility.where(scope, wanted)
        stored = {prefix + term: weight for term, weight in weights.items()}
        return self._db.matching(stored, (unindexed(where), values), limit)

    def having_all(self, scope: Scope, wanted: Filter, terms: Sequence[str]) -> list[int]:
        """The keys of the visible memories that have each of the terms."""
        if not terms:
            return []
        having, query = self._db.having_all([_prefix(scope.user) + term for term in terms])
        where, values = visibility.where(scope, wanted)
        sql = f"SELECT seq FROM memories WHERE {having} AND {unindexed(where)}"
        return self._db.column(sql, [*query, *values])

    def of(self, user: str, seqs: Sequence[int]) -> dict[int, list[str]]:
        """The terms of each of the user's given memories, with repeats."""
        start = " " + _prefix(user)
        chosen, keys = self._db.one_of("rowid", seqs)
        rows = self._db.execute(f"SELECT rowid, terms FROM keywords WHERE {chosen}", keys)
        return {seq: f" {text}".split(start)[1:] for seq, text in rows}
