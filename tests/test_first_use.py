import json
import os
import shutil
import stat
import subprocess
import sys

import pytest
from support import ROOT, Shell, chroma_contents, read_json

anywhere = Shell(None)


def test_the_basic_commands_fill_all_three_tiers(tmp_path, mm):
    anywhere.run("init")
    anywhere.run("add", "--type", "short", "--content", "用户喜欢黑色高定")
    anywhere.run("add", "--type", "medium", "--content", "今天讨论了项目架构")
    anywhere.run("add", "--type", "long", "--content", "用户的名字是 Lei Zong", "--tags", "who")
    assert "用户喜欢黑色高定" in anywhere.run("search", "用户的偏好").stdout
    assert anywhere.found("项目进度", "--top-k", "5")[0] == "今天讨论了项目架构"
    assert "init --llm" in anywhere.run("summary").stderr
    assert "用户喜欢黑色高定" in anywhere.run("window").stdout
    assert str(tmp_path / "memory") in anywhere.run("status").stdout
    assert anywhere("sync") == {"pending": 0}
    anywhere.run("worker", "stop")

    window = read_json(mm.dir / "sliding-window.json")
    assert window["updated_at"]
    assert {"content", "timestamp", "metadata"} <= window["messages"][0].keys()
    (day,) = (mm.dir / "summaries").iterdir()
    assert read_json(day)["date"] == day.stem
    assert {entry["type"] for entry in read_json(day)["summaries"]} == {"manual", "auto-summary"}
    for path in mm.dir.rglob("*"):
        if path.name != ".gitignore" and "vector-store" not in path.parent.parts:
            assert stat.S_IMODE(path.stat().st_mode) & 0o077 == 0, path
    stored = chroma_contents(mm.dir)
    metadata = stored["metadatas"][stored["documents"].index("用户的名字是 Lei Zong")]
    assert (metadata.keys(), metadata["tags"]) == ({"timestamp", "tags", "source"}, "who")


def test_a_skill_keeps_its_data_in_the_workspace(tmp_path):
    skill = tmp_path / "workspace" / "skills" / "memory-manager"
    for name in ("tiermem", "scripts", "memory"):
        shutil.copytree(ROOT / name, skill / name, ignore=shutil.ignore_patterns("*.db*", ".run*"))
    for name in ("memory_manager.py", "config.yaml", "SKILL.md"):
        shutil.copy(ROOT / name, skill)
    (skill / ".venv").symlink_to(sys.prefix)
    bare = [sys._base_executable, "-S"]  # a python3 without the dependencies
    subprocess.run([*bare, "memory_manager.py", "init"], cwd=skill, check=True)

    script, workspace = [*bare, "skills/memory-manager/scripts/memory_manager.py"], skill.parents[1]
    for message in ("我对花生过敏", "我对什么过敏"):
        subprocess.run([*script, "add", "--type", "short", "--content", message], cwd=workspace)
    search = [*script, "search", "我对什么过敏", "--top-k", "3"]
    result = subprocess.run(search, cwd=workspace, capture_output=True, text=True)
    found = [line for line in result.stdout.splitlines() if line.startswith("[")]
    assert [line.split(": ")[1] for line in found] == ["我对花生过敏"]
    assert (workspace / "memory" / "memory.db").exists()
    assert not (skill / "memory" / "memory.db").exists()

    (skill / ".venv").unlink()
    result = subprocess.run([*script, "status"], cwd=workspace, capture_output=True, text=True)
    assert (result.returncode, f"make -C {skill} install" in result.stderr) == (1, True)


def test_which_folder_is_used(tmp_path):
    personal = tmp_path / "home/.local/share/memory-manager/memory"
    assert str(personal) in anywhere.run("window").stderr
    assert str(personal) not in anywhere.run("window").stderr
    (skill := tmp_path / "home/.claude/skills/memory-manager").mkdir(parents=True)
    assert anywhere("init", cwd=skill)["dir"] == str(personal)

    (deep := tmp_path / "project/src/memory").mkdir(parents=True)  # a memory/ that is no store
    anywhere("init", cwd=tmp_path / "project")
    assert anywhere("status", cwd=deep)["dir"] == str(tmp_path / "project/memory")
    env = {"WORKSPACE_DIR": str(tmp_path / "w")}
    assert anywhere("status", cwd=deep, env=env)["dir"] == str(tmp_path / "w/memory")
    env["MEMORY_MANAGER_DIR"] = str(tmp_path / "e")
    assert anywhere("status", env=env)["dir"] == str(tmp_path / "e")
    assert anywhere("status", "--dir", "d", env=env)["dir"] == str(tmp_path / "d")


