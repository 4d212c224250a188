"""MemoryManager, the public API: one method for each thing that a user does.

Modules that `add`, `window` and `status` do not need are imported where they are used.
"""

import os
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, Self

from tiermem import folder as folders
from tiermem import opening, status
from tiermem.errors import InputError, NotOwnerError, WorkerError
from tiermem.lifecycle import adding, drafts, fields
from tiermem.lifecycle.filters import make_filter
from tiermem.lifecycle.retention import with_retention
from tiermem.lifecycle.writer import Writer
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
    derived_id,
    from_json,
)
from tiermem.text.quoting import without_own_block
from tiermem.text.secrets import mask
from tiermem.worker.client import Client, Emit, stop

Memories = list[Memory]
Path = str | os.PathLike[str]
_COUNT_SECONDS = 0.3


def _log(message: str) -> None:
    import logging

    logging.getLogger("tiermem").warning(message)


class MemoryManager:
    """One agent's memory of one user. Use one for each thread.

    `notify` gets notices, which otherwise go to the "tiermem" logger. Failures raise TiermemError.
    """

    _dispatch: Callable[[Json, Emit], Any] | None = None  # set inside the worker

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
        self._named = [_name(agent, "agent"), _name(user, "user")]
        self.scope = Scope(*(name or DEFAULT for name in self._named))
        self._progress = progress
        self._client = Client(self._work_in_call)
        folder = folders.locate(dir, notify)
        key = opening.read_key(key, key_file, folder)
        self._writer = opening.open_writer(folder, key, clock, notify)
        self.dir = folder.path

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
        from tiermem.config_file import llm_settings

        if not llm and (model or key_env):
            raise InputError("--model and --key-env go with --llm.")
        settings = llm_settings(llm, model, key_env) if llm else {}
        _name(options.get("agent"), "agent"), _name(options.get("user"), "user")
        folder = folders.locate_new(dir)
        opening.initialise(folder, settings, options.get("notify", _log))
        memory = cls(folder.path, **options)
        opening.download(memory._ready(), memory._progress)
        return memory

    @classmethod
    def inside_worker(cls, writer: Writer, scope: Scope, dispatch: Callable[..., Any]) -> Self:
        """For the pipeline: a manager on a node's own connection."""
        memory = cls.__new__(cls)
        memory._named, memory.scope, memory.dir = [None, None], scope, writer.config.folder.path
        memory._writer, memory._dispatch, memory._progress = writer, dispatch, lambda *_: None
        return memory

    def close(self) -> None:
        self._writer.store.db.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """The writes inside land together or not at all. Other writers wait, so keep it short."""
        with self._ready().transaction():
            yield
        if not self._writer.store.db.depth:
            self._wake()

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
        """Store a memory. Returns None for text that is only one of our own context blocks.

        Takes role, speaker, session, tags, source, timestamp, metadata, importance, kind, privacy,
        entities, emotions and sources.
        """
        writer = self._ready()
        given = drafts.checked_keys(given | {"type": type})
        content = without_own_block(fields.text(content))
        if not content.strip():
            writer.notify("Not stored: the text is only a context block from this memory.")
            return None
        memory = drafts.draft(given | {"content": content}, self.scope, writer.clock())
        counted = [] if supersedes else [*self._window_counts(memory)]
        with self.transaction():
            if old := supersedes and self._own(supersedes):
                record = adding.inherited(old, given) | given | {"content": content}
                memory = drafts.draft(record, self.scope, writer.clock())
            writer.config.require_tier(memory.type)
            if not keep_secrets and (safe := drafts.without_secrets(memory)) != memory:
                memory, counted = safe, []
                writer.notify(drafts.MASKED)
            if "id" in given and writer.store.memories.is_taken(memory.id):
                raise InputError(f"The id {memory.id} is taken.")
            if memory.is_message and not self._dispatch:
                memory = memory._replace(owed=Owed.LIVE)
            if counted:
                memory = memory._replace(tokens=counted.pop()[1], counted=1)
                writer.set_counts(counted)
            stored = (
                adding.supersede(writer, old, memory) if old else adding.add(writer, memory, given)
            )
        return self._shown(writer.store.memories.by_seqs([stored.seq]) or [stored])[0]

    def record_turn(
        self, content: str, role: str, session: str, turn: str | None, **given: Any
    ) -> None:
        """Store a message that a host may report more than once.

        `turn` is the host's id for the exchange. Without one, a message is a repeat if it is the
        same as the last in its session.
        """
        store, id = self._ready().store, turn and derived_id(*self.scope, session, turn, role)
        with self.transaction():
            if id and store.memories.is_taken(id):
                return
            latest = [] if id else store.messages.latest(self.scope, _session(session), 1)
            if not any((m.role, m.content) == (role, mask(content)) for m in latest):
                self.add(content, "short", role=role, session=session, id=id, **given)

    def update(self, id: str, *, keep_secrets: bool = False, **changes: Any) -> Memory:
        """Change content, type, importance, kind, tags, entities, emotions or metadata."""
        from tiermem.lifecycle.changing import update

        given = {name: value for name, value in changes.items() if value is not None}
        with self.transaction():
            changed = update(self._writer, self._own(id), given, keep_secrets)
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

        with self.transaction():
            return self._shown([share(self._writer, self._own(id), to, privacy, revoke)])[0]

    def forget(self, *ids: str) -> Sequence[str]:
        """Erase memories for good, with their earlier versions and what was made from them."""
        from tiermem.lifecycle.erasure import erase

        with self.transaction():
            named = [self._own(id) for id in ids]
            erased = erase(self._writer, named)
        asked = list(dict.fromkeys(memory.id for memory in named))
        if more := len(erased) - len(asked):
            self._writer.notify(
                f"Also erased {more} earlier versions, summaries or distilled facts."
            )
        for memory in named:
            left = self._writer.store.memories.by_ids(memory.sources)
            if left and memory.kind != "summary":
                self._writer.notify(f"Its source, message {left[0].id[:8]}, is still stored.")
        self._name_leftovers()
        return asked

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
        tier = type and fields.choice(type, "type", TIERS)
        options = Options(self._named[0], self._named[1], tier, keep_secrets, summarise, dry_run)
        result = Import(self._ready(), names, options, self._progress).run()
        if not dry_run:
            self._wake()
        return result

    # Reading

    def search(
        self,
        query: str,
        top_k: int | None = None,
        *,
        min_relevance: float | None = None,
        mode: str = "semantic",
        **filters: Any,
    ) -> Memories:
        """The best matches, or with mode "episodic" the same in time order.

        Filters: type, tags, session, since, until, kind, min_importance, as_of, shared, project.
        """
        return self._search(query, top_k, min_relevance, mode, filters, strengthen=False)

    def recall(
        self,
        query: str | None = None,
        top_k: int | None = None,
        *,
        min_relevance: float | None = None,
        mode: str = "semantic",
        **filters: Any,
    ) -> Memories:
        """Search, and strengthen what is found. Without a query it takes the newest memories."""
        if query is not None:
            return self._search(query, top_k, min_relevance, mode, filters, strengthen=True)
        newest = self.list(limit=10 if top_k is None else top_k, **filters)
        return self._shown(self._writer.strengthen(newest, self._writer.clock(), deliberate=True))

    def context(
        self,
        query: str | None = None,
        budget: int | None = None,
        *,
        session: str | None = None,
        opening: bool | None = None,
        shown_since: float | None = None,
        shown: Sequence[str] = (),
        project: str | None = None,
    ) -> Json:
        """A block to put before a prompt: `text`, its `tokens`, and the `ids` in it.

        Without a query it has the latest summaries in place of matches. For a host's hooks:
        `opening` adds those summaries in any case, or when False leaves out the core that does not
        match. `shown_since` says that the host's prompt holds this session from that time on, and
        `shown` lists other memories that it holds.
        """
        config = self._ready().config
        budget = config["context.budget"] if budget is None else budget
        request = self._query(query, None, None, {"project": project})
        request |= {"budget": int(fields.number(budget, "budget", 1, 1e6)), "opening": opening}
        request |= {"session": _session(session), "shown_since": shown_since, "shown": shown}
        return dict(self._call("context", request))

    def window(self, session: str | None = None) -> Memories:
        """A session's latest messages, oldest first."""
        return self._shown(self._ready().window(self.scope, _session(session)))

    def clear_window(self, session: str | None = None) -> None:
        """Move a session's window to the archive."""
        with self.transaction():
            for message in self._writer.store.messages.windowed(self.scope, _session(session)):
                self._writer.change(message, type="archive", windowed=0)

    def list(self, limit: int = 20, offset: int = 0, **filters: Any) -> Memories:
        """Newest first. Takes the filters of `search`, and `trash`."""
        writer = self._ready()
        page = fields.number(limit, "limit", 1, 1e9), fields.number(offset, "offset", 0, 1e9)
        wanted = make_filter(writer.clock(), **filters)
        return self._shown(writer.store.memories.find(self.scope, wanted, *map(int, page)))

    def get(self, id: str) -> Memory:
        """An id may be shortened while it is unique."""
        return self._shown([self._ready().store.memories.get(self.scope, id)])[0]

    def history(self, id: str) -> Memories:
        """Every version of a memory that the caller may see, oldest first."""
        from tiermem.lifecycle.erasure import in_order

        memories, chain = self._writer.store.memories, self.get(id).chain
        seqs = [version.seq for version in memories.by_chains([chain])]
        return self._shown(in_order(memories.among(self.scope, EVERY_VERSION, seqs)))

    def export(self) -> Iterator[Json]:
        """All that the caller may see, with history and trash, as `import_files` reads it."""
        from tiermem.importers.transfer import exported

        return map(exported, self._ready().store.memories.scan(self.scope, EVERY_VERSION))

    def status(self, session: str | None = None) -> Json:
        return status.report(self._ready(), self.scope, _session(session))

    # Upkeep

    def summary(self, session: str | None = None) -> Memories:
        """Summarise what is waiting in one session, or in all. Returns the new summaries."""
        config = self._ready().config
        config.require_tier("medium")
        request = {"session": None if session is None else _session(session)}
        made = self._shown([Memory(*from_json(row)) for row in self._call("summary", request)])
        if any(memory.metadata.get("method") == "extractive" for memory in made):
            self._writer.notify(f"These summaries are extractive. {status.why_extractive(config)}")
        return made

    def review(self, limit: int = 20) -> Memories:
        """Important memories that are about to fade, the faintest first."""
        from tiermem.lifecycle.pruning import about_to_fade

        found = self._shown(about_to_fade(self._ready(), self.scope))
        return sorted(found, key=lambda m: m.retention)[
            : int(fields.number(limit, "limit", 1, 1e9))
        ]

    def consolidate(self, dry_run: bool = False) -> Json:
        """Returns the `promoted`, `merged` and `archived` memories, each with a `reason`."""
        from tiermem.lifecycle.consolidation import consolidate

        return consolidate(self._ready(), self.scope, dry_run)

    def prune(
        self, threshold: float = 0.1, type: str | None = None, dry_run: bool = False
    ) -> Memories:
        """Move memories whose retention is under the threshold to the trash."""
        from tiermem.lifecycle.pruning import prune

        limit, tier = (
            fields.number(threshold, "threshold"),
            type and fields.choice(type, "type", TIERS),
        )
        return self._shown(prune(self._ready(), self.scope, limit, tier, dry_run))

    def purge(self, dry_run: bool = False) -> Sequence[str]:
        """Erase the trash as `forget` would. Returns the ids."""
        from tiermem.lifecycle.pruning import purge

        with self.transaction():
            ids = [memory.id for memory in purge(self._writer, self.scope, dry_run)]
        if ids and not dry_run:
            self._name_leftovers()
        return ids

    def restore(self, *ids: str) -> Memories:
        """Bring memories back from the trash."""
        from tiermem.lifecycle.pruning import restore

        with self.transaction():
            found = {memory.id: memory for memory in map(self._own, ids)}
            return self._shown([restore(self._writer, memory) for memory in found.values()])

    def sync(self) -> int:
        """Wait until queued work is done. Returns what is pending: work that came meanwhile."""
        return self._finish("sync")

    def reindex(self) -> int:
        """Make all vectors and the vector index anew. Search works meanwhile."""
        return self._finish("reindex")

    def encrypt(self) -> None:
        """Convert the folder to SQLCipher under this manager's key, and remove the clear copies."""
        from tiermem.encryption import convert

        convert(self._ready(), encrypt=True)
        self._name_leftovers()

    def decrypt(self) -> None:
        from tiermem.encryption import convert

        convert(self._ready(), encrypt=False)

    def stop_worker(self) -> int | None:
        """Returns the pid of the worker that was running, if any."""
        return stop_worker(self.dir)

    # The rest is not for callers.

    def _ready(self) -> Writer:
        """The writer, with the settings and the JSON views as they are on disk now."""
        writer = self._writer
        if not writer.store.db.depth and not self._dispatch:
            opening.refresh(writer, self.scope)
        return writer

    def _own(self, id: str) -> Memory:
        memory = self._writer.store.memories.get(self.scope, id)
        if memory.agent != self.scope.agent:
            raise NotOwnerError(
                f"{memory.id[:8]} belongs to {memory.agent}. Only it can change it."
            )
        return memory

    def _shown(self, memories: Sequence[Memory]) -> Memories:
        now = self._writer.clock()
        return [with_retention(memory, now) for memory in memories]

    def _name_leftovers(self) -> None:
        if found := self._writer.config.folder.leftovers():
            self._writer.notify(f"Not rewritten, and may still hold text: {', '.join(found)}")

    def _window_counts(self, memory: Memory) -> Sequence[tuple[Memory, int]]:
        """True token counts for a window with this message last, if its bytes leave any doubt."""
        writer = self._writer
        if memory.type != "short" or self._dispatch:
            return []
        window = [*writer.store.messages.windowed(self.scope, memory.session), memory]
        most = sum(m.tokens if m.counted else len(m.content.encode()) for m in window)
        if most <= writer.config["short_term.max_tokens"]:
            return []
        unsure = [message for message in window if not message.counted]
        request = self._request("count", {"texts": [message.content for message in unsure]})
        counts = self._client.ask_if_running(writer.config, request, _COUNT_SECONDS)
        return [*zip(unsure, counts, strict=True)] if counts else []

    def _query(
        self, query: str | None, top_k: int | None, least: float | None, filters: Json
    ) -> Json:
        config = self._writer.config
        wanted = make_filter(self._writer.clock(), **filters)
        for tier in wanted.types:
            config.require_tier(tier)
        top_k = config["long_term.top_k"] if top_k is None else top_k
        least = config["long_term.min_relevance"] if least is None else least
        return {
            "query": None if query is None else fields.text(query, "The query"),
            "filter": wanted._replace(types=wanted.types or config.enabled_tiers()),
            "top_k": int(fields.number(top_k, "top_k", 1, 1000)),
            "min_relevance": fields.number(least, "min_relevance"),
        }

    def _search(
        self,
        query: str,
        top_k: int | None,
        least: float | None,
        mode: str,
        filters: Json,
        *,
        strengthen: bool,
    ) -> Memories:
        self._ready()
        by_time = fields.choice(mode, "mode", ("semantic", "episodic")) == "episodic"
        request = self._query(fields.text(query, "The query"), top_k, least, filters)
        rows = self._call("search", request | {"strengthen": strengthen})
        results = self._shown([Memory(*from_json(row)) for row in rows])
        return sorted(results, key=lambda m: (m.at, m.seq)) if by_time else results

    def _finish(self, operation: str) -> int:
        writer = self._ready()
        for scope in writer.store.views.scopes():
            writer.refresh_views(scope)
        if obstacles := self._call(operation, {}):
            raise WorkerError(" ".join(obstacles))
        return status.pending(writer, self.scope)

    def _request(self, operation: str, details: Json) -> Json:
        writer = self._writer
        return details | {
            "op": operation,
            "scope": self.scope,
            "now": writer.clock(),
            "chosen": writer.config.folder.chosen,
            "key": writer.key if writer.store.db.encrypted else None,
            "environ": dict(os.environ),
        }

    def _emit(self, event: Json) -> None:
        if "notice" in event:
            self._writer.notify(event["notice"])
        elif event.get("progress"):
            self._progress(*event["progress"])

    def _call(self, operation: str, details: Json) -> Any:
        if self._writer.store.db.depth:
            raise InputError(f"{operation} cannot run inside a transaction.")
        request = self._request(operation, details)
        if self._dispatch:
            return self._dispatch(request, self._emit)
        return self._client.call(self._writer.config, request, self._emit)

    def _wake(self) -> None:
        request = self._request("wake", {})
        if self._dispatch:
            self._dispatch(request, self._emit)
        else:
            self._client.wake(self._writer.config, request)

    def _work_in_call(self, request: Json, emit: Emit, locked: bool) -> Any:
        from tiermem.worker.engine import Engine

        engine = Engine(self.dir, request, self._writer.clock, self.inside_worker, locked=locked)
        try:
            return engine.handle(request, emit)
        finally:
            engine.close()


def stop_worker(dir: Path | None = None) -> int | None:
    """Needs neither the key nor a valid config."""
    folder = folders.locate(dir, lambda _: None)
    if not os.path.isdir(folder.runtime("")):
        return None
    pid, lock = stop(folder)
    os.close(lock)
    return pid


def _name(given: str | None, field: str) -> str | None:
    preset = os.environ.get(f"MEMORY_MANAGER_{field.upper()}")
    if os.environ.get("MEMORY_MANAGER_FIXED_SCOPE") and given not in (None, preset):
        raise InputError(
            f"The agent's host has set the {field} for this turn. Leave out --{field}."
        )
    value = preset if given is None else given
    return None if value is None else fields.name(value, field)


def _session(given: str | None) -> str:
    return DEFAULT if given is None else fields.name(given, "session")
