"""Qwen Code, Copilot CLI, OpenCode and Cursor, the plug-in, Windows, and MCP over HTTP."""

import json
import os
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import httpx
import pytest
from hosts import claude, said
from support import ROOT, eventually, files_holding, read_json, write_lines
from transcripts import Transcript

import tiermem
from tiermem.folder.layout import Folder
from tiermem.hosts import install
from tiermem.hosts.agents import AGENTS
from tiermem.worker import loopback

RULE = "Always use pnpm in this repo."


def hook(mm, host, name, session="s1", **fields):
    event = {"hook_event_name": name, "session_id": session, "cwd": "/projects/shop"} | fields
    done = mm.run("hook", host, input=json.dumps(event))
    assert done.stderr == ""
    return json.loads(done.stdout or "{}")


@pytest.mark.parametrize("host", ["qwen", "copilot", "opencode", "cursor"])
def test_installing_twice_changes_nothing_and_uninstalling_leaves_the_users_own(mm, host):
    path, own = Path(AGENTS[host].settings_path()), {"hooks": {"Stop": [{"command": "theirs"}]}}
    path.parent.mkdir(parents=True), path.write_text(json.dumps(own))
    assert mm("install", host)["changed"] and not mm("install", host)["changed"]
    assert install.CodingAgent(AGENTS[host], {}, project=False).wired_folder() == str(mm.dir)
    mm("install", host, "--uninstall")
    assert read_json(path)["hooks"] == own["hooks"] and not list(path.parent.glob("*.js"))


def test_qwen_gets_its_brief_without_a_start_and_its_empty_prompts_are_none(warm):
    hook(warm, "copilot", "UserPromptSubmit", "other", prompt=RULE)
    shown = [hook(warm, "qwen", "UserPromptSubmit", prompt=text) for text in ("hi", "", "go on")]
    assert [RULE in json.dumps(output.get("hookSpecificOutput")) for output in shown] == [
        True,
        False,
        False,
    ]
    assert [text for _, text in said(warm)] == [RULE, "hi", "go on"]


def test_copilots_reply_and_failure_come_from_its_transcript(warm):
    def command(id, text, code, output):
        start = {"toolCallId": id, "toolName": "bash", "arguments": {"command": text}}
        end = {"toolCallId": id, "success": True, "shellExecution": {"exitCode": code}}
        return [
            ("tool.execution_start", start),
            ("tool.execution_complete", end | {"result": {"content": output}}),
        ]

    error = "make: pnpm: command not found\n<shellId: 0 completed with exit code 2>"
    events = [
        ("session.start", {"sessionId": "s1", "context": {"cwd": "/projects/shop"}}),
        ("user.message", {"content": "Build it."}),
        *command("a", "make", 2, error),
        *command("b", "NPM=npm make", 0, ""),
        ("assistant.message", {"content": "Built."}),
    ]
    path = write_lines("events.jsonl", [{"type": kind, "data": data} for kind, data in events])
    (
        hook(warm, "copilot", "UserPromptSubmit", prompt="Build it."),
        hook(warm, "copilot", "Stop", transcript_path=path),
    )
    assert (
        said(warm) == [("user", "Build it."), ("assistant", "Built.")]
        and warm("import", path)["imported"] == 0
    )
    failed = {"tool_input": {"command": "make"}, "tool_result": {"text_result_for_llm": error}}
    assert (
        "NPM=npm make" in hook(warm, "copilot", "PostToolUse", "s2", **failed)["additionalContext"]
    )


@pytest.mark.parametrize("through", ["cursor", "claude-code"])
def test_cursor_is_answered_by_its_own_events_through_either_hook(warm, through):
    def send(name, session, **fields):
        event = {
            "hook_event_name": name,
            "conversation_id": session,
            "workspace_roots": ["/projects/shop"],
        }
        return warm.run("hook", through, input=json.dumps(event | fields)).stdout

    assert (
        send("beforeSubmitPrompt", "a", prompt=RULE)
        == send("afterAgentResponse", "a", text="Will do.")
        == ""
    )
    assert RULE in json.loads(send("sessionStart", "b"))["additional_context"]
    assert {host: [*call] for host, call in warm("status")["hosts"].items()} == {
        "cursor": ["last_call"]
    }
    warm("install", "cursor")
    assert bool(send("sessionStart", "c")) == (through == "cursor") and len(said(warm)) == 2


def test_an_environment_can_switch_the_hooks_off(warm):
    warm.long(RULE, "--kind", "rule")
    for value, is_on in (("1", False), ("0", True)):
        env = {"MEMORY_MANAGER_OFF": value}
        assert bool(claude(warm, "SessionStart", value, source="startup", env=env)) == is_on
        claude(warm, "UserPromptSubmit", prompt=f"off is {value}", env=env)
    assert said(warm) == [("user", "off is 0")]


@pytest.mark.parametrize(("host", "name"), [("claude-code", "hooks"), ("codex", "codex")])
def test_the_plug_in_has_the_events_and_the_version_of_an_install(host, name):
    hooks, agent = read_json(ROOT / f"hooks/{name}.json")["hooks"], AGENTS[host]
    assert list(hooks) == agent.events and hooks[agent.on_command][0]["matcher"] == agent.shells
    manifest = read_json(ROOT / f".{host.removesuffix('-code')}-plugin/plugin.json")
    assert manifest["version"] == tiermem.__version__


