"""Memories as records for `import`, and as a page to read."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby

from tiermem.folder import projects
from tiermem.lifecycle import fields
from tiermem.lifecycle.intake import Intake
from tiermem.lifecycle.writers import Writers
from tiermem.records import EVERY_VERSION, EXPORTED_FIELDS, Json, Memory, Scope, SummaryState
from tiermem.store.database import pages
from tiermem.text import json_text
from tiermem.text.quoting import one_line

_TITLES = {"core": "Core", "long": "Facts", "medium": "Summaries and notes"}


def records(
    writers: Writers, scope: Scope, seqs: Sequence[int], *, is_whole: bool
) -> Iterator[Json]:
    """Yield an export record for each memory.

    The first record also carries any store-level data (erased ids, project aliases) as "store".
    """
    with writers.borrow() as writer:
        memories, folder = writer.store.memories, writer.config.folder
        names = {name: projects.aliases(folder, name) for name in memories.projects(scope)}
        beside: Json = {
            "erased": memories.erasures(scope),
            "project_names": {name: known for name, known in names.items() if known and is_whole},
        }
    beside = {key: value for key, value in beside.items() if value}
    for page in pages(seqs):
        with writers.borrow() as writer:
            found = writer.store.memories.among(scope, EVERY_VERSION, page)
        for memory in found:
            yield _record(memory) | (beside and {"store": beside | scope._asdict()})
            beside = {}
    if beside:
        yield {"store": beside | scope._asdict()}


def _record(memory: Memory) -> Json:
    if json_text.is_deeper(memory.metadata, fields.DEEPEST):  # format 1 had no limit
        memory = memory._replace(metadata={"json": json.dumps(memory.metadata)})
    line = {name: getattr(memory, name) for name in EXPORTED_FIELDS}
    if memory.is_message:
        line["summarised"] = memory.owed == SummaryState.NOTHING
    if memory.changed_at is None:
        del line["changed_at"]
    if memory.noted:
        line["noted"] = True
    if Intake().finds_secret(memory):
        line["keep_secrets"] = True
    return line


def _literal(text: str) -> str:
    """Text that no Markdown viewer takes for a heading, a link, an image or HTML."""
    lines = (re.sub(r"[\\`*_\[\]<&|~]", r"\\\g<0>", one_line(line)) for line in text.splitlines())
    return "  \n  ".join(re.sub(r"^(\s*\d*)([#>+=.)-])", r"\1\\\2", line) for line in lines)


def readable(records: Iterable[Json]) -> Iterator[str]:
    """Current memories by tier, then conversations by session, then history and trash."""

    def place(record: Json) -> tuple[int, str]:
        if record["state"] != "active":
            return 5, "Earlier versions and trash"
        if record["type"] in _TITLES:
            return list(_TITLES).index(record["type"]), _TITLES[record["type"]]
        return (
            (4, f"Conversation: {_literal(record['session'])}")
            if record["role"]
            else (3, "Archive")
        )

    yield "# Memories"
    ordered = sorted(
        (r for r in records if "id" in r), key=lambda record: (place(record), record["timestamp"])
    )
    for (_, title), group in groupby(ordered, place):
        yield f"\n## {title}\n"
        for record in group:
            who = record["speaker"] or record["role"]
            notes = [record["timestamp"][:16].replace("T", " "), record["id"][:8], *record["tags"]]
            notes += [] if record["state"] == "active" else [record["state"]]
            lead = f"**{_literal(who)}:** " if who else ""
            yield f"- {lead}{_literal(record['content'])} *({_literal(', '.join(notes))})*"
