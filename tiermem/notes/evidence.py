"""The background model's input: existing notes, and the conversation with its repeats marked."""

import re
from collections.abc import Iterator, Sequence
from datetime import date
from heapq import nlargest
from typing import NamedTuple

from tiermem import lexicon
from tiermem.folder.projects import aliases
from tiermem.lifecycle.intake import Intake
from tiermem.notes import dismissal, lessons
from tiermem.notes.typed import typed_text
from tiermem.records import AUTOMATED, NOTE_KINDS, Filter, Memory, project_of, project_tags
from tiermem.store.tables import Store
from tiermem.text.failures import Failure, error_message
from tiermem.text.prose import is_filler, prose_sentences, shortened
from tiermem.text.quoting import quote
from tiermem.text.sentences import sentences
from tiermem.text.terms import content_terms, is_word

_TYPED, _PASTED, _REPLY = 700, 120, 240  # bytes that are shown of each
_ON_FAILURE = 2  # sentences of a reply, from wherever it tells of what went wrong
_MOST_IMPORTANT, _MATCHING, _DISMISSED = 80, 15, 15  # notes
_EARLIER_TURNS = 30  # that are compared with one clause
_CLAUSES, _RECURRENCES = 6, 2  # looked up in one turn, and shown beside it
_FAILURES, _MOST_FAILURES = 3, 100  # shown of one turn, and read of one stretch
_TOUCHED = 0.25  # the share of a lesson's words that one message or failure has
_ALIKE = 0.5  # Dice's coefficient of two clauses' words


class Turn(NamedTuple):
    stretch: int  # its place in the batch
    messages: list[Memory]  # a prompt and its replies. Either may be missing
    failures: Sequence[Memory] = ()  # the records of its failed commands


