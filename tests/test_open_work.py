"""Sessions side by side: each one's own thread, what is open, new rules, and subagents."""

import pytest
from endpoint import writer
from hosts import claude, openclaw, said, under

from tiermem.recall.render import COMPACTED, LAST, LESSONS, OPEN, RULES

VALIDATOR = "Rewrite the address validator.", "Rewrote it. Still to do: the postcode tests."
TABLE = "Draft a DROP for the legacy table.", "Drafted it. Next I will run the DROP on staging."
REGEX = "Give me a regex for hex colours.", "Use `#[0-9a-f]{6}`."


def talk(memory, session, *texts, project="shop"):
    for number, text in enumerate(texts):
        memory.add(text, role=("user", "assistant")[number % 2], session=session, project=project)


def brief(memory, session="new"):
    return memory.context_for_host(None, session, "shop").text


@pytest.mark.parametrize("source", ["compact", "resume"])
def test_a_compacted_or_resumed_session_gets_its_own_thread_alone(warm, source):
    for session, (prompt, reply) in (("one", VALIDATOR), ("two", TABLE)):
        claude(warm, "SessionStart", session, source="startup")
        claude(warm, "UserPromptSubmit", session, prompt=prompt)
        claude(warm, "Stop", session, last_assistant_message=reply)
    for session, own, other in (("one", VALIDATOR, "DROP"), ("two", TABLE, "postcode")):
        shown = claude(warm, "SessionStart", session, source=source)
        assert under(shown, COMPACTED) == list(own) and other not in shown


@pytest.mark.contract
def test_a_new_session_gets_what_is_open_and_no_passing_question(memory, clock):
    talk(memory, "one", *VALIDATOR), talk(memory, "two", *TABLE), talk(memory, "three", *REGEX)
    talk(memory, "blog", "Write the post.", "Still to do: the title.", project="blog")
    clock.advance(days=1)
    assert under(brief(memory), OPEN) == [
        "Asked: Rewrite the address validator. | Still to do: the postcode tests.",
        "Asked: Draft a DROP for the legacy table. | Next I will run the DROP on staging.",
    ]
    assert "regex" not in brief(memory) and "title" not in brief(memory)
    talk(memory, "one", *REGEX)
    assert "postcode" in brief(memory)


@pytest.mark.parametrize("session", ["one", "another"])
def test_a_finished_thread_goes_wherever_it_was_finished(memory, session):
    talk(memory, "one", *VALIDATOR)
    talk(
        memory,
        "asking",
        "what is left to do?",
        "Checked my notes. The postcode tests are left to do.",
    )
    assert len(under(brief(memory), OPEN)) == 1
    talk(memory, session, "Do those now.", "Added the postcode tests, and they pass.")
    assert brief(memory) == ""


@pytest.mark.parametrize(
    ("reply", "left"),
    [
        (
            "Done.\n\n## Next steps\n- Add the index\n- Backfill",
            "Next steps: Add the index Backfill",
        ),
        ("改完了登录页。还差导出功能没写。", "还差导出功能没写。"),
        ("I still need to check the types. Let me run them.\n\nAll of them pass.", None),
        ("现在我还需要更新接口：\n\n完美！已经更新好了。", None),
        ("Fixed it. Nothing is left to do.", None),
        ("Fixed it. Do you still need to ship today?", None),
    ],
)
def test_what_a_reply_leaves_open(memory, reply, left):
    talk(memory, "one", "Mend the login", reply)
    assert under(brief(memory), OPEN) == ([f"Asked: Mend the login | {left}"] if left else [])


@pytest.mark.parametrize(
    "prompt", ["where were we?", "What's still open?", "还有什么没做完", "上次做到哪了"]
)
def test_asking_for_open_work_is_answered_even_after_months(memory, clock, prompt):
    talk(memory, "zero", "Tidy the footer.", "Tidied it.", "And the logo.", "Moved the logo.")
    assert "Moved the logo." in under(memory.context_for_host(prompt, "new", "shop").text, LAST)
    talk(memory, "one", *VALIDATOR), talk(memory, "three", *REGEX)
    clock.advance(days=60)
    block = memory.context_for_host(prompt, "new", "shop").text
    assert brief(memory) == "" and "postcode" in block and "regex" not in block


def test_a_models_word_on_what_is_open_counts_over_the_wording(llm, memory):
    for session, turn, left in (("one", VALIDATOR, ""), ("two", REGEX, "Try it on the palette.")):
        llm.plan = writer(sessions=[{"session": 1, "summary": "Some work.", "open": left}])
        talk(memory, session, *turn), memory.summary(), memory.sync()
    assert under(brief(memory), OPEN) == ["Some work. Open: Try it on the palette."]


@pytest.mark.contract
def test_a_running_session_hears_once_of_a_rule_made_in_another(warm):
    for session, cwd in (("a", "/projects/shop"), ("b", "/projects/shop"), ("c", "/projects/blog")):
        claude(warm, "SessionStart", session, cwd, source="startup")
    claude(warm, "UserPromptSubmit", "b", prompt="never log customer emails, remember that")
    heard = claude(warm, "UserPromptSubmit", "a", prompt="ok")
    assert "never log customer emails" in under(heard, RULES)[0]
    for session, cwd in (("a", "/projects/shop"), ("b", "/projects/shop"), ("c", "/projects/blog")):
        assert claude(warm, "UserPromptSubmit", session, cwd, prompt="go on") == ""


def test_a_subagent_gets_the_rules_and_lessons_even_of_its_own_session(warm):
    warm.long("The build hangs unless POOL_SIZE=2", "--kind", "lesson"), warm.long("I live in Oslo")
    claude(warm, "SessionStart", source="startup")
    claude(warm, "UserPromptSubmit", prompt="Never log customer emails.")
    claude(warm, "Stop", last_assistant_message=VALIDATOR[1])
    for agent in ("first", "second"):
        shown = claude(warm, "SubagentStart", agent_id=agent, agent_type="Explore")
        assert under(shown, RULES) == ["Never log customer emails."] and under(shown, LESSONS)
        assert "Oslo" not in shown and "postcode" not in shown and "add --kind" not in shown


def test_openclaw_briefs_the_owners_scheduled_turns_and_subagents_and_records_neither(warm):
    warm.long("Always answer in one line.", "--kind", "rule")

    def is_briefed(relayed=None, **ctx):
        shown = openclaw(warm, "before_prompt_build", {"prompt": "Report."}, relayed=relayed, **ctx)
        return "one line" in shown.get("appendSystemContext", "")

    assert is_briefed(trigger="cron") and is_briefed(trigger="heartbeat", channel="heartbeat")
    assert is_briefed(trigger="cron", channel="telegram", chatId="telegram:1")
    assert not is_briefed(trigger="cron", channel="telegram", chatId="2")
    assert not is_briefed(
        trigger="cron", sessionKey="agent:main:telegram:group:-5", channel="telegram", chatId="-5"
    )
    child = {"sessionKey": "agent:main:subagent:x"}
    assert is_briefed({"requester": {"channel": "telegram", "senderId": "1"}}, **child)
    assert not is_briefed({"requester": {"channel": "telegram", "senderId": "2"}}, **child)
    assert not is_briefed(**child) and said(warm) == []
