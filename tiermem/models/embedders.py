"""Turning texts into unit vectors, on this machine or at an endpoint."""

import os
from collections.abc import Sequence
from functools import lru_cache, partial
from typing import Protocol

import numpy as np

from tiermem.errors import RefusedError, UnavailableError
from tiermem.folder.endpoint import Endpoint
from tiermem.models.vectors import Vectors, unit
from tiermem.system.threads import Task

_QUERY_SECONDS = 4.0
_BYTES_A_THREAD = 100  # less than this is not worth starting one


class Embedder(Protocol):
    def embed(self, texts: Sequence[str], *, urgent: bool = False) -> Vectors:
        """One row for each text. `urgent` says that a search is waiting."""


class LocalEmbedder:
    def __init__(self, folder: str, *, quantised: bool = False) -> None:
        from tiermem.models.encoder import Encoder

        self.folder = folder
        try:
            self._encoder = Encoder(folder, quantised=quantised)
        except ImportError as error:
            raise UnavailableError(f"{error}. Install memory-manager again") from error
        except Exception as error:  # ONNX Runtime's errors share no other root
            raise UnavailableError(f"The model in {folder} does not load: {error}") from error

    def embed(self, texts: Sequence[str], *, urgent: bool = False) -> Vectors:
        # A thread for each core, with texts of its own, beats all cores working on one text.
        size = sum(len(text.encode()) for text in texts)
        threads = min(os.cpu_count() or 1, 4, len(texts), size // _BYTES_A_THREAD)
        if threads < 2:
            return self._encoder.encode(texts)
        order = np.argsort([len(text) for text in texts])
        shares = [order[start::threads] for start in range(threads)]
        tasks = [Task(partial(self._encoder.encode, [texts[i] for i in share])) for share in shares]
        done = [task.result() for task in tasks]
        return np.concatenate(done)[np.argsort(np.concatenate(shares))]


local_embedder = lru_cache(1)(LocalEmbedder)


class RemoteEmbedder:
    _BATCH = 10  # the most that every known provider takes

    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint

    def embed(self, texts: Sequence[str], *, urgent: bool = False) -> Vectors:
        from tiermem.models import llm

        timeout = min(self._endpoint.timeout, _QUERY_SECONDS) if urgent else self._endpoint.timeout
        batches = (
            texts[start : start + self._BATCH] for start in range(0, len(texts), self._BATCH)
        )
        rows = [row for batch in batches for row in llm.embed(self._endpoint, batch, timeout)]
        vectors = np.array(rows, np.float32)
        if not np.isfinite(vectors).all() or not vectors.size:
            raise RefusedError(f"{self._endpoint!r} gave vectors that are not numbers")
        return unit(vectors)
