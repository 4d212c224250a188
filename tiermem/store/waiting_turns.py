"""Turns that a hook could not store in time. Each waits in a file of its own for the next write.

The files are SQLite's, so that an encrypted folder's key covers them too.
"""

import glob
import json
import os
import time
from collections.abc import Iterator
from contextlib import closing

from sqlcipher3 import dbapi2 as sqlite

from tiermem.errors import StoreError
from tiermem.folder.layout import WAITING_TURNS, Folder
from tiermem.records import Memory
from tiermem.store.sqlite import key_literal
from tiermem.system import files

_LOCK = "waiting-turns.lock"


def put(folder: Folder, key: str | None, turn: Memory) -> None:
    folder.make(folder.runtime(WAITING_TURNS))
    name = f"{time.time_ns()}-{os.getpid()}" + (".sealed" if key else ".plain")
    path = os.path.join(folder.runtime(WAITING_TURNS), name)
    draft, lock = f"{path}.tmp", files.lock(folder.runtime(_LOCK), wait=1)
    try:
        files.create(draft).close()
        with closing(sqlite.connect(draft, isolation_level=None)) as connection:
            if key:
                connection.execute(f"PRAGMA key={key_literal(key)}")
            connection.execute("PRAGMA journal_mode=OFF")
            body = json.dumps([turn._asdict()])
            connection.execute("CREATE TABLE turns AS SELECT ? AS body", [body])
        os.replace(draft, path)
    except sqlite.Error as error:
        raise StoreError(f"The turn could not be kept in {path}: {error}.") from error
    finally:
        files.remove(draft)
        if lock is not None:
            os.close(lock)


def _remove_drafts(folder: Folder) -> None:
    """Remove temporary files left by killed hooks. A hook that is still writing holds the lock."""
    drafts = glob.glob(os.path.join(glob.escape(folder.runtime(WAITING_TURNS)), "*.tmp"))
    if drafts and (lock := files.lock(folder.runtime(_LOCK))) is not None:
        for draft in drafts:
            files.remove(draft)
        os.close(lock)


def paths(folder: Folder) -> list[str]:
    """Oldest first."""
    place = folder.runtime(WAITING_TURNS)
    names = os.listdir(place) if os.path.isdir(place) else []
    return [os.path.join(place, name) for name in sorted(names) if not name.endswith(".tmp")]


def readable(folder: Folder, key: str | None) -> Iterator[tuple[str, list[Memory]]]:
    """Each file with its turns. One that needs another key stays for a caller who has that."""
    _remove_drafts(folder)
    for path in paths(folder):
        try:
            with closing(sqlite.connect(path)) as connection:
                if path.endswith(".sealed"):
                    connection.execute("PRAGMA cipher_log_level=NONE")
                    connection.execute(f"PRAGMA key={key_literal(key)}")
                (body,) = connection.execute("SELECT body FROM turns").fetchone()
        except sqlite.Error:
            continue
        yield path, [Memory(**{"changed_at": None} | turn) for turn in json.loads(body)]
