"""Which later memory may have made which earlier one outdated, and how likely that is."""

from collections.abc import Sequence

from tiermem.store.database import Database, Row


class Changes:
    def __init__(self, db: Database) -> None:
        self._db = db

    def put(self, earlier: int, later: int, chance: float) -> None:
        """Either may have been forgotten meanwhile."""
        self._db.execute(
            "INSERT INTO changes SELECT a.seq, b.seq, ? FROM memories a, memories b "
            "WHERE a.seq = ? AND b.seq = ? ON CONFLICT DO NOTHING",
            [chance, earlier, later],
        )

    def after(self, seqs: Sequence[int]) -> list[Row]:
        """Earlier, later and chance, the likeliest first."""
        chosen, keys = self._db.one_of("earlier", seqs)
        sql = f"SELECT earlier, later, chance FROM changes WHERE {chosen} ORDER BY chance DESC"
        return self._db.execute(sql, keys)

    def given_way_to(self, later: int) -> list[int]:
        """The memories that the user has said it stands in for."""
        sql = "SELECT earlier FROM changes WHERE later = ? AND chance >= 1"
        return self._db.column(sql, [later])
