"""Dismissing a note: it goes to the trash, its conversation stays, and nobody writes it again."""

from tiermem import lexicon
from tiermem.errors import InputError
from tiermem.lifecycle import sameness
from tiermem.lifecycle.writer import Writer
from tiermem.records import BY_USER, DISMISSED, FACT_TIERS, Filter, Memory, Scope, project_tags
from tiermem.store.tables import Store
from tiermem.text.excision import overlap
from tiermem.text.terms import content_terms, is_pair

_ALIKE = 0.7  # Dice's coefficient of two notes' words
_MOST = 2000


def dismiss(writer: Writer, note: Memory) -> Memory:
    if note.type not in FACT_TIERS or note.role:
        raise InputError(f"{note.id[:8]} is not a note. See `profile`, or erase it with `forget`.")
    if note.state != "active":
        raise InputError(f"{note.id[:8]} is already {note.state}; there is nothing to dismiss.")
    marked = note.metadata | {DISMISSED: True}
    return writer.change(note, state="trashed", metadata=marked, changed_at=writer.clock())


def dismissed(store: Store, scope: Scope, wanted: Filter) -> list[Memory]:
    """The latest first."""
    wanted = wanted._replace(types=FACT_TIERS, states=("trashed",), shared=False)
    return [m for m in store.memories.find(scope, wanted, _MOST) if m.metadata.get(DISMISSED)]


def was_dismissed(store: Store, note: Memory) -> bool:
    """In its project, or everywhere."""
    return any(
        _repeats(note, old)
        for old in dismissed(store, note.scope, Filter())
        if not (project_tags(old.tags) and project_tags(note.tags))
        or project_tags(old.tags) == project_tags(note.tags)
    )


def _repeats(note: Memory, old: Memory) -> bool:
    """Whether `note` repeats the dismissed note `old`.

    A model's or an agent's paraphrase counts as a repeat. The user's paraphrase is a new note.
    """
    quote, old_quote = (str(m.metadata.get("quote") or m.content) for m in (note, old))
    if _meaning(note.content) in (_meaning(old.content), _meaning(old_quote)):
        return True
    if note.source == BY_USER:
        return False
    if set(note.sources) & set(old.sources) and overlap(quote, old_quote):
        return True
    (forbids, new), (forbade, known) = _meaning(note.content), _meaning(old.content)
    shared = len(set(new) & set(known))
    return forbids == forbade and 2 * shared > _ALIKE * (len(set(new)) + len(set(known)))


def _meaning(text: str) -> tuple[bool, list[str]]:
    """Whether it forbids, and its telling words in order."""
    words = [term for term in content_terms(text) if not is_pair(term)]
    return lexicon.has("prohibition", text), words or [sameness.wording(text)]
