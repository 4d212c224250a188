"""What goes with a memory that is forgotten, reworded or purged, and what stays."""

import random
from pathlib import Path

import pytest
from endpoint import writer
from support import files_holding, texts, write_lines

from tiermem.text.excision import without, without_echo


@pytest.fixture
def memory(memory, mm):
    mm.configure(long_term={"backend": "exact"})
    return memory


def fact(memory, words):
    memory.sync()
    (found,) = [m for m in memory.list(99, type=("long", "core")) if words in m.content]
    return found


def everything(memory):
    return {record["id"]: record["content"] for record in memory.export()}


def forget_as_previewed(memory, id):
    before, preview = everything(memory), memory.preview_forget(id)
    assert everything(memory) == before
    memory.forget(id)
    for gone in preview["erased"]:
        del before[gone["id"]]
    assert everything(memory) == before | {m["id"]: m["content"] for m in preview["trimmed"]}
    memory.sync()
    return preview


@pytest.mark.parametrize(
    ("text", "statement", "rest"),
    [
        ("Remember that I take lithium", "I take lithium", ""),
        (
            "Hi. Remember that I take lithium. Fix the login.",
            "I take lithium.",
            "Hi. Fix the login.",
        ),
        ("I take lithium, remember that", "I take lithium", ""),
        ("I take lithium and my dog is Rex.", "The user takes lithium", "… and my dog is Rex."),
        ("Got it, you take lithium. The build is green.", "I take lithium", "The build is green."),
        ("I take lithium. I take the bus.", "I take lithium", "I take the bus."),
        (
            "The demo is tomorrow. Bring cake.",
            "the demo is tomorrow (said on 2026-06-10)",
            "Bring cake.",
        ),
        ("帮我记住，我对花生过敏。明天开会。", "我对花生过敏。", "明天开会。"),
        ("我住在北京，养了一只猫。", "用户住在北京", "…养了一只猫。"),
        (
            "I am allergic to nuts. My son is allergic to nuts and eggs.",
            "I am allergic to nuts.",
            "My son is allergic to nuts and eggs.",
        ),
        (
            "I see Dr. Weiss on Tuesdays. Book a taxi.",
            "I see Dr. Weiss on Tuesdays.",
            "Book a taxi.",
        ),
        ("I will take a look.", "I take lithium", "I will take a look."),
    ],
)
def test_a_statement_is_taken_out_and_the_rest_stays(text, statement, rest):
    assert without(text, statement) == rest


@pytest.mark.parametrize(
    ("reply", "statement", "rest"),
    [
        ("Saved: C01X00T47. Anything else?", "my passport number is C01X00T47", "Anything else?"),
        ("Got it, I've noted your sertraline.", "I take sertraline 50mg every morning", ""),
        ("好的，已记下舍曲林。", "我在吃舍曲林，每天早上一片", ""),
        ("Your wife's flight on May 9 is booked.", "my flight is on May 3", ...),
        ("It failed because Postgres 14 cannot use MERGE.", "we use Postgres", ...),
        ("你妈妈不喜欢喝咖啡", "我喜欢喝咖啡", ...),
    ],
)
def test_a_reply_loses_its_echo_and_nothing_else(reply, statement, rest):
    assert without_echo(reply, statement) == (reply if rest is ... else rest)


@pytest.mark.contract
def test_a_forgotten_fact_leaves_its_messages_their_echo_and_their_summary(memory, mm):
    said = memory.add("Remember that I take lithium. Remember that my dog is Rex. Fix the login.")
    memory.add("Noted: you take lithium. The login is fixed.", role="assistant")
    memory.add("Please remember that I take lithium.", session="later")
    memory.summary()
    preview = forget_as_previewed(memory, fact(memory, "lithium").id)
    assert (len(preview["erased"]), len(preview["trimmed"])) == (4, 2)
    assert texts(memory.window()) == [
        "Remember that my dog is Rex. Fix the login.",
        "The login is fixed.",
    ]
    assert fact(memory, "Rex").sources == (said.id,)
    assert "Fix the login" in memory.list(kind="summary")[0].content
    assert "lithium" not in str([memory.context("lithium"), everything(memory)])
    assert files_holding(mm.dir, "lithium") == []


