"""The table of memories."""

import json
import zlib
from collections import Counter
from collections.abc import Sequence
from typing import Any

from tiermem.errors import InputError, NotFoundError
from tiermem.records import (
    DAY,
    EVERY_VERSION,
    HOSTS,
    MESSAGE_TIERS,
    PROJECT_TAG,
    STORED_FIELDS,
    Filter,
    Memory,
    Scope,
    project_of,
)
from tiermem.store import visibility
from tiermem.store.database import Clause, Database, Row, marks, pages, unindexed

_COLUMNS = ", ".join(f'"{name}"' for name in STORED_FIELDS)
_LISTS = ("tags", "shared_with", "entities", "sources")
_OBJECTS = ("metadata", "emotions")
_DECODERS = [(STORED_FIELDS.index(name), visibility.unpack) for name in _LISTS]
_OBJECT_POSITIONS = [STORED_FIELDS.index(name) for name in _OBJECTS]

# lifecycle.retention, for sums over many rows. exp() is kept from underflowing.
_AGE = f"(? - coalesce(recalled_at, at)) / (stability * {DAY})"
RETENTION = (
    f"CASE WHEN type = 'core' OR {_AGE} <= 0 THEN 1 WHEN {_AGE} > 50 THEN 0 ELSE exp(-{_AGE}) END"
)


def _encoded(name: str, value: Any) -> Any:
    if name in _LISTS:
        return visibility.pack(value)
    return json.dumps(value, ensure_ascii=False) if name in _OBJECTS else value


def _memory(row: Row) -> Memory:
    values = list(row)
    for position, decode in _DECODERS:
        values[position] = decode(values[position])
    for position in _OBJECT_POSITIONS:
        values[position] = None if values[position] == "null" else json.loads(values[position])
    return Memory(*values)


def _digest(content: str) -> int:
    return zlib.crc32(" ".join(content.split()).encode())


