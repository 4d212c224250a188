import os
from contextlib import closing
from datetime import date

import numpy as np
import pytest
from endpoint import bag_of_words
from support import ROOT, SAMPLE, lines, texts, write_lines

from tiermem import MemoryManager
from tiermem.errors import WorkerError
from tiermem.index.exact import ExactIndex
from tiermem.recall.query import parse
from tiermem.recall.request import Search
from tiermem.records import Filter
from tiermem.worker.engine import Engine
from tiermem.worker.protocol import Caller


@pytest.fixture
def sample(memory, mm):
    mm.configure(long_term={"backend": "exact"})  # spares opening ChromaDB for each of many calls
    memory.import_files(SAMPLE)
    memory.sync()
    return memory


def test_recall_on_the_sample(sample):
    shares = []
    for asked in lines(ROOT / "examples/questions.jsonl"):
        refs = {hit.metadata.get("ref") for hit in sample.search(asked["question"], 5)}
        shares.append(len(refs & set(asked["evidence"])) / len(asked["evidence"]))
    assert np.mean(shares) >= 0.85


def test_off_topic_questions_return_nothing(sample):
    questions = (ROOT / "benchmarks/off-topic.txt").read_text("utf-8").splitlines()
    assert len([question for question in questions if sample.search(question)]) <= 2
    assert sample.search(lines(ROOT / "examples/questions.jsonl")[0]["question"])


@pytest.mark.contract
def test_characters_words_and_meaning_all_find_a_fact(sample):
    sample.add("用Python写爬虫", "long")
    for query in ("黑", "用户的偏好"):
        assert "用户喜欢黑色高定" in texts(sample.search(query))
    assert sample.search("黑色")[0].content == "用户喜欢黑色高定"
    assert sample.search("python")[0].content == "用Python写爬虫"


def test_stray_keywords_do_not_drown_an_answer_in_the_other_language(sample):
    for stray in ("The user logged in twice", "Rename the user table", "The branch name is wrong"):
        sample.add(stray), sample.add(stray + " again", "long")
    assert sample.search("what is the user's name")[0].content == "用户的名字是 Lei Zong"


def test_a_question_that_needs_two_memories_gets_both(sample):
    both = ["我舅舅名叫陈立冬。", "陈立冬的公司在苏州。"]
    for number, text in enumerate([*both, "王海的公司在南京。", "这家公司的食堂不错。"]):
        sample.add(text, session=f"s{number}")
    assert set(texts(sample.search("我舅舅的公司在哪", 2))) == set(both)


def test_what_is_said_beside_a_question_weighs_no_more_than_it():
    question, today = "Who is my dentist?", date(2026, 6, 10)
    assert parse(f"Lovely morning. {question}", today).weights["morn"] == 0.3
    rambling = "The roses are out, the corner shop sells yoghurt, and a stray cat followed me home."
    weights = parse(f"{rambling} {question}", today).weights
    assert weights.pop("dentist") == 1 and sum(weights.values()) == pytest.approx(1)


def test_a_stated_fact_outranks_chatter_about_it(memory):
    memory.add("I keep forgetting which port staging runs on")
    memory.add("Which port does staging run on, do you know?", role="assistant")
    memory.add("I think my staging port was changed, or maybe that was another port")
    memory.add("Staging runs on port 8443", "long")
    for query in ("which port does staging run on", "staging port"):
        assert memory.search(query)[0].type == "long"


def test_chat_text_is_never_syntax(mm):
    awkward = ["don't", "C++", 'a "b', "status: done", "x-ray AND y", "-_-", "--force", "--", "🎉"]
    awkward += ["<|endoftext|>", "NEAR(a* ^b)", "100%_\\"]
    for text in awkward:
        assert mm.long(text)["content"] == text
    assert mm("add", "-c", "--json", "--type", "long")["content"] == "--json"
    for text in awkward:
        assert mm.found(text)[0] == text
    assert mm("search", "--query", "--json")["results"][0]["content"] == "--json"


