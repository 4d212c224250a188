"""Finding, starting and ending a folder's worker process. Its lock file says where it listens."""

import json
import os
import socket
import sys
import time
import zlib
from contextlib import closing, suppress
from typing import Any, NamedTuple

from tiermem.errors import WorkerError
from tiermem.folder.config import Config
from tiermem.folder.layout import DATABASE, Folder
from tiermem.records import derived_id
from tiermem.system import files
from tiermem.worker import loopback

LOCK = "worker.lock"
STARTING = "worker.starting"  # on loopback: there until the worker that was started listens
_STARTING = 10.0  # seconds
ABOUT = "MEMORY_MANAGER_WORKER"  # on loopback: what the worker is to write on its card
_MODULE = "tiermem.worker"
_STOP = b'{"op": "stop"}\n'  # the one request that every release's worker knows


class Connection(NamedTuple):
    link: socket.socket
    pid: int
    package: str = ""  # the folder of its code
    code: int = 0
    database: str = ""


def sources() -> list[str]:
    walk = os.walk(files.PACKAGE)
    return sorted(f"{at}/{name}" for at, _, names in walk for name in names if name.endswith(".py"))


def _code() -> int:
    """The same for two installed copies of one version."""
    checksum = 0
    for path in sources():
        with open(path, "rb") as file:
            checksum = zlib.crc32(file.read(), checksum)
    return checksum


def _database(config: Config) -> str:
    if config["storage.backend"] == "sqlite":
        return files.signature(config.folder.file(DATABASE)).partition("-")[0]
    server = {name: value for name, value in config.environ.items() if name.startswith("PG")}
    return derived_id(config.expanded("storage.url"), server)


def _lock_id(folder: Folder) -> list[int]:
    found = os.stat(folder.runtime(LOCK))
    return [found.st_dev, found.st_ino]


def connect(folder: Folder) -> Connection | None:
    """To the worker that is running, if one is."""
    if loopback.is_needed():
        found = loopback.connect(folder)
        return Connection(found[0], **found[1]) if found else None
    shape = {"address": str, "lock": list, "pid": int, "package": str, "code": int, "database": str}
    card = files.read_state(folder.runtime(LOCK), **shape)
    try:
        address, lock = card.pop("address"), card.pop("lock")
        # The lock file may have come with a copied or cloned folder.
        if os.stat(address).st_uid != os.getuid() or lock != _lock_id(folder) or "pid" not in card:
            return None
        connection = Connection(socket.socket(socket.AF_UNIX), **card)
    except (OSError, ValueError, KeyError):
        return None
    try:
        connection.link.settimeout(1)
        connection.link.connect(address)
    except OSError:
        connection.link.close()
        end_if_frozen(folder, connection.pid)  # its queue of callers may be full
        return None
    return connection


def running_pid(folder: Folder) -> int | None:
    if not (connection := connect(folder)):
        return None
    connection.link.close()
    return None if _state(folder, connection.pid).startswith("T") else connection.pid


def fits(config: Config, worker: Connection) -> bool:
    """Whether the running worker uses the same code and database as this process.

    A worker exits by itself when its source files change.
    """
    is_our_code = worker.package == files.PACKAGE or (
        os.path.isdir(worker.package) and worker.code == _code()  # an update may remove it
    )
    return bool(config["worker.resident"]) and is_our_code and worker.database == _database(config)


def reach(config: Config, wait: float) -> Connection | int | None:
    """Connect to the folder's worker, starting one if needed.

    Returns the connection; or the worker lock's file descriptor if no resident worker can run, so
    that the caller does the work; or None if neither was available within `wait` seconds.
    """
    resident = config["worker.resident"]
    deadline = time.monotonic() + wait
    while True:
        if found := connect(config.folder):
            if fits(config, found):
                return found
            _ask_to_stop(config.folder, found)
        if (lock := files.lock(config.folder.runtime(LOCK), min(wait, 0.01))) is not None:
            if not resident:
                return lock
            if loopback.is_needed():
                return _start_on_loopback(config, lock, wait)
            try:
                connection = _start(config, lock)
            except OSError:  # a sandbox may forbid sockets or processes
                return lock
            os.close(lock)
            return connection
        if time.monotonic() >= deadline:
            return None


