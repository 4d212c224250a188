"""Keeping an embedder loaded, and making the vectors that the queue asks for."""

import time
from dataclasses import asdict
from typing import NamedTuple

from tiermem import downloads
from tiermem.config import Config
from tiermem.errors import ConfigError, RefusedError, UnavailableError
from tiermem.index.calibration import Calibration, calibrate
from tiermem.index.embedders import Embedder, RemoteEmbedder, local_embedder, passages
from tiermem.lifecycle.writer import Writer
from tiermem.records import derived_id, new_id
from tiermem.store.jobs import INDEX, Job
from tiermem.worker.shared import Shared

_BATCH = 64


class Loaded(NamedTuple):
    setting: str
    embedder: Embedder
    calibration: Calibration
    generation: str  # differs for each set of stored vectors


def setting(config: Config) -> str:
    return derived_id(config["embedding.model"], config.embedding_endpoint(), config.ignored)


class Embedding:
    def __init__(self, shared: Shared) -> None:
        self._shared = shared
        self._loaded: Loaded | None = None
        self.failure: tuple[str, str] | None = None  # the setting, and what went wrong with it
        self.download: tuple[str, int, int] | None = None
        self.download_started = 0.0
        self.may_replace = False  # `reindex` allows a change of model on a shared database
        self.closing = False

    def loaded(self, config: Config) -> Loaded | None:
        found = self._loaded
        return found if found and found.setting == setting(config) else None

    def problem(self, config: Config) -> str | None:
        found = self.failure
        return found[1] if found and found[0] == setting(config) else None

    def unload(self) -> None:
        self._loaded = self.failure = None

    def fail(self, config: Config, error: Exception) -> None:
        self._shared.report("embedder", str(error), setting(config))
        self.failure = (setting(config), str(error))

    def step(self) -> bool:
        with self._shared.writer() as writer:
            config = writer.config
            if not config["long_term.enabled"]:
                return False
            if pause := writer.store.troubles.pausing("embedder", setting(config)):
                # `init`, or another folder's worker, may have downloaded the model meanwhile.
                arrived = "downloaded" in pause.error and downloads.model_folder(
                    downloads.DEFAULT_MODEL
                )
                if not arrived:
                    self.failure = (pause.setting, pause.error)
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
            except (UnavailableError, RefusedError, ConfigError) as error:
                self.fail(config, error)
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
            raise ConfigError(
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
                    store.jobs.owe_all(INDEX)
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
            return False
        jobs = store.jobs.claim(INDEX, f"{self._shared.holder}/index", time.time(), _BATCH)
        try:
            try:
                self._embed(writer, loaded, jobs)
            except RefusedError:
                # Tell a text that the endpoint rejects from an endpoint that rejects everything.
                loaded.calibration.fits(loaded.calibration.model, loaded.embedder)
                for job in jobs:
                    self._embed_alone(writer, loaded, job)
        finally:
            if store.jobs.is_held(f"{self._shared.holder}/index"):
                with writer.transaction():
                    store.jobs.release(f"{self._shared.holder}/index")
        self._shared.report("embedder", None)
        return True

    def _embed_alone(self, writer: Writer, loaded: Loaded, job: Job) -> None:
        try:
            self._embed(writer, loaded, [job])
        except RefusedError as error:
            with writer.transaction():
                reason = str(error)
                writer.store.jobs.postpone(job, reason, 0, counts=True, park=True)

    def _embed(self, writer: Writer, loaded: Loaded, jobs: list[Job]) -> None:
        store = writer.store
        memories = store.memories.by_seqs([job.memory for job in jobs if job.memory])
        texts = {memory.seq: passages(memory) for memory in memories}
        flat, blobs = [text for parts in texts.values() for text in parts], []
        for start in range(0, len(flat), 2 * _BATCH):
            if self.closing:
                return
            vectors = loaded.embedder.embed(flat[start : start + 2 * _BATCH])
            if vectors.shape[1] != len(loaded.calibration.probe):
                raise UnavailableError("The embedder's vectors have changed in size")
            blobs += [vector.tobytes() for vector in vectors]
            self._shared.last_progress = time.monotonic()
        remaining = iter(blobs)
        made = {seq: [next(remaining) for _ in parts] for seq, parts in texts.items()}
        with writer.transaction():
            if store.meta.get("generation") == loaded.generation:
                for job in jobs:
                    if store.jobs.finish(job) and job.memory:
                        store.vectors.put(job.memory, made[job.memory])
