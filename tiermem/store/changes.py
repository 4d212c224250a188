"""Which memory is temporarily overridden by which later one, until that expires."""

from collections.abc import Sequence

from tiermem.store.database import Database, Row


class Changes:
    def __init__(self, db: Database) -> None:
        self._db = db

    def put(self, earlier: int, later: int) -> None:
        sql = "INSERT INTO changes VALUES (?, ?) ON CONFLICT DO NOTHING"
        self._db.execute(sql, [earlier, later])

    def after(self, seqs: Sequence[int]) -> list[Row]:
        """Return (earlier, later) pairs: one of the given memories, and one that overrides it."""
        chosen, keys = self._db.one_of("earlier", seqs)
        return self._db.execute(f"SELECT earlier, later FROM changes WHERE {chosen}", keys)

    def overridden_by(self, later: int) -> list[int]:
        return self._db.column("SELECT earlier FROM changes WHERE later = ?", [later])
