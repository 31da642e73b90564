"""`cg:before`, `cg:after`, `cg:during` and `cg:maxAge`."""

from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, tzinfo
from functools import partial
from typing import Any

from capgate_kg.conditions.kinds.bounds import AT_MOST
from capgate_kg.conditions.kinds.kind import Kind, Operands
from capgate_kg.conditions.logic import Predicate, unknown
from capgate_kg.conditions.operands import Compiled, fixed, with_operands
from capgate_kg.conditions.tree import Constraint, Scalar
from capgate_kg.syntax.local_times import minute_of_week, read_time, weekly_minutes, zone_named
from capgate_kg.syntax.times import SECOND, format_instant

_HOUR = 3600 * SECOND


def _zone(test: Constraint) -> tzinfo | None:
    return None if test.zone is None else zone_named(test.zone)


def _order(before: bool, test: Constraint) -> Compiled:
    zone = _zone(test)
    constants = [*test.constants, *(member for values in test.sets for member in values.members)]
    stated = [read_time(value, zone) for _, value in constants]

    def build(operands: list[Any]) -> Predicate:
        try:
            bounds = stated + [read_time(operand, zone) for operand in operands]
        except ValueError as error:
            return unknown(f"the other time cannot be read: {error}")

        def holds(value: object) -> bool:
            instant = read_time(value, zone)
            outcomes = {instant < bound if before else instant > bound for bound in bounds}
            if len(outcomes) != 1:
                raise ValueError(
                    "it is so for some of the times only" if bounds else "there is none"
                )
            return outcomes.pop()

        return holds

    return with_operands(test, build)


def _order_implies(before: bool, one: Operands, other: Operands, outcome: bool) -> bool:
    with suppress(ValueError):
        ours, theirs = ([read_time(time, None) for _, time in each.values] for each in (one, other))
        return min(ours) <= min(theirs) if outcome is before else max(ours) >= max(theirs)
    return False


def _near(operand: Scalar, now: int) -> Iterable[object]:
    with suppress(ValueError, OverflowError):
        instant = read_time(operand, UTC)
        yield from (format_instant(instant + lag) for lag in (0, SECOND, -SECOND))
        yield from (format_instant(instant + lag * _HOUR) for lag in (24, -24))


def _minutes(spans: Iterable[tuple[str, Scalar]]) -> frozenset[int]:
    return frozenset().union(*(weekly_minutes(str(span)) for _, span in spans))


def _during(test: Constraint) -> Compiled:
    zone, minutes = _zone(test), _minutes(test.constants)
    if zone is None:
        raise ValueError("cg:during needs a cg:zone")
    return fixed(lambda value: minute_of_week(read_time(value, zone), zone) in minutes)


def _during_implies(one: Operands, other: Operands, outcome: bool) -> bool:
    ours, theirs = _minutes(one.values), _minutes(other.values)
    return ours <= theirs if outcome else theirs <= ours


def _checked_span(span: str) -> str:
    weekly_minutes(span)
    return span


def _through_the_week(operand: Scalar, now: int) -> Iterable[object]:
    return (format_instant(now - now % _HOUR + hour * _HOUR) for hour in range(7 * 24))


def _max_age(test: Constraint) -> Compiled:
    (longest,) = (int(value) for _, value in test.constants)
    zone = _zone(test)

    def holds(value: object, now: int) -> bool:
        instant = read_time(value, zone)
        if instant > now:
            raise ValueError("it lies in the future")
        return now - instant <= longest

    return Compiled(lambda context: lambda value: holds(value, context.at))


def _ages(operand: Scalar, now: int) -> Iterable[object]:
    with suppress(OverflowError):
        yield from (format_instant(now - int(operand) + lag) for lag in (0, -SECOND))


def _kind(name: str, before: bool) -> Kind:
    return Kind(
        name,
        "times",
        partial(_order, before),
        f"{name} {{}}",
        " and ",
        samples=_near,
        strangers=("2000-01-01T00:00:00Z", "2100-01-01T00:00:00Z"),
        implies=partial(_order_implies, before),
        modifier="zone",
    )


BEFORE, AFTER = _kind("before", True), _kind("after", False)
DURING = Kind(
    "during",
    "text",
    _during,
    "during {}",
    checked=_checked_span,
    samples=_through_the_week,
    implies=_during_implies,
    modifier="zone",
)
MAX_AGE = Kind(
    "maxAge",
    "duration",
    _max_age,
    "at most {} old",
    samples=_ages,
    implies=AT_MOST.implies,
    varies=True,
    modifier="zone",
)