def test_a_hosts_notes_in_the_folder_are_left_alone(tmp_path, mm):
    subprocess.run(["git", "init", "-q"], check=True)
    mm.dir.mkdir()
    (mm.dir / "2026-01-01.md").write_text("notes")
    (mm.dir / ".gitignore").write_text("drafts")
    mm("init"), mm.short("hello there"), mm("summary"), mm("sync")
    listed = subprocess.check_output(["git", "ls-files", "-o", "--exclude-standard", "memory"])
    assert listed.split() == [b"memory/.gitignore", b"memory/2026-01-01.md"]
    assert (mm.dir / ".gitignore").read_text().startswith("drafts\n")


def test_everything_works_with_no_network_and_empty_caches(mm, tmp_path, monkeypatch):
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path / "no-model"))
    monkeypatch.setenv("TIKTOKEN_CACHE_DIR", str(tmp_path / "no-vocabulary"))
    assert mm.run("init").stderr.count("keywords only") == 1
    mm.long("The boiler was serviced in March"), mm.short("用户喜欢黑色高定")
    search = mm.run("search", "when was the boiler serviced")
    assert ("boiler" in search.stdout, search.stderr.count("keywords only")) == (True, 1)
    assert (mm.found("黑色"), mm.found("sourdough hydration")) == (["用户喜欢黑色高定"], [])
    assert len(mm("summary")["summaries"]) == len(mm("window")["messages"]) == 1
    degraded = " ".join(mm("status")["degraded"])
    assert "keywords only" in degraded and "estimates" in degraded
    assert "no vectors yet" in mm.fails("sync")


@pytest.mark.parametrize("encoding", ["cp1252", "gbk"])
def test_text_survives_a_narrow_terminal_and_a_chinese_path(tmp_path, encoding):
    mm, env = Shell(tmp_path / ("记忆 文件夹" * 12)), {"PYTHONIOENCODING": encoding}
    mm.run("add", "中文🎉", env=env)
    mm.run("add", "--stdin", input="\ufeff第二条🎉\r\n", env=env)
    mm.run("status", env=env)
    assert mm.found("中文", env={"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"})
    assert [m["content"] for m in mm("window", env=env)["messages"]] == ["中文🎉", "第二条🎉"]
    assert mm.worker()


@pytest.mark.parametrize("command", [["add", "hello"], ["window"], ["status"], ["--help"]])
def test_the_quick_commands_import_nothing_heavy(mm, command):
    mm.short("starts the worker and fills the config cache")
    stderr = mm.run(*command, env={"PYTHONPROFILEIMPORTTIME": "1"}).stderr
    loaded = {line.split("|")[-1].strip().split(".")[0] for line in stderr.splitlines()}
    assert "argparse" in loaded
    heavy = {"chromadb", "numpy", "openai", "tiktoken", "yaml", "tqdm", "dataclasses", "asyncio"}
    assert not loaded & (heavy | {"onnx", "onnxruntime"})


@pytest.mark.parametrize(
    ("args", "code", "cause"),
    [
        (["add"], 2, "Give the text"),
        (["add", "x", "--content", "y"], 2, "once"),
        (["add", "--content", " "], 1, "empty"),
        (["add", "x", "--type", "huge"], 2, "--type"),
        (["add", "x", "--timestamp", "soon"], 1, "not a time"),
        (["add", "x", "--timestamp", "01/02/2024"], 1, "more than one day"),
        (["add", "x", "--user", ""], 1, "user is empty"),
        (["add", "x", "--importance", "nan"], 1, "importance"),
        (["add", os.fsdecode(b"\xff")], 2, "UTF-8"),
        (["search"], 2, "what to search"),
        (["search", "x", "--top-k", "0"], 1, "top_k"),
        (["serch", "x"], 2, "Did you mean search"),
        (["get", "abc"], 1, "No memory"),
        (["import", "nowhere.jsonl"], 1, "does not exist"),
    ],
)
def test_bad_input_gets_one_line_and_writes_nothing(mm, args, code, cause):
    (message,) = mm.fails(*args, code=code).splitlines()
    assert cause in message
    assert mm("list")["results"] == []


def test_a_text_over_one_megabyte_is_refused(mm):
    assert "1 MB" in mm.fails("add", "--stdin", input="字" * 400_000)
    assert "1 MB" in mm.fails("add", "--stdin", input="x" * (2**20 + 1))


def test_json_is_one_ascii_object_with_flags_on_either_side(mm):
    output = mm.run("--agent", "a", "add", "你好", "--user", "u", "世界", "--json").stdout
    assert output.isascii()
    assert {"content": "你好 世界", "agent": "a", "user": "u"}.items() <= json.loads(output).items()
