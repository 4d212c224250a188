"""Private files, atomic replacement and locks."""

import json
import os
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any, BinaryIO

PACKAGE = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))


def packaged(name: str) -> str:
    """A top-level file of the project: inside the package in a wheel, beside it in a checkout."""
    inside = os.path.join(PACKAGE, name)
    return inside if os.path.exists(inside) else os.path.join(os.path.dirname(PACKAGE), name)


def make_folder(path: str) -> None:
    """Create a folder and its missing parents, for the owner alone."""
    if not os.path.isdir(path):
        make_folder(os.path.dirname(os.path.abspath(path)))
        os.makedirs(path, 0o700, exist_ok=True)


def create(path: str) -> BinaryIO:
    return open(path, "wb", opener=lambda name, flags: os.open(name, flags, 0o600))


def remove(path: str) -> None:
    with suppress(FileNotFoundError):
        os.unlink(path)


def flush_to_disk(file: BinaryIO) -> None:
    """The file must be open for writing, or Windows refuses."""
    file.flush()
    os.fsync(file.fileno())
    if sys.platform == "darwin":  # its fsync stops at the drive's cache
        import fcntl

        with suppress(OSError):  # not every file system has it
            fcntl.fcntl(file, fcntl.F_FULLFSYNC)


def replace(source: str, target: str) -> None:
    """Windows refuses while a reader has either file open, which is never for long."""
    for _ in range(100 * (sys.platform == "win32")):
        with suppress(PermissionError):
            return os.replace(source, target)
        time.sleep(0.01)
    os.replace(source, target)


def swap(first: str, second: str) -> None:
    """Exchange two files in one step, so that nothing written to either name is overwritten.

    Where the system cannot, the second is linked aside just before the first replaces it.
    """
    if sys.platform != "win32":
        import ctypes

        library, here, exchange = ctypes.CDLL(None), -100, 2
        names = os.fsencode(first), os.fsencode(second)
        if hasattr(library, "renameat2"):
            if library.renameat2(here, names[0], here, names[1], exchange) == 0:
                return
        elif hasattr(library, "renamex_np") and library.renamex_np(*names, exchange) == 0:
            return
    aside = f"{first}.aside"
    remove(aside)
    try:
        os.link(second, aside)
    except OSError:  # a file system without links is left without the file for a moment
        os.rename(second, aside)
    replace(first, second)
    replace(aside, first)


@contextmanager
def replacing(path: str, durable: bool = True) -> Iterator[BinaryIO]:
    """Write a file that takes the place of `path` whole, or not at all.

    One that is not `durable` may be lost in a power cut, and is quicker for that.
    """
    if os.path.exists(path) and not os.path.isfile(path):  # a pipe or a device is written into
        with open(path, "wb") as file:
            yield file
        return
    path = os.path.realpath(path)
    if not os.path.isdir(os.path.dirname(path)):
        raise FileNotFoundError(f"There is no folder {os.path.dirname(path)}")
    draft = f"{path}.{os.urandom(4).hex()}.tmp"
    try:
        with create(draft) as file:
            yield file
            if durable:
                flush_to_disk(file)
        replace(draft, path)
    finally:
        remove(draft)


def write_text(path: str, text: str, durable: bool = True) -> None:
    with replacing(path, durable) as file:
        file.write(text.encode())


def read_text(path: str) -> str:
    with open(path, encoding="utf-8-sig") as file:
        return file.read()


def read_start(path: str) -> bytes:
    """The first megabyte, or nothing if the file cannot be read."""
    with suppress(OSError), open(path, "rb") as file:
        return file.read(2**20)
    return b""


def read_state(path: str, **shape: Any) -> dict[str, Any]:
    """Read a small JSON state file, keeping only the fields that have the types in `shape`.

    The file may hold anything. If it is missing or damaged, the result is empty.
    """
    try:
        found = json.loads(read_text(path))
        return {
            key: found[key]
            for key in shape.keys() & found.keys()
            if isinstance(found[key], shape[key])
        }
    except (OSError, ValueError, AttributeError, RecursionError):
        return {}


def signature(path: str) -> str:
    """Changes whenever the file does. Empty for a file that is not there."""
    try:
        found = os.stat(path)
    except (FileNotFoundError, NotADirectoryError):
        return ""
    return f"{found.st_ino}-{found.st_size}-{found.st_mtime_ns}"


def unused_name(path: str) -> str:
    candidate, number = path, 1
    while os.path.lexists(candidate):
        number += 1
        candidate = f"{path}-{number}"
    return candidate


def lock(path: str, wait: float = 0) -> int | None:
    """Take an exclusive lock that lasts until the returned descriptor is closed.

    Returns None if someone else still holds it after `wait` seconds.
    """
    descriptor = os.open(path, os.O_RDWR | os.O_CREAT, 0o600)
    deadline = time.monotonic() + wait
    while True:
        try:
            if sys.platform == "win32":
                import msvcrt

                msvcrt.locking(descriptor, msvcrt.LK_NBLCK, 1)
            else:
                import fcntl

                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            return descriptor
        except (BlockingIOError, PermissionError):
            if time.monotonic() >= deadline:
                os.close(descriptor)
                return None
            time.sleep(0.002)
