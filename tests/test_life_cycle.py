import math

import pytest
from support import files_holding, texts, write_lines

from tiermem.errors import InputError, NotFoundError


@pytest.mark.parametrize(
    ("importance", "tier", "days"),
    [
        (0, "short", 7),
        (0.5, "short", 30),
        (0.7, "medium", 30),
        (0.75, "long", 30),
        (0.8, "long", 365),
    ],
)
def test_importance_picks_the_tier_and_the_curve(memory, clock, importance, tier, days):
    stored = memory.add("something", importance=importance)
    clock.advance(days=days)
    assert (stored.type, memory.get(stored.id).retention) == (tier, round(1 / math.e, 4))
    assert memory.status()["tiers"][tier]["mean_retention"] == round(1 / math.e, 3)


@pytest.mark.contract
def test_core_never_fades(memory, clock):
    stored = memory.add("Always answer briefly", importance=1)
    clock.advance(days=9999)
    assert (stored.type, memory.get(stored.id).retention, memory.prune(1)) == ("core", 1, [])
    with pytest.raises(InputError, match="never pruned"):
        memory.prune(type="core")


@pytest.mark.contract
def test_ten_recalls_in_a_minute_are_worth_about_one(memory, clock):
    once, often, early = (memory.add(t, "medium") for t in ("kettle", "火车", "passport"))
    clock.advance(days=3)
    memory.recall("passport", 1)
    clock.advance(days=27)
    memory.recall("kettle", 1)
    for _ in range(10):
        memory.recall("火车", 1), clock.advance(seconds=6)
    once, often, early = (memory.get(m.id) for m in (once, often, early))
    assert (once.access_count, often.access_count, often.retention) == (1, 10, 1)
    assert 30 < early.stability < once.stability == pytest.approx(often.stability, rel=0.01)


def test_context_counts_its_matches_and_search_counts_nothing(memory, clock):
    fact, rule = memory.add("The kettle is broken", "long"), memory.add("回答要简短", "core")
    clock.advance(days=100)
    faded = memory.search("kettle")[0].retention
    assert (memory.get(fact.id).retention, memory.get(fact.id).access_count) == (faded, 0)
    assert memory.context("kettle")["ids"] == [rule.id, fact.id]
    assert (memory.get(fact.id).retention, memory.get(rule.id).access_count) == (1, 0)


def test_retention_breaks_a_tie_and_hides_nothing(memory):
    for day in ("2026-06-09", "2001-01-01"):
        memory.add("I watered the ferns", session=day, timestamp=day)
    assert [hit.day for hit in memory.search("ferns")] == ["2026-06-09", "2001-01-01"]
    assert memory.search("ferns", mode="episodic")[0].day == "2001-01-01"


@pytest.mark.contract
def test_review_lists_what_is_important_and_fading(memory, clock):
    memory.add("fading", "long"), memory.add("trivial", "medium")
    clock.advance(days=300)
    memory.add("fresh", "long")
    assert texts(memory.review()) == ["fading"]
    memory.recall("fading")
    assert memory.review() == []


@pytest.mark.contract
def test_consolidate_reports_its_moves_and_then_has_none(memory, mm):
    mm.configure(medium_term={"capacity": 2}, long_term={"capacity": 3})
    memory.add("matters", "medium", importance=0.9), memory.add("the wifi code is tulip", "medium")
    first = memory.add("User prefers Vim", "long", tags="a")
    memory.update(memory.add("to be reworded", "long", tags="b").id, content="User prefers Vim.")
    memory.add("weak fact", "long", timestamp="2020-01-01")
    for number, day in enumerate(("2026-01-01", "2026-06-01", "2026-06-02")):
        memory.add(f"note {number}", "medium", timestamp=day)
    for _ in range(3):
        memory.recall("wifi code", 1)
    planned, before = memory.consolidate(dry_run=True), list(memory.export())
    report = memory.consolidate()
    assert planned == report and before != list(memory.export())
    assert {move: sorted(m["content"] for m in moved) for move, moved in report.items()} == {
        "promoted": ["matters", "the wifi code is tulip"],
        "merged": ["User prefers Vim."],
        "archived": ["note 0", "weak fact"],
    }
    assert {m["reason"] for m in report["promoted"]} == {"importance 0.9", "recalled 3 times"}
    assert (memory.get(first.id).tags, len(memory.history(first.id))) == (("a", "b"), 3)
    after = list(memory.export())
    assert not any(memory.consolidate().values()) and list(memory.export()) == after
    assert memory.search("weak fact")[0].type == "archive"


