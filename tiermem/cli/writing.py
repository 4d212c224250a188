"""Commands that add, change, share, import and export memories. `forget` is in reviewing.py."""

import json
import os
import sys
from collections.abc import Iterator

from tiermem.cli import flags, render
from tiermem.cli.command import Call, UsageError, command, flag, switch, text
from tiermem.errors import InputError
from tiermem.folder.layout import Folder
from tiermem.records import REPEATS, Json
from tiermem.system import files
from tiermem.text.json_text import LARGEST

_FIELDS = (
    flag("--importance", type=float, metavar="0..1", help="how much it matters"),
    flag("--kind", metavar="WORD", help="rule, fact, plan, lesson, or your own word"),
    flag("--tags", type=text, metavar="A,B", help="labels to filter by"),
    flag("--entities", type=text, metavar="A,B", help="the people and things that it is about"),
    flag("--emotions", type=text, metavar="V,A", help="valence (-1 to 1) and arousal (0 to 1)"),
    flag("--expires", metavar="TIME", help="when it stops being current: a date, 3d or never"),
    flags.KEEP_SECRETS,
)


def _fields(call: Call) -> Json:
    given = call.given("type", "importance", "kind", "tags", "entities", "expires", "keep_secrets")
    if (emotions := call.args.emotions) is not None:
        if emotions.count(",") != 1:
            raise UsageError("--emotions takes valence and arousal, as in --emotions -0.5,0.8.")
        given["emotions"] = dict(zip(("valence", "arousal"), emotions.split(","), strict=True))
    return given | {"by_agent": "MEMORY_MANAGER_SKILL" in os.environ}


def _stdin() -> str:
    data = sys.stdin.buffer.read(LARGEST)  # inline images do not count towards a text's limit
    if len(data) == LARGEST:
        raise InputError("The text is over the limit of 1 MB. Split it, or `import` it as a file.")
    try:
        return data.decode("utf-8-sig").removesuffix("\n").removesuffix("\r")
    except UnicodeError:
        raise InputError("Standard input is not UTF-8 text.") from None


@command(
    "add",
    'add --type long --content "用户的名字是 Lei Zong"',
    flag("words", nargs="*", type=text, metavar="TEXT", help="what to remember"),
    flag("--content", "-c", type=text, metavar="TEXT", help="the text, whatever it starts with"),
    switch("--stdin", "read the text from standard input"),
    flags.tier("short (a message), medium, long (a fact or rule), core (always shown) or archive"),
    flag("--role", metavar="ROLE", help="user (the default for a message) or assistant"),
    flag("--speaker", metavar="NAME", help="who said it"),
    flags.SESSION,
    flag("--source", metavar="TEXT", help="where it comes from"),
    flag("--timestamp", metavar="TIME", help="when it was said (default: now)"),
    flag("--supersedes", metavar="ID", help="the fact that this one corrects"),
    flag("--from", dest="from_message", metavar="ID", help="the message that this is a note of"),
    flag("--repeats", choices=REPEATS, help="how often the date in a plan recurs"),
    flag("--quote", type=text, metavar="WORDS", help="for an agent's rule: what the user typed"),
    flags.PROJECT,
    flags.EVERYWHERE,
    flags.PRIVACY,
    *_FIELDS,
)
def add(call: Call) -> None:
    """Remember a message, a note or a fact.

    Without --type, --importance picks the tier: 1 is core, over 0.7 long, over 0.5 medium,
    and the rest short. With neither, a note (--kind rule, fact, plan or lesson, or --from) is long.
    """
    content = flags.one_text(call.args.words, call.args.content, "--content")
    if (content is None) != call.args.stdin:
        raise UsageError("Give the text once: as an argument, after --content, or with --stdin.")
    names = ("role", "speaker", "session", "source", "timestamp", "supersedes", "privacy")
    given = call.given(*names, "quote", "repeats", "from_message") | _fields(call)
    content = _stdin() if content is None else content
    project = flags.project_in_use(call)
    if project and call.args.project is None:
        from tiermem.folder.projects import for_new_memory

        project = None if call.args.from_message else for_new_memory(project, content, given)
    given |= {"project": project, "everywhere": call.args.everywhere}
    if memory := call.memory.add(content, **given):
        call.show(memory.to_json(), f"Saved {render.line(memory)}")
    else:
        call.show({"id": None, "skipped": "nothing is left of the text"}, [])


@command(
    "update",
    "update 3f2a --importance 0.9 --tags work",
    flags.ID,
    flag("--content", "-c", type=text, metavar="TEXT", help="new text; the old stays in `history`"),
    flags.tier("move it to this tier"),
    flag("--project", type=text, metavar="NAME", help="move it to this project, or ."),
    switch("--everywhere", "have it hold in every project"),
    *_FIELDS,
)
def update(call: Call) -> None:
    """Change a memory."""
    given = call.given("content", "project", "everywhere") | _fields(call)
    memory = call.memory.update(call.args.id, **given)
    call.show(memory.to_json(), f"Updated {render.line(memory)}")


