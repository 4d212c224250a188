"""Reading each new memory once, for its dates and for what the user says outright in it.

It needs neither an LLM nor an embedder.
"""

import time
from contextlib import suppress
from datetime import date

from tiermem import lexicon
from tiermem.lifecycle.intake import Intake
from tiermem.lifecycle.writer import Writer
from tiermem.notes import checking, explicit, news, recurring
from tiermem.records import BY_USER, RECURRING_UNTIL, STATEMENT, Json, Memory, new_id, project_tags
from tiermem.store.database import WRITE_WAIT
from tiermem.store.jobs import FRESH, READ, UPGRADED
from tiermem.text import recurrence
from tiermem.text.dates import named_days
from tiermem.text.excision import overlap

_BATCH = 32
_START = 600  # characters of a text that are read for its dates and its label


def step(writer: Writer, backlog: int = UPGRADED, wait: float = WRITE_WAIT) -> bool:
    """Read a batch, of no lower urgency than `backlog`. False if there was none."""
    store = writer.store
    if not store.jobs.has_ready(READ, time.time(), backlog):
        return False
    with writer.transaction(wait):
        jobs = store.jobs.claim(READ, new_id(), time.time(), _BATCH, backlog)
        if any(job.backlog == UPGRADED for job in jobs):
            store.concepts.key_again()
        for job in jobs:
            store.jobs.finish(job)
            for memory in store.memories.by_seqs([job.memory or 0]):
                if job.backlog == UPGRADED:
                    writer.index_again(memory)
                if memory.state == "active" and memory.kind != "summary":
                    _read(writer, memory, is_fresh=job.backlog == FRESH)
    return True


def _read(writer: Writer, memory: Memory, *, is_fresh: bool) -> None:
    changes = _days_named(memory) if not memory.is_message or len(memory.content) < 400 else {}
    if memory.source == STATEMENT and not memory.label:
        changes["label"] = _confirmed_label(writer, memory)
    elif memory.label == "fact":
        changes["label"] = _label_by_wording(memory)
    if changes:
        writer.store.memories.change([memory.seq], **changes)
    if memory.is_message and memory.is_user_written and writer.config["long_term.enabled"]:
        _note_outright(writer, memory, is_fresh)


def _days_named(memory: Memory) -> Json:
    """The last days that it names, as in "moved from the 3rd to the 10th"."""
    text, day = memory.content[:_START], date.fromisoformat(memory.day)
    if first := recurrence.next_day(text, day, day, memory.metadata.get("repeats")):
        return {"about_from": first.isoformat(), "about_until": RECURRING_UNTIL}
    spans = named_days(text, day, ahead=True)[0]
    spans = [span for span in spans if (span.end - span.start).days <= 31]
    if not spans or lexicon.has("recurs", text):
        return {"about_from": None, "about_until": None} if memory.about_from else {}
    return {"about_from": max(spans).start.isoformat(), "about_until": max(spans).end.isoformat()}


def _label_by_wording(fact: Memory) -> str:
    """Only what the user has added themselves can be a rule by its wording."""
    text = fact.content[:_START]
    if fact.source is None and fact.kind == "semantic" and lexicon.has("standing", text):
        return "rule"
    return "safety" if lexicon.has("illness", text) else "fact"


def _said_outright(message: Memory) -> list[explicit.Said]:
    """An earlier release may have stored what the intake now leaves out."""
    return explicit.find(Intake().text(message.content)) if message.is_user_written else []


def _note_outright(writer: Writer, message: Memory, is_fresh: bool) -> None:
    found = _said_outright(message)
    if is_fresh and not writer.config.named_llm():  # a model is shown what recurs, and judges it
        found += recurring.find(writer.store, message)
    if not found:
        return
    drawn = [m for m in writer.store.memories.by_sources([message.id]) if m.kind != "summary"]
    versions = writer.store.memories.by_chains([note.chain for note in drawn])
    living = {version.chain for version in versions if version.state == "active"}
    known = [note.content for note in drawn if note.chain in living or not is_fresh]
    for text, kind, everywhere in found:
        if not any(overlap(words, text) for words in known):
            named = _days_named(message._replace(content=text))
            is_ahead = (named.get("about_from") or "") > message.day
            is_plan = kind == "fact" and (is_ahead or named.get("about_until") == RECURRING_UNTIL)
            claim = checking.Claim(BY_USER, text, "plan" if is_plan else kind, message, text)
            with suppress(checking.UnfoundedError):
                checking.keep(writer, message.scope, claim._replace(everywhere=everywhere))


def _confirmed_label(writer: Writer, statement: Memory) -> str | None:
    """The label for a statement extracted by store format 2, or None if it is unconfirmed.

    It counts as confirmed if the user said it explicitly, or has edited it since.
    """
    is_as_picked = (
        0.7 <= statement.importance <= 0.8
        and (statement.type, statement.privacy) == ("long", "private")
        and list(statement.tags) == project_tags(statement.tags)
        and not statement.entities
    )
    if not is_as_picked:
        return statement.kind if statement.kind in ("rule", "plan") else "fact"
    for message in writer.store.memories.by_ids(statement.sources):
        for said in _said_outright(message):
            if overlap(said.text, statement.content) and not lexicon.has("leave", said.text):
                return "rule" if said.kind == "rule" else _label_by_wording(statement)
    news.add(writer.store, statement.scope, news.UNCONFIRMED)
    return None
