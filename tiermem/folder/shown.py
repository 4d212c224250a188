"""Which memories the hooks have given a session's agent. The log has ids, and no text."""

import json
import os
from contextlib import suppress
from functools import partial

from tiermem.folder.layout import Folder
from tiermem.records import Json, Scope, derived_id

SESSIONS = "sessions"  # the folder of what hooks keep of each session, for 30 days


def _path(folder: Folder, scope: Scope, session: str) -> str:
    return folder.runtime(os.path.join(SESSIONS, f"{derived_id(*scope, session)}.shown"))


def note(folder: Folder, scope: Scope, session: str, block: Json) -> None:
    """A block has the time `at`, its `occasion`, and the `keys` of its memories by their ids."""
    path = _path(folder, scope, session)
    with suppress(OSError):  # the agent gets the block all the same
        folder.make(os.path.dirname(path))
        with open(path, "a", encoding="utf-8", opener=partial(os.open, mode=0o600)) as file:
            file.write(json.dumps(block) + "\n")


def blocks(folder: Folder, scope: Scope, session: str) -> list[Json]:
    """Oldest first. A brief that a host gets anew on each turn counts once, until it changes."""
    found: list[Json] = []
    with suppress(FileNotFoundError), open(_path(folder, scope, session), "rb") as file:
        for line in file:
            with suppress(ValueError):  # one that a crash has cut short
                found.append(json.loads(line))
    last: Json = {}
    fresh = []
    for block in found:
        if block["occasion"] != "turn" or block["keys"] != last.get("keys"):
            fresh.append(block)
        last = block if block["occasion"] == "turn" else last
    return fresh
