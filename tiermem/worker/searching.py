"""Answering the requests that read memories, inside the worker."""

import math
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from tiermem.errors import OtherEmbedderError, RefusedError, StoreError, UnavailableError
from tiermem.lifecycle.refreshing import refresh
from tiermem.lifecycle.writer import Writer
from tiermem.models.calibration import Loaded
from tiermem.models.vectors import Vectors, blend
from tiermem.notes import explicit, news, reading
from tiermem.recall import counting, gate, profile, topics
from tiermem.recall.rarity import Rarity
from tiermem.recall.request import Block, Context, Search
from tiermem.recall.retrieve import Meaning
from tiermem.recall.search import Finding, retrieve, search
from tiermem.recall.select import Selection
from tiermem.records import DAY, Filter, Memory
from tiermem.store.jobs import FRESH, IMPORTED, INDEX, READ
from tiermem.system.threads import Task
from tiermem.text import tokens
from tiermem.worker.background import Background
from tiermem.worker.protocol import Caller, OnTopic

_SMALL_BACKLOG, _SMALL_BACKLOG_TOKENS = 500, 50_000
_BACKLOG_SECONDS, _LOAD_SECONDS, _DOWNLOAD_SECONDS = 6.0, 15.0, 8.0
_PASTE = 3000  # tokens. One session's long paste is not to hold up the prompts of all
_READING_SECONDS = 1.0


class Searching:
    def __init__(self, work: Background) -> None:
        self._shared, self._embedding, self._follower = work.shared, work.embedding, work.follower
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
        """But for no text of more than `longest` tokens."""
        config, embedding, jobs = writer.config, self._embedding, writer.store.jobs
        if backlog := [job for job in jobs.backlog(INDEX, _SMALL_BACKLOG) if job[1] <= longest]:
            self._wake()
            seqs = [seq for seq, _, _ in backlog]
            size = sum(tokens for _, tokens, _ in backlog)
            is_small = len(seqs) < _SMALL_BACKLOG and size < _SMALL_BACKLOG_TOKENS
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
    ) -> Callable[[], Meaning | None]:
        """The embedder works outside the interpreter, and so beside all that needs no vector."""
        if not (loaded := self._embedder(writer)):
            meanwhile()
            return lambda: None
        embedding = Task(partial(loaded.embedder.embed, list(passages), urgent=True))
        meanwhile()
        self._await_small_backlog(writer, longest)
        return partial(self._meaning, writer, loaded, embedding, passages)

    def _meaning(
        self, writer: Writer, loaded: Loaded, embedding: Task[Vectors], passages: dict[str, float]
    ) -> Meaning | None:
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
        return Meaning(
            vector, loaded.calibration, self._follower.nearest(writer.store, generation, vector)
        )

    def _find(
        self, writer: Writer, finding: Finding, meanwhile: Callable[[], None] = lambda: None
    ) -> list[Memory]:
        longest = _PASTE if finding.mode == gate.PROMPT else math.inf
        begin = partial(self._begin, writer, meanwhile=meanwhile, longest=longest)
        found = search(writer.store, self._rarity, finding, begin)
        if failure := self._follower.failure:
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
        finding = Finding(request, caller.scope, caller.now)
        results = self._find(writer, finding, meanwhile=partial(_refresh, writer, caller))
        shown = [m for m in results if not m.explanation or m.explanation["shown"]]
        words, having = counting.having_words(writer.store, finding, shown)
        elsewhere = self._in_other_projects(writer, finding, words, having, bool(shown))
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
        self, writer: Writer, finding: Finding, words: list[str], here: set[int], has_results: bool
    ) -> int:
        """Those with the query's words. If this project has no results, other matches too."""
        store, scope, request = writer.store, finding.scope, finding.search
        if request.wanted.project is None:
            return 0
        anywhere = request._replace(wanted=request.wanted._replace(project=None), explain=False)
        seqs = set(store.keywords.having_all(scope, anywhere.wanted, words)) - here
        if not has_results and not seqs and not request.all:
            found = [memory.seq for memory in self._find(writer, finding._replace(search=anywhere))]
            seqs = set(found) - set(store.memories.admitted(scope, request.wanted, found))
        return len(seqs)

    def context(self, writer: Writer, caller: Caller, request: Context) -> Block:
        def count(text: str) -> int:
            return (self._counter.exact() or tokens.estimate)(text)

        _refresh(writer, caller)
        if not tokens.is_downloaded():
            writer.notify("Tokens are estimated until tiktoken's vocabulary can be downloaded.")
        newest = writer.store.memories.newest_seq()
        selection = Selection(writer, caller.scope, caller.now, request)
        made = selection.draft(partial(self._find, writer), count)
        text, is_hosts = made.text(), request.shown_since is not None
        while not is_hosts and count(text) > request.budget:  # tokens can merge across lines
            made.lines.pop()
            text = made.text()
        shown = [line.memory for line in made.lines]
        # A full disk or a long write must not fail a read.
        with suppress(StoreError), writer.store.db.unflushed():
            matches = [memory for memory in shown if memory.relevance is not None]
            writer.strengthen(matches, caller.now, deliberate=False, wait=0.2)
        has_news = is_hosts and bool(
            news.waiting(writer.store, caller.scope) or explicit.find(request.search.text)
        )
        size, keys = 0 if is_hosts else count(text), {m.id: m.seq for m in shown}
        return Block(text, size, keys, list(selection.explained(made)), has_news, newest)

    def profile(self, writer: Writer, caller: Caller, wanted: Filter, limit: int) -> list[Memory]:
        _refresh(writer, caller)
        return profile.held(writer.store, caller.scope, wanted, caller.now, limit)

    def on_topic(self, writer: Writer, caller: Caller, topic: str, wanted: Filter) -> OnTopic:
        """All that is about it, and not just the best matches."""
        _refresh(writer, caller)
        finding = Finding(Search(topic, wanted, topics.NEAREST, 0), caller.scope, caller.now)
        pool = retrieve(writer.store, self._rarity, finding, partial(self._begin, writer))
        return topics.find(writer.store, caller.scope, wanted, pool)


def _refresh(writer: Writer, caller: Caller) -> None:
    """Take in the folder's edits, and read what was said a moment ago."""
    with suppress(StoreError):  # a full disk or a long write must not fail a read
        refresh(writer, caller.scope, wait=0.5)
        is_small = len(writer.store.jobs.backlog(READ, _SMALL_BACKLOG)) < _SMALL_BACKLOG
        deadline = time.monotonic() + _READING_SECONDS
        while time.monotonic() < deadline:
            if not reading.step(writer, IMPORTED if is_small else FRESH, wait=0.5):
                break
