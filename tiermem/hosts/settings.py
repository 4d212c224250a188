"""Editing a host's JSON settings without losing anything of the user's."""

import copy
import json
import os
import re
import shutil
from collections.abc import Callable
from typing import Any

from tiermem.records import Json
from tiermem.system import files

Edit = Callable[[Json], None]


class UneditableError(Exception):
    """Writing the file back would lose something."""


def section(parent: Json, key: str, kind: type) -> Any:
    if not isinstance(parent.setdefault(key, kind()), kind) or "$include" in parent:
        raise UneditableError(f'"{key}" is not of the usual shape')
    return parent[key]


def drop_empty(parent: Json, *keys: str) -> None:
    for key in keys:
        if key in parent and not parent[key]:
            del parent[key]


def _without_repeats(pairs: list[tuple[str, Any]]) -> Json:
    if len(dict(pairs)) < len(pairs):
        raise UneditableError("it gives a key twice")
    return dict(pairs)


def read(path: str) -> Json:
    try:
        text = files.read_text(path) if os.path.exists(path) else ""
        found = json.loads(text.strip() or "{}", object_pairs_hook=_without_repeats)
    except ValueError:
        raise UneditableError("it has comments, or is not plain JSON") from None
    if not isinstance(found, dict):
        raise UneditableError("it is not a JSON object")
    return found


def edited(path: str, edit: Edit) -> str | None:
    """The file's new text, or None if the edit changes nothing."""
    before = read(path)
    after = copy.deepcopy(before)
    edit(after)
    if after == before:
        return None
    indented = re.search(r'\n([ \t]+)"', files.read_text(path)) if before else None
    return json.dumps(after, indent=indented[1] if indented else 2, ensure_ascii=False) + "\n"


def write(path: str, text: str, ending: str) -> str | None:
    """Returns the backup's path, if there was a file to keep."""
    backup = files.unused_name(f"{path}.{ending}") if os.path.exists(path) else None
    if backup:
        shutil.copy2(path, backup)
    files.make_folder(os.path.dirname(path))
    files.write_text(path, text)
    if backup:
        shutil.copymode(backup, path)
    return backup
