"""Answering the requests that read memories, inside the worker."""

import math
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from tiermem.errors import OtherEmbedderError, RefusedError, StoreError, UnavailableError
from tiermem.lifecycle.writer import Writer
from tiermem.models.calibration import Loaded
from tiermem.models.vectors import Vectors, blend
from tiermem.recall import context, counting, profile, topics
from tiermem.recall.rarity import Rarity
from tiermem.recall.request import PROMPT, Block, ContextRequest, Search, SearchCall
from tiermem.recall.retrieve import QueryEmbedding
from tiermem.recall.search import retrieve, search
from tiermem.records import DAY, Filter, Memory
from tiermem.store.jobs import INDEX
from tiermem.system.threads import Task
from tiermem.text import tokens
from tiermem.worker.background import Background
from tiermem.worker.protocol import Caller, OnTopic

_SMALL_BACKLOG_TOKENS = 50_000
_BACKLOG_SECONDS, _LOAD_SECONDS, _DOWNLOAD_SECONDS = 6.0, 15.0, 8.0
_PASTE = 3000  # tokens. One session's long paste is not to hold up the prompts of all


class Searching:
    def __init__(self, work: Background) -> None:
        self._shared, self._embedding, self._vector_search = (
            work.shared,
            work.embedding,
            work.vector_search,
        )
        self._wake, self._counter = work.vectors.wake, work.counter
        self._rarity = Rarity()

    def _embedder(self, writer: Writer) -> Loaded | None:
        """None: use keywords alone."""
        config, embedding = writer.config, self._embedding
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
        if isinstance(problem, OtherEmbedderError):
            raise OtherEmbedderError(f"{problem}.")
        if problem or not loaded:
            writer.notify(
                f"Searched by keywords only. {problem or 'The embedder is still loading'}."
            )
            return None
        return loaded

    def _await_small_backlog(self, writer: Writer, longest: float) -> None:
        """Wait for a small embedding backlog to finish, ignoring texts over `longest` tokens."""
        config, embedding, jobs = writer.config, self._embedding, writer.store.jobs
        if backlog := [
            job for job in jobs.backlog(INDEX, context.SMALL_BACKLOG) if job[1] <= longest
        ]:
            self._wake()
            seqs = [seq for seq, _, _ in backlog]
            size = sum(tokens for _, tokens, _ in backlog)
            is_small = len(seqs) < context.SMALL_BACKLOG and size < _SMALL_BACKLOG_TOKENS
            self._shared.wait_for(
                lambda: not jobs.any_left(seqs, backlog=is_small) or embedding.problem(config),
                _BACKLOG_SECONDS,
            )
            if jobs.any_left(seqs) and (left := jobs.count(INDEX)):
                writer.notify(
                    f"{left:,} memories are still being indexed, and are found by "
                    "keywords only. `sync` waits for them."
                )

    def _begin(
        self,
        writer: Writer,
        passages: dict[str, float],
        meanwhile: Callable[[], None] = lambda: None,
        longest: float = math.inf,
    ) -> Callable[[], QueryEmbedding | None]:
        """Start embedding the query, and return a function that waits for the result.

        The embedder does not hold the GIL, so work that needs no vector runs in parallel.
        """
        if not (loaded := self._embedder(writer)):
            meanwhile()
            return lambda: None
        embedding = Task(partial(loaded.embedder.embed, list(passages), urgent=True))
        meanwhile()
        self._await_small_backlog(writer, longest)
        return partial(self._meaning, writer, loaded, embedding, passages)

    def _meaning(
        self, writer: Writer, loaded: Loaded, embedding: Task[Vectors], passages: dict[str, float]
    ) -> QueryEmbedding | None:
        try:
            vectors = embedding.result()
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
        return QueryEmbedding(
            vector,
            loaded.calibration,
            self._vector_search.nearest(writer.store, generation, vector),
        )

    def _find(
        self, writer: Writer, call: SearchCall, meanwhile: Callable[[], None] = lambda: None
    ) -> list[Memory]:
        longest = _PASTE if call.mode == PROMPT else math.inf
        begin = partial(self._begin, writer, meanwhile=meanwhile, longest=longest)
        found = search(writer.store, self._rarity, call, begin)
        if failure := self._vector_search.failure:
            writer.notify(f"{failure}. It is being built anew.")
        return found

    def search(
        self, writer: Writer, caller: Caller, request: Search, strengthen: bool
    ) -> tuple[list[Memory], int, int]:
        """The results, how many more have the query's words, and how many other projects have."""
        if profile.is_asked_for(request.text):
            writer.notify("Showing the most important notes. `profile` shows all.")
            held = self.profile(writer, caller, request.wanted, request.top_k)
            return [memory._replace(relevance=1.0) for memory in held], 0, 0
        call = SearchCall(request, caller.scope, caller.now)
        results = self._find(
            writer, call, meanwhile=partial(context.catch_up, writer, caller.scope)
        )
        shown = [m for m in results if not m.explanation or m.explanation["shown"]]
        words, having = counting.having_words(writer.store, call, shown)
        elsewhere = self._in_other_projects(writer, call, words, having, bool(shown))
        if request.all:
            return writer.store.memories.by_seqs(list(having))[::-1], 0, elsewhere
        counts = len(having - {memory.seq for memory in shown}), elsewhere
        if request.explain:
            return results, *counts
        if strengthen:
            return writer.strengthen(results, caller.now, deliberate=True, wait=10), *counts
        if unseen := [m.seq for m in results if caller.now - (m.seen_at or 0) > DAY]:
            with suppress(StoreError), writer.store.db.unflushed(), writer.transaction(wait=0.2):
                writer.store.memories.change(unseen, seen_at=caller.now)
        return results, *counts

    def _in_other_projects(
        self, writer: Writer, call: SearchCall, words: list[str], here: set[int], has_results: bool
    ) -> int:
        """Those with the query's words. If this project has no results, other matches too."""
        store, scope, request = writer.store, call.scope, call.search
        if request.wanted.project is None:
            return 0
        anywhere = request._replace(wanted=request.wanted._replace(project=None), explain=False)
        seqs = set(store.keywords.having_all(scope, anywhere.wanted, words)) - here
        if not has_results and not seqs and not request.all:
            found = [memory.seq for memory in self._find(writer, call._replace(search=anywhere))]
            seqs = set(found) - set(store.memories.visible_seqs(scope, request.wanted, found))
        return len(seqs)

    def context(self, writer: Writer, caller: Caller, request: ContextRequest) -> Block:
        def count(text: str) -> int:
            return (self._counter.exact() or tokens.estimate)(text)

        if request.shown_since is None and not tokens.is_downloaded():
            writer.notify("Tokens are estimated until tiktoken's vocabulary can be downloaded.")
        find = partial(self._find, writer)
        return context.block(writer, caller.scope, caller.now, request, find, count)

    def profile(self, writer: Writer, caller: Caller, wanted: Filter, limit: int) -> list[Memory]:
        context.catch_up(writer, caller.scope)
        return profile.held(writer.store, caller.scope, wanted, caller.now, limit)

    def on_topic(self, writer: Writer, caller: Caller, topic: str, wanted: Filter) -> OnTopic:
        """All that is about it, and not just the best matches."""
        context.catch_up(writer, caller.scope)
        call = SearchCall(Search(topic, wanted, topics.NEAREST, 0), caller.scope, caller.now)
        pool = retrieve(writer.store, self._rarity, call, partial(self._begin, writer))
        return topics.find(writer.store, caller.scope, wanted, pool)
