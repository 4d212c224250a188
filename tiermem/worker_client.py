"""Reaching the folder's worker: starting it, asking it, or doing its work within the call.

A request is one line of JSON. The answer is any number of lines with `notice` or `progress`, then
one with `result` or `error`.
"""

import json
import os
import socket
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from tiermem import errors, files
from tiermem.config import Config
from tiermem.errors import WorkerError
from tiermem.folder import DATABASE, Folder
from tiermem.records import Json, derived_id

Emit = Callable[[Json], None]
InCall = Callable[[Json, Emit, bool], Any]  # the request, its events, whether the lock is held

LOCK = "worker.lock"
_QUICK = ("search", "context")
_SILENCE = 30.0  # a worker sends a line at least this often while it works on a request


def code_version() -> str:
    """Differs after an upgrade or an edit."""
    stamps, folders = [], [files.PACKAGE]
    while folders:
        for entry in os.scandir(folders.pop()):
            if entry.name.endswith(".py"):
                stamps.append(entry.stat().st_mtime_ns)
            elif entry.is_dir() and entry.name != "__pycache__":
                folders.append(entry.path)
    return f"{len(stamps)}-{sum(stamps)}"


def _version(config: Config) -> str:
    """A worker serves one code version and one database."""
    inode = files.signature(config.folder.file(DATABASE)).partition("-")[0]
    if config["storage.backend"] == "sqlite":
        return f"{code_version()} {inode}"
    server = {name: value for name, value in config.environ.items() if name.startswith("PG")}
    return f"{code_version()} {derived_id(config.expanded('storage.url'), server)}"


def _connect(folder: Folder) -> tuple[socket.socket, Json] | None:
    """A connection to the running worker, and what it says of itself in the lock file."""
    try:
        card = json.loads(files.read_text(folder.runtime(LOCK)))
        # The lock file may have come with a copied or cloned folder.
        if os.stat(card["address"]).st_uid != os.getuid() or card["lock"] != _lock_id(folder):
            return None
        connection = socket.socket(socket.AF_UNIX)
    except (OSError, ValueError, KeyError, TypeError, AttributeError, RecursionError):
        return None
    try:
        connection.settimeout(1)
        connection.connect(card["address"])
    except OSError:
        connection.close()
        return None
    return connection, card


def _lock_id(folder: Folder) -> list[int]:
    found = os.stat(folder.runtime(LOCK))
    return [found.st_dev, found.st_ino]


def running_pid(folder: Folder) -> int | None:
    if not (reached := _connect(folder)):
        return None
    reached[0].close()
    return int(reached[1]["pid"])


def _send(connection: socket.socket, request: Json) -> None:
    connection.sendall(json.dumps(request).encode() + b"\n")


def _start(config: Config, lock: int) -> socket.socket:
    """Start a worker that inherits the lock and a listening socket, so nobody waits for either."""
    import subprocess
    import tempfile
    import threading

    folder = config.folder
    with suppress(OSError, ValueError, KeyError):  # what a killed worker left
        address = files.read_state(folder.runtime(LOCK), address=str)["address"]
        with socket.socket(socket.AF_UNIX) as probe:
            if address.endswith("/tiermem.sock") and probe.connect_ex(address):
                os.unlink(address)
                os.rmdir(os.path.dirname(address))
    # Not in the memory folder: a socket's path holds about 100 bytes.
    parent = None if len(os.fsencode(tempfile.gettempdir())) < 60 else "/tmp"
    address = os.path.join(tempfile.mkdtemp(prefix="tiermem-", dir=parent), "tiermem.sock")
    environ = {k: v for k, v in os.environ.items() if k != "MEMORY_MANAGER_KEY"}
    roots = [os.path.dirname(files.PACKAGE), *environ.get("PYTHONPATH", "").split(os.pathsep)]
    environ["PYTHONPATH"] = os.pathsep.join(os.path.abspath(root) for root in roots if root)
    environ.setdefault("MALLOC_ARENA_MAX", "2")
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(address)
        listener.listen(128)
        kept = (lock, listener.fileno())
        process = subprocess.Popen(
            [sys.executable, "-P", "-m", "tiermem.daemon", folder.path, *map(str, kept)],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            pass_fds=kept,
            start_new_session=True,
            env=environ,
        )
        threading.Thread(target=process.wait, daemon=True).start()  # leaves no zombie
        card = {"pid": process.pid, "address": address, "version": _version(config)}
        os.ftruncate(lock, 0)
        os.write(lock, json.dumps(card | {"lock": _lock_id(folder)}).encode())
        connection = socket.socket(socket.AF_UNIX)
        connection.connect(address)
    return connection


