"""The embedded back end: one SQLite file, which SQLCipher may encrypt."""

import json
import math
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from typing import Any

from sqlcipher3 import dbapi2 as sqlite

from tiermem.errors import StoreError
from tiermem.folder.layout import CONVERTING, DATABASE, HAS_DATABASE, Folder, foreign_database
from tiermem.store.database import WRITE_WAIT, Clause, Database, Row, marks
from tiermem.system import files

_SCHEMA_WORDS = {
    "prelude": "",
    "serial": "INTEGER PRIMARY KEY AUTOINCREMENT",
    "blob": "BLOB",
    "compact": "WITHOUT ROWID",
    "keywords": """
        CREATE VIRTUAL TABLE keywords USING fts5(terms, tokenize="ascii tokenchars '+#'");
        INSERT INTO keywords (keywords, rank) VALUES ('secure-delete', 1);
        CREATE VIRTUAL TABLE keyword_counts USING fts5vocab(keywords, row)""",
}
_IO_ERROR, _CORRUPT, _FULL, _NOT_A_DATABASE = 10, 11, 13, 26
_SETTINGS = (
    *("synchronous=FULL", "fullfsync=ON"),  # macOS flushes the drive's cache only when asked
    *("secure_delete=ON", "foreign_keys=ON", "temp_store=MEMORY", "journal_size_limit=4000000"),
    "cache_size=-2000",  # 2 MB for each connection, where sqlcipher3's default is 8 MB
)


def _code(error: Exception) -> int:
    return int(getattr(error, "sqlite_errorcode", 0)) & 0xFF


def key_literal(key: str | None) -> str:
    """64 hex digits are a raw key, which skips the slow derivation that a passphrase needs."""
    if key and re.fullmatch("[0-9a-fA-F]{64}", key):
        key = f"x'{key}'"
    return "'" + (key or "").replace("'", "''") + "'"


def is_encrypted(folder: Folder) -> bool:
    """Takes no lock, and so answers while others hold theirs."""
    try:
        with closing(sqlite.connect(folder.file(DATABASE), timeout=0)) as connection:
            connection.execute("PRAGMA schema_version")
    except sqlite.Error as error:
        return _code(error) == _NOT_A_DATABASE
    return False