@pytest.mark.contract
def test_prune_restore_and_purge(memory, mm, clock):
    faded = memory.add("CANARY7f3a is faded", "medium", tags="t", emotions={"arousal": 0.5})
    memory.add("the wifi code is tulip", "medium"), memory.add("chatter", "archive")
    clock.advance(days=100)
    memory.search("wifi code")
    before = memory.get(faded.id).to_json()
    assert texts(memory.prune(dry_run=True)) == texts(memory.prune()) == [faded.content]
    assert (memory.search("CANARY7f3a"), memory.status()["trash"]) == ([], 1)
    assert memory.restore(faded.id)[0].to_json() == before
    assert memory.prune() == []
    clock.advance(days=31)
    assert texts(memory.prune(type="archive")) == ["chatter"]
    memory.prune()
    assert len(memory.purge()) == 3
    memory.sync()
    assert files_holding(mm.dir, "CANARY7f3a") == []


@pytest.mark.contract
def test_corrections_keep_their_history(memory, clock):
    brother, ids = memory.add("我哥哥住在北京", "long"), [None]
    for city in ("北京", "上海", "北京"):
        ids.append(memory.add(f"我住在{city}", "long", supersedes=ids[-1]).id)
        clock.advance(days=10)
    assert texts(memory.search("我住在哪里")) == ["我住在北京"]
    assert [m.id for m in memory.history(ids[1])] == ids[1:]
    assert memory.search("我住在哪里", as_of="2026-06-25")[0].content == "我住在上海"
    assert memory.search("我住在哪里", as_of="2026-06-01") == []
    with pytest.raises(InputError, match="current version"):
        memory.add("我住在广州", supersedes=ids[1])
    memory.forget(ids[-1])
    assert [m["id"] for m in memory.export()] == [brother.id]
    with pytest.raises(NotFoundError):
        memory.history(ids[1])


def test_a_correction_keeps_the_tier_and_audience(memory):
    old = memory.add("Answer in French", "core", tags="style", privacy="public")
    new = memory.add("Answer in German", supersedes=old.id)
    assert (new.type, new.tags, new.privacy) == ("core", ("style",), "public")


@pytest.mark.parametrize(
    ("older", "newer", "query", "newer_wins"),
    [
        ("Staging runs on port 8443", "Staging now runs on port 9443", "staging port", True),
        (
            "Staging runs on port 8443",
            "Staging runs on port 9443",
            "which port is staging on?",
            True,
        ),
        ("The user lives in Leeds", "The user moved to York", "where does the user live?", True),
        ("会议室分机是1234", "会议室分机改成了9876", "会议室分机是多少", True),
        ("Staging runs on port 8443", "Production now runs on port 443", "staging port", False),
        ("Staging runs on port 8443", "Staging now runs on port 9443", "8443", False),
        ("The user likes green tea", "The user likes Vim", "what does the user drink?", False),
        (
            "The user lives in Leeds",
            "The user switched to Emacs",
            "where does the user live?",
            False,
        ),
    ],
)
def test_the_newer_of_two_facts_on_one_subject_ranks_first(memory, older, newer, query, newer_wins):
    memory.add(older, "long"), memory.add(newer, "long")
    assert memory.search(query)[0].content == (newer if newer_wins else older)


