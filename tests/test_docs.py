import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from support import ROOT, Shell, read_json

from tiermem import MemoryManager
from tiermem.cli.main import commands, parser_for


def blocks(page, language):
    return re.findall(rf"(?s)```{language}\n(.*?)```", (ROOT / page).read_text("utf-8"))


def test_the_python_examples_run(mm):
    mm.configure(worker={"resident": False})
    scope = {}
    exec("\n".join(blocks("docs/python.md", "python")), scope)
    assert scope["newer"].type == "long"


def test_the_chatbot_remembers_each_user_apart(mm, llm, monkeypatch):
    mm.configure(worker={"resident": False})
    monkeypatch.setenv("OPENAI_BASE_URL", llm.url)
    monkeypatch.setenv("OPENAI_API_KEY", "none")
    with MemoryManager(mm.dir) as memory:
        scope = {"memory": memory}
        exec(blocks("docs/python.md", "python")[1], scope)
        scope["chat"]("ana", "My cat is called Mochi.")
        for user in ("ana", "bo"):
            scope["chat"](user, "What is my cat called?")
    assert ["Mochi" in str(request) for request in llm.requests] == [True, True, False]


def test_the_custom_node_runs(mm):
    (mm.dir / "nodes").mkdir(parents=True)
    (mm.dir / "nodes/todo.py").write_text(*blocks("docs/pipeline.md", "python"))
    (mm.dir / "topology.yaml").write_text(*blocks("docs/pipeline.md", "yaml"))
    assert mm("nodes", "check") == {"problems": []}
    said, _ = mm.short("ok. TODO: renew the passport"), mm("sync")
    (note,) = mm("list", "--kind", "todo")["results"]
    assert (note["content"], note["sources"]) == ("renew the passport", [said["id"]])


def test_the_readmes_first_commands_work():
    lines = blocks("README.md", "sh")[2].splitlines()
    outputs = [Shell(None).run(*shlex.split(line)[2:]).stdout for line in lines]
    assert "Lei Zong" in outputs[2]


def test_the_demo_runs():
    output = subprocess.check_output([sys.executable, ROOT / "examples/demo.py"], text=True)
    assert "expired TLS certificate" in output and "花生" in output
    assert "always use pnpm" in output.partition("context --session tuesday")[2]


@pytest.mark.parametrize("command", commands().values(), ids=commands())
def test_each_command_has_an_example_that_parses(command):
    name, *arguments = shlex.split(command.example.partition(" <")[0])
    parser = parser_for(command)
    assert name == command.name and parser.parse_args(arguments)
    assert command.example in parser.format_help()


def test_the_reference_is_current():
    made = subprocess.check_output([sys.executable, ROOT / "scripts/command_reference.py"])
    assert made == (ROOT / "docs/commands.md").read_bytes(), "run `make docs`"


def test_each_model_has_a_card_and_the_manual_explains_its_inputs():
    cards = {path.stem: read_json(path) for path in (ROOT / "tiermem/fitted").glob("*.json")}
    assert {path.stem for path in (ROOT / "tiermem/fitted").glob("*.npz")} < cards.keys()
    for card in cards.values():
        script = card["command"].split()[-1]
        assert card["about"] and card["data"] and script in (ROOT / "Makefile").read_text()
    inputs = set(cards["ranking"]["weights"]).union(*cards["gate"]["weights"].values())
    manual = (ROOT / "docs/search.md").read_text("utf-8")
    assert [name for name in sorted(inputs - {"bias"}) if f"`{name}`" not in manual] == []


def test_links_lead_somewhere():
    for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]:
        for target, anchor in re.findall(
            r"\]\((?!http)([^)#]+)#?([^)]*)\)", page.read_text("utf-8")
        ):
            assert (page.parent / target).exists(), (page, target)
            if anchor:
                titles = re.findall(r"(?m)^#+ (.*)", (page.parent / target).read_text("utf-8"))
                assert anchor in [
                    re.sub(r"[^\w -]", "", t.lower()).replace(" ", "-") for t in titles
                ]


def test_the_skill_is_valid():
    Path("memory-manager").mkdir()
    shutil.copy(ROOT / "SKILL.md", "memory-manager")
    validate = [Path(sys.executable).with_name("agentskills"), "validate", "memory-manager"]
    assert subprocess.run(validate).returncode == 0