@pytest.mark.parametrize("among_others", [False, True])
def test_an_old_identifier_is_one_hit_and_nonsense_is_none(memory, among_others):
    if among_others:
        memory.import_files(SAMPLE)
    memory.add("ticket ZX-4471 belongs to Lei", "long", timestamp="2025-06-01")
    assert texts(memory.search("ZX-4471")) == ["ticket ZX-4471 belongs to Lei"]
    assert memory.search("sourdough hydration") == []


@pytest.mark.contract
def test_facts_are_stored_once_and_messages_each_time(memory):
    assert len({memory.add("User prefers  Vim", "long").id for _ in range(5)}) == 1
    for fact in ("Use C", "Use C++", "Use C#"):
        memory.add(fact, "long")
    memory.add("ok"), memory.add("ok")
    memory.consolidate()
    assert (len(memory.list(type="long")), len(memory.window())) == (4, 2)
    for language in ("C", "C++", "C#"):
        assert memory.search(language)[0].content == f"Use {language}"


def test_the_question_just_asked_is_not_its_own_result(memory, clock):
    memory.add("我对花生过敏", "long"), memory.add("我对什么过敏")
    assert texts(memory.search("我对什么过敏")) == ["我对花生过敏"]
    clock.advance(days=3)
    assert texts(memory.search("我对什么过敏")) == ["我对花生过敏", "我对什么过敏"]


@pytest.mark.contract
def test_repeats_are_one_event_a_day(memory):
    beats = [{"content": "backup finished", "timestamp": "2026-05-01T10:00"}] * 150
    others = [
        {"content": "backup finished", "timestamp": "2026-05-02T10:00"},
        {"content": "the backup disk is nearly full", "timestamp": "2026-05-01T09:00"},
    ]
    memory.import_files(write_lines("log.jsonl", others + beats))
    found = memory.search("how is the backup going", 10)
    assert sorted(hit.day for hit in found) == ["2026-05-01", "2026-05-01", "2026-05-02"]


@pytest.mark.contract
def test_time_in_a_query(memory):
    meals = {
        "2026-06-09": "ramen",
        "2026-06-03": "tacos",
        "2026-05-02": "curry",
        "2023-05-20": "pie",
    }
    for day, meal in meals.items():
        memory.add(f"I had {meal} for dinner", timestamp=f"{day}T19:00", session=day)
    for query, meal in {
        "what did I have for dinner last week": "tacos",
        "dinner in May 2023": "pie",
        "我昨天晚饭吃了什么": "ramen",
        "上个月的晚饭": "curry",
        "5月2日晚饭吃了什么": "curry",
    }.items():
        assert meal in memory.search(query)[0].content, query
    for query in ("what did we talk about yesterday?", "昨天聊了什么"):
        assert texts(memory.search(query)) == ["I had ramen for dinner"]
    assert memory.search("why did the volcano erupt yesterday") == []


@pytest.mark.contract
def test_filters(memory):
    memory.add("kettle one", "long", tags="home,urgent", timestamp="2026-01-05T23:00")
    memory.add(
        "kettle two", "short", session="s", tags=["homework"], timestamp="2026-06-09", kind="lesson"
    )
    for wanted, word in [
        ({"type": "long"}, "one"),
        ({"tags": ["home"]}, "one"),
        ({"session": "s"}, "two"),
        ({"until": "2026-01-05"}, "one"),
        ({"since": "yesterday"}, "two"),
        ({"kind": "Lesson"}, "two"),
        ({"min_importance": 0.5}, "one"),
    ]:
        assert texts(memory.search("kettle", **wanted)) == texts(memory.list(**wanted))
        assert texts(memory.list(**wanted)) == [f"kettle {word}"]