def test_two_notes_of_one_sentence_part_ways(memory, mm, llm):
    sentence = "I need lithium, and my dog is Rex"
    notes = ("The user takes lithium", "The user's dog is Rex")
    llm.plan = writer(*({"text": text, "quote": sentence} for text in notes))
    memory.add(sentence), memory.summary()
    forget_as_previewed(memory, fact(memory, "lithium").id)
    assert texts(memory.list(type=("long", "short"))) == [
        "The user's dog is Rex",
        "… and my dog is Rex",
    ]
    assert files_holding(mm.dir, "lithium") == []


def test_a_fact_of_its_own_names_what_still_has_its_words(memory, notices):
    message, stated = memory.add("I take lithium"), memory.add("I take lithium", "long")
    memory.forget(stated.id)
    assert texts(memory.list()) == ["I take lithium"] and message.id[:8] in notices[-1]


@pytest.mark.contract
def test_a_sentence_taken_out_of_a_message_leaves_its_summary_and_its_fact(memory):
    said = memory.add("Remember that I take lithium. Remember that my dog is Rex.", session="old")
    memory.add("Noted that you take lithium.", role="assistant", session="old")
    memory.add("We ordered oak shelves.", session="old"), memory.summary()
    dog = fact(memory, "Rex")
    memory.update(said.id, content="Remember that my dog is Rex."), memory.sync()
    shown = [memory.context(), memory.context("lithium"), memory.search("lithium"), memory.list()]
    assert "lithium" not in str(shown)
    (summary,) = memory.list(kind="summary")
    assert "Rex" in summary.content and "oak" in summary.content
    assert [m.id for m in memory.list(type="long")] == [dog.id]


@pytest.mark.contract
def test_a_rewritten_fact_outlives_its_message(memory, mm):
    said = memory.add("Remember that I live in Berlin")
    memory.update(fact(memory, "Berlin").id, content="I live in Lisbon")
    memory.update(said.id, content="Remember that I live in Berlin. Thanks.")
    assert fact(memory, "live").content == "I live in Lisbon"
    preview = forget_as_previewed(memory, said.id)
    assert [kept["content"] for kept in preview["kept"]] == ["I live in Lisbon"]
    assert list(everything(memory).values()) == ["I live in Lisbon"]
    assert files_holding(mm.dir, "Berlin") == []


def test_purging_the_archive_keeps_what_was_made_from_it(memory, mm):
    said = memory.add("Show me oak shelves", "archive", timestamp="2001-01-01")
    memory.update(said.id, content="Show me the oak shelves")
    memory.add("Remember that I live in Berlin", "archive", timestamp="2001-01-01")
    memory.summary(), memory.sync()
    before = everything(memory)
    planned = mm("prune", "--type", "archive", "--purge", "--dry-run")["purged"]
    listing = mm.run("prune", "--type", "archive", "--purge", "--dry-run").stdout
    assert everything(memory) == before and listing.count("oak shelves") == 2
    assert sorted(mm("prune", "--type", "archive", "--purge")["purged"]) == sorted(planned)
    assert before.keys() - everything(memory).keys() == set(planned)
    assert sorted(m.kind for m in memory.list()) == ["episodic", "fact", "summary"]


def test_purging_a_faded_fact_leaves_its_message(memory, clock):
    memory.add("Remember that I live in Berlin"), memory.sync()
    clock.advance(days=3000)
    assert len(memory.prune(type="long")) == len(memory.purge()) == 1
    assert "Remember that I live in Berlin" in texts(memory.list())


