"""Dates that come round, dates as they are resolved, and counting."""

from datetime import date, timedelta

import pytest
from hosts import under
from hypothesis import given
from hypothesis import strategies as st
from support import texts

from tiermem import TiermemError
from tiermem.recall.render import UPCOMING
from tiermem.text.dates import named_days
from tiermem.text.recurrence import next_day

SAID_ON, LATER = date(2026, 6, 10), date(2027, 12, 17)  # a Wednesday and a Friday


@pytest.mark.parametrize(
    ("text", "day"),
    [
        ("我爸生日是12月20号", "2027-12-20"),
        ("结婚纪念日11月18", "2028-11-18"),
        ("Tomorrow is my mum's birthday", "2028-06-11"),
        ("Our anniversary is on 3 May 2015", "2028-05-03"),
        ("Ida's birthday is February 29", "2028-02-29"),
        ("孩子每周六上午十点上钢琴课", "2027-12-18"),
        ("我每周二四晚上去练瑜伽", "2027-12-21"),
        ("每周一到周五早会", "2027-12-17"),
        ("每周三八点开会", "2027-12-22"),
        ("Choir is on Mondays and Thursdays", "2027-12-20"),
        ("每月5号交房租", "2028-01-05"),
        ("The rent is due on the 5th of every month", "2028-01-05"),
        ("奶奶生日是农历八月十五", "2028-10-03"),
        ("外公生日是腊月初八", "2028-01-04"),
        ("我每周三次去健身房", None),
        ("Book the birthday party for 20 December", None),
        ("Bins go out every other Friday", None),
        ("We met on Friday", None),
    ],
)
def test_the_next_day_of_what_comes_round(text, day):
    assert next_day(text, SAID_ON, LATER) == (day and date.fromisoformat(day))


@given(
    st.dates(date(2026, 1, 1), date(2028, 12, 31)),
    st.integers(0, 2000),
    st.sampled_from(["weekly", "monthly", "yearly"]),
)
def test_the_next_day_is_never_past_and_stays_the_next_until_it_has_come(first, days, repeats):
    text, start = f"It is on {first}", first + timedelta(days)
    day = next_day(text, first, start, repeats)
    assert 0 <= (day - start).days < {"weekly": 7, "monthly": 31, "yearly": 366}[repeats]
    assert (
        next_day(text, first, day, repeats) == day
        and next_day(text, first, first, repeats) == first
    )


@pytest.mark.parametrize(
    ("text", "first", "days"),
    [
        ("11月18领证", "2026-11-18", 1),
        ("8月5天假", "2026-08-01", 31),
        ("正月初三回老家", "2027-02-08", 1),
    ],
)
def test_a_day_without_its_mark_and_a_lunar_one(text, first, days):
    (span,) = named_days(text, SAID_ON, ahead=True)[0]
    assert (span.start.isoformat(), (span.end - span.start).days) == (first, days)


@pytest.mark.contract
def test_a_birthday_said_once_comes_up_each_year(memory, clock):
    memory.add("我爸生日是12月20号", role="user", session="old")
    memory.add("Renew the parking permit on 2 January", repeats="yearly")
    assert under(memory.context(session="new")["text"], UPCOMING) == []
    clock.advance(days=(LATER - SAID_ON).days)
    brief = memory.context(session="new")["text"]
    assert (
        len(under(brief, UPCOMING)) == 2 and "for 2027-12-20" in brief and "for 2028-01-02" in brief
    )
    assert {note.due for note in memory.profile()} == {"2027-12-20", "2028-01-02"}
    assert memory.search("爸爸的生日")[0].to_json()["due"] == "2027-12-20"


def test_a_plan_that_repeats_needs_a_day(mm, memory):
    with pytest.raises(TiermemError, match="Name the day"):
        memory.add("Water the plants", repeats="weekly")
    assert mm("add", "--repeats", "weekly", "Piano, Saturday at ten")["kind"] == "plan"
    assert " for 20" in mm.run("search", "piano").stdout


def test_next_week_is_counted_from_today_and_not_from_when_it_was_said(memory, clock):
    memory.add("下周三去看牙", role="user", session="a")
    memory.add("孩子每周六上午十点上钢琴课", role="user", session="b")
    memory.add("我每周二晚上去练瑜伽", role="user", session="c")
    clock.advance(days=60)
    memory.add("瑜伽不练了，改游泳", role="user", session="d")
    yoga, piano = memory.search("下周有什么安排", 9)
    assert (piano.due, yoga.due, texts(yoga.later)) == (
        "2026-08-15",
        "2026-08-11",
        ["瑜伽不练了，改游泳"],
    )
    assert memory.search("看牙")[0].due == "2026-06-17"


VISITS = [
    "带妈妈去医院复查",
    "今天去医院拿药",
    "又跑了一趟医院，抽血",
    "医院说片子没问题",
    "在医院排了两小时队",
    "陪孩子去医院打疫苗",
]


@pytest.mark.contract
def test_all_that_have_the_words_are_listed_or_counted(memory, clock):
    for number, text in enumerate([*VISITS, "今天去了超市", "医生让我多喝水"]):
        memory.add(text, role="user", session=f"s{number}"), clock.advance(days=9)
    for query in ("医院", "我今年去了几次医院"):
        assert texts(memory.search(query, all=True)) == VISITS[::-1]
        best = memory.search(query, 2)
        assert best.more == len(set(VISITS) - set(texts(best))) >= 4
    block = memory.context_for_host("我今年去了几次医院", "new").text
    missing = sum(visit not in block for visit in VISITS)
    assert VISITS[-1] in block
    assert (f'{missing} more memories have the words "医院"' in block) == bool(missing)


def test_a_search_tells_of_matches_in_other_projects(mm):
    for text in ("Pinning redis to 7.2 fixed the timeouts", "The redis pool holds ten"):
        mm.long(text, "--project", "blog")
    assert mm("search", "redis", "--project", "shop") == {"results": [], "more": 0, "elsewhere": 2}
    assert (
        "1 in other projects"
        in mm.run("search", "how were the timeouts mended?", "--project", "shop").stderr
    )
    assert "1 more with these words" in mm.run("search", "redis", "--top-k", "1").stderr
    assert mm("search", "redis", "--user", "ann", "--project", "shop")["elsewhere"] == 0
