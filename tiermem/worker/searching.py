"""Answering `search` and `context` inside the worker."""

import time
from collections.abc import Callable
from contextlib import suppress

from tiermem.errors import ConfigError, RefusedError, StoreError, UnavailableError
from tiermem.index.follower import Follower
from tiermem.index.vectors import blend
from tiermem.lifecycle.writer import Writer
from tiermem.recall import context
from tiermem.recall.candidates import Meaning
from tiermem.recall.search import Search, Searcher
from tiermem.records import DAY, FACT_TIERS, Filter, Json, Memory, Scope, from_json
from tiermem.store import Store
from tiermem.store.jobs import INDEX
from tiermem.text import tokens
from tiermem.worker.embedding import Embedding, Loaded
from tiermem.worker.shared import Shared

_SMALL_BACKLOG, _SMALL_BACKLOG_TOKENS = 300, 30_000
_BACKLOG_SECONDS, _LOAD_SECONDS, _DOWNLOAD_SECONDS = 6.0, 15.0, 8.0
_CONTEXT_MATCHES, _RECENT_SUMMARIES = 12, 3


class Searching:
    def __init__(
        self, shared: Shared, embedding: Embedding, follower: Follower, wake: Callable[[], None]
    ) -> None:
        self._shared, self._embedding, self._follower = shared, embedding, follower
        self._wake = wake
        self.searcher = Searcher()

    def _embedder(self, writer: Writer) -> Loaded | None:
        """The embedder, once it has caught up with a small backlog. None: use keywords alone."""
        config, embedding, jobs = writer.config, self._embedding, writer.store.jobs
        if not config["long_term.enabled"]:
            return None

        def settled() -> object:
            slow = (
                embedding.download
                and time.monotonic() - embedding.download_started > _DOWNLOAD_SECONDS
            )
            return embedding.loaded(config) or embedding.problem(config) or slow

        if not embedding.loaded(config):
            self._wake()
            remote = config["embedding.base_url"]
            self._shared.wait_for(settled, _BACKLOG_SECONDS if remote else _LOAD_SECONDS)
        loaded, problem = embedding.loaded(config), embedding.problem(config)
        if problem and problem.startswith("The server's vectors"):
            raise ConfigError(problem + ".")
        if problem or not loaded:
            writer.notify(
                f"Searched by keywords only. {problem or 'The embedder is still loading'}."
            )
            return None
        if backlog := jobs.index_backlog(_SMALL_BACKLOG):
            self._wake()
            seqs = [seq for seq, _ in backlog]
            small = (
                len(seqs) < _SMALL_BACKLOG and sum(n for _, n in backlog) < _SMALL_BACKLOG_TOKENS
            )
            self._shared.wait_for(
                lambda: not jobs.any_left(seqs) or embedding.problem(config),
                _BACKLOG_SECONDS if small else 0,
            )
            if jobs.any_left(seqs):
                writer.notify(
                    f"{jobs.count(INDEX):,} memories are still being indexed, and are found by "
                    "keywords only. `sync` waits for them."
                )
        return loaded

    def meaning(self, writer: Writer, passages: dict[str, float]) -> Meaning | None:
        if not (loaded := self._embedder(writer)):
            return None
        try:
            vectors = loaded.embedder.embed(list(passages), urgent=True)
            if vectors.shape[1] != len(loaded.calibration.probe):
                raise UnavailableError("The embedder's vectors have changed in size")
        except (UnavailableError, RefusedError) as error:
            if isinstance(error, UnavailableError):
                self._embedding.fail(writer.config, error)
            writer.notify(f"Searched by keywords only. {error}.")
            return None
        vector = blend(vectors, passages.values())
        generation = loaded.generation
        if writer.store.meta.get("generation") != generation:
            writer.notify("Searched by keywords only. The embedder is being changed.")
            return None
        return Meaning(
            vector,
            loaded.calibration,
            lambda count: self._follower.nearest(writer.store, generation, vector, count),
        )

    def _find(self, writer: Writer, search: Search) -> list[Memory]:
        found = self.searcher.search(writer.store, search, lambda q: self.meaning(writer, q))
        if failure := self._follower.failure:
            writer.notify(f"{failure}. It is being built anew.")
        return found

    def search(self, writer: Writer, request: Json) -> list[Memory]:
        search = _search(request)
        results = self._find(writer, search)
        if request["strengthen"]:
            return writer.strengthen(results, search.now, deliberate=True, wait=10)
        unseen = [m.seq for m in results if search.now - (m.seen_at or 0) > DAY]
        if unseen:
            # Bookkeeping must not fail a read, as on a full disk.
            with suppress(StoreError), writer.transaction(wait=1):
                writer.store.memories.change(unseen, seen_at=search.now)
        return results

    def context(self, writer: Writer, request: Json, count: tokens.Count | None) -> Json:
        search, session, store = _search(request), request["session"], writer.store
        shown_since, shown = request["shown_since"], set(request["shown"])

        def unseen(memory: Memory) -> bool:
            said_here = (memory.agent, memory.session) == (search.scope.agent, session)
            spoken = memory.is_message or memory.kind == "summary"
            return shown_since is None or not (said_here and spoken and memory.at >= shown_since)

        def listed(tier: str, limit: int) -> list[Memory]:
            if tier not in search.wanted.types:
                return []
            return store.memories.find(search.scope, search.wanted._replace(types=(tier,)), limit)

        matches: list[Memory] = []
        if search.text:
            search = search._replace(top_k=_CONTEXT_MATCHES, for_context=True, unseen=unseen)
            matches = _without_sources(store, self._find(writer, search))
        if request["opening"] or not search.text:
            matches += list(filter(unseen, listed("medium", 20)))[:_RECENT_SUMMARIES]
        core = [] if request["opening"] is False else listed("core", 500)
        # Dropped after ranking, or else the next best would be offered at every turn.
        core, matches = ([m for m in found if m.id not in shown] for found in (core, matches))
        with_window = shown_since is None and "short" in search.wanted.types
        window = writer.window(search.scope, session) if with_window else []
        if count is None:
            writer.notify("Tokens are estimated until tiktoken's vocabulary can be downloaded.")
        block = context.compose(core, matches, window, request["budget"], count or tokens.estimate)
        ids = [memory.id for memory in block.shown]
        said = set(map(context.line_identity, block.shown))
        if left_out := sum(context.line_identity(memory) not in said for memory in core):
            writer.notify(f"The budget has no room for {left_out} of the core memories.")
        chosen = [m for m in matches if m.id in ids and m.relevance is not None]
        with suppress(StoreError):
            writer.strengthen(chosen, search.now, deliberate=False, wait=1)
        return {"text": block.text, "tokens": block.tokens, "ids": ids}


def _without_sources(store: Store, matches: list[Memory]) -> list[Memory]:
    """Less each request to remember whose fact is shown, and each source of a corrected fact."""
    found = {memory.id for memory in matches}
    dropped = {
        source
        for fact in store.memories.by_sources([m.id for m in matches if m.is_message])
        if fact.type in FACT_TIERS
        and (fact.state == "superseded" or (fact.source == "reflex" and fact.id in found))
        for source in fact.sources
    }
    return [memory for memory in matches if memory.id not in dropped]


def _search(request: Json) -> Search:
    wanted = Filter(*from_json(request["filter"]))
    limits = request["top_k"], request["min_relevance"], request["now"]
    return Search(Scope(*request["scope"]), request["query"], wanted, *limits)
