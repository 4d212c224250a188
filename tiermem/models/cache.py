"""What is made from a model's files once, and kept for the next start."""

import os
import zlib
from collections.abc import Callable
from contextlib import suppress

from tiermem.system import files
from tiermem.text.tokens import cache_home


def cached(name: str, source: bytes, make: Callable[[], bytes]) -> bytes:
    """What `make` gives for this source. A copy that is damaged or missing is made again."""
    path = os.path.join(cache_home(), f"{name}-{zlib.crc32(source):08x}")
    with suppress(OSError), open(path, "rb") as file:
        check, data = file.read(4), file.read()
        if check == _check(data) and data:
            return data
    data = make()
    with suppress(OSError):
        files.make_folder(cache_home())
        with files.replacing(path, durable=False) as copy:
            copy.write(_check(data) + data)
    return data


def _check(data: bytes) -> bytes:
    return zlib.crc32(data).to_bytes(4)
