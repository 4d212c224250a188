"""Private files, atomic replacement and locks."""

import os
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import BinaryIO

PACKAGE = os.path.dirname(os.path.abspath(__file__))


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


@contextmanager
def replacing(path: str) -> Iterator[BinaryIO]:
    """Write a file that takes the place of `path` whole, or not at all."""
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
            file.flush()
            os.fsync(file.fileno())
        os.replace(draft, path)
    finally:
        remove(draft)


def write_text(path: str, text: str) -> None:
    with replacing(path) as file:
        file.write(text.encode())


def read_text(path: str) -> str:
    with open(path, encoding="utf-8-sig") as file:
        return file.read()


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