def stop(folder: Folder) -> tuple[int | None, int]:
    """End the worker. Returns its pid, if there was one, and the lock, for the caller to close."""
    pid = None
    for attempt in range(60):
        if (lock := files.lock(folder.runtime(LOCK), 0.5 if attempt else 0)) is not None:
            return pid, lock
        if reached := _connect(folder):
            with reached[0] as connection, suppress(OSError):
                if attempt >= 30 and pid == reached[1]["pid"]:
                    os.kill(reached[1]["pid"], 9)
                pid = reached[1]["pid"]
                _send(connection, {"op": "stop"})
    raise WorkerError(f"Another command is at work in {folder.path}. Try again when it has ended.")


def _reach(config: Config, wait: float) -> socket.socket | int | None:
    """A connection; or the lock, if no worker can stay behind; or None if neither came."""
    resident = config["worker.resident"] and hasattr(socket, "AF_UNIX")
    deadline = time.monotonic() + wait
    while True:
        if reached := _connect(config.folder):
            if resident and reached[1]["version"] == _version(config):
                return reached[0]
            with reached[0] as connection, suppress(OSError):
                _send(connection, {"op": "stop"})
        if (lock := files.lock(config.folder.runtime(LOCK), min(wait, 0.05))) is not None:
            if not resident:
                return lock
            try:
                connection = _start(config, lock)
            except OSError:  # a sandbox may forbid sockets or processes
                return lock
            os.close(lock)
            return connection
        if time.monotonic() >= deadline:
            return None


def wake(config: Config, request: Json) -> bool:
    """Tell the worker of new work, if one can be reached. Never waits for it and never fails."""
    with suppress(OSError, errors.TiermemError):
        reached = _reach(config, 0)
        if isinstance(reached, int):
            os.close(reached)
        elif reached:
            with reached:
                reached.settimeout(0.2)
                _send(reached, request)
                return True
    return False


def ask_if_running(config: Config, request: Json, seconds: float) -> Any:
    """The result, or None if no worker gives it in time."""
    if reached := _connect(config.folder):
        with reached[0] as connection, suppress(OSError, errors.TiermemError):
            return _exchange(connection, request, lambda _: None, seconds)
    return None


def call(config: Config, request: Json, emit: Emit, in_call: InCall) -> Any:
    quick = request["op"] in _QUICK
    for _ in range(3):  # a worker that dies is replaced, and its successor repairs the index
        reached = _reach(config, 2 if quick else 10)
        if reached is None:
            break
        if isinstance(reached, int):
            try:
                return in_call(request, emit, True)
            finally:
                os.close(reached)
        try:
            with reached:
                return _exchange(reached, request, emit, _SILENCE)
        except TimeoutError:
            emit({"notice": "The worker does not answer. `worker stop` ends it."})
            break
        except OSError:
            continue
    return in_call(request, emit, False)


def _exchange(connection: socket.socket, request: Json, emit: Emit, seconds: float) -> Any:
    connection.settimeout(seconds)
    _send(connection, request)
    with connection.makefile("rb") as lines:
        for line in lines:
            if not line.endswith(b"\n"):
                break
            message = json.loads(line)
            if "result" in message:
                return message["result"]
            if "error" in message:
                raise getattr(errors, message["kind"], WorkerError)(message["error"])
            emit(message)
    raise ConnectionResetError
