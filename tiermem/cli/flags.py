"""Flags that several commands share."""

import os

from tiermem.cli.command import Call, Flag, UsageError, flag, switch, text
from tiermem.errors import PAUSED, InputError
from tiermem.records import PRIVACIES, TIERS, Json


def tier(help: str) -> Flag:
    return flag("--type", type=str.lower, choices=TIERS, metavar="TIER", help=help)


ID = flag("id", metavar="ID", help="a memory's id, or its start")
IDS = flag("ids", nargs="+", metavar="ID", help="a memory's id, or its start")
DRY_RUN = switch("--dry-run", "report what would happen, and change nothing")
KEEP_SECRETS = switch("--keep-secrets", "do not mask passwords, keys and tokens")
PRIVACY = flag("--privacy", type=str.lower, choices=PRIVACIES, help="which agents may see it")
SESSION = flag("--session", metavar="NAME", help="the conversation (default: default)")
PROJECT = flag(
    "--project", type=text, metavar="NAME", help="a project by its name, or . for the one here"
)
EVERYWHERE = switch(
    "--everywhere", "not limited to a project, as an agent's commands otherwise are"
)
QUERY = (
    flag("words", nargs="*", type=text, metavar="QUERY", help="a question or keywords"),
    flag("--query", "-q", type=text, metavar="TEXT", help="the query, as a flag"),
)
SINCE = flag("--since", metavar="TIME", help='from this time or day: 2026-04-01 or "last week"')
UNTIL = flag("--until", metavar="TIME", help="up to this time, or the end of this day")
FILTERS = (
    tier(f"only this tier: {', '.join(TIERS)}"),
    flag("--tag", action="append", metavar="TAG", help="only with this tag; may be repeated"),
    flag("--session", metavar="NAME", help="only this conversation"),
    SINCE,
    UNTIL,
    flag("--as-of", metavar="TIME", help="as memory stood then, before later corrections"),
    flag("--kind", metavar="WORD", help="only this kind"),
    flag("--min-importance", type=float, metavar="0..1", help="only this important or more"),
    flag("--project", type=text, metavar="NAME", help="only this project's, and those of none"),
    EVERYWHERE,
    switch("--shared", "only what other agents share with this one"),
    flag(
        "--privacy",
        metavar="A,B",
        help="only these levels; restricted,public is all that is shared",
    ),
)


def filters(call: Call) -> Json:
    names = ("type", "session", "since", "until", "as_of", "kind", "min_importance", "shared")
    return call.given(*names, "privacy") | {
        "tags": ",".join(call.args.tag or ()),
        "project": project(call),
    }


def project(call: Call) -> str | None:
    given: str | None = call.args.project
    if call.args.everywhere and given is not None:
        raise UsageError("Give --project or --everywhere, not both.")
    if given is not None or call.args.everywhere or "MEMORY_MANAGER_SKILL" not in os.environ:
        return given
    from tiermem.folder.projects import of_skill

    return of_skill()


def project_in_use(call: Call) -> str | None:
    """Like `project`, but raises if the skill runs the command while memory is paused.

    A pause stops what an agent does by itself, just as it stops the hooks.
    """
    if "MEMORY_MANAGER_SKILL" in os.environ and call.memory.is_paused("."):
        raise InputError(PAUSED)
    return project(call)


def one_text(words: list[str], flagged: str | None, name: str) -> str | None:
    if words and flagged is not None:
        raise UsageError(f"Give the text once: as an argument, or after {name}.")
    return " ".join(words) if words else flagged