@pytest.mark.contract
def test_a_link_goes_only_with_its_own_agents_last_word_of_it(open_memory):
    a, b = open_memory(agent="a"), open_memory(agent="b")
    for agent in (a, b):
        agent.concepts.link("Okafor", "dentistry"), agent.concepts.link("张伟", "云杉")
    first, second = (a.add(text, "long") for text in ("Dr Okafor met 张伟明", "Okafor retired"))
    a.add("张伟在云杉上班", "long")
    assert forget_as_previewed(a, first.id)["links"] == []
    assert forget_as_previewed(a, second.id)["links"] == [["Okafor", "related", "dentistry"]]
    assert "Okafor" not in str(a.concepts.top())
    assert b.concepts.path("Okafor", "dentistry")["path"] == ["Okafor", "dentistry"]


def test_the_command_shows_what_would_go(memory, mm):
    memory.add("Remember that I take lithium. Fix the login.")
    listing = mm.run("forget", fact(memory, "lithium").id, "--dry-run").stdout.splitlines()
    assert [line.partition(" [")[0] for line in listing] == ["Would erase", "Would shorten to"]
    assert listing[1].endswith("] user: Fix the login.") and len(memory.list()) == 2


def test_hundreds_of_forgets_leave_no_name_in_any_byte(memory, mm, endpoint):
    mm.configure(embedding={"base_url": endpoint.url, "model": "bag"})
    chance = random.Random(7)
    names = ["Q" + "".join(chance.choices("bcdfghklmnprtvz", k=9)) for _ in range(3000)]
    lines = [
        {"content": f"I met {a} and {b} in town"}
        for a, b in zip(names[::2], names[1::2], strict=True)
    ]
    memory.import_files(write_lines("people.jsonl", lines)), memory.sync()
    doomed = chance.sample(memory.list(1500, kind="episodic"), 300)
    for start in range(0, 300, 50):
        memory.forget(*(message.id for message in doomed[start : start + 50]))
    memory.sync()
    gone = [word[:7] for message in doomed for word in message.content.split() if word[0] == "Q"]
    assert len(gone) == 600 and files_holding(mm.dir, *gone) == []


def test_an_inbox_files_name_goes_with_its_memories(memory, mm):
    (mm.dir / "inbox").mkdir()
    (mm.dir / "inbox/divorce-plan.md").write_text("Call the solicitor")
    memory.sync()
    memory.forget(memory.list()[0].id), memory.sync()
    assert files_holding(mm.dir, "divorce-plan") == []


@pytest.mark.contract
def test_a_forgotten_fact_is_in_no_file_that_is_imported_later(memory):
    Path("MEMORY.md").write_text("# Health\n- I take lithium\n- I have a cat\n- I take lithium\n")
    memory.import_files("MEMORY.md")
    memory.forget(fact(memory, "lithium").id)
    Path("2026-01-01.md").write_text("I take  lithium.\n\n# Renamed\n- I take lithium")
    assert memory.import_files("MEMORY.md")["reasons"] == {
        "forgotten earlier": 2,
        "already stored": 1,
    }
    assert memory.import_files("2026-01-01.md")["imported"] == 0
    assert memory.add("I take lithium", "long").state == "active"  # unless the user says it again


def test_a_turn_that_a_hook_recorded_stays_forgotten_and_stays_reworded(memory):
    turns = [
        ("user", "My salary is 90k"),
        ("assistant", "Let me look.\n\nThat is above the median."),
        ("user", "Remember that I take lithium. Fix the cart."),
        ("user", "My boss is Ann. She is awful."),
    ]
    for role, text in turns:
        memory.record_turn(text, role, "s", source="claude-code hook")
    salary, reply, _, boss = memory.window("s")
    memory.forget(salary.id, reply.id, fact(memory, "lithium").id)
    memory.update(boss.id, content="My boss is Ann.")
    said = [(role, part) for role, text in [*turns, ("user", "new")] for part in text.split("\n\n")]
    common = {"sessionId": "s", "timestamp": "2026-06-10T12:00:01Z"}
    lines = [
        {"type": r, "uuid": n, "message": {"content": t}} | common
        for n, (r, t) in enumerate(said, 1)
    ]
    assert memory.import_files(write_lines("t.jsonl", lines))["imported"] == 1
    assert texts(memory.window("s")) == ["Fix the cart.", "My boss is Ann.", "new"]


