"""The resident worker's entry: python -m tiermem.worker FOLDER [LOCK_FD SOCKET_FD]."""

import gc
import json
import os
import socket
import sys

from tiermem.folder.config import Config
from tiermem.folder.layout import Folder
from tiermem.models import pieces
from tiermem.system.threads import Task


def _listen_on_loopback(folder: Folder) -> tuple[int, socket.socket, tuple[str, str]]:
    from tiermem.system import files
    from tiermem.worker import loopback, process

    try:
        if (lock := files.lock(folder.runtime(process.LOCK), wait=2)) is None:
            sys.exit()  # another has it
        listener = socket.create_server(("127.0.0.1", 0), backlog=128)
        about = {"pid": os.getpid()} | json.loads(os.environ.pop(process.ABOUT))
        return lock, listener, loopback.write_card(folder, listener.getsockname()[1], about)
    finally:
        files.remove(folder.runtime(process.STARTING))


def main() -> None:
    path, tokens = sys.argv[1], None
    if sys.argv[2:]:
        lock, listener = int(sys.argv[2]), socket.socket(fileno=int(sys.argv[3]))
        os.set_inheritable(lock, False)
        listener.set_inheritable(False)
    else:
        lock, listener, tokens = _listen_on_loopback(Folder(path))
    for name in ("TIKTOKEN_CACHE_DIR", "HF_HOME", "HF_HUB_CACHE"):
        if os.environ.get(name):
            os.environ[name] = os.path.abspath(os.path.expanduser(os.environ[name]))
    os.chdir("/")  # keeps no folder in use, and ChromaDB away from a stray .env
    os.umask(0o077)
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    sys.setswitchinterval(0.001)  # a search takes many short turns beside background work
    gc.set_threshold(50_000)  # a search makes many objects, and hardly any cycles
    # The slowest start-up step does not hold the GIL, so run it in parallel with the imports.
    Task(lambda: pieces.preload(Config(Folder(path, chosen=False))))

    from tiermem.manager import MemoryManager
    from tiermem.worker.server import Server

    Server(path, lock, listener, MemoryManager, tokens).run()
    os._exit(0)  # a node or an endpoint may be hanging on another thread


if __name__ == "__main__":
    main()
