"""The resident worker's entry: python -m tiermem.worker FOLDER LOCK_FD SOCKET_FD."""

import gc
import os
import socket
import sys

from tiermem.folder.config import Config
from tiermem.folder.layout import Folder
from tiermem.models import pieces
from tiermem.system.threads import Task


def main() -> None:
    path, lock, listener = sys.argv[1], int(sys.argv[2]), int(sys.argv[3])
    for descriptor in (lock, listener):
        os.set_inheritable(descriptor, False)
    for name in ("TIKTOKEN_CACHE_DIR", "HF_HOME", "HF_HUB_CACHE"):
        if os.environ.get(name):
            os.environ[name] = os.path.abspath(os.path.expanduser(os.environ[name]))
    os.chdir("/")  # keeps no folder in use, and ChromaDB away from a stray .env
    os.umask(0o077)
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    sys.setswitchinterval(0.001)  # a search takes many short turns beside background work
    gc.set_threshold(50_000)  # a search makes many objects, and hardly any cycles
    # The slowest step of a start needs no interpreter, so it runs beside all the imports.
    Task(lambda: pieces.preload(Config(Folder(path, chosen=False))))

    from tiermem.manager import MemoryManager
    from tiermem.worker.server import Server

    Server(path, lock, socket.socket(fileno=listener), MemoryManager).run()
    os._exit(0)  # a node or an endpoint may be hanging on another thread


if __name__ == "__main__":
    main()
