"""Private, masked and forgotten words come back by no route, and other words stay."""

import json
import os
import signal
import subprocess
import sys

import pytest
from hosts import claude, said
from support import files_holding, texts, write_lines

from tiermem.errors import InputError
from tiermem.system import files
from tiermem.text.secrets import MASK


@pytest.fixture
def memory(memory, mm):
    mm.configure(long_term={"enabled": False})
    return memory


def talk(memory, *turns, session="s"):
    for number, text in enumerate(turns):
        memory.record_turn(text, ("user", "assistant")[number % 2], session)
    return texts(memory.conversation(session))


@pytest.mark.parametrize(
    ("private", "echo"),
    [
        ("my salary is 91,500", "At 91500 you are above the median."),
        ("I am divorcing Marta", "I am sorry about Marta."),
        ("I have diabetes", "With diabetes, skip the dessert."),
        ("I take sertraline", "Sertraline and wine do not mix."),
        ("the code is zorblatt", "I will type ZORBLATT there."),
        ("we are selling the old house", "Since you are selling the old house, wait."),
        ("write to k.oduya@example.org", "I wrote to k.oduya@example.org today."),
        ("the lawyer is Rose", "Ask Rose about it."),
        ("I am pregnant, due in August", "Congratulations on being pregnant."),
        ("I am gay. My parents do not know", "Being gay is nothing to hide."),
        ("I was diagnosed with depression last spring", "Depression is treatable."),
        ("我怀孕了，还没告诉老板", "恭喜你怀孕了！"),
        ("我得了抑郁症，在看病", "关于你的抑郁症，我很抱歉。"),
        ("我老婆叫林晓梅", "可以让晓梅陪你去。"),
        ("预产期是8月15日", "8月15号之前记得交接。"),
        ("我欠了别人三十万", "三十万不是小数目。"),
        ("我在和王建国打官司", "王建国那边先别联系。"),
        ("我下个月就要辞职不干", "既然你下个月就要辞职，那就别接新项目。"),
        ("身份证 110101199003074477", "号码110101199003074477已收到。"),
    ],
)
def test_no_reply_and_no_summary_repeats_a_private_passage(memory, mm, private, echo):
    prompt = f"Plan my week. <private>{private}</private>"
    stored = talk(memory, prompt, f"{echo} Monday is free.", "And then?", f"Tuesday too. {echo}")
    assert stored == ["Plan my week.", "… Monday is free.", "And then?", "Tuesday too. …"]
    memory.record_compaction(f"They planned a week.\n{echo}", "s")
    memory.add(echo, role="assistant", session="s")
    with pytest.raises(InputError, match="private or forgotten"):
        memory.add(echo, "medium", by_agent=True)
    with pytest.raises(InputError, match="private or forgotten"):
        memory.update(memory.list(1)[0].id, content=echo, by_agent=True)
    assert texts(memory.list(type="medium")) == ["They planned a week.\n…"]
    assert files_holding(mm.dir, private, echo) == []


def test_common_words_and_what_was_said_openly_stay(memory):
    private = (
        "<private>the Postgres backup of the database is in the drawer by the server</private>"
    )
    reply = "The database server is up. Postgres has a new backup. The rose is in a drawer."
    assert talk(memory, "Is Postgres up?", "Yes.", f"Check again. {private}", reply)[-1] == reply
    assert talk(memory, "Hi", "Ask Marta.", session="other")[-1] == "Ask Marta."
    turns = [
        "<private>Ask Marta</private>",
        "Marta it is. Done.",
        "Tell Marta too",
        "I told Marta.",
    ]
    assert talk(memory, *turns, session="t") == ["… Done.", "Tell Marta too", "I told Marta."]


@pytest.mark.parametrize("secret", ["hunter2-blue", "swordfish", "x9!Lm#42qPz", "芝麻开门"])
def test_a_masked_secret_stays_masked_for_the_whole_session(memory, mm, secret):
    turns = [f"my password is {secret}", "Noted.", f"did {secret} work?", f"Yes: **{secret}**."]
    assert talk(memory, *turns)[2:] == [f"did {MASK} work?", f"Yes: **{MASK}**."]
    memory.record_compaction(f"They log in as ann/{secret} there.", "s")
    assert texts(memory.list(type="medium")) == [f"They log in as ann/{MASK} there."]
    assert files_holding(mm.dir, secret) == []


def test_a_day_a_month_a_year_and_a_variables_name_are_no_secrets(memory):
    private = "<private>Dave will fire me on Friday, in August 2027</private>"
    reply = "The release is on Friday. Billing ships in August. The copyright says 2027."
    assert talk(memory, f"Plan it. {private}", reply)[-1] == reply
    turns = ["POSTGRES_PASSWORD=postgres, why no start?", "Set POSTGRES_USER.", "Use Postgres 16."]
    assert talk(memory, *turns, session="t") == [turns[0].replace("postgres", MASK), *turns[1:]]


