"""The ChromaDB collection `memory`, kept as a copy of the stored vectors, except messages'.

ChromaDB crashes on some damaged files and silently misses rows on others. So a folder is opened
only if its files are exactly as we left them on a clean close, and is otherwise thrown away.
"""

import json
import os
import shutil
import threading
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

from tiermem.errors import UnavailableError
from tiermem.folder.layout import INDEX_MARK, VECTOR_STORE, Folder
from tiermem.models.vectors import Vectors, from_blobs
from tiermem.records import Json
from tiermem.store.foreign import is_chroma_file
from tiermem.store.tables import Store
from tiermem.store.vectors import OF_FACT, StoredVector
from tiermem.system import files
from tiermem.system.threads import IMPORTING
from tiermem.text.parts import text_parts

_CHECKED = 16  # vectors that must find themselves when a folder is opened


def discard(folder: Folder) -> None:
    """Remove our index, and no file of someone else's. The mark goes last."""
    for path in (folder.file(VECTOR_STORE), folder.runtime(VECTOR_STORE)):
        if os.path.exists(mark := os.path.join(path, INDEX_MARK)):
            files.write_text(mark, "")
            for entry in os.scandir(path):
                if is_chroma_file(entry.name):
                    (shutil.rmtree if entry.is_dir(follow_symlinks=False) else os.unlink)(
                        entry.path
                    )
            os.unlink(mark)
            with suppress(OSError):
                os.rmdir(path)


def _state(path: str) -> Json:
    shape = {"stamp": str, "last": int, "digest": int, "count": int, "files": dict}
    state = files.read_state(os.path.join(path, INDEX_MARK), **shape)
    return state if state.keys() == shape.keys() else {}


def is_behind(folder: Folder, store: Store, stamp: str) -> bool:
    """Whether the index lacks any stored vector, checked without loading ChromaDB.

    An index with an outdated stamp may hold erased text, so it is first deleted from disk.
    """
    state = _state(folder.index_path())
    if state.get("stamp") != stamp:
        discard(folder)
        state = {"last": 0}
    return bool(store.vectors.after(state["last"], 1, messages=False))


