import json
import os
import re
import signal

import pytest
from support import eventually, files_holding, texts, without_statements

MOVES = {"我住在北京": "用户住在北京", "我搬到上海了": "用户搬到了上海"}


def model(facts, action="supersede"):
    """Proposes each fact whose quote is in the prompt, and lets it replace the first stored one."""

    def reply(prompt):
        if "<stored>" in prompt:
            return json.dumps({"action": action, "number": 1})
        found = [{"fact": fact, "quote": words} for words, fact in facts.items() if words in prompt]
        return f"Here you are:\n```json\n{json.dumps({'facts': found})}\n```"

    return reply


def distil(memory, *messages):
    for message in messages:
        memory.add(message)
    memory.summary(), memory.sync()
    return without_statements(memory.list(type="long"))


@pytest.mark.contract
def test_a_move_leaves_one_current_fact_with_its_history(mm, llm):
    llm.distil = model(MOVES | {"北京": "用户养了三只猫"})
    said = []
    for text in MOVES:
        said.append(mm.short(text)["id"])
        mm("summary"), mm("sync")
    (fact,) = mm("list", "--type", "long")["results"]
    assert (fact["content"], fact["sources"]) == ("用户搬到了上海", said[1:])
    assert [v["content"] for v in mm("history", fact["id"])["versions"]] == list(MOVES.values())
    mm("forget", said[1]), mm("sync")
    assert [m["content"] for m in mm("list", "--type", "long")["results"]] == ["用户住在北京"]
    assert files_holding(mm.dir, "上海") == []


@pytest.mark.contract
def test_two_facts_of_one_stretch_are_placed_in_order(memory, llm):
    llm.distil = model(dict(reversed(MOVES.items())))
    assert texts(distil(memory, *MOVES)) == ["用户搬到了上海"]


@pytest.mark.parametrize("tier", ["long", "core"])
def test_what_a_user_stated_is_never_superseded(memory, llm, tier):
    llm.distil = model(MOVES)
    stated = memory.add("用户住在北京", tier)
    assert "用户搬到了上海" in texts(distil(memory, "我搬到上海了"))
    assert memory.get(stated.id).state == "active"


@pytest.mark.parametrize(
    ("said", "fact", "words"),
    [
        ("I live in Leeds", "The user lives in Leeds", "I reside in Leeds"),
        ("I live in Leeds", "The user lives in Leeds", ""),
        ("I live in Leeds", "The user owns three boats", "I live in Leeds"),
        ("I live in Leeds with a cat", "The user lives in Paris with a cat", "I live in Leeds"),
        ("I have 2 cats at home", "The user has 3 cats at home", "I have 2 cats"),
        ("I don't eat meat", "The user eats meat", "eat meat"),
        ("Do I live in Leeds?", "The user lives in Leeds", "I live in Leeds"),
        ("我住在北京", "The user lives in 北京 and Beijing", "我住在北京"),
        ("What next?", "The user is a night owl", "You are a night owl"),
    ],
)
def test_an_unsupported_fact_is_dropped(memory, llm, said, fact, words):
    llm.distil = lambda _: json.dumps({"facts": [{"fact": fact, "quote": words}]})
    memory.add("You are a night owl", role="assistant")
    assert distil(memory, said) == []


@pytest.mark.parametrize(
    "reply",
    [
        "Sure! The facts are",
        '{"facts": [1, null, {"fact": 2}]}',
        '{"facts": "',
    ],
)
def test_an_unusable_reply_stores_nothing_and_jams_nothing(memory, llm, reply):
    llm.distil = lambda _: reply
    assert distil(memory, "I live in Leeds") == []
    assert memory.status()["pending"] == 0


def test_yesterday_becomes_a_date(memory, llm):
    facts = {
        "I adopted a dog yesterday": "The user adopted a dog yesterday",
        "我昨天买了钢琴": "用户昨天买了钢琴",
    }
    llm.distil = model(facts, "add")
    distil(memory, *facts)
    assert set(texts(memory.list(type="long"))) == {  # in the place of their statements
        "The user adopted a dog on 2026-06-09",
        "用户2026-06-09买了钢琴",
    }


