"""Erasing memories, with everything that repeats their words."""

from collections.abc import Sequence

from tiermem.lifecycle.writer import Writer
from tiermem.records import Memory, Owed, new_id

_RETIRED = ("superseded", "merged")


def in_order(versions: Sequence[Memory]) -> list[Memory]:
    """A memory's versions, oldest first."""
    return sorted(versions, key=lambda m: (m.state not in _RETIRED, m.valid_until or 0, m.seq))


def erase(writer: Writer, memories: Sequence[Memory]) -> list[Memory]:
    """Erase the memories, their earlier versions, and what was made from them. Returns them all.

    A summary that goes is made again from its other messages. A fact that a vanished distilled
    fact had replaced becomes current again.
    """
    store = writer.store
    chains = _chains(writer, memories)
    doomed: dict[int, Memory] = {}
    ids: list[str] = []
    for memory in memories:
        versions = chains[memory.chain]
        position = [version.seq for version in versions].index(memory.seq)
        doomed |= {version.seq: version for version in versions[: position + 1]}
        # `update` hands the id on to the new text, while summaries still hold the old.
        ids += [version.id for version in versions if version.at == memory.at]
    ids += [memory.id for memory in doomed.values()]
    derived: list[Memory] = []
    fresh = ids
    while found := [m for m in store.memories.by_sources(fresh) if m.seq not in doomed]:
        found = [memory for memory in found if memory.user == memories[0].user]
        doomed |= {memory.seq: memory for memory in found}
        derived += found
        fresh = [memory.id for memory in found]
        ids += fresh

    documents = store.documents.made_from(ids)
    for document in documents:
        store.documents.delete(document.seq)
    store.memories.delete(list(doomed.values()))
    for memory in doomed.values():
        writer.note(memory)

    summaries = [m for m in derived if m.kind == "summary" and m.state == "active"]
    for message in store.memories.by_ids([id for m in summaries for id in m.sources]):
        if message.state == "active":
            store.memories.change([message.seq], owed=Owed.REDO)
    for message in store.memories.by_ids([id for d in documents for id in d.sources]):
        if message.owed == Owed.QUEUED:
            store.memories.change([message.seq], owed=Owed.NOW)
    for versions in _chains(writer, [m for m in derived if m.state == "active"]).values():
        if versions[-1].state in _RETIRED:
            writer.change(versions[-1], state="active", valid_until=None)
    if memories:
        texts = [text for memory in doomed.values() for text in (memory.content, *memory.entities)]
        store.concepts.drop_links_of_erased(memories[0].user, texts)
        _clear_traces(writer, memories[0].user)
    return list(doomed.values())


def report(writer: Writer, named: Sequence[Memory], erased: Sequence[Memory]) -> None:
    """Say what else went, and where the words may still be."""
    if more := len(erased) - len(named):
        writer.notify(f"Also erased, as earlier versions or made from it: {more:,}.")
    for memory in named:
        if memory.kind != "summary" and (left := writer.store.memories.by_ids(memory.sources)):
            writer.notify(f"Its source, {left[0].id[:8]}, is still stored.")
    writer.name_leftovers()


def _chains(writer: Writer, memories: Sequence[Memory]) -> dict[str, list[Memory]]:
    chains: dict[str, list[Memory]] = {}
    scopes = {memory.chain: memory.scope for memory in memories}
    for version in in_order(writer.store.memories.by_chains(list(scopes))):
        if version.scope == scopes[version.chain]:
            chains.setdefault(version.chain, []).append(version)
    return chains


def _clear_traces(writer: Writer, user: str) -> None:
    writer.store.documents.blank_errors(user)
    writer.store.troubles.blank_errors()
    writer.store.meta.set("erasure", new_id())  # ChromaDB keeps deleted text, so it is rebuilt
    writer.erased = True
    writer.config.folder.remove_drafts()
