"""The durable work queue. A job is written in the same commit as the change that needs it.

A worker leases a job for a limited time, and renews the lease while it is alive. Only the current
holder can finish a job, in the commit that stores the result, so each job takes effect once.
"""

import time
from collections.abc import Sequence
from typing import NamedTuple

from tiermem.records import Scope
from tiermem.store.database import Database, Row, marks

# Jobs on a memory. All others carry a document to a pipeline node.
INDEX = "(index)"  # make its vectors
CONCEPTS = "(concepts)"  # find its concepts
ANNOUNCE = "(announce)"  # tell the pipeline of a user's new message
READ = "(read)"  # extract its dates and the user's explicit statements
# A job's `backlog`: the lower goes first.
FRESH, IMPORTED, UPGRADED = range(3)
PACE = "index.pace"  # in `meta`: the tokens a second at which this machine makes vectors
HOLD_SECONDS = 20.0
_ORDERS = {INDEX: "backlog, seq DESC", READ: "backlog, seq DESC", CONCEPTS: "seq", ANNOUNCE: "seq"}
_READY = (
    "node = ? AND backlog <= ? AND parked = 0 AND due <= ? AND held_until < ?"
    " AND (place IS NULL OR place = ?)"
)
_HELD_BY = "holder IS NOT NULL AND substr(holder, 1, ?) = ?"


class Job(NamedTuple):
    seq: int
    node: str
    memory: int | None
    document: int | None
    attempts: int
    holder: str
    backlog: int
    parts_done: int  # how many parts of a long text have been embedded so far


class WaitingJob(NamedTuple):
    """A pipeline job, as shown to its owner."""

    seq: int
    node: str
    path: str
    attempts: int
    due: float
    parked: int
    error: str | None
    held_until: float
    place: str | None