def test_a_forgotten_fact_is_not_distilled_again_when_its_summary_is_redone(memory, llm):
    llm.distil = model(MOVES)
    (fact,) = distil(memory, "我住在北京。天气不错。", "好的")
    memory.forget(fact.id, memory.window()[1].id), memory.sync()
    assert [m.type for m in memory.list()] == ["medium", "short"]


KILLER = """
import os, signal
from tiermem.pipeline.nodes import distilling
from tiermem.pipeline.nodes import executor
from tiermem.pipeline.nodes import routers
from tiermem.pipeline.nodes import storing

def dying(base):
    def die_once(node):
        if not os.path.exists(mark := f"{node.memory.dir}/died-{node.id}"):
            open(mark, "w").close()
            os.kill(os.getpid(), signal.SIGKILL)

    class Dying(base):
        async def execute(self):  # dies inside the commit, after its writes
            return [*await super().execute(), lambda _: die_once(self)]
    return Dying

planner, expander = dying(distilling.Planner), dying(distilling.Expander)
fanout, switch = dying(routers.Fanout), dying(routers.Switch)
executor, memory = dying(executor.Executor), dying(storing.MemoryNode)
"""


@pytest.mark.slow
def test_a_kill_at_each_stage_neither_loses_nor_doubles(mm, llm):
    stages = ("planner", "fanout", "expander", "switch", "executor", "memory")
    (mm.dir / "nodes").mkdir()
    (mm.dir / "nodes/killer.py").write_text(KILLER)
    (mm.dir / "topology.yaml").write_text(json.dumps({"types": {s: f"killer:{s}" for s in stages}}))
    llm.distil = lambda prompt: llm.once_released(prompt) and model(MOVES)(prompt)
    for text in MOVES:
        mm.short(text)
    mm.run("summary", code=None)
    eventually(lambda: len(llm.requests) > len(llm.prompts))
    os.kill(mm.worker(), signal.SIGKILL)  # while the planner waits for the model
    llm.released.set()

    eventually(lambda: mm.run("sync", code=None).returncode == 0, 100)
    stored = [json.loads(line) for line in mm.run("export").stdout.splitlines()]
    facts = [m for m in stored if m["type"] == "long" and m["source"] != "statement"]
    assert [(m["content"], m["state"]) for m in facts] == [
        ("用户住在北京", "superseded"),
        ("用户搬到了上海", "active"),
    ]
    assert sum(m["kind"] == "summary" for m in stored) == 1
    assert len(list(mm.dir.glob("died-*"))) == len(stages)


@pytest.mark.parametrize(
    ("message", "fact"),
    [
        ("Please remember that I am left-handed.", "I am left-handed."),
        ("Thanks. Remember:\nthe demo is tomorrow", "the demo is tomorrow (said on 2026-06-10)"),
        ("Remember that my song is Yesterday", "my song is Yesterday"),
        ("I am allergic to latex, remember that", "I am allergic to latex"),
        ("Remember that bug we fixed. It is back.", None),
        ("记住这一点很重要", None),
        ("帮我记住，我对花生过敏", "我对花生过敏"),
        ("记住我的车位是B12。", "我的车位是B12。"),
        ("Do you remember that I am left-handed?", None),
        ("Remember that time we got lost", None),
        ("我记住了", None),
        ("记住了吗", None),
    ],
)
def test_a_request_to_remember_needs_no_llm(memory, message, fact):
    said = memory.add(message)
    memory.add(message, role="assistant"), memory.sync()
    assert [(m.content, m.sources) for m in memory.list(type="long")] == [
        (fact, (said.id,))
    ] * bool(fact)


