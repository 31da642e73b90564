"""Times as people write them: in a zone, as a date, or as hours of the week."""

import re
from datetime import UTC, datetime, timedelta, tzinfo
from functools import cache

from capgate_kg.syntax import lazy
from capgate_kg.syntax.times import SECOND, instant_of, parse_instant
from capgate_kg.text import did_you_mean, quoted

_DAYS = ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")
_DAY, _WEEK = 24 * 60, 7 * 24 * 60
_DATE = lazy.pattern(r"(\d{4}-\d\d-\d\d)(Z|[+-]\d\d:\d\d)?", re.ASCII)
_RANGE = f"(?:{'|'.join(_DAYS)})(?:-(?:{'|'.join(_DAYS)}))?"
_CLOCK = r"((?:[01][0-9]|2[0-3]):[0-5][0-9]|24:00)"
_SPAN = lazy.pattern(rf"({_RANGE}(?:, ?{_RANGE})*)(?: {_CLOCK}-{_CLOCK})?")


@cache
def zone_named(name: str) -> tzinfo:
    """Raises ValueError unless this is an IANA zone."""
    from zoneinfo import ZoneInfo, available_timezones

    try:
        # "localtime" is a file among the zones, and another zone on each machine.
        if name != "localtime":
            return ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        pass
    hint = did_you_mean(name, available_timezones() - {name}) or "such as Europe/Berlin or UTC"
    raise ValueError(f"{quoted(name)} is not an IANA zone ({hint})")


def read_time(value: object, zone: tzinfo | None) -> int:
    """Nanoseconds since 1970 of a time, or of a date's first instant. Raises ValueError."""
    text = value if type(value) is str else ""
    if date := _DATE.fullmatch(text):
        text = f"{date[1]}T00:00:00{date[2] or ''}"
    if (instant := parse_instant(text)) is not None:
        return instant
    as_if_utc = parse_instant(f"{text}Z")
    if as_if_utc is None or zone is None:
        raise ValueError("it is not an RFC 3339 time with a zone")
    clock = _moment(as_if_utc, UTC).replace(tzinfo=zone)
    if not date and clock.utcoffset() != clock.replace(fold=1).utcoffset():
        raise ValueError("the clocks change at that time, so it comes twice or never")
    return instant_of(clock) + as_if_utc % SECOND


def minute_of_week(instant: int, zone: tzinfo) -> int:
    local = _moment(instant, zone)
    return local.weekday() * _DAY + local.hour * 60 + local.minute


def weekly_minutes(span: str) -> frozenset[int]:
    """The minutes since Monday 00:00 that a span covers. One that ends earlier runs overnight."""
    match = _SPAN.fullmatch(span)
    start, end = (0, _DAY) if not match or not match[2] else map(_minutes, match.groups()[1:])
    if match is None or start in (end, _DAY):
        raise ValueError(f'{quoted(span)} is not a weekly span such as "Mon-Fri 09:00-17:00"')
    days = set[int]()
    for part in match[1].split(","):
        first, last = (_DAYS.index(part.strip().split("-")[side]) for side in (0, -1))
        days.update((first + step) % 7 for step in range((last - first) % 7 + 1))
    minutes = range(start, end if start < end else end + _DAY)
    return frozenset((day * _DAY + minute) % _WEEK for day in days for minute in minutes)


def _minutes(clock: str) -> int:
    return int(clock[:2]) * 60 + int(clock[3:])


def _moment(instant: int, zone: tzinfo) -> datetime:
    try:
        since = timedelta(seconds=instant // SECOND)
        return (datetime(1970, 1, 1, tzinfo=UTC) + since).astimezone(zone)
    except OverflowError:
        raise ValueError("it lies outside the years 1 to 9999") from None
