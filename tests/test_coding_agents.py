"""Claude Code, Codex and Gemini CLI: their hooks, their settings and their transcripts."""

import json
import time
from datetime import UTC, datetime
from pathlib import Path

import pytest
from hosts import claude, said
from support import files_holding, read_json, write_lines

from tiermem.hosts.transcript import last_turns, whole_reply

SETTINGS = {"codex": ".codex/hooks.json", "gemini": ".gemini/settings.json"}
EVENTS = {
    "claude-code": ("UserPromptSubmit", "Stop", "last_assistant_message"),
    "codex": ("UserPromptSubmit", "Stop", "last_assistant_message"),
    "gemini": ("BeforeAgent", "AfterAgent", "prompt_response"),
}


def hook(mm, host, name, session="s1", **fields):
    event = {"session_id": session, "cwd": "/projects/shop", "hook_event_name": name} | fields
    output = mm.run("hook", host, input=json.dumps({"transcript_path": None} | event))
    assert output.stderr == ""
    return output.stdout


def now(seconds=0):
    return datetime.fromtimestamp(time.time() + seconds, UTC).isoformat()


def claude_line(role, content, id, session="s1", **more):
    line = {"type": role, "uuid": id, "sessionId": session, "cwd": "/projects/shop"}
    return line | {"timestamp": now(), "message": {"role": role, "content": content}} | more


def transcript(host, *turns):
    """As the host writes it, with what it adds of its own."""
    numbered = [(f"m{number}", role, text) for number, (role, text) in enumerate(turns)]
    if host == "claude-code":
        result = claude_line("user", [{"type": "tool_result", "content": "TOOL"}], "t")
        return [x for id, role, text in numbered for x in (claude_line(role, text, id), result)]
    if host == "codex":
        own = [
            ("a", "developer", "TOOL"),
            ("b", "user", "<environment_context>TOOL</environment_context>"),
        ]
        items = [
            {
                "type": "message",
                "id": id,
                "role": role,
                "content": [{"type": "input_text", "text": text}],
            }
            for id, role, text in own + numbered
        ]
        lines = [{"type": "session_meta", "payload": {"id": "s1", "cwd": "/projects/shop"}}]
        return lines + [{"type": "response_item", "timestamp": now(), "payload": i} for i in items]
    lines = [{"sessionId": "s1", "projectHash": "0"}]
    lines.append(
        {
            "id": "c",
            "type": "user",
            "content": [{"text": "<session_context>TOOL</session_context>"}],
        }
    )
    for id, role, text in numbered:
        line = {"id": id, "timestamp": now(), "type": "gemini", "content": text}
        if role == "user":
            line |= {
                "type": "user",
                "content": [{"text": f"{text} TOOL"}],
                "displayContent": [{"text": text}],
            }
        lines += [line | {"content": text[:3]}, {"$set": {"lastUpdated": now()}}, line]
    return lines


TURNS = [("user", "Why is the build red?"), ("assistant", "Let me look."), ("assistant", "A typo.")]


def test_a_rule_said_in_one_host_holds_in_the_others(warm):
    hook(warm, "codex", "UserPromptSubmit", prompt="From now on always use pnpm, never npm.")
    for host in ("gemini", "claude-code"):
        assert "always use pnpm" in hook(warm, host, "SessionStart", host, source="startup")
    assert set(warm("status")["hosts"]) == set(EVENTS)


def test_gemini_gets_a_match_once_and_its_own_context_is_not_stored(warm):
    warm("add", "--type", "medium", "The staging database is on port 5544"), warm("sync")
    prompt = "<hook_context>&lt;memory&gt;x&lt;/memory&gt;</hook_context>\n\n"
    prompt += "Which port is the staging database on?"
    shown = hook(warm, "gemini", "BeforeAgent", prompt=prompt)
    for _ in range(2):
        shown += hook(warm, "gemini", "SessionStart", source="resume")
        shown += hook(warm, "gemini", "BeforeAgent", prompt=prompt)
    assert shown.count("5544") == 1
    assert said(warm) == [("user", "Which port is the staging database on?")]


