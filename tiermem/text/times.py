"""Timestamps as people and programs write them. One without an offset is local."""

import re
from datetime import date, datetime, timedelta

from tiermem.errors import InputError

_MILLISECONDS = 1e11  # as seconds, this would lie in the year 5138
_SECONDS = {"m": 60, "h": 3600, "d": 86400, "w": 7 * 86400}


def local(moment: float) -> datetime:
    return datetime.fromtimestamp(moment).astimezone()


def stamp(moment: float) -> str:
    return local(moment).isoformat(timespec="seconds")


def day_start(day: date) -> float:
    return datetime(day.year, day.month, day.day).timestamp()


def parse(value: object) -> datetime:
    """An aware time from a datetime, seconds or milliseconds since the epoch, or a spelling."""
    text = str(value).strip()
    try:
        if re.fullmatch(r"\d{9,13}(\.\d+)?", text):
            number = float(text)
            return local(number / 1000 if number > _MILLISECONDS else number)
        try:
            moment = datetime.fromisoformat(text)
        except ValueError:
            moment = _spelled(text)
        local(moment.timestamp())  # refuses a year that the platform cannot represent
        return moment if moment.tzinfo else moment.astimezone()
    except (ValueError, OverflowError, OSError):
        raise InputError(
            f"{text[:60]!r} is not a time. Write it as 2026-04-11 or 2026-04-11T19:53:00+08:00."
        ) from None


def bound(value: object, now: float, *, end: bool) -> float:
    """The first or last moment of a time, a day, or words such as "last week"."""
    try:
        moment = parse(value)
    except InputError:
        from tiermem.text.dates import named_days

        spans, rest = named_days(str(value), local(now).date())
        if not spans or rest.strip():
            raise
        span = next((s for s in spans if day_start(s.start) <= now), spans[0])
        return day_start(span.end) - 1e-3 if end else day_start(span.start)
    has_time = re.search(r"[:时点]|\d[Tt]\d|\d{9}|[ap]m", str(value).lower())
    return (
        day_start(moment.date() + timedelta(1)) - 1e-3
        if end and not has_time
        else moment.timestamp()
    )


def ahead(value: object, now: float) -> float:
    """The first moment of a time or a day to come: a date, "friday", "in 3 days" or "12h"."""
    text = str(value).strip().lower()
    if span := re.fullmatch(
        r"(?:in )?(\d{1,5}) ?(m|h|d|w)(?:ins?|inutes?|ours?|ays?|eeks?)?", text
    ):
        return now + int(span[1]) * _SECONDS[span[2]]
    try:
        return parse(value).timestamp()
    except InputError:
        from tiermem.text.dates import named_days

        for words in (text, f"on {text}"):
            spans, rest = named_days(words, local(now).date(), ahead=True)
            if spans and rest.strip() in ("", "on"):
                return day_start(max(spans).start)
        raise


def _spelled(text: str) -> datetime:
    from dateutil import parser

    if half := re.search("[上下]午", text):
        text = text.replace(half[0], " ") + (" am" if half[0] == "上午" else " pm")
    text = re.sub(r"\s*[年月]\s*", "-", text[:100]).replace("日", " ")
    text = re.sub(r"(GMT|UTC)(?=[+-])|\(.*\)", "", text)  # dateutil reads GMT+8 as eight behind

    def zone(name: str | None, offset: int | None) -> int | None:
        if name and offset is None:
            raise InputError(f"The time zone of {text!r} is ambiguous. Give it as an offset.")
        return offset

    year_first = re.match(r"\d{4}", text) is not None
    first, second = (
        parser.parse(text, default=datetime(2000 + n, 1 + n, 1 + n), dayfirst=day, tzinfos=zone)
        for n, day in enumerate((False, not year_first))
    )
    if first.year != second.year or not re.search(r"\d{4}", text):
        raise ValueError(text)
    if first != second:
        raise InputError(f"{text!r} could be more than one day. Write it as YYYY-MM-DD.")
    return first
