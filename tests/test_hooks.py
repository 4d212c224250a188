import subprocess
import sys

import pytest
from hosts import claude, openclaw, said
from support import ROOT, files_holding


def test_claude_code_records_each_turn_once_and_recalls_it_in_the_next_session(warm):
    for _ in range(2):
        assert claude(warm, "UserPromptSubmit", prompt="We deploy the shop to Frankfurt") == ""
    for _ in range(2):
        assert claude(warm, "Stop", last_assistant_message="Noted.") == ""
    assert said(warm) == [("user", "We deploy the shop to Frankfurt"), ("assistant", "Noted.")]
    question = {"prompt": "where do we deploy the shop?"}
    assert claude(warm, "UserPromptSubmit", **question) == ""  # the host still shows it
    assert "Frankfurt" in claude(warm, "UserPromptSubmit", "s2", **question)
    assert "Frankfurt" not in claude(
        warm, "UserPromptSubmit", "s2", prompt="and the shop's deploy region?"
    )
    assert claude(warm, "UserPromptSubmit", "s3", prompt="How deep is the Mariana Trench?") == ""
    assert warm("status")["hosts"]["claude-code"].keys() == {"last_call"}


def test_a_session_opens_with_core_and_summaries_and_again_after_compaction(warm):
    warm("add", "Answer briefly", "--type", "core")
    claude(warm, "UserPromptSubmit", "old", prompt="We chose oak shelves"), warm("summary")
    opening = claude(warm, "SessionStart", source="startup")
    assert "Answer briefly" in opening and "oak shelves" in opening
    warm("add", "The kettle is broken", "--session", "s1", "--timestamp", "2020-01-01")
    assert claude(warm, "UserPromptSubmit", prompt="is the kettle broken?") == ""
    again = claude(warm, "SessionStart", source="compact")
    assert "Answer briefly" in again and "is the kettle broken?" in again


def test_a_project_recalls_its_own_and_what_belongs_to_none(warm, tmp_path):
    (tmp_path / "a/shop/.git").mkdir(parents=True)
    claude(
        warm, "UserPromptSubmit", "a", str(tmp_path / "a/shop/src"), prompt="The database is MySQL"
    )
    claude(warm, "UserPromptSubmit", "b", str(tmp_path / "b/shop"), prompt="The database is Redis")
    warm.long("The database must be backed up", "--tags", "ops"), warm("summary")
    block = claude(
        warm, "UserPromptSubmit", "c", str(tmp_path / "a/shop"), prompt="which database?"
    )
    assert "MySQL" in block and "backed up" in block and "Redis" not in block
    assert "Redis" not in claude(
        warm, "SessionStart", "d", str(tmp_path / "a/shop"), source="startup"
    )
    assert "The database is Redis" in warm.found("database", "--top-k", "9")


def test_private_text_our_block_and_reminders_are_not_recorded(warm):
    warm.long("The kettle is broken")
    block = warm("context", "kettle")["text"]
    prompt = (
        f"{block}\nmend it <private>PIN CANARY7f3a</private><system-reminder>x</system-reminder>"
    )
    claude(warm, "UserPromptSubmit", prompt=prompt)
    claude(warm, "UserPromptSubmit", prompt="<private>CANARY7f3a</private>")
    assert said(warm) == [("user", "mend it")] and files_holding(warm.dir, "CANARY7f3a") == []


@pytest.mark.usefixtures("count")
def test_the_block_fits_claude_codes_limit(warm):
    warm.configure(context={"budget": 9000})
    for number in range(12):
        warm("add", f"Rule {number}: " + "always answer with consideration " * 40, "--type", "core")
    assert 5000 < len(claude(warm, "SessionStart", source="startup")) <= 10_000


@pytest.mark.parametrize("stdin", ["", "not json", "[]", '{"hook_event_name": "Stop"}'])
def test_bad_input_exits_zero_and_shows_in_status(mm, stdin):
    assert mm.run("hook", "claude-code", "--no-such-flag", input=stdin).stdout == ""
    assert "the claude-code hook" in mm("status")["last_error"]
    mm.run("hook", input=stdin), mm.run("hook", "emacs", input=stdin)


def test_a_missing_dependency_or_a_bad_config_exits_zero(mm, tmp_path):
    (tmp_path / "bare").mkdir()
    (tmp_path / "bare/memory_manager.py").write_bytes((ROOT / "memory_manager.py").read_bytes())
    (tmp_path / "bare/tiermem").symlink_to(ROOT / "tiermem")
    command = [
        sys._base_executable,
        "-S",
        "bare/memory_manager.py",
        "--dir",
        mm.dir,
        "hook",
        "openclaw",
    ]
    assert subprocess.run(command, input=b"{}").returncode == 0
    assert "No module named" in mm("status")["last_error"]
    mm.configure(hooks={"deadline": "soon"})
    assert claude(mm, "UserPromptSubmit", prompt="hello") == ""
    mm.configure(hooks={"deadline": 3})
    assert "hooks.deadline" in mm("status")["hosts"]["claude-code"]["error"]


def test_a_hook_gives_up_at_its_deadline_with_the_turn_saved(mm, endpoint):
    mm.configure(hooks={"deadline": 2.5}, embedding={"base_url": endpoint.url, "model": "slow"})
    endpoint.embed = lambda *_: endpoint.released.wait(60) and 503
    mm.long("The kettle is broken")
    assert claude(mm, "UserPromptSubmit", prompt="is the kettle broken?") == ""
    with mm.start("hook", "openclaw", stdin=subprocess.PIPE) as never_fed:
        assert never_fed.wait(30) == 0
    endpoint.released.set()
    assert "ran out of time" in mm("status")["hosts"]["claude-code"]["error"]
    assert said(mm) == [("user", "is the kettle broken?")]


