"""The server's vector index: pgvector's HNSW, over a copy of the stored vectors."""

import json
import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from tiermem.errors import StoreError
from tiermem.store.tables import Store
from tiermem.store.vectors import StoredVector

_MOST_DIMENSIONS = 4000  # HNSW's limit; beyond it the server compares with every row


def require_pgvector(version: str) -> None:
    if [int(number) for number in re.findall(r"\d+", version)[:2]] < [0, 8]:
        raise StoreError(
            f"The server has pgvector {version}, and 0.8 or later is needed. Install that there, "
            "and run ALTER EXTENSION vector UPDATE"
        )


class ServerIndex:
    """Every host's worker feeds it. Adding a vector twice does no harm, so they need no lock."""

    def __init__(self, store: Store, generation: str) -> None:
        db = store.db
        require_pgvector(db.value("SELECT extversion FROM pg_extension WHERE extname = 'vector'"))
        if store.meta.get("vector_index") != generation:
            with db.transaction():
                if store.meta.get("vector_index") != store.meta.get("generation") == generation:
                    size = len(store.meta.get("calibration")["probe"])
                    db.execute("DROP TABLE IF EXISTS vector_index")
                    db.execute(
                        "CREATE TABLE vector_index (id BIGINT PRIMARY KEY REFERENCES vectors ON "
                        "DELETE CASCADE, memory BIGINT NOT NULL, "
                        f"embedding halfvec({size}) NOT NULL)"
                    )
                    if size <= _MOST_DIMENSIONS:
                        db.execute(
                            "CREATE INDEX ON vector_index USING hnsw (embedding halfvec_cosine_ops)"
                        )
                    store.meta.set("vector_index", generation)
        self._catch_up(store)

    def _catch_up(self, store: Store) -> None:
        self.last: int = store.db.value("SELECT coalesce(max(id), 0) FROM vector_index")

    def add(self, store: Store, rows: Sequence[StoredVector]) -> None:
        self._catch_up(store)
        fresh = [row for row in rows if row.id > self.last]
        store.db.execute(
            "INSERT INTO vector_index SELECT id, memory, embedding::halfvec "
            "FROM unnest(?::bigint[], ?::text[]) AS new (id, embedding) JOIN vectors USING (id) "
            "ORDER BY id FOR KEY SHARE OF vectors ON CONFLICT DO NOTHING",
            [
                [row.id for row in fresh],
                [json.dumps(np.frombuffer(row.vector, np.float32).tolist()) for row in fresh],
            ],
        )
        self.last = max(self.last, rows[-1].id)

    def nearest(self, store: Store, vector: Any, count: int) -> list[tuple[float, int]]:
        store.db.execute(
            f"SET hnsw.ef_search = {min(count, 1000)}; SET hnsw.iterative_scan = relaxed_order"
        )
        sql = "SELECT embedding <=> ?::halfvec, memory FROM vector_index ORDER BY 1 LIMIT ?"
        found = store.db.execute(sql, [json.dumps(vector.tolist()), count])
        return [(1 - distance, seq) for distance, seq in found]

    def is_intact(self) -> bool:
        return True

    def close(self) -> None:
        """It lives on the server."""