def test_a_secret_that_answers_a_question_is_masked_however_it_is_repeated(memory, mm):
    turns = ["Log in", "What is the database password?", "Tr0ub4dor&3", "I sent Tr0ub4dor%263 now."]
    assert talk(memory, *turns)[2:] == [MASK, f"I sent {MASK} now."]
    assert talk(memory, "Log in", "Which host is it?", "db12prod4", session="t")[-1] == "db12prod4"
    assert files_holding(mm.dir, "Tr0ub4dor") == []


def test_words_taken_out_by_an_edit_leave_the_reply_and_go_with_the_message(memory, mm):
    told = "My sister Olga has leukemia."
    talk(memory, f"Book a table. {told}", "Booked. I am sorry Olga has leukemia.")
    edited = memory.update(memory.conversation("s")[0].id, content=f"Book a table. <private>{told}")
    later = talk(memory, "And wine", "Ordered. Greet Olga.")
    assert later == ["Book a table. ", "Booked. …", "And wine", "Ordered. …"]
    memory.forget(edited.id), memory.sync()
    assert files_holding(mm.dir, "Olga") == []


def test_a_preview_names_the_reply_that_stays_on_the_subject(memory):
    talk(memory, "I want to sell my flat, keep that in mind", "Flats go quickly in spring.")
    prompt, reply = memory.conversation("s")
    assert [m["id"] for m in memory.preview_forget(prompt.id)["kept"]] == [reply.id]


def test_the_user_is_told_of_a_tag_that_is_not_closed(warm):
    event = {"hook_event_name": "UserPromptSubmit", "session_id": "s", "cwd": "/projects/shop"}
    for prompt, is_told in (("Why does <private> break?", True), ("a <private>b</private>", False)):
        output = warm.run(
            "hook", "claude-code", input=json.dumps(event | {"prompt": prompt})
        ).stdout
        assert ("is not closed" in output) == is_told


def test_only_the_users_own_tag_hides_text(memory):
    prompt = "What does `<private>` do? Which port?"
    reply = "You can wrap text in <private> to keep it out. The port is 8443."
    assert talk(memory, prompt, reply) == [prompt, reply]
    memory.record_compaction("They asked about <private> tags. The port is 8443.", "s")
    assert (
        memory.context(session="s")["text"].count("8443")
        and "8443" in memory.list(type="medium")[0].content
    )


@pytest.mark.parametrize(
    ("prompt", "reply", "word"),
    [
        ("My salary is 91,500", "Noted, your salary is 91,500.", "91,500"),
        ("I owe Bartholomew money", "Pay Bartholomew soon.", "Bartholomew"),
        ("我的工资是三万二千元", "好的，你的工资是三万二千元。", "三万二千"),
    ],
)
def test_a_forgotten_message_leaves_its_reply_and_all_later_ones(memory, mm, prompt, reply, word):
    talk(memory, prompt, f"{reply} Anything else?", "Fix the cart", "The cart is fixed.")
    elsewhere = memory.add(f"Once more: {prompt}", session="other")
    first = memory.conversation("s")[0]
    preview = memory.preview_forget(first.id)
    assert preview["trimmed"][0]["content"].endswith("Anything else?")
    assert [m["id"] for m in preview["kept"]] == [elsewhere.id]
    memory.forget(first.id, elsewhere.id)
    assert talk(memory, "Go on", f"Gladly. {reply}")[-1] == "Gladly. …"
    memory.record_compaction("The user spoke of money, and had the cart fixed.", "s")
    memory.sync()
    assert memory.list(type="medium") == [] and files_holding(mm.dir, word) == []


def test_forgetting_a_question_leaves_its_answer(memory):
    talk(memory, "What is the staging port?", "The staging port is 8443.")
    memory.forget(memory.conversation("s")[0].id)
    assert texts(memory.list()) == ["The staging port is 8443."]


def test_a_forgotten_session_gets_no_summary_from_its_host(warm):
    claude(warm, "UserPromptSubmit", "f", prompt="I plan to quit in spring")
    warm("forget", "--session", "f", "--yes")
    for session in ("f", "other"):
        claude(
            warm, "PostCompact", session, compact_summary=f"Session {session} was about leaving."
        )
    assert [m["content"] for m in warm("list")["results"]] == ["Session other was about leaving."]


def test_a_fork_keeps_its_parents_secrets(warm):
    claude(warm, "UserPromptSubmit", prompt="Hello <private>I am Zebedee</private>")
    claude(warm, "SessionStart", "fork", source="fork", seconds_since_last_response=0)
    claude(warm, "Stop", "fork", last_assistant_message="Go on, Zebedee. I am ready.")
    assert said(warm)[-1] == ("assistant", "… I am ready.")


