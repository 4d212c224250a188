"""Which memory folder a call uses."""

import os
import re
from contextlib import suppress

from tiermem.errors import InputError
from tiermem.folder.layout import (
    CONFIG,
    DATABASE,
    HAS_DATABASE,
    WINDOW,
    Folder,
    data_home,
    is_foreign_database,
)
from tiermem.records import Notify
from tiermem.system import files


def locate(given: str | os.PathLike[str] | None, notify: Notify = lambda _: None) -> Folder:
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
    return Folder(os.path.join(data_home(), "memory"))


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
            return Folder(os.path.join(data_home() if hosted else workspace, "memory"))
        skill = os.path.dirname(skill)
    return Folder(os.path.join(here, "memory"))


def named(given: str | os.PathLike[str] | None) -> Folder | None:
    if given is not None and not os.fspath(given):
        raise InputError("The memory folder's name is empty. Give --dir a path.")
    path = given or os.environ.get("MEMORY_MANAGER_DIR")
    if not path and (workspace := os.environ.get("WORKSPACE_DIR")):
        path = os.path.join(workspace, "memory")
    return Folder(os.path.abspath(os.path.expanduser(path))) if path else None


def is_store(path: str) -> bool:
    folder = Folder(path)
    if os.path.exists(folder.runtime(HAS_DATABASE)) or os.path.exists(folder.file(WINDOW)):
        return True
    if os.path.exists(database := folder.file(DATABASE)):
        return os.path.isdir(folder.runtime("")) or not is_foreign_database(database)
    with suppress(OSError, UnicodeError):
        return re.search(r"(?m)^memory:", files.read_text(os.path.join(path, CONFIG))) is not None
    return False
