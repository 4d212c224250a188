"""When each host last called, and its last failure. Plain files: the store may be what failed."""

import json
import time

from tiermem.folder.layout import Folder
from tiermem.records import DAY, HOSTS, Json
from tiermem.system import files


def path(folder: Folder, host: str) -> str:
    return folder.runtime(f"host-{host}.json")


def _read(folder: Folder, host: str) -> Json:
    """Its times are seconds since the epoch, which spares a hook loading `datetime`."""
    shape = {"last_call": float | None, "error": str, "error_at": float, "masked_at": float}
    call = files.read_state(path(folder, host), **shape)
    return call if ("error" in call) == ("error_at" in call) else {}


def read_all(folder: Folder) -> dict[str, Json]:
    from tiermem.text.times import stamp

    return {
        host: {key: stamp(value) if type(value) is float else value for key, value in call.items()}
        for host in HOSTS
        if (call := _read(folder, host))
    }


def record(folder: Folder, host: str, error: str | None, masked: bool) -> None:
    """Record a hook call. An error is kept for a day, so that the next turn does not hide it."""
    now, call = time.time(), _read(folder, host)
    if call.get("error_at", 0) < now - DAY:
        call = {key: value for key, value in call.items() if not key.startswith("error")}
    call["last_call"] = now
    if error:
        call |= {"error": error, "error_at": now}
    if masked:
        call["masked_at"] = now
    folder.prepare()
    files.write_text(path(folder, host), json.dumps(call), durable=False)