class Jobs:
    def __init__(self, db: Database) -> None:
        self._db = db

    def enqueue(self, queue: str, memory: int, *, backlog: bool = False) -> None:
        sql = "INSERT INTO jobs (node, memory, backlog) VALUES (?, ?, ?)"
        self._db.execute(sql, [queue, memory, int(backlog)])

    def enqueue_all(self, queue: str) -> None:
        self._db.execute("DELETE FROM jobs WHERE node = ?", [queue])
        self._db.execute(
            "INSERT INTO jobs (node, memory, backlog) SELECT ?, seq, 1 FROM memories "
            "ORDER BY at, seq",
            [queue],
        )

    def put_newest_first(self) -> None:
        """Queue the imported backlog anew by the memories' own times, whatever the files' order."""
        last = self._db.value("SELECT coalesce(max(seq), 0) FROM jobs")
        untouched = "node IN (?, ?) AND backlog = ? AND attempts = 0 AND jobs.seq <= ?"
        self._db.execute(
            "INSERT INTO jobs (node, memory, backlog) SELECT node, memory, backlog FROM jobs "
            f"JOIN memories ON memories.seq = memory WHERE {untouched} ORDER BY at, memory",
            [INDEX, READ, IMPORTED, last],
        )
        self._db.execute(f"DELETE FROM jobs WHERE {untouched}", [INDEX, READ, IMPORTED, last])

    def size(self, queue: str) -> tuple[int, int]:
        """How many memories wait in it, and their tokens."""
        count, tokens = self._db.execute(
            "SELECT count(*), coalesce(sum(tokens), 0) FROM jobs "
            "JOIN memories ON memories.seq = memory WHERE node = ? AND parked = 0",
            [queue],
        )[0]
        return count, int(tokens)

    def deliver(self, node: str, document: int, due: float, *, here: bool = False) -> None:
        """`here` keeps the job from other hosts, as it needs a file in this folder."""
        self._db.execute(
            "INSERT INTO jobs (node, document, due, place) VALUES (?, ?, ?, ?)",
            [node, document, due, self._db.place if here else None],
        )

    def has_ready(self, node: str, now: float, backlog: int = UPGRADED) -> bool:
        sql = f"SELECT 1 FROM jobs WHERE {_READY} LIMIT 1"
        return bool(self._db.value(sql, [node, backlog, now, time.time(), self._db.place]))

    def any_due(self, nodes: Sequence[str], now: float) -> bool:
        """Whether any of the nodes has a job that is running or ready."""
        sql = f"SELECT 1 FROM jobs WHERE parked = 0 AND due <= ? AND node IN ({marks(nodes)})"
        return bool(self._db.value(f"{sql} LIMIT 1", [now, *nodes]))

    def nodes(self) -> list[str]:
        """The pipeline nodes that have jobs."""
        return self._db.column("SELECT DISTINCT node FROM jobs WHERE document > 0")

    def claim(
        self, node: str, holder: str, now: float, limit: int = 1, backlog: int = UPGRADED
    ) -> list[Job]:
        """Vectors go newest first, the backlog last. Other jobs go in order, failed ones last.

        One statement, so it needs no transaction and hosts claim side by side.
        """
        order = _ORDERS.get(node, "error IS NOT NULL, seq")
        rows = self._db.execute(
            "UPDATE jobs SET holder = ?, held_until = ?, attempts = attempts + 1 WHERE seq IN ("
            f"SELECT seq FROM jobs WHERE {_READY} ORDER BY {order} LIMIT ? {self._db.skip_locked}) "
            "RETURNING seq, node, memory, document, attempts, holder, backlog, parts_done",
            [
                holder,
                time.time() + HOLD_SECONDS,
                node,
                backlog,
                now,
                time.time(),
                self._db.place,
                limit,
            ],
        )
        return sorted(Job(*row) for row in rows)

    def renew(self, holders: str) -> None:
        """Extend the leases of all holders whose name starts with `holders`.

        `release` and `is_held` take the same prefix.
        """
        sql = f"UPDATE jobs SET held_until = ? WHERE {_HELD_BY}"
        self._db.execute(sql, [time.time() + HOLD_SECONDS, len(holders), holders])

    def release(self, holders: str) -> None:
        sql = f"UPDATE jobs SET holder = NULL, held_until = 0 WHERE {_HELD_BY}"
        self._db.execute(sql, [len(holders), holders])

    def is_held(self, holders: str) -> bool:
        sql = f"SELECT 1 FROM jobs WHERE {_HELD_BY} LIMIT 1"
        return bool(self._db.value(sql, [len(holders), holders]))

    def finish(self, job: Job) -> bool:
        """False if the job was taken over, or its subject forgotten: drop the result."""
        sql = "DELETE FROM jobs WHERE seq = ? AND holder = ? AND attempts = ? RETURNING seq"
        return bool(self._db.execute(sql, [job.seq, job.holder, job.attempts]))

    def put_back(self, job: Job, parts_done: int) -> bool:
        """Requeue a partly embedded long text at backlog priority.

        Returns False if the job was taken over or its memory was forgotten, as `finish` does.
        """
        return bool(
            self._db.execute(
                "UPDATE jobs SET holder = NULL, held_until = 0, backlog = 1, parts_done = ? "
                "WHERE seq = ? AND holder = ? AND attempts = ? RETURNING seq",
                [parts_done, job.seq, job.holder, job.attempts],
            )
        )

    def postpone(self, job: Job, error: str, due: float, *, counts: bool, park: bool) -> bool:
        return bool(
            self._db.execute(
                "UPDATE jobs SET holder = NULL, held_until = 0, error = ?, due = ?, parked = ?, "
                "attempts = ? WHERE seq = ? AND holder = ? RETURNING seq",
                [error, due, int(park), job.attempts - (not counts), job.seq, job.holder],
            )
        )

    def retry(self, seqs: Sequence[int]) -> None:
        self._db.execute_many(
            "UPDATE jobs SET parked = 0, due = 0, attempts = 0 WHERE seq = ? AND holder IS NULL",
            [(seq,) for seq in seqs],
        )

    def count(self, node: str) -> int:
        return int(self._db.value("SELECT count(*) FROM jobs WHERE node = ?", [node]))

    def backlog(self, queue: str, limit: int) -> list[Row]:
        """The key of each of the next jobs on memories, its tokens, and whether it is backlog."""
        return self._db.execute(
            "SELECT jobs.seq, tokens, backlog FROM jobs JOIN memories ON memories.seq = memory "
            "WHERE node = ? AND parked = 0 ORDER BY backlog, jobs.seq DESC LIMIT ?",
            [queue, limit],
        )

    def refused_vectors(self) -> list[Row]:
        """The key and error of each job for vectors that the embedder has rejected."""
        sql = "SELECT seq, error FROM jobs WHERE node = ? AND parked = 1"
        return self._db.execute(sql, [INDEX])

    def any_left(self, seqs: Sequence[int], *, backlog: bool = True) -> bool:
        chosen, keys = self._db.one_of("seq", seqs)
        sql = f"SELECT 1 FROM jobs WHERE parked = 0 AND backlog <= ? AND {chosen} LIMIT 1"
        return bool(self._db.value(sql, [UPGRADED if backlog else FRESH, *keys]))

    def waiting(self, scope: Scope | None = None) -> list[WaitingJob]:
        mine = ' AND "user" = ? AND agent = ?' if scope else ""
        rows = self._db.execute(
            "SELECT jobs.seq, node, path, attempts, due, parked, error, held_until, place "
            f"FROM documents CROSS JOIN jobs WHERE documents.seq = document{mine} "
            "ORDER BY jobs.seq",
            [scope.user, scope.agent] if scope else [],
        )
        return [WaitingJob(*row) for row in rows]
