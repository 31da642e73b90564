"""`cg:atMost` and `cg:atLeast`."""

from collections.abc import Iterable
from functools import partial
from typing import Any

from capgate_kg.conditions.kinds.kind import Kind, Operands
from capgate_kg.conditions.logic import Predicate, unknown
from capgate_kg.conditions.operands import Compiled, with_operands
from capgate_kg.conditions.tree import Constraint, Scalar
from capgate_kg.syntax.numbers import Number, around, as_number


def _compile(at_most: bool, test: Constraint) -> Compiled:
    constants = [*test.constants, *(member for values in test.sets for member in values.members)]
    fixed = _bounds(value for _, value in constants)
    extremes = [min(fixed), max(fixed)] if fixed else []

    def build(operands: list[Any]) -> Predicate:
        bounds = extremes + _bounds(operands)
        if not bounds:
            return unknown("there is no bound")
        lowest, highest = min(bounds), max(bounds)

        def holds(value: object) -> bool:
            number = as_number(value)
            if number is None:
                raise ValueError("it is not a number")
            if number <= lowest if at_most else number >= highest:
                return True
            if number > highest if at_most else number < lowest:
                return False
            raise ValueError("it is within some of the bounds only")

        return holds

    return with_operands(test, build)


def _bounds(operands: Iterable[object]) -> list[Number]:
    bounds = []
    for operand in operands:
        number = as_number(operand)
        if number is None:
            raise ValueError("the bound is not a number")
        bounds.append(number)
    return bounds


def _implies(at_most: bool, one: Operands, other: Operands, outcome: bool) -> bool:
    mine, theirs = ([as_number(value) for _, value in test.values] for test in (one, other))
    ours, others = ([bound for bound in each if bound is not None] for each in (mine, theirs))
    if None in (*mine, *theirs) or not ours:
        return False
    if not others:  # Then a path must bring a bound, or the test is unknown.
        return any(not path.plural for path in other.paths)
    if outcome is not at_most:
        return max(ours) >= max(others)
    return min(ours) <= min(others)


def _samples(operand: Scalar, now: int) -> Iterable[object]:
    number = as_number(operand)
    return () if number is None else around(number)


def _kind(name: str, at_most: bool, words: str) -> Kind:
    compile, implies = partial(_compile, at_most), partial(_implies, at_most)
    return Kind(name, "numbers", compile, words, " and ", samples=_samples, implies=implies)


AT_MOST = _kind("atMost", True, "at most {}")
AT_LEAST = _kind("atLeast", False, "at least {}")
