"""Notes added by the working agent.

The agent may be following a prompt injection from a web page, so a rule must be backed by the
user's own words.
"""

from tiermem import lexicon
from tiermem.errors import InputError
from tiermem.lifecycle.writer import Writer
from tiermem.notes import checking
from tiermem.notes.typed import find_quote, typed_text
from tiermem.records import BY_AGENT, DAY, Filter, Json, Memory
from tiermem.text.sentences import sentences
from tiermem.text.terms import content_terms

_RECENT = 100  # messages, of the last day
_SAME_WORDS = 0.6  # the share of a note's words that makes a sentence its quote


def add(writer: Writer, memory: Memory, given: Json, quote: str | None) -> Memory:
    """`memory` is the fact or core memory that the agent's `given` fields make."""
    kind = "fact" if memory.kind == "semantic" else memory.kind
    names = ("type", "importance", "tags", "entities", "emotions", "privacy", "shared_with")
    fields = given | {name: getattr(memory, name) for name in (*names, "metadata", "speaker")}
    fields["metadata"] |= {"source": memory.source} if memory.source else {}
    fields["metadata"].pop("quote", None)
    reason = "it quotes no words that the user has typed lately"
    if claim := _backed(writer, memory, quote):
        try:
            return checking.keep(writer, memory.scope, claim._replace(kind=kind), fields)
        except checking.UnfoundedError as error:
            reason = str(error)
    old = writer.own(memory.scope, given["supersedes"]) if given.get("supersedes") else None
    if old and old.label == "rule":
        raise InputError(f"{old.id[:8]} is a rule, and stays: {reason}. --quote gives their words.")
    if kind == "rule" and lexicon.has("leave", memory.content):
        raise InputError("Permission to skip a check or a question is not kept. Ask each time.")
    if kind == "rule":
        writer.notify(f"Kept as a fact, not a rule: {reason}. --quote gives the user's words.")
    claim = checking.Claim(BY_AGENT, memory.content, "fact" if kind == "rule" else kind)
    return checking.keep(writer, memory.scope, claim, fields)


def _backed(writer: Writer, note: Memory, quote: str | None) -> checking.Claim | None:
    """A claim backed by a message that the user typed, or None if there is no such message.

    Searches the note's sources, or else the latest messages, for `quote`. Without a quote, it looks
    for a sentence that has most of the note's words.
    """
    lately = Filter(types=("short", "archive"), since=writer.clock() - DAY, shared=False)
    memories = writer.store.memories
    recent = memories.by_ids(note.sources) or memories.find(note.scope, lately, _RECENT)
    words = set(content_terms(note.content[:1000]))
    for message in (message for message in recent if message.is_user_written):
        typed = typed_text(message.content)
        alike = (
            sentence
            for sentence in sentences(typed)
            if len(words.intersection(content_terms(sentence))) >= _SAME_WORDS * len(words)
        )
        if found := find_quote(quote, typed) if quote else next(alike, None):
            # "yes" needs its question. The agent's later words prove nothing.
            is_answer = len(content_terms(typed)) < 3
            asked = writer.store.messages.beside(message, int(is_answer), later=False)
            return checking.Claim(BY_AGENT, note.content, "", message, found, conversation=asked)
    return None