@pytest.mark.contract
def test_a_long_text_is_found_by_the_meaning_of_its_end(memory):
    stored = memory.add(
        "The meeting went on about budgets. " * 120 + "Our dog had puppies.", "long"
    )
    memory.add("The meeting went on about budgets.", "long")
    (hit,) = memory.search("狗生了小狗", 1, min_relevance=0)
    assert hit.id == stored.id and "puppies" in hit.excerpt


def test_vectors_of_two_models_never_mix(memory, mm, endpoint, notices):
    memory.add("The kettle is broken", "long"), memory.add("The train leaves at nine", "long")
    assert memory.search("水壶坏了")[0].content == "The kettle is broken"

    def synonyms(text, model):
        return bag_of_words(text.replace("boiler", "kettle"), model + salt, size=384)

    endpoint.embed = synonyms
    for model, salt in [("a", ""), ("b", ""), ("b", "another model, same name")]:  # noqa: B007
        mm.configure(embedding={"base_url": endpoint.url, "model": model})
        endpoint.requests.clear()
        assert texts(memory.search("boiler")) == ["The kettle is broken"]
        assert any("The train leaves at nine" in r["input"] for r in endpoint.requests)

    endpoint.embed = lambda *_: 503
    assert texts(memory.search("kettle")) == ["The kettle is broken"]
    assert "keywords only" in notices[-1] and "503" in memory.status()["last_error"]
    mm.configure(embedding={"base_url": None, "model": "no/such-model"})
    assert texts(memory.search("train")) == ["The train leaves at nine"]
    assert "no/such-model" in notices[-1]
    mm.configure(embedding={"model": None})
    assert memory.search("水壶坏了")[0].content == "The kettle is broken"
    assert memory.status()["last_error"] is None


@pytest.mark.contract
def test_one_text_that_the_embedder_rejects_does_not_block_the_rest(memory, mm, endpoint):
    endpoint.embed = lambda text, model: 400 if "forbidden" in text else bag_of_words(text, model)
    mm.configure(embedding={"base_url": endpoint.url, "model": "bag"})
    memory.add("forbidden words", "long"), memory.add("harmless words", "long")
    with pytest.raises(WorkerError, match=r"1 memor.* no vectors yet.*400"):
        memory.sync()
    assert memory.search("forbidden")[0].content == "forbidden words"


def test_chromadb_itself_answers_a_search(memory, mm, clock, notices, monkeypatch):
    from chromadb.api.models.Collection import Collection

    memory.add("The kettle is broken", "long"), memory.add("The train leaves at nine", "long")
    query, exact, answers, compared = Collection.query, ExactIndex.cosines, [], []

    def ask_chromadb(*args, **options):
        answers.append(query(*args, **options))
        return answers[-1]

    def compare_exactly(*args):
        cosines, keys = exact(*args)
        compared.extend(keys)
        return cosines, keys

    caller = Caller(memory.scope, clock(), True, None, dict(os.environ), notices.append)
    request = Search("水壶坏了", Filter(), 3, 0.7)
    with closing(Engine(memory.dir, caller, clock, MemoryManager, resident=True)) as worker:
        worker.ask(caller, "sync")
        monkeypatch.setattr(Collection, "query", ask_chromadb)
        monkeypatch.setattr(ExactIndex, "cosines", compare_exactly)
        assert texts(worker.ask(caller, "search", request, False)[0]) == ["The kettle is broken"]
        assert (answers[-1]["ids"][0], compared) == (["1:0", "2:0"], [])

        monkeypatch.setattr(Collection, "query", lambda *_, **__: 1 / 0)
        assert texts(worker.ask(caller, "search", request, False)[0]) == ["The kettle is broken"]
        assert "did without the vector index" in notices[-1]


def test_a_new_store_of_messages_has_no_answer_to_a_question_on_another_subject(memory):
    memory.add("How do I reverse a list in Python?", role="user")
    memory.add(
        "Use my_list.reverse() in place, or reversed(my_list) for an iterator.", role="assistant"
    )
    assert memory.search("what database do we use") == []
    assert len(memory.search("how do I turn a list around")) >= 1
