"""What is in a memory folder, which of it is ours, and whether its settings are trusted."""

import os
from contextlib import suppress
from typing import NamedTuple

from tiermem.errors import InputError, StoreError
from tiermem.records import DEFAULT, derived_id
from tiermem.system import files

DATABASE = "memory.db"
WINDOW = "sliding-window.json"
SUMMARIES = "summaries"
VECTOR_STORE = "vector-store"
INDEX_MARK = "tiermem.json"  # in a vector store that is ours
CONFIG = "config.yaml"
TOPOLOGY = "topology.yaml"
INBOX = "inbox"
RUNTIME = ".runtime"
CONVERTING = "converting.db"  # in RUNTIME, while `encrypt` or `decrypt` runs
HAS_DATABASE = "has-database"  # in RUNTIME, once there is one
_FOREIGN_INBOX = "foreign-inbox"  # in RUNTIME
PROJECTS = "projects.json"  # in RUNTIME: what is known of the names of projects
WITHHELD = "withheld"  # in RUNTIME: what each session has kept private or forgotten
WAITING_TURNS = "waiting-turns"  # in RUNTIME: what hooks could not store in time

# An agent host may keep its notes in the same folder, so ours are named one by one.
_IGNORED = (
    f"/{DATABASE}*",
    f"/{WINDOW}*",
    f"/{SUMMARIES}/",
    f"/{VECTOR_STORE}*/",
    f"/{CONFIG}*",
    f"/{INBOX}/",
    f"/{RUNTIME}/",
)


