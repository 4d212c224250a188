"""Commands that read memories."""

from collections.abc import Iterator, Sequence

from tiermem.cli import flags, render
from tiermem.cli.command import Call, UsageError, command, flag, switch, text
from tiermem.records import Json, Memory, Results

_SEARCH = (
    *flags.QUERY,
    flag("--top-k", type=int, metavar="N", help="how many results at most (default: 3)"),
    flag("--min-relevance", type=float, metavar="0..1", help="lower shows more (default: 0.7)"),
    flag("--mode", choices=("semantic", "episodic"), help="episodic lists matches in time order"),
    *flags.FILTERS,
)
_EXPLAIN = switch("--explain", "for each candidate: its main signals, and why it is shown or not")


def _query(call: Call) -> str | None:
    return flags.one_text(call.args.words, call.args.query, "--query")


def _options(call: Call) -> Json:
    chosen = call.given("top_k", "min_relevance", "mode") | flags.filters(call)
    return chosen | {"project": flags.project_in_use(call)}


def show_all(call: Call, memories: Sequence[Memory], none: str, key: str = "results") -> None:
    viewer = call.memory.scope.agent
    lines = (line for memory in memories for line in render.with_later(memory, viewer))
    call.show({key: render.listed(memories)}, lines)
    if not memories and not call.args.json:
        call.notify(none)


@command(
    "search",
    'search "用户的偏好" --top-k 5',
    *_SEARCH,
    switch("--all", "every memory that has the query's words, to count or list them"),
    _EXPLAIN,
)
def search(call: Call) -> None:
    """Find memories by meaning and keywords, in every tier and both languages."""
    if (query := _query(call)) is None:
        raise UsageError("Say what to search for.")
    if call.args.all and (call.args.explain or call.args.top_k is not None):
        raise UsageError("--all lists every match, so it takes neither --top-k nor --explain.")
    found = call.memory.search(query, **call.given("explain", "all"), **_options(call))
    counts = {"more": found.more, "elsewhere": found.elsewhere}
    if call.args.explain:
        candidates = render.listed(found)
        results = [memory for memory in candidates if memory["explanation"]["shown"]]
        shown = {"results": results, "candidates": candidates}
        return call.show(shown | counts, render.explanations(candidates))
    lines = (
        line for memory in found for line in render.with_later(memory, call.memory.scope.agent)
    )
    call.show({"results": render.listed(found)} | counts, lines)
    for notice in () if call.args.json else _left_out(found, call.args.all):
        call.notify(notice)


def _left_out(found: Results, is_all: bool) -> Iterator[str]:
    if is_all and found:
        yield f"{len(found):,} in all."
    if not found:
        yield "Nothing relevant in this project." if found.elsewhere else "Nothing relevant."
    if found.more:
        yield f"{found.more:,} more with these words. --all lists them."
    if found.elsewhere:
        yield f"{found.elsewhere:,} in other projects. --everywhere searches those too."


@command("recall", 'recall "architecture decisions"', *_SEARCH)
def recall(call: Call) -> None:
    """Search, and strengthen what is found. With no query, the newest ten."""
    show_all(call, call.memory.recall(_query(call), **_options(call)), "Nothing relevant.")


@command(
    "context",
    'context "where should we deploy?" --budget 800',
    *flags.QUERY,
    flag("--budget", type=int, metavar="TOKENS", help="the most it may take (default: 1500)"),
    switch("--matches-only", "only what a hook would add to this prompt"),
    _EXPLAIN,
    flags.SESSION,
    flags.PROJECT,
    flags.EVERYWHERE,
)
def context(call: Call) -> None:
    """Print a block for a prompt: rules, facts and, with a query, matches and recent talk."""
    if (query := _query(call)) is None and call.args.matches_only:
        raise UsageError("--matches-only needs a query.")
    options = call.given("budget", "session", "matches_only", "explain")
    block = call.memory.context(query, project=flags.project_in_use(call), **options)
    explained = render.explanations(block["candidates"]) if call.args.explain else ()
    call.show(block, [*block["text"].splitlines(), *explained])


@command(
    "window",
    "window --session support-42",
    flags.SESSION,
    switch("--clear", "move the messages to the archive"),
)
def window(call: Call) -> None:
    """Show a session's latest messages."""
    if call.args.clear:
        call.memory.clear_window(call.args.session)
    show_all(call, call.memory.window(call.args.session), "The window is empty.", "messages")


@command(
    "list",
    "list --type long --limit 50",
    flag("--limit", type=int, default=20, metavar="N", help="how many at most (default: 20)"),
    *flags.FILTERS,
    switch("--trash", "list what `prune` and `dismiss` have moved to the trash"),
    flag("--containing", type=text, metavar="WORDS", help="only those that have all these words"),
)
def list_memories(call: Call) -> None:
    """List memories, newest first."""
    limit, wanted = call.args.limit, call.given("trash", "containing") | flags.filters(call)
    found = call.memory.list(limit + (limit > 0), **wanted)
    show_all(call, found[:limit], "No memories.")
    if len(found) > limit:
        call.notify(f"These are the newest {limit:,}. --limit shows more.")


@command(
    "get",
    "get 3f2a --around 3",
    flags.ID,
    flag("--around", type=int, metavar="N", help="with the N messages before and after it"),
)
def get(call: Call) -> None:
    """Show one memory in full, or in its conversation."""
    memory = call.memory.get(call.args.id, call.args.around)
    if memory.before or memory.after:
        lines = render.conversation([*(memory.before or ()), memory, *(memory.after or ())], memory)
    else:
        lines = render.details(memory)
    call.show(memory.to_json(), lines)


@command("history", "history 3f2a", flags.ID)
def history(call: Call) -> None:
    """Show every version of a memory, oldest first."""
    show_all(call, call.memory.history(call.args.id), "", "versions")
