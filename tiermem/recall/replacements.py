"""A memory's replacements and derived notes, found by stored links and never by similarity."""

from collections.abc import Sequence

from tiermem.records import FACT_TIERS, Filter, Memory, Scope
from tiermem.store.tables import Store


def successors(
    store: Store, scope: Scope, wanted: Filter, memories: Sequence[Memory]
) -> dict[int, list[Memory]]:
    """Map each memory's `seq` to its successors. Memories that have none are left out.

    A successor overrides the memory, or has replaced a note that was derived from it.
    """
    messages = {memory.id: memory for memory in memories if memory.role}
    links = store.changes.after([memory.seq for memory in memories])
    for old in store.memories.by_sources(list(messages)):
        if old.state == "superseded" and old.kind != "summary":
            for new in store.memories.by_chains([old.chain]):
                left_behind = (set(old.sources) - set(new.sources)) & messages.keys()
                links += [(messages[id].seq, new.seq) for id in left_behind]
    current = {m.seq: m for m in store.memories.among(scope, wanted, [new for _, new in links])}
    found: dict[int, list[Memory]] = {}
    for earlier, later in dict.fromkeys(map(tuple, links)):
        if later in current:
            found.setdefault(earlier, []).append(current[later])
    return found


def annotated(
    store: Store, scope: Scope, memories: Sequence[Memory], found_by: Filter
) -> list[Memory]:
    """Each with what has replaced it, and with the notes that were drawn from it.

    Those keep to the project and the moment of the filter that the memories were `found_by`.
    """
    wanted = Filter(project=found_by.project, as_of=found_by.as_of, current_at=found_by.current_at)
    later, notes = successors(store, scope, wanted, memories), dict[str, list[Memory]]()
    drawn = [note.seq for note in store.memories.by_sources([m.id for m in memories if m.role])]
    for note in store.memories.among(scope, wanted._replace(types=FACT_TIERS), drawn):
        for source in note.sources if note.label else ():
            notes.setdefault(source, []).append(note)
    return [
        memory._replace(later=(*later.get(memory.seq, ()),), notes=(*notes.get(memory.id, ()),))
        for memory in memories
    ]
