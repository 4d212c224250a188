"""Recurring dates, such as birthdays, weekly classes and the rent."""

import re
from datetime import date, timedelta

from tiermem import lexicon
from tiermem.text.dates import LUNAR, named_days
from tiermem.text.terms import fold

_WEEKDAYS = "mon tues wednes thurs fri satur sun".split()
_WEEKDAY = rf"(?:{'|'.join(_WEEKDAYS)})day"
_AND = r"(?:,? and |, | & |/)"
_HAN_WEEKDAYS = "一二三四五六日"
_HAN_WEEK = "(?:周|星期|礼拜)"
_WEEKLY = (
    rf"\b(?:every|each|weekly on|every week on) {_WEEKDAY}(?:{_AND}{_WEEKDAY}){{0,6}}"
    rf"|\b{_WEEKDAY}s(?:{_AND}{_WEEKDAY}s){{0,6}}"
    rf"|每个?{_HAN_WEEK}(?:[、,和到至的]?{_HAN_WEEK}?[一二三四五六日天](?![次天回节个起点])){{1,7}}"
    rf"|每个?{_HAN_WEEK}[一二三四五六日天](?![次天回节个])"
)
_MONTHLY = (
    r"每个?月的?(?=[\d一二三四五六七八九十]{1,3}[号日])"
    r"|\b(?:of )?(?:every|each) month\b|\bmonthly\b"
)


def next_day(text: str, said_on: date, start: date, repeats: object = None) -> date | None:
    """The first occurrence, on or after `start`, of the text's recurring date. None if it has none.

    `repeats` says how often, where the text does not.
    """
    from dateutil.relativedelta import relativedelta

    folded, start = fold(text[:600]), max(start, said_on)
    if not repeats and lexicon.has("not_each_time", folded):
        return None
    if repeats in (None, "weekly") and (weekdays := _weekdays(folded)):
        return start + timedelta(min((day - start.weekday()) % 7 for day in weekdays))
    if not repeats and lexicon.has("yearly", folded):
        repeats = "yearly"
    elif not repeats and re.search(_MONTHLY, folded):
        repeats = "monthly"
    if not repeats:
        return None
    if repeats == "yearly" and any(re.search(pattern, folded) for pattern in LUNAR):
        return next((span.start for span in named_days(folded, start, ahead=True)[0]), None)
    if not (first := _first_day(folded, said_on)):
        return None
    if repeats == "weekly":
        return max(first, start + timedelta((first - start).days % 7))
    # Counted from the first, so that the 31st and 29 February come back after a shorter month.
    months = 12 if repeats == "yearly" else 1
    passed = max(0, (12 * (start.year - first.year) + start.month - first.month) // months)
    days = (first + relativedelta(months=months * count) for count in (passed, passed + 1))
    return next(day for day in days if day >= start)


def _weekdays(folded: str) -> set[int]:
    named = " ".join(re.findall(_WEEKLY, folded)).replace("天", "日")
    days = {number for number, name in enumerate(_WEEKDAYS) if f"{name}day" in named}
    days |= {number for number, name in enumerate(_HAN_WEEKDAYS) if name in named}
    return set(range(min(days), max(days) + 1)) if days and re.search("[到至]", named) else days


def _first_day(folded: str, said_on: date) -> date | None:
    """The one day that it names. A bare "Saturday" or "the 5th" counts as a day here."""
    text = re.sub(rf"(?<!on )(?<!next )(?<!this )\b(?={_WEEKDAY}\b|the \d)", "on ", folded)
    spans = named_days(re.sub(_MONTHLY, " ", text), said_on, ahead=True)[0]
    # Of "Saturday, 20 December", the date is found first.
    return next((span.start for span in spans if (span.end - span.start).days == 1), None)
