"""Commands with which a person sees what is remembered, takes it back, and switches it off."""

import os

from tiermem.cli import flags, render
from tiermem.cli.command import Call, UsageError, command, flag, switch, text
from tiermem.records import Json


@command("profile", "profile", flags.PROJECT, flags.EVERYWHERE)
def profile(call: Call) -> None:
    """Show all that is held to be true of the user now, each with its source."""
    held = call.memory.profile(flags.project(call))
    lines = render.profile(held, call.memory.scope.agent, call.memory.dir)
    call.show({"results": render.listed(held if call.args.json else [])}, lines)
    if not held and not call.args.json:
        call.notify("Nothing yet. Facts come from conversations, and from `add --type long`.")
    if waiting := len(call.memory.unconfirmed()):
        call.notify(f"Unconfirmed statements: {waiting:,}. `notes --unconfirmed` lists them.")


@command(
    "learned",
    "learned --limit 5",
    flag("--limit", type=int, default=20, metavar="N", help="how many at most (default: 20)"),
    flags.PROJECT,
    flags.EVERYWHERE,
)
def learned(call: Call) -> None:
    """Show the latest notes, each with who wrote it, its quote and what it replaced."""
    found = call.memory.learned(call.args.limit, project=flags.project(call))
    call.show({"results": found}, [*render.learned(found, call.memory.dir)] or "No notes yet.")
    if found and not call.args.json:
        call.notify("`dismiss ID` removes one that is wrong.")


@command("dismiss", "dismiss 3f2a", flags.IDS)
def dismiss(call: Call) -> None:
    """Remove a wrong note, and have it not written again. Its conversation stays."""
    notes = call.memory.dismiss(*call.args.ids)
    undo = f"`restore {' '.join(note.id[:8] for note in notes)}` undoes this."
    lines = [f"Dismissed {render.line(note)}" for note in notes]
    call.show({"dismissed": render.listed(notes)}, [*lines, undo])


@command(
    "notes",
    "notes --yes",
    switch("--yes", "make the calls without asking"),
    switch("--unconfirmed", "list unconfirmed statements picked by an earlier release"),
    flags.DRY_RUN,
)
def notes(call: Call) -> None:
    """Have the LLM write notes from imports, and from talk recorded before it was set up.

    It tells how many calls that takes, and makes them only with --yes or a yes on a terminal.
    """
    args = call.args
    if args.unconfirmed:
        waiting = call.memory.unconfirmed()
        call.show({"results": render.listed(waiting)}, map(render.line, waiting))
        keep = "To keep one: `update ID --kind rule`, or fact. `notes` has a model go through all."
        return call.notify(keep if waiting else "None is waiting.")
    asked = call.memory.notes(dry_run=True)
    if not asked["turns"]:
        return call.show(asked | {"started": False}, "No conversations are left to read.")
    turns, calls = render.count(asked["turns"], "turn"), render.count(asked["calls"], "call")
    cost = f"Reading {turns} takes {calls}"
    llm = call.memory.status(concepts=False)["llm"]
    call.notify(f"{cost} to {llm}." if llm else f"{cost}. Choose a model with `init --llm NAME`.")
    if args.dry_run or not (args.yes or (llm and call.agrees("Make them?"))):
        return call.show(asked | {"started": False}, "Nothing was sent. `notes --yes` starts it.")
    started = call.memory.notes() | {"started": True}
    call.show(started, "Started. `sync` waits for it, and `profile` shows the notes.")


@command(
    "sessions",
    "sessions show 7b1e",
    flag(
        "action",
        nargs="?",
        choices=["show", "shown"],
        help="show NAME: its messages, oldest first. shown NAME: what its agent was given",
    ),
    flag("name", nargs="?", type=text, metavar="NAME", help="a session's name, or its start"),
    flag("--limit", type=int, metavar="N", help="how many at most (default: 20, or all messages)"),
    flags.SINCE,
    flags.UNTIL,
    flags.PROJECT,
    flags.EVERYWHERE,
)
def sessions(call: Call) -> None:
    """List conversations, latest first, or show one."""
    args, dates = call.args, call.given("since", "until")
    if args.action and args.name is None:
        raise UsageError("Say which session to show. `sessions` lists them.")
    if args.action == "shown":
        blocks = call.memory.shown(args.name)
        nothing = "No hook has given it anything, or that was over 30 days ago."
        return call.show({"blocks": blocks}, [*render.blocks(blocks)] or nothing)
    if args.action:
        messages = call.memory.conversation(args.name, args.limit, **dates)
        call.show({"messages": render.listed(messages)}, render.conversation(messages))
        return
    limit = 20 if args.limit is None else args.limit
    found = call.memory.sessions(limit + (limit > 0), project=flags.project(call), **dates)
    lines = (render.session(session, call.memory.dir) for session in found[:limit])
    call.show({"sessions": found[:limit]}, lines)
    if len(found) > limit:
        call.notify(f"These are the latest {limit:,}. --limit shows more.")
    elif not found and not args.json:
        call.notify("No conversations.")


