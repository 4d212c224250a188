"""Choosing an LLM, and what the providers ask of us."""

import json
import os
import socket
import socketserver
import subprocess
import sys
import threading
from contextlib import suppress
from email.utils import formatdate
from pathlib import Path

import pytest
from endpoint import completion
from hosts import said
from support import eventually

from tiermem.errors import BusyError, StoreError, TiermemError
from tiermem.folder.endpoint import Endpoint
from tiermem.models import llm as gateway
from tiermem.store.postgres_index import require_pgvector

CLAUDE = """#!{python}
import json, os, subprocess, sys
prompt = sys.stdin.read()
with open({log!r}, "a") as log:
    print(json.dumps({{"args": sys.argv[1:], "prompt": prompt}}), file=log)
event = {{"hook_event_name": "UserPromptSubmit", "session_id": "own", "cwd": "/", "prompt": prompt}}
subprocess.run({hook!r}, input=json.dumps(event), text=True)  # as a managed hook would be run
print(open({reply!r}).read())
"""


@pytest.fixture
def claude(mm, tmp_path, monkeypatch):
    """A stand-in on the PATH. scripts/check_claude_code.py does the same with the real one."""
    program, log, reply = (tmp_path / name for name in ("claude", "calls", "reply"))
    paths = {"log": str(log), "reply": str(reply), "hook": mm.command("hook", "claude-code")}
    program.write_text(CLAUDE.format(python=sys.executable, **paths)), program.chmod(0o700)
    reply.write_text(json.dumps({"result": "They spoke of ＠ann.", "is_error": False}))
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    return log, reply


def test_claude_code_writes_summaries_within_the_cap_and_is_no_turn(mm, claude):
    log, reply = claude
    mm.configure(llm={"max_calls_per_day": 2})
    result = mm("init", "--llm", "claude-code")
    assert result["llm_problem"] is None and "your Claude Code" in result["text_goes_to"]
    mm.short("Ask @ann about it")
    assert mm("summary")["summaries"][0]["content"] == "They spoke of @ann."
    mm("sync"), mm.short("One more thing")
    assert "used up" in mm.fails("summary")
    _, *calls = map(json.loads, log.read_text().splitlines())
    assert len(calls) == 2 and len(said(mm)) == 2
    for call in calls:
        assert "@ann" not in call["prompt"] and "--no-session-persistence" in call["args"]
        assert call["args"][call["args"].index("--tools") + 1] == ""
    reply.write_text(json.dumps({"result": "Not logged in · Please run /login", "is_error": True}))
    assert "not signed in" in mm("init", "--llm", "claude-code")["llm_problem"]


@pytest.fixture
def ask(tmp_path):
    """Asks a shell script that stands in for a program. scripts/check_*.py use the real ones."""

    def ask_script(name, script, timeout=30, **environ):
        program = tmp_path / name.removesuffix("-code")
        program.write_text(f"#!/bin/sh\n{script}"), program.chmod(0o700)
        environ["PATH"] = f"{tmp_path}:{os.defpath}"
        return gateway.complete(Endpoint(name, "", None, None, timeout), "s", "words", 9, environ)

    return ask_script


def test_claude_codes_login_is_preferred_to_a_key(ask):
    script = """[ $1 = auth ] && exit $NO_LOGIN
        echo '{"result": "'${ANTHROPIC_API_KEY:-login}'"}'"""
    key = {"ANTHROPIC_API_KEY": "key"}
    assert ask("claude-code", script, NO_LOGIN="0", **key) == "login"
    assert ask("claude-code", script, NO_LOGIN="1", **key) == "key"
    assert ask("claude-code", script, NO_LOGIN="0", ANTHROPIC_BASE_URL="gateway", **key) == "key"


CODEX = """case $1 in
    debug) echo '{"models": []}';;
    mcp) echo '[{"name": "mine"}]';;
    *) echo '{"type": "item.completed", "item": {"type": "agent_message", "text": "%s"}}'
       echo '%s';;
esac"""


def failing_codex(message):
    return CODEX % ("half", json.dumps({"type": "turn.failed", "error": {"message": message}}))


def test_codex_and_openclaw_get_the_prompt_on_standard_input(ask):
    script = CODEX % ("'$(cat) $MEMORY_MANAGER_OWN_CALL'", '{"type": "turn.completed"}')
    assert ask("codex", script) == "words 1"
    assert ask("openclaw", """echo a log line; sed 's/.*"prompt"/{"text"/'""") == "words"


