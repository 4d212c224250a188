"""Commands that keep the store in shape."""

from tiermem.cli import flags, render
from tiermem.cli.command import Call, command, flag, switch
from tiermem.records import Json


@command("summary", "summary", flag("--session", metavar="NAME", help="only this conversation"))
def summary(call: Call) -> None:
    """Summarise now what has not been summarised yet."""
    made = call.memory.summary(call.args.session)
    lines = [line for memory in made for line in render.whole(memory)]
    call.show({"summaries": render.listed(made)}, lines or "Nothing to summarise.")


@command(
    "review",
    "review",
    flag("--limit", type=int, default=20, metavar="N", help="how many at most (default: 20)"),
)
def review(call: Call) -> None:
    """List important memories that are about to fade. `recall` strengthens them."""
    found = call.memory.review(call.args.limit)
    lines = [f"{memory.retention:>4.0%} {render.line(memory)}" for memory in found]
    call.show({"results": render.listed(found)}, lines or "Nothing important is fading.")


@command("consolidate", "consolidate --dry-run", flags.DRY_RUN)
def consolidate(call: Call) -> None:
    """Promote what matters, merge duplicates and archive overflow. It deletes nothing."""
    report = call.memory.consolidate(call.args.dry_run)
    lines = [
        f"{'would be ' if call.args.dry_run else ''}{move} [{m['id'][:8]} {m['from']}"
        f"{'' if move == 'merged' else ' > ' + m['type']}] {m['content'][:80]} ({m['reason']})"
        for move, moved in report.items()
        for m in moved
    ]
    call.show(report, lines or "Nothing to move.")


@command(
    "prune",
    "prune --threshold 0.2 --dry-run",
    flag(
        "--threshold",
        type=float,
        metavar="0..1",
        help="prune what has less retention (default: 0.1)",
    ),
    flags.tier("medium, long or archive (default: medium and long)"),
    switch("--purge", "erase the trash; prunes first only if --threshold or --type is given"),
    flags.DRY_RUN,
)
def prune(call: Call) -> None:
    """Move faded memories to the trash, from which `restore` brings them back."""
    options, dry_run = call.given("threshold", "type"), call.args.dry_run
    pruned = call.memory.prune(dry_run=dry_run, **options) if options or not call.args.purge else []
    result: Json = {"pruned": render.listed(pruned)}
    moved = f"{'Would move' if dry_run else 'Moved'} {render.count(len(pruned), 'memory')}"
    lines = [*map(render.line, pruned), f"{moved} to the trash"]
    if call.args.purge:
        result["purged"] = call.memory.purge(dry_run, [memory.id for memory in pruned])
        erased = render.count(len(result["purged"]), "memory")
        if dry_run:
            lines = [render.line(call.memory.get(id)) for id in result["purged"]]
            lines.append(f"Would erase {erased}")
        else:
            lines = [*(lines if options else []), f"Erased {erased} in the trash"]
    call.show(result, lines)


@command("restore", "restore 3f2a", flags.IDS)
def restore(call: Call) -> None:
    """Bring memories back from the trash."""
    restored = call.memory.restore(*call.args.ids)
    call.show(
        {"restored": render.listed(restored)}, (f"Restored {render.line(m)}" for m in restored)
    )


@command("sync", "sync")
def sync(call: Call) -> None:
    """Wait until indexing and other background work is done."""
    call.show({"pending": call.memory.sync()}, "Up to date.")


@command("reindex", "reindex")
def reindex(call: Call) -> None:
    """Make all vectors and the vector index anew."""
    call.show({"pending": call.memory.reindex()}, "Reindexed.")
