"""What the model is shown at a start and on a prompt."""

import json
import subprocess
import sys

import pytest
from hosts import claude, openclaw
from support import ROOT, SAMPLE, texts, write_lines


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


def test_a_brief_that_ran_out_of_time_comes_with_the_next_prompt(mm, endpoint):
    mm.configure(hooks={"deadline": 3}, embedding={"base_url": endpoint.url, "model": "slow"})
    endpoint.embed = lambda *_: endpoint.released.wait(60) and 503
    mm("add", "Always use pnpm, never npm.", "--type", "core")
    assert claude(mm, "SessionStart", source="startup") == ""
    endpoint.released.set()
    mm.configure(hooks={"deadline": 60})
    assert "pnpm" in claude(mm, "UserPromptSubmit", prompt="go ahead")
    assert claude(mm, "UserPromptSubmit", prompt="continue") == ""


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


def test_the_brief_keeps_to_800_tokens_in_a_large_store(memory, tmp_path, count):
    kinds = ("rule", "preference", "person", "decision", "task")
    facts = [
        {"content": f"Item {n} 第{n}条 of the list holds", "type": "long", "kind": kinds[n % 5]}
        for n in range(150)
    ]
    memory.import_files([write_lines(tmp_path / "facts.jsonl", facts), SAMPLE]), memory.sync()
    assert 600 < count(memory.context(budget=5000)["text"]) <= 800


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
    brief = memory.context(session="new")["text"]
    assert new in brief or old not in brief


def test_a_result_that_may_be_outdated_carries_what_came_later(memory, mm):
    memory.add("The staging server runs on port 8443", "long", timestamp="2025-03-01")
    memory.add("The staging server has moved to port 9000", "long", timestamp="2025-12-01")
    (found,) = memory.search("staging port 8443", top_k=1)
    assert "8443" in found.content and "9000" in found.later[0].content
    assert "may have changed" in mm.run("search", "staging port 8443", "--top-k", "1").stdout
    assert not any(hit.later for hit in memory.search("staging port 8443", min_relevance=0))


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
    memory.add("My driving test is next Friday", role="user", timestamp="2026-06-09")
    memory.add("Rebuilt the garden shed", "long", timestamp="2026-01-20")
    memory.add("这两天在整理旧照片", "long", timestamp="2026-06-08")
    memory.add("Spent the afternoon on the tax forms", "long", timestamp="2026-06-09")
    memory.add("My workout was a slow 5k run", "long", timestamp="2026-06-09T07:00")
    ahead = texts(memory.search("下周有什么安排", 5))
    assert "苏婷2026年6月20日在杭州结婚" in ahead and "My driving test is next Friday" in ahead
    assert "Rebuilt the garden shed" in texts(memory.search("what did I do last quarter", 30))
    assert "这两天在整理旧照片" in texts(memory.search("最近做了什么", 9))
    assert "5k run" in memory.search("how was my workout yesterday")[0].content
    assert "for 2026-06-19" in (brief := memory.context(session="new")["text"])
    assert "苏婷" in brief.partition("Coming up:")[2].splitlines()[1]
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
    stores = (ROOT / "benchmarks/data/tricky.jsonl").read_text("utf-8").splitlines()
    facts = [
        fact for store in (stores[0], stores[3], stores[4]) for fact in json.loads(store)["facts"]
    ]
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


@pytest.mark.slow
def test_a_replayed_week_meets_its_needs_and_keeps_quiet(tmp_path, count):
    events = (ROOT / "benchmarks/data/sessions/platform.jsonl").read_text("utf-8").splitlines()
    (tmp_path / "sessions").mkdir()
    (tmp_path / "sessions/week.jsonl").write_text("\n".join(events[:44]), "utf-8")
    command = [sys.executable, ROOT / "benchmarks/sessions.py", tmp_path / "sessions"]
    command += ["--deadline", "60"]
    table = subprocess.check_output(command, text=True).strip().splitlines()
    figures = dict(
        zip(*(row.strip("| ").split(" | ") for row in (table[0], table[-1])), strict=True)
    )
    assert float(figures["needs"]) >= 80 and float(figures["quiet"]) >= 85
    assert float(figures["not misled"]) >= 90 and int(figures["tokens a turn"]) <= 170