@pytest.mark.parametrize(
    ("host", "events"),
    [
        ("claude-code", ["compact", "PostCompact", "resume"]),
        ("codex", ["PostCompact", "resume", "compact"]),
    ],
)
def test_a_compaction_brings_the_brief_once(warm, host, events):
    warm("add", "--type", "long", "The staging database is on port 5544"), warm("sync")
    assert "5544" in hook(warm, host, "SessionStart", source="startup")
    shown = ""
    for event in events:
        name = event if event == "PostCompact" else "SessionStart"
        shown += hook(warm, host, name, source=event)
    shown += hook(warm, host, "UserPromptSubmit", prompt="Which port is the staging database on?")
    assert shown.count("5544") == 1


@pytest.mark.parametrize("host", EVENTS)
def test_the_whole_reply_is_stored_and_the_transcript_adds_nothing(warm, host):
    on_prompt, on_reply, field = EVENTS[host]
    path = str(write_lines("t.jsonl", transcript(host, *TURNS)))
    hook(warm, host, on_prompt, prompt=TURNS[0][1])
    last = "Let me look.\nA typo." if host == "gemini" else "A typo."
    for _ in range(2):
        hook(warm, host, on_reply, transcript_path=path, **{field: last})
    assert said(warm) == [TURNS[0], ("assistant", "Let me look.\n\nA typo.")]
    assert warm("import", path)["imported"] == 0
    warm("forget", "--session", "s1", "--yes")
    assert warm("import", path)["imported"] == 0


@pytest.mark.parametrize("host", EVENTS)
def test_a_transcript_alone_gives_what_was_said(memory, host):
    memory.import_files(write_lines("t.jsonl", transcript(host, *TURNS)))
    assert [(m.role, m.content) for m in memory.conversation("s1")] == TURNS
    assert memory.import_files("t.jsonl")["imported"] == 0


def test_an_older_gemini_chat_with_its_project(memory):
    (
        Path("g/tmp/shop/chats").mkdir(parents=True),
        Path("g/tmp/shop/.project_root").write_text("/x/shop"),
    )
    head, *lines = transcript("gemini", *TURNS)
    Path("g/tmp/shop/chats/session-1.json").write_text(
        json.dumps(head | {"messages": lines}, indent=2)
    )
    assert memory.import_files("g")["imported"] == 3
    assert memory.sessions(project="shop")[0]["name"] == "s1"


def test_a_transcript_that_is_behind_or_broken_costs_no_reply():
    lines, closed = (
        transcript("claude-code", *TURNS),
        {"type": "system", "subtype": "stop_hook_summary"},
    )
    for written, given, whole in [
        (lines[:4], "A typo.", "Let me look.\n\nA typo."),
        (lines[:2], "A typo.", "A typo."),
        ([*lines, closed], "The next reply.", "The next reply."),
        ([*lines, closed, claude_line("assistant", "And more.", "x")], "And more.", "And more."),
        ([], "A typo.", "A typo."),
        ([[1], *lines, "x"], "", "Let me look.\n\nA typo."),
    ]:
        last = last_turns("claude-code", str(write_lines("t.jsonl", written)), 2)
        assert whole_reply("claude-code", last, given) == whole
    assert not any(last_turns("codex", path, 2) for path in (None, ".", "no\0file", 7))


def test_a_fork_goes_on_from_its_parent(warm):
    warm("add", "用户对花生过敏", "--type", "core")
    assert "花生" in claude(warm, "SessionStart", source="startup")
    claude(warm, "UserPromptSubmit", prompt="The staging database is on port 5544.")
    warm("sync")
    assert claude(warm, "SessionStart", "fork", source="fork", seconds_since_last_response=0) == ""
    question = "Which port is the staging database on?"
    assert claude(warm, "UserPromptSubmit", "fork", prompt=question) == ""
    assert "5544" in claude(warm, "UserPromptSubmit", "another", prompt=question)


