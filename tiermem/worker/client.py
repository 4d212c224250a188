"""The worker's client. Uses its socket, or an in-process engine if no worker can stay running."""

import os
import time
from _thread import allocate_lock  # a search does without `threading`
from collections.abc import Callable
from contextlib import closing, nullcontext, suppress
from typing import Any

from tiermem.errors import TiermemError, WorkerError, by_name
from tiermem.lifecycle.writers import Writers
from tiermem.worker import process, protocol
from tiermem.worker.protocol import Caller

_AT_ONCE = 0.3  # seconds
_SILENCE = 15.0  # seconds without a heartbeat, after which even a running worker is killed


class Client:
    def __init__(self, writers: Writers, manager: Callable[..., Any]) -> None:
        """`manager` is MemoryManager, for an engine that runs within the call."""
        self._writers, self._manager = writers, manager
        self._long_calls = allocate_lock()  # or threads would wait in vain for the worker lock

    def wake(self, caller: Caller) -> bool:
        """Tell of new work, without waiting or failing. False if no worker will take it up."""
        with suppress(OSError, TiermemError):
            reached = process.reach(self._writers.config, 0)
            if isinstance(reached, int):
                os.close(reached)
            elif reached:
                with closing(reached.link):
                    reached.link.settimeout(0.2)
                    reached.link.sendall(protocol.encode(method="wake", arguments=[caller]))
                return True
        return False

    def ask_if_running(self, caller: Caller, method: str, *arguments: Any) -> Any:
        """Ask the worker without starting one. None if there is none, or it fails or is slow."""
        config = self._writers.config
        if connection := process.connect(config.folder):
            with closing(connection.link), suppress(OSError, TiermemError):
                if process.fits(config, connection):
                    return self._exchange(connection, method, caller, [*arguments], _AT_ONCE)
        return None

    def ask(self, caller: Caller, method: str, *arguments: Any) -> Any:
        """Have the worker answer a request, or else an engine in this process."""
        config, quick = self._writers.config, method in protocol.SEARCHING
        with nullcontext() if quick or config["worker.resident"] else self._long_calls:
            lock = None
            # A worker that dies is replaced, and its successor repairs the index.
            for _ in range(3):
                reached = process.reach(config, 2 if quick else 15)
                if not isinstance(reached, process.Connection):
                    lock = reached
                    break
                with suppress(OSError):
                    return self._exchange(reached, method, caller, list(arguments))
            try:
                from tiermem.worker.engine import Engine

                path, clock = config.folder.path, self._writers.clock
                engine = Engine(path, caller, clock, self._manager, locked=lock is not None)
                with closing(engine):
                    return engine.ask(caller, method, *arguments)
            finally:
                if lock is not None:
                    os.close(lock)

    def _exchange(
        self,
        connection: process.Connection,
        method: str,
        caller: Caller,
        rest: list[Any],
        seconds: float = float("inf"),
    ) -> Any:
        """Raises OSError if the worker goes away, or takes longer than `seconds`."""
        folder, link, received = self._writers.config.folder, connection.link, bytearray()
        start = heard = time.monotonic()
        with closing(link):
            link.settimeout(min(seconds, _SILENCE))
            link.sendall(protocol.encode(method=method, arguments=[caller, *rest]))
            link.settimeout(min(seconds / 3, protocol.PULSE_SECONDS + 0.05))
            while time.monotonic() - start < seconds:
                try:
                    data = link.recv(2**20)
                except TimeoutError:
                    is_lost = time.monotonic() - heard > _SILENCE
                    process.end_if_frozen(folder, connection.pid, in_any_state=is_lost)
                    if is_lost:
                        raise
                    continue
                if not data:
                    raise ConnectionResetError
                heard = time.monotonic()
                received += data
                if not data.endswith(b"\n"):
                    continue
                for message in map(protocol.decode, bytes(received).splitlines()):
                    if "result" in message:
                        return message["result"]
                    if "error" in message:
                        raise by_name(message["kind"], WorkerError)(message["error"])
                    if "notice" in message:
                        caller.notify(message["notice"])
                    if "progress" in message:
                        caller.progress(*message["progress"])
                received.clear()
        raise TimeoutError
