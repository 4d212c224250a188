"""Seeing what is remembered, taking it back and switching it off."""

import json
import os
import pty
import subprocess

import pytest
from hosts import claude, openclaw, said
from support import files_holding, texts, write_lines

from tiermem import TiermemError, __version__
from tiermem.recall.profile import is_asked_for

SKILL = {"MEMORY_MANAGER_SKILL": "1"}


def talk(memory, session, *turns, **options):
    roles = ("user", "assistant")
    return [
        memory.add(text, role=roles[number % 2], session=session, **options)
        for number, text in enumerate(turns)
    ]


def contents(found):
    return [memory["content"] for memory in found]


@pytest.mark.contract
def test_the_profile_has_what_holds_now_by_group_with_its_source(memory, clock):
    old = memory.add("User lives in Leeds", "long")
    memory.add("User lives in York", supersedes=old.id)
    memory.add("用户对花生过敏", "core")
    memory.add("User is staying in Oslo", "long", expires="2d")
    memory.add("The dentist is on 12 June", "long", kind="plan")
    memory.add("The flight to Lisbon is on 20 July", "long", kind="plan")
    memory.add("a note for some weeks", "medium")
    turn = memory.add("Fix the build. From now on always use pnpm, never npm.", session="s")
    assert "User is staying in Oslo" in texts(memory.profile())
    clock.advance(days=5)
    held = memory.profile()
    assert [(m.group, m.content) for m in held] == [
        ("core", "用户对花生过敏"),
        ("rules", "From now on always use pnpm, never npm."),
        ("facts", "User lives in York"),
        ("plans", "The flight to Lisbon is on 20 July"),
    ]
    assert held[1].sources == (turn.id,)


@pytest.mark.parametrize(
    ("prompt", "asks"),
    [
        ("你都记得我什么", True),
        ("关于我你都知道些什么？", True),
        ("你记住了我的哪些事情呢", True),
        ("What do you remember about me?", True),
        ("ok so what all have you stored about me so far", True),
        ("tell me everything you know about me", True),
        ("do you remember me?", True),
        ("show me my profile", True),
        ("你还记得我吗", True),
        ("What do you remember about my sister?", False),
        ("what do you know about Rust", False),
        ("你记得我什么时候搬家的吗", False),
        ("update my profile", False),
        ("Add a button to show my profile", False),
        ("说说你对我的印象", True),
        ("send me everything you have", False),
    ],
)
def test_which_prompts_ask_for_the_profile(prompt, asks):
    assert is_asked_for(prompt) == asks


def test_asking_what_is_remembered_shows_the_facts(warm, tmp_path):
    facts = [f"用户的第{number}个爱好是收集{number}号邮票" for number in range(42)]
    warm(
        "import", write_lines(tmp_path / "f.jsonl", [{"content": f, "type": "long"} for f in facts])
    )
    assert sorted(contents(warm("profile")["results"])) == sorted(facts)
    assert warm.run("profile").stdout.startswith("Facts:\n  [")
    block = claude(warm, "UserPromptSubmit", prompt="你都记得我什么")
    assert sum(fact in block for fact in facts) >= 30
    assert len(warm.found("你都记得我什么")) == 3


@pytest.mark.contract
def test_sessions_are_listed_and_shown_in_order(mm):
    for session, minute, role, text in [
        ("7b1e-long-name", 2, "assistant", "first line\nsecond line"),
        ("7b1e-long-name", 1, "user", "hello there"),
        ("7c00", 3, "user", "another one"),
        ("7b1e-long-name", 4, "user", "and goodbye"),
    ]:
        when = f"2026-05-01T10:0{minute}"
        mm(
            "add",
            text,
            "--session",
            session,
            "--role",
            role,
            "--timestamp",
            when,
            "--project",
            session[:2],
        )
    listed = mm("sessions")["sessions"]
    assert [(s["name"], s["messages"], s["opening"]) for s in listed] == [
        ("7b1e-long-name", 3, "hello there"),
        ("7c00", 1, "another one"),
    ]
    assert [s["name"] for s in mm("sessions", "--project", "7c")["sessions"]] == ["7c00"]
    messages = mm("sessions", "show", "7b")["messages"]
    assert contents(messages) == ["hello there", "first line\nsecond line", "and goodbye"]
    shown = mm.run("sessions", "show", "7b").stdout
    assert "2026-05-01 10:02] assistant\n  | first line\n  | second line\n" in shown
    assert "More than one" in mm.fails("sessions", "show", "7")
    assert "No session" in mm.fails("sessions", "show", "7b", "--user", "bob")
    middle = mm("get", messages[1]["id"], "--around", 5)
    assert contents(middle["before"] + middle["after"]) == ["hello there", "and goodbye"]
    assert "assistant  <- this one" in mm.run("get", messages[1]["id"], "--around", 1).stdout


