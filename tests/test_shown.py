"""What the model is shown at a start and on a prompt."""

import json

import pytest
from hosts import claude, openclaw, under
from support import ROOT, SAMPLE, texts, write_lines

from tiermem.recall.render import RULES


def talk(mm, session, *exchanges, **where):
    for prompt, reply in exchanges:
        claude(mm, "UserPromptSubmit", session, prompt=prompt, **where)
        claude(mm, "Stop", session, last_assistant_message=reply, **where)


def matches(memory, prompt, session="new"):
    return memory.context(prompt, session=session, matches_only=True)["text"]


def test_an_acknowledgement_or_a_greeting_draws_nothing(memory):
    memory.import_files(SAMPLE)
    for text in (
        "yes, go ahead and drop it",
        "你好，帮我看看这个表",
        "ok",
        "continue with the table",
    ):
        memory.add(text, role="user", session="old")
    for prompt in ("go ahead", "你好", "continue", "ok thanks!", "继续"):
        assert matches(memory, prompt) == ""
    assert matches(memory, "what did I say about the table last time?")


def test_after_a_clear_the_brief_has_the_task_under_way(warm):
    talk(
        warm,
        "s1",
        ("Add a CSV export to the invoices page", "I added the endpoint."),
        ("now the button", "The button is in."),
        ("and a test", "The test passes for ASCII names."),
        ("ok", "Umlauts come out garbled. Still to do: write the BOM."),
    )
    brief = claude(warm, "SessionStart", "s2", source="clear")
    assert "CSV export" in brief and "write the BOM" in brief and '"ok"' not in brief
    assert claude(warm, "UserPromptSubmit", "s2", prompt="continue") == ""


def test_a_brief_that_ran_out_of_time_comes_with_the_next_prompt(mm):
    mm("add", "Always use pnpm, never npm.", "--type", "core"), mm("sync")
    mm.configure(hooks={"deadline": 60})
    claude(mm, "SessionStart", "warming", source="startup")
    (state,) = (path for path in (mm.dir / ".runtime/sessions").iterdir() if not path.suffix)
    state.write_text(json.dumps({"since": 0, "brief_owed": True}))  # as its hook's end leaves it
    assert "pnpm" in claude(mm, "UserPromptSubmit", "warming", prompt="go ahead")
    assert claude(mm, "UserPromptSubmit", "warming", prompt="continue") == ""


def test_notes_and_the_brief_need_no_embedder(warm, endpoint):
    warm.configure(embedding={"base_url": endpoint.url, "model": "down"})
    endpoint.embed = lambda *_: 503
    claude(warm, "UserPromptSubmit", "a", prompt="以后都用中文回答")
    brief = claude(warm, "SessionStart", "b", "/projects/other", source="startup")
    assert under(brief, RULES) == ["以后都用中文回答"]


def test_after_a_compaction_the_brief_has_the_hosts_summary(warm):
    talk(warm, "s1", ("Always use pnpm, never npm.", "Understood."))
    claude(
        warm, "PostCompact", compact_summary="We are moving billing to webhooks. Retries remain."
    )
    brief = claude(warm, "SessionStart", source="compact")
    assert "moving billing to webhooks" in brief and "pnpm" in brief


def test_openclaw_has_the_rules_in_its_system_context_on_every_turn(warm):
    openclaw(warm, "before_prompt_build", {"prompt": "Always use pnpm, never npm."})
    for run in ("r2", "r3"):
        event = {"prompt": "add sentry"}
        answer = openclaw(warm, "before_prompt_build", event, sessionId="s2", runId=run)
        assert "pnpm" in answer["appendSystemContext"] and not answer.get("prependContext")


def test_the_brief_keeps_to_1500_tokens_in_a_large_store(memory, tmp_path, count):
    kinds = ("rule", "fact", "lesson", "decision", "task")
    facts = [
        {"content": f"Item {n} 第{n}条 of the list holds", "type": "long", "kind": kinds[n % 5]}
        for n in range(150)
    ]
    memory.import_files([write_lines(tmp_path / "facts.jsonl", facts), SAMPLE]), memory.sync()
    assert 1300 < count(memory.context(budget=5000)["text"]) <= 1500


def test_a_denial_is_no_memory(memory):
    for day in "123":
        memory.add("what is my dentist's name?", role="user", session=day)
        memory.add("I don't have any record of your dentist's name.", role="assistant", session=day)
    memory.add("I saw Dr. Okafor today, she is my dentist now", role="user", session="4")
    assert "Okafor" in memory.search("what is my dentist called")[0].content
    block = matches(memory, "what is my dentist called")
    assert "Okafor" in block and "any record" not in block


def test_an_answer_is_quoted_without_its_code_and_beside_its_prompt(memory):
    code = "```python\n" + "retry = backoff(invoice_sync)\n" * 40 + "```"
    memory.add("why does the invoice sync fail at night?", role="user", session="old")
    reply = f"The invoice sync fails because the token expires at midnight.\n\n{code}"
    memory.add(reply, role="assistant", session="old")
    block = matches(memory, "the invoice sync failed again last night, why?")
    assert "expires at midnight" in block and "fail at night" in block and "backoff" not in block


