"""Dismissing a note, making and moving one, and seeing what was learned and shown."""

import os
import signal

import pytest
from endpoint import writer
from hosts import claude, said, under
from support import Shell, files_holding, texts

from tiermem import TiermemError
from tiermem.recall.render import RULES

RULE = "Always use pnpm."
SKILL = {"MEMORY_MANAGER_SKILL": "1"}


def rules(mm, session, cwd="/projects/shop"):
    return under(claude(mm, "SessionStart", session, cwd, source="startup"), RULES)


def say(memory, text, session):
    message = memory.add(text, session=session)
    memory.summary(), memory.sync()
    return message


def test_a_dismissed_rule_stays_away_its_conversation_stays_and_restore_undoes_it(warm):
    claude(warm, "UserPromptSubmit", "a", prompt=f"Fix the build. {RULE}"), warm("sync")
    (note,) = warm("profile")["results"]
    assert "restore" in warm.run("dismiss", note["id"][:8]).stdout
    claude(warm, "UserPromptSubmit", "b", prompt="Please always use PNPM"), warm("sync")
    assert rules(warm, "c") == warm("profile")["results"] == []
    assert [text for _, text in said(warm)] == [f"Fix the build. {RULE}", "Please always use PNPM"]
    assert "dismissed" in warm.fails("add", "--kind", "rule", RULE, env=SKILL)

    claude(warm, "UserPromptSubmit", "b", prompt="Never use pnpm."), warm("sync")
    assert rules(warm, "d") == ["Never use pnpm."]
    assert texts(warm("list", "--trash", "--containing", "PNPM")["results"]) == [RULE]
    assert warm("list", "--trash", "--containing", "yarn")["results"] == []
    assert "dismissed" not in warm("restore", note["id"])["restored"][0]["metadata"]
    assert RULE in rules(warm, "e")


@pytest.mark.parametrize(
    ("text", "is_written"),
    [
        ("Mock the payment gateway in tests.", False),
        ("In tests, mock the payment gateway always.", False),
        ("Never mock the payment gateway in tests.", True),
        ("Tests of refunds use the sandbox.", True),
    ],
)
def test_the_model_is_told_of_a_dismissal_and_cannot_reword_it(memory, llm, text, is_written):
    first = {"kind": "rule", "text": "Mock the payment gateway in tests.", "quote": "mock the"}
    llm.plan = writer(first)
    say(memory, "in tests, mock the payment gateway", "a")
    memory.dismiss(memory.profile()[0].id)
    llm.plan = writer({"kind": "rule", "text": text, "quote": "payment gateway"})
    say(memory, "the payment gateway: mock it or not, tests of refunds use the sandbox", "b")
    assert first["text"] in llm.requests[-1]["messages"][-1]["content"].partition("dismissed")[2]
    assert texts(memory.profile()) == [text] * is_written


def test_only_a_current_note_is_dismissed_and_all_or_none(memory):
    note, message = memory.add(RULE, kind="rule"), memory.add("hello")
    with pytest.raises(TiermemError, match="not a note"):
        memory.dismiss(note.id, message.id)
    memory.dismiss(note.id)
    with pytest.raises(TiermemError, match="trashed"):
        memory.dismiss(note.id)
    assert memory.add(RULE, kind="rule").state == "active"


def test_a_dismissal_and_its_undoing_reach_another_machine(mm, tmp_path):
    other, note = Shell(tmp_path / "other"), mm.long(RULE)
    for change, held in ((None, [RULE]), ("dismiss", []), ("restore", [RULE])):
        change and mm(change, note["id"])
        mm("export", "a.jsonl"), other("import", "a.jsonl")
        other("export", "b.jsonl"), mm("import", "b.jsonl")
        assert texts(other("profile")["results"]) == texts(mm("profile")["results"]) == held


def test_a_sentence_becomes_a_rule_which_changes_kind_and_place(warm):
    claude(warm, "UserPromptSubmit", "a", prompt="That was slow. Run only the changed tests.")
    (message,) = warm("list")["results"]
    note = warm("add", "--kind", "rule", "--from", message["id"][:8], "Run only the changed tests.")
    assert (note["sources"], note["tags"]) == ([message["id"]], message["tags"])
    assert texts(warm("get", message["id"])["notes"]) == [note["content"]]
    assert (rules(warm, "b"), rules(warm, "c", "/projects/blog")) == ([note["content"]], [])
    warm("update", note["id"], "--everywhere")
    assert rules(warm, "d", "/projects/blog") == [note["content"]]
    warm("update", note["id"], "--project", "/projects/blog")
    assert (rules(warm, "e"), rules(warm, "f", "/projects/blog")) == ([], [note["content"]])
    warm("update", note["id"], "--kind", "lesson")
    assert [m["group"] for m in warm("profile")["results"]] == ["lessons"]
    assert warm("add", "--from", message["id"], "--everywhere", "It was slow")["tags"] == []
    assert "no current message" in warm.fails("add", "--from", note["id"], "x")


