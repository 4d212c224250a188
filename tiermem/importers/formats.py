"""Telling a file's format from its content."""

import os
from collections.abc import Iterator
from typing import BinaryIO

from tiermem.errors import InputError
from tiermem.importers import jsonl
from tiermem.importers.items import Items


def expand(path: str) -> Iterator[str]:
    if not os.path.isfile(path):
        raise InputError(
            f"{path} is not a file." if os.path.exists(path) else f"{path} does not exist."
        )
    yield path


def read(path: str, file: BinaryIO) -> Items:
    return jsonl.memories(jsonl.objects(file))
