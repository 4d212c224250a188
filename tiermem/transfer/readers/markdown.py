"""Markdown and plain text."""

import os
import re
from collections.abc import Iterator
from typing import IO

from tiermem.errors import InputError
from tiermem.text.quoting import split_private
from tiermem.text.sentences import parts
from tiermem.text.wrappers import without_inline_files
from tiermem.transfer.readers.items import Item, Items

_DAY = r"\d{4}-[01]\d-[0-3]\d"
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
                t for t in headings.values() if not re.fullmatch(r"(?i)[\d-]+|memory(\.md)?", t)
            ]
            yield start + 1, " / ".join(titles), re.sub(r"^[-*+]\s+", "", block)
    if rest := "\n".join(lines[covered:]).strip():
        yield covered + 1, "", rest


def is_kept_up(path: str) -> bool:
    """Whether it is a file of notes that an agent or a person goes on editing."""
    name = os.path.basename(path).lower()
    return name == "memory.md" or bool(re.match(_DAY, name) and name.endswith(".md"))


def read(path: str, file: IO[bytes], tier: str | None) -> Items:
    """OpenClaw's MEMORY.md holds facts, and a file named after a day holds that day's notes."""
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
    day = re.match(_DAY, name)
    tier = tier or ("long" if name.lower() == "memory.md" else "medium" if day else None)
    fields = {"type": tier, "source": name, "session": name}
    fields["timestamp"] = day[0] if day else str(max(int(os.path.getmtime(path)), 10**8))
    for line, heading, block in _blocks(text):
        for piece in filter(str.strip, parts(block, _LONGEST_NOTE)):
            content = f"{heading}: {piece}" if heading else piece
            yield Item(f"line {line}", fields | {"content": content}, (name, content))
