"""Reading other programs' SQLite files."""

import os
import re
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


def is_chroma_file(name: str) -> bool:
    """Its database, or the folder of one of its indexes."""
    return re.fullmatch(r"chroma\.sqlite3(-\w+)?|[0-9a-f]{8}(-[0-9a-f]{4,12}){4}", name) is not None


def collections(folder: str, mode: str) -> list[str]:
    path = os.path.join(folder, "chroma.sqlite3")
    return [row[0] for row in _rows(path, mode, "SELECT name FROM collections", "ChromaDB's")]


def read_collection(folder: str, mode: str) -> dict[str, Json]:
    """The metadata of each entry of ChromaDB's `memory`, with its text as "chroma:document".

    ChromaDB itself would migrate the files on opening them, and can crash on a damaged one, and
    this may be the user's only copy. The mode "rw" lets SQLite finish a recovery, and "ro" not.
    """
    entries: dict[str, Json] = {}
    for id, key, value in _rows(
        os.path.join(folder, "chroma.sqlite3"), mode, _CHROMA, "ChromaDB's"
    ):
        entries.setdefault(id, {})[key] = value
    return entries


def openclaw_events(path: str) -> Iterator[tuple[str, int, str | None, bytes | None]]:
    """Session, position, and the event as JSON or compressed."""
    query = "SELECT session_id, seq, event_json, event_zstd FROM transcript_events ORDER BY 1, 2"
    return _rows(path, "ro", query, "OpenClaw's transcripts")