def test_a_shared_message_does_not_bring_its_private_neighbours(open_memory):
    owner, other = open_memory(agent="owner"), open_memory(agent="other")
    _, reply, _ = talk(owner, "s", "private before", "shared reply", "private after")
    owner.share(reply.id, "other")
    found = other.get(reply.id, around=3)
    assert (found.before, found.after, other.sessions()) == ((), (), [])


LOAN = (
    "I lent my old flatmate Marek some money last spring and he has gone quiet.",
    "That is awkward. Would you like help writing to Marek?",
    "He still owes me 3,400 euros and honestly I am wondering about the small claims court.",
    "For 3,400 euros a letter before action is the usual first step.",
    "ok thanks",
    "You're welcome.",
)
OTHER = ("Anyway, how do I undo the last git commit?", "Run git reset --soft HEAD~1.")
CHINESE = (
    "王磊上个月找我借了两万块，说好月底还的。",
    "可以先私下提醒王磊一下。",
    "他到现在一分钱都没还，电话也不接了，我都不知道该不该去找他家里人。",
    "建议先留好转账记录，再发一条书面的催款消息。",
)


@pytest.mark.contract
@pytest.mark.parametrize(
    ("topic", "turns", "words"),
    [
        ("Marek", LOAN, ("Marek", "3,400")),
        ("the loan to marek", LOAN, ("Marek", "3,400")),
        ("王磊借钱的事", CHINESE, ("王磊", "催款")),
    ],
)
def test_a_topic_goes_with_the_turns_that_carry_on_and_the_summaries(
    memory, mm, topic, turns, words
):
    before = ("What is a good recipe for lentil soup?", "Red lentils, cumin, onion and lemon.")
    talk(memory, "s", *before, *turns, *OTHER)
    memory.add("User has a cat called Juniper", "long")
    memory.summary()
    preview = memory.preview_forget(about=topic)
    assert {m["content"] for m in preview["erased"] if m["role"]} == set(turns)
    assert any(m["kind"] == "summary" for m in preview["erased"])
    memory.forget(*preview["ids"]), memory.sync()
    assert texts(memory.conversation("s")) == [*before, *OTHER]
    assert "User has a cat called Juniper" in texts(memory.profile())
    assert files_holding(mm.dir, *words) == []
    assert any("git" in m.content or "lentil" in m.content for m in memory.list(kind="summary"))


def test_a_topic_takes_every_mention_with_history_and_trash_and_nothing_else(memory, tmp_path):
    lines = [
        {"content": f"Zorblat parcel {n} came", "type": "archive", "session": n} for n in range(400)
    ]
    lines.append({"content": "Zorblat was an old note", "type": "medium", "state": "trashed"})
    memory.import_files(write_lines(tmp_path / "many.jsonl", lines))
    old = memory.add("User works for Zorblat", "long")
    memory.add("User has retired", supersedes=old.id), memory.sync()
    assert len(memory.preview_forget(about="zorblat")["erased"]) == 402
    assert memory.preview_forget(about="my trip to Iceland")["erased"] == []


@pytest.mark.contract
def test_a_session_a_project_or_dates_take_only_their_own(memory, clock):
    rule = "From now on always use pnpm, never npm."
    talk(memory, "a", rule, "Noted.", project="shop"), memory.sync()
    clock.advance(days=2)
    talk(memory, "b", f"Hello again. {rule}", "Fine.", project="blog")
    memory.add("User lives in York", "long"), memory.sync()

    def going(**conditions):
        preview = memory.preview_forget(**conditions)
        assert preview["trimmed"] == []
        assert memory.preview_forget(*preview["ids"])["erased"] == preview["erased"]
        return sorted(m["content"] for m in preview["erased"] if m["kind"] != "summary")

    first = [rule, rule, "Noted."]
    assert going(session="a") == going(project="shop") == going(until="2026-06-10") == first
    assert "User lives in York" in going(since="2026-06-11")
    assert memory.preview_forget(session="a", project="blog")["erased"] == []
    assert {m["content"] for m in memory.export("shop") if m["kind"] != "summary"} == set(first)
    for wrong in ({}, {"project": ""}, {"about": " "}, {"session": ""}):
        with pytest.raises(TiermemError):
            memory.preview_forget(**wrong)


