"""The resident worker's socket and lifetime."""

import os
import signal
import socket
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from tiermem.errors import TiermemError, describe
from tiermem.folder.layout import Folder
from tiermem.system import files
from tiermem.worker import loopback, protocol
from tiermem.worker.process import LOCK, sources
from tiermem.worker.protocol import Caller

if TYPE_CHECKING:
    from tiermem.worker.engine import Engine

_WITHOUT_CALLER = 10.0  # seconds; whoever started the worker was killed before it spoke


class Server:
    def __init__(
        self,
        path: str,
        lock: int,
        listener: socket.socket,
        manager: Callable[..., Any],
        tokens: tuple[str, str] | None,
    ) -> None:
        """There are `tokens` if it listens on loopback."""
        self._tokens = tokens
        self._folder, self._lock, self._listener = Folder(path), lock, listener
        self._address = loopback.card_path(self._folder) if tokens else listener.getsockname()
        self._manager = manager
        self._engine: Engine | None = None
        self._starting = threading.Lock()
        self._stopping = threading.Event()
        self._version = _code_files()
        self._requests: dict[int, Callable[..., None]] = {}  # how to reach each one's caller
        self._last_used = time.monotonic()

    def run(self) -> None:
        signal.signal(signal.SIGTERM, lambda *_: self._stopping.set())
        threading.Thread(target=self._accept, daemon=True).start()
        threading.Thread(target=self._pulse, daemon=True).start()
        while not self._stopping.wait(1) and self._is_wanted():
            pass
        self._stopping.set()
        with suppress(OSError):
            os.unlink(self._address)
            if not self._tokens:
                os.rmdir(os.path.dirname(self._address))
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
        if engine and patience and time.monotonic() - last >= patience and engine.end_sessions():
            last = self._last_used = time.monotonic()
        with suppress(OSError):
            return (
                time.monotonic() - last < patience
                and self._has_folder()
                and os.path.exists(self._address)
                and _code_files() == self._version
            )
        return False

    def _pulse(self) -> None:
        while True:
            time.sleep(protocol.PULSE_SECONDS)
            for send in list(self._requests.values()):
                send()

    def _accept(self) -> None:
        while True:
            connection, _ = self._listener.accept()
            threading.Thread(target=self._serve, args=[connection], daemon=True).start()

    def _serve(self, connection: socket.socket) -> None:
        sending = threading.Lock()

        def send(**message: Any) -> None:
            with sending, suppress(OSError):  # the caller has not waited
                connection.sendall(protocol.encode(**message))

        with connection, connection.makefile("rb") as lines, suppress(OSError, ValueError):
            connection.settimeout(30)
            if self._tokens and not loopback.admits(connection, self._tokens):
                return
            request = protocol.decode(lines.readline())
            if request.get("op") == "stop":
                self._stopping.set()
            if self._stopping.is_set():
                return
            self._requests[threading.get_ident()] = send
            try:
                send(result=self._answer(request["method"], request["arguments"], send))
            except Exception as error:  # reported to the caller, whose command then fails with it
                if not self._stopping.is_set():  # or else the caller turns to the next worker
                    lead = "" if isinstance(error, TiermemError) else "The worker failed with "
                    send(error=lead + describe(error), kind=type(error).__name__)
            finally:
                self._last_used = time.monotonic()
                del self._requests[threading.get_ident()]

    def _answer(self, method: str, arguments: list[Any], send: Callable[..., None]) -> Any:
        caller: Caller = arguments[0]._replace(
            notify=lambda notice: send(notice=notice), progress=lambda *step: send(progress=step)
        )
        # Local dates are the caller's.
        if (zone := caller.environ.get("TZ")) != os.environ.get("TZ") and sys.platform != "win32":
            os.environ.pop("TZ", None)
            os.environ.update({} if zone is None else {"TZ": zone})
            time.tzset()
        with self._starting:
            if not self._engine:
                from tiermem.worker.engine import Engine  # slow, so only once the pulse runs

                path = self._folder.path
                self._engine = Engine(path, caller, time.time, self._manager, resident=True)
        return self._engine.ask(caller, method, *arguments[1:])


def _code_files() -> list[str]:
    """Differs after an upgrade or an edit."""
    return [files.signature(path) for path in sources()]
