"""The stored vectors, from which any index can be rebuilt. Ids only grow."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from tiermem.records import STATEMENT
from tiermem.store.database import Database

# What a vector belongs to. A statement counts as the prompt that it is from.
OF_FACT, OF_PROMPT, OF_REPLY = range(3)
_SORT = (
    f"CASE WHEN source = '{STATEMENT}' THEN {OF_PROMPT} "
    f"WHEN role IS NULL OR type NOT IN ('short', 'archive') THEN {OF_FACT} "
    f"WHEN role = 'user' THEN {OF_PROMPT} ELSE {OF_REPLY} END"
)


class StoredVector(NamedTuple):
    id: int
    memory: int
    part: int
    vector: bytes
    sort: int = OF_FACT  # OF_FACT, OF_PROMPT or OF_REPLY; only `after` fills it in


class VectorTable:
    def __init__(self, db: Database) -> None:
        self._db = db

    def put(self, memory: int, parts: Mapping[int, bytes]) -> None:
        """Store a memory's vectors, keyed by part number, replacing any it has for those parts."""
        keys = [(memory, number) for number in parts]
        self._db.execute_many("DELETE FROM vectors WHERE memory = ? AND part = ?", keys)
        self._db.execute_many(
            "INSERT INTO vectors (memory, part, vector) VALUES (?, ?, ?)",
            [(memory, number, vector) for number, vector in parts.items()],
        )

    def clear(self) -> None:
        self._db.execute("DELETE FROM vectors")

    def after(self, id: int, limit: int, *, messages: bool = True) -> list[StoredVector]:
        others = "" if messages else f"AND {_SORT} = {OF_FACT}"
        rows = self._db.execute(
            f"SELECT vectors.id, memory, part, vector, {_SORT} FROM vectors "
            f"CROSS JOIN memories WHERE seq = memory AND vectors.id > ? {others} "
            "ORDER BY vectors.id LIMIT ?",
            [id, limit],
        )
        return [StoredVector(*row) for row in rows]

    def of(self, memories: Sequence[int]) -> list[StoredVector]:
        chosen, keys = self._db.one_of("memory", memories)
        sql = f"SELECT id, memory, part, vector FROM vectors WHERE {chosen}"
        return [StoredVector(*row) for row in self._db.execute(sql, keys)]

    def count_after(self, id: int) -> int:
        return int(self._db.value("SELECT count(*) FROM vectors WHERE id > ?", [id]))