def _start(config: Config, lock: int) -> Connection:
    """Start a worker that inherits the lock and a listening socket, so nobody waits for either."""
    import tempfile

    folder = config.folder
    with suppress(OSError, ValueError, KeyError):  # what a killed worker left
        address = files.read_state(folder.runtime(LOCK), address=str)["address"]
        with closing(socket.socket(socket.AF_UNIX)) as probe:
            if address.endswith("/tiermem.sock") and probe.connect_ex(address):
                os.unlink(address)
                os.rmdir(os.path.dirname(address))
    # Not in the memory folder: a socket's path holds about 100 bytes.
    parent = None if len(os.fsencode(tempfile.gettempdir())) < 60 else "/tmp"
    address = os.path.join(tempfile.mkdtemp(prefix="tiermem-", dir=parent), "tiermem.sock")
    with closing(socket.socket(socket.AF_UNIX)) as listener:
        listener.bind(address)
        listener.listen(128)
        kept = (lock, listener.fileno())
        pid = _spawn(folder, *map(str, kept), pass_fds=kept)
        card = {"pid": pid, "address": address, "lock": _lock_id(folder)} | _about(config)
        os.ftruncate(lock, 0)
        os.write(lock, json.dumps(card).encode())
        connection = Connection(socket.socket(socket.AF_UNIX), pid)
        connection.link.connect(address)
    return connection


def _start_on_loopback(config: Config, lock: int, wait: float) -> Connection | int | None:
    """Start a worker that takes the lock itself, as a child cannot inherit one on Windows.

    If several workers start at once, only one gets the lock.
    """
    folder, note = config.folder, config.folder.runtime(STARTING)
    try:
        if not os.path.exists(note) or abs(time.time() - os.path.getmtime(note)) > _STARTING:
            files.write_text(note, "", durable=False)
            _spawn(folder, told={ABOUT: json.dumps(_about(config))})
    except OSError:
        return lock
    os.close(lock)
    deadline = time.monotonic() + (_STARTING if wait else 0)
    while not (found := connect(folder)) and time.monotonic() < deadline:
        time.sleep(0.02)
    return found


def _about(config: Config) -> dict[str, Any]:
    """What tells a caller whether a worker is the one that it would start."""
    return {"package": files.PACKAGE, "code": _code(), "database": _database(config)}


def _spawn(
    folder: Folder, *arguments: str, told: dict[str, str] | None = None, **options: Any
) -> int:
    import subprocess

    from tiermem.system.threads import Task

    left_out = ("MEMORY_MANAGER_KEY", "PYTHONDONTWRITEBYTECODE")
    environ = {name: value for name, value in os.environ.items() if name not in left_out}
    roots = [os.path.dirname(files.PACKAGE), *environ.get("PYTHONPATH", "").split(os.pathsep)]
    environ["PYTHONPATH"] = os.pathsep.join(os.path.abspath(root) for root in roots if root)
    environ.setdefault("MALLOC_ARENA_MAX", "2")
    options |= dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
    if sys.platform == "win32":
        options["creationflags"] = subprocess.CREATE_NO_WINDOW | subprocess.CREATE_NEW_PROCESS_GROUP
    command = [sys.executable, "-P", "-m", _MODULE, folder.path, *arguments]
    process = subprocess.Popen(
        command, start_new_session=True, env=environ | (told or {}), **options
    )
    Task(process.wait)  # leaves no zombie
    return process.pid


def _ask_to_stop(folder: Folder, connection: Connection) -> None:
    with closing(connection.link), suppress(OSError):
        connection.link.sendall(_STOP)
    end_if_frozen(folder, connection.pid)


def end_if_frozen(folder: Folder, pid: int, *, in_any_state: bool = False) -> None:
    """Kill the folder's worker if a signal has stopped it. Its work is durable."""
    if (state := _state(folder, pid)) and (in_any_state or state.startswith("T")):
        with suppress(OSError):
            os.kill(pid, 9)


def _state(folder: Folder, pid: int) -> str:
    """As `ps` gives it. Empty unless that process is known to be the folder's worker."""
    if sys.platform == "win32":  # which stops no process by a signal
        return ""
    with suppress(OSError, IndexError):
        if os.path.isdir("/proc/self"):
            state = files.read_text(f"/proc/{pid}/stat").rpartition(")")[2].split()[0]
            with open(f"/proc/{pid}/cmdline", "rb") as file:
                command = os.fsdecode(file.read())
        else:
            import subprocess

            ps = ["ps", "-ww", "-o", "stat=,args=", "-p", str(pid)]
            state = command = subprocess.run(ps, capture_output=True, text=True).stdout.strip()
        # The number may have passed to another process, or come from another container.
        if "tiermem." in command and os.path.basename(folder.path) in command:
            return state
    return ""


def stop(folder: Folder) -> tuple[int | None, int]:
    """End the worker. Returns its pid, if there was one, and the lock, for the caller to close."""
    pid, note = None, folder.runtime(STARTING)
    with suppress(OSError):
        while time.time() - os.path.getmtime(note) < _STARTING:
            time.sleep(0.05)
    for attempt in range(60):
        if (lock := files.lock(folder.runtime(LOCK), 0.5 if attempt else 0)) is not None:
            return pid, lock
        if connection := connect(folder):
            pid = connection.pid
            _ask_to_stop(folder, connection)
        if pid and attempt >= 30:
            end_if_frozen(folder, pid, in_any_state=True)
    raise WorkerError(f"Another command is at work in {folder.path}. Try again when it has ended.")
