"""The worker's socket on a system without Unix sockets, such as Windows.

Any user can connect to a port on loopback, or listen on one that a worker has left. So each side
first shows the other a token, from a card in the user's own data folder.
"""

import json
import os
import socket
from contextlib import suppress
from typing import Any

from tiermem.folder.layout import Folder, data_home
from tiermem.records import derived_id
from tiermem.system import files

_TOKEN = 32  # characters


def is_needed() -> bool:
    return not hasattr(socket, "AF_UNIX")


def card_path(folder: Folder) -> str:
    return os.path.join(data_home(), "workers", derived_id(os.path.realpath(folder.path)))


def write_card(folder: Folder, port: int, about: dict[str, Any]) -> tuple[str, str]:
    """Returns the caller's token and the worker's."""
    tokens = os.urandom(_TOKEN // 2).hex(), os.urandom(_TOKEN // 2).hex()
    files.make_folder(os.path.dirname(card_path(folder)))
    files.write_text(card_path(folder), json.dumps(about | {"port": port, "tokens": tokens}))
    return tokens


def connect(folder: Folder) -> tuple[socket.socket, dict[str, Any]] | None:
    """The socket and what the card says of the worker, if it is the worker that listens there."""
    shape = {"port": int, "tokens": list, "pid": int, "package": str, "code": int, "database": str}
    if (card := files.read_state(card_path(folder), **shape)).keys() != shape.keys():
        return None
    link = socket.socket()
    with suppress(OSError, ValueError, OverflowError):
        callers, workers = card.pop("tokens")
        link.settimeout(0.2)  # Windows takes two seconds to refuse a connection
        link.connect(("127.0.0.1", card.pop("port")))
        link.settimeout(2)
        link.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        link.sendall(callers.encode())
        if _read_token(link) == workers.encode():
            return link, card
    link.close()
    return None


def admits(link: socket.socket, tokens: tuple[str, str]) -> bool:
    """The worker's side of the exchange."""
    from hmac import compare_digest

    link.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    if is_caller := compare_digest(_read_token(link), tokens[0].encode()):
        link.sendall(tokens[1].encode())
    return is_caller


def _read_token(link: socket.socket) -> bytes:
    token = b""
    while len(token) < _TOKEN and (data := link.recv(_TOKEN - len(token))):
        token += data
    return token
