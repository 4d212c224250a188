import json
import subprocess
import sys
import time

import pytest
from hosts import claude, said
from support import Shell, write_lines

from tiermem.errors import InputError
from tiermem.records import derived_id

FACT, QUESTION = "The ledger database runs on port 5544", "which port is the ledger database on?"


def git(folder, *words):
    who = ["-c", "user.name=t", "-c", "user.email=t@example.invalid"]
    subprocess.run(["git", "-C", folder, *who, *words], check=True, capture_output=True)


def repository(path):
    path.mkdir()
    git(path, "init"), git(path, "commit", "--allow-empty", "-m", "start")
    return path


def asked(mm, folder, question=QUESTION):
    return claude(mm, "UserPromptSubmit", f"in {folder}", str(folder), prompt=question)


def test_a_project_survives_a_worktree_a_rename_and_a_move(warm, tmp_path):
    first = repository(tmp_path / "ledgr")
    asked(warm, first, FACT)
    git(first, "worktree", "add", tmp_path / "hotfix")
    assert "5544" in asked(warm, tmp_path / "hotfix")
    (tmp_path / "work").mkdir()
    assert "5544" in asked(warm, first.rename(tmp_path / "work/ledger"))
    assert asked(warm, repository(tmp_path / "ledger")) == ""


def test_memories_tagged_by_the_first_release_stay_with_their_project(warm, tmp_path):
    first = repository(tmp_path / "ledgr")
    warm.long(FACT, "--tags", f"project:ledgr-{derived_id(str(first))[:4]}")
    assert "5544" in asked(warm, first)
    assert "5544" in asked(warm, first.rename(tmp_path / "ledger"))


def test_the_skills_commands_keep_to_the_repository(warm, tmp_path):
    alpha, beta = repository(tmp_path / "alpha"), repository(tmp_path / "beta")
    warm("install", "claude-code")
    skill = tmp_path / "home/.claude/skills/memory-manager/scripts/memory_manager.py"

    def run(folder, *words):
        output = subprocess.check_output([sys.executable, skill, "--json", *words], cwd=folder)
        return json.dumps(json.loads(output))

    run(alpha, "add", "--type", "long", "This project deploys with make ship")
    run(alpha, "add", "--type", "long", "In every project, sign the commits")
    question = "how does this project deploy?"
    assert "make ship" in asked(warm, alpha, question) and "make ship" in run(
        alpha, "context", question
    )
    assert "make ship" not in asked(warm, beta, question) + run(beta, "context", question)
    assert "make ship" not in run(beta, "search", question)
    assert "make ship" in run(beta, "search", question, "--everywhere")
    assert "sign the commits" in run(beta, "context")


@pytest.mark.contract
@pytest.mark.parametrize("way", ["project", "tags"])
def test_a_project_is_named_exactly(memory, mm, tmp_path, way):
    names = ["shop", "shop-2024", "shop-cafe", "shop-v2", *["shop-2fa1"] * (way == "project")]
    for name in names:
        memory.add(
            f"said in {name}", "long", **{way: name if way == "project" else f"project:{name}"}
        )
    for name in names:
        (tmp_path / name).mkdir()
        memory.record_turn(f"hooked in {name}", "user", name, project=str(tmp_path / name))
    for name in names:
        own = {f"said in {name}", f"hooked in {name}"}
        assert {m["content"] for m in memory.preview_forget(project=name)["erased"]} == own
        assert {m.content for m in memory.list(project=name)} == own
    assert "said in shop-2024 (added; in shop-2024)" in mm.run("profile").stdout
    assert " in shop-cafe] " in mm.run("forget", "--project", "shop-cafe").stdout
    memory.pause("shop")
    assert [name for name in names if memory.is_paused(str(tmp_path / name))] == ["shop"]
    assert not memory.is_paused("shop-2024") and not memory.resume("shop-cafe")


def test_a_hosts_project_is_found_by_name_whatever_its_hash(memory):
    memory.add("hooked", source="codex hook", tags=["project:shop-2024"])
    assert [m.content for m in memory.list(project="shop")] == ["hooked"]


def test_two_folders_of_one_name_are_not_forgotten_together(memory, tmp_path):
    for parent in ("work", "home"):
        memory.add(f"said at {parent}", project=str(tmp_path / parent / "shop"))
    with pytest.raises(InputError, match="More than one project is called shop: shop-"):
        memory.preview_forget(project="shop")
    for name in memory.projects():
        assert len(memory.preview_forget(project=name)["erased"]) == 1


def test_a_pause_covers_the_folders_inside_and_comes_with_a_backup(warm, tmp_path):
    for name in ("diary/2026", "diary-old", "restored"):
        (tmp_path / name).mkdir(parents=True)
    warm("pause", "--project", ".", cwd=tmp_path / "diary")
    warm("backup", tmp_path / "restored")
    restored = Shell(tmp_path / "restored")
    restored.configure(hooks={"deadline": 60})
    for shell in (warm, restored):
        (
            asked(shell, tmp_path / "diary/2026", "CANARY"),
            asked(shell, tmp_path / "diary-old", "kept"),
        )
        assert said(shell) == [("user", "kept")]
    line = {"type": "user", "sessionId": "s", "message": {"content": "CANARY"}}
    line |= {"cwd": str(tmp_path / "diary/2026"), "timestamp": time.time()}
    assert warm("import", write_lines("t.jsonl", [line]))["imported"] == 0
    assert warm("resume", cwd=tmp_path / "diary/2026") == {"paused": []}
