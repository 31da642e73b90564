"""`cg:oneOf` and `cg:noneOf`."""

from collections.abc import Iterable
from functools import partial
from typing import Any

from capgate_kg.conditions.kinds.kind import Kind, Operands
from capgate_kg.conditions.logic import Predicate
from capgate_kg.conditions.members import Members, fold_case, membership
from capgate_kg.conditions.operands import Compiled, with_operands
from capgate_kg.conditions.tree import Constant, Constants, Constraint, Scalar
from capgate_kg.syntax.numbers import around, as_number


def _compile(wanted: bool, test: Constraint) -> Compiled:
    folds = test.ignore_case
    groups = [values.members.folded if folds else values.members.hashed for values in test.sets]
    if test.constants:
        constants = Constants(test.constants)
        groups.append(constants.folded if folds else constants.hashed)

    def build(operands: list[Any]) -> Predicate:
        given = map(fold_case, operands) if folds else operands
        holds = membership([*groups, Members(given)] if operands else groups, wanted)
        return (lambda value: holds(fold_case(value))) if folds else holds

    return with_operands(test, build)


def _samples(operand: Scalar, now: int) -> Iterable[object]:
    if isinstance(operand, str):
        return (operand,)
    return (operand, not operand) if isinstance(operand, bool) else around(operand)


def _implies(wanted: bool, one: Operands, other: Operands, outcome: bool) -> bool:
    if outcome is wanted:
        return one.values <= other.values
    # A value is known to differ from the operands only if one of them is of its type.
    is_empty = not (other.values or other.paths)
    return other.values <= one.values and (
        is_empty or _comparable(one.values) <= _comparable(other.values)
    )


def _comparable(values: frozenset[Constant]) -> set[str]:
    """The types of value that `cg:oneOf` can compare with these operands."""
    types = set()
    for kind, value in values:
        types.add(kind)
        if kind == "text":
            types.add("decimal text")
        if as_number(value) is not None:
            types |= {"number", "decimal text"}
    return types


def _kind(name: str, wanted: bool, words: str, words_for_one: str) -> Kind:
    compile, implies = partial(_compile, wanted), partial(_implies, wanted)
    return Kind(
        name,
        "scalars",
        compile,
        words,
        ", ",
        words_for_one,
        samples=_samples,
        implies=implies,
        modifier="ignoreCase",
    )


ONE_OF = _kind("oneOf", True, "one of {}", "equal to {}")
NONE_OF = _kind("noneOf", False, "none of {}", "different from {}")