@command(
    "forget",
    'forget --about "the loan to Marek"',
    flag("ids", nargs="*", metavar="ID", help="a memory's id, or its start"),
    flag("--about", type=text, metavar="TEXT", help="all that is on this topic"),
    flag("--session", metavar="NAME", help="all of this conversation"),
    flags.PROJECT,
    flags.EVERYWHERE,
    flags.SINCE,
    flags.UNTIL,
    switch("--everything", "all that this agent has of this user"),
    switch("--yes", "erase what these conditions select, without asking"),
    flags.DRY_RUN,
)
def forget(call: Call) -> None:
    """Erase memories for good, with all that was made from them.

    Ids are erased at once. A topic, a session, a project and dates may be combined. What they
    select is listed, and erased only with --yes or a yes on a terminal.
    """
    args, ids = call.args, call.args.ids
    conditions = call.given("about", "session", "project", "since", "until")
    if bool(ids) + bool(conditions) + args.everything != 1:
        raise UsageError(
            "Give ids, or else --about, --session, --project, --since, --until or --everything."
        )
    conditions |= {"everything": True} if args.everything else {}
    if conditions:
        _forget_selected(call, conditions)
    elif args.dry_run:
        preview = call.memory.preview_forget(*ids)
        call.show(preview, render.forgetting(preview))
    else:
        ids = call.memory.forget(*ids)
        call.show({"forgotten": ids}, f"Forgot {', '.join(id[:8] for id in ids)}")


def _forget_selected(call: Call, conditions: Json) -> None:
    args, is_skill = call.args, "MEMORY_MANAGER_SKILL" in os.environ
    if args.yes and is_skill:
        raise UsageError("Leave out --yes. Show the user the list, then `forget` the ids under it.")
    here = None if conditions.keys() & {"project", "everything"} else flags.project(call)
    preview = call.memory.preview_forget(**conditions, seen_from=here)
    ids, erased = preview["ids"], [memory["id"] for memory in preview["erased"]]
    if here:
        call.notify("Other projects were left out. --everywhere includes them.")
    many = render.count(len(erased), "memory")
    if args.dry_run or not args.yes:
        lines = [*render.forgetting(preview)] or ["Nothing matches."]
        if ids and is_skill:
            lines.append(f"Once the user agrees: forget {' '.join(id[:12] for id in ids)}")
        call.show(preview | {"matches": preview["erased"]}, lines)
        if not ids or args.dry_run or is_skill:
            return
        if not call.agrees(f"Erase {many} for good?"):
            return call.notify(f"Nothing was erased. --yes erases {many}.")
    call.memory.forget(*ids)
    call.show({"forgotten": erased}, f"Forgot {many}" if ids else "Nothing matches.")


@command(
    "projects",
    "projects merge shop-1a2b shop",
    flag("action", nargs="?", choices=["merge"], help="merge A B: A becomes part of B"),
    flag("names", nargs="*", type=text, metavar="PROJECT", help="a name, a folder, or ."),
)
def projects(call: Call) -> None:
    """List the projects, or merge two into one."""
    if not call.args.action:
        found = call.memory.projects()
        lines = [f"{name}  {render.count(number, 'memory')}" for name, number in found.items()]
        return call.show({"projects": found}, lines or "No projects.")
    if len(call.args.names) != 2:
        raise UsageError("Name two projects: the one to merge, and the one that it goes into.")
    moved = call.memory.merge_projects(*call.args.names)
    call.show({"merged": moved}, f"Moved {render.count(moved, 'memory')} to {call.args.names[1]}")


@command("pause", "pause --project .", flags.PROJECT, flags.EVERYWHERE)
def pause(call: Call) -> None:
    """Stop recording and recalling: in all projects, or only in the one given by --project."""
    project = flags.project(call)
    call.memory.pause(project)
    is_name = project is not None and project != "." and not os.path.isabs(project)
    if is_name and not call.memory.sessions(1, project=project):
        call.notify(
            f"No conversation is known of a project {project!r}. Is that its folder's name?"
        )
    _show_pauses(call)


@command("resume", "resume", flags.PROJECT, flags.EVERYWHERE)
def resume(call: Call) -> None:
    """End a pause. Without --project: the one for everywhere, or else this project's."""
    args = call.args
    if args.project is not None or args.everywhere:
        ended = call.memory.resume(flags.project(call))
    else:
        ended = call.memory.resume() or call.memory.resume(".")
    if not ended:
        call.notify("There was no such pause.")
    _show_pauses(call)


def _show_pauses(call: Call) -> None:
    paused = call.memory.status(concepts=False)["paused"]
    lines = [f"Paused {render.pause(pause)}." for pause in paused]
    call.show({"paused": paused}, lines or "Memory is on everywhere.")