def size(messages: Sequence[Memory]) -> int:
    """About how many tokens they take in a prompt."""
    return sum(10 + min(m.tokens, (_TYPED if m.role == "user" else _REPLY) // 3) for m in messages)


def turns(stretches: Sequence[Sequence[Memory]]) -> list[Turn]:
    """Without those in which a program did the asking."""
    found: list[Turn] = []
    for number, stretch in enumerate(stretches):
        for message in stretch:
            if message is stretch[0] or message.role == "user":
                found.append(Turn(number, []))
            found[-1].messages.append(message)
    return [turn for turn in found if AUTOMATED not in turn.messages[0].tags]


def failures_in(store: Store, stretch: Sequence[Memory]) -> list[Memory]:
    """The records of the commands that failed during some messages of one session, oldest first."""
    first = stretch[0]
    # A reply's commands ran before it. So if one comes first, go back to the message before it,
    # or to the start of a session that the host began with no prompt.
    opening = [first] if first.role == "user" else store.messages.beside(first, 1, later=False)
    since = opening[0].at if opening else None
    during = Filter(session=first.session, since=since, until=stretch[-1].at)
    return store.memories.failures(first.scope, during, ":", _MOST_FAILURES)[::-1]


def with_failures(found: Sequence[Turn], records: Sequence[Memory]) -> list[Turn]:
    """Each error is shown once: by a record that has a fix, if any has."""
    by_error: dict[str, Memory] = {}
    for record in sorted(records, key=lambda record: not Failure.parse(record.content).fix):
        by_error.setdefault(error_message(Failure.parse(record.content).error), record)
    left, placed = list(by_error.values()), []
    for turn in found:
        last = turn.messages[-1]
        own = [m for m in left if m.session == last.session and m.at <= last.at]
        left = [record for record in left if record not in own]
        placed.append(turn._replace(failures=own[:_FAILURES]))
    return placed


def _seen_from(store: Store, message: Memory) -> Filter:
    """A filter for the owner's memories in the message's project, and the global ones."""
    name = project_of(message.tags)
    return Filter(project=(name, *aliases(store.db.folder, name)) if name else (), shared=False)


def notes(store: Store, said: Sequence[Memory], now: float) -> list[Memory]:
    """The most important notes, plus those that best match the user's messages. Oldest first."""
    scope, labels = said[0].scope, (*NOTE_KINDS, "safety")
    wanted = _seen_from(store, said[0])._replace(types=("long",), labels=labels, current_at=now)
    found = store.memories.most_important(scope, wanted, _MOST_IMPORTANT)
    if len(found) == _MOST_IMPORTANT:
        typed = " ".join(message.content[:_TYPED] for message in said if message.role == "user")
        words = dict.fromkeys(list(filter(is_word, content_terms(typed)))[:200], 1.0)
        found += store.memories.by_seqs(store.keywords.matching(scope, wanted, words, _MATCHING))
    return sorted({note.seq: note for note in found}.values(), key=lambda n: (n.at, n.content))


def notes_text(held: Sequence[Memory], shown: Sequence[Turn]) -> str:
    """Format the notes for the prompt.

    Lessons unrelated to the conversation are left out, since none of its turns can change them.
    """
    texts = [m.content[:_TYPED] for turn in shown for m in [*turn.messages, *turn.failures]]
    said = [set(content_terms(text)) for text in texts]

    def is_touched(lesson: Memory) -> bool:
        words = set(filter(is_word, content_terms(lesson.content)))
        return any(len(words & other) >= _TOUCHED * len(words) for other in said)

    def line(number: int, note: Memory) -> str:
        kind = "fact" if note.label == "safety" else note.label
        where = "" if project_tags(note.tags) else ", everywhere"
        return f"{number}. [{kind}{where}] {quote(shortened(note.content, _TYPED))}"

    lines = (line(n, m) for n, m in enumerate(held, 1) if m.label != "lesson" or is_touched(m))
    return "\n".join(["<notes>", *lines, "</notes>"])


def dismissed_text(store: Store, said: Memory) -> str:
    """The latest notes that the user has dismissed, as the model may put one in new words."""
    found = dismissal.dismissed(store, said.scope, _seen_from(store, said))[:_DISMISSED]
    lines = [f"- {quote(shortened(note.content, _PASTED))}\n" for note in found]
    return f"The user has dismissed these. Write none again:\n{''.join(lines)}" if lines else ""


def conversation_text(store: Store, shown: Sequence[Turn]) -> str:
    lines, recurring = ["<conversation>"], set[str]()
    for number, turn in enumerate(shown, 1):
        first = turn.messages[0]
        if number == 1 or turn.stretch != shown[number - 2].stretch:
            lines.append(f"Session {turn.stretch + 1}, {date.fromisoformat(first.day):%A %Y-%m-%d}")
            before = store.messages.beside(first, 1, later=False)
            lines += [f"before: {_reply(m)}" for m in before if m.role == "assistant"]
        lines.append(f"Turn {number}")
        for message in turn.messages:
            if message.role == "user":
                lines += _prompt_lines(store, message, recurring)
            elif message is turn.messages[-1]:
                lines.append(f"{quote(message.who or '')[1:-1]}: {_reply(message, turn)}")
        lines += (_failure_line(store, record) for record in turn.failures)
    return "\n".join([*lines, "</conversation>"])


def _failure_line(store: Store, record: Memory) -> str:
    failure, wanted = Failure.parse(record.content), _seen_from(store, record)
    alike = lessons.with_error(store, record.scope, wanted, failure.error)
    sessions = len({other.session for other in alike} - {record.session})
    fixes = (Failure.parse(other.content) for other in [record, *alike])
    told = next((other for other in fixes if other.fix), failure).text().replace("\n", "; ")
    return f"command{f', as in {sessions} other sessions' * bool(sessions)}: {quote(told)}"


def _reply(message: Memory, turn: Turn | None = None) -> str:
    """An excerpt. A reply's start says what was done, and its end what is open or asked.

    If something failed in the turn, the sentences about that take the place of the start, as an
    agent names the cause wherever it comes upon it.
    """
    text = Intake().text(message.content, message.role)
    said = prose_sentences(f"{text[:3000]}\n{text[3000:][-3000:]}")
    said = [sentence for sentence in said[:-1] if not _announces_a_step(sentence)] + said[-1:]
    data = " ".join(said).encode()
    if len(data) <= _REPLY:
        return quote(data.decode())
    start, end = data[: _REPLY // 2], data[-_REPLY // 2 :]
    if causes := _about_failures(said[:-1], turn) if turn else []:
        start = " ".join(shortened(sentence, 2 * _REPLY // 3) for sentence in causes).encode()
    return quote((start + "…".encode() + end).decode(errors="ignore"))


def _announces_a_step(sentence: str) -> bool:
    """As "Let me read the file" does."""
    return lexicon.has("at_work", sentence) and not lexicon.has("done", sentence)


def _about_failures(said: Sequence[str], turn: Turn) -> list[str]:
    """The sentences that share most words with the turn's failed commands or reported error."""
    prompts = [message.content[:_TYPED] for message in turn.messages if message.role == "user"]
    errors = [" ".join(Failure.parse(record.content)[:2]) for record in turn.failures]
    errors += [prompt for prompt in prompts if lexicon.has("failure", prompt)]
    if not (words := set(content_terms(" ".join(errors)))):
        return []
    shared = {sentence: len(words.intersection(content_terms(sentence))) for sentence in said}
    best = nlargest(_ON_FAILURE, shared, key=shared.__getitem__)
    return [sentence for sentence in shared if sentence in best and shared[sentence] > 1]


def _prompt_lines(store: Store, message: Memory, recurring: set[str]) -> Iterator[str]:
    """`recurring` has the clauses whose recurrence has been shown, and gains this turn's."""
    text = Intake().text(message.content, message.role)
    typed = typed_text(text)
    if text.startswith("> "):  # answers, each under its question
        asked = (shortened(x, _PASTED) if x.startswith("> ") else x for x in text.split("\n"))
        yield f"user, in answer: {quote(shortened(' '.join(asked), _TYPED))}"
        return
    yield f"{quote(message.who or '')[1:-1]}: {quote(shortened(typed, _TYPED))}"
    if len(text) > len(typed) + _PASTED:
        rest = (line for line in text[:4000].splitlines() if line.strip()[-20:] not in typed)
        yield f"pasted: {quote(shortened(' '.join(' '.join(rest).split()), _PASTED))}"
    found = (_recurrence(store, message, clause) for clause in _clauses(typed)[:_CLAUSES])
    fresh = [pair for pair in found if pair and pair[1] not in recurring]
    for sessions, earlier in sorted(set(fresh), reverse=True)[:_RECURRENCES]:
        recurring.add(earlier)
        yield f"said before, in {sessions} other sessions: {quote(shortened(earlier, 160))}"


def _clauses(typed: str) -> list[str]:
    pieces = (piece for said in sentences(typed[:_TYPED]) for piece in re.split(", |，", said))
    return [piece.strip() for piece in pieces if not is_filler(piece)]


def earlier_prompts(store: Store, message: Memory, words: set[str]) -> list[Memory]:
    """Those of other sessions that the user typed, and that have most of the words."""
    wanted = _seen_from(store, message)._replace(
        types=("short", "archive"), until=message.at, role="user"
    )
    seqs = store.keywords.matching(message.scope, wanted, dict.fromkeys(words, 1.0), _EARLIER_TURNS)
    return [
        m
        for m in store.memories.by_seqs(seqs)
        if m.is_user_written and m.session != message.session
    ]


def _recurrence(store: Store, message: Memory, clause: str) -> tuple[int, str] | None:
    """The number of earlier sessions with a similar user clause, and the closest such clause."""
    words, alike = set(filter(is_word, content_terms(clause))), []
    for earlier in earlier_prompts(store, message, words):
        for other in _clauses(typed_text(Intake().text(earlier.content[:4000]))):
            theirs = set(filter(is_word, content_terms(other)))
            if (dice := 2 * len(words & theirs) / (len(words) + len(theirs))) >= _ALIKE:
                alike.append((dice, other, earlier.session))
    return (len({session for _, _, session in alike}), max(alike)[1]) if alike else None