class Sqlite(Database):
    schema_words = _SCHEMA_WORDS

    def __init__(self, folder: Folder, key: str | None = None) -> None:
        self.folder = folder
        self.path = folder.file(DATABASE)
        folder.require_database()
        if folder.is_read_only():
            self._open_copy(key)
            return
        self._open(key)
        if self.value("SELECT 1 FROM sqlite_schema") and not self.has_table("document_sources"):
            self.close()
            raise foreign_database(self.path)
        if self.value("PRAGMA journal_mode") != "wal" or os.path.exists(folder.runtime(CONVERTING)):
            with self.folder_lock(WRITE_WAIT):  # it is new, or being converted, or that was killed
                self.close()
                files.remove(folder.runtime(CONVERTING))
                self._open(key)
                self.execute("PRAGMA journal_mode=WAL")
        if not os.path.exists(folder.runtime(HAS_DATABASE)):
            with suppress(OSError):
                files.create(folder.runtime(HAS_DATABASE)).close()

    def _open_copy(self, key: str | None) -> None:
        """Open a temporary copy of a read-only store.

        Reading the WAL and migrating an earlier format both need write access. The copy is unlinked
        once it is open.
        """
        import shutil
        import tempfile

        original, scratch = self.path, tempfile.mkdtemp()
        try:
            self.path, self.read_only = os.path.join(scratch, DATABASE), True
            for ending in ("", "-wal"):
                with suppress(FileNotFoundError):
                    shutil.copyfile(original + ending, self.path + ending)
            self._open(key)
            self.execute("PRAGMA journal_mode=MEMORY")
        except StoreError as error:
            raise StoreError(str(error).replace(self.path, original)) from None
        finally:
            shutil.rmtree(scratch, ignore_errors=True)
        self.path, self._inode = original, os.stat(original).st_ino

    def _open(self, key: str | None) -> None:
        # Never open a file that exists: closing it would drop this process's SQLite locks.
        with suppress(FileExistsError):
            os.close(os.open(self.path, os.O_CREAT | os.O_EXCL, 0o600))
        self._inode = os.stat(self.path).st_ino
        self.encrypted = not self._connect(None)
        if self.encrypted:
            if not key:
                raise StoreError(
                    f"{self.path} is encrypted, or else damaged or not ours. Give its key in "
                    "MEMORY_MANAGER_KEY or with --key-file."
                )
            if not self._connect(key):
                raise StoreError(f"The key does not open {self.path}. Check the key.")
        for setting in _SETTINGS:
            self.execute(f"PRAGMA {setting}")
        self._connection.create_function("exp", 1, math.exp, deterministic=True)

    def _connect(self, key: str | None) -> bool:
        try:
            self._connection = sqlite.connect(
                self.path, timeout=WRITE_WAIT, isolation_level=None, check_same_thread=False
            )
            if key:
                self._connection.execute("PRAGMA cipher_log_level=NONE")
                self._connection.execute(f"PRAGMA key={key_literal(key)}")
            self._connection.execute("PRAGMA schema_version")
        except sqlite.Error as error:
            if _code(error) != _NOT_A_DATABASE:
                raise self._failure(error) from error
            self._connection.close()
            return False
        return True

    def _failure(self, error: Exception) -> StoreError:
        hint = " Check that the disk has room." if _code(error) in (_FULL, _IO_ERROR) else ""
        if _code(error) == _CORRUPT:
            hint = (
                " To restore, copy a backup into an empty folder: a memory.db-wal left beside it "
                "damages it. To rescue the text that the other files hold, run `salvage FILE`."
            )
        return StoreError(f"{self.path}: {error}.{hint}")

    def execute(self, sql: str, values: Sequence[Any] = ()) -> list[Row]:
        try:
            rows: list[Row] = self._connection.execute(sql, values).fetchall()
        except sqlite.Error as error:
            raise self._failure(error) from error
        return rows

    def execute_many(self, sql: str, rows: Iterable[Sequence[Any]]) -> None:
        try:
            self._connection.executemany(sql, rows)
        except sqlite.Error as error:
            raise self._failure(error) from error

    def begin(self, wait: float) -> None:
        if not files.signature(self.path).startswith(f"{self._inode}-"):
            raise StoreError(f"{self.path} was replaced or removed. Nothing was saved; try again.")
        self._waiting(wait, "BEGIN IMMEDIATE")

    def _waiting(self, seconds: float, sql: str) -> Any:
        self.execute(f"PRAGMA busy_timeout={seconds * 1000:.0f}")
        try:
            return self.value(sql)
        finally:
            self.execute(f"PRAGMA busy_timeout={WRITE_WAIT * 1000:.0f}")

    def begin_snapshot(self) -> None:
        self.execute("BEGIN")

    def advance_serial(self, table: str, column: str) -> None:
        """SQLite does so by itself."""

    def in_transaction(self) -> bool:
        return bool(self._connection.in_transaction)

    def one_of(self, column: str, keys: Sequence[int]) -> Clause:
        return f"{column} IN (SELECT value FROM json_each(?))", [json.dumps(list(keys))]

    def has_table(self, name: str) -> bool:
        return bool(self.value("SELECT 1 FROM sqlite_schema WHERE name = ?", [name]))

    def term_counts(self, terms: Sequence[str]) -> dict[str, int]:
        sql = f"SELECT term, doc FROM keyword_counts WHERE term IN ({marks(terms)})"
        return dict(self.execute(sql, terms))

    def matching(self, weights: dict[str, float], where: Clause, limit: int) -> list[int]:
        # A bound value is still query syntax, so each term is quoted. Terms hold no quotes.
        query = " OR ".join(f'"{term}"' for term in weights)
        # Sorting first means that only the best matches are looked up to be checked.
        return self.column(
            "SELECT best FROM (SELECT rowid AS best FROM keywords WHERE keywords MATCH ? "
            "ORDER BY bm25(keywords), rowid DESC LIMIT -1) "
            f"WHERE (SELECT 1 FROM memories WHERE seq = best AND {where[0]}) LIMIT ?",
            [query, *where[1], limit],
        )

    def having_all(self, terms: Sequence[str]) -> Clause:
        query = " AND ".join(f'"{term}"' for term in terms)
        return "seq IN (SELECT rowid FROM keywords WHERE keywords MATCH ?)", [query]

    @contextmanager
    def unflushed(self) -> Iterator[None]:
        self.execute("PRAGMA synchronous=NORMAL")
        try:
            yield
        finally:
            self.execute("PRAGMA synchronous=FULL")

    def checkpoint(self) -> None:
        self.execute("PRAGMA wal_checkpoint(PASSIVE)")

    def clear_log(self) -> bool:
        return not self._waiting(3, "PRAGMA wal_checkpoint(TRUNCATE)")

    def rewrite(self) -> None:
        """secure_delete misses the copies that moving a row leaves in a page's free space."""
        # FTS5 keeps the start of a deleted term for as long as it marks the border of two pages.
        self.execute("INSERT INTO keywords (keywords) VALUES ('rebuild')")
        # The working copy is as large as the store. An encrypted store's must stay off the disk.
        self.execute(f"PRAGMA temp_store={'MEMORY' if self.encrypted else 'FILE'}")
        try:
            self.execute("VACUUM")
        finally:
            self.execute("PRAGMA temp_store=MEMORY")

    def close(self) -> None:
        self._connection.close()
