"""Which project a working folder belongs to, through worktrees, renames and moves.

A project's name is its folder's, and a hash of the path where we first saw it. A repository keeps
that in a small file of ours in its .git folder, which moves with it and which worktrees share.
"""

import json
import os
import re
from contextlib import suppress
from typing import NamedTuple

from tiermem.errors import InputError
from tiermem.folder.layout import Folder
from tiermem.records import Json, derived_id
from tiermem.system import files

_MARK = "memory-manager-project"
_RENAMED = "projects.json"  # in a memory folder's RUNTIME: the projects that have another name now
ANY_HASH = "-" + "[0-9a-f]" * 4  # ends a name that stands for all projects called so


class Project(NamedTuple):
    name: str  # what new memories are tagged with
    names: tuple[str, ...]  # all that its memories may be tagged with
    is_repository: bool = False

    @property
    def label(self) -> str:
        return label(self.name)

    @property
    def own_names(self) -> tuple[str, ...]:
        """Without the plain name of a folder, which another folder may have too."""
        is_by_name = any(name.endswith(ANY_HASH) for name in self.names)
        return self.names if is_by_name else self.names[:-1] or self.names


def label(name: str) -> str:
    """A project's name without its hash."""
    return re.sub("-[0-9a-f]{4}$", "", name) or "/"


def _plain(path: str) -> str:
    return re.sub(r"[^\w.-]", "_", os.path.basename(path)[:60])


def _hashed(path: str) -> str:
    return f"{_plain(path)}-{derived_id(path)[:4]}"


def _linked(path: str, lead: str = "") -> str | None:
    """Where one of git's pointer files leads."""
    with suppress(OSError, ValueError):
        target = files.read_text(path).strip().removeprefix(lead).strip()
        return os.path.realpath(os.path.join(os.path.dirname(path), target))
    return None


def at(cwd: str, *, mark: bool = True) -> Project:
    """With `mark`, a repository that has no name yet is given it."""
    try:
        root = start = os.path.realpath(cwd)
    except ValueError:
        raise InputError("The working folder's name is not a path.") from None
    while not os.path.exists(git := os.path.join(root, ".git")):
        root = os.path.dirname(root)
        if root in (os.path.dirname(root), os.path.expanduser("~")):
            return Project(_hashed(start), (_hashed(start), _plain(start)))
    if root == os.path.expanduser("~"):
        return Project(_hashed(root), (_hashed(root),))
    git = _linked(git, "gitdir:") or git
    common = _linked(os.path.join(git, "commondir"))
    main = (
        os.path.dirname(common) if common and os.path.basename(common)[0] == "." else common or root
    )
    path, known = os.path.join(common or git, _MARK), []
    with suppress(OSError, ValueError):
        known = files.read_text(path).split()
    # The first release named each worktree after its own path.
    names = list(
        dict.fromkeys([*known, _hashed(main), _hashed(root), *_worktrees(common or git, known)])
    )
    if mark and names != known:
        with suppress(OSError):
            files.write_text(path, "\n".join(names) + "\n")
    return Project(names[0], (*names, _plain(main)), is_repository=True)


def _worktrees(git: str, known: list[str]) -> list[str]:
    listed = os.path.join(git, "worktrees")
    if known or not os.path.isdir(listed):
        return []
    links = (_linked(os.path.join(listed, name, "gitdir")) for name in sorted(os.listdir(listed)))
    return [_hashed(os.path.dirname(link)) for link in links if link]


def resolve(given: str, folder: Folder) -> Project:
    """From a plain name, a path, or "." for the project here."""
    path = folder.runtime(_RENAMED)
    given = given.strip().rstrip("/") or "/"
    if given in (".", "..") or os.path.isabs(given) or ("/" in given and os.path.isdir(given)):
        project = at(given)
        plain = project.names[-1]
        if not project.name.startswith(plain) and not files.read_state(path, **{plain: list}):
            with suppress(OSError, ValueError):
                known = json.loads(files.read_text(path)) if os.path.exists(path) else {}
                files.write_text(path, json.dumps({**known, plain: project.names}), durable=False)
        return project
    if (here := at(".", mark=False)).is_repository and here.names[-1] == given:
        return at(".")
    name = _plain(given)
    renamed = [str(known) for known in files.read_state(path, **{name: list}).get(name, [])]
    return Project(renamed[0] if renamed else name, (name, name + ANY_HASH, *renamed))


def of_skill() -> str | None:
    """The project that a command means when an agent runs it inside a repository."""
    is_skill = os.environ.get("MEMORY_MANAGER_SKILL") and not os.environ.get(
        "MEMORY_MANAGER_FIXED_SCOPE"
    )
    return "." if is_skill and at(".", mark=False).is_repository else None


def for_new_memory(default: str | None, content: str, given: Json) -> str | None:
    """The default project, unless the memory is to hold everywhere or has its own."""
    from tiermem import lexicon

    is_core = given.get("type") == "core" or given.get("importance") == 1
    if (
        not default
        or is_core
        or given.get("supersedes")
        or lexicon.has("everywhere", content[:2000])
    ):
        return None
    return default
