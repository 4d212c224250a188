"""The pipeline's path-named documents, and the log of what its nodes did."""

import json
from collections.abc import Sequence
from typing import Any, NamedTuple

from tiermem.records import Json, Scope
from tiermem.store.database import Database

_LOG_LENGTH = 2000
_LOG_FIELDS = ("at", "node", "path", "outcome", "detail")


class Document(NamedTuple):
    path: str
    body: Any
    scope: Scope
    sources: tuple[str, ...] = ()  # forgetting any of these memories removes the document
    lock: str = "write_overwrite"
    trail: str = ""  # the ids of the nodes that it has come through, with spaces
    at: float = 0.0
    seq: int = 0


class Documents:
    def __init__(self, db: Database) -> None:
        self._db = db

    def _select(self, tail: str, values: Sequence[Any]) -> list[Document]:
        rows = self._db.execute(
            f'SELECT path, body, agent, "user", lock, trail, at, seq FROM documents WHERE {tail}',
            values,
        )
        sql = "SELECT source FROM document_sources WHERE document = ?"
        return [
            Document(
                path,
                json.loads(body),
                Scope(agent, user),
                tuple(self._db.column(sql, [rest[-1]])),
                *rest,
            )
            for path, body, agent, user, *rest in rows
        ]

    def get(self, seq: int) -> Document | None:
        return next(iter(self._select("seq = ?", [seq])), None)

    def at_path(self, scope: Scope, path: str) -> Document | None:
        found = self._select('agent = ? AND "user" = ? AND path = ? AND latest = 1', [*scope, path])
        return next(iter(found), None)

    def under(self, scope: Scope, prefix: str) -> list[Document]:
        return self._select(
            '"user" = ? AND agent = ? AND latest = 1 AND substr(path, 1, ?) = ? ORDER BY seq',
            [scope.user, scope.agent, len(prefix), prefix],
        )

    def made_from(self, ids: Sequence[str]) -> list[Document]:
        sql = "SELECT document FROM document_sources WHERE source = ?"
        seqs = {seq for id in ids for seq in self._db.column(sql, [id])}
        return [document for seq in seqs for document in self._select("seq = ?", [seq])]

    def insert(self, document: Document) -> int:
        seq: int = self._db.value(
            'INSERT INTO documents (agent, "user", path, lock, trail, at, body) '
            "VALUES (?, ?, ?, ?, ?, ?, ?) RETURNING seq",
            [
                *document.scope,
                *(document.path, document.lock, document.trail, document.at),
                json.dumps(document.body),
            ],
        )
        self._db.execute_many(
            "INSERT INTO document_sources VALUES (?, ?)",
            [(seq, source) for source in set(document.sources)],
        )
        return seq

    def delete(self, seq: int) -> None:
        """Its jobs go with it."""
        self._db.execute("DELETE FROM documents WHERE seq = ?", [seq])

    def retire(self, seq: int) -> None:
        """Free a document's path for its next version, while its jobs still need it."""
        self._db.execute("UPDATE documents SET latest = NULL WHERE seq = ?", [seq])
        self.delete_if_consumed(seq)

    def delete_if_consumed(self, seq: int) -> None:
        """Delete the document if it has no jobs left.

        The latest version is kept if its lock is anything other than write_overwrite.
        """
        self._db.execute(
            "DELETE FROM documents WHERE seq = ? AND (latest IS NULL OR lock = 'write_overwrite') "
            "AND NOT EXISTS (SELECT 1 FROM jobs WHERE document = documents.seq)",
            [seq],
        )

    def drop_jobs(self, jobs: Sequence[int]) -> None:
        chosen, keys = self._db.one_of("seq", jobs)
        for seq in self._db.column(f"DELETE FROM jobs WHERE {chosen} RETURNING document", keys):
            self.delete_if_consumed(seq)

    def log(self, scope: Scope, at: float, node: str, path: str, outcome: str, detail: str) -> None:
        seq = self._db.value(
            'INSERT INTO node_log (agent, "user", at, node, path, outcome, detail) '
            "VALUES (?, ?, ?, ?, ?, ?, ?) RETURNING seq",
            [*scope, at, node, path, outcome, detail],
        )
        self._db.execute("DELETE FROM node_log WHERE seq <= ?", [seq - _LOG_LENGTH])

    def read_log(self, scope: Scope, node: str | None, limit: int) -> list[Json]:
        rows = self._db.execute(
            f'SELECT {", ".join(_LOG_FIELDS)} FROM node_log WHERE agent = ? AND "user" = ? '
            "AND node = coalesce(?, node) ORDER BY seq DESC LIMIT ?",
            [*scope, node, limit],
        )
        return [dict(zip(_LOG_FIELDS, row, strict=True)) for row in reversed(rows)]

    def blank_errors(self, user: str) -> None:
        """Erase the user's logged node errors, which may quote the text that a node failed on."""
        blank = "(erased along with a memory)"
        self._db.execute(
            "UPDATE node_log SET detail = ? WHERE \"user\" = ? AND outcome <> 'done'", [blank, user]
        )
        self._db.execute(
            "UPDATE jobs SET error = ? WHERE error IS NOT NULL "
            'AND document IN (SELECT seq FROM documents WHERE "user" = ?)',
            [blank, user],
        )
