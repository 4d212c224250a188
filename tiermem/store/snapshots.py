"""Whole copies of an embedded store: to encrypt it, to decrypt it, and as a snapshot."""

import glob
import json
import os
from fnmatch import fnmatch

from tiermem.errors import StoreError
from tiermem.folder.layout import PROJECTS, WITHHELD, Folder
from tiermem.store.database import WRITE_WAIT, Database
from tiermem.store.meta import Meta
from tiermem.store.sqlite import Sqlite, key_literal
from tiermem.system import files

# Runtime files that go with a backup or a move. Without them the copy would lose its pauses, its
# record of withheld text, and what it knows of project names.
_RUNTIME_FILES = ("pauses-*.json", "paused/*", f"{WITHHELD}/*/*", PROJECTS)


def packed_runtime(folder: Folder) -> dict[str, str]:
    root = folder.runtime("")
    names = (name for pattern in _RUNTIME_FILES for name in glob.glob(pattern, root_dir=root))
    return {name: files.read_text(folder.runtime(name)) for name in names}


def unpack_runtime(db: Database) -> None:
    """Write out the files that a backup has brought along."""
    packed = Meta(db).get("runtime")
    if packed is None or db.read_only:
        return
    with db.folder_lock(WRITE_WAIT), db.transaction():
        write_runtime(db.folder, packed)
        Meta(db).set("runtime", None)


def write_runtime(folder: Folder, packed: dict[str, str]) -> None:
    for name, text in packed.items():
        path = folder.runtime(os.path.normpath(name))
        is_ours = any(fnmatch(os.path.normpath(name), pattern) for pattern in _RUNTIME_FILES)
        if is_ours and not os.path.exists(path):
            folder.make(os.path.dirname(path))
            files.write_text(path, text)


def copy(db: Sqlite, path: str, key: str | None, runtime: dict[str, str] | None = None) -> None:
    """Write a consistent copy under that key, or in the clear. Other writers need not wait."""
    files.create(path).close()
    try:
        db.execute(f"ATTACH DATABASE ? AS copy KEY {key_literal(key)}", [path])
        try:
            db.execute("PRAGMA copy.journal_mode=OFF")
            db.execute("BEGIN")
            db.execute("SELECT sqlcipher_export('copy')")
            counts = [
                db.value(f"SELECT count(*) FROM {name}.memories") for name in ("main", "copy")
            ]
            if runtime:
                db.execute("REPLACE INTO copy.meta VALUES ('runtime', ?)", [json.dumps(runtime)])
            db.execute("COMMIT")
            if counts[0] != counts[1] or db.value("PRAGMA copy.quick_check") != "ok":
                raise StoreError(f"The copy at {path} did not come out whole.")
        finally:
            if db.in_transaction():
                db.execute("ROLLBACK")
            db.execute("DETACH DATABASE copy")
        with open(path, "r+b") as file:
            files.flush_to_disk(file)
    except BaseException:
        files.remove(path)
        raise


def has_sole_use(db: Sqlite) -> bool:
    """Try to leave WAL mode, and return whether that worked.

    This merges the WAL into the file, which SQLite allows only when nobody else has it open.
    Whoever opens the file afterwards waits for the folder's lock before starting a new WAL.
    """
    db.execute("PRAGMA busy_timeout=100")
    try:
        return bool(db.value("PRAGMA journal_mode=DELETE") == "delete")
    except StoreError:
        return False