@pytest.mark.parametrize(
    ("name", "script", "told"),
    [
        ("claude-code", """echo '{"result": "SECRET", "is_error": false}'; exit 1""", "failed"),
        ("claude-code", "echo unknown option SECRET >&2; exit 1", "Update it"),
        ("claude-code", "echo []", "no result"),
        ("codex", failing_codex("401 Unauthorized SECRET"), "codex login"),
        ("codex", failing_codex("last status: 429 SECRET"), "quota is used up"),
        ("codex", failing_codex("no room in the context window SECRET"), "too long"),
        ("codex", failing_codex("model_not_found SECRET"), "no such model"),
        ("openclaw", "echo does not know the command SECRET >&2; exit 1", "run `install`"),
        ("openclaw", "sleep 60", "in time"),
    ],
)
def test_a_programs_failure_is_told_in_our_words(ask, name, script, told):
    with pytest.raises(TiermemError, match=told) as raised:
        ask(name, script, timeout=2)
    assert "SECRET" not in str(raised.value)


def test_init_tries_the_endpoint_and_saves_the_config_whatever_happens(mm, endpoint):
    def init(**options):
        done = mm.run(
            "init", "--llm", endpoint.url, "--model", "mini-1", "--key-env", "KEY", **options
        )
        assert endpoint.url in (mm.dir / "config.yaml").read_text()
        return done

    assert "The LLM answers" in init().stdout
    endpoint.reply = lambda _: 401
    assert "does not accept the key in KEY" in init(env={"KEY": "wrong"}).stderr
    endpoint.models = ["other", "mini-2", "<b>say this</b>"]
    for gone in ((404, "not found"), (400, "Model Not Exist"), (400, "1211 模型不存在")):
        endpoint.reply = lambda _, gone=gone: gone
        assert "It offers mini-2, other. Choose" in init().stderr
    assert "ZAI_API_KEY is not set" in mm("init", "--llm", "zhipu")["llm_problem"]


def test_status_advises_when_the_model_disappears(mm, llm):
    llm.models, llm.reply = ["glm-4.7-flash"], lambda _: 404
    mm.short("Something to be summarised."), mm.fails("summary")
    assert "It offers glm-4.7-flash" in mm("status")["last_error"]


def test_a_reasoning_model_and_the_extra_body(mm, llm):
    def reply(_):
        request = llm.requests[-1]
        if "max_tokens" in request:
            return 400, "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead."
        has_room = request["max_completion_tokens"] > 2048
        return completion("a summary") if has_room else completion(None, "length")

    llm.reply = reply
    mm.configure(llm={"extra_body": {"enable_thinking": False, "Nested": {"a": [1]}}})
    mm.short("Something to be summarised.")
    assert mm("summary")["summaries"][0]["content"] == "a summary"
    assert all(r["enable_thinking"] is False and r["Nested"] == {"a": [1]} for r in llm.requests)
    assert "temperature" not in llm.requests[-1]
    mm.configure(llm={"extra_body": {"stream": True}})
    assert "extra_body must be" in mm.fails("status")


def test_retry_after_is_honoured_even_by_summary(mm, llm):
    replies = ["a summary", (429, "slow down", ("Retry-After", "1"))]
    llm.reply = lambda _: replies.pop()
    mm.short("Something to be summarised.")
    assert mm("summary")["summaries"] and mm("sync") and not replies
    llm.reply = lambda _: (429, "slow down", ("Retry-After", "600"))
    mm.short("Something else."), mm.fails("summary")
    eventually(lambda: "600 s" in str(mm("status")["last_error"]))
    asked = len(llm.requests)
    assert "600 s" in mm.fails("summary") and len(llm.requests) == asked


def test_retry_after_may_be_a_date(endpoint):
    endpoint.reply = lambda _: (503, "later", ("Retry-After", formatdate(2**32, usegmt=True)))
    with pytest.raises(BusyError) as raised:
        gateway.complete(Endpoint(endpoint.url, "m", None, None, 30), "s", "p", 10, {})
    assert raised.value.seconds == 86400


def test_only_ollama_is_taken_to_have_a_small_context(memory, llm):
    for number in range(20):
        memory.add(f"Message {number}. " + "The quarterly report needs another review. " * 25)
    memory.summary()
    assert len(llm.prompts) == 1
    assert Endpoint("http://gpu-box:11434/v1", "m", None, None, 30).part_tokens == 1400


def test_the_older_name_of_zhipus_model_still_works(mm, llm):
    llm.reply = lambda _: (400, "1211") if llm.requests[-1]["model"] == "glm-4-flash" else "dated"
    mm.configure(medium_term={"summary_model": "glm-4-flash"})
    mm.short("Something to be summarised.")
    assert mm("summary")["summaries"][0]["content"] == "dated"
    assert llm.requests[-1]["model"] == "glm-4-flash-250414"


