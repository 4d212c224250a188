"""For a person who checks on the memory: what it has learned, and what an agent was shown."""

from tiermem.folder import shown as log
from tiermem.lifecycle.erasure import in_order
from tiermem.records import (
    BY_AGENT,
    BY_MODEL,
    BY_USER,
    EVERY_VERSION,
    FACT_TIERS,
    Filter,
    Json,
    Memory,
    Scope,
)
from tiermem.store.tables import Store
from tiermem.text import times

_WRITERS = {BY_USER: "user", BY_AGENT: "agent", BY_MODEL: "model"}


def learned(store: Store, scope: Scope, wanted: Filter, limit: int, offset: int) -> list[Json]:
    """The current notes, the last written first."""
    wanted = wanted._replace(types=FACT_TIERS, shared=False)
    notes = store.memories.last_written(scope, wanted, limit, offset)
    versions = in_order(store.memories.by_chains([note.chain for note in notes]))

    def entry(note: Memory) -> Json:
        earlier = [m for m in versions if m.chain == note.chain and m.state != "active"]
        last = [m for m in earlier if m.valid_until == earlier[-1].valid_until]  # 2+ if merged
        return note.to_json() | {
            "by": "import" if note.is_document else _WRITERS.get(note.source or "", "user"),
            "quote": note.metadata.get("quote") or None,
            "replaced": [old.to_json() for old in last if old.scope == scope],
        }

    return [entry(note) for note in notes]


def shown(store: Store, scope: Scope, session: str) -> list[Json]:
    """Each memory in the version that was shown. What has been forgotten since is only counted."""
    found = []
    for block in log.blocks(store.db.folder, scope, session):
        keys = block["keys"]
        then = {m.seq: m for m in store.memories.among(scope, EVERY_VERSION, [*keys.values()])}
        # A deleted memory's seq may have been reused, so check that the chain is the same.
        chains = {memory.id: memory.chain for memory in store.memories.by_ids([*keys])}
        memories = [
            then[key].to_json()
            for id, key in keys.items()
            if key in then and then[key].chain == chains.get(id)
        ]
        told = {"timestamp": times.stamp(block["at"]), "occasion": block["occasion"]}
        found.append(told | {"memories": memories, "forgotten": len(keys) - len(memories)})
    return found
