"""Telling a file's format from its content."""

import io
import os
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from itertools import chain, islice
from typing import Any, BinaryIO

from tiermem.errors import InputError
from tiermem.records import Json
from tiermem.text import json_text
from tiermem.transfer.readers import exports, jsonl, markdown, streaming, transcripts
from tiermem.transfer.readers.items import Items

_LARGEST_SHARD = 4 * 2**30
_TIGHTEST = 200  # real exports are packed to a fifth or a tenth
_ZSTANDARD = b"\x28\xb5\x2f\xfd"
HEAD = 4096


def is_shard(path: str) -> bool:
    """Whether it is a part of ChatGPT's or Claude's export."""
    name = r"(?is)(?:.*[/\\])?(?:conversations|memories)(?:-\d+)?\.(?:json|zip)"
    return re.fullmatch(name, path) is not None


def first_object(file: BinaryIO) -> Json | None:
    """The first object of a JSON Lines file, or None. The file is left at its start.

    In a host's transcript, damaged lines before it are skipped.
    """
    first = None
    with suppress(InputError, StopIteration):
        first = next(jsonl.objects(file))[1]
    file.seek(0)
    if first is None:
        with suppress(InputError):
            lines = (line for _, line in islice(jsonl.objects(file, is_hosts=True), 3))
            first = next(filter(transcripts.host_of, lines), None)
        file.seek(0)
    return first


def is_geminis_document(head: bytes) -> bool:
    return re.match(rb'\W{0,9}\{[ \t]*+[\r\n]\s*+"sessionId"[^{]*"projectHash"', head) is not None


def is_export(first: Json) -> bool:
    return "content" not in first and bool(first.keys() & {*streaming.LISTS, *exports.MARKS})


def read(path: str, file: BinaryIO, tier: str | None) -> Items:
    head = file.read(HEAD)
    file.seek(0)
    name, extension = os.path.splitext(os.path.basename(path))
    start = head.decode("utf-8-sig", "ignore").lstrip()
    if head.startswith(b"PK\x03\x04"):
        return _zip(file)
    if head.startswith(_ZSTANDARD):
        return _compressed(file, path)
    if extension.lower() == ".jsonl" and transcripts.host_of(first_object(file) or {}):
        return _objects(file, path, name, head)
    if head.startswith(b"SQLite format 3\0"):
        return transcripts.read_database(path)
    if b"\0" in head or head.startswith(b"%PDF"):
        raise InputError("it is not UTF-8 text, nor any format that can be imported.")
    if re.match(r"\[\s*(\{\s*[\"}]|\]\s*$|(\[\s*){3})", start):
        return exports.read(streaming.entries(file), name)
    if re.match(r"\{\s*\"", start):
        return _objects(file, path, name, head)
    if extension.lower() in (".json", ".jsonl", ".ndjson"):
        return jsonl.memories(jsonl.objects(file))  # which names the line that is wrong
    return markdown.read(path, file, tier)


def _objects(file: BinaryIO, path: str, name: str, head: bytes) -> Items:
    """JSON Lines of memories or of a transcript, or one document that may span lines."""
    first = first_object(file)
    if first and (host := transcripts.host_of(first)):
        return transcripts.read(host, jsonl.objects(file, is_hosts=True), path)
    if first and is_export(first):
        return exports.read(_unpacked(jsonl.objects(file)), name)
    if is_geminis_document(head):
        return transcripts.read("gemini", streaming.entries(file, lists=()), path)
    if first is None and re.match(rb"\W*\{\s*[\r\n]", head):
        return exports.read(streaming.entries(file), name)
    return jsonl.memories(jsonl.objects(file))


def _compressed(file: BinaryIO, path: str) -> Items:
    """Codex packs its older transcripts."""
    import zstandard

    unpacking = zstandard.ZstdDecompressor()
    options = {"closefd": False, "read_across_frames": True}
    most = min(_LARGEST_SHARD, max(json_text.LARGEST, _TIGHTEST * os.fstat(file.fileno()).st_size))
    try:
        with unpacking.stream_reader(file, **options) as reader:
            while reader.read(2**20):
                if reader.tell() > most:
                    raise InputError(f"it unpacks to more than the limit of {most >> 20:,} MB.")
        file.seek(0)
        lines = jsonl.objects(
            io.BufferedReader(unpacking.stream_reader(file, **options)), is_hosts=True
        )
        first = list(islice(lines, 3))
        if not (host := next(filter(None, (transcripts.host_of(line) for _, line in first)), None)):
            raise InputError("it holds no coding agent's transcript. Unpack it first.")
        yield from transcripts.read(host, chain(first, lines), path.removesuffix(".zst"))
    except zstandard.ZstdError:
        raise InputError("it cannot be unpacked.") from None


def _unpacked(lines: Iterator[tuple[str, Json]]) -> Iterator[tuple[str, Any]]:
    """Each line, or the entries in its list."""
    for where, line in lines:
        lists = [line[key] for key in streaming.LISTS if isinstance(line.get(key), list)]
        for entry in lists[0] if lists else [line]:
            yield where, entry


def _zip(file: BinaryIO) -> Items:
    """ChatGPT's privacy portal sends the export as a zip inside a zip."""
    packed = os.fstat(file.fileno()).st_size
    try:
        with zipfile.ZipFile(file) as archive, ExitStack() as opened:
            shards = _shards(archive)
            inner = [i for i in archive.infolist() if i.filename.lower().endswith(".zip")]
            _check_size([] if shards else inner, packed)
            for info in [] if shards else sorted(inner, key=lambda info: info.filename):
                member = opened.enter_context(archive.open(info))
                shards += _shards(opened.enter_context(zipfile.ZipFile(member)))
            if not shards:
                raise InputError("this zip holds no conversations.json.")
            _check_size([info for _, info in shards], packed)
            for holder, shard in shards:
                with holder.open(shard) as member:
                    yield from exports.read(streaming.entries(member), shard.filename)
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError, OSError) as error:
        raise InputError(f"this zip cannot be read ({error}).") from None


def _shards(archive: zipfile.ZipFile) -> list[tuple[zipfile.ZipFile, zipfile.ZipInfo]]:
    found = [
        i
        for i in archive.infolist()
        if is_shard(i.filename) and i.filename.lower().endswith(".json")
    ]
    return [(archive, info) for info in sorted(found, key=lambda info: info.filename)]


def _check_size(members: list[zipfile.ZipInfo], packed: int) -> None:
    size = sum(member.file_size for member in members)
    if size > _LARGEST_SHARD:
        raise InputError("it unpacks to more than the limit of 4 GB.")
    packed = min(packed, sum(member.compress_size for member in members))
    if size > max(json_text.LARGEST, _TIGHTEST * packed):
        raise InputError(f"it unpacks to more than the limit of {_TIGHTEST} times its size.")
