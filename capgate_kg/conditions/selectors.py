"""From the values at a path to the outcome of a condition."""

from collections.abc import Callable
from typing import Any, TypeAlias

from capgate_kg.conditions.context import Context, read
from capgate_kg.conditions.kinds import compile_tests
from capgate_kg.conditions.logic import every, some
from capgate_kg.conditions.tree import Rule
from capgate_kg.syntax.numbers import Number, as_number, total
from capgate_kg.syntax.paths import UNKNOWN, Path

Test: TypeAlias = Callable[[Context], bool | None]


class Selector:
    """One selector with its tests, compiled."""

    __slots__ = ("path", "rule", "tests", "where")

    def __init__(self, rule: Rule) -> None:
        """Raises ValueError if the rule is not a well-formed selector."""
        if rule.path is None or not rule.tests:
            raise ValueError(f"cg:{rule.kind} needs a path and a test")
        if rule.path.plural == (rule.kind == "value"):
            needs = "no" if rule.path.plural else "a"
            raise ValueError(f"cg:{rule.kind} needs a path with {needs} [*]")
        if rule.where and rule.kind != "count":
            raise ValueError("cg:where belongs with cg:count")
        self.rule = rule
        self.path: Path = rule.path
        self.tests = compile_tests(rule.tests)
        self.where = compile_tests(rule.where)

    def subjects(self, values: list[Any], context: Context) -> list[Any]:
        """What the tests are applied to. Raises ValueError if a count or sum is unknown."""
        if self.rule.kind == "sum":
            return [total(map(_term, values))]
        if self.rule.kind != "count":
            return values
        if UNKNOWN in values:
            raise ValueError("the path does not fit the request")
        if self.rule.where:
            return [sum(map(self.where.bind(context), values))]
        return [len(values)]

    def compile(self) -> Test:
        """A function that never raises: any fault is unknown."""
        path = self.path
        if_absent, subjects, (bind, fixed) = self.rule.if_absent, self.subjects, self.tests
        plural, quantify = self.path.plural, some if self.rule.kind == "some" else every

        def test(context: Context) -> bool | None:
            try:
                values = read(path, context)
                if values is None:
                    return if_absent
                holds = fixed or bind(context)
                if plural:
                    return quantify(subjects(values, context), holds)
                return holds(values[0])
            except Exception:  # noqa: BLE001 - A rule that broke must neither pass nor be skipped.
                return None

        return test


def _term(value: object) -> Number:
    number = as_number(value)
    if number is None:
        raise ValueError("a term is not a number")
    if number < 0:
        raise ValueError("a term is negative")
    return number
