"""Which files of a folder to read."""

import os
import re

from tiermem.errors import InputError
from tiermem.folder.layout import SUMMARIES
from tiermem.transfer.readers import auto_memory, formats, transcripts

_DOCUMENTS = (
    r"(?i).*(?:\.(?:md|markdown|txt|jsonl|jsonl\.zst)|openclaw-agent\.sqlite"
    r"|[/\\]session-[\w-]+\.json)"
)
_CODING_AGENTS = ("claude-code", "codex", "gemini", "qwen", "copilot")
_NOTHING, _NOTES = "nothing", "notes"


def expand(path: str) -> tuple[list[str], int]:
    """The files to read, and how many others were passed over as they are no conversation."""
    if os.path.isfile(path):
        return [path], 0
    if not os.path.isdir(path):
        cause = "is not a file; save the data to one" if os.path.exists(path) else "does not exist"
        raise InputError(f"{path} {cause}.")
    found = []
    for parent, folders, names in os.walk(path):
        folders[:] = [f for f in folders if not f.startswith((".", "node_modules", SUMMARIES))]
        found += [os.path.join(parent, name) for name in names if not name.startswith(".")]
    found = sorted(filter(os.path.isfile, found))
    shards = [name for name in found if formats.is_shard(name)]
    if any(
        "conversations" in os.path.basename(name).lower() or name.endswith(".zip")
        for name in shards
    ):
        return shards, 0
    kinds = {name: _kind(name) for name in found if re.fullmatch(_DOCUMENTS, name)}
    talk = [name for name, kind in kinds.items() if kind in _CODING_AGENTS]
    others = [name for name, kind in kinds.items() if kind not in (*_CODING_AGENTS, _NOTHING)]
    if talk:  # a coding agent keeps its tools' output in the folders below
        others = [
            name
            for name in others
            if os.path.samefile(os.path.dirname(name), path) or auto_memory.is_one(name)
        ]
    if not talk and not others:
        raise InputError(f"{path} holds no export, transcript, Markdown or text file.")
    considered = {*kinds, *(name for name in found if name.lower().endswith(".json"))}
    return sorted(talk, key=_begun) + others, len(considered) - len(talk) - len(others)


def _kind(path: str) -> str:
    if path.lower().endswith(".zst"):
        return "codex"
    if not path.lower().endswith((".jsonl", ".json")):
        return _NOTES
    with open(path, "rb") as file:
        first = formats.first_object(file)
        if formats.is_geminis_document(file.read(formats.HEAD)):
            return "gemini"
    if first is None:  # reading it will name what is wrong
        return _NOTES if path.lower().endswith(".jsonl") else _NOTHING
    is_ours = "content" in (key.strip().lower() for key in first) and "agentId" not in first
    return transcripts.host_of(first) or (
        _NOTES if is_ours or formats.is_export(first) else _NOTHING
    )


def _begun(path: str) -> tuple[bytes, float]:
    """So that a session is read before its forks, which repeat its turns."""
    with open(path, "rb") as file:
        first = re.search(rb'"timestamp": ?"([^"]{10,40})"', file.read(2**16))
    return first[1] if first else b"", os.path.getmtime(path)
