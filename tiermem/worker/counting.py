"""Exact token counts, for the memories that were stored with an estimate."""

import threading
import time
from contextlib import suppress

from tiermem.errors import UnavailableError
from tiermem.models import downloads
from tiermem.system.threads import Task
from tiermem.text import tokens
from tiermem.worker.shared import Shared

_DOWNLOAD_SECONDS = 60.0


class TokenCounter:
    def __init__(self, shared: Shared) -> None:
        self._shared = shared
        self._loading = threading.Lock()
        self._download: Task[None] | None = None
        self._count: tokens.Count | None = None
        self._download_started = 0.0

    def exact(self) -> tokens.Count | None:
        if not self._count and tokens.is_downloaded():
            with self._loading, suppress(UnavailableError):
                self._count = downloads.vocabulary(10)
        return self._count

    def is_downloading(self) -> bool:
        running = self._download is not None and not self._download.wait(0)
        return running and time.monotonic() - self._download_started < 5

    def _fetch(self) -> None:
        try:
            downloads.vocabulary(_DOWNLOAD_SECONDS)
            self._shared.report("vocabulary", None)
        except UnavailableError as error:
            self._shared.report("vocabulary", str(error))

    def step(self) -> bool:
        with self._shared.writer() as writer:
            memories = writer.store.memories.uncounted(500)
            if not memories:
                return False
            if count := self.exact():
                counts = [(memory, count(memory.content)) for memory in memories]
                with writer.transaction():
                    writer.set_counts(counts)
                return True
            busy = self._download is not None and not self._download.wait(0)
            if not busy and not writer.store.troubles.pausing("vocabulary"):
                self._download_started = time.monotonic()
                self._download = Task(self._fetch)
        return False
