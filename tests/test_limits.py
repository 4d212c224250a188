"""Odd and outsized input ends in a result or a clear refusal, within caps on memory and time."""

import json
import resource
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from support import ROOT


def capped():
    resource.setrlimit(resource.RLIMIT_CPU, (30, 30))
    resource.setrlimit(resource.RLIMIT_DATA, (600 * 2**20, 600 * 2**20))


def nested(depth):
    return '{"a":' * depth + "1" + "}" * depth


@pytest.fixture
def mm(mm):
    mm.configure(worker={"resident": False}, long_term={"enabled": False}, hooks={"deadline": 60})
    return mm


OUTSIZED = {
    "deep array": (lambda: '[{"content": ' + "[" * 20_000 + "]" * 20_000 + "}]", "100 levels"),
    "bare brackets": (lambda: "[" * 20_000 + "]" * 20_000, "100 levels"),
    "deep line": (lambda: f'{{"content": "x", "metadata": {nested(700)}}}', "100 levels"),
    "deep metadata": (lambda: f'{{"content": "x", "metadata": {nested(80)}}}', "limit of 64"),
    "deep document": (lambda: '{\n"messages": [' + nested(20_000) + "]}", "100 levels"),
    "no list": (lambda: '{\n"messages": 5\n}', "neither a message nor"),
    "no list on a line": (lambda: '{"messages": 5}', "neither a message nor"),
    "many values": (lambda: '{"content": [' + "[]," * 9_000_000 + "1]}", "3,000,000 values"),
    "long string": (lambda: '[{"content": "' + "x" * 70_000_000 + '"}]', "64 MB"),
    "many lines": (lambda: "- a\n" * 1_000_000, "200,000 lines"),
}


@pytest.mark.parametrize("name", OUTSIZED)
def test_input_past_a_limit_is_refused_by_name(mm, name):
    make, cause = OUTSIZED[name]
    Path("file").write_text(make())
    assert cause in mm.fails("import", "file", preexec_fn=capped)
    Path("file").unlink()


def test_a_small_zip_of_one_long_string_is_refused(mm):
    with zipfile.ZipFile("export.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("conversations.json", b'["' + b"x" * 100_000_000 + b'"]')
    assert "200 times its size" in mm.fails("import", "export.zip", preexec_fn=capped)


def test_a_long_turn_within_the_limit_is_stored_whole(mm):
    text = "The report is long. " * 150_000
    Path("chat.json").write_text(json.dumps([{"role": "user", "content": text}]))
    mm("import", "chat.json", preexec_fn=capped)
    pieces = [json.loads(line)["content"] for line in mm.run("export").stdout.splitlines()]
    assert "".join(pieces) == text.strip()


def test_a_hook_names_an_event_past_a_limit(mm):
    mm.run("hook", "claude-code", input=nested(20_000), preexec_fn=capped)
    assert "100 levels" in mm("status")["last_error"]


@pytest.mark.parametrize("target", ["fuzz_importers", "fuzz_hooks"])
def test_fuzzing(mm, target):
    mm.configure(long_term={"enabled": target == "fuzz_importers"})
    command = [sys.executable, ROOT / "tests/fuzzing.py", target, mm.dir]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert int(done.stdout) > 100
