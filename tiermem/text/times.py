"""Timestamps as people and programs write them. One without an offset is local."""

import re
import sys
from datetime import UTC, date, datetime, timedelta

from tiermem.errors import InputError

_MILLISECONDS = 1e11  # as seconds, this would lie in the year 5138
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
# Windows knows no local time before this, so an earlier one takes its offset.
_EARLIEST_LOCAL = 3 * 86400 if sys.platform == "win32" else float("-inf")
_SPAN = r"(?:in |for )?(\d{1,3}|an?(?= )|[一两二三四五六七八九十]) ?个?([a-z]+|\w+?)(?:以?后|之后)?"
_COUNTS = {"a": 1, "an": 1, "两": 2} | {han: n for n, han in enumerate("一二三四五六七八九十", 1)}
_UNITS = {
    spelling: spellings.split()[0] + "s"
    for spellings in (
        *("minute min m 分钟", "hour hr h 小时", "day d 天", "week w 周 星期 礼拜"),
        *("month mo 月", "year y 年"),
    )
    for spelling in spellings.split()
}


def local(moment: float) -> datetime:
    if moment < _EARLIEST_LOCAL:
        return (_EPOCH + timedelta(seconds=moment)).astimezone(local(_EARLIEST_LOCAL).tzinfo)
    return datetime.fromtimestamp(moment).astimezone()


def _aware(moment: datetime) -> datetime:
    if moment.tzinfo:
        return moment
    is_too_early = moment.replace(tzinfo=UTC).timestamp() < _EARLIEST_LOCAL
    return (
        moment.replace(tzinfo=local(_EARLIEST_LOCAL).tzinfo)
        if is_too_early
        else moment.astimezone()
    )


def stamp(moment: float) -> str:
    return local(moment).isoformat(timespec="seconds")


def day_start(day: date) -> float:
    return _aware(datetime(day.year, day.month, day.day)).timestamp()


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
        local(_aware(moment).timestamp())  # refuses a year that the platform cannot represent
        return _aware(moment)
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
    """A moment to come: a time, the start of a day such as "friday", or the end of a span."""
    text = str(value).strip().lower()
    span = None if re.search("[^个]月$", text) else re.fullmatch(_SPAN, text)  # 3月 is March
    if span and (unit := _UNITS.get(span[2].rstrip("s"))):
        from dateutil.relativedelta import relativedelta

        count = int(span[1]) if span[1].isdigit() else _COUNTS[span[1]]
        return (local(now) + relativedelta(**{unit: count})).timestamp()  # type: ignore[arg-type]
    try:
        return parse(value).timestamp()
    except InputError as error:
        from tiermem.text.dates import named_days

        for words in (text, f"on {text}"):
            spans, rest = named_days(words, local(now).date(), ahead=True)
            if spans and rest.strip() in ("", "on"):
                start, end = map(day_start, max(spans))
                return start if start > now else end  # "tonight" and "this week" have begun
        raise InputError(f'{error} A span such as "3 days" works too.') from None


def _spelled(text: str) -> datetime:
    from dateutil import parser

    if half := re.search("[上下]午", text):
        text = text.replace(half[0], " ") + (" am" if half[0] == "上午" else " pm")
    text = re.sub(r"\s{0,3}[年月]\s{0,3}", "-", text[:100]).replace("日", " ")
    text = re.sub(r"(GMT|UTC)(?=[+-])|\([^()]*\)", "", text)  # dateutil reads GMT+8 as eight behind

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
