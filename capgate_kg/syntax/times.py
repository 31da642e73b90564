"""Instants and durations, both as whole nanoseconds."""

import re
from datetime import UTC, datetime, timedelta

from capgate_kg.syntax import lazy

SECOND = 10**9

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_INSTANT = lazy.pattern(
    r"(\d{4}-\d\d-\d\d)[Tt ](\d\d:\d\d:\d\d)(?:\.(\d{1,30}))?([Zz]|[+-]\d\d(?::?[0-5]\d)?)",
    re.ASCII,
)
_DURATION = lazy.pattern(
    r"P(?=.)(?:(\d{1,6})D)?"
    r"(?:T(?=.)(?:(\d{1,7})H)?(?:(\d{1,9})M)?(?:(\d{1,10})(?:\.(\d{1,9}))?S)?)?",
    re.ASCII,
)
_UNITS = (("day", 86400 * SECOND), ("hour", 3600 * SECOND), ("minute", 60 * SECOND))


def parse_instant(text: str) -> int | None:
    """Nanoseconds since 1970 of an RFC 3339 time. None for anything else, or with no zone.

    The zone may also be `+0100`, as `strftime` writes it, or `+01`, as PostgreSQL does.
    """
    match = _INSTANT.fullmatch(text)
    if match is None:
        return None
    day, clock, fraction, zone = match.groups()
    try:
        moment = datetime.fromisoformat(f"{day}T{clock}{zone.upper()}").astimezone(UTC)
    except (ValueError, OverflowError):
        return None
    return instant_of(moment) + _nanoseconds(fraction)


def instant_of(moment: datetime) -> int:
    """Nanoseconds since 1970 of a datetime that has a zone."""
    return (moment - _EPOCH) // timedelta(microseconds=1) * 1000


def format_instant(instant: int) -> str:
    """RFC 3339, in UTC."""
    seconds, nanoseconds = divmod(instant, SECOND)
    clock = (_EPOCH + timedelta(seconds=seconds)).replace(tzinfo=None).isoformat()
    return f"{clock}{f'.{nanoseconds:09}'.rstrip('0').rstrip('.')}Z"


def parse_duration(text: str) -> int | None:
    """Nanoseconds in an `xsd:dayTimeDuration` that is not negative; otherwise None."""
    match = _DURATION.fullmatch(text)
    if match is None:
        return None
    days, hours, minutes, seconds = (int(part or 0) for part in match.groups()[:4])
    return (((days * 24 + hours) * 60 + minutes) * 60 + seconds) * SECOND + _nanoseconds(match[5])


def describe_duration(duration: int) -> str:
    """A duration in its largest whole unit, such as "2 hours"."""
    for unit, size in (*_UNITS, ("second", SECOND)):
        count, rest = divmod(duration, size)
        if count and not rest:
            return f"{count} {unit}" if count == 1 else f"{count} {unit}s"
    return f"{duration / SECOND} seconds"


def _nanoseconds(fraction: str | None) -> int:
    return int((fraction or "")[:9].ljust(9, "0"))