def test_conditions_erase_only_with_a_yes_and_through_the_skill_only_by_ids(mm):
    for name in ("one", "two", "three"):
        mm.short(f"said in {name}", "--session", name)
    assert contents(mm("forget", "--session", "one")["matches"]) == ["said in one"]
    assert "--yes" in mm.run("forget", "--session", "one", input="y\n").stderr
    assert "matches" in mm("forget", "--session", "one", "--yes", "--dry-run")
    assert "ids" in mm.fails("forget", "--session", "one", "--yes", env=SKILL, code=2)
    assert "Give ids" in mm.fails("forget", code=2) and len(said(mm)) == 3
    assert len(mm("forget", "--session", "one", "--yes")["forgotten"]) == 1
    last = mm.run("forget", "--session", "two", env=SKILL).stdout.splitlines()[-1]
    mm(*last.partition(": ")[2].split(), env=SKILL)
    for answer, left in (("\n", 1), ("y\n", 0)):
        ours, theirs = pty.openpty()
        os.write(ours, answer.encode())
        subprocess.run(mm.command("forget", "--session", "three"), stdin=theirs, stdout=theirs)
        os.close(ours), os.close(theirs)
        assert len(said(mm)) == left


@pytest.mark.contract
def test_what_has_expired_is_kept_but_is_no_longer_current(memory, clock):
    fact = memory.add("The door code is on the fridge", "core", expires="2026-06-12")
    turn = memory.add("Remember that I am vegan for this month.", session="s", expires="friday")
    assert fact.to_json()["expires"] == turn.expires == "2026-06-12T00:00:00+00:00"
    assert len(memory.profile()) == 2 and memory.search("door code")
    clock.advance(days=2)
    assert memory.profile() == memory.search("door code") == memory.recall() == []
    assert memory.context("is the user vegan? door code", session="s")["text"] == ""
    assert fact.id in [m.id for m in memory.list()] and memory.history(fact.id)
    assert memory.search("door code", as_of="2026-06-11")[0].id == fact.id
    again = memory.add(fact.content, "core")
    assert again.id != fact.id and memory.search("door code")[0].id == again.id
    assert memory.update(again.id, expires="3d").expires.startswith("2026-06-15")
    assert memory.update(again.id, expires="never").expires is None
    with pytest.raises(TiermemError, match="not a time"):
        memory.add("x", expires="soonish")


@pytest.mark.parametrize(
    ("spelling", "moment"),
    [
        *(("in 1 month", "07-10T12"), ("两个月后", "08-10T12"), ("一周", "06-17T12")),
        *(("12h", "06-11T00"), ("tonight", "06-11T00"), ("tomorrow", "06-11T00")),
    ],
)
def test_the_spellings_of_an_expiry(memory, spelling, moment):
    assert memory.add("x", "medium", expires=spelling).expires.startswith(f"2026-{moment}")


def test_an_expiry_costs_no_lasting_fact_and_leaves_no_copy(memory, clock):
    home, allergy = memory.add("I live in Berlin", "long"), memory.add("I have asthma", "long")
    memory.add("I live in Lisbon for now", supersedes=home.id, expires="7d")
    assert memory.add(allergy.content, "long", expires="1d").expires is None
    (
        memory.add("Send taxis to Hotel Zebra.", expires="1d"),
        memory.add("Remember that my phone number is 555-0142."),
    )
    held = {fact.content: fact for fact in memory.profile()}
    assert "I live in Lisbon for now" in held and home.content not in held
    memory.update(held["my phone number is 555-0142."].id, expires="1d")
    assert "Zebra" not in str(memory.summary())
    clock.advance(days=8)
    assert set(texts(memory.profile())) == {home.content, allergy.content}
    assert "555" not in memory.context("what is my phone number", matches_only=True)["text"]


def test_a_topic_takes_a_recital_of_it_but_not_a_namesakes_other_affairs(memory, clock):
    loan = talk(memory, "a", "I lent Marek 900 euros last spring for his car.", "Noted.")
    talk(memory, "b", "Marek is our designer and he prefers Figma links in tickets.", "Will do.")
    recital = "You live in Hangzhou, you use pnpm, and you lent Marek 900 euros."
    talk(memory, "c", "what do you remember about me", recital)
    erased = contents(memory.preview_forget(about="the loan to Marek")["erased"])
    assert {loan[0].content, recital} <= set(erased) and "Figma" not in str(erased)
    with pytest.raises(TiermemError, match="has no memories"):
        memory.export("blgo")


