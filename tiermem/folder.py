"""Which memory folder a call uses, what is in it, and whether its settings are trusted."""

import os
import re
from contextlib import suppress
from typing import NamedTuple

from tiermem import files
from tiermem.errors import InputError
from tiermem.records import Notify, derived_id

DATABASE = "memory.db"
WINDOW = "sliding-window.json"
SUMMARIES = "summaries"
VECTOR_STORE = "vector-store"
INDEX_STATE = os.path.join(VECTOR_STORE, "tiermem.json")
CONFIG = "config.yaml"
TOPOLOGY = "topology.yaml"
INBOX = "inbox"
RUNTIME = ".runtime"
CONVERTING = "converting.db"  # in RUNTIME, while `encrypt` or `decrypt` runs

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

    def is_ours(self, path: str) -> bool:
        """Whether writing to this path would damage the store or its settings."""
        name = os.path.relpath(os.path.realpath(path), os.path.realpath(self.path))
        return name.startswith(
            (DATABASE, WINDOW, SUMMARIES, VECTOR_STORE, CONFIG, TOPOLOGY, RUNTIME)
        )

    def is_trusted(self) -> bool:
        """Whether its endpoints, key names and plug-in nodes count. It may be a stranger's."""
        return self.chosen or os.path.exists(self._trust_mark())

    def trust(self) -> None:
        files.make_folder(os.path.dirname(self._trust_mark()))
        files.write_text(self._trust_mark(), self.path + "\n")

    def _trust_mark(self) -> str:
        return os.path.join(_data_home(), "trusted", derived_id(os.path.realpath(self.path)))

    def prepare(self) -> None:
        """Create the folder if need be, and keep our files out of git."""
        if os.path.isdir(self.file(RUNTIME)):
            return
        if os.path.exists(self.path) and not os.path.isdir(self.path):
            raise InputError(f"{self.path} is a file. The memory folder must be a folder.")
        files.make_folder(self.path)
        with open(self.file(".gitignore"), "a+b") as file:
            file.seek(0)
            present = file.read()
            missing = [line for line in _IGNORED if line.encode() not in present.split()]
            start = "\n" if present and not present.endswith(b"\n") else ""
            if missing:
                file.write((start + "\n".join(missing) + "\n").encode())
        files.make_folder(self.file(RUNTIME))

    def remove_drafts(self) -> None:
        """Views that a killed writer never moved into place. Call it under the write lock."""
        for name in os.listdir(self.file(RUNTIME)):
            if name.startswith("draft-"):
                files.remove(self.runtime(name))

    def leftovers(self) -> list[str]:
        """Backups and set-aside files. They may hold text, and are never rewritten."""
        found = [
            self.file(name)
            for name in os.listdir(self.path)
            if name.startswith((f"{VECTOR_STORE}.backup", f"{WINDOW}.damaged", f"{DATABASE}."))
        ]
        for parent, _, names in os.walk(self.file(SUMMARIES)):
            found += [os.path.join(parent, name) for name in names if ".damaged" in name]
        for parent, _, names in os.walk(self.file(INBOX)):
            found += [os.path.join(parent, name) for name in names]
        return sorted(found)


def locate(given: str | os.PathLike[str] | None, notify: Notify) -> Folder:
    if chosen := named(given):
        return chosen
    parent = os.getcwd()
    while True:
        if is_store(os.path.join(parent, "memory")):
            return Folder(os.path.join(parent, "memory"), chosen=False)
        if parent == os.path.dirname(parent):
            break
        parent = os.path.dirname(parent)
    if not os.path.isdir(personal().path):
        notify(f"Memories go to {personal().path}. Run `init` in a project to give it its own.")
    return personal()


def personal() -> Folder:
    return Folder(os.path.join(_data_home(), "memory"))


def locate_new(given: str | os.PathLike[str] | None) -> Folder:
    """Where `init` puts a folder. Never inside a skill, which an update would wipe."""
    if chosen := named(given):
        return chosen
    here = skill = os.getcwd()
    while skill != os.path.dirname(skill):
        workspace, skills = os.path.split(os.path.dirname(skill))
        if skills == "skills" and (skill == here or os.path.exists(f"{skill}/SKILL.md")):
            # ~/.claude/skills and its like belong to a host, not to a workspace.
            hosted = os.path.basename(workspace).startswith(".")
            return Folder(os.path.join(_data_home() if hosted else workspace, "memory"))
        skill = os.path.dirname(skill)
    return Folder(os.path.join(here, "memory"))


def named(given: str | os.PathLike[str] | None) -> Folder | None:
    if given == "":
        raise InputError("The memory folder's name is empty. Give --dir a path.")
    path = given or os.environ.get("MEMORY_MANAGER_DIR")
    if not path and (workspace := os.environ.get("WORKSPACE_DIR")):
        path = os.path.join(workspace, "memory")
    return Folder(os.path.abspath(os.path.expanduser(path))) if path else None


def is_store(path: str) -> bool:
    if any(os.path.exists(os.path.join(path, name)) for name in (DATABASE, WINDOW)):
        return True
    with suppress(OSError, UnicodeError):
        return re.search(r"(?m)^memory:", files.read_text(os.path.join(path, CONFIG))) is not None
    return False


def project_name(cwd: str) -> str:
    """The repository's name, and a hash that keeps two of one name apart."""
    root = parent = os.path.realpath(cwd)
    while parent not in (os.path.dirname(parent), os.path.expanduser("~")):
        if os.path.exists(os.path.join(parent, ".git")):
            root = parent
            break
        parent = os.path.dirname(parent)
    name = re.sub(r"[^\w.-]", "_", os.path.basename(root)[:60])
    return f"{name}-{derived_id(root)[:4]}"


def _data_home() -> str:
    # Not platformdirs: importing it takes longer than the rest of an `add`.
    home = os.environ.get("XDG_DATA_HOME") or os.path.expanduser("~/.local/share")
    return os.path.join(home, "memory-manager")