@pytest.mark.parametrize("hooked", [False, True])
def test_a_transcript_brings_nothing_back(memory, mm, hooked):
    turns = [
        ("user", "<private>I am Zebedee</private>"),
        ("assistant", "Hello, Zebedee. What now?"),
        ("user", "the password is Tulip#9x"),
        ("assistant", "Fine."),
        ("user", "Go on"),
        ("assistant", "I typed Tulip#9x for you."),
    ]
    for role, text in turns if hooked else ():
        memory.record_turn(text, role, "s", source="claude-code hook")
    common = {"sessionId": "s", "timestamp": "2026-06-10T12:00:01Z"}
    lines = [{"type": r, "uuid": t, "message": {"content": t}} | common for r, t in turns]
    assert memory.import_files(write_lines("t.jsonl", lines))["imported"] == 5 * (not hooked)
    assert texts(memory.conversation("s"))[::4] == ["… What now?", f"I typed {MASK} for you."]
    assert files_holding(mm.dir, "Zebedee", "Tulip") == []


def test_what_waits_for_a_busy_store_is_checked_too(memory, mm):
    talk(memory, "Hello <private>I am Zebedee</private>")
    lock = files.lock(str(mm.dir / ".runtime/write.lock"))
    memory.record_turn("Hello, Zebedee. What now?", "assistant", "s", patience=0.05)
    memory.record_compaction("Zebedee said hello. Nothing is open.", "s", patience=0.05)
    assert len(files_holding(mm.dir, "What now?", "Nothing is open")) == 2
    assert files_holding(mm.dir, "Zebedee") == []
    os.close(lock), memory.sync()
    (summary,) = memory.list(kind="summary")
    assert summary.content == "… Nothing is open." and len(summary.sources) in (1, 2)
    assert texts(memory.conversation("s")) == ["Hello", "… What now?"]


def test_a_hook_that_is_killed_over_its_waiting_file_leaves_no_text(memory, mm):
    said_once = memory.add("CANARY7f3a")
    script = f"""if True:
        import os, signal
        from tiermem import MemoryManager
        from tiermem.system import files
        files.lock({str(mm.dir / ".runtime/write.lock")!r})
        os.replace = lambda *_: os.kill(os.getpid(), signal.SIGKILL)
        MemoryManager({str(mm.dir)!r}).record_turn("CANARY7f3a", "user", "s", patience=0.05)
    """
    assert subprocess.run([sys.executable, "-c", script]).returncode == -signal.SIGKILL
    assert any(path.endswith(".tmp") for path in files_holding(mm.dir, "CANARY7f3a"))
    memory.forget(said_once.id), memory.sync()
    assert files_holding(mm.dir, "CANARY7f3a") == []


def test_the_folder_alone_confirms_no_guess(open_memory, tmp_path, monkeypatch):
    records = []
    for name in ("first", "second"):
        monkeypatch.setenv("HOME", str(tmp_path / name))
        open_memory(dir=tmp_path / name / "m").add("Hi <private>PIN 9942</private>")
        (record,) = (tmp_path / name / "m/.runtime/withheld").glob("*/*")
        records.append(set(record.read_text().split("\n")) - {""})
        assert not list((tmp_path / name / "m").rglob("*.key"))
    assert records[0] and records[0].isdisjoint(records[1])


@pytest.mark.parametrize(
    "bulk",
    [
        "2026-06-10 12:00:{0:02} INFO worker {1} took {1} ms\n",
        "{0},{1},{1},{1},{1},{1}\n",
        '{{"id": {1}, "token": "x"}}',
        "    at {1:0100x}",
    ],
    ids=["log", "table", "json", "hex"],
)
def test_a_huge_paste_leaves_the_typed_words_and_a_note(warm, bulk):
    half = "".join(bulk.format(n % 60, n) for n in range(5_000_000 // len(bulk.format(9, 99_999))))
    typed = ["Why does it crash?", "And here is the second run, from the laptop.", "Any idea?"]
    hidden = "<private>CANARY7f3a</private>"
    claude(
        warm,
        "UserPromptSubmit",
        prompt=f"{typed[0]}\n{half}\n{typed[1]}{hidden}\n{half}\n{typed[2]}",
    )
    ((_, stored),) = said(warm)
    assert all(words in stored for words in typed) and "characters of a paste left out]" in stored
    assert len(stored) < 200_000 and "CANARY" not in stored
    assert "error" not in json.dumps(warm("status")["hosts"])


@pytest.mark.parametrize("by_agent", [False, True])
@pytest.mark.parametrize("field", ["speaker", "source", "tags", "entities"])
def test_private_words_stay_out_of_every_field(memory, field, by_agent):
    given = {field: "Ann <private>Smith</private>"}
    stored = memory.add("The office is in Lisbon", "core", by_agent=by_agent, **given)
    assert "Ann" in str(stored) and "Smith" not in str(stored)
