"""Whole copies of an embedded store: to encrypt it, to decrypt it, and as a snapshot."""

from tiermem.errors import StoreError
from tiermem.store.sqlite import Sqlite, key_literal
from tiermem.system import files


def copy(db: Sqlite, path: str, key: str | None) -> None:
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
    """Fold the log into the file, which SQLite allows only when nobody else has it open.

    Whoever opens the file afterwards waits for the folder's lock to start a new log.
    """
    db.execute("PRAGMA busy_timeout=100")
    try:
        return bool(db.value("PRAGMA journal_mode=DELETE") == "delete")
    except StoreError:
        return False
