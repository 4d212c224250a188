"""When each host last called, and its last failure. Plain files: the store may be what failed."""

import json
import time

from tiermem.folder.layout import Folder
from tiermem.records import DAY, HOSTS, Json
from tiermem.system import files
from tiermem.text import times


def path(folder: Folder, host: str) -> str:
    return folder.runtime(f"host-{host}.json")


def read_all(folder: Folder) -> dict[str, Json]:
    shape = {"last_call": str | None, "error": str, "error_at": str, "masked_at": str}
    found = {host: files.read_state(path(folder, host), **shape) for host in HOSTS}
    return {
        host: call
        for host, call in found.items()
        if call and ("error" in call) == ("error_at" in call)
    }


def record(folder: Folder, host: str, error: str | None, masked: bool) -> None:
    """A failure is shown for a day, or else the next turn would hide it."""
    now, call = time.time(), read_all(folder).get(host, {})
    if call.get("error_at", "") < times.stamp(now - DAY):
        call = {key: value for key, value in call.items() if not key.startswith("error")}
    call["last_call"] = times.stamp(now)
    if error:
        call |= {"error": error, "error_at": call["last_call"]}
    if masked:
        call["masked_at"] = call["last_call"]
    folder.prepare()
    files.write_text(path(folder, host), json.dumps(call), durable=False)
