import hashlib
import re
from datetime import date

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tiermem.graph.extraction import extract
from tiermem.notes import explicit
from tiermem.recall.query import parse
from tiermem.records import derived_id
from tiermem.text import tokens
from tiermem.text.dates import named_days
from tiermem.text.quoting import split_private
from tiermem.text.sentences import parts
from tiermem.text.terms import highlighted, query_terms, terms

WEDNESDAY = date(2026, 6, 10)


@pytest.mark.parametrize(
    ("words", "start", "end"),
    [
        ("yesterday|昨天|昨晚|last night|on Tuesday|周二|1 day ago", "2026-06-09", "2026-06-10"),
        ("the day before yesterday|前天|two days ago|两天前", "2026-06-08", "2026-06-09"),
        ("last week|上周|上个星期|a week ago", "2026-06-01", "2026-06-08"),
        ("last weekend|上周末", "2026-06-06", "2026-06-08"),
        ("last Friday|上周五", "2026-06-05", "2026-06-06"),
        ("last month|上个月|in May|五月|今年5月|May 2026|2026-05", "2026-05-01", "2026-06-01"),
        ("in May 2023|2023年5月|May, 2023", "2023-05-01", "2023-06-01"),
        ("5月2日|五月二号|May 2nd|2 May|the 2nd of May, 2026|2026/5/2", "2026-05-02", "2026-05-03"),
        ("last year|去年|in 2025|2025年", "2025-01-01", "2026-01-01"),
        ("the past 3 days|最近三天|last three days", "2026-06-07", "2026-06-11"),
        ("去年十二月二十五日|Dec 25, 2025", "2025-12-25", "2025-12-26"),
    ],
)
def test_named_days(words, start, end):
    for phrase in words.split("|"):
        span = named_days(f"so {phrase}?", WEDNESDAY)[0][0]
        assert (span.start.isoformat(), span.end.isoformat()) == (start, end), phrase


@pytest.mark.parametrize(
    "text", ["you may go", "port 2024", "v2024.13", "三个月", "march on", "45 May"]
)
def test_what_names_no_day(text):
    assert named_days(text, WEDNESDAY)[0] == []


def test_terms():
    assert terms("Ｃ++ and C# aren't C") == ["c++", "and", "c#", "arent", "c"]
    assert terms("用Python写爬虫") == ["用", "python", "写", "写爬", "爬", "爬虫", "虫"]
    assert query_terms("When did she buy the Café's paintings?") == terms("bought cafe painted")


@given(st.text(min_size=1), st.integers(1, 40))
def test_parts_lose_nothing_and_keep_their_limit(text, limit):
    pieces = parts(text, limit)
    assert "".join(pieces) == text and max(map(len, pieces)) <= limit


@pytest.mark.parametrize(
    "text",
    ["We met at noon.", "我们中午见面了🎉", "x=f(a[0]);", "qzxv jkwp", "A9fK/+e3" * 9, "龘靐齉"],
)
def test_the_token_estimate_errs_high(count, text):
    assert count(text) <= tokens.estimate(text) <= len(text.encode())


def test_private_text_is_removed_also_when_nested_or_unclosed():
    assert split_private("a<private>b<PRIVATE>c</private>d</private>e<private>f") == (
        "ae",
        [*"bcdf"],
    )


WORDS = "last May 5 月 日 十 年 2024 几 前 昨 ago week on Friday 周 上 New kids C++ ’s . ？ İ ﬁ 0"


@settings(max_examples=300)
@given(
    st.lists(st.sampled_from(WORDS.split()) | st.text(max_size=3), max_size=12),
    st.sampled_from(["", " "]),
)
def test_no_text_trips_what_reads_it(words, gap):
    text = gap.join(words)
    assert all(re.fullmatch(r"[^\s\"']+", term) for term in terms(text))
    assert "".join(piece for piece, _ in highlighted(text, text[::2])) == text
    assert all(mention.concept for mention in extract(text))
    assert all(span.start < span.end for span in parse(f"x{text}", WEDNESDAY).spans)
    assert all(said.text for said in explicit.find(text))


def test_a_derived_id_is_the_start_of_a_sha256():
    assert derived_id("猫", 1) == hashlib.sha256(rb'["\u732b", 1]').hexdigest()[:16]
