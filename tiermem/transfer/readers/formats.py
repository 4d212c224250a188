"""Telling a file's format from its content."""

import os
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, BinaryIO

from tiermem.errors import InputError
from tiermem.folder.layout import SUMMARIES
from tiermem.records import Json
from tiermem.text import json_text
from tiermem.transfer.readers import exports, jsonl, markdown, streaming, transcripts
from tiermem.transfer.readers.items import Items

_IN_FOLDERS = (".md", ".markdown", ".txt", ".jsonl", "openclaw-agent.sqlite")
_LARGEST_SHARD = 4 * 2**30
_TIGHTEST = 200  # real exports are packed to a fifth or a tenth
_HEAD = 4096


def is_shard(path: str) -> bool:
    return re.fullmatch(r"(?is)(?:.*[/\\])?conversations(?:-\d+)?\.json", path) is not None


def expand(path: str) -> list[str]:
    """The files to read: the path itself, an unpacked export's shards, or a folder's documents."""
    if os.path.isfile(path):
        return [path]
    if not os.path.isdir(path):
        cause = "is not a file; save the data to one" if os.path.exists(path) else "does not exist"
        raise InputError(f"{path} {cause}.")
    found = []
    for parent, folders, names in os.walk(path):
        folders[:] = [f for f in folders if not f.startswith((".", "node_modules", SUMMARIES))]
        found += [os.path.join(parent, name) for name in names if not name.startswith(".")]
    chosen = [name for name in found if is_shard(name)]
    chosen = chosen or [name for name in found if name.lower().endswith(_IN_FOLDERS)]
    if not chosen:
        raise InputError(f"{path} holds no export, transcript, Markdown or text file.")
    return sorted(filter(os.path.isfile, chosen))


def read(path: str, file: BinaryIO, tier: str | None) -> Items:
    head = file.read(_HEAD)
    file.seek(0)
    name, extension = os.path.splitext(os.path.basename(path))
    start = head.decode("utf-8-sig", "ignore").lstrip()
    if head.startswith(b"PK\x03\x04"):
        return _zip(file)
    if head.startswith(b"SQLite format 3\0"):
        return transcripts.read_database(path)
    if b"\0" in head or head.startswith(b"%PDF"):
        raise InputError("it is not UTF-8 text, nor any format that can be imported.")
    if re.match(r"\[\s*(\{\s*[\"}]|\]\s*$|(\[\s*){3})", start):
        return exports.read(streaming.entries(file), name)
    if re.match(r"\{\s*\"", start):
        return _objects(file, name)
    if extension.lower() in (".json", ".jsonl", ".ndjson"):
        return jsonl.memories(jsonl.objects(file))  # which names the line that is wrong
    return markdown.read(path, file, tier)


def _objects(file: BinaryIO, name: str) -> Items:
    """JSON Lines of memories or of a transcript, or one document that may span lines."""
    first = None
    with suppress(InputError, StopIteration):
        first = next(jsonl.objects(file))[1]
    file.seek(0)
    if first and transcripts.is_transcript(first):
        return transcripts.read(jsonl.objects(file, growing=True), name)
    if (
        first
        and "content" not in first
        and first.keys() & {*streaming.LISTS, "mapping", "chat_messages"}
    ):
        return exports.read(_unpacked(jsonl.objects(file)), name)
    if first is None and re.match(rb"\W*\{\s*\n", file.read(_HEAD)):
        return exports.read(streaming.entries(file), name)
    file.seek(0)
    return jsonl.memories(jsonl.objects(file))


def _unpacked(lines: Iterator[tuple[str, Json]]) -> Iterator[tuple[str, Any]]:
    """Each line, or the entries in its list."""
    for where, line in lines:
        lists = [line[key] for key in streaming.LISTS if isinstance(line.get(key), list)]
        for entry in lists[0] if lists else [line]:
            yield where, entry


def _zip(file: BinaryIO) -> Items:
    try:
        with zipfile.ZipFile(file) as archive:
            shards = [i for i in archive.infolist() if is_shard(i.filename)]
            if not shards:
                raise InputError("this zip holds no conversations.json.")
            size = sum(shard.file_size for shard in shards)
            if size > _LARGEST_SHARD:
                raise InputError("it unpacks to more than the limit of 4 GB.")
            if size > max(json_text.LARGEST, _TIGHTEST * sum(s.compress_size for s in shards)):
                raise InputError(
                    f"it unpacks to more than the limit of {_TIGHTEST} times its size."
                )
            for shard in sorted(shards, key=lambda info: info.filename):
                with archive.open(shard) as member:
                    yield from exports.read(streaming.entries(member), shard.filename)
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError, OSError) as error:
        raise InputError(f"this zip cannot be read ({error}).") from None
