"""Periods as people write them, turned into half-open spans of Unix time."""

import re
from calendar import monthrange
from collections.abc import Iterator
from datetime import date, datetime, time, timedelta
from functools import cache, lru_cache
from typing import Literal, NamedTuple
from zoneinfo import ZoneInfo, available_timezones

from ledger.models.errors import BadInput
from ledger.models.values import quoted

_FORMS = "Write 2026, 2026-Q1, 2026-02, 2026-02-14 or 2026-04-06..2027-04-05."
_MONTHS = "january february march april may june july august september october november december"
_MONTH_NUMBERS = {name[:size]: number for number, name in enumerate(_MONTHS.split(), 1) for size in (3, 4, 9)}
_YEARS = range(1970, 9999)

Step = Literal["day", "month", "year"]


class Period(NamedTuple):
    """From `start` up to, not including, `end`. All time has neither."""

    name: str = "all"
    timezone: str = "UTC"
    start: int | None = None
    end: int | None = None


ALL_TIME = Period()


def parse_period(text: str | None = None, timezone: str | None = None) -> Period:
    zone = parse_timezone(timezone)
    spelled = (text or "").strip().lower()
    if spelled in ("", "all"):
        return Period(timezone=zone.key)
    ends = re.split(r"\.{2,3}|…|–| to ", spelled)
    try:
        if len(ends) > 2 or len(spelled) > 100:
            raise ValueError("it has too many parts")
        first, last = _days_of(ends[0])[0], _days_of(ends[-1])[1]
        if first > last:
            raise ValueError("it ends before it starts")
    except ValueError as error:
        raise BadInput(f"{quoted(text)} is not a period: {error}. {_FORMS}") from None
    return _period(first, last, zone)


def divide(start: int, end: int, timezone: str, step: Step) -> Iterator[Period]:
    """The whole days, months or years that between them cover the times from `start` up to `end`."""
    zone = ZoneInfo(timezone)
    day = local_day(start, timezone)
    while day.year in _YEARS and _midnight(day, zone) < end:
        months = (1, 12) if step == "year" else (day.month, day.month)
        first, last = (day, day) if step == "day" else _months(day.year, *months)
        yield _period(first, last, zone)
        day = last + timedelta(days=1)


def local_day(seconds: int, timezone: str) -> date:
    return datetime.fromtimestamp(seconds, ZoneInfo(timezone)).date()


@lru_cache(maxsize=1 << 12)  # a chart names each of its bars
def _period(first: date, last: date, zone: ZoneInfo) -> Period:
    return Period(_name(first, last), zone.key, _midnight(first, zone), _midnight(last + timedelta(days=1), zone))


def parse_timezone(name: str | None) -> ZoneInfo:
    spelled = (name or "").strip().replace(" ", "_").lower()
    if spelled in ("", "utc", "z"):
        return ZoneInfo("UTC")
    if spelled not in _zone_names():
        raise BadInput(f"{quoted(name)} is not a time zone. Use a name such as UTC, Europe/Paris or Asia/Tokyo.")
    return ZoneInfo(_zone_names()[spelled])


@cache
def _zone_names() -> dict[str, str]:
    # "localtime" would make an answer depend on the machine. The other two have no summer time, which few intend.
    return {name.lower(): name for name in available_timezones() - {"localtime", "EST", "MST"}}


def _days_of(text: str) -> tuple[date, date]:
    """The first and last day of a year, quarter, month or day."""
    parts = re.findall(r"q[0-9]+|[0-9]+|[a-z]+|[^-/.,\s]", text)
    has_word = any(part[0].isalpha() for part in parts)
    if len(parts) > 1 and len(parts[-1]) == 4 and parts[-1].isdecimal():
        if len(parts) == 3 and not has_word:
            raise ValueError("day and month could be either way round, so put the year first")
        parts = [parts[-1], *sorted(parts[:-1], key=str.isdecimal)]
    if not 1 <= len(parts) <= 3 or not parts[0].isdecimal() or int(parts[0]) not in _YEARS:
        raise ValueError(f"it needs a year from {_YEARS[0]} to {_YEARS[-1]}")
    year = int(parts[0])
    if len(parts) == 1:
        return _months(year, 1, 12)
    if len(parts) == 2 and parts[1] in ("q1", "q2", "q3", "q4"):
        return _months(year, 3 * int(parts[1][1]) - 2, 3 * int(parts[1][1]))
    month = int(parts[1]) if parts[1].isdecimal() else _MONTH_NUMBERS.get(parts[1], 0)
    if not 1 <= month <= 12:
        raise ValueError("there is no such month or quarter")
    if len(parts) == 2:
        return _months(year, month, month)
    if not parts[2].isdecimal() or not 1 <= int(parts[2]) <= monthrange(year, month)[1]:
        raise ValueError("there is no such day")
    day = date(year, month, int(parts[2]))
    return day, day


def _months(year: int, first: int, last: int) -> tuple[date, date]:
    return date(year, first, 1), date(year, last, monthrange(year, last)[1])


def _name(first: date, last: date) -> str:
    """One spelling for each span of days, however it was typed."""
    year, quarter = first.year, (first.month + 2) // 3
    for name in (f"{year}", f"{year}-Q{quarter}", f"{year}-{first.month:02d}", f"{first}"):
        if _days_of(name.lower()) == (first, last):
            return name
    return f"{first}..{last}"


def _midnight(day: date, zone: ZoneInfo) -> int:
    return int(datetime.combine(day, time(), zone).timestamp())
