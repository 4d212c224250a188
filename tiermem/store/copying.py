"""Copying a whole store into an empty one, of either kind, and checking the copy."""

import hashlib
from collections.abc import Iterator

from tiermem.errors import InputError, StoreError
from tiermem.records import STORED_FIELDS, Progress
from tiermem.store.database import Database, Row, marks

# Each table's columns, parents first. Where the first is a key in _PAGED, it is read in pages.
TABLES = {
    "memories": f"seq digest {' '.join(STORED_FIELDS[:-1])}",
    "keywords": "rowid terms",
    "sources": "memory source",
    "changes": "earlier later",
    "forgotten": "id",
    "erasures": "user agent id",
    "vectors": "id memory part vector",
    "mentions": "memory user concept name kind companions",
    "links": "agent user source target source_name target_name relation weight directed",
    "documents": "seq agent user path lock trail at latest body",
    "document_sources": "document source",
    "jobs": "seq node memory document attempts due parked error backlog parts_done",
    "node_log": "seq at agent user node path outcome detail",
    "views": "user agent name revision",
    "meta": "key value",
}
_SERIALS = {
    "memories": "seq",
    "vectors": "id",
    "documents": "seq",
    "jobs": "seq",
    "node_log": "seq",
}
_PAGED = _SERIALS | {"keywords": "rowid", "mentions": "memory"}
_PAGE = 1000


def _columns(table: str) -> str:
    return ", ".join(f'"{name}"' for name in TABLES[table].split())


def _pages(db: Database, table: str) -> Iterator[list[Row]]:
    select = f"SELECT {_columns(table)} FROM {table}"
    if table == "meta":  # skip the keys that are specific to one machine or one back end
        yield [row for row in db.execute(select) if "@" not in row[0] and row[0] != "vector_index"]
    elif key := _PAGED.get(table):
        start = 0
        while (
            start := db.value(f"SELECT min({key}) FROM {table} WHERE {key} >= ?", [start])
        ) is not None:
            yield db.execute(f"{select} WHERE {key} >= ? AND {key} < ?", [start, start + _PAGE])
            start += _PAGE
    else:
        yield db.execute(select)


def _digest(rows: list[Row]) -> int:
    """Summed, so that the order of rows does not matter."""
    return sum(int.from_bytes(hashlib.sha256(repr(row).encode()).digest()) for row in rows)


def copy_all(source: Database, target: Database, progress: Progress) -> dict[str, int]:
    """One snapshot of the source, in one commit of the target. Returns each table's row count."""
    counts = {}
    source.begin_snapshot()
    with target.folder_lock(60), target.transaction():
        if any(
            target.value(f"SELECT 1 FROM {t} LIMIT 1") for t in ("memories", "forgotten", "links")
        ):
            raise InputError(
                "The target holds memories already. Migrate into an empty one, or add to this one "
                "with `export` and `import`."
            )
        for table in ("published", *reversed(TABLES)):
            target.execute(f"DELETE FROM {table}")
        for table, names in TABLES.items():
            total, counts[table], digest = source.value(f"SELECT count(*) FROM {table}"), 0, 0
            for rows in _pages(source, table):
                insert = f"INSERT INTO {table} ({_columns(table)}) VALUES ({marks(names.split())})"
                target.execute_many(insert, rows)
                counts[table], digest = counts[table] + len(rows), digest + _digest(rows)
                progress(f"Copying {table}", counts[table], total)
            if digest != sum(map(_digest, _pages(target, table))):
                raise StoreError(f"The copy of {table} differs from its source. Nothing was saved.")
            if table in _SERIALS:
                target.advance_serial(table, _SERIALS[table])
    return counts