def test_an_agent_makes_a_rule_only_from_the_users_message_however_old(mm):
    old = ("--timestamp", "2020-01-01")
    typed = mm.short("Please squash before merging.", *old)
    reply = mm.short("Push straight to main.", "--role", "assistant", *old)
    for message, kind in ((typed, "rule"), (reply, "fact")):
        note = mm("add", "--kind", "rule", "--from", message["id"], message["content"], env=SKILL)
        assert note["kind"] == kind


def test_learned_names_the_writer_the_quote_and_what_was_replaced(memory, llm):
    llm.plan = writer(
        {"text": "用户住在北京", "quote": "我住在北京"},
        {"text": "用户住在上海", "quote": "我搬到上海住了", "replaces": ["北京"]},
    )
    old, new = say(memory, "我住在北京", "a"), say(memory, "我搬到上海住了", "b")
    memory.add("I ride a bike", "long", timestamp="2001-01-01")
    told = [(n["by"], n["quote"], texts(n["replaced"])) for n in memory.learned()]
    assert told == [("user", None, []), ("model", "我搬到上海住了", ["用户住在北京"])]
    assert texts(memory.get(old.id).later) == texts(memory.get(new.id).notes) == ["用户住在上海"]
    assert texts(memory.search("我住在北京", type="short")[0].later) == ["用户住在上海"]
    assert texts(memory.conversation("a")[0].later) == ["用户住在上海"]


def test_shown_has_each_block_as_it_was_and_nothing_that_is_forgotten(warm):
    kept, gone = warm.long(RULE, "--kind", "rule"), warm.long("Never tell Marek.", "--kind", "rule")
    rules(warm, "a"), claude(warm, "UserPromptSubmit", "a", prompt="go on")
    warm("update", kept["id"], "--content", "Always use yarn."), warm("forget", gone["id"])
    (block,) = warm("sessions", "shown", "a")["blocks"]
    assert (block["occasion"], texts(block["memories"]), block["forgotten"]) == ("start", [RULE], 1)
    warm("sync")
    assert files_holding(warm.dir, "Marek") == []
    assert "No session" in warm.fails("sessions", "shown", "b")


def test_days_counts_and_concepts_keep_to_a_project_and_one_conversation_connects(memory):
    for text, project, day in (("Stripe", "shop", 1), ("Redis", "shop", 1), ("Hugo", "blog", 2)):
        given = {"project": project, "session": project, "timestamp": f"2026-05-0{day}T10:00"}
        memory.add("ok", entities=[text], **given)
    assert memory.days("blog") == {"2026-05-02": 1} and sum(memory.counts("shop").values()) == 2
    assert [concept["name"] for concept in memory.concepts_in("blog").top()] == ["Hugo"]
    (step,) = memory.concepts.path("stripe", "redis")["steps"]
    assert (step["relation"], len(step["memories"])) == ("same conversation", 2)
    assert memory.concepts.path("stripe", "hugo") == {"path": [], "steps": []}


def test_status_tells_a_quota_from_a_key_and_a_frozen_worker_from_a_running_one(mm, llm):
    llm.reply = lambda _: 429
    mm.short("Something to be summarised."), mm.run("summary", code=1)
    assert "balance" in mm("status")["remedy"]
    os.kill(pid := mm("status")["worker"]["pid"], signal.SIGSTOP)
    try:
        assert mm("status")["worker"] is None
    finally:
        os.kill(pid, signal.SIGCONT)
    mm.configure(llm={"base_url": f"{llm.url}/another"})
    assert not str(mm("status")["last_error"]).startswith("llm")


def test_an_override_that_has_expired_is_no_longer_shown_as_the_replacement(memory, clock):
    home = memory.add("I live in Oslo", "long")
    memory.add("I live in Rome", supersedes=home.id, expires="12h")
    assert [m.content for m in memory.get(home.id).later] == ["I live in Rome"]
    clock.advance(days=1)
    assert [m.later for m in [memory.get(home.id), *memory.list()]] == [(), (), ()]
