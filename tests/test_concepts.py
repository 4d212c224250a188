import pytest
from support import SAMPLE, files_holding

from tiermem.errors import NotFoundError
from tiermem.graph.extraction import extract


def names(concepts):
    return [concept["name"] for concept in concepts]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (
            "Priya moved ZX-4471 to PostgreSQL in New York.",
            {"Priya", "ZX-4471", "PostgreSQL", "New York"},
        ),
        ("Wow, thanks! I loved the pottery classes a lot.", {"pottery class"}),
        ("我表弟叫周子航，上个月从成都搬过来，这个事情感觉不错。", {"表弟", "周子航", "成都"}),
        (
            "金融科技精英论坛的地点是北京，我们用Python和C++。",
            {"金融科技精英论坛", "北京", "Python", "C++"},
        ),
        ("José flew from Malmö to see Zoë on Tues.", {"José", "Malmö", "Zoë"}),
        ("差了点儿，还是广东深圳好，深圳大学也在。", {"广东", "深圳", "广东深圳", "深圳大学"}),
        ("ok thanks, see you tomorrow. 好的，谢谢", set()),
    ],
)
def test_what_is_a_concept(text, expected):
    assert {mention.name for mention in extract(text)} == expected


@pytest.mark.contract
def test_a_message_counts_for_its_speaker_and_not_for_whom_it_greets(memory):
    for speaker, text in [
        ("Melanie", "Hey Caroline! I joined a pottery class."),
        ("Caroline", "Wow, Mel! I rang the adoption agency."),
        ("Melanie", "Good luck, Caroline. Oliver says Caroline will be fine."),
    ]:
        memory.add(text, speaker=speaker, session="s")
    around = names(memory.concepts.show("Caroline")["concepts"])
    assert "adoption agency" in around and "pottery class" not in around
    assert len(memory.concepts.memories("Caroline")) == 2
    assert "Mel" not in names(memory.concepts.top())


@pytest.mark.contract
def test_a_frequent_concept_has_its_true_count_and_all_its_memories(memory):
    with memory.transaction():
        for number in range(350):
            memory.add(f"ok {number}", "archive", entities=["Hub", "Ada" if number < 5 else "Bo"])
    assert memory.concepts.show("Hub")["concept"]["count"] == 350
    assert memory.concepts.memories("Hub", 20, 349)[0]["content"] == "ok 0"
    assert memory.concepts.path("Hub", "Ada")["path"] == ["Hub", "Ada"]
    assert names(memory.concepts.top(containing="D")) == ["Ada"]


@pytest.mark.contract
def test_spellings_are_one_concept(memory):
    memory.add("We use PostgreSQL"), memory.add("nothing here", entities="ＰｏｓｔｇｒｅＳＱＬ")
    memory.add("nor here", entities=["postgresql"]), memory.add("I like PostgreSQL")
    (concept,) = memory.concepts.top()
    assert (concept["name"], concept["count"]) == ("PostgreSQL", 4)
    assert memory.concepts.show("POSTGRESQL")["concept"] == concept


@pytest.mark.contract
def test_a_concept_that_is_everywhere_makes_weak_links(memory):
    for other in ("Ada", "Ada", "Bo", "Cy", "Di", "Ed"):
        memory.add("ok", entities=["Hub", other, *(["Oslo"] if other == "Ada" else [])])
    weights = {link["target"]: link["weight"] for link in memory.concepts.show("Ada")["links"]}
    assert 1 > weights["Oslo"] > weights["Hub"] > 0
    assert len(memory.concepts.show("Ada", depth=2)["concepts"]) > 3


@pytest.mark.contract
def test_a_path_comes_with_the_memories_behind_it(mm):
    mm("import", SAMPLE)
    found = mm("concepts", "path", "表弟", "云杉科技")
    assert found["path"] == ["表弟", "周子航", "云杉科技"]
    assert [step["memories"][0]["metadata"]["ref"] for step in found["steps"]] == [
        "cousin",
        "yunshan",
    ]
    assert mm("concepts", "path", "表弟", "vim")["path"] == []
    mm("concepts", "link", "Vim", "云杉科技", "--relation", "part-of", "--weight", "0.4")
    assert "Vim -part-of 0.40-> 云杉科技" in mm.run("concepts", "path", "表弟", "vim").stdout
    assert "Similar: 云杉科技" in mm.fails("concepts", "show", "云杉")
    counts = mm("status")["concepts"]
    assert (
        counts["count"]
        > counts["orphans"]
        == len(mm("concepts", "orphans", "--limit", "999")["concepts"])
    )


@pytest.mark.contract
def test_orphans_are_concepts_with_no_association(memory):
    memory.add("ok", entities="Ada"), memory.add("ok", entities="Bo,Cy")
    assert names(memory.concepts.orphans()) == ["Ada"]
    memory.concepts.link("ada", "Rain", "causes")
    assert memory.status()["concepts"] == {"count": 4, "orphans": 0}
    memory.concepts.link("Rain", "Ada", "causes", remove=True)
    assert memory.status()["concepts"] == {"count": 3, "orphans": 1}


@pytest.mark.contract
def test_activation_rises_on_recall_spreads_and_fades(memory, clock):
    memory.add("it leaks", "long", entities="Kettle,Ada"), memory.add("ok", entities="Ada,Oslo")

    def levels():
        return {concept["name"]: concept["activation"] for concept in memory.concepts.top()}

    assert set(levels().values()) == {0}
    memory.recall("leaks", 1)
    assert levels()["Kettle"] == 0.6 > levels()["Oslo"] > 0
    clock.advance(days=3)
    assert 0 < levels()["Kettle"] < 0.05


@pytest.mark.contract
def test_the_graph_shows_nothing_hidden_or_forgotten(open_memory, mm):
    owner, other = open_memory(agent="owner"), open_memory(agent="other")
    owner.add("ok", "long", entities="Ada,Oslo", privacy="public")
    secret = owner.add("Ada met CANARY7f3a", "long")
    owner.concepts.link("CANARY7f3a", "Oslo", "causes")
    assert owner.concepts.path("canary7f3a", "Ada")["path"] == ["CANARY7f3a", "Ada"]
    seen = [other.concepts.top(), other.concepts.show("Ada", 3), other.status()["concepts"]]
    assert "CANARY" not in str(seen) and seen[1]["concept"]["count"] == 1
    with pytest.raises(NotFoundError, match="lists some"):
        other.concepts.show("CANARY")
    assert open_memory(agent="owner", user="bob").concepts.top() == []
    owner.forget(secret.id), owner.sync()
    assert sorted(names(owner.concepts.top())) == ["Ada", "Oslo"]
    assert files_holding(mm.dir, "CANARY7f3a") == []
