"""Each session's thread of work: what it is for, what is done and what is still open.

Nothing of it is stored. It is read from the session's summary and its last messages, so it changes
with them and goes with them.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from tiermem import lexicon
from tiermem.lifecycle.intake import Intake
from tiermem.notes.typed import typed_text
from tiermem.recall import render
from tiermem.recall.passages import ending, gist
from tiermem.recall.render import Group, Line, note_line
from tiermem.recall.replacements import successors
from tiermem.records import AUTOMATED, COMPACTION, DAY, MESSAGE_TIERS, Filter, Memory, Scope
from tiermem.store.tables import Store
from tiermem.text.prose import is_denial, is_filler, prose_sentences, shortened
from tiermem.text.sentences import is_question
from tiermem.text.terms import content_terms, is_word

_KEPT = 30 * DAY  # older unfinished work is shown only when the user asks
_KEPT_IF_ASKED = 365 * DAY
_SESSIONS, _SHOWN = 20, 3  # the latest that are read, and those of them that are shown
_OVERTAKEN = 4  # after this many newer sessions of work, a thread is shown only on request
_MESSAGES, _LAST = 60, 4  # messages read per session; the last few are checked for open items
_LISTED = 4  # items under a heading such as "Still to do:"
_CLOSING = 3  # paragraphs at the end of a reply
_HEADING = r"(?m)^#{1,6} ([^\n:：]{1,60})[:：]?$"
_DONE = 0.6  # the share of an open item's words that a later reply must report


class Thread(NamedTuple):
    said: list[Memory]  # its last messages, oldest first
    summary: Memory | None  # a model's or the host's


def is_asked_for(prompt: str) -> bool:
    """As by "where were we", which has no subject to match."""
    return len(prompt) < 100 and lexicon.has("asks_for_open_work", prompt)


class OpenWork:
    def __init__(self, store: Store, scope: Scope, wanted: Filter, now: float) -> None:
        self._store, self._scope, self._wanted, self._now = store, scope, wanted, now
        tiers = tuple(tier for tier in MESSAGE_TIERS if tier in wanted.types)
        self._talk = wanted._replace(types=tiers, shared=False)

    def own(self, session: str, since: float | None) -> list[Group]:
        """A recap of the current session, for when the model no longer sees its start.

        The model still sees the messages from `since` on, so those are left out.
        """
        thread = self._thread(session, since)
        return list(self._in_full(thread, render.COMPACTED)) if thread else []

    def elsewhere(self, session: str, *, is_asked: bool = False) -> list[Group]:
        """A line for each of the project's latest sessions that has left something open.

        The last session that did some work comes in full if nothing says how it ended, or if it
        `is_asked` for and nothing is open.
        """
        groups: list[Group] = []
        threads, worked = list[Thread](), list[Thread]()
        for thread in self._others(session, _KEPT_IF_ASKED if is_asked else _KEPT):
            threads.append(thread)
            if line := self._in_brief(thread):
                groups.append([line])
            if line or not self._is_trivial(thread):
                worked.append(thread)
            if len(groups) == _SHOWN or (len(worked) == _OVERTAKEN and not is_asked):
                break
        for last in (worked or threads * is_asked)[:1]:
            if not _tells_its_end(last) or (is_asked and not groups):
                groups += self._in_full(last, render.LAST)
        return groups

    def _is_trivial(self, thread: Thread) -> bool:
        """Whether the session was trivial.

        It had no request, or only one, which was answered or became a note.
        """
        if len(requests := _requests(thread)) != 1:
            return not requests
        drawn = self._store.memories.by_sources([requests[0].id])
        return thread.said[-1].role == "assistant" or any(memory.label for memory in drawn)

    def _others(self, session: str, within: float) -> Iterator[Thread]:
        lately = self._talk._replace(since=self._now - within, project=self._talk.project or None)
        for name, *_ in self._store.messages.sessions(self._scope, lately, _SESSIONS):
            if name != session and (thread := self._thread(name, None)):
                yield thread

    def _thread(self, session: str, before: float | None) -> Thread | None:
        store, scope, talk = self._store, self._scope, self._talk._replace(session=session)
        said = store.messages.ending(scope, talk, _MESSAGES) if talk.types else []
        said = [
            m for m in said if AUTOMATED not in m.tags and (before is None or m.stated_at < before)
        ]
        if not said or said[-1].is_document:
            return None
        own = self._wanted._replace(session=session, kind="summary", shared=False)
        latest = store.memories.find(scope, own._replace(since=said[-1].at - DAY), 1)
        written = (m for m in latest if m.metadata.get("method") != "extractive")
        return Thread(said, next(written, None))

    def _open(self, thread: Thread) -> list[tuple[Memory, str]]:
        """Each item that is neither done nor changed since, with the memory that tells of it."""
        if not (items := _items(thread)):
            return []
        drawn = self._store.memories.by_sources([message.id for message in thread.said])
        ended = [_words(m.content) for m in drawn if m.label == "plan" and m.state != "active"]
        items = [pair for pair in items if not any(_is_in(pair[1], words) for words in ended)]
        return [(memory, item) for memory, item in items if not self._is_done(memory, item)]

    def _is_done(self, told_in: Memory, item: str) -> bool:
        words = _words(lexicon.pattern("unfinished").sub(" ", item.lower()))
        replies = self._talk._replace(role="assistant", since=told_in.at)
        seqs = self._store.keywords.matching(self._scope, replies, dict.fromkeys(words, 1.0), 5)
        for reply in self._store.memories.by_seqs(seqs):
            if reply.id != told_in.id and reply.id not in told_in.sources:
                left, said = " ".join(_left_open(reply)), prose_sentences(reply.content[:4000])
                report = [x for x in said if x not in left and not is_question(x)]
                if _reports_work(report) and len(words & _words(" ".join(report))) >= _DONE * len(
                    words
                ):
                    return True
        return False

    def _in_brief(self, thread: Thread) -> Line | None:
        if not (items := self._open(thread)):
            return None
        memory, requests = items[-1][0], _requests(thread)
        left = shortened(" ".join(item for source, item in items if source is memory), 200)
        if memory is thread.summary:
            purpose = shortened(next(iter(prose_sentences(memory.content)), ""), 100)
            return Line(render.OPEN, memory, f"{purpose} Open: {left}")
        asked = [
            prompt for prompt in requests if prompt.seq < memory.seq and prompt.day == memory.day
        ]
        purpose = f"Asked: {shortened(_last_words(asked[0]), 100)} | " if asked else ""
        return Line(render.OPEN, memory, purpose + left)

    def _in_full(self, thread: Thread, heading: str) -> Iterator[Group]:
        """Its summary with what is open, its last exchange, and what it set out to do."""
        (said, summary), prompts = thread, _requests(thread)
        if summary:
            text = ending(summary.content, 560 if summary.metadata["method"] == COMPACTION else 300)
            left = " ".join(item for source, item in self._open(thread) if source is summary)
            yield [Line(heading, summary, text + f" Open: {shortened(left, 200)}" * bool(left))]
        replies = [m for m in said if m.role == "assistant" and not is_denial(m.content)]
        is_summarised, is_long = summary and said[-1].id in summary.sources, len(prompts) > 2
        groups = (
            [[prompts[-1], *replies[-1:]]] if prompts and (is_long or not is_summarised) else []
        )
        if not is_summarised:
            opening = [prompt for prompt in prompts if prompt.day == said[-1].day][:1]
            groups += ([prompt] for prompt in [*opening, *prompts[-2:-1]])
        later = successors(self._store, self._scope, self._wanted, [m for g in groups for m in g])
        for group in groups:
            notes = [note for message in group for note in later.get(message.seq, [])]
            lines = [Line(heading, m, _last_words(m), render.due(m)) for m in group]
            yield lines + [note_line(note, self._scope, gist(note, 300)) for note in notes]


def _items(thread: Thread) -> list[tuple[Memory, str]]:
    """What it has left open."""
    said, summary, items = thread.said[-_LAST:], thread.summary, []
    if summary and "open" in summary.metadata:  # a model has judged all that it covers
        said = [message for message in said if message.id not in summary.sources]
        items = [(summary, item) for item in prose_sentences(str(summary.metadata["open"]))]
    for before, message in zip([None, *said], said, strict=False):
        if not (before and is_asked_for(before.content)):  # that reply only repeats others
            items += [(message, item) for item in _left_open(message)]
    return items


def _tells_its_end(thread: Thread) -> bool:
    """Whether it names what is open, or is known to be finished."""
    (*_, last), summary = thread
    if summary and "open" in summary.metadata and last.id in summary.sources:
        return True
    said = prose_sentences(last.content[:4000]) if last.role == "assistant" else []
    return bool(_items(thread)) or (_reports_work(said) and not is_question(said[-1]))


def _reports_work(sentences: list[str]) -> bool:
    return any(lexicon.has("done", sentence) for sentence in sentences)


def _requests(thread: Thread) -> list[Memory]:
    prompts = (message for message in thread.said if message.role == "user")
    return [m for m in prompts if not is_filler(m.content) and not is_asked_for(m.content)]


def _left_open(message: Memory) -> list[str]:
    """The unfinished work that a message mentions near its end, including a "To do" list.

    Not counted: what an agent says is still needed just before doing it, and a user's "still
    fails", which is a request.
    """
    text, is_users = Intake().text(message.content[-4000:], message.role), message.role == "user"
    closing = re.sub(_HEADING, r"\1:", "\n\n".join(text.split("\n\n")[-_CLOSING:]))
    said = prose_sentences(typed_text(text) if is_users else closing)
    for place, sentence in enumerate(said):
        is_heading = sentence.endswith((":", "：")) or len(sentence.encode()) < 20
        items = [x for x in said[place : place + _LISTED + is_heading] if not is_question(x)]
        if sentence not in items or not lexicon.has(
            "put_off" if is_users else "unfinished", sentence
        ):
            continue
        if lexicon.has("nothing_left", " ".join(items[: 1 + is_heading])):
            return []
        if not any(lexicon.has("at_work", later) for later in said[place:]):
            if is_heading:
                return [" ".join(items[:2]), *items[2:]] if items[1:] else []
            return [x for x in items if x == sentence or lexicon.has("unfinished", x)]
    return []


def _is_in(item: str, words: set[str]) -> bool:
    """Whether any clause of the item overlaps enough with `words`.

    One clause is enough, because a single outdated date makes the whole item unfit to show.
    """
    clauses = (_words(clause) for clause in re.split("[,，;；]", item))
    return any(len(own & words) >= max(2, len(own) / 3) for own in clauses)


def _words(text: str) -> set[str]:
    return set(filter(is_word, content_terms(text)))


def _last_words(message: Memory) -> str:
    text = Intake().text(message.content, message.role)
    if message.role != "user":
        return ending(text, 200)
    typed = " ".join(typed_text(text).split())
    return shortened(typed, 200) or (text and gist(message._replace(content=text), 80))
