"""Finding the concepts of the memories that the queue names."""

import time

from tiermem.graph.extraction import extract, without_address
from tiermem.records import Memory
from tiermem.store.concepts import Mention, concept_key, stated
from tiermem.store.jobs import CONCEPTS
from tiermem.store.tables import Store
from tiermem.worker.shared import Shared


def step(shared: Shared) -> bool:
    with shared.writer() as writer:
        store = writer.store
        if not store.jobs.has_ready(CONCEPTS, time.time()):
            return False
        jobs = store.jobs.claim(CONCEPTS, shared.holder, time.time(), 100)
        found: dict[int | None, tuple[Memory, list[Mention]]] = {}
        fresh: set[tuple[str, str]] = set()
        for memory in store.memories.by_seqs([job.memory or 0 for job in jobs]):
            found[memory.seq] = memory, (mentions := _mentions(store, memory, fresh))
            fresh |= {(memory.user, mention.concept) for mention in mentions}
        with writer.transaction():
            for job in jobs:
                if store.jobs.finish(job):
                    store.concepts.put(*found[job.memory])
        return True


def _mentions(store: Store, memory: Memory, fresh: set[tuple[str, str]]) -> list[Mention]:
    """The concepts that a memory mentions.

    None are extracted from a summary's text: it covers a whole conversation, so it would link all
    of that conversation's concepts to each other.
    """

    def is_known(concept: str) -> bool:
        return (memory.user, concept) in fresh or store.concepts.exists(memory.user, concept)

    if memory.kind == "summary" or memory.is_failure or (memory.is_said and not memory.is_message):
        return stated(memory)
    if not memory.speaker:
        return stated(memory) + extract(memory.content, is_known)
    # A message is about whoever speaks, and not about whom it addresses.
    around = store.messages.neighbours([memory.seq])[memory.seq]
    others = {m.speaker for m in store.memories.by_seqs([seq for seq in around if seq])}
    text = without_address(memory.content, filter(None, others - {memory.speaker}))
    speaker = Mention(concept_key(memory.speaker), memory.speaker, "person")
    return [speaker, *stated(memory), *extract(text, is_known)]