@pytest.mark.parametrize("given", [{"type": "long"}, {"role": "user", "session": "old"}])
@pytest.mark.parametrize(
    ("old", "new", "question"),
    [
        (
            "We use Jest for unit tests",
            "We dropped Jest and moved to Vitest",
            "what do we use for unit tests?",
        ),
        ("用户住在上海", "用户住在深圳南山区", "用户住在哪里"),
    ],
)
def test_the_newer_comes_first_and_the_older_never_alone(memory, given, old, new, question):
    if "role" in given:
        old, new, question = (text.replace("用户", "我") for text in (old, new, question))
    (
        memory.add(old, timestamp="2025-03-01", **given),
        memory.add(new, timestamp="2025-12-01", **given),
    )
    assert memory.search(question)[0].content == new
    assert new in matches(memory, question)
    assert "role" in given or new in memory.context(session="new")["text"]


@pytest.mark.parametrize(
    ("older", "later", "question"),
    [
        (
            "The docs are hosted on Netlify",
            "We quit Netlify for Cloudflare Pages",
            "where are the docs hosted",
        ),
        (
            "Our invoices go out through Stripe",
            "We dropped Stripe, it is Paddle now",
            "how do invoices go out",
        ),
        ("我每周二四晚上去练瑜伽", "瑜伽不练了，改游泳", "我什么时候练瑜伽"),
    ],
)
def test_of_two_like_results_both_come_the_later_first(memory, older, later, question):
    memory.import_files(SAMPLE)
    memory.add(older, "long", timestamp="2026-03-01"), memory.add(later, "long")
    assert texts(memory.search(question))[:2] == [later, older]
    assert texts(memory.search(question, 1)) == [older]


@pytest.mark.parametrize(
    ("first", "second", "question"),
    [
        (
            "Never push directly to main.",
            "From now on, never push directly to release.",
            "can I push to main?",
        ),
        (
            "Remember that staging is on port 5432",
            "Remember that production moved to port 6432",
            "which port is staging on",
        ),
        ("记住：我妈对芒果过敏", "记住：我爸现在对花粉过敏", "我妈对什么过敏"),
    ],
)
def test_likeness_alone_neither_hides_nor_flags_a_memory(memory, clock, first, second, question):
    memory.add(first, session="a"), clock.advance(days=3), memory.add(second, session="b")
    held = memory.profile()
    assert len(held) == 2 and not any(note.later for note in held)
    assert all(note.content in memory.context(session="c")["text"] for note in held)
    best = memory.search(question)[0]
    assert best.content in first and not best.later


def test_a_short_answer_is_found_with_its_question(memory):
    memory.import_files(SAMPLE)
    for question, answer in (
        ("How many children do you have?", "two"),
        ("你们用哪个机房？", "张北"),
    ):
        memory.add(question, role="assistant", session=answer), memory.add(answer, session=answer)
    found = texts(memory.search("how many children do I have"))
    assert set(found[:2]) == {"How many children do you have?", "two"}
    assert "张北" in texts(memory.search("用的哪个机房"))


def test_every_stored_text_can_be_found(memory):
    replies = [
        "I don't know why it failed, but the fix was to pin redis to 7.2",
        "我不记得你提过 etcd",
    ]
    for text in replies:
        memory.add(text, role="assistant")
    for word, text in zip(("redis", "etcd"), replies, strict=True):
        assert memory.search(word, min_relevance=0)[0].content == text


@pytest.mark.parametrize(
    "danger", ["Never run migrations against production", "不要直接改线上的数据库"]
)
def test_a_full_brief_has_prohibitions_first_and_says_what_is_left_out(
    memory, tmp_path, count, danger
):
    rules = [f"Name the files of module {n} after their main class" for n in range(60)]
    facts = [f"Service number {n} is owned by the team on floor {n}" for n in range(60)]
    memory.add(danger, kind="rule", timestamp="2024-01-01")
    memory.add("The user is allergic to latex", "long", timestamp="2024-01-01")
    records = [{"content": text, "type": "long", "kind": "rule"} for text in rules]
    records += [{"content": text, "type": "long"} for text in facts]
    memory.import_files(write_lines(tmp_path / "notes.jsonl", records))
    brief = memory.context()
    assert danger in under(brief["text"], RULES) and "latex" in brief["text"]
    assert "Service number" in brief["text"] and count(brief["text"]) <= 1500
    assert f"Notes left out: {122 - len(brief['ids'])}." in brief["text"]
    missing = next(n for n, fact in enumerate(facts) if n > 9 and fact not in brief["text"])
    assert facts[missing] in matches(memory, f"which team owns service number {missing}?")


def test_explain_tells_why_each_candidate_is_shown_or_dropped(mm):
    mm.long("The staging server runs on port 8443"), mm.long("The user's cat is called Mochi")
    for command in (["search"], ["context", "--matches-only"]):
        shown, dropped = mm(*command, "which port is staging on", "--explain")["candidates"]
        assert "8443" in shown["content"] and shown["explanation"]["shown"]
        assert shown["explanation"]["ranking"] and shown["explanation"]["gate"]["answers"] > 0
        assert dropped["explanation"]["reason"] == "its relevance is under 0.7"
        assert "  dropped: its" in mm.run(*command, "which port is staging on", "--explain").stdout
    assert len(mm("search", "which port is staging on", "--explain")["results"]) == 1


