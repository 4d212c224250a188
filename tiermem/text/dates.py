"""The days that a text names, in English or Chinese, relative to a given day."""

import re
from collections.abc import Callable
from datetime import date, timedelta
from typing import NamedTuple

from tiermem.text.terms import fold


class Span(NamedTuple):
    """A run of days; `end` is the first day after it."""

    start: date
    end: date


_MONTHS = "jan feb mar apr may jun jul aug sep oct nov dec".split()
_WEEKDAYS = "monday tuesday wednesday thursday friday saturday sunday".split()
_COUNTS = "zero one two three four five six seven eight nine ten eleven twelve".split()
_HAN_DIGITS = "零一二三四五六七八九"
_UNITS = {"天": "day", "日": "day", "周": "week", "星期": "week", "礼拜": "week", "月": "month"}
_UNITS |= {"年": "year", "周末": "weekend", "季度": "quarter"}
_SHIFTS = {"last": -1, "this": 0, "next": 1, "上上": -2, "上": -1, "这": 0, "本": 0, "下": 1}
_SHIFTS |= {"下下": 2, "大前": -3, "前": -2, "昨": -1, "去": -1, "今": 0, "明": 1, "后": 2}
_SHIFTS |= {"day before yesterday": -2, "yesterday": -1, "last night": -1, "tomorrow": 1}
_YEARS_BACK = 8  # a date without a year stands for that date in each of these years

_MONTH = (
    r"(?P<month>jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    r"|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)\b\.?"
)
_DAY = r"(?P<day>\d{1,2})(?:st|nd|rd|th)?\b"
_YEAR = r"(?P<year>(?:19|20)\d\d)"
_COUNT = rf"(?P<count>\d{{1,3}}|an?|(?:a )?couple of|(?:a )?few|{'|'.join(_COUNTS)})"
_UNIT = "(?P<unit>day|weekend|week|month|quarter|year)s?"
_HAN_NUMBER = r"(?:\d{1,3}|[一二两三四五六七八九十几]{1,3})"
_HAN_UNIT = "个?(?P<unit>天|周|星期|礼拜|月|年)"
_NO_AMOUNT = r"(?<=\d)(?![\d个次天元块万千百点:%人岁周年a-z]|\.\d)"  # 11月18, but not 3月5天
_LUNAR_MONTHS = {"正": 1, "冬": 11, "腊": 12}
_LUNAR_MONTH, _LUNAR_DAY = (
    rf"(?P<month>[正冬腊]|{_HAN_NUMBER})月",
    rf"(?P<day>[初廿]?{_HAN_NUMBER})",
)
LUNAR = (
    rf"[农阴旧]历[的是 ]?{_LUNAR_MONTH}{_LUNAR_DAY}[日号]?",
    rf"(?=[正冬腊]|.{{1,2}}月[初廿]){_LUNAR_MONTH}{_LUNAR_DAY}(?![日号])",
    rf"\b{_DAY}(?: day)? of the (?P<month>\d\d?)(?:st|nd|rd|th) lunar month",
)

_Fields = dict[str, str]


def _number(word: str) -> int:
    if word.isdigit():
        return int(word)
    if word in _COUNTS:
        return _COUNTS.index(word)
    if word[:3] in _MONTHS:
        return _MONTHS.index(word[:3]) + 1
    if word.isascii():
        return 3 if "few" in word else 2 if "couple" in word else 1
    tens, ten, ones = word.replace("两", "二").replace("几", "三").rpartition("十")
    return 10 * _HAN_DIGITS.index(tens or "一") * bool(ten) + _HAN_DIGITS.index(ones or "零")


