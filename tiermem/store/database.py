"""What a back end provides. All other SQL is written once, in the dialect that both share."""

import os
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any, TypeVar

from tiermem.errors import StoreError
from tiermem.folder.layout import Folder
from tiermem.system import files

Row = tuple[Any, ...]
Clause = tuple[str, list[Any]]  # SQL with ? marks, and their values

T = TypeVar("T")

WRITE_WAIT = 60.0


def pages(values: Sequence[T], size: int = 500) -> Iterator[Sequence[T]]:
    """Split the values into chunks that are small enough for one SQL statement."""
    return (values[start : start + size] for start in range(0, len(values), size))


def marks(values: Sequence[object]) -> str:
    """The ? placeholders for an IN (...) list, or NULL if there are no values."""
    return ",".join("?" * len(values)) or "NULL"


def unindexed(condition: str) -> str:
    """Hide a condition from the planner, which might prefer its index to a look-up by key."""
    return f"CASE WHEN {condition} THEN 1 END = 1"


class Database(ABC):
    """One connection, used by one thread at a time. Driver errors are raised as StoreError."""

    folder: Folder
    place = ""  # tells this folder from others that share the database
    shared = False
    encrypted = False
    read_only = False  # True if this is a temporary copy of a store that cannot be written
    skip_locked = ""  # ends a SELECT that claims jobs
    schema_words: dict[str, str]  # what the schema's {placeholders} stand for

    depth = 0  # of open transactions

    @abstractmethod
    def execute(self, sql: str, values: Sequence[Any] = ()) -> list[Row]: ...

    @abstractmethod
    def execute_many(self, sql: str, rows: Iterable[Sequence[Any]]) -> None: ...

    @abstractmethod
    def begin(self, wait: float) -> None:
        """Start a write transaction. One runs at a time."""

    @abstractmethod
    def begin_snapshot(self) -> None:
        """Start a read transaction that sees one moment, and holds up no writer."""

    @abstractmethod
    def advance_serial(self, table: str, column: str) -> None:
        """After rows were inserted with their keys, have new keys start above those."""

    @abstractmethod
    def one_of(self, column: str, keys: Sequence[int]) -> Clause:
        """SQL condition that `column` is one of `keys`.

        The SQL text is the same for any number of keys, so the compiled statement is reused.
        """

    @abstractmethod
    def has_table(self, name: str) -> bool: ...

    @abstractmethod
    def term_counts(self, terms: Sequence[str]) -> dict[str, int]:
        """In how many memories each term occurs. Terms that occur in none may be left out."""

    @abstractmethod
    def matching(self, weights: dict[str, float], where: Clause, limit: int) -> list[int]:
        """The memories that satisfy `where` and best match any of the weighted terms."""

    @abstractmethod
    def having_all(self, terms: Sequence[str]) -> Clause:
        """SQL condition on the memories table: the memory contains every one of the terms."""

    @contextmanager
    def unflushed(self) -> Iterator[None]:
        """Commits inside do not wait for the disk. A power cut may undo them, but harms nothing."""
        yield

    def checkpoint(self) -> None:
        """Have the main file hold every commit, as far as that is possible without waiting."""
        return None

    def clear_log(self) -> bool:
        """Clear deleted rows out of the log. False if a reader prevents it for now."""
        return True

    def rewrite(self) -> None:
        """Rebuild the database files, so that no trace of a deleted row remains.

        Does nothing on PostgreSQL, where the server manages the files.
        """
        return None

    @abstractmethod
    def close(self) -> None: ...

    def value(self, sql: str, values: Sequence[Any] = ()) -> Any:
        rows = self.execute(sql, values)
        return rows[0][0] if rows else None

    def column(self, sql: str, values: Sequence[Any] = ()) -> list[Any]:
        return [row[0] for row in self.execute(sql, values)]

    @contextmanager
    def folder_lock(self, wait: float) -> Iterator[None]:
        """Take the folder's write lock. Other writers wait until a commit's files are in place."""
        if self.read_only:
            raise StoreError(f"{self.folder.path} is read-only. Nothing was saved.")
        try:
            descriptor = files.lock(self.folder.runtime("write.lock"), wait)
        except FileNotFoundError:
            raise StoreError(f"{self.folder.path} has been moved or removed.") from None
        if descriptor is None:
            raise StoreError(
                f"Another process has been writing to {self.folder.path} for {wait:g} s."
            )
        try:
            yield
        finally:
            os.close(descriptor)

    @contextmanager
    def transaction(self, wait: float = WRITE_WAIT) -> Iterator[None]:
        """All or nothing. An inner one that fails undoes only its own writes."""
        inner = f"SAVEPOINT level{self.depth}" if self.depth else None
        if inner:
            self.execute(inner)
        else:
            self.begin(wait)
        self.depth += 1
        try:
            yield
            self.execute(f"RELEASE {inner}" if inner else "COMMIT")
        except BaseException:
            with suppress(StoreError):  # the failure may have ended the transaction already
                self.execute(f"ROLLBACK TO {inner}" if inner else "ROLLBACK")
            raise
        finally:
            self.depth -= 1
