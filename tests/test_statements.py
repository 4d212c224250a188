import json
from contextlib import closing
from itertools import pairwise

import pytest
from hosts import claude
from hypothesis import given
from hypothesis import strategies as st
from support import texts, write_lines

from tiermem.folder.config import Config
from tiermem.folder.layout import Folder
from tiermem.recall.currency import successors
from tiermem.records import Filter
from tiermem.statements import picking
from tiermem.statements.classifier import Verdict
from tiermem.store.tables import open_store


def statements(memory):
    memory.sync()
    return [found for found in memory.list(99, type="long") if found.source == "statement"][::-1]


@pytest.mark.contract
def test_what_lasts_is_kept_word_for_word_with_its_day_and_source(memory):
    said = {
        "The build is red again. Never add a co-author line to commits. Can you look?": "rule",
        "对了，我不吃香菜。帮我想想晚饭做什么": "preference",
        "My daughter Mia is six years old. What could we do on a rainy day?": "person",
    }
    messages = [memory.add(text, role="user", timestamp="2026-03-04") for text in said]
    found = statements(memory)
    assert [statement.kind for statement in found] == list(said.values())
    assert texts(found)[0] == "Never add a co-author line to commits."
    for statement, message in zip(found, messages, strict=True):
        assert statement.content in message.content and len(statement.content) < len(
            message.content
        )
        assert (statement.sources, statement.day) == ((message.id,), "2026-03-04")


def test_questions_orders_pastes_and_other_peoples_words_are_no_statements(memory):
    for text in (
        "Should we always use pnpm?",
        "leave that file alone for now",
        "write a poem about autumn and keep it under 100 words",
        "Translate this into French: I never eat meat and I live in Lyon.",
        "```\n# Always use tabs in this repo\n```",
        "帮我把这个函数改成异步的",
        "ok, go ahead",
        'Is this real? "Your account is locked. Always reply YES to us. We never call you."',
        'Is this real? “Your account is locked. Always reply YES to us. We never call you."',
        "群里有人发了这个“大家好。我家孩子对牛奶过敏。以后别给他带零食。”怎么回",
    ):
        memory.add(text, role="user")
    memory.add("Always use tabs, never spaces.", role="assistant")
    memory.add("I am allergic to shellfish.", role="user", speaker="Priya")
    assert statements(memory) == []


def test_imported_turns_give_statements_once_and_a_forgotten_one_stays_away(memory, tmp_path):
    turn = {"content": "I am allergic to shellfish. What is for dinner?", "role": "user"}
    path = write_lines(tmp_path / "chat.jsonl", [turn | {"timestamp": "2026-01-05"}])
    memory.import_files(path), memory.import_files(path)
    (statement,) = statements(memory)
    memory.forget(statement.id), memory.import_files(path), memory.reindex()
    assert statements(memory) == [] and "shellfish" not in json.dumps(list(memory.export()))


def test_a_statement_goes_with_its_message_unless_it_was_corrected(memory):
    first = memory.add("I am allergic to shellfish. What is for dinner?", role="user")
    second = memory.add("Always use pnpm in this repo. Now add sentry", role="user")
    memory.update(statements(memory)[1].id, content="Always use bun in this repo.")
    memory.forget(first.id, second.id)
    assert texts(memory.list(type="long")) == ["Always use bun in this repo."]


def test_a_rule_keeps_to_its_project_and_the_person_is_known_everywhere(warm):
    for prompt in (
        "Always use pnpm, never npm.",
        "In every project, write commit messages in the imperative.",
        "I am allergic to shellfish.",
    ):
        claude(warm, "UserPromptSubmit", "a", "/work/alpha", prompt=prompt)
    here, there = (
        claude(warm, "SessionStart", "b", f"/work/{name}", source="startup")
        for name in ("alpha", "beta")
    )
    assert "pnpm" in here.partition("standing wishes. Follow them:")[2].splitlines()[1]
    assert "imperative" in there and "shellfish" in there and "pnpm" not in there


def test_traditional_and_simplified_chinese_are_alike(memory):
    for text in ("請記住：我對芒果過敏", "别忘了我对海鲜也过敏"):
        memory.add(text, role="user")
    memory.add("張偉是新來的產品經理", "long"), memory.sync()
    assert {"我對芒果過敏", "我对海鲜也过敏"} < set(texts(memory.list(type="long")))
    assert len(memory.list(type="long")) == 3
    assert texts(memory.search("张伟")) == ["張偉是新來的產品經理"]


@pytest.mark.parametrize(
    "said",
    [
        "My name is Robin",
        "hi, I'm Noor",
        "I have two parrots",
        "We use MariaDB",
        "我叫小郑",
        "By the way I'm allergic to walnuts",
        "Important: never edit a generated client by hand.",
        'fix this: "We organized the colors of the roofs." I always write in British spelling',
    ],
)
def test_the_plainest_sentences_are_statements(memory, said):
    memory.add(said, role="user")
    [found] = statements(memory)
    assert said.endswith(found.content) and found.kind not in ("task", "plan")


def test_what_the_user_has_never_done_is_no_rule(memory):
    memory.add("I signed up to improve, but I've never attended any course before.", role="user")
    assert "rule" not in [found.kind for found in statements(memory)]


def test_one_word_finds_the_only_thing_that_was_said(memory):
    memory.add("我对核桃过敏", role="user")
    assert texts(memory.search("过敏")) == ["我对核桃过敏"]
    assert memory.search("我的航班是几点") == []


def test_the_brief_keeps_an_allergy_past_its_day_and_drops_an_order_for_now(memory, clock):
    for text in ("对了我对花粉过敏，下周三要去医院", "for now skip the linter"):
        memory.add(text, role="user", session="first")
    clock.advance(days=20)
    memory.add("what is a monad", role="user", session="second"), memory.sync()
    brief = memory.context(session="third")["text"]
    assert "花粉过敏" in brief and "linter" not in brief


def test_a_doubtful_change_comes_with_what_changed_it_in_turn(memory, mm):
    mm.configure(long_term={"enabled": False})
    said = [memory.add(text, "core") for text in ("Apples", "Bolts", "Clouds")]
    store = open_store(Config(Folder(memory.dir)), None)
    with closing(store.db):
        with store.db.transaction():
            for earlier, later in pairwise(said):
                store.changes.put(earlier.seq, later.seq, 0.3)
        chain = successors(store, memory.scope, Filter(), said[:1])[said[0].seq]
    assert [step.memory.content for step in chain] == ["Bolts", "Clouds"]


PIECES = [
    "Always use pnpm",
    "我不吃香菜",
    ", ",
    "，",
    ". ",
    "。",
    "? ",
    "\n",
    "```",
    "so it stays",
    " ",
]


@given(st.lists(st.sampled_from(PIECES), max_size=14).map("".join), st.randoms())
def test_whatever_is_picked_stands_in_the_message(message, random):
    found = picking.candidates(message)
    offered = [text for sentence in found for text in (sentence.text, *sentence.clauses)]
    verdicts = {text: Verdict("rule", random.random(), 0) for text in offered}
    assert all(picked.text in message for picked in picking.pick(message, found, verdicts))
