"""When each host last called, and its last failure. Plain files: the store may be what failed."""

import json
import time
from contextlib import suppress

from tiermem import files
from tiermem.folder import Folder
from tiermem.records import DAY, HOSTS, Json
from tiermem.text import times


def path(folder: Folder, host: str) -> str:
    return folder.runtime(f"host-{host}.json")


def read_all(folder: Folder) -> dict[str, Json]:
    found = {}
    for host in HOSTS:
        with suppress(OSError, ValueError):
            found[host] = json.loads(files.read_text(path(folder, host)))
    return found


def record(folder: Folder, host: str, error: str | None) -> None:
    """A failure is shown for a day, or else the next turn would hide it."""
    now, last = time.time(), read_all(folder).get(host, {})
    call = {"last_call": times.stamp(now)}
    if error:
        call |= {"error": error, "error_at": call["last_call"]}
    elif last.get("error") and now - times.parse(last["error_at"]).timestamp() < DAY:
        call = last | call
    folder.prepare()
    files.write_text(path(folder, host), json.dumps(call))
