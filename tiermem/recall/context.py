"""What the model is shown: which memories go into a block."""

from collections.abc import Callable

from tiermem.lifecycle.writer import Writer
from tiermem.recall import block
from tiermem.recall.request import Context, Search
from tiermem.records import FACT_TIERS, Memory, Scope
from tiermem.store.tables import Store
from tiermem.text.tokens import Count

_MATCHES, _RECENT_SUMMARIES = 12, 3

Find = Callable[[Search, Callable[[Memory], bool]], list[Memory]]  # among those that pass the test


def choose(
    writer: Writer, scope: Scope, request: Context, find: Find, count: Count
) -> block.Composed:
    store, search, since = writer.store, request.search, request.shown_since

    def unseen(memory: Memory) -> bool:
        said_here = (memory.agent, memory.session) == (scope.agent, request.session)
        spoken = memory.is_message or memory.kind == "summary"
        return since is None or not (said_here and spoken and memory.at >= since)

    def listed(tier: str, limit: int) -> list[Memory]:
        if tier not in search.wanted.types:
            return []
        return store.memories.find(scope, search.wanted._replace(types=(tier,)), limit)

    matches: list[Memory] = []
    if search.text:
        matches = _without_sources(store, find(search._replace(top_k=_MATCHES), unseen))
    if request.opening or not search.text:
        matches += list(filter(unseen, listed("medium", 20)))[:_RECENT_SUMMARIES]
    core = [] if request.opening is False else listed("core", 500)
    # Dropped after ranking, or else the next best would be offered at every turn.
    core, matches = ([m for m in found if m.id not in request.shown] for found in (core, matches))
    has_window = since is None and "short" in search.wanted.types
    window = writer.window(scope, request.session) if has_window else []
    made = block.compose(core, matches, window, request.budget, count)
    while len(made.text.encode("utf-16-le")) > 2 * request.longest:
        budget = int(made.tokens * 0.8 * min(1, request.longest / len(made.text)))
        made = block.compose(core, matches, window, budget, count)
    said = set(map(block.line_identity, made.shown))
    if left_out := sum(block.line_identity(memory) not in said for memory in core):
        writer.notify(f"The budget has no room for {left_out} of the core memories.")
    return made


def _without_sources(store: Store, matches: list[Memory]) -> list[Memory]:
    """Less each request to remember whose fact is shown, and each source of a corrected fact."""
    found = {memory.id for memory in matches}
    dropped = {
        source
        for fact in store.memories.by_sources([m.id for m in matches if m.is_message])
        if fact.type in FACT_TIERS
        and (fact.state == "superseded" or (fact.source == "reflex" and fact.id in found))
        for source in fact.sources
    }
    return [memory for memory in matches if memory.id not in dropped]