@pytest.mark.contract
def test_update_keeps_the_id_and_forget_takes_every_text(memory, mm):
    stored = memory.add("the code is CANARY1111")
    memory.summary()
    changed = memory.update(stored.id[:6], content="the code is CANARY2222", type="core", tags="k")
    assert (changed.id, changed.type, changed.importance) == (stored.id, "core", 1)
    assert memory.search("CANARY2222")[0].id == stored.id and memory.window() == []
    assert memory.update(stored.id, type="medium").importance == 0.6
    memory.forget(stored.id), memory.sync()
    assert files_holding(mm.dir, "CANARY1111", "CANARY2222") == []


def test_a_year_of_use(memory, mm, clock):
    # No summaries: they share the capacity, and how many are made depends on the machine's pace.
    mm.configure(medium_term={"capacity": 20, "quiet_minutes": 10**7})
    mm.configure(long_term={"backend": "exact"})
    core = memory.add("The user is allergic to peanuts", "core")
    rehearsed = memory.add("The office wifi code is tulip", "medium")
    searched = memory.add("Bins are collected on Thursdays", importance=0.75)
    added = {core.id, rehearsed.id, searched.id}
    trivia = []
    for week in range(52):
        trivia.append(memory.add(f"Parked in bay {week}", "medium").id)
        added |= {trivia[-1], memory.add(f"Small talk {week}").id}
        if week % 4 == 0:
            memory.recall("office wifi code", 1)
        if week % 2:
            memory.search("when are the bins collected", 1)
        clock.advance(days=7)
        memory.consolidate()
    assert {m.id for m in memory.list(999)} >= added
    assert memory.get(core.id).to_json() == core.to_json()
    assert (memory.get(rehearsed.id).type, memory.get(trivia[0]).type) == ("long", "archive")
    assert memory.get(rehearsed.id).retention > 0.9 and memory.get(trivia[0]).retention < 0.001
    assert memory.search("parked in bay 3", 1)[0].id == trivia[3]

    pruned = {m.id for m in memory.prune()}
    assert len(pruned & added) >= 10 and pruned & added <= set(trivia[:-9])
    memory.restore(*pruned)
    assert {m.id for m in memory.list(999)} >= added


def test_the_life_cycle_from_the_command_line(mm):
    mm.configure(worker={"resident": False})
    mm(
        "import",
        write_lines("old.jsonl", [{"content": "old", "type": "long", "timestamp": "2001-01-01"}]),
    )
    fact = mm("add", "Use tabs", "--importance", "0.9", "--kind", "lesson", "--emotions=-0.5,0.8")
    assert (fact["type"], fact["emotions"]) == ("long", {"valence": -0.5, "arousal": 0.8})
    new = mm("add", "Use spaces", "--supersedes", fact["id"][:6])
    assert "superseded" in mm.run("history", new["id"]).stdout
    assert mm("update", new["id"], "--importance", "1")["type"] == "core"
    assert mm("share", new["id"], "--to", "b")["privacy"] == "restricted"
    assert "from default] Use spaces" in mm.run("recall", "--shared", "--agent", "b").stdout
    assert mm("consolidate") == {"promoted": [], "merged": [], "archived": []}
    (old,) = mm("review")["results"]
    assert mm("prune")["pruned"][0]["id"] == mm("list", "--trash")["results"][0]["id"] == old["id"]
    assert mm("restore", old["id"])["restored"] == [old]
    assert mm("prune", "--purge")["purged"] == []


def test_the_same_event_on_another_day_is_another_memory(memory):
    for day in ("2026-06-01", "2026-06-01", "2026-06-08"):
        memory.add("Had a migraine", "long", kind="episodic", timestamp=day)
    assert [event.day for event in memory.list()] == ["2026-06-08", "2026-06-01"]


def test_a_fact_with_a_mistyped_year_can_be_corrected(memory):
    wrong = memory.add("The lease is signed", "long", timestamp="2062-01-01")
    memory.add("The lease is signed", supersedes=wrong.id)
    assert [fact.day for fact in memory.list(as_of="2026-06-10")] == ["2026-06-10"]