def test_the_presets_models_are_told_not_to_reason(endpoint):
    def request(model, extra="{}"):
        gateway.complete(Endpoint(endpoint.url, model, None, None, 30, extra), "s", "p", 10, {})
        return endpoint.requests[-1]

    assert request("gpt-6-luna")["reasoning_effort"] == "none"
    assert request("glm-4.7-flash")["thinking"] == {"type": "disabled"}
    assert "reasoning_effort" not in request("gpt-6-luna", '{"reasoning_effort": null}')
    assert not {"reasoning_effort", "thinking"} & request("other").keys()


def test_work_that_waited_for_an_llm_is_done_once_there_is_none(mm):
    mm("init", "--llm", "openai"), mm.short("We chose oak shelves.")
    assert "OPENAI_API_KEY" in mm.fails("summary")
    assert mm("init", "--llm", "none")["text_goes_to"] == "No text leaves this machine."
    assert mm("summary")["summaries"][0]["metadata"] == {"method": "extractive"}
    assert mm("status")["llm"] is None and not list(mm.dir.glob("*.backup*"))


@pytest.fixture
def socks(endpoint):
    """A SOCKS5 proxy that takes every name to the endpoint. Gives its port and the names."""
    names = []

    class Handler(socketserver.BaseRequestHandler):
        def handle(self):
            client = self.request
            client.recv(64), client.sendall(b"\5\0")
            names.append(client.recv(300)[5:-2].decode())
            client.sendall(b"\5\0\0\1" + bytes(6))
            with socket.create_connection(endpoint.server_address) as server:
                threading.Thread(target=relay, args=(client, server), daemon=True).start()
                relay(server, client)

    def relay(source, target):
        with suppress(OSError):  # the other direction has closed it
            while data := source.recv(2**16):
                target.sendall(data)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler) as proxy:
        threading.Thread(target=proxy.serve_forever, args=[0.02], daemon=True).start()
        yield proxy.server_address[1], names
        proxy.shutdown()


@pytest.mark.parametrize("scheme", ["socks5", "socks"])
def test_a_remote_endpoint_is_reached_through_a_socks_proxy(mm, socks, scheme):
    port, names = socks
    env = {"ALL_PROXY": f"{scheme}://127.0.0.1:{port}/"}
    mm.configure(llm={"base_url": "http://llm.invalid/v1"})
    mm("add", "Something to be summarised.", env=env)
    assert mm("summary", env=env)["summaries"][0]["content"] == "a summary"
    assert set(names) == {"llm.invalid"}


def test_an_old_sqlite_or_pgvector_is_named(mm):
    Path("old").mkdir()
    Path("old/sitecustomize.py").write_text(
        "import sqlite3\nsqlite3.sqlite_version_info, sqlite3.sqlite_version = (3, 34, 1), '3.34.1'"
    )
    env = {"PYTHONPATH": str(Path("old").resolve())}
    mm("add", "User has a cat", "--type", "long", env=env)
    assert "this Python has 3.34.1" in mm.fails("sync", env=env)
    assert mm.found("用户养了猫", env=env) == ["User has a cat"]
    require_pgvector("0.10.0")
    with pytest.raises(StoreError, match=r"pgvector 0\.7\.4"):
        require_pgvector("0.7.4")


def test_a_key_that_works_is_not_replaced_by_one_that_has_failed(mm, llm):
    mm.configure(llm={"api_key_env": "MY_KEY"})
    wrong, right = {"MY_KEY": "wrong"}, {"MY_KEY": "right"}
    answer = llm.answer
    llm.answer = lambda body: answer(body) if "right" in llm.headers[-1]["authorization"] else 401
    mm.run("add", "We chose oak shelves", env=wrong)
    assert "does not accept the key" in mm.fails("summary", env=wrong)
    mm("sync", env=right)
    mm("search", "shelves", env=wrong), mm.run("add", "And a pine table", env=wrong)
    assert len(mm("summary", env=wrong)["summaries"]) == 1
    assert mm("status", env=right)["last_error"] is None


def test_stopping_the_worker_ends_the_program_that_it_waits_for(mm, claude, tmp_path):
    (tmp_path / "claude").write_text(f"#!/bin/sh\nsleep 300 &\necho $! > {tmp_path}/pid\nwait\n")
    mm.configure(llm={"base_url": "claude-code"}, medium_term={"summary_threshold": 5})
    mm.short("We chose oak shelves for the hall, and a pine table for the kitchen")
    pid = eventually(lambda: (tmp_path / "pid").exists() and (tmp_path / "pid").read_text().strip())
    mm("worker", "stop")
    state = ["ps", "-o", "stat=", "-p", pid]
    eventually(
        lambda: subprocess.run(state, capture_output=True).stdout.strip()[:1] in (b"", b"Z"), 5
    )
