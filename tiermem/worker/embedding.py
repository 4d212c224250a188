"""Keeping an embedder loaded, and making the vectors that the queue asks for."""

import time
from collections import deque
from dataclasses import asdict

from tiermem.errors import (
    ConfigError,
    DownloadError,
    OtherEmbedderError,
    RefusedError,
    TiermemError,
    UnavailableError,
    asked_pause,
    by_name,
)
from tiermem.folder.config import Config
from tiermem.lifecycle.writer import Writer
from tiermem.models import downloads
from tiermem.models.calibration import Calibration, Loaded, calibrate
from tiermem.models.embedders import (
    Embedder,
    LocalEmbedder,
    RemoteEmbedder,
    local_embedder,
)
from tiermem.records import derived_id, new_id
from tiermem.store.jobs import FRESH, INDEX, PACE, Job
from tiermem.text import tokens
from tiermem.text.parts import to_embed
from tiermem.worker.shared import Shared

_BATCH = 64
_BULK = 100_000  # a backlog of at least this many tokens is embedded with the quantised model
_BATCH_BYTES = 10_000  # under half a second of work, which is the longest that a new write waits


def setting(config: Config) -> str:
    return derived_id(config["embedding.model"], config.embedding_endpoint(), config.ignored)


class Embedding:
    def __init__(self, shared: Shared) -> None:
        self._shared = shared
        self._loaded: Loaded | None = None
        self.failure: tuple[str, TiermemError] | None = (
            None  # the setting, and what went wrong with it
        )
        self.download: tuple[str, int, int] | None = None
        self.download_started = 0.0
        self._batches = deque[tuple[float, int]](maxlen=60)  # when each ended, and its tokens
        self._for_bulk: LocalEmbedder | None = None  # kept until the backlog is gone
        self.may_replace = False  # `reindex` allows a change of model on a shared database

    def loaded(self, config: Config) -> Loaded | None:
        found = self._loaded
        return found if found and found.setting == setting(config) else None

    def problem(self, config: Config) -> TiermemError | None:
        found = self.failure
        return found[1] if found and found[0] == setting(config) else None

    def unload(self) -> None:
        self._loaded = self._for_bulk = self.failure = None

    def fail(self, config: Config, error: TiermemError) -> None:
        kind = type(error).__name__
        self._shared.report("embedder", str(error), setting(config), kind, asked_pause(error))
        self.failure = (setting(config), error)

    def step(self) -> bool:
        with self._shared.writer() as writer:
            config = writer.config
            if not config["long_term.enabled"]:
                return False
            if pause := writer.store.troubles.pausing("embedder", setting(config)):
                # `init`, or another folder's worker, may have downloaded the model meanwhile.
                error = by_name(pause.kind, UnavailableError)(pause.error)
                if not (
                    isinstance(error, DownloadError)
                    and downloads.model_folder(config["embedding.model"])
                ):
                    self.failure = (pause.setting, error)
                    return False
            try:
                loaded = self.loaded(config)
                stored = writer.store.meta.get("generation")
                if not loaded or self.failure or loaded.generation != stored:
                    self._loaded = loaded = self._load(writer)
                    self.failure = None
                    self._shared.announce()
                    if not writer.store.jobs.has_ready(INDEX, time.time()):
                        self._shared.report("embedder", None)
                return self._embed_batch(writer, loaded)
            except (UnavailableError, RefusedError, ConfigError) as failure:
                self.fail(config, failure)
                return False

    def _load(self, writer: Writer) -> Loaded:
        """Load the configured embedder. The old vectors go only once it has shown that it works."""
        config, store = writer.config, writer.store
        if config.has_lost_trust() and any(key.startswith("embedding.") for key in config.ignored):
            raise ConfigError(config.distrust())
        name, endpoint = config["embedding.model"], config.embedding_endpoint()
        embedder: Embedder = (
            RemoteEmbedder(endpoint) if endpoint else local_embedder(self._model_folder(name))
        )
        generation, stored = store.meta.get("generation"), store.meta.get("calibration")
        if generation and (known := Calibration(**stored)).fits(name, embedder):
            return Loaded(setting(config), embedder, known, generation)
        if generation and store.db.shared and not self.may_replace:
            raise OtherEmbedderError(
                f"The server's vectors are of {stored['model']}, and this host's embedder ({name}) "
                "is another. Give all hosts the same memory.embedding, or run `reindex` to change "
                "them all to this one"
            )
        loaded = Loaded(setting(config), embedder, calibrate(name, embedder), new_id())
        with writer.transaction():
            if first := store.meta.get("generation") == generation:
                store.meta.set("generation", loaded.generation)
                store.meta.set("calibration", asdict(loaded.calibration))
                if generation:
                    store.vectors.clear()
                    store.jobs.enqueue_all(INDEX)
        return loaded if first else self._load(writer)

    def _model_folder(self, name: str) -> str:
        if folder := downloads.model_folder(name):
            return folder
        self.download, self.download_started = (
            ("Downloading the model (MB)", 0, 0),
            time.monotonic(),
        )
        try:
            return downloads.model(self._downloaded)
        finally:
            self.download = None

    def _downloaded(self, task: str, done: int, total: int) -> None:
        self.download = (task, done, total)
        self._shared.last_progress = time.monotonic()

    def _embed_batch(self, writer: Writer, loaded: Loaded) -> bool:
        store = writer.store
        if not store.jobs.has_ready(INDEX, time.time()):
            self._for_bulk = None
            return False
        holder = f"{self._shared.holder}/index"
        jobs = store.jobs.claim(INDEX, holder, time.time(), _BATCH)
        try:
            self._embed(writer, loaded, jobs)
        except RefusedError:
            # Tell a text that the endpoint rejects from an endpoint that rejects everything.
            loaded.calibration.fits(loaded.calibration.model, loaded.embedder)
            for job in jobs:
                self._embed_alone(writer, loaded, job)
        finally:
            self._shared.release(holder)  # those that are not finished
        self._shared.report("embedder", None)
        return True

    def _embed_alone(self, writer: Writer, loaded: Loaded, job: Job) -> None:
        try:
            self._embed(writer, loaded, [job])
        except RefusedError as error:
            with writer.transaction():
                reason = str(error)
                writer.store.jobs.postpone(job, reason, 0, counts=True, park=True)

    def _pace(self, size: int, is_full: bool) -> float | None:
        """Tokens a second over the latest full batches, with all that was done between them."""
        now = time.monotonic()
        if not is_full or (self._batches and now - self._batches[-1][0] > 30):
            self._batches.clear()
        self._batches.append((now, size))
        (start, _), *later = self._batches
        return sum(size for _, size in later) / (now - start) if later else None

    def _bulk(self, writer: Writer, loaded: Loaded) -> Embedder:
        """The embedder for a backlog."""
        if not isinstance(exact := loaded.embedder, LocalEmbedder):
            return exact
        if not self._for_bulk or self._for_bulk.folder != exact.folder:
            if writer.store.jobs.size(INDEX)[1] < _BULK:
                return exact
            self._for_bulk = LocalEmbedder(exact.folder, quantised=True)
        return self._for_bulk

    def _embed(self, writer: Writer, loaded: Loaded, jobs: list[Job]) -> None:
        """As much as one batch has room for, the shortest texts first. The rest is left."""
        store = writer.store
        memories = {m.seq: m for m in store.memories.by_seqs([job.memory or 0 for job in jobs])}
        present = [(job, memories[job.memory]) for job in jobs if job.memory in memories]
        texts: list[str] = []
        numbers: list[int] = []  # of the part that each text stands for
        shares: list[tuple[Job, slice, bool]] = []  # its texts, and whether they are its last
        room = _BATCH_BYTES
        for job, memory in sorted(present, key=lambda pair: (pair[0].backlog, pair[1].tokens)):
            if room <= 0:
                break
            left, start = (
                [part for part in to_embed(memory) if part[0] >= job.parts_done],
                len(texts),
            )
            while left and room > 0:
                number, text = left.pop(0)
                numbers.append(number)
                texts.append(text)
                room -= len(text.encode())
            shares.append((job, slice(start, len(texts)), not left))
        if not texts:
            return
        is_backlog = all(job.backlog != FRESH for job, _, _ in shares)
        vectors = (self._bulk(writer, loaded) if is_backlog else loaded.embedder).embed(texts)
        pace = self._pace(
            sum(map(tokens.estimate, texts)), is_full=room <= 0 or len(jobs) == _BATCH
        )
        if vectors.shape[1] != len(loaded.calibration.probe):
            raise UnavailableError("The embedder's vectors have changed in size")
        with writer.transaction():
            if store.meta.get("generation") != loaded.generation:
                return
            if pace:
                store.meta.set(store.meta.local(PACE), pace)
            for job, share, is_done in shares:
                made = {n: v.tobytes() for n, v in zip(numbers[share], vectors[share], strict=True)}
                done = max(made, default=job.parts_done - 1) + 1
                if store.jobs.finish(job) if is_done else store.jobs.put_back(job, done):
                    store.vectors.put(job.memory or 0, made)