class ChromaIndex:
    """Needs the folder's worker lock: ChromaDB loses rows when two processes share a folder."""

    def __init__(self, folder: Folder, store: Store, stamp: str) -> None:
        self._stamp = stamp
        self._path = folder.index_path()
        self._lock = threading.Lock()
        self._client: Any = None
        self.last = self._last_digest = self._count = self._asked_at = 0
        if not self._reopen(store):
            self._close_client()
            discard(folder)
            self._path = folder.index_path()
            folder.make(self._path)
            self.last = self._count = self._asked_at = 0
            self._open()

    @property
    def _mark(self) -> str:
        return os.path.join(self._path, INDEX_MARK)

    def _open(self) -> None:
        files.write_text(self._mark, "")  # empty while open, so a crash invalidates the index
        self._signature: dict[str, str] | None = None
        with IMPORTING:
            import sqlite3

            if sqlite3.sqlite_version_info < (3, 35):
                raise UnavailableError(
                    f"ChromaDB needs SQLite 3.35 or later, and this Python has "
                    f"{sqlite3.sqlite_version}. Use a newer one, or set long_term.backend to exact"
                )
            import chromadb
        if not os.path.exists(self._mark):  # ChromaDB would create a folder that has been moved
            raise UnavailableError(f"{self._path} has been moved or removed")
        with IMPORTING, self._using():
            settings = chromadb.config.Settings(
                _env_file=None,  # type: ignore[call-arg]
                anonymized_telemetry=False,
                chroma_api_impl="chromadb.api.rust.RustBindingsAPI",
            )
            self._client = chromadb.PersistentClient(self._path, settings)
            self._collection = self._client.get_or_create_collection(
                "memory", embedding_function=None, configuration={"hnsw": {"space": "cosine"}}
            )

    def _reopen(self, store: Store) -> bool:
        state = _state(self._path)
        if not state or (state["stamp"], state["files"]) != (self._stamp, self._files()):
            return False
        self.last, self._last_digest, self._count = state["last"], state["digest"], state["count"]
        # A restored backup may have given the same ids to other vectors.
        newest = store.vectors.after(self.last - 1, 1)
        if not newest or (
            newest[0].id == self.last and zlib.crc32(newest[0].vector) != self._last_digest
        ):
            return False
        starts = range(0, self.last, self.last // _CHECKED + 1)
        rows = (row for id in starts for row in store.vectors.after(id, 1, messages=False))
        sample = [from_blobs([row.vector])[0] for row in rows if row.id <= self.last]
        try:
            self._open()
            found = sum(self.nearest(store, vector, 1)[0][0] > 0.999 for vector in sample)
            return bool(self._collection.count() == self._count and found >= len(sample) * 0.75)
        except (OSError, IndexError, UnavailableError):
            return False

    def _files(self) -> dict[str, str]:
        return {
            os.path.join(parent, name): files.signature(os.path.join(parent, name))
            for parent, _, names in os.walk(self._path)
            for name in names
            if is_chroma_file(name) or is_chroma_file(os.path.basename(parent))
        }

    def is_intact(self) -> bool:
        with self._lock:
            marked = os.path.exists(self._mark)
            return marked and self._signature == self._files()

    @contextmanager
    def _using(self, may_write: bool = True) -> Iterator[None]:
        with self._lock:
            if self._signature not in (None, self._files()):
                raise UnavailableError(f"{self._path} was changed from outside")
            try:
                yield
            except BaseException as error:  # a panic in its Rust core is no Exception
                self._signature = {}
                if isinstance(error, KeyboardInterrupt | SystemExit):
                    raise
                raise UnavailableError(f"ChromaDB failed: {type(error).__name__}") from error
            if may_write and self._signature != self._files():
                self._blank_unused()
                self._signature = self._files()

    def _blank_unused(self) -> None:
        """Zero the room that HNSW reserves on disk, until its first real write fills it.

        It writes that room straight from uninitialised memory, which may hold forgotten text.
        """
        for parent, _, names in os.walk(self._path):
            if "index_metadata.pickle" not in names:
                for name in {"data_level0.bin", "length.bin"}.intersection(names):
                    with open(path := os.path.join(parent, name), "r+b") as file:
                        file.write(bytes(os.path.getsize(path)))

    def add(self, store: Store, rows: Sequence[StoredVector]) -> None:
        seqs = {row.memory for row in rows if row.sort == OF_FACT}
        memories = {memory.seq: memory for memory in store.memories.by_seqs(list(seqs))}
        texts = {seq: text_parts(memory.content) for seq, memory in memories.items()}
        kept = [row for row in rows if row.memory in memories]
        if kept:
            with self._using():
                self._collection.upsert(
                    ids=[f"{row.memory}:{row.part}" for row in kept],
                    embeddings=from_blobs([row.vector for row in kept]),
                    documents=[texts[row.memory][row.part] for row in kept],
                    metadatas=[
                        {
                            "timestamp": memory.timestamp,
                            "tags": ",".join(memory.tags),
                            "source": memory.source or "",
                        }
                        for memory in (memories[row.memory] for row in kept)
                    ],
                )
                self._count = self._collection.count()
        self.last, self._last_digest = rows[-1].id, zlib.crc32(rows[-1].vector)

    def nearest(self, store: Store, vector: Vectors, count: int) -> list[tuple[float, int]]:
        if not self._count:
            return []
        # The first query after a change may write too, as ChromaDB loads its index lazily.
        with self._using(may_write=self._asked_at != self.last):
            found = self._collection.query([vector], n_results=count, include=["distances"])
            self._asked_at = self.last
        pairs = zip(found["distances"][0], found["ids"][0], strict=True)
        return [(1 - distance, int(id.partition(":")[0])) for distance, id in pairs]

    def _close_client(self) -> None:
        if self._client is not None:
            self._client.close()
            self._client = None

    def close(self) -> None:
        intact = self.is_intact()
        with self._lock:
            self._close_client()
            self._signature = {}
        if intact:
            self._blank_unused()
            for path in self._files():
                os.chmod(path, 0o600)
            state = {"stamp": self._stamp, "last": self.last, "digest": self._last_digest}
            state |= {"count": self._count, "files": self._files()}
            files.write_text(self._mark, json.dumps(state))
