import json
import subprocess
import sys

from hosts import claude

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