class Memories:
    def __init__(self, db: Database) -> None:
        self._db = db

    def select(self, tail: str, values: Sequence[Any] = ()) -> list[Memory]:
        """For the store's own modules: the rows for an SQL condition."""
        rows = self._db.execute(f"SELECT {_COLUMNS} FROM memories WHERE {tail}", values)
        return [_memory(row) for row in rows]

    def insert(self, memory: Memory) -> Memory:
        """Under a new key, unless it has one."""
        names = STORED_FIELDS if memory.seq else STORED_FIELDS[:-1]
        values = [_encoded(name, getattr(memory, name)) for name in names]
        columns = ", ".join(f'"{name}"' for name in (*names, "digest"))
        seq = self._db.value(
            f"INSERT INTO memories ({columns}) VALUES ({marks(names)}, ?) RETURNING seq",
            [*values, _digest(memory.content)],
        )
        if memory.sources:
            self._db.execute_many(
                "INSERT INTO sources VALUES (?, ?)", [(seq, source) for source in memory.sources]
            )
        return memory._replace(seq=seq)

    def change(self, seqs: Sequence[int], **changes: Any) -> None:
        settings = ", ".join(f'"{name}" = ?' for name in changes)
        values = [_encoded(name, value) for name, value in changes.items()]
        sql = f"UPDATE memories SET {settings} WHERE seq = ?"
        self._db.execute_many(sql, [(*values, seq) for seq in seqs])
        if "sources" in changes:
            self._db.execute_many("DELETE FROM sources WHERE memory = ?", [(seq,) for seq in seqs])
            rows = [(seq, source) for seq in seqs for source in changes["sources"]]
            self._db.execute_many("INSERT INTO sources VALUES (?, ?)", rows)

    def delete(self, memories: Sequence[Memory]) -> None:
        """Delete the memories and their dependent rows, and record their ids as forgotten.

        That keeps the ids from being stored again.
        """
        seqs = [(memory.seq,) for memory in memories]
        self._db.execute_many("DELETE FROM keywords WHERE rowid = ?", seqs)
        self._db.execute_many("DELETE FROM memories WHERE seq = ?", seqs)
        self.mark_forgotten([memory.id for memory in memories])

    def mark_forgotten(self, marks: Sequence[str]) -> None:
        """Takes ids, and hashes of the same form."""
        sql = "INSERT INTO forgotten VALUES (?) ON CONFLICT DO NOTHING"
        self._db.execute_many(sql, [(mark,) for mark in marks])

    def note_erasures(self, scope: Scope, ids: Sequence[str]) -> None:
        """The ids that the owner has asked to forget. An export carries them to other stores."""
        sql = "INSERT INTO erasures VALUES (?, ?, ?) ON CONFLICT DO NOTHING"
        self._db.execute_many(sql, [(scope.user, scope.agent, id) for id in ids])

    def erasures(self, scope: Scope) -> list[str]:
        sql = 'SELECT id FROM erasures WHERE "user" = ? AND agent = ? ORDER BY id'
        return self._db.column(sql, [scope.user, scope.agent])

    def is_forgotten(self, mark: str) -> bool:
        return bool(self._db.value("SELECT 1 FROM forgotten WHERE id = ?", [mark]))

    def replace(self, memory: Memory) -> Memory:
        """Replace the row that has this memory's seq. Nothing of the old row remains."""
        self._db.execute("DELETE FROM keywords WHERE rowid = ?", [memory.seq])
        self._db.execute("DELETE FROM memories WHERE seq = ?", [memory.seq])
        return self.insert(memory)

    def get(self, scope: Scope, prefix: str) -> Memory:
        """The one visible memory whose id starts so, whatever its state."""
        if not isinstance(prefix, str) or not prefix.strip().isprintable():
            raise InputError("An id must be one line of text.")
        prefix = prefix.strip().lower()
        where, values = visibility.where(scope, EVERY_VERSION)
        found = self.select(
            f"id >= ? AND id < ? AND {unindexed(where)} LIMIT 2", [prefix, prefix + "g", *values]
        )
        if not prefix or not found or not found[0].id.startswith(prefix):
            raise NotFoundError(f"No memory has the id {prefix!r}. `list` and `search` show ids.")
        if len(found) > 1:
            raise InputError(f"More than one id starts with {prefix!r}. Give more of it.")
        return found[0]

    def find(
        self, scope: Scope, wanted: Filter, limit: int = 2**31, offset: int = 0
    ) -> list[Memory]:
        """Newest first."""
        where, values = visibility.where(scope, wanted)
        return self.select(
            f"{where} ORDER BY at DESC, seq DESC LIMIT ? OFFSET ?", [*values, limit, offset]
        )

    def most_important(self, scope: Scope, wanted: Filter, limit: int) -> list[Memory]:
        """The most important first, and of those the latest."""
        where, values = visibility.where(scope, wanted._replace(types=()))
        tiers = unindexed(f"type IN ({marks(wanted.types)})")
        order = "ORDER BY importance DESC, stated_at DESC LIMIT ?"
        return self.select(f"{where} AND {tiers} {order}", [*values, *wanted.types, limit])

    def last_written(self, scope: Scope, wanted: Filter, limit: int, offset: int) -> list[Memory]:
        """Memories that have a label (facts, rules, plans and so on), last written first."""
        where, values = visibility.where(scope, wanted)
        tail = f"{where} AND label IS NOT NULL ORDER BY seq DESC LIMIT ? OFFSET ?"
        return self.select(tail, [*values, limit, offset])

    def counts(self, scope: Scope, wanted: Filter) -> list[Row]:
        """Each tier and state with its count."""
        where, values = visibility.where(scope, wanted)
        sql = f"SELECT type, state, count(*) FROM memories WHERE {where} GROUP BY type, state"
        return self._db.execute(sql, values)

    def count(self, scope: Scope, wanted: Filter) -> int:
        where, values = visibility.where(scope, wanted._replace(types=()))
        tiers = unindexed(f"type IN ({marks(wanted.types)})")
        sql = f"SELECT count(*) FROM memories WHERE {where} AND {tiers}"
        return int(self._db.value(sql, [*values, *wanted.types]))

    def unconfirmed(self, scope: Scope) -> list[int]:
        """The keys of the scope's statements that wait to be confirmed."""
        waits = "source = 'statement' AND state = 'active' AND label IS NULL"
        sql = f'SELECT seq FROM memories WHERE {waits} AND agent = ? AND "user" = ?'
        return self._db.column(sql, list(scope))

    def about(self, scope: Scope, wanted: Filter, limit: int) -> list[Memory]:
        """Memories that mention a date in the range `wanted.about`, ordered by that date."""
        where, values = visibility.where(scope, wanted)
        tail = f'"user" = ? AND about_until > ? AND {unindexed(where)} ORDER BY about_until LIMIT ?'
        return self.select(tail, [scope.user, (wanted.about or ("",))[0], *values, limit])

    def failures(self, scope: Scope, wanted: Filter, word: str, limit: int) -> list[Memory]:
        """The records of failed commands that hold the word. Newest first."""
        where, values = visibility.where(scope, wanted._replace(types=("archive",)))
        return self.select(
            "kind = 'failure' AND \"user\" = ? AND "
            f"replace(lower(content), ?, '') <> lower(content) AND {unindexed(where)} "
            "ORDER BY at DESC LIMIT ?",
            [scope.user, word, *values, limit],
        )

    def failures_after(self, user: str, prompts: Sequence[int]) -> list[Row]:
        """The key of each failure record in the turn of one of these prompts, with the prompt's."""
        same_session = 'm."user" = p."user" AND m.agent = p.agent AND m.session = p.session'
        next_prompt = (
            f"SELECT m.at FROM memories m WHERE {same_session} AND m.role IS NOT NULL "
            "AND m.state = 'active' AND m.role = 'user' AND m.at > p.at ORDER BY m.at LIMIT 1"
        )
        chosen, keys = self._db.one_of("p.seq", prompts)
        return self._db.execute(
            f"SELECT f.seq, p.seq FROM memories p CROSS JOIN memories f WHERE {chosen} "
            "AND f.kind = 'failure' AND f.\"user\" = ? AND f.at >= p.at "
            f"AND f.at < coalesce(({next_prompt}), p.at + {DAY}) "
            f"AND {unindexed('f.session = p.session')}",
            [*keys, user],
        )

    def rules_after(self, scope: Scope, wanted: Filter, seq: int, limit: int) -> list[Memory]:
        """Rules and core memories created after `seq`, excluding new versions of older ones."""
        where, values = visibility.where(scope, wanted)
        is_first = (
            "NOT EXISTS (SELECT 1 FROM memories m WHERE m.chain = memories.chain AND m.seq <= ?)"
        )
        is_rule = unindexed(f"(label = 'rule' OR type = 'core') AND {where}")
        tail = f"seq > ? AND {is_rule} AND {is_first} ORDER BY seq DESC LIMIT ?"
        return self.select(tail, [seq, *values, seq, limit])

    def seqs(self, scope: Scope, wanted: Filter, limit: int = 2**31) -> list[int]:
        where, values = visibility.where(scope, wanted)
        return self._db.column(f"SELECT seq FROM memories WHERE {where} LIMIT ?", [*values, limit])

    def _by_key(self, scope: Scope, wanted: Filter, seqs: Sequence[int]) -> Clause:
        chosen, keys = self._db.one_of("seq", seqs)
        where, values = visibility.where(scope, wanted)
        return f"{chosen} AND {unindexed(where)}", [*keys, *values]

    def among(self, scope: Scope, wanted: Filter, seqs: Sequence[int]) -> list[Memory]:
        """Those of the given rows that are visible and match, in the order of writing."""
        where, values = self._by_key(scope, wanted, seqs)
        return self.select(f"{where} ORDER BY seq", values)

    def visible_seqs(self, scope: Scope, wanted: Filter, seqs: Sequence[int]) -> list[int]:
        """As `among`, but only the keys, in the order given."""
        where, values = self._by_key(scope, wanted, seqs)
        kept = set(self._db.column(f"SELECT seq FROM memories WHERE {where}", values))
        return [seq for seq in seqs if seq in kept]

    def speakers(self, user: str, after: int) -> set[str]:
        """The distinct speakers of the user's memories with a seq greater than `after`."""
        sql = 'SELECT DISTINCT speaker, "user" FROM memories WHERE seq > ? AND speaker IS NOT NULL'
        return {speaker for speaker, owner in self._db.execute(sql, [after]) if owner == user}

    def _keyed(self, column: str, keys: Sequence[Any]) -> list[Memory]:
        found = [
            m for page in pages(keys) for m in self.select(f"{column} IN ({marks(page)})", page)
        ]
        return sorted(found, key=lambda memory: (memory.at, memory.seq))

    def by_seqs(self, seqs: Sequence[int]) -> list[Memory]:
        """Look memories up with no owner check, for maintenance. So do all the `by_` methods."""
        return self._keyed("seq", seqs)

    def by_ids(self, ids: Sequence[str]) -> list[Memory]:
        return self._keyed("id", ids)

    def by_chains(self, chains: Sequence[str]) -> list[Memory]:
        return self._keyed("chain", chains)

    def by_sources(self, ids: Sequence[str]) -> list[Memory]:
        """The memories that were made from any of these."""
        sql = "SELECT memory FROM sources WHERE source IN ({})"
        seqs = {s for page in pages(ids) for s in self._db.column(sql.format(marks(page)), page)}
        return self.by_seqs(list(seqs))

    def is_taken(self, id: str) -> bool:
        """Whether a memory has this id, or had it and was forgotten."""
        sql = "SELECT 1 FROM memories WHERE id = ? UNION ALL SELECT 1 FROM forgotten WHERE id = ?"
        return bool(self._db.execute(sql, [id, id]))

    def by_texts(self, texts: Sequence[str]) -> list[Memory]:
        """Memories with one of these texts, ignoring differences in whitespace.

        The lookup is by CRC32, so a collision may return an unrelated memory too.
        """
        return self._keyed("digest", [_digest(text) for text in texts])

    def from_files(self, scope: Scope, names: Sequence[str]) -> list[Memory]:
        """The scope's own that were imported from files of these names, in any state."""
        own = 'agent = ? AND "user" = ? AND session = source AND source IN ({})'
        found = (self.select(own.format(marks(page)), [*scope, *page]) for page in pages(names))
        return [memory for page in found for memory in page]

    def tier_figures(self, scope: Scope, now: float) -> list[Row]:
        """Of the scope's own memories: tier, state, count, mean importance, mean retention."""
        return self._db.execute(
            f"SELECT type, state, count(*), avg(importance), avg({RETENTION}) FROM memories "
            'WHERE "user" = ? AND agent = ? GROUP BY type, state',
            [now, now, now, scope.user, scope.agent],
        )

    def faded(self, scope: Scope, wanted: Filter, now: float, below: float) -> list[Memory]:
        where, values = visibility.where(scope, wanted)
        return self.select(f"{where} AND {RETENTION} < ?", [*values, now, now, now, below])

    def promising(self, scope: Scope, rehearsals: int) -> list[Memory]:
        """The owner's short and archived memories that are important or often recalled."""
        where, values = visibility.where(scope, Filter(types=MESSAGE_TIERS, shared=False))
        worth = "(importance > 0.5 AND demoted = 0 OR recalled_at IS NOT NULL AND rehearsals >= ?)"
        return self.select(f"{where} AND {worth}", [*values, rehearsals])

    def days(self, scope: Scope, wanted: Filter) -> list[Row]:
        """Each local date with its count, the latest first."""
        where, values = visibility.where(scope, wanted)
        sql = f"SELECT day, count(*) FROM memories WHERE {where} GROUP BY day ORDER BY day DESC"
        return self._db.execute(sql, values)

    def projects(self, scope: Scope) -> dict[str, int]:
        """Each project with its count, the fullest first."""
        where, values = visibility.where(scope, Filter())
        sql = f"SELECT tags, count(*) FROM memories WHERE tags <> '' AND {unindexed(where)}"
        counts = Counter[str]()
        for tags, count in self._db.execute(f"{sql} GROUP BY tags", values):
            if name := project_of(visibility.unpack(tags)):
                counts[name] += count
        return dict(counts.most_common())

    def projects_starting(self, user: str, start: str) -> dict[str, bool]:
        """Project names that start with `start`, each mapped to whether it came from a host.

        That is, whether a memory from a host's hook or transcript is tagged with it.
        """
        rows = self._db.execute(
            "SELECT DISTINCT tags, source FROM memories "
            "WHERE \"user\" = ? AND replace(tags, ?, '') <> tags",
            [user, f"\n{PROJECT_TAG}{start}"],
        )
        found: dict[str, bool] = {}
        for tags, source in rows:
            name, is_hosts = (
                project_of(visibility.unpack(tags)),
                str(source).removesuffix(" hook") in HOSTS,
            )
            found[name or ""] = found.get(name or "", False) or is_hosts
        return found

    def newest_seq(self) -> int:
        return int(self._db.value("SELECT coalesce(max(seq), 0) FROM memories"))

    def summaries_after(self, scope: Scope, seq: int) -> list[Memory]:
        mine = unindexed("agent = ? AND \"user\" = ? AND kind = 'summary'")
        return self.select(f"seq > ? AND {mine} ORDER BY seq", [seq, *scope])

    def uncounted(self, limit: int) -> list[Memory]:
        return self.select("counted = 0 ORDER BY seq DESC LIMIT ?", [limit])

    def scopes(self) -> list[Scope]:
        rows = self._db.execute('SELECT DISTINCT agent, "user" FROM memories')
        return [Scope(*row) for row in rows]