def test_the_plug_in_keeps_a_turn_from_before_it_is_ready_and_yields_to_an_install(warm, tmp_path):
    """Its installer is a script here, which fails once and then lends this Python."""
    uv, own = Path("bin/uv"), Path("home/.local/share/memory-manager/plugin")
    uv.parent.mkdir(), uv.write_text("#!/bin/sh\necho no network; exit 1\n"), uv.chmod(0o755)
    env = os.environ | {
        "PATH": f"{uv.parent.resolve()}:{os.environ['PATH']}",
        "MEMORY_MANAGER_DIR": str(warm.dir),
    }
    session = Transcript(None, "claude-code", "s1")
    session.turn(f"{RULE} <private>CANARY</private>")

    def send(name, id="s1", **fields):
        event = {"hook_event_name": name, "session_id": id, "cwd": "/projects/shop"} | fields
        event["transcript_path"] = str(tmp_path / session.path)
        command = [sys.executable, "-I", "-S", ROOT / "hooks/plugin.py", "claude-code"]
        return subprocess.check_output(command, input=json.dumps(event), env=env, text=True)

    assert send("UserPromptSubmit", prompt="<private>CANARY</private>") == ""
    eventually(lambda: (own / "log").exists() and "Failed" in (own / "log").read_text())
    assert "could not set itself up" in send("SessionStart") and not files_holding("home", "CANARY")
    python = f'#!/bin/sh\\nexec {sys.executable} "$@"'
    lending = f"mkdir -p $4/bin; printf '{python}' > $4/bin/python; chmod +x $4/bin/python"
    uv.write_text(f"#!/bin/sh\n[ $1 = pip ] && exit\n{lending}\n")
    os.utime(own / "log", (0, 0))
    eventually(lambda: send("SessionEnd") == "" and "Memory folder" in (own / "log").read_text())
    assert RULE in send("UserPromptSubmit", "s2", prompt="hello") and len(said(warm)) == 3
    warm("install", "claude-code")
    assert send("UserPromptSubmit", "s3", prompt="again") == "" and len(said(warm)) == 3


def test_without_unix_sockets_the_worker_stays_and_admits_only_its_user(mm, monkeypatch, tmp_path):
    (
        Path("site").mkdir(),
        Path("site/sitecustomize.py").write_text("import _socket; del _socket.AF_UNIX"),
    )
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "site"))
    adding = [
        mm.start("add", "--type", "long", f"Parcel p{number}x has come") for number in range(4)
    ]
    assert [process.communicate() and process.returncode for process in adding] == [0] * 4
    assert mm.found("p2x")[0] == "Parcel p2x has come" and (pid := mm.worker())
    path = Path(loopback.card_path(Folder(str(mm.dir))))
    card = read_json(path)
    assert card["pid"] == pid and path.stat().st_mode & 0o077 == 0
    with socket.create_connection(("127.0.0.1", card["port"])) as stranger:
        stranger.sendall(b'{"op": "stop"}'.ljust(32))
        assert stranger.recv(99) == b""
    assert mm.worker() == pid and mm("worker", "stop") and not path.exists()

    with socket.create_server(("127.0.0.1", 0)) as impostor:  # on the port of a killed worker
        path.write_text(json.dumps(card | {"port": impostor.getsockname()[1]}))
        searching = mm.start("search", "p2x")
        with impostor.accept()[0] as link:
            link.sendall(b"x" * 32)
            assert link.makefile("rb").read() == card["tokens"][0].encode()
    assert "p2x" in searching.communicate()[0]
    mm("worker", "stop")


@pytest.mark.parametrize("host", AGENTS)
def test_on_windows_a_hook_is_written_for_powershell(host, monkeypatch):
    monkeypatch.setattr(sys, "platform", "win32")
    config, wiring = {}, install.CodingAgent(AGENTS[host], {"dir": r"C:\Ann's $x"}, project=False)
    wiring.wire(config)
    assert rf"hook {host} --dir 'C:\\Ann''s $x'; exit 0" in json.dumps(config) and "||" not in str(
        config
    )
    wiring.unwire(config)
    assert "hooks" not in config


@pytest.mark.skipif(not shutil.which("pwsh"), reason="PowerShell is not installed")
def test_powershell_passes_the_words_as_they_are():
    words = ["--dir", "Ann's ‘memory’ $(x); `y", "记忆"]
    command = install.for_powershell(
        [sys.executable, "-c", "import sys; print(sys.argv[1:])", *words]
    )
    assert subprocess.check_output(["pwsh", "-Command", command], text=True).strip() == str(words)


def test_mcp_over_http_needs_its_token_and_its_tools_take_a_project(mm):
    def start():
        server = mm.start("--json", "mcp", "--http")
        return server, json.loads(server.stdout.readline())

    def call(name, headers=(), **arguments):
        body = {
            "jsonrpc": "2.0",
            "id": 1,
            "method": "tools/call",
            "params": {"name": name, "arguments": arguments},
        }
        usual = {
            "Authorization": f"Bearer {told['token']}",
            "Accept": "application/json, text/event-stream",
        }
        return httpx.post(
            told["url"], json=body, headers=usual | dict(headers), timeout=60, trust_env=False
        )

    server, told = start()
    try:
        assert call("status", {"Authorization": "Bearer wrong"}).status_code == 401
        assert call("status", {"Host": "evil.example"}).is_client_error
        call("remember", content="Staging is on port 8443", project="shop")
        found = (call("search", query="staging", project=name).json() for name in ("shop", "blog"))
        assert [len(answer["result"]["structuredContent"]["results"]) for answer in found] == [1, 0]
        mm("pause", "--project", "shop")
        assert call("search", query="staging", project="shop").json()["result"]["isError"]
    finally:
        server.terminate(), server.communicate()
    server, again = start()
    server.terminate(), server.communicate()
    assert again == told
