"""Which project a working folder belongs to, through clones, worktrees, renames and moves.

A project's name is its repository's, and a hash of its remote. Without a remote it is its folder's,
and a hash of the path where we first saw it. A repository keeps the names that it has had in a
small file of ours in its .git folder, which moves with it and which worktrees share.
"""

import json
import os
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

from tiermem.errors import InputError
from tiermem.folder.layout import PROJECTS, Folder
from tiermem.records import Json, derived_id
from tiermem.system import files

_MARK = "memory-manager-project"
_REMOTE = r'\[remote "([^"\n]{1,99})"\][^\[]{0,999}?\burl[ \t]{0,9}=(.{1,999})'
_HASH = re.compile("-[0-9a-f]{4}$")


class Project(NamedTuple):
    name: str  # what new memories are tagged with
    names: tuple[str, ...]  # all that its memories may be tagged with. A folder's plain one is last
    path: str | None = None  # of its folder, unless it was given by name
    is_repository: bool = False


def _ends_in_hash(name: str, folder: Folder) -> bool:
    """Whether the name ends in our four-digit hex hash, as shop-3f9a does.

    Ambiguous names such as shop-2024 and shop-cafe count only if a folder is known to have that
    name.
    """
    if not _HASH.search(name):
        return False
    is_mixed = not name[-4:].isdigit() and not name[-4:].isalpha()
    return bool(files.read_state(folder.runtime(PROJECTS), **{name: bool}).get(name, is_mixed))


def note_name(name: str, folder: Folder, *, is_folders: bool) -> None:
    """Record whether the name is a folder's name plus our hash, if its form suggests otherwise."""
    if _HASH.search(name) and _ends_in_hash(name, folder) != is_folders:
        _note(folder, name, is_folders)


def _note(folder: Folder, key: str, value: object) -> None:
    with suppress(OSError, ValueError):
        path = folder.runtime(PROJECTS)
        known = json.loads(files.read_text(path)) if os.path.exists(path) else {}
        files.write_text(path, json.dumps({**known, key: value}), durable=False)


def label(name: str, folder: Folder) -> str:
    """A project's name without its hash."""
    return (name[:-5] or "/") if _ends_in_hash(name, folder) else name


def folders_called(name: str, stored: Mapping[str, bool], folder: Folder) -> list[str]:
    """The stored project names that are `name` plus a hash, and so belong to folders of that name.

    `stored` maps each project name to whether it came from a host.
    """
    alike = (other for other in stored if other[:-5] == name and _HASH.search(other))
    return [other for other in alike if stored[other] or _ends_in_hash(other, folder)]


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
            return Project(_hashed(start), (_hashed(start), _plain(start)), start)
    if root == os.path.expanduser("~"):
        return Project(_hashed(root), (_hashed(root),), root)
    git = _linked(git, "gitdir:") or git
    common = _linked(os.path.join(git, "commondir"))
    main = (
        os.path.dirname(common) if common and os.path.basename(common)[0] == "." else common or root
    )
    path, known = os.path.join(common or git, _MARK), []
    with suppress(OSError, ValueError):
        known = files.read_text(path).split()
    # The first release named each worktree after its own path.
    local = [_hashed(main), _hashed(root), *_worktrees(common or git, known)]
    names = list(dict.fromkeys([*map(_hashed, _remote(common or git, main)), *known, *local]))
    if mark and names != known:
        with suppress(OSError):
            files.write_text(path, "\n".join(names) + "\n")
    return Project(names[0], (*names, _plain(main)), root, is_repository=True)


def _remote(git: str, root: str) -> list[str]:
    """The URL of `origin`, or else of the first remote, as a list of one. Empty if there is none.

    It is normalised to be the same over ssh and https, and for any user name.
    """
    config = files.read_start(os.path.join(git, "config")).decode(errors="replace")
    urls = dict(re.findall(_REMOTE, config)[::-1])
    if not (url := (urls.get("origin") or next(reversed(urls.values()), "")).strip('"\r\t ')):
        return []
    if "://" not in url and re.match(r"[^/\\:]{2,200}:", url):  # git@host:team/shop
        url = "ssh://" + url.replace(":", "/", 1)
    if address := re.match(
        r"(?!file:)[\w+]{1,20}://(?:[^/]{1,999}@)?([^/:]*+)[^/]*+/*+([^?]*)", url
    ):
        url = f"{address[1]}/{address[2]}".lower()
    else:
        url = os.path.realpath(os.path.join(root, url.removeprefix("file://")))
    return [url.rstrip("/").removesuffix(".git").rstrip("/")]


def _worktrees(git: str, known: list[str]) -> list[str]:
    listed = os.path.join(git, "worktrees")
    if known or not os.path.isdir(listed):
        return []
    links = (_linked(os.path.join(listed, name, "gitdir")) for name in sorted(os.listdir(listed)))
    return [_hashed(os.path.dirname(link)) for link in links if link]


def resolve(given: str, folder: Folder) -> Project:
    """From a plain name, a path, or "." for the project here."""

    def earlier_names(plain: str) -> list[str]:
        """Of a repository that has been renamed to this."""
        found = files.read_state(folder.runtime(PROJECTS), **{plain: list})
        return [str(name) for name in found.get(plain, [])]

    given = given.strip().rstrip("/") or "/"
    if given in (".", "..") or os.path.isabs(given) or ("/" in given and os.path.isdir(given)):
        project = at(given)
    elif (here := at(".", mark=False)).is_repository and here.names[-1] == given:
        project = at(".")
    else:
        names = (*earlier_names(_plain(given)), _plain(given))
        return _with_other_names(Project(names[0], names), folder)
    note_name(project.name, folder, is_folders=True)
    if not project.name.startswith(plain := project.names[-1]) and not earlier_names(plain):
        _note(folder, plain, project.names)
    # Another clone knows nothing of what this one was called before it went by its remote.
    add_aliases(folder, project.name, project.names[1:-1] if project.is_repository else ())
    return _with_other_names(project, folder)


def aliases(folder: Folder, name: str) -> list[str]:
    """The other names with which a project's memories may be tagged."""
    key = f"aliases/{name}"
    return list(map(str, files.read_state(folder.runtime(PROJECTS), **{key: list}).get(key, [])))


def add_aliases(folder: Folder, name: str, others: Sequence[str]) -> None:
    known = aliases(folder, name)
    if fresh := [other for other in others if other not in (name, *known)]:
        _note(folder, f"aliases/{name}", known + fresh)


def note_merger(folder: Folder, old: Sequence[str], name: str) -> None:
    """From now on, the project that had the old names goes by that one."""
    add_aliases(folder, name, old)
    _note(folder, f"merged/{name}", None)
    for other in set(old) - {name}:
        _note(folder, f"merged/{other}", name)


def _with_other_names(project: Project, folder: Folder) -> Project:
    key = f"merged/{project.name}"
    name = files.read_state(folder.runtime(PROJECTS), **{key: str}).get(key, project.name)
    *names, plain = project.names
    others = dict.fromkeys([name, *aliases(folder, name), *names])
    return project._replace(name=name, names=(*(n for n in others if n != plain), plain))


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