def test_the_message_of_a_superseded_fact_comes_with_the_new_fact(memory, clock):
    (
        memory.add("Remember that the staging password vault is called Quince", role="user"),
        memory.sync(),
    )
    clock.advance(days=9)
    memory.add("Secrets now live in Medlar", supersedes=memory.list(type="long")[0].id)
    assert memory.search("staging password vault")[0].content == "Secrets now live in Medlar"
    assert "Medlar" in matches(memory, "what is the staging password vault called?")


def test_a_fact_that_changes_is_shown_to_the_session_again(warm):
    fact = warm.long("The staging server runs on port 8443")
    assert "8443" in claude(warm, "UserPromptSubmit", prompt="which port is staging on?")
    warm("update", fact["id"], "--content", "The staging server runs on port 9443")
    assert "9443" in claude(warm, "UserPromptSubmit", prompt="write the deploy script")
    assert claude(warm, "UserPromptSubmit", prompt="which port is staging on, again?") == ""


@pytest.mark.usefixtures("count")
def test_dates_in_the_text_count_from_the_day_they_were_said(memory, clock):
    memory.import_files(SAMPLE)
    memory.add("苏婷2026年6月20日在杭州结婚", "long")
    memory.add("Remember that my driving test is next Friday", role="user", timestamp="2026-06-09")
    memory.add("Rebuilt the garden shed", "long", timestamp="2026-01-20")
    memory.add("这两天在整理旧照片", "long", timestamp="2026-06-08")
    memory.add("Spent the afternoon on the tax forms", "long", timestamp="2026-06-09")
    memory.add("My workout was a slow 5k run", "long", timestamp="2026-06-09T07:00")
    ahead = texts(memory.search("下周有什么安排", 5))
    assert "苏婷2026年6月20日在杭州结婚" in ahead and "my driving test is next Friday" in ahead
    assert "Rebuilt the garden shed" in texts(memory.search("what did I do last quarter", 30))
    assert "这两天在整理旧照片" in texts(memory.search("最近做了什么", 9))
    assert "5k run" in memory.search("how was my workout yesterday")[0].content
    assert "for 2026-06-19" in (brief := memory.context(session="new")["text"])
    assert "苏婷" in brief.partition("Coming up:")[2]
    clock.advance(days=30)
    assert "苏婷" not in memory.context(session="new")["text"]


def test_a_typo_a_part_of_a_name_and_a_pasted_error_find_their_memory(memory):
    memory.import_files(SAMPLE)
    memory.add("We deploy on Kubernetes", "long")
    memory.add("The upload failed with QuotaExceededException", role="user", session="old")
    memory.add("the test database is on 5544, not 5432", role="user", session="old")
    assert memory.search("kuberntes")[0].content == "We deploy on Kubernetes"
    assert "QuotaExceededException" in memory.search("quota")[0].content
    pasted = (
        'psql: error: connection to server at "localhost", port 5432 failed: Connection refused'
    )
    assert "5544" in matches(memory, pasted)


def test_a_personal_question_that_memory_cannot_answer_gets_nothing(memory, tmp_path):
    stores = (ROOT / "benchmarks/data/everyday.jsonl").read_text("utf-8").splitlines()
    facts = [fact for store in stores[-3:] for fact in json.loads(store)["facts"]]  # in no fit
    facts = [fact for fact in facts if not any(word in fact for word in ("生日", "birthday", "血"))]
    records = [
        {"content": fact, "type": "long"} for fact in [*facts[-40:], "用户女儿的生日是5月12日"]
    ]
    memory.import_files(write_lines(tmp_path / "facts.jsonl", records))
    assert texts(memory.search("我女儿的生日是哪天"))[0] == "用户女儿的生日是5月12日"
    assert memory.search("我妈的生日是哪天") == memory.search("what is my blood type") == []


def test_the_last_turns_settle_who_is_meant(memory):
    (
        memory.add("苏婷喜欢手冲咖啡和爬山", "long"),
        memory.add("李娜喜欢看话剧，她最喜欢孟京辉", "long"),
    )
    memory.add("苏婷下个月过生日", role="user", session="now")
    memory.add("要给苏婷准备礼物吗？", role="assistant", session="now")
    block = matches(memory, "她喜欢什么来着？", "now")
    assert "手冲咖啡" in block and "李娜" not in block


@pytest.mark.usefixtures("count")
def test_core_is_the_last_to_go(memory):
    memory.import_files(SAMPLE)
    memory.add("用户对青霉素过敏", "core")
    for text in ("我的猫叫团子", "我的猫今天叫了一早上，不知道它在叫什么"):
        memory.add(text, role="user")
    block = memory.context("我的猫叫什么", 200)["text"]
    assert "青霉素" in block and "花生" in block
