"""The `nodes` command."""

from tiermem.cli import render
from tiermem.cli.command import Call, command, flag
from tiermem.errors import ConfigError
from tiermem.records import Json

_ACTIONS = ("list", "check", "graph", "log", "retry", "drop", "rules")


def _node(node: Json) -> str:
    notes = ["disabled"] * (not node["enabled"]) + [node["problem"]] * bool(node["problem"])
    notes += [f"{node[state]} {state}" for state in ("waiting", "parked") if node[state]]
    flow = f"{' '.join(node['watch']) or 'the clock'} > {' '.join(node['emit']) or '-'}"
    return f"{node['id']:<16}{node['class'] or '?':<8}{flow}{''.join(f' ({n})' for n in notes)}"


@command(
    "nodes",
    "nodes log summariser",
    flag("action", choices=_ACTIONS, help="what to show or do, as above"),
    flag("node", nargs="?", metavar="NODE", help="log, retry, drop: only this node"),
    flag("--limit", type=int, default=30, metavar="N", help="log: how many entries (default: 30)"),
    flag("--delete", metavar="ID", help="rules: delete this learned rule"),
)
def nodes(call: Call) -> None:
    """Show and mend the pipeline that does the background work.

    `list` shows the nodes and their queues, `check` validates topology.yaml, `graph` draws them,
    `log` shows what the nodes did, and `rules` the learned rules. `retry` tries failed jobs again,
    and `drop` discards those that are no longer retried.
    """
    args, pipeline = call.args, call.memory.nodes
    if args.action == "list":
        call.show({"nodes": (listed := pipeline.list())}, map(_node, listed))
    elif args.action == "check":
        call.show({"problems": (problems := pipeline.check())}, problems or "No problems.")
        if problems:
            raise ConfigError(f"The topology has {render.count(len(problems), 'problem')}.")
    elif args.action == "graph":
        call.show({"mermaid": (graph := pipeline.graph())}, graph.splitlines())
    elif args.action == "log":
        entries = pipeline.log(args.node, args.limit)
        lines = ["{at} {node} {outcome} {path} {detail}".format(**entry) for entry in entries]
        call.show({"entries": entries}, lines or "Nothing has run yet.")
    elif args.action == "retry":
        call.show(
            {"retried": (n := pipeline.retry(args.node))}, f"Retrying {render.count(n, 'job')}."
        )
    elif args.action == "drop":
        call.show(
            {"dropped": (n := pipeline.drop(args.node))}, f"Dropped {render.count(n, 'job')}."
        )
    else:
        rules = pipeline.rules(args.delete)
        lines = [
            f"{rule['id']} a statement that starts with {rule.get('opening')!r}" for rule in rules
        ]
        call.show({"rules": rules}, lines or "No rules have been learned.")
