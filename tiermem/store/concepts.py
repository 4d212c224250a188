"""Which memories mention which concepts, and the links that an agent has stated.

Nothing is stored about a concept itself. Counts, weights and activation are worked out from the
mentions that the caller may see, so a hidden or forgotten memory leaves no mark on the graph.
"""

from collections.abc import Sequence
from typing import NamedTuple

from tiermem.records import Filter, Memory, Scope
from tiermem.store import visibility
from tiermem.store.database import Clause, Database, Row, marks, unindexed


class Mention(NamedTuple):
    concept: str  # the key
    name: str
    kind: str


class Link(NamedTuple):
    source: str
    target: str
    source_name: str
    target_name: str
    relation: str
    weight: float
    directed: int


def concept_key(name: str) -> str:
    """The same for spellings that differ in case, width or spacing."""
    from tiermem.text.terms import fold  # `status` does without the stemmer

    return " ".join(fold(name).split())


def stated(memory: Memory) -> list[Mention]:
    return [Mention(concept_key(name), name, "name") for name in memory.entities]


class Concepts:
    def __init__(self, db: Database, project: tuple[str, ...] | None = None) -> None:
        self._db, self._wanted = db, Filter(project=project)

    def within(self, project: tuple[str, ...] | None) -> "Concepts":
        """With the memories of other projects hidden."""
        return Concepts(self._db, project)

    def _visible(self, scope: Scope, table: str = "mentions") -> Clause:
        """SQL condition for the mentions that the scope may see.

        It excludes the hidden memories, which are usually few. Each subquery can use an index.
        """
        where, values = visibility.where(scope, self._wanted)
        users = 'SELECT seq FROM memories WHERE "user" = ?'
        unshared = unindexed(f"NOT ({where})")
        hidden = f"{users} AND state <> 'active'"
        given = [scope.user, scope.user]
        for sign in "<>" if self._wanted.project is None else "<=>":
            hidden += f" UNION ALL {users} AND agent {sign} ? AND {unshared}"
            given += [scope.user, scope.agent, *values]
        return f'{table}."user" = ? AND {table}.memory NOT IN ({hidden})', given

    def put(self, memory: Memory, mentions: Sequence[Mention]) -> None:
        self._db.execute("DELETE FROM mentions WHERE memory = ?", [memory.seq])
        distinct = {mention.concept: mention for mention in reversed(mentions)}.values()
        self._db.execute_many(
            "INSERT INTO mentions VALUES (?, ?, ?, ?, ?, ?)",
            [(memory.seq, memory.user, *mention, len(distinct) - 1) for mention in distinct],
        )

    def exists(self, user: str, concept: str) -> bool:
        sql = 'SELECT 1 FROM mentions WHERE "user" = ? AND concept = ? LIMIT 1'
        return bool(self._db.value(sql, [user, concept]))

    def counts(self, scope: Scope, concepts: Sequence[str] | None = None) -> dict[str, int]:
        """In how many visible memories each concept, or every one, is mentioned."""
        visible, values = self._visible(scope)
        chosen = "" if concepts is None else f"AND concept IN ({marks(concepts)})"
        sql = f"SELECT concept, count(*) FROM mentions WHERE {visible} {chosen} GROUP BY concept"
        return dict(self._db.execute(sql, [*values, *(concepts or ())]))

    def latest(
        self, scope: Scope, concepts: Sequence[str], limit: int, offset: int = 0
    ) -> list[int]:
        """The keys of the visible memories that mention all of the concepts, the latest first."""
        visible, values = self._visible(scope)
        also = " AND EXISTS (SELECT 1 FROM mentions b WHERE b.memory = mentions.memory"
        also = f"{also} AND b.concept = ?)" * (len(concepts) - 1)
        return self._db.column(
            f"SELECT memory FROM mentions WHERE {visible} AND concept = ?{also} "
            "ORDER BY memory DESC LIMIT ? OFFSET ?",
            [*values, *concepts, limit, offset],
        )

    def mentions(self, scope: Scope, concepts: Sequence[str], start: int = 0) -> list[Row]:
        """Concept, spelling, kind and the memory's importance, from the key `start` on."""
        visible, values = self._visible(scope)
        return self._db.execute(
            "SELECT concept, name, mentions.kind, importance "
            f"FROM mentions CROSS JOIN memories WHERE seq = memory AND {visible} "
            f"AND concept IN ({marks(concepts)}) AND memory >= ?",
            [*values, *concepts, start],
        )

    def together(self, scope: Scope, concepts: Sequence[str], start: int = 0) -> list[Row]:
        """Co-occurrence counts, as rows of (given concept, other concept, memories with both).

        Only memories with seq >= `start` are counted.
        """
        visible, values = self._visible(scope, "a")
        return self._db.execute(
            "SELECT a.concept, b.concept, count(*) FROM mentions a CROSS JOIN mentions b "
            f"WHERE b.memory = a.memory AND b.concept <> a.concept AND {visible} "
            f"AND a.concept IN ({marks(concepts)}) AND a.memory >= ? GROUP BY 1, 2",
            [*values, *concepts, start],
        )

    def recalled(self, scope: Scope, since: float) -> list[Row]:
        """Each concept of the visible memories recalled since then, with the time."""
        where, values = visibility.where(scope, self._wanted)
        return self._db.execute(
            f"SELECT concept, recalled_at FROM (SELECT seq, recalled_at FROM memories "
            f'WHERE "user" = ? AND recalled_at > ? AND {unindexed(where)} '
            "ORDER BY recalled_at DESC LIMIT 200) AS recent "
            "CROSS JOIN mentions WHERE memory = seq",
            [scope.user, since, *values],
        )

    def lonely(self, scope: Scope) -> tuple[int, list[str]]:
        """The number of concepts, and those that no visible memory mentions beside another."""
        visible, values = self._visible(scope)
        count = self._db.value(
            f"SELECT count(DISTINCT concept) FROM mentions WHERE {visible}", values
        )
        other, _ = self._visible(scope, "other")
        lonely = self._db.column(
            f"SELECT DISTINCT concept FROM mentions WHERE companions = 0 AND {visible} "
            "AND NOT EXISTS (SELECT 1 FROM mentions other WHERE other.concept = mentions.concept "
            f"AND other.companions > 0 AND {other})",
            values * 2,
        )
        return count, lonely

    def totals(self, scope: Scope) -> dict[str, int]:
        linked = {concept for link in self.links(scope) for concept in link[:2]}
        count, lonely = self.lonely(scope)
        unmentioned = len(linked) - len(self.counts(scope, list(linked))) if linked else 0
        return {"count": count + unmentioned, "orphans": len(set(lonely) - linked)}

    def links(self, scope: Scope) -> list[Link]:
        sql = f'SELECT {", ".join(Link._fields)} FROM links WHERE agent = ? AND "user" = ?'
        return [Link(*row) for row in self._db.execute(sql, scope)]

    def key_again(self) -> None:
        """Recompute the concept keys of all links, after `concept_key` has changed."""
        for agent, user, *row in self._db.execute("SELECT * FROM links"):
            old = Link(*row)
            new = old._replace(source=concept_key(old.source), target=concept_key(old.target))
            if new != old:
                self.unlink(Scope(agent, user), old)
                self.link(Scope(agent, user), new)

    def unlink(self, scope: Scope, link: Link) -> bool:
        """Remove this relation between the two, whichever way it points."""
        removed = self._db.execute(
            'DELETE FROM links WHERE agent = ? AND "user" = ? AND relation = ? AND '
            "(source = ? AND target = ? OR source = ? AND target = ?) RETURNING source",
            [*scope, link.relation, link.source, link.target, link.target, link.source],
        )
        return bool(removed)

    def link(self, scope: Scope, link: Link) -> None:
        self.unlink(scope, link)
        self._db.execute(f"INSERT INTO links VALUES (?, ?, {marks(link)})", [*scope, *link])