def test_openclaw_records_the_last_exchange_once(warm):
    envelope = 'Sender: ⟦openclaw:ctx⟧\n```json\n{"id": "1"}\n```\n\n[Mon 2026-06-08 10:00 UTC] '
    messages = [
        {"role": "user", "content": "an earlier turn"},
        {"role": "assistant", "content": [{"type": "text", "text": "an earlier reply"}]},
        {"role": "user", "content": [{"type": "text", "text": envelope + "我喜欢蓝色"}]},
        {
            "role": "assistant",
            "content": [{"type": "toolCall"}, {"type": "thinking", "text": "hm"}],
        },
        {"role": "toolResult", "content": [{"type": "text", "text": "tool output"}]},
        {"role": "assistant", "content": [{"type": "text", "text": "好的"}]},
    ]
    openclaw(warm, "before_prompt_build", {"prompt": "我喜欢蓝色", "messages": messages[:2]})
    for run in ("r1", "r1", "r2"):
        assert openclaw(warm, "agent_end", {"messages": messages}, runId=run) == {}
    for trigger in ("heartbeat", "cron"):
        openclaw(warm, "agent_end", {"messages": messages}, runId=trigger, trigger=trigger)
    assert said(warm) == [("user", "我喜欢蓝色"), ("assistant", "好的")] * 2
    prompt = {"prompt": "我喜欢什么颜色?", "messages": []}
    answer = openclaw(warm, "before_prompt_build", prompt, sessionId="s2", runId="r3")
    assert "我喜欢蓝色" in answer["appendSystemContext"]


def test_openclaw_shows_nobody_the_memories_of_another(warm):
    warm.long("My locker code is OWNER1")
    prompt = {"prompt": "what is my locker code?", "messages": []}
    guest = {"channel": "telegram", "senderId": "2", "sessionKey": "agent:main:main"}
    openclaw(warm, "before_prompt_build", {"prompt": "My locker code is GUEST2"}, **guest)
    for number, (ctx, expected) in enumerate(
        [
            ({}, "OWNER1"),
            ({"channel": "webchat", "senderId": "openclaw-control-ui"}, "OWNER1"),
            (guest | {"senderId": "1"}, "OWNER1"),
            (guest, "GUEST2"),
            (guest | {"senderId": "3"}, None),
            (guest | {"senderId": "cli"}, None),
            (guest | {"senderId": None}, None),
            (guest | {"senderId": "1", "channel": "discord"}, None),
            (guest | {"senderId": "1", "sessionKey": "agent:main:telegram:group:-5"}, None),
            ({"sessionKey": "agent:main:subagent:7"}, None),
            ({"agentId": "other"}, None),
        ]
    ):
        block = str(openclaw(warm, "before_prompt_build", prompt, sessionId=f"n{number}", **ctx))
        env = openclaw(warm, "resolve_exec_env", {}, **ctx)
        for seen in (block, warm.run("list", env=env).stdout):
            assert [code for code in ("OWNER1", "GUEST2") if code in seen] == [expected] * bool(
                expected
            )
    env = openclaw(warm, "resolve_exec_env", {}, **guest)
    assert "Leave out --user" in warm.fails("list", "--user", "default", env=env)
    assert "owner's turn" in warm.fails("backup", "stolen.db", env=env)


@pytest.mark.parametrize("surface", ["dashboard", "subagent", "internal-session-effects"])
def test_an_incognito_thread_is_not_recorded(warm, surface):
    thread = {"sessionKey": f"agent:main:{surface}:incognito-ab12"}
    exchange = [{"role": role, "content": "CANARY7f3a"} for role in ("user", "assistant")]
    openclaw(warm, "before_prompt_build", {"prompt": "CANARY7f3a"}, **thread)
    openclaw(warm, "agent_end", {"messages": exchange}, **thread)
    env = openclaw(warm, "resolve_exec_env", {}, **thread)
    assert "incognito" in warm.fails("add", "CANARY7f3a", env=env)
    assert files_holding(warm.dir, "CANARY7f3a") == []


@pytest.mark.parametrize(
    ("channel", "chat", "apart", "is_direct"),
    [
        ("telegram", "-100555", False, False),
        ("whatsapp", "1203630@g.us", False, False),
        ("discord", "channel:77", False, False),
        ("telegram", "telegram:1", False, True),
        ("slack", "D024BE91L", False, True),
        ("discord", "77", True, True),
    ],
)
def test_a_group_that_shares_the_main_session_gets_nothing_of_the_owners(
    warm, channel, chat, apart, is_direct
):
    warm.configure(long_term={"enabled": False})
    warm("add", "My locker code is OWNER1", "--type", "core")
    ctx = {"sessionKey": "agent:main:main", "channel": channel, "senderId": "1", "chatId": chat}
    ctx |= {"owners": [f"{channel}:1"], "relayed": {"groupsApart": apart}}
    block = openclaw(warm, "before_prompt_build", {"prompt": "my locker code?"}, **ctx)
    listed = warm.run("list", env=openclaw(warm, "resolve_exec_env", {}, **ctx)).stdout
    assert ("OWNER1" in str(block), "OWNER1" in listed) == (is_direct, is_direct)
