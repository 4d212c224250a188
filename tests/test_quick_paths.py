"""The short cuts that keep hooks and imports quick, and that must change no result."""

import json
import os
import signal

import pytest
from hosts import claude, said, under
from support import SAMPLE, eventually, texts

from tiermem import MemoryManager
from tiermem.lifecycle.building import build
from tiermem.recall import render
from tiermem.records import Scope
from tiermem.text.parts import text_parts, to_embed
from tiermem.transfer import importing

RULES = [f"Always run check number {n} of scripts/verify_{n}.sh before a commit" for n in range(70)]
RULES += [f"修改第{n}个模块之后，必须同步更新对应的中英文说明文档" for n in range(70)]


@pytest.fixture
def resident(warm):
    with MemoryManager(warm.dir) as memory:
        yield memory


def imported_by_hook(mm, name, **fields):
    event = {"session_id": "s1", "cwd": "/projects/shop", "hook_event_name": name} | fields
    env = {"PYTHONPROFILEIMPORTTIME": "1"}
    done = mm.run("hook", "claude-code", input=json.dumps(event), env=env)
    return done.stdout, {line.split("|")[-1].strip() for line in done.stderr.splitlines()}


def test_a_brief_needs_no_worker_and_is_the_same_without_one(warm, resident, count):
    for rule in RULES:
        resident.add(rule, kind="rule")
    warm("sync")
    brief = claude(warm, "SessionStart", "first", source="startup")
    assert 1200 < count(brief) <= 1500 and under(brief, render.RULES)
    warm("worker", "stop")
    output, modules = imported_by_hook(warm, "SessionStart", source="startup")
    assert json.loads(output)["hookSpecificOutput"]["additionalContext"] == brief
    assert "sqlcipher3" in modules and not modules & {"numpy", "tiktoken"}
    assert warm.worker()  # it has been started for the first prompt


def test_a_running_worker_stores_the_turn_masked(warm):
    warm("sync")
    output, modules = imported_by_hook(warm, "UserPromptSubmit", prompt="password: Xk29!vbQ7z")
    assert "tiermem.manager" in modules and "sqlcipher3" not in modules
    assert said(warm) == [("user", "password: [secret removed]")] and "masked" in output


def test_a_turn_that_a_late_worker_also_gets_is_stored_once(warm, resident, monkeypatch):
    warm("sync")
    pid = warm.worker()
    monkeypatch.setattr("tiermem.worker.process.end_if_frozen", lambda *_, **__: None)
    os.kill(pid, signal.SIGSTOP)
    try:
        resident.record_turn("Rename the table", "user", "s1", patience=5)
        resident.record_turn("It is renamed.", "assistant", "s1", patience=5)
    finally:
        os.kill(pid, signal.SIGCONT)
    eventually(lambda: warm("sync")["pending"] == 0)
    assert warm.worker() == pid
    assert said(warm) == [("user", "Rename the table"), ("assistant", "It is renamed.")]


def test_a_plain_order_draws_its_lesson_and_no_old_request(warm, memory):
    lesson = "`git commit` fails in the hook until `make schema` has been run."
    memory.add("commit the schema change", role="user", session="old")
    memory.add(lesson, kind="lesson", by_agent=True)
    block = claude(warm, "UserPromptSubmit", prompt="commit")
    assert under(block, render.LESSONS) == [lesson] and render.PAST not in block
    memory.add("`ls -A` lists a folder's hidden files.", kind="lesson", by_agent=True)
    for prompt in ("make the footer blue", "A"):
        assert claude(warm, "UserPromptSubmit", "s2", prompt=prompt) == ""


def test_a_long_reply_is_embedded_by_its_parts_openings_and_found_by_any_word(memory):
    code = "```\n" + "rows = load(table);\n" * 100 + "```\n"
    middle = "The report is long and dull. " * 60
    reply = (
        f"The export was slow.\n{code}{middle}Blame the quokka. {middle}\nAn index has mended it."
    )
    parts = dict(
        to_embed(build({"content": reply, "role": "assistant", "type": "short"}, Scope(), 0))
    )
    assert max(parts) == len(text_parts(reply)) - 1 and "rows =" not in str(parts)
    assert parts[0] == "The export was slow." and sum(map(len, parts.values())) <= 1000
    memory.add(reply, role="assistant"), memory.sync()
    assert "quokka" in memory.search("quokka")[0].excerpt
    fact = build({"content": reply, "type": "long"}, Scope(), 0)
    assert [text for _, text in to_embed(fact)] == text_parts(reply)


def test_an_import_too_large_to_hold_gives_the_same(memory, monkeypatch):
    held = memory.import_files(SAMPLE)
    monkeypatch.setattr(importing, "_HELD", 100)
    other = memory.of(user="other")
    assert other.import_files(SAMPLE) == held and held["imported"] > 50
    assert texts(other.list(9999)) == texts(memory.list(9999))