class Folder(NamedTuple):
    path: str
    chosen: bool = True  # False: merely found above the working directory

    def file(self, *names: str) -> str:
        return os.path.join(self.path, *names)

    def runtime(self, name: str) -> str:
        return os.path.join(self.path, RUNTIME, name)

    def is_reserved_path(self, path: str) -> bool:
        """Whether writing to this path would damage the store or its settings."""
        inside = os.path.realpath(self.path).casefold() + os.sep  # a disk may ignore case
        names = (DATABASE, WINDOW, SUMMARIES, VECTOR_STORE, CONFIG, TOPOLOGY, RUNTIME)
        return os.path.realpath(path).casefold().startswith(tuple(inside + n for n in names))

    def make(self, path: str) -> None:
        """Create a folder inside this one. If this one has been moved away, that fails."""
        if not os.path.isdir(path):
            if len(os.path.dirname(path)) > len(self.path):
                self.make(os.path.dirname(path))
            with suppress(FileExistsError):
                os.mkdir(path, 0o700)

    def index_path(self) -> str:
        """Where our ChromaDB files belong: vector-store, unless another program has that."""
        usual = self.file(VECTOR_STORE)
        if os.path.exists(os.path.join(usual, INDEX_MARK)) or not os.path.lexists(usual):
            return usual
        is_empty = os.path.isdir(usual) and not os.listdir(usual)
        return usual if is_empty else self.runtime(VECTOR_STORE)

    def has_unmarked_index(self) -> bool:
        """Whether vector-store holds the earlier script's ChromaDB, or another program's."""
        has_database = os.path.exists(self.file(VECTOR_STORE, "chroma.sqlite3"))
        return has_database and not os.path.exists(self.file(VECTOR_STORE, INDEX_MARK))

    def require_database(self) -> None:
        """Refuse to take a lost database for a new one, which would wipe what is left of it."""
        path = self.file(DATABASE)
        if os.path.isfile(path) and os.path.getsize(path):
            return
        marks = (self.runtime(HAS_DATABASE), self.file(VECTOR_STORE, INDEX_MARK))
        if any(map(os.path.exists, marks)) or b'"hash": "' in files.read_start(self.file(WINDOW)):
            raise StoreError(
                f"{path} is missing or empty, though this folder has been in use. Nothing was "
                "changed. To restore, copy a backup into an empty folder as memory.db. To rescue "
                "the text that the other files hold, run `salvage FILE`. To start anew, move "
                f"{self.path} away."
            )

    def is_read_only(self) -> bool:
        """As a snapshot or a copy on another disk may be."""
        database = self.file(DATABASE)
        is_writable = os.access(self.path, os.W_OK) and os.access(database, os.W_OK)
        return not is_writable and os.path.exists(database)

    def is_trusted(self) -> bool:
        """Whether its endpoints, key names and plug-in nodes count. It may be a stranger's."""
        return self.chosen or os.path.exists(self._trust_mark())

    def trust(self) -> None:
        files.make_folder(os.path.dirname(self._trust_mark()))
        files.write_text(self._trust_mark(), self.path + "\n")

    def _trust_mark(self) -> str:
        return os.path.join(data_home(), "trusted", derived_id(os.path.realpath(self.path)))

    def prepare(self) -> None:
        """Create the folder if need be, and keep our files out of git."""
        if os.path.isdir(self.file(RUNTIME)) or self.is_read_only():
            return
        if os.path.exists(self.path) and not os.path.isdir(self.path):
            raise InputError(f"{self.path} is a file. The memory folder must be a folder.")
        if is_foreign_database(self.file(DATABASE)):
            raise foreign_database(self.file(DATABASE))
        files.make_folder(self.path)
        with open(self.file(".gitignore"), "a+b") as file:
            file.seek(0)
            present = file.read()
            missing = [line for line in _IGNORED if line.encode() not in present.split()]
            start = "\n" if present and not present.endswith(b"\n") else ""
            if missing:
                file.write((start + "\n".join(missing) + "\n").encode())
        files.make_folder(self.file(RUNTIME))
        inbox = os.listdir(self.file(INBOX)) if os.path.isdir(self.file(INBOX)) else []
        if inbox and "taken" not in inbox:
            files.create(self.runtime(_FOREIGN_INBOX)).close()

    def has_inbox(self) -> bool:
        """Whether the folder has an inbox of ours.

        An inbox that held files before the folder's first use belongs to someone else.
        """
        return os.path.isdir(self.file(INBOX)) and not os.path.exists(self.runtime(_FOREIGN_INBOX))

    def remove_drafts(self) -> None:
        """Views that a killed writer never moved into place. Call it under the write lock."""
        for name in os.listdir(self.file(RUNTIME)):
            if name.startswith("draft-"):
                files.remove(self.runtime(name))

    def leftovers(self, user: str) -> list[str]:
        """Backups and set-aside files. They may hold text, and are never rewritten.

        Their names tell of the folder's owner, so no other user is given them.
        """
        if user != DEFAULT:
            return []
        found = [
            self.file(name)
            for name in os.listdir(self.path)
            if name.startswith((f"{VECTOR_STORE}.backup", f"{WINDOW}.", f"{DATABASE}."))
        ]
        for parent, _, names in os.walk(self.file(SUMMARIES)):
            found += [os.path.join(parent, name) for name in names if ".json." in name]
        for parent, _, names in os.walk(self.file(INBOX)) if self.has_inbox() else ():
            found += [os.path.join(parent, name) for name in names]
        return sorted(found)


def is_foreign_database(path: str) -> bool:
    """Whether the file is another program's SQLite database: it lacks a table unique to ours.

    Never call it on a database that this process may have open.
    """
    start = files.read_start(path)
    has_tables = start.startswith(b"SQLite format 3") and b"CREATE " in start.upper()
    return has_tables and b"CREATE TABLE document_sources" not in start


def foreign_database(path: str) -> StoreError:
    return StoreError(
        f"{path} is another program's database, and was left as it is. Give --dir another folder."
    )


def data_home() -> str:
    # Not platformdirs: importing it takes longer than the rest of an `add`.
    home = os.environ.get("XDG_DATA_HOME") or os.path.expanduser("~/.local/share")
    return os.path.join(home, "memory-manager")