@command(
    "share",
    "share 3f2a --to reviewer",
    flags.ID,
    flag(
        "--to", action="append", metavar="AGENT", help="an agent that may see it; may be repeated"
    ),
    flags.PRIVACY,
    switch("--revoke", "take it back from the agents named, or from all"),
)
def share(call: Call) -> None:
    """Let other agents of the same user see a memory."""
    args = call.args
    memory = call.memory.share(args.id, ",".join(args.to or ()), args.privacy, args.revoke)
    named = f": {', '.join(memory.shared_with)}" if memory.privacy == "restricted" else ""
    call.show(memory.to_json(), f"{memory.id[:8]} is {memory.privacy}{named}")


@command(
    "import",
    "import chat.jsonl",
    flag("files", nargs="+", metavar="FILE", help="JSON Lines, an export, a transcript or notes"),
    flags.tier("for entries that name none (default: short)"),
    switch("--summarise", "summarise it all in the background, which may take many LLM calls"),
    flag("--project", type=text, metavar="NAME", help="project for entries with none, or ."),
    switch("--yes", "also erase here what was erased where the export was made, without asking"),
    flags.KEEP_SECRETS,
    flags.DRY_RUN,
)
def import_files(call: Call) -> None:
    """Bring in memories or past conversations. Importing again adds only what is new.

    Reads our JSON Lines, ChatGPT and Claude exports (zip or folder), the hosts' transcripts
    (as in ~/.claude/projects), a JSON array of {role, content}, and Markdown or plain text.
    """
    options = call.given("type", "keep_secrets", "summarise", "dry_run", "project")
    if call.args.yes and "MEMORY_MANAGER_SKILL" in os.environ:
        raise UsageError("Leave out --yes. Only the user can agree to erasures.")
    result = call.memory.import_files(call.args.files, erase=call.args.yes, **options)
    verb = "Would import" if call.args.dry_run else "Imported"
    skips = (f"Skipped {number:,}: {reason}" for reason, number in result["reasons"].items())
    lines = [f"{verb} {render.count(result['imported'], 'memory')}", *skips]
    if result["retired"]:
        lines.append(f"No longer in their file, and so no longer current: {result['retired']:,}")
    if "forgotten" in result:
        lines.append(
            f"Forgot {render.count(len(result['forgotten']), 'memory')}, as that store had"
        )
    elif preview := result.get("erasures"):
        lines += ["That store has forgotten some of what is here.", *render.forgetting(preview)]
    call.show(result, lines)
    if "erasures" in result and "forgotten" not in result and not call.args.dry_run:
        if call.agrees("Erase them here too, for good?"):
            call.memory.import_files(call.args.files, erase=True, **options)
        else:
            call.notify("Nothing was erased. With --yes, the import erases them here too.")


@command(
    "export",
    "export memories.jsonl",
    flag("file", nargs="?", metavar="FILE", help="where to write (default: standard output)"),
    flag(
        "--format",
        choices=("jsonl", "markdown", "agents"),
        help="markdown is for reading; agents is for a file such as AGENTS.md",
    ),
    flags.PROJECT,
    flags.EVERYWHERE,
)
def export(call: Call) -> None:
    """Write out all that this agent and user can see, with history and trash.

    With --project, only that project's own memories. With --format agents, its rules and lessons go
    into one marked section of FILE, and the rest of that stays as it is.
    """
    if call.args.format == "agents":
        return _export_instructions(call)
    path, records = call.args.file, call.memory.export(flags.project(call))
    to_file = path not in (None, "-")
    if flags.project(call) and call.args.project is None:
        call.notify("Exporting only the current project. --everywhere exports all.")
    if to_file and Folder(call.memory.dir).is_reserved_path(path):
        raise InputError(f"{path} is one of the memory folder's own files. Export to another.")
    if call.args.json and not to_file:
        if call.args.format == "markdown":
            raise UsageError("With --json, give the Markdown a FILE to go to.")
        call.show({"results": list(records)}, [])
        return
    number = 0

    def counted() -> Iterator[Json]:
        nonlocal number
        for record in records:
            number += "id" in record
            yield record

    if call.args.format == "markdown":
        from tiermem.transfer.exporting import readable

        lines = readable(counted())
    else:
        lines = (json.dumps(record, ensure_ascii=False) for record in counted())
    data = (line.encode() + b"\n" for line in lines)
    if not to_file:
        sys.stdout.buffer.writelines(data)
        return
    with files.replacing(path) as file:
        file.writelines(data)
    wrote = f"Wrote {render.count(number, 'memory')} to {path}"
    call.show({"exported": number, "file": path}, wrote)


def _export_instructions(call: Call) -> None:
    if call.args.file in (None, "-") or not (project := flags.project(call)):
        raise UsageError("Give a file and a project: export AGENTS.md --format agents --project .")
    result = call.memory.export_instructions(call.args.file, project)
    lines = [
        f"{call.args.file} has {result['exported']:,} rules and lessons. Review it, then commit."
    ]
    lines += [f"Left out as personal: {result['personal']:,}"] * bool(result["personal"])
    call.show(result | {"file": call.args.file}, lines)
