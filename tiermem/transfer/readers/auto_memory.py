"""The notes that Claude Code keeps by itself, in ~/.claude/projects/SLUG/memory."""

import glob
import os
import re

from tiermem.folder import projects
from tiermem.records import Json
from tiermem.system import files
from tiermem.text.tool_calls import as_object

_FRONT_MATTER = r"(?s)\s{0,99}---[ \t]{0,9}\n(.{0,4000}?)\n---[ \t]{0,9}(?:\n|\Z)"
_INDEX_LINE = r"(?m)^[-*] \[[^\]\n]{1,300}\]\([^)\n]{1,300}\.md\).*$"
_LONGEST = 600  # bytes that a note may have and still be in the brief


def is_one(path: str) -> bool:
    *_, parent, slug, folder, name = ["", "", "", *os.path.abspath(path).split(os.sep)]
    is_beside_transcripts = parent == "projects" and re.match(r"-|[A-Za-z]--", slug)
    return bool(is_beside_transcripts) and folder == "memory" and name.lower().endswith(".md")


def project(path: str) -> str:
    """The project that an auto-memory file belongs to.

    The slug is the working folder's path with punctuation replaced by dashes, so the exact path is
    taken from a transcript if there is one.
    """
    home = os.path.dirname(os.path.dirname(os.path.abspath(path)))
    for name in sorted(glob.glob("*.jsonl", root_dir=home)):
        for line in files.read_start(os.path.join(home, name)).splitlines()[:50]:
            if isinstance(cwd := as_object(line.decode(errors="replace")).get("cwd"), str):
                return projects.at(cwd, mark=False).name
    slug = os.path.basename(home)
    return projects.at(_folder(os.sep, slug[1:]) or slug.replace("-", os.sep), mark=False).name


def _folder(parent: str, slug: str) -> str | None:
    """The one under that parent whose path is spelled so."""
    for name in os.listdir(parent) if slug and os.access(parent, os.R_OK) else ():
        path, spelled = os.path.join(parent, name), re.sub(r"[^A-Za-z0-9]", "-", name)
        is_on_the_way = f"{slug}-".startswith(f"{spelled}-") and os.path.isdir(path)
        if is_on_the_way and (found := _folder(path, slug[len(spelled) + 1 :])):
            return found
    return None if slug else parent


def notes(text: str) -> list[Json]:
    """The records for one topic file.

    For a long file, the description becomes the note and the full text goes to the archive.
    """
    if not (front := re.match(_FRONT_MATTER, text)):
        return []
    # Not YAML to the letter: a description may have a colon.
    fields = re.findall(r"(?m)^ {0,9}(\w{1,20}):[ \t]{0,9}(.*)", front[1])
    told, body = {k.lower(): v.strip("\"' ") for k, v in fields}, text[front.end() :].strip()
    kind = "rule" if told.get("type", "").lower() == "feedback" else "fact"
    description = told.get("description") or body.partition("\n\n")[0]
    if len(body.encode()) <= _LONGEST:
        return [{"content": body or description or told.get("name", "-"), "kind": kind}]
    return [
        {"content": description, "kind": kind},
        {"content": body, "type": "archive", "demoted": 1},
    ]


def without_index(text: str) -> str:
    """MEMORY.md lists the topic files, which are read themselves."""
    rest = re.sub(_INDEX_LINE, "", text)
    return rest if rest == text else re.sub(r"(?m)^#.*$", "", rest)
