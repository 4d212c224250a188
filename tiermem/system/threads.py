"""Running a call on a thread of its own, and keeping heavy imports apart."""

import threading
from collections.abc import Callable
from typing import Generic, TypeVar

T = TypeVar("T")

# ChromaDB, openai, onnx and huggingface_hub share packages whose modules import each other in
# circles. Two threads that import them at once can each be handed a half-made module.
IMPORTING = threading.RLock()


class Task(Generic[T]):
    """Runs a call at once on a daemon thread, so that unlike a thread pool it never blocks exit."""

    def __init__(self, call: Callable[[], T]) -> None:
        self._results: list[T] = []
        self._error: BaseException | None = None
        self._thread = threading.Thread(target=self._run, args=[call], daemon=True)
        self._thread.start()

    def _run(self, call: Callable[[], T]) -> None:
        try:
            self._results.append(call())
        except BaseException as error:  # raised again by `result`
            self._error = error

    def wait(self, seconds: float | None = None) -> bool:
        """Whether it has ended."""
        self._thread.join(seconds)
        return not self._thread.is_alive()

    def result(self, seconds: float | None = None) -> T:
        """After TimeoutError, the call runs on by itself."""
        if not self.wait(seconds):
            raise TimeoutError(f"no answer in {seconds} s")
        if self._error:
            raise self._error
        return self._results[0]
