"""`migrate` and `backup`."""

import os
from collections.abc import Mapping
from contextlib import closing

from tiermem.errors import InputError
from tiermem.folder.config import Config
from tiermem.folder.layout import Folder
from tiermem.lifecycle.refreshing import refresh_all
from tiermem.lifecycle.writer import Writer
from tiermem.records import DEFAULT, Json, Progress
from tiermem.store import copying, snapshots
from tiermem.store.sqlite import Sqlite
from tiermem.store.tables import open_server, open_store
from tiermem.system import files


def require_owner(environ: Mapping[str, str]) -> None:
    if environ.get("MEMORY_MANAGER_FIXED_SCOPE") and environ.get("MEMORY_MANAGER_USER") != DEFAULT:
        raise InputError("This copies every user's memories, so only the owner's turn may run it.")


def _require_whole_store(writer: Writer) -> None:
    require_owner(writer.config.environ)
    if not writer.store.db.read_only:
        refresh_all(writer)


def migrate(writer: Writer, to: str, progress: Progress) -> Json:
    config = writer.config
    _require_whole_store(writer)
    if to == "postgres" or to.startswith(("postgres://", "postgresql://")):
        url = config.expanded("storage.url") if to == "postgres" else config.expand(to, "The URL")
        target = open_server(config.folder, url)
    elif "://" in to or "password=" in to:
        raise InputError("The target must be a postgresql:// URL, the word postgres, or a folder.")
    else:
        folder = Folder(os.path.abspath(os.path.expanduser(to)))
        folder.prepare()
        target = open_store(Config(folder), writer.key)
    with closing(target.db), closing(open_store(config, writer.key).db) as source:
        counts = copying.copy_all(source, target.db, progress)
    snapshots.write_runtime(target.db.folder, snapshots.packed_runtime(config.folder))
    if source.encrypted and not target.db.encrypted:
        writer.notify("The source is encrypted, and the copy is not.")
    return {name: counts[name] for name in ("memories", "vectors", "links")} | {"verified": True}


def backup(writer: Writer, path: str) -> str:
    db = writer.store.db
    if not isinstance(db, Sqlite):
        raise InputError("On a server, back up with `pg_dump --schema tiermem --extension vector`.")
    _require_whole_store(writer)
    path = os.path.realpath(os.path.join(path, "memory.db") if os.path.isdir(path) else path)
    if not os.path.isdir(os.path.dirname(path)):
        raise InputError(f"There is no folder {os.path.dirname(path)}.")
    if os.path.samefile(os.path.dirname(path), db.folder.path):
        raise InputError("Put the backup outside the memory folder.")
    if os.path.lexists(path):
        raise InputError(f"{path} exists already. Give the backup a new name.")
    draft = files.unused_name(f"{path}.tmp")
    snapshots.copy(
        db, draft, writer.key if db.encrypted else None, snapshots.packed_runtime(db.folder)
    )
    os.replace(draft, path)
    return path
