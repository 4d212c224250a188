"""Reading other programs' SQLite files."""

import os
from collections.abc import Iterator
from contextlib import closing
from typing import Any
from urllib.parse import quote

from sqlcipher3 import dbapi2 as sqlite

from tiermem.errors import StoreError
from tiermem.records import Json

_CHROMA = """
    SELECT e.embedding_id, m.key, coalesce(m.string_value, m.int_value, m.float_value, m.bool_value)
    FROM embeddings e JOIN embedding_metadata m ON m.id = e.id
    JOIN segments s ON s.id = e.segment_id JOIN collections c ON c.id = s.collection
    WHERE c.name = 'memory' ORDER BY e.id
"""


def _rows(path: str, mode: str, query: str, what: str) -> Iterator[Any]:
    try:
        with closing(sqlite.connect(f"file:{quote(path)}?mode={mode}", uri=True)) as connection:
            yield from connection.execute(query)
    except sqlite.Error as error:
        raise StoreError(f"{path} cannot be read as {what} ({error}).") from error


def read_collection(folder: str) -> dict[str, Json]:
    """The metadata of each entry of ChromaDB's `memory`, with its text as "chroma:document".

    ChromaDB itself would migrate the files on opening them, and can crash on a damaged one, and
    this may be the user's only copy. Writing is allowed so that SQLite can finish a recovery.
    """
    entries: dict[str, Json] = {}
    for id, key, value in _rows(
        os.path.join(folder, "chroma.sqlite3"), "rw", _CHROMA, "ChromaDB's"
    ):
        entries.setdefault(id, {})[key] = value
    return entries


def openclaw_events(path: str) -> Iterator[tuple[str, int, str | None, bytes | None]]:
    """Session, position, and the event as JSON or compressed."""
    query = "SELECT session_id, seq, event_json, event_zstd FROM transcript_events ORDER BY 1, 2"
    return _rows(path, "ro", query, "OpenClaw's transcripts")
