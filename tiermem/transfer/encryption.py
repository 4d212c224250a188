"""Converting a folder to and from encryption at rest.

One rename of a finished copy makes the change, so a kill at any point leaves a whole store.
"""

import os
import time
from contextlib import suppress

from tiermem.errors import InputError, StoreError
from tiermem.folder.layout import CONVERTING
from tiermem.lifecycle.refreshing import refresh_all
from tiermem.lifecycle.writer import Writer
from tiermem.store import snapshots
from tiermem.store.database import WRITE_WAIT
from tiermem.store.sqlite import Sqlite
from tiermem.store.tables import open_store
from tiermem.system import files
from tiermem.worker.process import stop

_SHORTEST_KEY = 8
_PATIENCE = 10.0


def convert(writer: Writer, *, encrypt: bool) -> None:
    db, folder = writer.store.db, writer.config.folder
    if not isinstance(db, Sqlite):
        raise InputError("Only an embedded store is encrypted here. On a server, encrypt its disk.")
    if db.encrypted == encrypt:
        writer.notify(f"The folder was {'' if encrypt else 'not '}encrypted; nothing changed.")
        return
    if encrypt and len(writer.key or "") < _SHORTEST_KEY:
        raise InputError(
            f"Give a key of at least {_SHORTEST_KEY} characters in MEMORY_MANAGER_KEY or with "
            "--key-file. `openssl rand -hex 32` makes a strong and quick one."
        )
    refresh_all(writer)
    _, worker_lock = stop(folder)
    try:
        deadline = time.monotonic() + _PATIENCE
        while not _replace(writer, db, writer.key if encrypt else None):
            if time.monotonic() > deadline:
                raise StoreError(f"Another program has {db.path} open. Close it and try again.")
            time.sleep(0.1)
    finally:
        db.close()
        writer.store = open_store(writer.config, writer.key)
        os.close(worker_lock)
    refresh_all(writer)


def _replace(writer: Writer, db: Sqlite, key: str | None) -> bool:
    from tiermem.index import chroma

    folder, views = writer.config.folder, writer.store.views
    with db.folder_lock(WRITE_WAIT):
        if not snapshots.has_sole_use(db):
            return False
        snapshots.copy(db, folder.runtime(CONVERTING), key)
        if key:  # before the rename: they are made again if it never comes
            chroma.discard(folder)
            for view in views.all():
                files.remove(views.path(view))
                with suppress(OSError):
                    os.rmdir(os.path.dirname(views.path(view)))
            folder.remove_drafts()
        db.close()
        os.replace(folder.runtime(CONVERTING), db.path)
    return True