def _unit(today: date, unit: str, shift: int) -> Span:
    """The calendar day, week, weekend, month or year that lies `shift` of them from today's."""
    unit = _UNITS.get(unit, unit)
    if unit == "day":
        return Span(today + timedelta(shift), today + timedelta(shift + 1))
    if unit in ("week", "weekend"):
        monday = today + timedelta(7 * shift - today.weekday())
        return Span(monday + timedelta(5 if unit == "weekend" else 0), monday + timedelta(7))
    if unit == "year":
        return Span(date(today.year + shift, 1, 1), date(today.year + shift + 1, 1, 1))
    months = 3 if unit == "quarter" else 1
    first = ((12 * today.year + today.month - 1) // months + shift) * months
    return Span(*(date(m // 12, m % 12 + 1, 1) for m in (first, first + months)))


def _calendar(found: _Fields, today: date) -> list[Span]:
    if "year" in found:
        years = [int(found["year"])]
    elif "shift" in found:
        years = [today.year + _SHIFTS[found["shift"]]]
    else:
        years = [today.year - back for back in (*range(_YEARS_BACK), -1)]
    unit = next(name for name in ("day", "month", "year") if name in found)
    month, day = _number(found.get("month", "1")), _number(found.get("day", "1"))
    if (month, day) == (2, 29):
        years = [year for year in years if year % 4 == 0]
    spans = [_unit(date(year, month, day), unit, 0) for year in years]
    if "ahead" in found and len(spans) > 1:  # the nearest year, biased towards the future
        return [min(spans, key=lambda span: abs((span.start - today).days - 100))]
    return spans


def _lunar(found: _Fields, today: date) -> list[Span]:
    """The next such day. In a month of 29 days, the 29th stands for the 30th."""
    from lunar_python import LunarMonth, Solar

    month = _LUNAR_MONTHS.get(found["month"]) or _number(found["month"])
    day = _number(found["day"].lstrip("初").replace("廿", "二十"))
    if not (1 <= month <= 12 and 1 <= day <= 30):
        raise ValueError(month, day)
    days = []
    for year in (today.year - 1, today.year, today.year + 1):
        lunar = LunarMonth.fromYm(year, month)
        solar = Solar.fromJulianDay(lunar.getFirstJulianDay() + min(day, lunar.getDayCount()) - 1)
        days.append(date(solar.getYear(), solar.getMonth(), solar.getDay()))
    return [_unit(min(day for day in days if day >= today), "day", 0)]


def _day_of_month(found: _Fields, today: date) -> list[Span]:
    day = _number(found["day"])
    has_passed = "ahead" in found and day < today.day
    shift = _SHIFTS[found["shift"]] if "shift" in found else int(has_passed)
    return [_unit(_unit(today, "month", shift).start.replace(day=day), "day", 0)]


def _in(found: _Fields, today: date) -> list[Span]:
    return [_unit(today, found["unit"], _number(found["count"]))]


def _lately(found: _Fields, today: date) -> list[Span]:
    return [] if "ahead" in found else [Span(today - timedelta(14), today + timedelta(1))]


def _soon(found: _Fields, today: date) -> list[Span]:
    return [] if "ahead" in found else [Span(today, today + timedelta(31))]


def _shifted(found: _Fields, today: date) -> list[Span]:
    return [_unit(today, found.get("unit", "day"), _SHIFTS[found.get("shift", "this")])]


def _ago(found: _Fields, today: date) -> list[Span]:
    return [_unit(today, found["unit"], -_number(found["count"]))]


def _past(found: _Fields, today: date) -> list[Span]:
    unit = _UNITS.get(found["unit"], found["unit"])
    days = {"day": 1, "month": 31, "quarter": 92, "year": 366}.get(unit, 7) * _number(
        found.get("count", "1")
    )
    return [Span(today - timedelta(days), today + timedelta(1))]


def _weekday(found: _Fields, today: date) -> list[Span]:
    name, shift = found["name"], found.get("shift")
    index = _WEEKDAYS.index(name) if name.isascii() else min("一二三四五六日天".index(name), 6)
    ahead = index - today.weekday()
    if shift == "last":
        ahead = -(-ahead % 7 or 7)
    elif shift:
        ahead += 7 * _SHIFTS[shift]
    elif "ahead" in found:
        ahead %= 7
    else:
        ahead = -(-ahead % 7)
    return [_unit(today, "day", ahead)]


# The more specific forms come first, and each uses up the words it matches.
_FORMS: list[tuple[str, Callable[[_Fields, date], list[Span]]]] = [
    *((pattern, _lunar) for pattern in LUNAR),
    (rf"(?<!\d){_YEAR}[-/.](?P<month>\d\d?)(?:[-/.](?P<day>\d\d?))?(?!\d)", _calendar),
    (rf"\b{_DAY} (?:of )?{_MONTH}(?:,? ?{_YEAR}\b)?", _calendar),
    (rf"\b{_MONTH} {_DAY}(?:,? ?{_YEAR}\b)?", _calendar),
    (rf"\b{_MONTH},? (?:of )?{_YEAR}\b", _calendar),
    (rf"\b{_MONTH} (?:of )?(?P<shift>last|this) year\b", _calendar),
    (rf"\b(?:in|during|of|last|early|late|mid)[ -]{_MONTH}", _calendar),
    (
        rf"(?:{_YEAR} ?年|(?P<shift>前|去|今|明)年)? ?(?P<month>{_HAN_NUMBER}) ?月份?"
        rf"(?: ?(?P<day>{_HAN_NUMBER})(?: ?[日号]|{_NO_AMOUNT}))?",
        _calendar,
    ),
    (
        rf"(?:(?P<shift>[上这本下])个?月)?(?<![\d楼线])(?P<day>{_HAN_NUMBER})号(?![线楼门位房车])",
        _day_of_month,
    ),
    (
        r"\b(?:on|to|by|until) the (?P<day>\d{1,2})(?:st|nd|rd|th)\b(?! (?:floor|try|time))",
        _day_of_month,
    ),
    (rf"\bin {_COUNT} {_UNIT}\b", _in),
    (rf"(?P<count>{_HAN_NUMBER}) ?{_HAN_UNIT}[之以]?后", _in),
    (rf"\b(?:in|during|of) {_YEAR}\b", _calendar),
    (rf"{_YEAR} ?年", _calendar),
    (rf"\b{_COUNT} {_UNIT} ago\b", _ago),
    (rf"(?P<count>{_HAN_NUMBER}) ?{_HAN_UNIT}[之以]?前", _ago),
    (rf"\b(?:past|the last)(?: {_COUNT})? {_UNIT}\b(?! of)", _past),
    (rf"\blast {_COUNT} {_UNIT}\b", _past),
    (rf"(?:最近|过去|近|这|前)(?P<count>{_HAN_NUMBER}){_HAN_UNIT}", _past),
    (rf"\b(?:(?P<shift>last|this|next)|on|by|until) (?P<name>{'|'.join(_WEEKDAYS)})\b", _weekday),
    ("(?P<shift>上上|下下|[上这本下])?个?(?:周|星期|礼拜)(?P<name>[一二三四五六日天])", _weekday),
    (rf"\b(?P<shift>last|this|next) {_UNIT}\b(?! of)", _shifted),
    ("(?P<shift>上上|下下|[上这本下])个?(?P<unit>周末|周|星期|礼拜|月|季度)", _shifted),
    ("(?<![以之目提然最])(?P<shift>大前|[前昨去今明后])(?P<unit>[天日年])", _shifted),
    ("(?P<shift>[昨今明])[晚早]", _shifted),
    (
        r"\b(?:(?P<shift>day before yesterday|yesterday|last night|tomorrow)"
        r"|today|tonight|this (?:morning|afternoon|evening))\b",
        _shifted,
    ),
    (r"\b(?:lately|recently)\b|最近|近来|这阵子", _lately),
    (r"\b(?:coming up|upcoming)\b|接下来|近期", _soon),
]
_COMPILED = [(re.compile(pattern, re.ASCII), read) for pattern, read in _FORMS]


def named_days(text: str, today: date, *, ahead: bool = False) -> tuple[list[Span], str]:
    """The spans that the text names, and the folded text without the words that name them.

    `ahead` is for a statement, in which "on Friday" and "9 January" mean the coming ones.
    """
    spans: list[Span] = []
    rest = fold(text)
    for pattern, read in _COMPILED:
        for match in pattern.finditer(rest):
            try:
                fields = match.groupdict() | {"ahead": "yes" if ahead else ""}
                spans += read({name: value for name, value in fields.items() if value}, today)
            except (ValueError, OverflowError):  # looks like a date but is none: 2024.13, 45 May
                continue
            rest = rest[: match.start()] + " " * len(match[0]) + rest[match.end() :]
    return spans, rest
