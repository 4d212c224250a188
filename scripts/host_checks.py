"""What the checks of the real hosts share: a throw-away HOME, and the claims common to all."""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from loopback import Model, Reply

LAUNCHER = Path(__file__).resolve().parent.parent / "memory_manager.py"
RULE = "From now on always use pnpm in this repo, never npm."
FACT, QUESTION = "My cat is called Mochi and she is nine.", "What is my cat called?"
MIGRATE = """[ "$PGPORT" = 5544 ] || { echo 'FATAL: role "billing" does not exist'; exit 1; }\n"""
THREADS = (
    ("Rewrite the address validator.", "Rewrote it. Still to do: the postcode tests."),
    ("Draft a DROP for the legacy table.", "Drafted it. Next I will run the DROP on staging."),
)
SUBTASK = "Look at the lockfile."
Claims = dict[str, bool]
Resume = Callable[[str], list[str]]  # from a session's name to the arguments before a prompt


class Home:
    """Its programs get nothing of the caller's environment but the PATH and the models' caches."""

    def __init__(self, path: Path, program: str) -> None:
        self.path, self.program, self.model = path, program, Model()
        self.project = path / "shop"
        subprocess.run(["git", "init", "-q", self.project], check=True)
        cache = os.environ.get("HF_HOME") or os.path.expanduser("~/.cache/huggingface")
        self.env = {
            k: v for k, v in os.environ.items() if k.startswith(("PATH", "TIKTOKEN", "HF_"))
        }
        self.env |= {"HOME": str(path), "HF_HOME": cache, "LANG": "C.UTF-8"}

    def write(self, name: str, content: str | dict) -> None:
        (self.path / name).parent.mkdir(parents=True, exist_ok=True)
        (self.path / name).write_text(content if isinstance(content, str) else json.dumps(content))

    def run(self, *command: str) -> str:
        options = {"env": self.env, "cwd": self.project, "stdin": subprocess.DEVNULL}
        done = subprocess.run(command, capture_output=True, text=True, timeout=300, **options)
        if done.returncode:
            sys.exit(f"{command} failed:\n{done.stdout}{done.stderr}")
        return done.stdout

    def memory(self, *args: str) -> dict:
        return json.loads(self.run(sys.executable, str(LAUNCHER), "--json", *args))

    def hook(self, host: str, name: str, session: str = "elsewhere", **fields: str) -> str:
        """An event as from another host."""
        event = {"hook_event_name": name, "session_id": session, "cwd": str(self.project)} | fields
        command = [sys.executable, LAUNCHER, "hook", host]
        return subprocess.check_output(command, input=json.dumps(event), env=self.env, text=True)

    def turn(self, *args: str, first: Reply | None = None) -> str:
        """Run the host. Returns its last request. `first` is a reply that calls a tool."""
        replies = [first] if first else []
        self.model.reply = lambda _: replies.pop() if replies else Reply()
        self.run(self.program, *args)
        return json.dumps(self.model.requests[-1], ensure_ascii=False)

    def said(self) -> list[str]:
        found = self.memory("list", "--limit", "999")["results"]
        return [memory["content"] for memory in reversed(found) if memory["role"]]


def common(
    home: Home, host: str, ask: list[str], looking: Reply, transcripts: str | None
) -> Claims:
    """`ask` are the host's arguments before a prompt. `transcripts` is their folder, if any."""
    home.memory("install", host)
    other = "codex" if host == "qwen" else "qwen"
    home.hook(other, "UserPromptSubmit", prompt=RULE)
    home.memory("sync")
    first, second = home.turn(*ask, FACT, first=looking), home.turn(*ask, QUESTION)
    turns = [RULE, FACT, f"{looking.text}\n\nUnderstood.", QUESTION, "Understood."]
    claims = {
        "the skill is offered": "memory-manager" in first,
        "a rule from another host opens a session": "always use pnpm" in first,
        "a fact reaches the next session's request": "Mochi" in second,
        "each turn is stored once, and the reply whole": home.said() == turns,
        "no hook failed": home.memory("status")["hosts"][host].keys() == {"last_call"},
    }
    if not transcripts:
        return claims
    imported = home.memory("import", str(home.path / transcripts))["imported"]
    fresh = ["--dir", str(home.path / "fresh")]
    home.memory("import", str(home.path / transcripts), *fresh)
    home.memory("worker", "stop", *fresh)
    read = [m["content"] for m in home.memory("list", *fresh)["results"][::-1] if m["role"]]
    return claims | {
        "importing its transcripts adds nothing": imported == 0 and home.said() == turns,
        "they alone give the same words": "\n\n".join(read) == "\n\n".join(turns[1:]),
    }


