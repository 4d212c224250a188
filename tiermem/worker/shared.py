"""What the worker's threads share: connections, news of progress, and loops."""

import threading
import time
from collections.abc import Callable
from contextlib import suppress

from tiermem.errors import StoreError, TiermemError, describe
from tiermem.lifecycle.writers import Writers
from tiermem.records import new_id
from tiermem.store.database import WRITE_WAIT
from tiermem.system.heap import return_unused_memory

_LONG_WORK = 0.2  # seconds of work, after which freed memory is returned to the system


class Shared:
    def __init__(self, writers: Writers) -> None:
        self.writers, self.writer = writers, writers.borrow
        self.last_progress = time.monotonic()
        self._changed = threading.Condition()
        with self.writer() as writer:
            self.holders = f"{writer.store.db.place}/"
        self.holder = self.holders + new_id()  # the name under which this worker holds jobs

    def report(
        self, service: str, error: str | None, setting: str = "", kind: str = "", asked: float = 0
    ) -> None:
        """Keep a service's failure for `status`, or clear it."""
        with suppress(StoreError), self.writer() as writer:
            if error or writer.store.troubles.get(service):
                with writer.transaction(wait=2):
                    if error:
                        writer.store.troubles.record(
                            service, error, setting, kind=kind, asked=asked
                        )
                    else:
                        writer.store.troubles.put(service, None)

    def release(self, holders: str, wait: float = WRITE_WAIT) -> None:
        """Free the jobs that are held under names that start so."""
        with self.writer() as writer:
            if writer.store.jobs.is_held(holders):
                with writer.transaction(wait):
                    writer.store.jobs.release(holders)

    def announce(self) -> None:
        with self._changed:
            self._changed.notify_all()

    def wait_for(self, done: Callable[[], object], seconds: float) -> bool:
        deadline = time.monotonic() + seconds
        while not done():
            if (left := deadline - time.monotonic()) <= 0:
                return False
            with self._changed:
                self._changed.wait(min(left, 0.02))
        return True


class Loop:
    """Calls `step` on a thread while it finds work, then again when woken or each second."""

    def __init__(self, shared: Shared, service: str, step: Callable[[], bool]) -> None:
        self._shared, self._service, self._step = shared, service, step
        self._woken, self._stopping = threading.Event(), threading.Event()
        self._thread = threading.Thread(target=self._run, daemon=True, name=service)
        self._begun = self._idle_at = 0
        self.failure: str | None = None

    def start(self) -> None:
        self._thread.start()

    def wake(self) -> None:
        self._woken.set()

    def drained(self) -> Callable[[], bool]:
        """Wake the loop, and return a predicate for "the loop has caught up".

        It becomes true once a step that began after this call finds no work, or fails.
        """
        begun = self._begun
        self.wake()
        return lambda: self._idle_at > begun or not self._thread.is_alive()

    def _run(self) -> None:
        reported: object = object()
        busy_since = time.monotonic()
        while not self._stopping.is_set():
            self._woken.clear()
            self._begun += 1
            try:
                busy, self.failure = self._step(), None
            except Exception as error:  # shown by `status` and `sync`; the next step tries again
                busy = False
                self.failure = describe(error)
            if self.failure != reported:
                with suppress(TiermemError, OSError):
                    self._shared.report(self._service, self.failure)
                    reported = self.failure
            if busy:
                self._shared.last_progress = time.monotonic()
            else:
                if time.monotonic() - busy_since > _LONG_WORK:
                    return_unused_memory()
                self._idle_at = self._begun
            self._shared.announce()
            if not busy:
                self._woken.wait(10 if self.failure else 1)
                busy_since = time.monotonic()

    def stop(self, seconds: float) -> bool:
        """False if its step is still running."""
        self._stopping.set()
        self.wake()
        if self._thread.is_alive():
            self._thread.join(seconds)
        return not self._thread.is_alive()