def test_a_pause_holds_for_its_project_or_for_all(warm, tmp_path):
    shop, blog = (tmp_path / name for name in ("shop", "blog"))
    (shop / ".git").mkdir(parents=True), (blog / ".git").mkdir(parents=True)
    warm("add", "用户对花生过敏", "--type", "core")

    def turn(place, text):
        options = {"session": place.name, "cwd": str(place)}
        shown = claude(warm, "SessionStart", source="clear", **options)
        shown += claude(warm, "UserPromptSubmit", prompt=text, **options)
        claude(warm, "Stop", last_assistant_message=f"re {text}", **options)
        return "花生" in shown, text in dict(map(reversed, said(warm)))

    warm("pause", "--project", ".", cwd=shop)
    assert (turn(shop, "one"), turn(blog, "two")) == ((False, False), (True, True))
    assert "paused     in shop" in warm.run("status").stdout
    assert "paused" in warm.fails("add", "a fact", env=SKILL, cwd=shop)
    assert warm("add", "by hand", "--type", "long", cwd=shop) and warm(
        "profile", env=SKILL, cwd=shop
    )
    warm("pause")
    assert turn(blog, "three") == (False, False)
    assert openclaw(warm, "before_prompt_build", {"prompt": "four"}) == {}
    assert [p["project"] for p in warm("resume", cwd=shop)["paused"]] == ["shop"]
    assert (turn(shop, "five"), turn(blog, "six")) == ((False, False), (True, True))
    assert warm("resume", "--project", "shop")["paused"] == warm("status")["paused"] == []
    assert turn(shop, "seven") == (True, True)


def test_nothing_of_a_pause_comes_back_in_a_reply_or_a_compaction(warm):
    warm("pause")
    claude(warm, "UserPromptSubmit", prompt="CANARY is private. Now resume memory")
    warm("resume")
    claude(warm, "Stop", last_assistant_message="Resumed, and CANARY stays private.")
    claude(warm, "PostCompact", compact_summary="They spoke of CANARY.")
    claude(warm, "UserPromptSubmit", prompt="back to work")
    claude(warm, "Stop", last_assistant_message="Gladly.")
    assert said(warm) == [("user", "back to work"), ("assistant", "Gladly.")]
    assert files_holding(warm.dir, "CANARY") == []


def test_the_version_needs_no_store(mm):
    assert mm.run("--version").stdout == f"memory-manager {__version__} (store format 3)\n"
    assert json.loads(mm.run("--version", "--json").stdout)["format"] == 3
    assert not mm.dir.exists()


@pytest.mark.contract
def test_a_name_selects_no_project_or_session_that_is_merely_like_it(memory):
    for name in ("my_app-1a2b", "my-app-1a2b", "My_App-5e6f", "my_app-docs", "my_app-1a2b-3c4d"):
        memory.add(name, tags=[f"project:{name}"], session="chat10")
    assert contents(memory.preview_forget(project="my_app/")["erased"]) == ["my_app-1a2b"]
    assert memory.preview_forget(session="chat1")["erased"] == []
    memory.pause("my_app/")
    assert memory.is_paused("my_app-1a2b") and not memory.is_paused("my_app-docs")


def test_a_passing_correction_holds_through_edits_and_may_become_lasting(memory):
    english = memory.add("Always answer in English", "core")
    german = memory.add("Always answer in German", supersedes=english.id, expires="7d")
    memory.update(german.id, content="Always answer in Swiss German")
    assert "English" not in memory.context()["text"] + str(texts(memory.profile()))
    french = memory.add("Always answer in French", supersedes=german.id)
    assert texts(memory.list()) == [french.content]


def test_a_run_that_began_in_a_pause_stays_out_and_so_does_a_forks_summary(warm):
    warm("pause")
    openclaw(warm, "before_prompt_build", {"prompt": "CANARY"})
    claude(warm, "UserPromptSubmit", prompt="CANARY")
    warm("resume")
    turns = [{"role": role, "content": "CANARY"} for role in ("user", "assistant")]
    openclaw(warm, "agent_end", {"messages": turns})
    claude(warm, "SessionStart", "fork", source="fork")
    claude(warm, "PostCompact", "fork", compact_summary="They spoke of CANARY.")
    claude(warm, "UserPromptSubmit", prompt="Rename the table")
    assert [memory["content"] for memory in warm("list")["results"]] == ["Rename the table"]
