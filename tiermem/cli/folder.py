"""Commands on the memory folder as a whole."""

from tiermem.cli import flags, render
from tiermem.cli.command import Call, command, flag
from tiermem.folder.endpoint import LLM_CHOICES
from tiermem.manager import MemoryManager, stop_worker

LLM_FLAGS = (
    flag("--llm", metavar="NAME", help=f"for notes and summaries: {LLM_CHOICES}"),
    flag("--model", metavar="NAME", help="the LLM's model"),
    flag("--key-env", metavar="VARIABLE", help="the environment variable with the LLM's key"),
)


def try_chosen_llm(call: Call) -> tuple[str | None, list[str]]:
    """What is wrong with the LLM that --llm names, and the line to show if nothing is."""
    if (call.args.llm or "none").lower() == "none":
        return None, []
    if problem := call.memory.try_llm():
        call.notify(f"The settings are saved, but the LLM does not work yet: {problem}.")
    return problem, [] if problem else ["The LLM answers."]


@command("init", "init --llm ollama --model qwen2.5", *LLM_FLAGS)
def init(call: Call) -> None:
    """Create a memory folder here, and download the embedding model once."""
    options = call.given("llm", "model", "key_env") | call.options()
    with MemoryManager.init(call.args.dir, **options) as memory:
        call.args.dir, goes_to = memory.dir, memory.status()["text_goes_to"]
    problem, verdict = try_chosen_llm(call)
    result = {"dir": memory.dir, "text_goes_to": goes_to, "llm_problem": problem}
    call.show(result, [f"Memory folder: {memory.dir}", goes_to, *verdict])


@command("status", "status", flags.SESSION)
def status(call: Call) -> None:
    """Show what is stored, what is waiting and what is wrong."""
    report = call.memory.status(call.args.session)
    call.show(report, render.status(report))


@command("encrypt", "encrypt --key-file ~/.memory-key")
def encrypt(call: Call) -> None:
    """Encrypt the folder in place. Without the key nothing can be read again.

    To make a key: (umask 077; openssl rand -hex 32 > ~/.memory-key)
    """
    call.memory.encrypt()
    call.show({"encrypted": True}, "Encrypted. Every command now needs the key; keep a copy of it.")


@command("decrypt", "decrypt --key-file ~/.memory-key")
def decrypt(call: Call) -> None:
    """Turn an encrypted folder back into a plain one."""
    call.memory.decrypt()
    call.show({"encrypted": False}, "Decrypted.")


@command(
    "backup",
    "backup ~/memory-2026-04-11.db",
    flag("file", metavar="FILE", help="a new file outside the memory folder"),
)
def backup(call: Call) -> None:
    """Write a snapshot of the whole store. To restore, put it in an empty folder as memory.db."""
    path = call.memory.backup(call.args.file)
    call.show({"file": path}, f"Wrote {path}")


@command(
    "salvage",
    "salvage rescued.jsonl",
    flag("file", metavar="FILE", help="a new file for the text, as JSON Lines"),
)
def salvage(call: Call) -> None:
    """Rescue the text in the index and the JSON files of a folder that has lost memory.db."""
    number = MemoryManager.salvage(call.args.file, call.args.dir)
    then = (
        "It holds the text of all agents and users, and does not say whose each line is. Read it, "
        "move the folder away, and `import` the lines that you want."
    )
    wrote = f"Wrote {render.count(number, 'memory')} to {call.args.file}"
    call.show({"salvaged": number, "file": call.args.file}, [wrote, then])


@command(
    "migrate",
    "migrate 'postgresql://me:${PGPASSWORD}@db.example/memory'",
    flag("to", metavar="TARGET", help="a URL, a folder, or postgres for the configured server"),
)
def migrate(call: Call) -> None:
    """Copy the whole store to an empty PostgreSQL database or an empty folder."""
    result = call.memory.migrate(call.args.to)
    copied = render.count(result["memories"], "memory")
    then = "The source is unchanged. To use the copy, set memory.storage in config.yaml, or --dir."
    call.show(result, [f"Copied and verified {copied}.", then])


@command("worker", "worker stop", flag("action", choices=["stop"], help="the only action"))
def worker(call: Call) -> None:
    """Stop the background worker. The next command that needs it starts it again."""
    pid = stop_worker(call.args.dir)
    call.show(
        {"stopped": pid}, f"Stopped the worker (pid {pid})." if pid else "No worker was running."
    )
