"""MemoryManager, the public API: one method for each thing that a user does.

Each command is a process of its own, so a method imports what only it needs.
"""

import os
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Any, Self, Unpack, cast

from tiermem.errors import InputError, NotFoundError, StoreError
from tiermem.folder import locating, opening
from tiermem.folder.layout import HAS_DATABASE
from tiermem.lifecycle import fields
from tiermem.lifecycle.retention import with_retention
from tiermem.lifecycle.writers import Writers
from tiermem.recall.request import (
    OCCASIONS,
    START,
    Block,
    ContextRequest,
    Filters,
    Search,
    make_filter,
    make_search,
)
from tiermem.records import (
    AS_COMPACTION,
    AS_FAILURE,
    DEFAULT,
    EVERY_VERSION,
    FACT_TIERS,
    NOTE_KINDS,
    ONLY_THERE,
    PROJECT_TAG,
    RECURRING_UNTIL,
    STATES,
    TIERS,
    Clock,
    Filter,
    Json,
    Memory,
    Names,
    Notify,
    Progress,
    Results,
    Scope,
    SummaryState,
    Time,
    new_id,
)
from tiermem.worker import process
from tiermem.worker.client import Client
from tiermem.worker.protocol import Caller, OnTopic

if TYPE_CHECKING:
    from tiermem.folder.pauses import Pauses
    from tiermem.folder.projects import Project
    from tiermem.graph.network import Concepts
    from tiermem.lifecycle.writer import Writer
    from tiermem.pipeline.inspector import Inspector
    from tiermem.worker.engine import Engine

Memories = list[Memory]
_SENT_TO_WORKER = 100_000  # characters; a longer turn would hold up other sessions there
Path = str | os.PathLike[str]


def _log(message: str) -> None:
    import logging

    logging.getLogger("tiermem").warning(message)


