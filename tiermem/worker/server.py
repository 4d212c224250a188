"""The resident worker's socket and lifetime."""

import json
import os
import signal
import socket
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING

from tiermem.errors import TiermemError, describe
from tiermem.folder import Folder
from tiermem.records import Json
from tiermem.worker_client import LOCK, code_version

if TYPE_CHECKING:
    from tiermem.worker.engine import Engine

_WITHOUT_CALLER = 10.0  # seconds; whoever started the worker was killed before it spoke


class Server:
    def __init__(
        self, path: str, lock: int, listener: socket.socket, start: Callable[[Json], "Engine"]
    ) -> None:
        self._folder, self._lock, self._listener, self._start = Folder(path), lock, listener, start
        self._engine: Engine | None = None
        self._starting = threading.Lock()
        self._stopping = threading.Event()
        self._version = code_version()
        self._requests: set[threading.Thread] = set()
        self._last_used = time.monotonic()

    def run(self) -> None:
        address = self._listener.getsockname()
        signal.signal(signal.SIGTERM, lambda *_: self._stopping.set())
        threading.Thread(target=self._accept, daemon=True).start()
        while not self._stopping.wait(1) and self._is_wanted():
            pass
        self._stopping.set()
        with suppress(OSError):
            os.unlink(address)
            os.rmdir(os.path.dirname(address))
        if self._engine and self._has_folder():
            closing = threading.Thread(target=self._engine.close, daemon=True)
            closing.start()
            closing.join(12)

    def _has_folder(self) -> bool:
        with suppress(OSError):
            return os.path.samestat(os.fstat(self._lock), os.stat(self._folder.runtime(LOCK)))
        return False

    def _is_wanted(self) -> bool:
        engine = self._engine
        if self._requests:
            self._last_used = time.monotonic()
        last = max(self._last_used, engine.last_progress if engine else 0)
        patience = engine.idle_seconds() if engine else _WITHOUT_CALLER
        with suppress(OSError):
            return (
                time.monotonic() - last < patience
                and self._has_folder()
                and os.path.exists(self._listener.getsockname())
                and code_version() == self._version
            )
        return False

    def _accept(self) -> None:
        while True:
            connection, _ = self._listener.accept()
            threading.Thread(target=self._serve, args=[connection], daemon=True).start()

    def _serve(self, connection: socket.socket) -> None:
        def emit(message: Json) -> None:
            connection.sendall(json.dumps(message).encode() + b"\n")

        with connection, connection.makefile("rb") as lines, suppress(OSError, ValueError):
            connection.settimeout(30)
            request = json.loads(lines.readline())
            if request["op"] == "stop":
                self._stopping.set()
            if self._stopping.is_set():
                return
            self._requests.add(threading.current_thread())
            try:
                emit(self._answer(request, emit))
            finally:
                self._last_used = time.monotonic()
                self._requests.discard(threading.current_thread())

    def _answer(self, request: Json, emit: Callable[[Json], None]) -> Json:
        # Local dates are the caller's.
        if (zone := request["environ"].get("TZ")) != os.environ.get("TZ"):
            os.environ.pop("TZ", None)
            os.environ.update({} if zone is None else {"TZ": zone})
            time.tzset()
        try:
            with self._starting:
                self._engine = self._engine or self._start(request)
            return {"result": self._engine.handle(request, emit)}
        except Exception as error:  # reported to the caller, whose command then fails with it
            if self._stopping.is_set():
                raise ConnectionAbortedError from error  # the caller turns to the next worker
            if isinstance(error, TiermemError):
                return {"error": str(error), "kind": type(error).__name__}
            return {"error": f"The worker failed with {describe(error)}", "kind": "WorkerError"}
