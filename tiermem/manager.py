"""MemoryManager, the public API: one method for each thing that a user does.

Each command is a process of its own, so a method imports what only it needs.
"""

import os
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, Self

from tiermem import folder as folders
from tiermem import opening
from tiermem import worker_client as client
from tiermem.access import Access, Dispatch, NodeAccess
from tiermem.errors import InputError
from tiermem.lifecycle import fields
from tiermem.lifecycle.filters import make_filter, search_request
from tiermem.lifecycle.retention import with_retention
from tiermem.records import (
    DEFAULT,
    EVERY_VERSION,
    TIERS,
    Clock,
    Json,
    Memory,
    Notify,
    Owed,
    Progress,
    Scope,
    from_json,
)

if TYPE_CHECKING:
    from tiermem.graph.network import Network
    from tiermem.lifecycle.erasure import Plan
    from tiermem.lifecycle.writer import Writer
    from tiermem.pipeline.inspector import Inspector

Memories = list[Memory]
Path = str | os.PathLike[str]


def _log(message: str) -> None:
    import logging

    logging.getLogger("tiermem").warning(message)


class MemoryManager:
    """One agent's memory of one user. Use one for each thread.

    `notify` gets notices, which otherwise go to the "tiermem" logger. Failures raise TiermemError.
    """

    def __init__(
        self,
        dir: Path | None = None,
        *,
        agent: str | None = None,
        user: str | None = None,
        key: str | None = None,
        key_file: str | None = None,
        clock: Clock = time.time,
        notify: Notify = _log,
        progress: Progress = lambda *_: None,
    ) -> None:
        self._named = opening.named_scope(agent, user)
        self.scope = Scope(*(name or DEFAULT for name in self._named))
        folder = folders.locate(dir, notify)
        self.dir = folder.path
        key, config = opening.read_key(key, key_file, folder), opening.prepare(folder, notify)
        self._access = Access(config, self.scope, key, clock, notify, progress, self.inside_worker)

    @classmethod
    def init(
        cls,
        dir: Path | None = None,
        *,
        llm: str | None = None,
        model: str | None = None,
        key_env: str | None = None,
        **options: Any,
    ) -> Self:
        """Create and trust a folder, and download the models. Repeating it loses nothing."""
        opening.named_scope(options.get("agent"), options.get("user"))
        folder = folders.locate_new(dir)
        opening.initialise(folder, llm, model, key_env, options.get("notify", _log))
        memory = cls(folder.path, **options)
        opening.download(memory._access.ready(), memory._access.progress)
        return memory

    @classmethod
    def inside_worker(cls, writer: "Writer", scope: Scope, dispatch: Dispatch) -> Self:
        """For the pipeline: a manager on a node's own connection."""
        memory = cls.__new__(cls)
        memory._named, memory.scope, memory.dir = (None, None), scope, writer.config.folder.path
        memory._access = NodeAccess(writer, scope, dispatch)
        return memory

    def close(self) -> None:
        self._access.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """The writes inside land together or not at all. Other writers wait, so keep it short."""
        with self._access.transaction():
            yield

    # Writing

    def add(
        self,
        content: str,
        type: str | None = None,
        *,
        supersedes: str | None = None,
        keep_secrets: bool = False,
        **given: Any,
    ) -> Memory | None:
        """Store a memory. Returns None if nothing is left of the text once it is cleaned.

        Takes role, speaker, session, tags, source, timestamp, metadata, importance, kind, privacy,
        entities, emotions and sources.
        """
        from tiermem.lifecycle import adding
        from tiermem.lifecycle.intake import Intake

        access, intake = self._access, Intake(keep_secrets)
        if os.environ.get("MEMORY_MANAGER_INCOGNITO") and not access.in_worker:
            raise InputError("This conversation is incognito, so nothing is stored.")
        given |= {"content": content, "type": type, "supersedes": supersedes}
        memory = adding.prepare(access.ready(), self.scope, given, intake)
        access.writer.tell(intake.notices)
        if not memory:
            access.notify("Not stored: nothing is left of the text.")
            return None
        if memory.is_message and not access.in_worker:  # or a node's messages would feed the nodes
            memory = memory._replace(owed=Owed.LIVE)
        stored = adding.add(access.writer, memory, given, access.count)
        access.wake()
        return self._shown([stored])[0]

    def record_turn(
        self,
        content: str,
        role: str,
        session: str,
        turn: str | None = None,
        *,
        patience: float | None = None,
        **given: Any,
    ) -> None:
        """Store a message that a host may report more than once.

        `turn` is the host's id for the exchange. Without one, a message is a repeat if it is the
        same as the last in its session. If the store is not to be had within `patience` seconds,
        the message is kept in a file and stored later.
        """
        from tiermem.lifecycle.adding import turn_pieces
        from tiermem.lifecycle.intake import Intake

        access, intake = self._access, Intake()
        access.config.require_tier("short")
        given |= {"role": role, "session": _session(session)}
        pieces = turn_pieces(content, given, turn, self.scope, intake, access.clock())
        for notice in intake.notices:
            access.notify(notice)
        if pieces:
            access.store_turn(pieces, patience)
            access.wake()

    def update(self, id: str, *, keep_secrets: bool = False, **changes: Any) -> Memory:
        """Change content, type, importance, kind, tags, entities, emotions or metadata."""
        from tiermem.lifecycle.changing import update

        given = {name: value for name, value in changes.items() if value is not None}
        with self._access.transaction() as writer:
            changed = update(writer, writer.own(self.scope, id), given, keep_secrets)
        return self.get(changed.id)

    def share(
        self,
        id: str,
        to: str | Sequence[str] = (),
        privacy: str | None = None,
        revoke: bool = False,
    ) -> Memory:
        """Let other agents of this user see a memory, or with `revoke` stop them."""
        from tiermem.lifecycle.changing import share

        with self._access.transaction() as writer:
            return self._shown([share(writer, writer.own(self.scope, id), to, privacy, revoke)])[0]

    def forget(self, *ids: str) -> Sequence[str]:
        """Erase memories for good, with their earlier versions and what was made from them.

        A fact's words also leave the messages that said it. Returns the full ids.
        """
        with self._access.transaction() as writer:
            named = list(dict.fromkeys(writer.own(self.scope, id).id for id in ids))
            plan = self._plan_forgetting(named)
            writer.carry_out(plan)
        if more := len(plan.erased) - len(named):
            writer.notify(
                f"Also erased, as an earlier version, its message or made from it: {more:,}."
            )
        if shortened := [old.id[:8] for old, _ in plan.trimmed if old.state == "active"]:
            writer.notify(f"Its words were taken out of {', '.join(shortened)}.")
        if plan.kept:
            kept = ", ".join(memory.id[:8] for memory in plan.kept)
            writer.notify(f"Still stored, with the same words or from the same source: {kept}.")
        self._name_leftovers()
        return named

    def preview_forget(self, *ids: str) -> Json:
        """What `forget` would do: the memories `erased`, `trimmed` and `kept`, and the `links`."""
        plan = self._plan_forgetting(ids)

        def shown(memories: Sequence[Memory]) -> list[Json]:
            """Another agent's note may go with its source, and still is not ours to read."""
            return [m.to_json() for m in self._shown(memories) if m.scope == self.scope]

        return {
            "erased": shown(plan.erased),
            "trimmed": shown([new for _, new in plan.trimmed]),
            "kept": shown(plan.kept),
            "links": [[k.source_name, k.relation, k.target_name] for _, k in plan.unlinked],
        }

    def _plan_forgetting(self, ids: Sequence[str]) -> "Plan":
        from tiermem.lifecycle.erasure import Plan, forgetting

        writer = self._access.ready()
        named = [writer.own(self.scope, id) for id in ids]
        return forgetting(writer.store, named) if named else Plan()

    def import_files(
        self,
        paths: Path | Sequence[Path],
        *,
        type: str | None = None,
        keep_secrets: bool = False,
        summarise: bool = False,
        dry_run: bool = False,
    ) -> Json:
        """Returns `imported`, `skipped` and the `reasons` for that. Bad input imports nothing."""
        from tiermem.importers.transfer import Import, Options

        names = [os.fspath(p) for p in ([paths] if isinstance(paths, str | os.PathLike) else paths)]
        options = Options(*self._named, _tier(type), keep_secrets, summarise, dry_run)
        result = Import(self._access.ready(), names, options, self._access.progress).run()
        if not dry_run:
            self._access.wake()
        return result

    # Reading

    def search(self, query: str, top_k: int | None = None, **options: Any) -> Memories:
        """The best matches, or with `mode="episodic"` the same in time order.

        Takes min_relevance, and the filters type, tags, session, since, until, kind,
        min_importance, as_of, shared and project.
        """
        return self._search(query, top_k, strengthen=False, **options)

    def recall(
        self, query: str | None = None, top_k: int | None = None, **options: Any
    ) -> Memories:
        """Search, and strengthen what is found. Without a query it takes the newest memories."""
        if query is not None:
            return self._search(query, top_k, strengthen=True, **options)
        filters = {k: v for k, v in options.items() if k not in ("mode", "min_relevance")}
        newest, writer = self.list(10 if top_k is None else top_k, **filters), self._access.writer
        return self._shown(writer.strengthen(newest, writer.clock(), deliberate=True))

    def context(
        self,
        query: str | None = None,
        budget: int | None = None,
        *,
        session: str | None = None,
        project: str | None = None,
        opening: bool | None = None,
        shown_since: float | None = None,
        shown: Sequence[str] = (),
    ) -> Json:
        """A block to put before a prompt: `text`, its `tokens`, and the `ids` in it.

        Without a query it has the latest summaries in place of matches. For a host's hooks:
        `opening` adds those summaries in any case, or when False leaves out the core that does not
        match. `shown_since` says that the host's prompt holds this session from that time on, and
        `shown` lists other memories that it holds.
        """
        config = self._access.config
        budget = config["context.budget"] if budget is None else budget
        request = search_request(config, self._access.clock(), query, project=project)
        request |= {"budget": fields.count(budget, "budget", 10**6), "session": _session(session)}
        request |= {"opening": opening, "shown_since": shown_since, "shown": shown}
        return dict(self._access.call("context", request))

    def window(self, session: str | None = None) -> Memories:
        """A session's latest messages, oldest first."""
        return self._shown(self._access.ready().window(self.scope, _session(session)))

    def clear_window(self, session: str | None = None) -> None:
        """Move a session's window to the archive."""
        with self._access.transaction() as writer:
            for message in writer.store.messages.windowed(self.scope, _session(session)):
                writer.change(message, type="archive", windowed=0)

    def list(self, limit: int = 20, offset: int = 0, **filters: Any) -> Memories:
        """Newest first. Takes the filters of `search`, and `trash`."""
        page = fields.count(limit, "limit"), int(fields.number(offset, "offset", 0, 1e9))
        wanted = make_filter(self._access.clock(), **filters)
        return self._shown(self._access.ready().store.memories.find(self.scope, wanted, *page))

    def days(self) -> dict[str, int]:
        """How many memories each local date has, the latest first."""
        return dict(self._access.ready().store.memories.days(self.scope))

    def get(self, id: str) -> Memory:
        """An id may be shortened while it is unique."""
        return self._shown([self._access.ready().store.memories.get(self.scope, id)])[0]

    def history(self, id: str) -> Memories:
        """Every version of a memory that the caller may see, oldest first."""
        from tiermem.lifecycle.erasure import in_order

        chain, memories = self.get(id).chain, self._access.writer.store.memories
        seqs = [version.seq for version in memories.by_chains([chain])]
        return self._shown(in_order(memories.among(self.scope, EVERY_VERSION, seqs)))

    def export(self) -> Iterator[Json]:
        """All that the caller may see, with history and trash, as `import_files` reads it."""
        from tiermem.importers.transfer import exported

        return map(exported, self._access.ready().store.memories.scan(self.scope, EVERY_VERSION))

    def status(self, session: str | None = None) -> Json:
        from tiermem.status import report

        return report(self._access.ready(), self.scope, _session(session))

    @property
    def concepts(self) -> "Network":
        """The concept graph: `top`, `orphans`, `show`, `path` and `link`."""
        from tiermem.graph.network import current

        return current(self._access)

    @property
    def nodes(self) -> "Inspector":
        """The pipeline: `list`, `check`, `graph`, `log`, `retry`, `drop` and `rules`."""
        from tiermem.pipeline.inspector import Inspector

        return Inspector(self._access.ready(), self.scope, self._access.wake)

    # Upkeep

    def summary(self, session: str | None = None) -> Memories:
        """Summarise what is waiting in one session, or in all. Returns the new summaries."""
        self._access.config.require_tier("medium")
        request = {"session": None if session is None else _session(session)}
        return self._received(self._access.call("summary", request))

    def review(self, limit: int = 20) -> Memories:
        """Important memories that are about to fade, the faintest first."""
        from tiermem.lifecycle.pruning import about_to_fade

        found = self._shown(about_to_fade(self._access.ready(), self.scope))
        return sorted(found, key=lambda memory: memory.retention)[: fields.count(limit, "limit")]

    def consolidate(self, dry_run: bool = False) -> Json:
        """Returns the `promoted`, `merged` and `archived` memories, each with a `reason`."""
        from tiermem.lifecycle.consolidation import consolidate

        return consolidate(self._access.ready(), self.scope, dry_run)

    def prune(
        self, threshold: float = 0.1, type: str | None = None, dry_run: bool = False
    ) -> Memories:
        """Move memories whose retention is under the threshold to the trash."""
        from tiermem.lifecycle.pruning import prune

        below = fields.number(threshold, "threshold")
        return self._shown(prune(self._access.ready(), self.scope, below, _tier(type), dry_run))

    def purge(self, dry_run: bool = False, also: Sequence[Memory] = ()) -> Sequence[str]:
        """Erase the trash, with its earlier versions. Returns the ids.

        `also` is for a dry run: what a dry run of `prune` has returned.
        """
        from tiermem.lifecycle.pruning import purge

        erased = purge(self._access.ready(), self.scope, also if dry_run else (), dry_run)
        if erased and not dry_run:
            self._name_leftovers()
            self._access.wake()
        return [memory.id for memory in erased]

    def restore(self, *ids: str) -> Memories:
        """Bring memories back from the trash."""
        from tiermem.lifecycle.pruning import restore

        with self._access.transaction() as writer:
            found = {m.id: m for m in (writer.own(self.scope, id) for id in ids)}
            return self._shown([restore(writer, memory) for memory in found.values()])

    def sync(self) -> int:
        """Wait until queued work is done. Returns what is pending: work that came meanwhile."""
        return int(self._access.call("sync", {}))

    def reindex(self) -> int:
        """Make all vectors, the vector index and the concepts anew. Search works meanwhile."""
        return int(self._access.call("reindex", {}))

    def encrypt(self) -> None:
        """Convert the folder to SQLCipher under this manager's key, and remove the clear copies."""
        from tiermem.encryption import convert

        convert(self._access.ready(), encrypt=True)
        self._name_leftovers()

    def decrypt(self) -> None:
        from tiermem.encryption import convert

        convert(self._access.ready(), encrypt=False)

    def migrate(self, to: Path) -> Json:
        """Copy the whole store, of all agents and users, to an empty server or folder."""
        from tiermem.moving import migrate

        return migrate(self._access.ready(), os.fspath(to), self._access.progress)

    def backup(self, path: Path) -> str:
        """Write a snapshot of a whole embedded store, which may be in use. Returns its path."""
        from tiermem.moving import backup

        return backup(self._access.ready(), os.fspath(path))

    @staticmethod
    def salvage(path: Path, dir: Path | None = None) -> int:
        """Write out the text that is left in a folder without a database. Returns how many."""
        from tiermem.salvaging import salvage

        return salvage(folders.locate(dir, lambda _: None), os.fspath(path))

    def stop_worker(self) -> int | None:
        """Returns the pid of the worker that was running, if any."""
        return stop_worker(self.dir)

    def _shown(self, memories: Sequence[Memory]) -> Memories:
        now = self._access.clock()
        return [with_retention(memory, now) for memory in memories]

    def _name_leftovers(self) -> None:
        if found := self._access.config.folder.leftovers(self.scope.user):
            self._access.notify(f"Not rewritten, and may still hold text: {', '.join(found)}")

    def _received(self, rows: Sequence[Sequence[Any]]) -> Memories:
        return self._shown([Memory(*from_json(row)) for row in rows])

    def _search(
        self,
        query: str,
        top_k: int | None,
        *,
        strengthen: bool,
        mode: str = "semantic",
        **options: Any,
    ) -> Memories:
        access, text = self._access, fields.text(query, "The query")
        by_time = fields.choice(mode, "mode", ("semantic", "episodic")) == "episodic"
        request = search_request(access.config, access.clock(), text, top_k, **options)
        results = self._received(access.call("search", request | {"strengthen": strengthen}))
        return sorted(results, key=lambda m: (m.at, m.seq)) if by_time else results


def stop_worker(dir: Path | None = None) -> int | None:
    """Needs neither the key nor a valid config."""
    folder = folders.locate(dir, lambda _: None)
    if not os.path.isdir(folder.runtime("")):
        return None
    pid, lock = client.stop(folder)
    os.close(lock)
    return pid


def _session(given: str | None) -> str:
    return DEFAULT if given is None else fields.name(given, "session")


def _tier(given: str | None) -> str | None:
    return given and fields.choice(given, "type", TIERS)
