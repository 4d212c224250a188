"""Queries on memories as conversation: windows, order, and what awaits a summary."""

from collections.abc import Sequence

from tiermem.records import Filter, Memory, Scope, SummaryState
from tiermem.store import visibility
from tiermem.store.database import Clause, Database, Row, marks, unindexed
from tiermem.store.memories import Memories

_IN_SESSION = '"user" = ? AND agent = ? AND session = ?'
_SAID_IN_SESSION = f"role IS NOT NULL AND state = 'active' AND {_IN_SESSION}"


def _narrowed(scope: Scope, wanted: Filter) -> Clause:
    """SQL condition for the scope's own messages, filtered by time and project.

    Without a project filter, an index covers the whole condition.
    """
    where = "role IS NOT NULL AND state = 'active' AND \"user\" = ? AND agent = ?"
    values: list[object] = [scope.user, scope.agent]
    for sign, moment in ((">=", wanted.since), ("<=", wanted.until)):
        if moment is not None:
            where, values = f"{where} AND at {sign} ?", [*values, moment]
    if wanted.project is not None:
        own, patterns = visibility.of_project(wanted.project)
        where, values = f"{where} AND ({own})", [*values, *patterns]
    return where, values


class Messages:
    def __init__(self, db: Database, memories: Memories) -> None:
        self._db = db
        self._memories = memories

    def windowed(self, scope: Scope, session: str) -> list[Memory]:
        """Oldest first."""
        found = self._memories.select(
            f"windowed = 1 AND {_IN_SESSION}", [scope.user, scope.agent, session]
        )
        return sorted(found, key=lambda memory: (memory.placed_at or memory.at, memory.seq))

    def last(self, scope: Scope, session: str) -> Memory | None:
        """The message that was stored last, whatever the clock said."""
        newest = f"SELECT max(seq + 0) FROM memories WHERE {_SAID_IN_SESSION}"
        found = self._memories.select(f"seq = ({newest})", [scope.user, scope.agent, session])
        return found[0] if found else None

    def ending(self, scope: Scope, wanted: Filter, limit: int) -> list[Memory]:
        """The last messages of the filter's session, oldest first."""
        where, values = visibility.where(scope, wanted)
        found = self._memories.select(
            f"{_SAID_IN_SESSION} AND {unindexed(where)} ORDER BY at DESC, seq DESC LIMIT ?",
            [scope.user, scope.agent, wanted.session, *values, limit],
        )
        return found[::-1]

    def ids(self, scope: Scope, session: str) -> list[str]:
        sql = f"SELECT id FROM memories WHERE {_SAID_IN_SESSION}"
        return self._db.column(sql, [scope.user, scope.agent, session])

    def all_versions(self, scope: Scope, session: str) -> list[int]:
        """The keys of a session's messages, in any state. Each half has an index."""
        retired = "state <> 'active' AND \"user\" = ? AND " + unindexed("agent = ? AND session = ?")
        return self._db.column(
            f"SELECT seq FROM memories WHERE {_SAID_IN_SESSION} UNION ALL "
            f"SELECT seq FROM memories WHERE role IS NOT NULL AND {retired}",
            [scope.user, scope.agent, session] * 2,
        )

    def neighbours(self, seqs: Sequence[int]) -> dict[int, Row]:
        """For each message: the keys of the two before it and the two after, or None."""

        def step(sign: str, order: str, skip: int) -> str:
            return (
                '(SELECT seq FROM memories n WHERE n."user" = m."user" AND n.agent = m.agent '
                "AND n.session = m.session AND n.role IS NOT NULL AND n.state = 'active' "
                f"AND (n.at, n.seq) {sign} (m.at, m.seq) "
                f"ORDER BY n.at {order}, n.seq {order} LIMIT 1 OFFSET {skip})"
            )

        steps = [step("<", "DESC", 1), step("<", "DESC", 0), step(">", "", 0), step(">", "", 1)]
        chosen, keys = self._db.one_of("seq", seqs)
        sql = f"SELECT seq, {', '.join(steps)} FROM memories m WHERE {chosen}"
        return {row[0]: row[1:] for row in self._db.execute(sql, keys)}

    def beside(self, message: Memory, count: int, *, later: bool) -> list[Memory]:
        """Up to `count` messages of the same session, after it if `later` and else before it.

        Oldest first.
        """
        sign, order = (">", "ASC") if later else ("<", "DESC")
        found = self._memories.select(
            f"{_SAID_IN_SESSION} AND (at, seq) {sign} (?, ?) "
            f"ORDER BY at {order}, seq {order} LIMIT ?",
            [message.user, message.agent, message.session, message.at, message.seq, count],
        )
        return found if later else found[::-1]

    def in_order(
        self, scope: Scope, session: str, wanted: Filter, limit: int, offset: int = 0
    ) -> list[Memory]:
        """One of the scope's own sessions."""
        where, values = _narrowed(scope, wanted)
        return self._memories.select(
            f"{where} AND session = ? ORDER BY at, seq LIMIT ? OFFSET ?",
            [*values, session, limit, offset],
        )

    def sessions(self, scope: Scope, wanted: Filter, limit: int, offset: int = 0) -> list[Row]:
        """Each one's name, number of messages, and first and last time. The latest first."""
        where, values = _narrowed(scope, wanted)
        return self._db.execute(
            f"SELECT session, count(*), min(at), max(at) FROM memories WHERE {where} "
            "GROUP BY session ORDER BY 4 DESC, max(seq) DESC LIMIT ? OFFSET ?",
            [*values, limit, offset],
        )

    def names_like(self, scope: Scope, start: str) -> list[str]:
        """Up to two of the scope's sessions, of those whose names start so."""
        where, values = _narrowed(scope, Filter())
        return self._db.column(
            f"SELECT DISTINCT session FROM memories WHERE {where} AND substr(session, 1, ?) = ? "
            "ORDER BY session LIMIT 2",
            [*values, len(start), start],
        )

    def owed_by_session(self, states: Sequence[int], scope: Scope | None = None) -> list[Row]:
        """Agent, user, session, owed, count, tokens, and first and last time of each group."""
        mine = ' AND "user" = ? AND agent = ?' if scope else ""
        return self._db.execute(
            'SELECT agent, "user", session, owed, count(*), sum(tokens), min(at), max(at) '
            f"FROM memories WHERE owed > 0 AND owed IN ({marks(states)}){mine} "
            'GROUP BY owed, "user", agent, session',
            [*states, *((scope.user, scope.agent) if scope else ())],
        )

    def owed(self, scope: Scope, session: str, states: Sequence[int]) -> list[Memory]:
        """Oldest first."""
        found = self._memories.select(
            f"owed > 0 AND owed IN ({marks(states)}) AND {_IN_SESSION}",
            [*states, scope.user, scope.agent, session],
        )
        return sorted(found, key=lambda memory: (memory.at, memory.seq))

    def end(self, scope: Scope | None = None, session: str | None = None) -> int:
        """Mark the waiting messages of one session, or of all, as ENDED. Returns how many."""
        one = f" AND {_IN_SESSION}" if scope else ""
        sql = f"UPDATE memories SET owed = ? WHERE owed > 0 AND owed = ?{one} RETURNING seq"
        values = (scope.user, scope.agent, session) if scope else ()
        return len(self._db.execute(sql, [SummaryState.ENDED, SummaryState.LIVE, *values]))

    def unread(self, scope: Scope) -> list[Memory]:
        """Messages that no LLM has read for notes, and that are not scheduled to be read.

        They are read only on request. Oldest first.
        """
        where, values = _narrowed(scope, Filter())
        return self._memories.select(
            f"{where} AND noted = 0 AND valid_until IS NULL AND owed IN (?, ?, ?) AND NOT EXISTS ("
            "SELECT 1 FROM document_sources d JOIN jobs USING (document) "
            "WHERE d.source = memories.id) ORDER BY at, seq",
            [*values, SummaryState.NOTHING, SummaryState.IMPORTED, SummaryState.HELD],
        )

    def ask_for_summary(self, scope: Scope, session: str | None, through: int) -> None:
        """Mark the messages up to seq `through` that await a summary as due now.

        This includes messages that were handed to the pipeline and no longer have a job there.
        """
        waiting = (SummaryState.LIVE, SummaryState.ENDED, SummaryState.IMPORTED, SummaryState.HELD)
        self._db.execute(
            'UPDATE memories SET owed = ? WHERE owed > 0 AND agent = ? AND "user" = ? AND seq <= ? '
            "AND session = coalesce(?, session) AND (owed IN (?, ?, ?, ?) OR owed = ? AND NOT "
            "EXISTS (SELECT 1 FROM document_sources d JOIN jobs USING (document) "
            "WHERE d.source = memories.id))",
            [SummaryState.NOW, *scope, through, session, *waiting, SummaryState.QUEUED],
        )

    def under_way(self, scope: Scope, session: str | None) -> int:
        """How many messages are due a summary now, or are in the pipeline for one."""
        groups = self.owed_by_session(
            (SummaryState.REDO, SummaryState.NOW, SummaryState.QUEUED), scope
        )
        return sum(group[4] for group in groups if session in (None, group[2]))