@pytest.mark.parametrize("parent", ["imported", "hooked", "forgotten"])
def test_claude_codes_folder_gives_every_conversation_once(warm, parent):
    home = Path("projects/-projects-shop")
    for folder in ("s1/tool-results", "s1/subagents/workflows/w", "memory"):
        (home / folder).mkdir(parents=True)
    (home / "s1/tool-results/out.txt").write_text("TOOL output\n\nmore TOOL")
    (home / "memory/MEMORY.md").write_text("- [TOOL](tool.md) — an index")
    write_lines(home / "s1/subagents/workflows/w/journal.jsonl", [{"type": "started", "key": 1}])
    write_lines(home / "s1/subagents/a.jsonl", [claude_line("user", "TOOL", "a", isSidechain=True)])
    shared = [
        claude_line("user", TURNS[0][1], "u"),
        claude_line("assistant", "Oh.\n\nIt is only a typo.", "r"),
    ]
    queued = {"type": "queued_command", "commandMode": "prompt", "prompt": "and keep the tests"}
    command = "<command-name>/review</command-name>\n<command-args>the login page</command-args>"
    own = [
        claude_line("user", command, "c", "a-fork"),
        {
            "type": "attachment",
            "uuid": "q",
            "sessionId": "a-fork",
            "timestamp": now(),
            "attachment": queued,
        },
    ]
    write_lines(home / "s1.jsonl", shared)
    write_lines(home / "a-fork.jsonl", [line | {"sessionId": "a-fork"} for line in shared] + own)
    kept = [TURNS[0], ("assistant", "Oh.\n\nIt is only a typo.")]
    if parent != "imported":
        claude(warm, "UserPromptSubmit", prompt=kept[0][1])
        claude(warm, "Stop", last_assistant_message=kept[1][1])
    if parent == "forgotten":
        warm("forget", "--session", "s1", "--yes"), kept.clear()
    assert warm("import", "projects")["reasons"]["a file that is no conversation"] == 2
    assert said(warm, "--session", "s1") == kept
    assert said(warm, "--session", "a-fork") == [
        ("user", "/review the login page"),
        ("user", "and keep the tests"),
    ]
    assert files_holding(warm.dir, "TOOL") == []


def test_what_was_said_in_a_pause_is_not_imported(mm):
    before = claude_line("user", "said before", "a", timestamp=now(-60))
    mm("pause", "--project", "shop")
    during = claude_line("user", "CANARY", "b")
    elsewhere = claude_line("user", "said elsewhere", "c", "s2", cwd="/projects/blog")
    mm("resume", "--project", "shop")
    after = [claude_line("assistant", "re CANARY", "d"), claude_line("user", "said after", "e")]
    result = mm("import", write_lines("t.jsonl", [before, during, *after, elsewhere]))
    assert (result["imported"], result["reasons"]) == (3, {"said while memory was paused": 2})


@pytest.mark.parametrize("project", [False, True])
@pytest.mark.parametrize("host", SETTINGS)
def test_installing_keeps_the_users_settings_and_comes_out_again(mm, host, project):
    path = (Path.cwd() if project else Path.home()) / SETTINGS[host]
    theirs = {
        "x": 1,
        "hooks": {"SessionStart": [{"hooks": [{"type": "command", "command": "true"}]}]},
    }
    path.parent.mkdir(), path.write_text(json.dumps(theirs))
    flags = ["--project"] * project
    assert Path(mm("install", host, *flags)["backup"]).read_text() == json.dumps(theirs)
    assert set(EVENTS[host][:2]) < set(read_json(path)["hooks"]) and "permissions" not in read_json(
        path
    )
    assert (path.parent / "skills/memory-manager/SKILL.md").exists()
    assert mm("install", host, *flags)["changed"] == []
    mm("install", host, "--uninstall", *flags)
    assert read_json(path) == theirs
    path.write_text("// mine\n{}")
    assert "left alone" in mm.run("install", host, *flags, code=1).stderr
    assert path.read_text() == "// mine\n{}"


def test_a_second_host_joins_the_first_ones_memory_and_erasing_is_not_approved(mm):
    first = mm("install", "claude-code")
    assert sum("--llm NAME" in note for note in first["notes"]) == 1
    rules = " ".join(read_json(Path.home() / ".claude/settings.json")["permissions"]["allow"])
    assert "Skill(memory-manager)" in rules and " search *)" in rules and " add *)" in rules
    assert "forget" not in rules and ".py *" not in rules
    mm.dir = None
    assert mm("install", "codex")["dir"] == first["dir"]
