import json
import os
import shutil
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest
from support import ROOT, Shell, read_json

EXISTING = {
    "claude-code": (
        ".claude/settings.json",
        {
            "model": "模型",
            "hooks": {"Stop": [{"hooks": [{"type": "command", "command": "say done"}]}]},
        },
    ),
    "openclaw": (".openclaw/openclaw.json", {"plugins": {"allow": ["telegram"]}, "gateway": {}}),
}


def snapshot(home):
    return {p: p.read_bytes() for p in home.glob(".[co][lp]*/**/*") if p.is_file()}


@pytest.mark.parametrize("host", EXISTING)
def test_installing_merges_repeats_harmlessly_and_can_be_undone(tmp_path, host):
    mm, home = Shell(tmp_path / "it's my memory"), tmp_path / "home"
    path, settings = home / EXISTING[host][0], EXISTING[host][1]
    path.parent.mkdir()
    path.write_text("\ufeff" + json.dumps(settings, indent=4))
    before = snapshot(home)
    assert mm("install", host, "--dry-run")["changed"]
    assert snapshot(home) == before and not mm.dir.exists()

    told = mm.run("install", host).stdout
    assert "<private>" in told and "No text leaves this machine" in told and str(mm.dir) in told
    assert Path(f"{path}.before-memory-manager").read_bytes() == before[path]
    assert "has never called" in mm.run("status").stdout
    installed = snapshot(home)
    assert mm("install", host)["changed"] == [] and snapshot(home) == installed

    (skill,) = home.glob("**/skills/memory-manager")
    subprocess.run([Path(sys.executable).with_name("agentskills"), "validate", skill], check=True)
    subprocess.run(
        [sys._base_executable, skill / "scripts/memory_manager.py", "add", "hi"], check=True
    )
    mm("install", host, "--uninstall")
    assert read_json(path) == settings and not skill.exists()
    assert mm("list")["results"][0]["content"] == "hi"


def install_at_a_terminal(mm, typed, *args):
    """Returns the exit status and what the terminal showed."""
    ours, theirs = os.openpty()
    command = mm.command("install", "codex", *args)
    with subprocess.Popen(command, stdin=theirs, stdout=theirs, stderr=theirs) as process:
        os.close(theirs), os.write(ours, typed.encode())
        shown = b""
        with suppress(OSError):  # how Linux tells that the other side is closed
            while data := os.read(ours, 4096):
                shown += data
    os.close(ours)
    return process.returncode, shown.decode()


def test_a_terminal_is_asked_for_a_model_once(mm, endpoint):
    code, shown = install_at_a_terminal(mm, f"{endpoint.url}\nmini\n\n")
    assert code == 0 and "spends its login's quota" in shown and "The LLM answers" in shown
    assert mm("status")["llm"] == f"mini at {endpoint.url}"
    assert "Which model" not in install_at_a_terminal(mm, "\n")[1]
    assert len(endpoint.requests) == 1


@pytest.mark.parametrize("typed", ["\n", "\x04", "none\n", "http://127.0.0.1:9/v1\n\x04"])
def test_enter_or_the_end_of_input_chooses_no_model(mm, typed):
    code, shown = install_at_a_terminal(mm, typed)
    assert code == 0 and "Which model" in shown and "No text leaves this machine" in shown


@pytest.mark.parametrize("option", ["--json", "--dry-run", "--uninstall", "--llm=none"])
def test_some_options_rule_out_the_question(mm, option):
    code, shown = install_at_a_terminal(mm, "ollama\n", option)
    assert code == 0 and "Which model" not in shown


def test_without_a_terminal_a_flag_chooses_the_model(mm, endpoint):
    told = mm.run("install", "codex", input="codex\n").stdout
    assert "install HOST --llm NAME" in told and mm("status")["llm"] is None
    endpoint.reply = lambda _: 401
    result = mm("install", "codex", "--llm", endpoint.url, "--model", "mini", "--key-env", "KEY")
    assert "does not accept the key in KEY" in result["llm_problem"]
    mm("install", "codex", "--llm", "none", "--dry-run")
    assert mm("status")["llm"] == f"mini at {endpoint.url}"
    assert mm("install", "codex", "--llm", "none")["llm_problem"] is None
    assert mm("status")["llm"] is None


def test_a_bad_choice_of_model_changes_no_file(mm, tmp_path):
    for bad in (
        ["--llm", "gemini"],
        ["--llm", ""],
        ["--llm", "http://"],
        ["--llm", "gemini", "--dry-run"],
        ["--model", "mini"],
        ["--llm", "none", "--model", "mini"],
        ["--llm", "codex", "--key-env", "KEY"],
        ["--llm", "openai", "--key-env", "sk-123"],
    ):
        assert "--" in mm.fails("install", "codex", *bad)
    mm.fails("install", "codex", "--llm", "codex", "--uninstall", code=2)
    assert install_at_a_terminal(mm, "yes\n")[0] == 1
    assert not mm.dir.exists() and not list((tmp_path / "home").iterdir())


