"""Exact numbers: what counts as one, and arithmetic that never rounds."""

from collections.abc import Iterable
from decimal import Context, Decimal, Inexact, InvalidOperation, Overflow
from typing import TypeAlias

from capgate_kg.syntax import lazy

Number: TypeAlias = int | Decimal

MAX_DIGITS = 100
"""The most digits that a number may have on each side of its decimal point."""

_BOUND = 10**MAX_DIGITS
_PLAIN = lazy.pattern(r"[+-]?(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)")

EXACT = Context(prec=4 * MAX_DIGITS, traps=[Inexact, InvalidOperation, Overflow])
"""Wide enough for any sum of numbers. The thread's own context would round at 28 digits."""


def as_number(value: object) -> Number | None:
    """The exact value of an integer, float, decimal or plain decimal text; otherwise None."""
    if type(value) is int:
        return value if -_BOUND < value < _BOUND else None
    if type(value) is float:
        shortest = Decimal(repr(value))
        # Within this range, the 17 digits of a float cannot pass the limit.
        return shortest if 1e-80 < value < 1e80 else _bounded(shortest)
    if type(value) is Decimal:
        return _bounded(value)
    if type(value) is str and len(value) <= 2 * MAX_DIGITS + 2 and _PLAIN.fullmatch(value):
        return _bounded(Decimal(value))
    return None


def _bounded(number: Decimal) -> Decimal | None:
    exponent = number.as_tuple().exponent  # A letter for NaN and the infinities.
    if isinstance(exponent, int) and exponent >= -MAX_DIGITS and number.adjusted() < MAX_DIGITS:
        return number
    return None


def total(numbers: Iterable[Number]) -> Number:
    """The exact sum."""
    result: Number = 0
    for number in numbers:
        both_whole = type(result) is int and type(number) is int
        result = result + number if both_whole else EXACT.add(result, number)
    return result


def spell(number: Number) -> str:
    """The one plain spelling of a value: 600, 600.0 and 6e2 all give "600"."""
    if type(number) is int:
        return str(number)
    return format(EXACT.normalize(number), "f") if number else "0"


def around(number: Number) -> list[Number]:
    """A bound, and a value on each side of it."""
    step = 1 if number == int(number) else Decimal(1).scaleb(-len(spell(number).split(".")[1]))
    return [number, EXACT.add(number, step), EXACT.subtract(number, step)]
