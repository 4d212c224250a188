"""Markdown and plain text."""

import os
import re
from collections.abc import Iterator
from typing import IO

from tiermem import lexicon
from tiermem.errors import InputError
from tiermem.folder import projects
from tiermem.records import PROJECT_TAG, Json
from tiermem.text.quoting import split_private
from tiermem.text.sentences import parts
from tiermem.text.wrappers import without_inline_files
from tiermem.transfer.readers import auto_memory
from tiermem.transfer.readers.items import Item, Items

_DAY = r"\d{4}-[01]\d-[0-3]\d"
_INSTRUCTIONS = """claude.md claude.local.md agents.md gemini.md qwen.md
    copilot-instructions.md""".split()
_NO_INSTRUCTION = (
    r"(?m)^(?:<!--.{0,500}-->|@\S{1,500})[ \t]{0,9}$"  # a comment, or another file's name
)
_LARGEST = 20 * 2**20
_MOST_LINES = 200_000
_LONGEST_NOTE = 20_000
_LONGEST_HEADING = 1000


def _blocks(text: str) -> Iterator[tuple[int, str, str]]:
    """Each paragraph, top-level list item, table or code block: its line, heading and text."""
    from markdown_it import MarkdownIt

    lines, headings = text.split("\n"), dict[int, str]()
    tokens = MarkdownIt().disable("inline").parse(text)
    covered = 0
    for position, token in enumerate(tokens):
        is_item = token.type == "list_item_open" and token.level == 1
        if not token.map or not (is_item or (token.level == 0 and "list" not in token.type)):
            continue
        start, end = token.map
        if rest := "\n".join(lines[covered:start]).strip():  # link definitions leave no token
            yield covered + 1, "", rest
        covered = end
        if token.type == "heading_open":
            level = int(token.tag[1])
            headings = {n: title for n, title in headings.items() if n < level}
            title, after = tokens[position + 1].content, tokens[position + 3 : position + 4]
            is_last = not after or (
                after[0].type == "heading_open" and int(after[0].tag[1]) <= level
            )
            if is_last or len(title) > _LONGEST_HEADING:
                yield start + 1, "", title  # nothing under it will carry its words
            else:
                headings[level] = title
        elif token.type != "hr":
            block = "\n".join(lines[start:end]).strip()
            titles = [
                t
                for t in headings.values()
                if not re.fullmatch(r"(?i)[\d-]+|(?:memory|claude|agents|gemini|qwen)(\.md)?", t)
            ]
            yield start + 1, " / ".join(titles), re.sub(r"^[-*+]\s+", "", block)
    if rest := "\n".join(lines[covered:]).strip():
        yield covered + 1, "", rest


def is_kept_up(path: str) -> bool:
    """Whether it is a file of notes that an agent or a person goes on editing."""
    name = os.path.basename(path).lower()
    is_of_a_day = re.match(_DAY, name) and name.endswith(".md")
    return name in ("memory.md", *_INSTRUCTIONS) or bool(is_of_a_day) or auto_memory.is_one(path)


def facts(where: str, text: str, source: str) -> Items:
    """One for each paragraph or list item. A bold line is their heading."""
    text = re.sub(r"(?m)^\*\*([^*\n]{1,100})\*\*$", r"# \1", text)
    for _, content in _pieces(split_private(text)[0]):
        yield Item(where, {"type": "long", "source": source, "content": content}, (source, content))


def _pieces(text: str) -> Iterator[tuple[int, str]]:
    for line, heading, block in _blocks(text):
        for piece in filter(str.strip, parts(block, _LONGEST_NOTE)):
            yield line, f"{heading}: {piece}" if heading else piece


def _project_of_instructions(path: str) -> str | None:
    """None for those in a host's own folder, such as ~/.claude, which hold everywhere."""
    folder = os.path.dirname(os.path.abspath(path))
    project = projects.at(folder)
    is_hosts = os.path.basename(folder).startswith(".") or "/.config/" in folder
    return (
        project.name
        if project.is_repository or not (is_hosts or folder == os.path.expanduser("~"))
        else None
    )


def _kind_of_instruction(content: str) -> str:
    """Such a file also describes the project."""
    said = content.partition(": ")[2] or content
    cues = ("standing", "prohibition", "instruction")
    return (
        "rule"
        if any(lexicon.has(cue, text) for cue in cues for text in (said, content))
        else "fact"
    )


def read(path: str, file: IO[bytes], tier: str | None) -> Items:
    """MEMORY.md holds facts, a file named after a day holds that day's notes, and an instruction
    file holds the rules and facts of its project."""
    data, name = file.read(_LARGEST + 1), os.path.basename(path)
    if len(data) > _LARGEST:
        raise InputError("it is over the limit of 20 MB for a text file. Split it.")
    try:
        # The intake sees one paragraph at a time, and these may run over several.
        text = re.sub(r"\r\n?", "\n", data.decode("utf-8-sig"))
        text = without_inline_files(split_private(text)[0])
    except UnicodeError:
        raise InputError("it is not UTF-8 text, nor any format that can be imported.") from None
    if text.count("\n") > _MOST_LINES:
        raise InputError(
            f"it is over the limit of {_MOST_LINES:,} lines for a text file. Split it."
        )
    day, is_instructions = re.match(_DAY, name), name.lower() in _INSTRUCTIONS
    is_auto_memory = auto_memory.is_one(path)
    holds_facts = name.lower() == "memory.md" or is_instructions or is_auto_memory
    tier = tier or ("long" if holds_facts else "medium" if day else None)
    fields: Json = {"type": tier, "source": name, "session": name}
    fields["timestamp"] = day[0] if day else str(max(int(os.path.getmtime(path)), 10**8))
    project = auto_memory.project(path) if is_auto_memory else None
    if is_instructions:
        project, text = _project_of_instructions(path), re.sub(_NO_INSTRUCTION, "", text)
    fields |= {"tags": [PROJECT_TAG + project]} if project else {}
    if is_auto_memory and (notes := auto_memory.notes(text)):
        for note in notes:
            yield Item("its note", fields | note, (name, note["content"], project))
        return
    for line, content in _pieces(auto_memory.without_index(text) if is_auto_memory else text):
        kind = {"kind": _kind_of_instruction(content)} if is_instructions and tier == "long" else {}
        key = (name, content, project) if project else (name, content)
        yield Item(f"line {line}", fields | kind | {"content": content}, key)