def test_install_and_status_name_the_remedy_for_an_unreachable_hub(mm, tmp_path):
    env = {"HF_HUB_CACHE": str(tmp_path / "empty"), "HF_ENDPOINT": "http://127.0.0.1:9"}
    assert "HF_ENDPOINT" in mm.run("install", "codex", env=env).stderr
    assert "HF_ENDPOINT" in mm.run("status", env=env).stdout
    assert "HF_ENDPOINT" not in mm.run("status").stdout


def test_the_wired_command_works_and_cannot_erase_a_prompt(mm, tmp_path):
    mm.configure(hooks={"deadline": 60})
    mm("install", "claude-code", "--project"), mm.long("The kettle is broken")
    (group,) = read_json(".claude/settings.local.json")["hooks"]["UserPromptSubmit"]
    command = group["hooks"][0]["command"]
    event = {
        "hook_event_name": "UserPromptSubmit",
        "session_id": "s",
        "cwd": "/",
        "prompt": "kettle",
    }
    options = {"shell": True, "input": json.dumps(event), "capture_output": True, "text": True}
    assert "is broken" in subprocess.run(command, cwd="/", **options).stdout
    assert (
        subprocess.run(command.replace("memory_manager.py", "gone.py"), **options).returncode == 0
    )


def test_settings_with_comments_are_left_alone(mm, tmp_path):
    (path := tmp_path / "home/.openclaw/openclaw.json").parent.mkdir()
    path.write_text(text := '{\n  // mine\n  gateway: {mode: "local"},\n}')
    done = mm.run("install", "openclaw", code=1)
    assert '"allowConversationAccess": true' in done.stdout and "comments" in done.stderr
    assert path.read_text() == text


def test_a_cloned_skill_is_not_overwritten(mm, tmp_path):
    (skill := tmp_path / "home/.claude/skills/memory-manager").mkdir(parents=True)
    (skill / "SKILL.md").write_text("a checkout")
    mm("install", "claude-code"), mm("install", "claude-code", "--uninstall")
    assert (skill / "SKILL.md").read_text() == "a checkout"


@pytest.mark.skipif(not shutil.which("node"), reason="needs Node.js")
def test_the_openclaw_plug_in_relays_and_fails_closed(mm, tmp_path):
    mm.configure(hooks={"deadline": 60})
    mm("install", "openclaw"), mm.long("The kettle is broken")
    plugin = tmp_path / "home/.openclaw/plugins/memory-manager"
    script = f"""
        const on = {{}}, plugin = (await import({json.dumps(str(plugin / "index.js"))})).default;
        plugin.register({{ config: {{}}, on: (name, handler) => (on[name] = handler) }});
        const ask = (ctx) => on.before_prompt_build({{ prompt: "kettle", messages: [] }}, ctx);
        console.log(JSON.stringify([
          await ask({{ sessionKey: "a" }}) ?? null,
          await ask({{ sessionKey: "b", channel: "telegram", senderId: "2" }}) ?? null,
          await on.resolve_exec_env({{}}, {{ sessionKey: "b", senderId: undefined }}),
        ]));"""

    def run():
        return json.loads(subprocess.check_output(["node", "--input-type=module", "-e", script]))

    owner, guest, env = run()
    assert "is broken" in owner["appendSystemContext"] and guest is None
    assert env["MEMORY_MANAGER_USER"] == "telegram:2"
    (plugin / "command.json").write_text('["/no/such/python"]')
    owner, _, env = run()
    assert (owner, env["MEMORY_MANAGER_USER"]) == (None, "unidentified")


def test_a_built_wheel_works_away_from_the_checkout(tmp_path):
    build = [sys.executable, "-m", "build", "--wheel", "--no-isolation", "-o", "dist", ROOT]
    subprocess.run(build, check=True, capture_output=True)
    shutil.unpack_archive(next(Path("dist").glob("*.whl")), "site", "zip")
    program = [sys.executable, "-P", "-m", "tiermem", "--dir", "memory", "--json"]

    def run(*args):
        output = subprocess.check_output(["env", f"PYTHONPATH={tmp_path}/site", *program, *args])
        return json.loads(output)

    assert run("status")["defaults"] == str(tmp_path / "site/tiermem/config.yaml")
    assert len(run("install", "openclaw")["changed"]) == 7
    run("add", "We chose oak shelves")
    assert "oak" in run("search", "which shelves did we choose")["results"][0]["content"]
    assert "oak" in run("summary")["summaries"][0]["content"]