@pytest.mark.contract
def test_a_rule_that_was_said_twice_outlives_either_session(memory, mm):
    rule = "Never push directly to main."
    for session, project in (("a", "shop"), ("b", "shop"), ("c", "blog")):
        memory.add(f"{rule} This is session{session}.", session=session, project=project)
        memory.sync()
    shops, blogs = (memory.profile(project)[0] for project in ("shop", "blog"))
    preview = memory.preview_forget(session="a")
    assert [m["project"] for m in preview["erased"]] == ["shop"]
    assert {shops.id, blogs.id} <= {m["id"] for m in preview["kept"]}
    memory.forget(*preview["ids"]), memory.sync()
    assert [(m.id, m.session, len(m.sources)) for m in memory.profile("shop")] == [
        (shops.id, "b", 1)
    ]
    memory.forget(shops.id), memory.sync()
    assert texts(memory.conversation("b")) == ["This is sessionb."]
    assert texts(memory.profile()) == [rule] and rule in memory.conversation("c")[0].content
    memory.forget(*memory.preview_forget(session="c")["ids"]), memory.sync()
    assert files_holding(mm.dir, "push directly") == []


def test_a_note_goes_with_a_source_that_gave_it_words(memory, mm, llm):
    llm.plan = writer({"text": "The billing cost centre is CC-4471", "quote": "ours is CC-4471"})
    asked = memory.add("Which cost centre is billing under?", role="assistant")
    memory.add("ours is CC-4471"), memory.summary()
    assert len(fact(memory, "CC-4471").sources) == 2
    memory.forget(asked.id)
    assert memory.profile() == []


@pytest.mark.parametrize(
    ("typed", "mended", "reply"),
    [
        ("My dentist is Dr Lindqvist.", "My dentist is Dr Lindquist.", "Noted, Dr Lindqvist."),
        ("Book the Sherton hotel.", "Book the Sheraton hotel.", "I will book the Sherton hotel."),
        ("我的牙医是张伟。", "我的牙医是张玮。", "好的，你的牙医是张伟。"),
        ("The port is 8443.", "The port is 8444.", "The port is 8443, noted."),
    ],
)
def test_a_small_edit_changes_nothing_else(memory, typed, mended, reply):
    said = memory.add(f"Remember that my dog is Rex. {typed}")
    memory.add(reply, role="assistant"), memory.sync()
    before = everything(memory)
    memory.update(said.id, content=f"Remember that my dog is Rex. {mended}"), memory.sync()
    assert {m.id: m.content for m in memory.list()} == before | {
        said.id: memory.get(said.id).content
    }


def test_a_mended_spelling_spares_the_summary_and_the_notes_that_lack_it(memory, llm):
    llm.plan = writer({"text": "The user has a dentist", "quote": "My dentist is Dr Lindqvist"})
    said = memory.add("My dentist is Dr Lindqvist")
    memory.summary(), memory.sync()
    before = {m.id for m in memory.list()}
    memory.update(said.id, content="My dentist is Dr Lindquist"), memory.sync()
    assert {m.id for m in memory.list()} == before and len(before) == 3


@pytest.mark.parametrize("name", ["Will", "Mark", "May"])
def test_a_name_that_is_a_common_word_takes_only_the_person(memory, name):
    about = [f"I lent {name} my ladder", f"{name} is moving to Leeds", f"{name}'s dog bit me"]
    others = [f"our build {name.lower()} use esbuild", f"{name} the tests run on the release?"]
    for number, text in enumerate(about + others):
        memory.add(text, session=f"s{number}")
    memory.add("Will do. I switched the build." * (name == "Will") or "Done.", role="assistant")
    assert [m["content"] for m in memory.preview_forget(about=name)["erased"]] == about
