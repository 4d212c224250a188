"""A project's rules and lessons in one marked section of a file such as AGENTS.md, for its team."""

import os
import re

from tiermem import lexicon
from tiermem.errors import InputError
from tiermem.lifecycle import building, sameness
from tiermem.lifecycle.intake import Intake
from tiermem.lifecycle.writer import Writer
from tiermem.recall import profile
from tiermem.records import FACT_TIERS, PROJECT_TAG, Filter, Json, Memory, Scope
from tiermem.system import files
from tiermem.text.people import relations

_START, _END = "<!-- memory-manager:start -->", "<!-- memory-manager:end -->"
_HEADINGS = {"rule": "## Rules", "lesson": "## Lessons"}
_MOST = 1000
_HOME = r"(?:/Users|/home|[A-Z]:\\Users)[/\\][\w.-]{1,60}"
_MAIL = r"\w@[\w-]{1,60}\.[a-z]{2}"


def write(writer: Writer, scope: Scope, wanted: Filter, project: str, path: str) -> Json:
    """Teammates' lines stay. Ours go once their note is replaced or forgotten."""
    wanted = wanted._replace(types=FACT_TIERS, labels=tuple(_HEADINGS), only_project=True)
    notes = profile.current(writer.store, scope, wanted._replace(shared=False), _MOST)
    shared = [note for note in sorted(notes, key=lambda n: (n.at, n.seq)) if not _is_personal(note)]
    before, section, after, newline = _read(path)

    def is_outdated(line: str) -> bool:
        given = {"content": _unescaped(line), "type": "long", "tags": [PROJECT_TAG + project]}
        note = building.build(given, scope, writer.clock())
        states = {known.state for known in sameness.worded_alike(writer.store, note)}
        return "active" not in states and (
            bool(states) or sameness.was_forgotten(writer.store, note)
        )

    lines: dict[str, list[str]] = {heading: [] for heading in _HEADINGS.values()}
    under = lines[_HEADINGS["rule"]]
    for line in filter(str.strip, section.splitlines()):
        if line.strip() in lines:
            under = lines[line.strip()]
        elif not (line.startswith("- ") and line[2:].strip() and is_outdated(line)):
            under.append(line)
    written = f"{before}\n{section}\n{after}"
    for note in shared:
        if not note.is_document and (line := _line(note))[2:] not in written:
            lines[_HEADINGS[note.label or ""]].append(line)
    parts = [x for heading, own in lines.items() if own for x in ("", heading, "", *own)]
    mode = os.stat(path).st_mode if os.path.exists(path) else 0o644
    files.write_text(path, before + newline.join([_START, *parts, "", _END]) + after)
    os.chmod(path, mode)
    return {"exported": sum(map(len, lines.values())), "personal": len(notes) - len(shared)}


def _is_personal(note: Memory) -> bool:
    """It is about the person, their health or their people, or about how to talk to them."""
    is_on_them = any(lexicon.has(cue, note.content) for cue in ("illness", "manner", "on_oneself"))
    return (
        is_on_them
        or bool(relations(note.content) or re.search(_MAIL, note.content))
        or Intake().finds_secret(note)
    )


def _line(note: Memory) -> str:
    """The note as a list item, escaped so it cannot end the section or load a file by `@path`."""
    text = re.sub(_HOME, "~", " ".join(note.content.split()))
    return "- " + re.sub(r"(?<!\S)@|(?<=<)!--", r"\\\g<0>", text)


def _unescaped(line: str) -> str:
    return re.sub(r"\\(?=@|!--)", "", line[2:])


def _read(path: str) -> tuple[str, str, str, str]:
    """What is before the section, in it and after it, and the file's line break."""
    try:
        with open(path, encoding="utf-8", newline="") as file:
            text = file.read()
    except FileNotFoundError:
        text = ""
    except UnicodeError:
        raise InputError(f"{path} is not UTF-8 text, and was left as it is.") from None
    newline = "\r\n" if "\r\n" in text else "\n"
    if _START not in text and _END not in text:
        gap = newline * (2 - text.endswith("\n")) if text else ""
        return text + gap, "", newline, newline
    before, _, rest = text.partition(_START)
    section, end, after = rest.partition(_END)
    if not end or text.count(_START) + text.count(_END) > 2:
        raise InputError(f"{path} must have one {_START} and then one {_END}. Mend it by hand.")
    return before, section, after, newline
