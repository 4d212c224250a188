"""A page of a list of memories."""

from tiermem.records import Filter, Memory, Scope
from tiermem.store.tables import Store


def page(
    store: Store, scope: Scope, wanted: Filter, words: str | None, limit: int, offset: int
) -> list[Memory]:
    """Newest first. With `words`, of those that have them all."""
    if words is None:
        return store.memories.find(scope, wanted, limit, offset)
    from tiermem.text.terms import query_terms

    found = store.memories.by_seqs(store.keywords.having_all(scope, wanted, query_terms(words)))
    return found[::-1][offset : offset + limit]
