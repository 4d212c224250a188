"""Reading a ChromaDB folder that is not ours.

It is read as plain SQLite. ChromaDB itself would migrate the files on opening them, and can crash
on a damaged one, and this may be the user's only copy.
"""

import os
from contextlib import closing
from urllib.parse import quote

from sqlcipher3 import dbapi2 as sqlite

from tiermem.errors import StoreError
from tiermem.records import Json

_QUERY = """
    SELECT e.embedding_id, m.key, coalesce(m.string_value, m.int_value, m.float_value, m.bool_value)
    FROM embeddings e JOIN embedding_metadata m ON m.id = e.id
    JOIN segments s ON s.id = e.segment_id JOIN collections c ON c.id = s.collection
    WHERE c.name = 'memory' ORDER BY e.id
"""


def read_collection(folder: str) -> dict[str, Json]:
    """The metadata of each entry by its id, with the text under "chroma:document"."""
    path = os.path.join(folder, "chroma.sqlite3")
    entries: dict[str, Json] = {}
    try:
        with closing(sqlite.connect(f"file:{quote(path)}?mode=rw", uri=True)) as connection:
            for id, key, value in connection.execute(_QUERY):
                entries.setdefault(id, {})[key] = value
    except sqlite.Error as error:
        raise StoreError(f"{path}: {error}") from error
    return entries
