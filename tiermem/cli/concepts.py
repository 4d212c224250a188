"""The `concepts` command."""

from collections.abc import Iterator

from tiermem.cli.command import Call, UsageError, command, flag, switch, text
from tiermem.records import Json

_NAMES = {"top": 0, "orphans": 0, "show": 1, "path": 2, "link": 2}


def _concept(found: Json) -> str:
    active = f", activation {found['activation']:.2f}" if found["activation"] >= 0.005 else ""
    return f"{found['name']} (in {found['count']:,}{active})"


def _link(link: Json) -> str:
    arrow = f"-{link['relation']} {link['weight']:.2f}-{'>' * link['directed']}"
    return f"{link['source']} {arrow} {link['target']}"


def _memories(memories: list[Json]) -> Iterator[str]:
    for memory in memories:
        place = f"{memory['id'][:8]} {memory['type']} {memory['timestamp'][:10]}"
        yield f"  [{place}] {memory['content'][:300]}"


@command(
    "concepts",
    "concepts path 表弟 云杉科技",
    flag("action", choices=list(_NAMES), help="top, orphans, show NAME, path A B or link A B"),
    flag("names", nargs="*", type=text, metavar="NAME", help="concepts, in any case or width"),
    flag(
        "--limit", type=int, metavar="N", help="how many concepts, or memories of one (default: 20)"
    ),
    flag("--depth", type=int, metavar="1..3", help="show: how far around it (default: 1)"),
    flag("--relation", metavar="WORD", help="link: related, causes, part-of or your own word"),
    flag("--weight", type=float, metavar="0..1", help="link: how strong (default: 0.8)"),
    flag("--directed", action="store_const", const=True, help="link: from A to B, as causes is"),
    switch("--remove", "link: take a stated link back"),
    flag("--project", type=text, metavar="NAME", help="only what is recalled in this project"),
)
def concepts(call: Call) -> None:
    """Explore the people, places and things in memory, and how they connect."""
    action, names = call.args.action, call.args.names
    if len(names) != _NAMES[action]:
        raise UsageError(
            f"`concepts {action}` takes {_NAMES[action]} names. Quote one with spaces."
        )
    graph = call.memory.concepts_in(call.args.project)
    if action in ("top", "orphans"):
        found = (graph.top if action == "top" else graph.orphans)(**call.given("limit"))
        call.show({"concepts": found}, [*map(_concept, found)] or "None.")
    elif action == "show":
        around = graph.show(names[0], **call.given("depth"))
        if call.args.limit is not None:
            around["memories"] = graph.memories(names[0], call.args.limit)
        links = (f"  {_link(link)}" for link in around["links"])
        lines = [_concept(around["concept"]), *links, "Memories:", *_memories(around["memories"])]
        call.show(around, lines)
    elif action == "path":
        chain = graph.path(*names)
        steps = [x for step in chain["steps"] for x in (_link(step), *_memories(step["memories"]))]
        call.show(chain, [" > ".join(chain["path"]) or "Nothing connects them.", *steps])
    else:
        link = graph.link(
            names[0], names[1], **call.given("relation", "weight", "directed", "remove")
        )
        call.show(link, f"{'Removed' if call.args.remove else 'Linked'} {_link(link)}")