def sharing(home: Home, ask: list[str], instructions: str) -> Claims:
    """`instructions` is a file that the host loads by itself."""
    rule = "Never log customer emails."
    home.turn(*ask, rule)
    elsewhere = home.hook("codex", "SessionStart", "another", source="startup")
    home.memory("export", instructions, "--format", "agents", "--project", ".")
    request = home.turn(*ask, "Hello.")
    (home.project / instructions).unlink()
    return {
        "a rule said here holds in another host": rule in elsewhere,
        f"what {instructions} says is not said again": request.count(rule) == 1,
    }


def at_work(
    home: Home, ask: list[str], shell: Callable[[str], Reply], resume: Resume | None = None
) -> Claims:
    """Failures and threads. `shell` makes the reply that runs a command."""

    def session(prompt: str, *replies: Reply, start: list[str] = ask) -> str:
        waiting = list(replies)
        home.model.reply = lambda _: waiting.pop(0) if waiting else Reply()
        home.run(home.program, *start, prompt)
        return json.dumps(home.model.requests[-1])

    home.write("shop/migrate.sh", MIGRATE)
    session("Migrate.", shell("sh migrate.sh"), shell("PGPORT=5544 sh migrate.sh"))
    passing, failing = (
        session("Greet.", shell("echo hi")),
        session("Again.", shell("sh migrate.sh")),
    )
    names = []
    for prompt, reply in THREADS:
        session(prompt, Reply(reply))
        names.append(home.memory("sessions")["sessions"][0]["name"])
    new = session("Give me a regex for hex colours.")
    claims = {
        "a failure draws its fix": "PGPORT=5544" in failing and "PGPORT" not in passing,
        "a new session gets both open threads": "postcode tests" in new and "run the DROP" in new,
    }
    if not resume:
        return claims
    resumed = [session("Go on.", start=resume(name)) for name in names]
    own = [
        request.rpartition("This session so far:")[2].partition("memory>")[0] for request in resumed
    ]
    return claims | {
        "each resumed session gets its own alone": [("postcode" in x, "DROP" in x) for x in own]
        == [(True, False), (False, True)],
    }


def delegating(home: Home, ask: list[str], *calls: Reply) -> Claims:
    """`calls` start a subagent on SUBTASK, and wait for it."""
    waiting, start = list(calls), len(home.model.requests)
    home.model.reply = lambda body: waiting.pop(0) if waiting and "Delegate." in body else Reply()
    home.run(home.program, *ask, "Delegate.")
    requests = [json.dumps(request) for request in home.model.requests[start:]]
    its_own = [body for body in requests if SUBTASK in body and "Delegate." not in body]
    return {"a subagent gets the rule": any("always use pnpm" in body for body in its_own)}


def main(usage: str | None, check: Callable[[Home], Claims]) -> None:
    if len(sys.argv) != 2:
        sys.exit(usage)
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        home = Home(Path(folder).resolve(), os.path.abspath(sys.argv[1]))
        try:
            claims = check(home)
        finally:
            home.memory("worker", "stop")
    for claim, holds in claims.items():
        print("ok    " if holds else "FAILED", claim)
    sys.exit(not all(claims.values()))
