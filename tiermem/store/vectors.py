"""The stored vectors, from which any index can be rebuilt. Ids only grow."""

from collections.abc import Sequence
from typing import NamedTuple

from tiermem.store.database import Database, marks


class StoredVector(NamedTuple):
    id: int
    memory: int
    part: int
    vector: bytes


class VectorTable:
    def __init__(self, db: Database) -> None:
        self._db = db

    def put(self, memory: int, parts: Sequence[bytes]) -> None:
        self._db.execute("DELETE FROM vectors WHERE memory = ?", [memory])
        self._db.execute_many(
            "INSERT INTO vectors (memory, part, vector) VALUES (?, ?, ?)",
            [(memory, number, vector) for number, vector in enumerate(parts)],
        )

    def clear(self) -> None:
        self._db.execute("DELETE FROM vectors")

    def _select(self, tail: str, values: Sequence[int]) -> list[StoredVector]:
        sql = f"SELECT id, memory, part, vector FROM vectors WHERE {tail}"
        return [StoredVector(*row) for row in self._db.execute(sql, values)]

    def after(self, id: int, limit: int) -> list[StoredVector]:
        return self._select("id > ? ORDER BY id LIMIT ?", [id, limit])

    def of(self, memories: Sequence[int]) -> list[StoredVector]:
        return self._select(f"memory IN ({marks(memories)})", memories)

    def count_after(self, id: int) -> int:
        return int(self._db.value("SELECT count(*) FROM vectors WHERE id > ?", [id]))
