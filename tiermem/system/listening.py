"""A port on loopback that stays the same from run to run."""

import json
import socket
from contextlib import suppress

from tiermem.errors import InputError
from tiermem.system import files


def listen(port: int | None, path: str) -> socket.socket:
    """Listen on `port`. If it is None, reuse the port saved at `path` if that is free.

    Port 0 takes any free port.
    """
    if port is None:
        with suppress(OSError, OverflowError, KeyError):
            return socket.create_server(("127.0.0.1", files.read_state(path, port=int)["port"]))
    try:
        listener = socket.create_server(("127.0.0.1", port or 0))
    except (OSError, OverflowError) as error:
        raise InputError(f"Port {port} cannot be used ({error}). Give another.") from None
    if port or not files.read_state(path, port=int):
        with suppress(OSError):
            files.write_text(path, json.dumps({"port": listener.getsockname()[1]}), durable=False)
    return listener
