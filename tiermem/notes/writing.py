"""The background model's prompt, and what its reply asks for. A reply is data."""

import json
import os
from collections.abc import Sequence
from string import Template
from typing import Any

from tiermem.lifecycle.writer import Writer
from tiermem.notes import checking
from tiermem.notes.evidence import Turn, conversation_text, dismissed_text, notes_text
from tiermem.notes.typed import find_quote, typed_text
from tiermem.records import BY_MODEL, NOTE_KINDS, Json, Memory, Scope
from tiermem.store.tables import Store
from tiermem.system import files

MOST_RULES, MOST_NOTES = 22, 38  # in one project, with those that hold everywhere; no lessons
_MOST_CHANGES = 30  # of each sort, from one reply


def prompt(store: Store, held: Sequence[Memory], turns: Sequence[Turn]) -> str:
    """Small models follow an instruction better when it comes after the transcript."""
    own = [note for note in held if note.source == BY_MODEL and note.label != "lesson"]
    is_full = len(own) >= MOST_NOTES or sum(note.label == "rule" for note in own) >= MOST_RULES
    advice = (
        "It is full: make room by merging notes on one subject and retiring the least useful."
        if is_full
        else "Merge notes that overlap, and retire any that were only about one task."
    )
    template = Template(files.read_text(os.path.join(os.path.dirname(__file__), "prompt.txt")))
    instruction = template.substitute(rules=MOST_RULES, notes=MOST_NOTES, advice=advice)
    dismissed = dismissed_text(store, turns[0].messages[0]) if turns else ""
    known, talk = f"{notes_text(held, turns)}\n{dismissed}", conversation_text(store, turns)
    return f"{known}{talk}\n\n{instruction.strip()}"


def json_object(reply: str) -> Json:
    """The first object in a reply. If it has none, asking again seldom helps: it is empty."""
    try:
        return dict(json.JSONDecoder().raw_decode(reply, reply.index("{"))[0])
    except (ValueError, RecursionError):
        return {}


def objects(value: Any, *keys: str) -> list[Json]:
    """Those items of a model's list that have text under each of the keys."""
    items = (item for item in value if isinstance(item, dict)) if isinstance(value, list) else ()
    return [item for item in items if all(isinstance(item.get(key), str) for key in keys)]


def _numbered(numbers: Any, among: Sequence[Any]) -> list[Any]:
    """The items that a number or a list of numbers names, counted from 1."""
    by_number = {str(number): item for number, item in enumerate(among, 1)}
    named = map(str, numbers if isinstance(numbers, list) else [numbers])
    return [by_number[number] for number in dict.fromkeys(named) if number in by_number]


def changes(reply: Json, held: Sequence[Memory], turns: Sequence[Turn]) -> list[Json]:
    """Each change that it asks for, with ids in place of numbers, as `carry_out` takes them."""

    def evidence(item: Json) -> Json:
        quote = str(item.get("quote") or "")
        is_merger = not quote and item.get("replaces")  # a model may fill in a turn all the same
        named = [] if is_merger else _numbered(item.get("turn"), turns)
        said = [memory for turn in named for memory in [*turn.messages, *turn.failures]]
        quoted = [message for message in said if find_quote(quote, message.content)] or said
        return {"message": quoted[0].id if quoted else None, "quote": quote}

    def ids(numbers: Any) -> list[str]:
        return [note.id for note in _numbered(numbers, held)]

    found = []
    for item in objects(reply.get("notes"), "kind", "text")[:_MOST_CHANGES]:
        if (kind := item["kind"].strip().lower()) in NOTE_KINDS:
            note = {"text": item["text"].strip(), "kind": kind, "notes": ids(item.get("replaces"))}
            flags = {name: item.get(name) is True for name in ("everywhere", "repeated")}
            found.append({"change": "write"} | note | flags | evidence(item))
    for item in objects(reply.get("retire"))[:_MOST_CHANGES]:
        found.append({"change": "retire", "notes": ids(item.get("note"))} | evidence(item))
    if repeated := ids(reply.get("repeated")):
        found.insert(0, {"change": "repeat", "notes": repeated})
    return found


def carry_out(writer: Writer, scope: Scope, change: Json, read: Sequence[str]) -> None:
    """`read` are the ids of the messages that its writer has read. Raises UnfoundedError."""
    memories = writer.store.memories
    notes = [note for note in memories.by_ids(change.get("notes", ())) if note.scope == scope]
    if len(notes) < len(change.get("notes", ())):
        raise checking.UnfoundedError("a note that it names has been forgotten")
    conversation = [message for message in memories.by_ids(read) if message.scope == scope]
    if change.get("kind") != "lesson" or any(note.label != "lesson" for note in notes):
        conversation = [said for said in conversation if not said.is_failure]  # a tool wrote those
        if change.get("message") not in (None, *(said.id for said in conversation)):
            raise checking.UnfoundedError("a command's output can only support a lesson")
    message = next((said for said in conversation if said.id == change.get("message")), None)
    if change["change"] == "repeat":
        for note in notes:
            checking.count_repeat(writer, note)
    elif change["change"] == "retire":
        is_quoted = message and find_quote(change["quote"], typed_text(message.content))
        for note in notes:
            if checking.may_change(note, message if is_quoted else None):
                checking.retire(writer, note)
    else:
        claim = checking.Claim(
            by=change.get("by", BY_MODEL),
            text=change["text"],
            kind=change["kind"],
            message=message,
            quote=change["quote"],
            everywhere=change.get("everywhere", False),
            replaces=notes,
            conversation=conversation,
            is_repeat=change.get("repeated", False),
        )
        checking.keep(writer, scope, claim)