class MemoryManager:
    """One agent's memory of one user. Threads may share it.

    `notify` gets notices, which otherwise go to the "tiermem" logger. Failures raise TiermemError.
    `lent` is for the worker, whose nodes get managers on its own connections.
    """

    def __init__(
        self,
        dir: Path | None = None,
        *,
        agent: str | None = None,
        user: str | None = None,
        key: str | None = None,
        key_file: Path | None = None,
        clock: Clock = time.time,
        notify: Notify = _log,
        progress: Progress = lambda *_: None,
        lent: tuple[Writers, "Engine"] | None = None,
    ) -> None:
        if not all(map(callable, (clock, notify, progress))):
            raise TypeError("clock, notify and progress must be functions")
        self._notify, self._progress, self._in_pipeline = notify, progress, lent is not None
        self._named = (None, None) if lent else fields.named_scope(agent, user)
        self.scope = Scope(*(name or DEFAULT for name in ((agent, user) if lent else self._named)))
        self._worker: Client | Engine
        if lent:
            self._writers, self._worker = lent
        else:
            folder = locating.locate(dir, notify)
            key = opening.read_key(key, key_file, folder)
            self._writers = Writers(opening.prepare(folder, notify), key, clock)
            self._worker = Client(self._writers, MemoryManager)
        config = self._writers.config
        self.dir = config.folder.path
        is_in_use = os.path.exists(config.folder.runtime(HAS_DATABASE))
        if not is_in_use:
            self._take_over()
        if config["storage.backend"] == "sqlite" and not is_in_use:
            # A worker is tied to its database file, and a restored one brings its pauses along.
            with self._writer() as writer:
                from tiermem.store.snapshots import unpack_runtime

                unpack_runtime(writer.store.db)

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
        """Create and trust a folder, and download the models. Repeating it loses nothing.

        `options` are the constructor's keywords.
        """
        import inspect

        from tiermem.models import downloads

        inspect.signature(cls).bind(dir, **options)  # a wrong one fails before anything is made
        fields.named_scope(options.get("agent"), options.get("user"))
        folder = locating.locate_new(dir)
        opening.initialise(folder, llm, model, key_env, options.get("notify", _log))
        memory = cls(folder.path, **options)
        with memory._writer() as writer:
            downloads.fetch_missing(writer.config, memory._notify, memory._progress)
        return memory

    def try_llm(self) -> str | None:
        """Send the configured LLM a few words of ours. Returns what is wrong, as `status` will."""
        from tiermem.pipeline.attempt import try_llm

        with self._writer() as writer:
            return try_llm(writer)

    def of(self, *, user: str | None = None, agent: str | None = None) -> Self:
        """A manager for another user or agent, on the same store and connections."""
        import copy

        other = copy.copy(self)
        named = self._named[0] if agent is None else agent, self._named[1] if user is None else user
        other._named = fields.named_scope(*named)
        other.scope = Scope(other._named[0] or self.scope.agent, other._named[1] or self.scope.user)
        return other

    def close(self) -> None:
        self._writers.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """This thread's writes inside land together or not at all. Other writers wait for it."""
        with self._writing():
            yield

    # Writing

    def add(
        self,
        content: str,
        type: str | None = None,
        *,
        role: str | None = None,
        speaker: str | None = None,
        session: str | None = None,
        tags: Names | None = None,
        source: str | None = None,
        timestamp: Time | None = None,
        metadata: Json | None = None,
        importance: float | None = None,
        kind: str | None = None,
        privacy: str | None = None,
        entities: Names | None = None,
        emotions: Json | None = None,
        sources: Sequence[str] | None = None,
        supersedes: str | None = None,
        project: str | None = None,
        expires: Time | None = None,
        repeats: str | None = None,
        keep_secrets: bool = False,
        by_agent: bool = False,
        quote: str | None = None,
        from_message: str | None = None,
        everywhere: bool = False,
    ) -> Memory | None:
        """Store a memory. Returns None if nothing is left of the text once it is cleaned.

        `by_agent` says that a working agent adds it, and not the user. Its rule is then kept as a
        fact, unless `quote` or the text itself has words that the user has typed.
        `from_message` makes it a note of the message with that id: in its project, or `everywhere`.
        """
        given = _given(content=content, type=type, role=role, speaker=speaker, session=session)
        given |= _given(tags=tags, source=source, timestamp=timestamp, metadata=metadata, kind=kind)
        given |= _given(importance=importance, privacy=privacy, entities=entities, expires=expires)
        given |= _given(emotions=emotions, sources=sources, supersedes=supersedes)
        given = self._in_project(given, project)
        from tiermem.lifecycle import adding

        if from_message is not None:
            with self._writer() as writer:
                message = writer.own(self.scope, from_message)
            given = adding.drawn_from(message._replace(tags=()) if everywhere else message, given)
        if repeats is not None:
            given = adding.as_repeating(given, repeats, self._writers.clock())
        quote = None if quote is None else fields.text(quote, "quote")
        if given.get("kind") in NOTE_KINDS and not given.keys() & {
            "type",
            "importance",
            "supersedes",
            "role",
        }:
            given["type"] = "long"
        if os.environ.get("MEMORY_MANAGER_INCOGNITO") and not self._in_pipeline:
            raise InputError("This conversation is incognito, so nothing is stored.")
        with self._writer() as writer:
            if not (memory := adding.prepare(writer, self.scope, given, keep_secrets, by_agent)):
                return None
            # Nodes would feed on their own messages, and a summary would outlast an expiry.
            if memory.is_message and not self._in_pipeline and not memory.expires:
                memory = memory._replace(owed=SummaryState.LIVE)
            if (by_agent or quote) and memory.type in FACT_TIERS:
                from tiermem.notes import agent

                stored = agent.add(writer, memory, given, quote)
            else:
                stored = adding.add(writer, memory, given, self._count_tokens)
        self._wake()
        return self._with_computed_fields([stored])[0]

    def add_messages(
        self, messages: Sequence[Json], session: str | None = None, *, project: str | None = None
    ) -> Memories:
        """Store an exchange in one commit. Each message is a chat API's, with `role` and `content`.

        System and tool messages, and those without text, are passed over.
        """
        from tiermem.text.wrappers import text_of

        if not isinstance(messages, list | tuple) or not all(isinstance(m, dict) for m in messages):
            raise InputError("messages must be a list of {role, content}.")
        given: Json = {"session": _session(session), "project": project}
        said = [
            (fields.name(m.get("role"), "role").lower(), text_of(m.get("content")))
            for m in messages
        ]
        with self.transaction():
            stored = [
                self.add(text, "short", role=role, **given)
                for role, text in said
                if role in ("user", "assistant") and text.strip()
            ]
        return [memory for memory in stored if memory]

    def record_turn(
        self,
        content: str,
        role: str,
        session: str,
        turn: str | None = None,
        *,
        tags: Names | None = None,
        project: str | None = None,
        source: str | None = None,
        patience: float | None = None,
    ) -> None:
        """Store a message that a host may report more than once.

        `turn` is the host's id for the exchange. Without one, a message is a repeat if it is the
        same as the last in its session. If the store is not to be had within `patience` seconds,
        the message is kept in a file and stored later.
        """
        self._writers.config.require_tier("short")
        given = _given(content=content, role=role, session=session, tags=tags, source=source)
        self._record(self._in_project(given, project) | {"type": "short"}, turn, patience)

    def record_compaction(
        self, content: str, session: str, project: str | None = None, patience: float | None = None
    ) -> None:
        """Store the summary that a host has made of a session. `patience` is as for a turn."""
        given = self._in_project({"content": content, "session": session}, project)
        if "medium" in self._writers.config.enabled_tiers():
            self._record(given | AS_COMPACTION, None, patience)

    def record_failure(
        self,
        content: str,
        session: str,
        turn: str,
        *,
        project: str | None = None,
        source: str | None = None,
        patience: float | None = None,
    ) -> None:
        """Store the record of a failed command. `turn` is the host's id for that call."""
        given = self._in_project(_given(content=content, session=session, source=source), project)
        self._record(given | AS_FAILURE, turn, patience)

    def drop_turn(self, id: str) -> None:
        """Erase a turn that nobody typed. Unlike after `forget`, later replies may repeat it."""
        from tiermem.lifecycle import erasure

        with self._writing() as writer:
            plan = erasure.forgetting(writer.store, self._own(writer, [id]), writer.clock())
            writer.carry_out(plan._replace(withheld=()))

    def end_session(self, session: str) -> None:
        """A host's session has ended, so a model need not wait before it reads that for notes."""
        name = _session(session)
        if self._writers.config.named_llm():
            with suppress(StoreError), self._writer(views=False) as writer, writer.transaction(0.5):
                writer.store.messages.end(self.scope, name)  # or else it waits for a quiet spell
            self._wake()

    def new_notes(self) -> Sequence[str]:
        """A short line for each note that was written since the last call, to show the user."""
        from tiermem.notes import news, reading
        from tiermem.store.jobs import FRESH

        with self._writer(views=False) as writer, writer.transaction(wait=0.5):
            reading.step(writer, FRESH)
            return news.take(writer.store, self.scope)

    def update(
        self,
        id: str,
        *,
        content: str | None = None,
        type: str | None = None,
        importance: float | None = None,
        kind: str | None = None,
        tags: Names | None = None,
        entities: Names | None = None,
        emotions: Json | None = None,
        metadata: Json | None = None,
        expires: Time | None = None,
        project: str | None = None,
        everywhere: bool = False,
        keep_secrets: bool = False,
        by_agent: bool = False,
    ) -> Memory:
        """Change the fields that are given. An earlier text stays in `history`.

        `project` moves it there, and `everywhere` out of any.
        """
        given = _given(content=content, type=type, importance=importance, kind=kind, tags=tags)
        given |= _given(entities=entities, emotions=emotions, metadata=metadata, expires=expires)
        from tiermem.lifecycle.changing import moved, update

        if project is not None and everywhere:
            raise InputError("Give a project or everywhere, not both.")
        name = None if project is None else self._project(project, only_one=True).name
        with self._writing() as writer:
            memory = writer.own(self.scope, id)
            given = moved(memory, name, given) if name or everywhere else given
            changed = update(writer, memory, given, keep_secrets, by_agent)
        return self.get(changed.id)

    def dismiss(self, *ids: str) -> Memories:
        """Put notes in the trash, and have them not written again. `restore` undoes it."""
        from tiermem.notes.dismissal import dismiss

        with self._writing() as writer:
            return self._with_computed_fields(
                [dismiss(writer, note) for note in self._own(writer, ids)]
            )

    def share(
        self, id: str, to: Names = (), privacy: str | None = None, revoke: bool = False
    ) -> Memory:
        """Let other agents of this user see a memory, or with `revoke` stop them."""
        from tiermem.lifecycle.changing import share

        with self._writing() as writer:
            return self._with_computed_fields(
                [share(writer, writer.own(self.scope, id), to, privacy, revoke)]
            )[0]

    def forget(self, *ids: str) -> Sequence[str]:
        """Erase memories for good, with their earlier versions and what was made from them.

        A fact's words also leave the messages that said it. Returns the full ids.
        """
        from tiermem.lifecycle import erasure

        with self._writing() as writer:
            named = self._own(writer, ids)
            writer.carry_out(plan := erasure.forgetting(writer.store, named, writer.clock()))
        for notice in plan.notices(len(named)):
            self._notify(notice)
        self._name_leftovers()
        return [memory.id for memory in named]

    def preview_forget(
        self,
        *ids: str,
        about: str | None = None,
        session: str | None = None,
        project: str | None = None,
        since: Time | None = None,
        until: Time | None = None,
        seen_from: str | None = None,
        everything: bool = False,
    ) -> Json:
        """What forgetting these memories would do, or those that meet all the conditions given.

        It has the memories `erased`, `trimmed` and `kept`, the `links`, and the `ids` that make
        `forget` do just that. What is `related` may be on the topic too, and stays. `project` takes
        only that project's own memories; `seen_from` those that a search there can find.
        `everything` is all that this agent has of this user.
        """
        conditions = _given(about=about, session=session, project=project, since=since, until=until)
        from tiermem.lifecycle import erasure

        if bool(ids) + bool(conditions) + bool(everything) != 1:
            raise InputError("Give ids, or else a topic, a session, a project or dates.")
        selected, doubtful = ([], []) if ids else self._selected(conditions, seen_from)
        with self._writer() as writer:
            named = self._own(writer, ids) or erasure.roots(
                writer.store, selected, about is not None
            )
            plan = erasure.forgetting(writer.store, named, writer.clock())
        erased = {memory.seq for memory in plan.erased}
        related = [erasure.previewed(memory) for memory in doubtful if memory.seq not in erased]
        return plan.to_json(self.scope) | {"ids": [m.id for m in named], "related": related}

    def import_files(
        self,
        paths: Path | Sequence[Path],
        *,
        type: str | None = None,
        keep_secrets: bool = False,
        summarise: bool = False,
        dry_run: bool = False,
        project: str | None = None,
        erase: bool = False,
    ) -> Json:
        """Import files. Returns `imported`, `retired`, `skipped` and the `reasons` for skipping.

        Bad input imports nothing. `project` applies to items that have no project. Memories that
        the exporting store has forgotten, but this store still has, are previewed in `erasures`.
        Only with `erase` are they erased here, and reported as `forgotten`.
        """
        from tiermem.transfer.importing import Import, Options

        names = [os.fspath(p) for p in ([paths] if isinstance(paths, str | os.PathLike) else paths)]
        options = Options(*self._named, _tier(type), keep_secrets, summarise, dry_run)
        options = options._replace(follows_edits=not self._in_pipeline, erase=erase)
        options = options._replace(project=None if project is None else self._project(project).name)
        with self._writer() as writer:
            result = Import(writer, names, options, self._progress).run()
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
        explain: bool = False,
        all: bool = False,
        **filters: Unpack[Filters],
    ) -> Results:
        """The best matches, or with `mode="episodic"` the same in time order.

        With `explain`, the dropped candidates come too, and each has its `explanation`. With `all`,
        it is every memory that has the query's words, newest first. Else `more` counts those.
        """
        wanted, text = self._filter(**filters), fields.text(query, "The query")
        request = make_search(self._writers.config, text, wanted, top_k, min_relevance, explain)
        return self._search(request._replace(all=bool(all)), mode, strengthen=False)

    def recall(
        self,
        query: str | None = None,
        top_k: int | None = None,
        *,
        min_relevance: float | None = None,
        mode: str = "semantic",
        **filters: Unpack[Filters],
    ) -> Memories:
        """Search, and strengthen what is found. Without a query it takes the newest memories."""
        wanted = self._filter(**filters)
        if query is not None:
            request = make_search(self._writers.config, query, wanted, top_k, min_relevance)
            return self._search(request, mode, strengthen=True)
        limit = fields.count(10 if top_k is None else top_k, "top_k")
        with self._writer() as writer:
            newest = writer.store.memories.find(self.scope, wanted, limit)
            return self._with_computed_fields(
                writer.strengthen(newest, writer.clock(), deliberate=True)
            )

    def list(
        self,
        limit: int = 20,
        offset: int = 0,
        *,
        trash: bool = False,
        containing: str | None = None,
        **filters: Unpack[Filters],
    ) -> Memories:
        """List memories, newest first, including expired ones.

        With `containing`, only the memories that have all of those words.
        """
        from tiermem.recall.listing import page

        wanted = self._filter(**filters)
        wanted = wanted._replace(states=("trashed" if trash else "active",), current_at=None)
        words = None if containing is None else fields.text(containing, "containing")
        with self._writer() as writer:
            found = page(writer.store, self.scope, wanted, words, *_page(limit, offset))
            return self._annotated(writer, found)

    def learned(
        self, limit: int = 20, offset: int = 0, *, project: str | None = None
    ) -> Sequence[Json]:
        """The notes, the last written first. Each has `by`, its `quote` and what it `replaced`."""
        from tiermem.recall.review import learned

        wanted = self._filter(project=project)
        with self._writer() as writer:
            return learned(writer.store, self.scope, wanted, *_page(limit, offset))

    def shown(self, session: str) -> Sequence[Json]:
        """The blocks that hooks gave a session's agent: `timestamp`, `occasion` and `memories`."""
        from tiermem.recall.conversations import full_name
        from tiermem.recall.review import shown

        with self._writer() as writer:
            name = _session(session)
            blocks = shown(writer.store, self.scope, name)
            return blocks or shown(
                writer.store, self.scope, full_name(writer.store, self.scope, name)
            )

    def profile(self, project: str | None = None, limit: int | None = None) -> Memories:
        """All that is held to be true of the user now, in the order of each one's `group`."""
        wanted = self._filter(project=project, type=self._writers.config.enabled_tiers())
        return self._with_computed_fields(self._ask("profile", wanted, _page(limit)[0]))

    def sessions(
        self,
        limit: int | None = 20,
        offset: int = 0,
        *,
        project: str | None = None,
        since: Time | None = None,
        until: Time | None = None,
    ) -> Sequence[Json]:
        """The latest first: `name`, `messages`, `first`, `last`, `project` and `opening`."""
        wanted = self._filter(project=project, since=since, until=until)
        from tiermem.recall.conversations import listing

        with self._writer() as writer:
            return listing(writer.store, self.scope, wanted, *_page(limit, offset))

    def conversation(
        self,
        session: str,
        limit: int | None = None,
        offset: int = 0,
        *,
        since: Time | None = None,
        until: Time | None = None,
        exact: bool = False,
    ) -> Memories:
        """A session's messages, oldest first. Unless `exact`, a unique start of a name will do."""
        wanted, page = self._filter(since=since, until=until), _page(limit, offset)
        from tiermem.recall.conversations import full_name

        with self._writer() as writer:
            store, name = writer.store, _session(session)
            name = name if exact else full_name(store, self.scope, name)
            said = store.messages.in_order(self.scope, name, wanted, *page)
            return self._annotated(writer, said)

    def context(
        self,
        query: str | None = None,
        budget: int | None = None,
        *,
        session: str | None = None,
        project: str | None = None,
        matches_only: bool = False,
        explain: bool = False,
    ) -> Json:
        """A block to put before a prompt: `text`, its `tokens`, and the `ids` in it.

        It has the brief and, with a query, the matches and the window. `matches_only` gives just
        what a hook would add to that prompt. `explain` adds the `candidates`.
        """
        config = self._writers.config
        search = make_search(config, query, self._filter(project=project), explain=explain)
        most = fields.count(config["context.budget"] if budget is None else budget, "budget", 10**6)
        block = self._ask(
            "context", ContextRequest(search, most, _session(session), bool(matches_only))
        )
        found = {"text": block.text, "tokens": block.tokens, "ids": [*block.shown]}
        return found | ({"candidates": [m.to_json() for m in block.explained]} if explain else {})

    def context_for_host(
        self,
        query: str | None,
        session: str,
        project: str | None = None,
        shown_since: float = 0,
        shown: dict[str, int] | None = None,
        inherited: dict[str, Sequence[float]] | None = None,
        *,
        occasion: str = START,
        briefed_to: int | None = None,
        loaded: Sequence[str] = (),
    ) -> Block:
        """The matches for a prompt or, without one, the brief, minus what the model already sees.

        The model sees its session from `shown_since` on, the memories in `shown` (from the earlier
        blocks that the host has kept), and the `loaded` instruction files. A forked session also
        sees other sessions: `inherited` maps each to a start and an end time.

        `briefed_to` is the `newest` of the session's brief. A prompt also gets the rules made
        since.
        """
        since = fields.number(shown_since, "shown_since", 0, 1e12)
        known = fields.mapping(shown or {}, "shown"), fields.mapping(inherited or {}, "inherited")
        config = self._writers.config
        search = make_search(config, query, self._filter(project=project))
        budget = fields.count(config["context.budget"], "budget", 10**6)
        request = ContextRequest(
            search, budget, _session(session), query is not None, since, *known
        )
        request = request._replace(occasion=fields.choice(occasion, "occasion", OCCASIONS))
        request = request._replace(loaded=[fields.text(path, "loaded") for path in loaded])
        if briefed_to is not None:
            request = request._replace(
                briefed_to=int(fields.number(briefed_to, "briefed_to", 0, 1e18))
            )
        if made := (self._ask_if_running if query is None else self._ask)("context", request):
            return cast(Block, made)
        from tiermem.recall import context

        with self._writer(views=False) as writer:
            brief = context.block(writer, self.scope, writer.clock(), request)
        self._wake()  # for the first prompt
        return brief

    def context_for_failure(
        self, command: str, output: str, project: str | None = None, shown: Sequence[str] = ()
    ) -> Block:
        """What worked when a command failed like this before, unless its id is among `shown`.

        It needs no worker.
        """
        wanted, seen = self._filter(project=project), fields.names(shown, "shown", 10**6)
        failure = fields.text(command, "command"), fields.text(output, "output"), seen
        if made := self._ask_if_running("fixes", wanted, *failure):
            return cast(Block, made)
        from tiermem.recall.fixes import block

        with self._writer(views=False) as writer:
            return block(writer.store, self.scope, wanted, *failure)

    def window(self, session: str | None = None) -> Memories:
        """A session's latest messages, oldest first."""
        with self._writer() as writer:
            return self._with_computed_fields(writer.window(self.scope, _session(session)))

    def clear_window(self, session: str | None = None) -> None:
        """Move a session's window to the archive."""
        with self._writing() as writer:
            for message in writer.store.messages.windowed(self.scope, _session(session)):
                writer.change(message, type="archive", windowed=0)

    def days(self, project: str | None = None) -> dict[str, int]:
        """How many memories each local date has, the latest first."""
        wanted = self._filter(project=project)._replace(current_at=None)
        with self._writer() as writer:
            return dict(writer.store.memories.days(self.scope, wanted))

    def counts(self, project: str | None = None) -> dict[str, int]:
        """How many memories `list` has in each tier, and in the `trash`."""
        wanted = self._filter(project=project)
        wanted = wanted._replace(current_at=None, states=("active", "trashed"))
        counts = dict.fromkeys((*TIERS, "trash"), 0)
        with self._writer() as writer:
            for tier, state, count in writer.store.memories.counts(self.scope, wanted):
                counts[tier if state == "active" else "trash"] += count
        return counts

    def projects(self) -> dict[str, int]:
        """How many memories each project has, the fullest first."""
        from tiermem.folder.projects import aliases

        with self._writer() as writer:
            counts = writer.store.memories.projects(self.scope)
        for name in [*counts]:
            for other in aliases(self._writers.config.folder, name) if name in counts else ():
                counts[name] += counts.pop(other, 0)
        return dict(sorted(counts.items(), key=lambda pair: -pair[1]))

    def merge_projects(self, merged: str, into: str) -> int:
        """Merge two projects, also for the memories to come. Returns how many have moved."""
        from tiermem.lifecycle.merging import merge

        projects = (self._project(given, only_one=True) for given in (merged, into))
        with self._writing() as writer:
            return merge(writer, self.scope, *projects)

    def owners(self) -> Sequence[Scope]:
        """The (agent, user) pairs in the folder, limited to the agent or user given, if any."""
        with self._writer() as writer:
            found = sorted({self.scope, *writer.store.memories.scopes()})
        agent, user = self.scope if self._in_pipeline else self._named
        return [s for s in found if agent in (None, s.agent) and user in (None, s.user)]

    def get(self, id: str, around: int | None = None) -> Memory:
        """An id may be shortened while it is unique.

        `around` fills its `before` and `after` with so many messages of its conversation.
        """
        from tiermem.recall.conversations import with_surroundings

        with self._writer() as writer:
            (memory,) = self._annotated(writer, [writer.store.memories.get(self.scope, id)])
            if around is None:
                return memory
            count = int(fields.number(around, "around", 0, 1000))
            return with_surroundings(writer.store, self.scope, memory, count, writer.clock())

    def history(self, id: str) -> Memories:
        """Every version of a memory that the caller may see, oldest first."""
        from tiermem.lifecycle.erasure import in_order

        with self._writer() as writer:
            memories = writer.store.memories
            seqs = [version.seq for version in memories.by_chains([self.get(id).chain])]
            return self._with_computed_fields(
                in_order(memories.among(self.scope, EVERY_VERSION, seqs))
            )

    def export(self, project: str | None = None) -> Iterator[Json]:
        """All that the caller may see, with history and trash, as `import_files` reads it.

        With `project`, that project's own memories, and none of those that hold everywhere.
        """
        from tiermem.transfer.exporting import records

        names = None if project is None else self._project(project).names
        with self._writer() as writer:
            wanted = EVERY_VERSION._replace(project=names, only_project=True)
            seqs = writer.store.memories.seqs(self.scope, wanted)
        if names and not seqs:
            raise NotFoundError(f"The project {project!r} has no memories. Is that its name?")
        return records(self._writers, self.scope, sorted(seqs), is_whole=project is None)

    def export_instructions(self, path: Path, project: str) -> Json:
        """Write a project's rules and lessons into a marked section of a file like AGENTS.md.

        Returns how many are `exported`, and how many are left out as `personal`.
        """
        from tiermem.transfer.instructions import write

        name, wanted = self._project(project).name, self._filter(project=project)
        with self._writer() as writer:
            return write(writer, self.scope, wanted, name, os.fspath(path))

    def status(self, session: str | None = None, concepts: bool = True) -> Json:
        """Report on the store and its health. In a large store, `concepts=False` is much faster."""
        from tiermem.worker.status import report

        self._take_over()
        with self._writer() as writer:
            found = report(writer, self.scope, _session(session))
            return found | (
                {"concepts": writer.store.concepts.totals(self.scope)} if concepts else {}
            )

    @property
    def concepts(self) -> "Concepts":
        """The concept graph: `top`, `orphans`, `show`, `path` and `link`."""
        return self.concepts_in(None)

    def concepts_in(self, project: str | None) -> "Concepts":
        """The graph of the memories that are recalled in that project."""
        from tiermem.graph.network import Concepts

        names = self._filter(project=project).project
        return Concepts(self._writer, self.scope, lambda: self._ask("find_concepts"), names)

    @property
    def nodes(self) -> "Inspector":
        """The pipeline: `list`, `check`, `graph`, `log`, `retry`, `drop` and `rules`."""
        from tiermem.pipeline.inspector import Inspector

        return Inspector(self._writer, self.scope, self._wake)

    # Switching off

    def pause(self, project: str | None = None) -> None:
        """Have this user's hooks neither record nor recall: everywhere, or in one project."""
        chosen = None if project is None else self._project(project)
        with self._writer() as writer, writer.transaction():
            self._pauses().begin(chosen, writer.clock())

    def resume(self, project: str | None = None) -> bool:
        """End that pause, and no other. False if there was none."""
        chosen = None if project is None else self._project(project)
        with self._writer() as writer, writer.transaction():
            return self._pauses().end(chosen, writer.clock())

    def is_paused(self, project: str | None = None) -> bool:
        """Everywhere, or in that project."""
        if project is not None:
            fields.text(project, "project")
        pauses = self._pauses().open()
        chosen = self._project(project) if pauses and project is not None else None
        return any(pause.covers(chosen) for pause in pauses)

    # Upkeep

    def summary(self, session: str | None = None) -> Memories:
        """Summarise what is waiting in one session, or in all. Returns the new summaries."""
        self._writers.config.require_tier("medium")
        chosen = None if session is None else _session(session)
        return self._with_computed_fields(self._ask("summary", chosen))

    def notes(self, dry_run: bool = False) -> Json:
        """Have the LLM write notes from imports, and from talk recorded before it was set up.

        Returns the `turns` to be read and the `calls` that it takes. `sync` waits for them.
        """
        from tiermem.pipeline.events import ask_for_notes

        with self._writing() as writer:
            return ask_for_notes(writer, self.scope, dry_run)

    def unconfirmed(self) -> Memories:
        """Statements extracted by store format 2 that are not treated as facts until confirmed.

        Calling `update` on one confirms it.
        """
        self.profile(limit=1)  # has the worker finish judging them
        with self._writer() as writer:
            memories = writer.store.memories
            return self._with_computed_fields(memories.by_seqs(memories.unconfirmed(self.scope)))

    def review(self, limit: int = 20) -> Memories:
        """Important memories that are about to fade, the faintest first."""
        from tiermem.lifecycle.pruning import about_to_fade

        with self._writer() as writer:
            found = self._with_computed_fields(about_to_fade(writer, self.scope))
        return sorted(found, key=lambda memory: memory.retention)[: fields.count(limit, "limit")]

    def consolidate(self, dry_run: bool = False) -> Json:
        """Returns the `promoted`, `merged` and `archived` memories, each with a `reason`."""
        from tiermem.lifecycle.consolidation import consolidate

        with self._writer() as writer:
            return consolidate(writer, self.scope, dry_run)

    def prune(
        self, threshold: float = 0.1, type: str | None = None, dry_run: bool = False
    ) -> Memories:
        """Move memories whose retention is under the threshold to the trash."""
        from tiermem.lifecycle.pruning import prune

        below = fields.number(threshold, "threshold")
        with self._writer() as writer:
            return self._with_computed_fields(
                prune(writer, self.scope, below, _tier(type), dry_run)
            )

    def purge(self, dry_run: bool = False, also: Sequence[str] = ()) -> Sequence[str]:
        """Erase the trash, with its earlier versions. Returns the ids.

        `also` is for a dry run: the ids that a dry run of `prune` has returned.
        """
        from tiermem.lifecycle import erasure

        with self._writing() as writer:
            wanted = Filter(states=("trashed",), shared=False)
            trash = writer.store.memories.find(self.scope, wanted)
            plan = erasure.purging(writer.store, trash + self._own(writer, also if dry_run else ()))
            if not dry_run:
                writer.carry_out(plan)
        if plan.erased and not dry_run:
            self._name_leftovers()
        return [memory.id for memory in plan.erased]

    def restore(self, *ids: str) -> Memories:
        """Bring memories back from the trash."""
        from tiermem.lifecycle.pruning import restore

        with self._writing() as writer:
            return self._with_computed_fields(
                [restore(writer, memory) for memory in self._own(writer, ids)]
            )

    def sync(self) -> int:
        """Wait until queued work is done. Returns what is pending: work that came meanwhile."""
        self._take_over()
        return int(self._ask("sync"))

    def reindex(self) -> int:
        """Make all vectors, the vector index and the concepts anew. Search works meanwhile."""
        return int(self._ask("reindex"))

    def encrypt(self) -> None:
        """Convert the folder to SQLCipher under this manager's key, and remove the clear copies."""
        self._convert(encrypt=True)
        self._name_leftovers()

    def decrypt(self) -> None:
        self._convert(encrypt=False)

    def migrate(self, to: Path) -> Json:
        """Copy the whole store, of all agents and users, to an empty server or folder."""
        from tiermem.transfer.moving import migrate

        with self._writer() as writer:
            return migrate(writer, os.fspath(to), self._progress)

    def backup(self, path: Path) -> str:
        """Write a snapshot of a whole embedded store, which may be in use. Returns its path."""
        from tiermem.transfer.moving import backup

        with self._writer() as writer:
            return backup(writer, os.fspath(path))

    @staticmethod
    def salvage(path: Path, dir: Path | None = None) -> int:
        """Write out the text that is left in a folder without a database. Returns how many."""
        from tiermem.transfer.salvaging import salvage

        return salvage(locating.locate(dir), os.fspath(path))

    def stop_worker(self) -> int | None:
        """Returns the pid of the worker that was running, if any."""
        return stop_worker(self.dir)

    # The way to the store and to the worker

    @contextmanager
    def _writer(self, *, views: bool = True) -> Iterator["Writer"]:
        """Borrow a writer, after importing queued turns and edited files from the folder.

        `views=False` skips checking all the JSON views, which gets slower with each day of use. A
        write still checks the views that it touches.
        """
        from tiermem.lifecycle.refreshing import refresh

        with self._writers.borrow(self._notify) as writer:
            if not writer.store.db.depth and not writer.store.db.read_only:
                refresh(writer, self.scope if views else None)
            yield writer

    @contextmanager
    def _writing(self) -> Iterator["Writer"]:
        with self._writer() as writer, writer.transaction():
            yield writer
        self._wake()

    def _record(self, given: Json, turn: str | None, patience: float | None) -> None:
        """Store a turn, through a running worker if possible, to avoid opening the store here.

        The id is assigned first, so the turn is stored only once even if both processes try.
        """
        given, content = given | {"id": new_id()}, given.get("content")
        is_small = isinstance(content, str) and len(content) < _SENT_TO_WORKER
        if patience and is_small and self._ask_if_running("record", given, turn):
            return
        from tiermem.lifecycle import turns

        folder, now = self._writers.config.folder, self._writers.clock()
        if memory := turns.prepare(folder, self.scope, given, turn, now, self._notify):
            turns.store_or_keep(self._writers, lambda: self._writer(views=False), memory, patience)
            self._wake()

    def _caller(self) -> Caller:
        config, writers = self._writers.config, self._writers
        who = self.scope, writers.clock(), config.folder.chosen, writers.key, dict(config.environ)
        return Caller(*who, self._notify, self._progress)

    def _count_tokens(self, texts: Sequence[str]) -> Sequence[int] | None:
        return cast(Sequence[int] | None, self._ask_if_running("count_tokens", [*texts]))

    def _ask_if_running(self, method: str, *arguments: Any) -> Any:
        """None if this process has to do it."""
        if self._writers.in_transaction:
            return None
        return self._worker.ask_if_running(self._caller(), method, *arguments)

    def _ask(self, method: str, *arguments: Any, name: str | None = None) -> Any:
        """Send the worker a request. `name` is what the user called, if that differs."""
        if self._writers.in_transaction:
            raise InputError(f"{name or method} cannot run inside a transaction.")
        return self._worker.ask(self._caller(), method, *arguments)

    def _wake(self) -> None:
        if not self._writers.in_transaction and not self._worker.wake(self._caller()):
            # What a worker would do within a second.
            with suppress(StoreError), self._writers.borrow() as writer:
                writer.store.db.checkpoint()

    def _own(self, writer: "Writer", ids: Sequence[str]) -> Memories:
        return [*{m.id: m for m in (writer.own(self.scope, id) for id in ids)}.values()]

    def _selected(self, conditions: Json, seen_from: str | None) -> OnTopic:
        """The caller's own memories that meet the conditions, with history and trash."""
        from tiermem.recall.conversations import name_to_forget

        is_own = "project" in conditions and bool(
            self._project(conditions["project"], only_one=True)
        )
        narrowing = {name: value for name, value in conditions.items() if name != "about"}
        wanted = self._filter(**_given(project=seen_from) | narrowing)
        wanted = wanted._replace(states=STATES, shared=False, current_at=None, only_project=is_own)
        with self._writer() as writer:
            if wanted.session:
                name = name_to_forget(writer.store, self.scope, wanted.session)
                wanted = wanted._replace(session=name)
            if "about" not in conditions:
                return writer.store.memories.find(self.scope, wanted)[::-1], []
        topic = fields.name(conditions["about"], "The topic")
        return cast(OnTopic, self._ask("on_topic", topic, wanted, name="preview_forget"))

    def _annotated(self, writer: "Writer", memories: Memories) -> Memories:
        from tiermem.recall.replacements import annotated

        current = Filter(current_at=writer.clock())
        return self._with_computed_fields(annotated(writer.store, self.scope, memories, current))

    def _with_computed_fields(self, memories: Sequence[Memory]) -> Memories:
        now = self._writers.clock()
        if any(memory.about_until == RECURRING_UNTIL for memory in memories):
            from tiermem.recall.dating import resolved
            from tiermem.text.times import local

            memories = [resolved(memory, local(now).date()) for memory in memories]
        return [with_retention(memory, now) for memory in memories]

    def _filter(self, **filters: Unpack[Filters]) -> Filter:
        """The project "" stands for none."""
        project = filters.get("project")
        names = None if project is None else self._project(project).names if project != "" else ()
        return make_filter(self._writers.clock(), names, filters)

    def _project(self, given: str, *, only_one: bool = False) -> "Project":
        """Resolve a project's path or name. A bare name also matches the folders with that name."""
        from tiermem.folder import projects

        folder = self._writers.config.folder
        project = projects.resolve(fields.text(given, "project"), folder)
        if project.path:
            return project
        with self._writers.borrow() as writer:
            stored = writer.store.memories.projects_starting(self.scope.user, project.names[-1])
        if project.name not in stored:
            projects.note_name(project.name, folder, is_folders=False)
        found = projects.folders_called(project.names[-1], stored, folder)
        if only_one and len({project.name if n in project.names else n for n in found}) > 1:
            raise InputError(
                f"More than one project is called {given}: {', '.join(found)}. "
                "Name one of those, or give its folder, as in --project ./shop."
            )
        return project._replace(names=(*found, *project.names))

    def _pauses(self) -> "Pauses":
        from tiermem.folder.pauses import Pauses

        return Pauses(self._writers.config.folder, self.scope.user)

    def _in_project(self, given: Json, project: str | None) -> Json:
        """The fields of a new memory, with its project as a tag."""
        if project is None:
            return given
        tags = [*fields.names(given.get("tags"), "tags"), PROJECT_TAG + self._project(project).name]
        is_core = given.get("type") == "core" or given.get("importance") == 1
        return given | {"tags": [*tags, ONLY_THERE] if is_core else tags}

    def _search(self, request: Search, mode: str, *, strengthen: bool) -> Results:
        by_time = fields.choice(mode, "mode", ("semantic", "episodic")) == "episodic"
        memories, more, elsewhere = self._ask("search", request, strengthen)
        found = Results(self._with_computed_fields(memories))
        found.more, found.elsewhere = more, elsewhere
        if by_time:
            found.sort(key=lambda memory: (memory.at, memory.seq))
        return found

    def _convert(self, encrypt: bool) -> None:
        from tiermem.transfer.encryption import convert

        with self._writer() as writer:
            self._writers.close()  # the others, as it needs sole use of the file
            convert(writer, encrypt=encrypt)

    def _take_over(self) -> None:
        """Import the legacy script's memories, on first use or later if that was interrupted."""
        if self._writers.config.folder.has_unmarked_index():
            from tiermem.transfer.takeover import take_over

            with self._writer(views=False) as writer:
                if not writer.store.db.depth and not writer.store.db.read_only:
                    take_over(writer)

    def _name_leftovers(self) -> None:
        if found := self._writers.config.folder.leftovers(self.scope.user):
            self._notify(f"Not rewritten, and may still hold text: {', '.join(found)}")


def stop_worker(dir: Path | None = None) -> int | None:
    """Needs neither the key nor a valid config."""
    folder = locating.locate(dir)
    if not os.path.isdir(folder.runtime("")):
        return None
    pid, lock = process.stop(folder)
    os.close(lock)
    return pid


def _given(**arguments: Any) -> Json:
    return {name: value for name, value in arguments.items() if value is not None}


def _page(limit: int | None, offset: int = 0) -> tuple[int, int]:
    most = 10**9 if limit is None else fields.count(limit, "limit")
    return most, int(fields.number(offset, "offset", 0, 1e9))


def _session(given: str | None) -> str:
    return DEFAULT if given is None else fields.name(given, "session")


def _tier(given: str | None) -> str | None:
    return None if given is None else fields.choice(given, "type", TIERS)
