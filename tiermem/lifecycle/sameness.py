"""The one meaning of "the same memory". Texts that could differ in meaning are never the same."""

from typing import NamedTuple

from tiermem.records import DAY, FACT_TIERS, Memory, derived_id, project_tags
from tiermem.store.tables import Store

_TELLING = 12  # bytes; a shorter line, such as "A cat", takes its meaning from its heading


class Identity(NamedTuple):
    wording: str
    voice: tuple[str, str | None]  # a fact is in the user's voice
    projects: frozenset[str]
    day: str | None  # of an event
    session: str | None  # of a message


def wording(text: str) -> str:
    """The text less what cannot change its meaning: spaces between words, and a final full stop.

    Letter case stays, as in `-r` and `-R`. So do indentation and the stop in `git add .`.
    """
    words = text.strip()
    if "  " in words or not words.isprintable():  # most texts are one tidy line
        words = "\n".join(
            line[: len(line) - len(line.lstrip())] + " ".join(line.split()) if line.strip() else ""
            for line in words.splitlines()
        )
    return words[:-1] if words.endswith((".", "。")) and words[-2:-1].isalnum() else words


def identity(memory: Memory) -> Identity:
    """Equal for two memories of one owner that are the same."""
    return Identity(
        wording(memory.content),
        (memory.role or "user", memory.speaker),
        frozenset(project_tags(memory.tags)),
        memory.day if memory.kind == "episodic" else None,
        memory.session if memory.is_message else None,
    )


def worded_alike(store: Store, memory: Memory) -> list[Memory]:
    """The owner's memories with this wording, in any tier and state."""
    words = wording(memory.content)
    found = store.memories.by_texts([words, f"{words}.", f"{words}。"])
    return [m for m in found if m.scope == memory.scope and wording(m.content) == words]


def known_fact(store: Store, memory: Memory) -> Memory | None:
    """The current fact that this one repeats."""
    if memory.type not in FACT_TIERS or memory.state != "active":
        return None
    for known in worded_alike(store, memory):
        is_current = known.type in FACT_TIERS and known.state == "active"
        is_current = is_current and not known.has_expired(memory.stated_at)
        if is_current and identity(known) == identity(memory):
            return known
    return None


def marks(memory: Memory) -> list[str]:
    """Tombstone hashes, which recognise a forgotten memory if it is imported under another id.

    A turn has hashes for each paragraph, as a hook may join paragraphs that a transcript keeps
    apart.
    """
    same = identity(memory)
    if memory.role is None:
        # A line imported from Markdown is prefixed with its headings, which may be renamed.
        line = same.wording.partition(": ")[2] if ".md" in (memory.source or "").lower() else ""
        texts = [same.wording, line] if len(line.encode()) >= _TELLING else [same.wording]
        return [
            derived_id(*memory.scope, text, same.voice, sorted(same.projects), same.day)
            for text in texts
        ]
    return [mark for either in _turn_marks(memory) for mark in either]


def _turn_marks(turn: Memory) -> list[list[str]]:
    """The tombstone hashes of each paragraph: one by session and, unless it is short, one by day.

    The hash by day catches a forked session, which repeats the turn under another session name.
    """
    found = []
    for text in filter(None, map(wording, wording(turn.content).split("\n\n"))):
        is_telling = len(text.encode()) >= _TELLING
        places: list[object] = [turn.session, *([turn.at // DAY] if is_telling else [])]
        voice = (turn.role, turn.speaker)
        found.append([derived_id(*turn.scope, place, voice, text) for place in places])
    return found


def was_forgotten(store: Store, memory: Memory) -> bool:
    is_marked = store.memories.is_forgotten
    if memory.role:
        paragraphs = _turn_marks(memory)
        telling = [either for either in paragraphs if len(either) > 1]
        return all(any(map(is_marked, either)) for either in telling or paragraphs)
    return any(map(is_marked, marks(memory) + marks(memory._replace(kind="semantic"))))
