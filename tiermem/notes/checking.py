"""The one way in for notes. Whoever writes one makes a claim, which is checked and then stored."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from tiermem import lexicon
from tiermem.errors import InputError
from tiermem.lifecycle import adding, building, sameness
from tiermem.lifecycle.intake import Intake
from tiermem.lifecycle.writer import Writer
from tiermem.notes import dismissal, news
from tiermem.notes.typed import find_quote, typed_text
from tiermem.records import (
    BY_AGENT,
    BY_MODEL,
    BY_USER,
    STATEMENT,
    Json,
    Memory,
    Scope,
    project_tags,
)
from tiermem.text.failures import error_lines
from tiermem.text.secrets import MASK
from tiermem.text.terms import content_terms, fold, is_pair, terms

_LONGEST = 400  # characters
_BORNE_OUT = 0.25  # the share of a note's words that the conversation must have
_IMPORTANCE, _PER_REPEAT, _MOST_IMPORTANCE = 0.75, 0.03, 0.95
_SUBJECT = frozenset(terms("user 用户"))
_DATE_OR_TIME = re.compile(r"\d{4}-\d\d(?:-\d\d)?|\d{1,4} ?[年月日]|\b\d\d?:\d\d\b", re.ASCII)
_NAME_OR_ADDRESS = re.compile(r"(?<=[^.!?:;] )[A-Z]\w+|\b\w+://[\w.-]*\w", re.ASCII)


class UnfoundedError(InputError):
    """Raised when a claim is rejected. The message gives the reason."""


class Claim(NamedTuple):
    by: str  # BY_USER, BY_AGENT or BY_MODEL
    text: str
    kind: str
    message: Memory | None = None  # the evidence. None for a merge, or an agent's unquoted note
    quote: str = ""  # words of that message
    everywhere: bool = False
    replaces: Sequence[Memory] = ()
    conversation: Sequence[Memory] = ()  # the rest of what its writer has read
    is_repeat: bool = False  # the user has had to say it again


def keep(writer: Writer, scope: Scope, claim: Claim, given: Json | None = None) -> Memory:
    """Check a claim and store it as a note, or raise UnfoundedError.

    `given` has the fields that the working agent has set.
    """
    if claim.message:
        claim = claim._replace(quote=_checked_quote(claim, claim.message))
    elif claim.by != BY_AGENT and not claim.replaces:
        raise UnfoundedError("it names no turn")
    elif claim.kind == "rule" and "rule" not in (old.label for old in claim.replaces):
        raise UnfoundedError("a rule must quote words that the user typed")
    if claim.message or claim.by != BY_AGENT:
        _check_text(claim)
    if claim.by == BY_MODEL:
        claim = claim._replace(replaces=[old for old in claim.replaces if _may_replace(claim, old)])
        if not claim.message and not claim.replaces:
            raise UnfoundedError("only the user's own words can change a note that they wrote")
    with writer.transaction():
        return _store(writer, scope, claim, given or {})


def _checked_quote(claim: Claim, message: Memory) -> str:
    text = Intake().text(message.content, message.role)
    if message.role == "user":
        shows_errors = claim.kind == "lesson" and not _hands_over(message)
        text = "\n".join([typed_text(text), *(_error_messages(text) if shows_errors else ())])
    elif any(_hands_over(m) for m in _beside(claim, message) if _is_before(m, message)):
        raise UnfoundedError("it quotes the reply to somebody else's text")
    if not (quote := find_quote(claim.quote, text)):
        raise UnfoundedError("its quote is not in the speaker's own words")
    if claim.kind == "rule" and not message.is_user_written:
        raise UnfoundedError("a rule must quote words that the user typed")
    if claim.kind == "rule" and lexicon.has("one_off", quote):
        raise UnfoundedError("it was a one-off instruction")
    return quote


def _error_messages(text: str) -> list[str]:
    """A lesson may quote an error that the user has pasted, as it may that of a failed command."""
    return [line for line in error_lines(text) if lexicon.has("error_label", line)]


def _hands_over(prompt: Memory) -> bool:
    return prompt.role == "user" and lexicon.has("hands_over", prompt.content[:1000])


def _check_text(claim: Claim) -> None:
    text = claim.text
    if not _words(text) or len(text) > _LONGEST or MASK in text or Intake().text(text) != text:
        raise UnfoundedError("it is empty, too long, or holds a secret")
    if lexicon.has("leave", text) or lexicon.has("leave", claim.quote):
        raise UnfoundedError("permission to skip a check or a confirmation is never saved")
    read = [*filter(None, [claim.message]), *claim.conversation, *claim.replaces]
    known = fold("\n".join(memory.content[:20_000] for memory in read))
    undated = _DATE_OR_TIME.sub(" ", text)
    numbers = set(re.findall(r"\d+", known)) | lexicon.numbers_spelled_in(known)
    strange = [number for number in re.findall(r"\d+", undated) if number not in numbers]
    known_terms, names = set(terms(known)), _NAME_OR_ADDRESS.findall(undated)
    names = [name for name in names if fold(name).removesuffix("s") not in known]  # "PRs"
    strange += [name for name in names if not known_terms.issuperset(terms(name))]
    if strange:
        raise UnfoundedError(f"{strange[0]} is not in the conversation")
    words = _words(undated)
    if len(words & known_terms) < _BORNE_OUT * len(words):
        raise UnfoundedError("the conversation does not bear it out")


def _words(text: str) -> set[str]:
    """Chinese is compared by characters, as any rewording makes new pairs."""
    return {term for term in content_terms(text) if not is_pair(term)} - _SUBJECT


def _is_before(first: Memory, second: Memory) -> bool:
    """By time, as an edited message has a newer key than its reply."""
    return (first.at, first.seq) < (second.at, second.seq)


def _beside(claim: Claim, message: Memory) -> list[Memory]:
    """The messages just before and after it, as far as the writer has read them."""
    said = [other for other in claim.conversation if other.session == message.session]
    before = [other for other in said if _is_before(other, message)]
    after = [other for other in said if _is_before(message, other)]
    return before[-1:] + after[:1]


def _may_replace(claim: Claim, old: Memory) -> bool:
    if old.stated_at > max((said.stated_at for said in claim.conversation), default=old.stated_at):
        raise UnfoundedError("the note it would replace is newer than the conversation")
    if not claim.everywhere and not project_tags(old.tags) and _projects(claim):
        return False  # it still holds in the other projects
    return may_change(old, claim.message, rewording=True)


def may_change(note: Memory, message: Memory | None, *, rewording: bool = False) -> bool:
    """Whether a model may replace or retire a note, given `message` as evidence.

    A note that the user wrote changes only if the user later types something about it. With
    `rewording`, a note captured from the user's explicit words may also be rewritten from its own
    message, to make it self-contained.
    """
    if note.type != "long" or note.state != "active":
        return False
    if note.source in (BY_MODEL, BY_AGENT):
        return True
    if not message or not message.is_user_written:
        return False
    if message.id in note.sources:
        return rewording and note.source in (BY_USER, STATEMENT)
    is_about_it = _words(note.content) & _words(typed_text(message.content))
    return (message.stated_at, message.seq) > (note.stated_at, note.seq) and bool(is_about_it)


def _projects(claim: Claim) -> list[str]:
    origins = [claim.message] if claim.message else claim.replaces
    return next(filter(None, (project_tags(origin.tags) for origin in origins)), [])


def _sources(claim: Claim) -> list[str]:
    """The ids of the note's source messages.

    They are the quoted message, plus any adjacent message that the note takes words from, plus the
    sources of any replaced note that it takes words from.
    """
    if not (message := claim.message):
        return list(dict.fromkeys(id for old in claim.replaces for id in old.sources))
    rest, found = _words(claim.text) - _words(message.content[:20_000]), [message.id]
    for other in [*claim.replaces, *_beside(claim, message)]:
        if len(taken := rest & _words(other.content[:20_000])) >= max(2, len(rest) / 2):
            found += [other.id] if other.role else other.sources
            rest -= taken
    return list(dict.fromkeys(found))


def _store(writer: Writer, scope: Scope, claim: Claim, given: Json) -> Memory:
    origin = claim.message or max(claim.replaces, key=lambda old: old.stated_at, default=None)
    record: Json = {"type": "long", "stability": 365, "importance": _IMPORTANCE}
    if origin and claim.by != BY_AGENT:
        record |= {"timestamp": origin.timestamp, "stated_at": origin.stated_at}
        record |= {"session": origin.session, "speaker": origin.speaker}
        record["tags"] = [] if claim.everywhere else _projects(claim)
        record["importance"] = max([_IMPORTANCE, *(old.importance for old in claim.replaces)])
    record |= given | {"content": claim.text, "kind": claim.kind, "source": claim.by}
    record["sources"] = _sources(claim)
    if quote := claim.quote or (origin and origin.metadata.get("quote")):
        record["metadata"] = record.get("metadata", {}) | {"quote": quote}
    note = building.build(record, scope, writer.clock())
    is_said_anew = claim.by == BY_USER and claim.message and claim.message.owed
    if not is_said_anew and sameness.was_forgotten(writer.store, note):
        raise UnfoundedError("it was forgotten")
    if dismissal.was_dismissed(writer.store, note):
        raise UnfoundedError("The user has dismissed this note. `restore` brings it back.")
    stored = adding.add(writer, note, {"timestamp": True} | given, lambda _: None)
    if stored.id == note.id:
        news.add(writer.store, scope, stored.id)
    for old in claim.replaces:
        if old.seq != stored.seq:
            retire(writer, old, successor=stored)
    is_known_already = stored.id != note.id and claim.by == BY_USER
    return count_repeat(writer, stored) if claim.is_repeat or is_known_already else stored


def retire(writer: Writer, note: Memory, successor: Memory | None = None) -> None:
    """Mark a note as superseded. Its versions become part of the successor's history, if any."""
    until = max(note.valid_from, successor.valid_from) if successor else writer.clock()
    writer.change(note, state="superseded", valid_until=until)
    if successor:
        versions = writer.store.memories.by_chains([note.chain])
        writer.store.memories.change([version.seq for version in versions], chain=successor.chain)


def count_repeat(writer: Writer, note: Memory) -> Memory:
    """What the user has had to repeat comes earlier in the brief."""
    if note.source not in (BY_USER, BY_MODEL, BY_AGENT) or note.importance >= _MOST_IMPORTANCE:
        return note
    return writer.change(note, importance=round(note.importance + _PER_REPEAT, 2))