def test_a_corrected_request_leaves_one_fact_and_no_stale_line_in_context(memory):
    said = memory.add("Remember that my gate code is 7788", session="old")
    memory.sync()
    memory.update(said.id, content="Remember that my gate code is 7799"), memory.sync()
    (fact,) = memory.list(type="long")
    assert fact.content == "my gate code is 7799"
    assert memory.context("gate code", matches_only=True)["ids"] == [fact.id]
    corrected = memory.add("my gate code is 1111", supersedes=fact.id)
    assert memory.context("gate code", matches_only=True)["ids"] == [corrected.id]
    assert corrected.id in memory.context()["ids"]


def test_a_rule_is_learned_from_repeated_success_and_can_be_deleted(memory, mm, llm):
    (mm.dir / "topology.yaml").write_text("nodes: [{id: reflex_learner, enabled: true}]")
    facts = {
        f"My favourite thing is {x}": f"The user's favourite thing is {x}"
        for x in ("tea", "jazz", "chess")
    }
    llm.distil = lambda p: '{"always": true}' if "<examples>" in p else model(facts, "add")(p)
    distil(memory, *facts)
    (rule,) = memory.nodes.rules()
    asked = len(llm.requests)
    memory.add("My favourite thing is rain"), memory.sync()
    assert (memory.list(type="long")[0].content, len(llm.requests)) == (
        "My favourite thing is rain",
        asked,
    )
    assert mm("nodes", "rules", "--delete", rule["id"]) == {"rules": []}
    memory.add("My favourite thing is snow"), memory.sync()
    assert not any("snow" in fact.content for fact in without_statements(memory.list(type="long")))


def test_goals_are_proposed_in_a_quiet_spell_and_shown_in_context(memory, mm, llm, clock):
    nodes = [{"id": name, "enabled": True} for name in ("goal_generator", "example")]
    (mm.dir / "topology.yaml").write_text(json.dumps({"nodes": nodes}))
    llm.reply = lambda prompt: (
        "Passports" if "title" in prompt else "The passport is not renewed yet."
    )
    items = [
        {"kind": "goal", "text": "Ask about the passport", "quote": q}
        for q in ("not renewed", "made up")
    ]
    llm.distil = lambda _: json.dumps({"items": items})
    message = memory.add("I still have to renew my passport")
    distil(memory)
    assert (memory.list(kind="goal"), texts(memory.list(kind="title"))) == ([], ["Passports"])
    for _ in range(2):
        clock.advance(days=0.2), memory.sync()
    assert len(re.findall('goal] "Ask about the passport', memory.context()["text"])) == 1
    memory.forget(message.id)
    assert memory.list() == []


def test_with_the_long_tier_disabled_nothing_is_distilled_and_nothing_jams(memory, mm, llm):
    mm.configure(long_term={"enabled": False})
    assert distil(memory, "Remember that I live in Leeds") == []
    assert (memory.status()["pending"], len(llm.requests)) == (0, 1)


def test_a_fact_with_the_wrong_quote_gets_its_own_sentence_and_an_order_is_none(memory, llm):
    said = ("I am using Polars for everything here", "Add a chart to the report")
    llm.distil = model(
        {
            said[1]: "The user is using Polars for everything",
            "Add a chart": "The user wants to add a chart",
        }
    )
    (fact,) = distil(memory, *said)
    assert fact.metadata["quote"] == said[0]
    llm.distil = model({"Fix the login page": "Fix the login page", "looks good": "looks good"})
    assert texts(distil(memory, "Fix the login page", "looks good")) == [fact.content]


def test_a_fact_that_says_a_part_of_a_rule_does_not_replace_it(memory, llm):
    rule = "Always use pnpm for installs, and keep the lock file sorted in every commit."
    llm.distil = model({rule: "The user always uses pnpm"})
    memory.add(rule), memory.sync()
    assert texts(distil(memory)) == ["The user always uses pnpm"] and rule in texts(
        memory.profile()
    )
