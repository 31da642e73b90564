"""A condition as plain data. Every tuple is sorted, so equal rules give equal trees."""

from collections.abc import Iterable
from decimal import Decimal
from functools import cached_property
from typing import NamedTuple, TypeAlias

from capgate_kg.conditions.members import Members
from capgate_kg.syntax.numbers import spell
from capgate_kg.syntax.paths import Path

Scalar: TypeAlias = str | bool | int | Decimal

COMBINATORS = ("allOf", "anyOf", "not")
SELECTORS = ("value", "every", "some", "count", "sum")


class Constant(NamedTuple):
    """A literal with its type, since Python holds `True` equal to 1."""

    type: str
    """One of "text", "number", "boolean" and "duration" (in nanoseconds)."""
    value: Scalar

    @classmethod
    def of(cls, value: Scalar) -> "Constant":
        if isinstance(value, str):
            return cls("text", value)
        return cls("boolean" if isinstance(value, bool) else "number", value)


class Constants(frozenset[Constant]):
    """The members of a set."""

    @cached_property
    def hashed(self) -> Members:
        """Made once, however many conditions use the set."""
        return Members(value for _, value in self)


class ValueSet(NamedTuple):
    """A `cg:Set`. The IRI is empty for a blank node."""

    iri: str
    members: Constants


class Constraint(NamedTuple):
    """One test, named as in `kinds.KINDS`, with its operands by kind."""

    name: str
    constants: tuple[Constant, ...] = ()
    sets: tuple[ValueSet, ...] = ()
    paths: tuple[Path, ...] = ()
    """Of `cg:from`."""
    own: tuple[str, ...] = ()
    """The property IRIs of `cg:own`."""


class Rule(NamedTuple):
    """A combinator with its `parts`, or a selector with the other fields. It holds no message."""

    kind: str
    """One of COMBINATORS or SELECTORS."""
    parts: tuple["Rule", ...] = ()
    path: Path | None = None
    tests: tuple[Constraint, ...] = ()
    where: tuple[Constraint, ...] = ()
    if_absent: bool | None = None


def selector_key(rule: Rule) -> str:
    """Text that orders the selectors of one policy, and differs wherever they do."""
    tests, where = (list(map(_test_key, tests)) for tests in (rule.tests, rule.where))
    return repr((rule.path and rule.path.text, rule.kind, tests, where, rule.if_absent))


def set_key(values: ValueSet) -> str:
    """Text that tells the sets of one policy apart. A named set is never read through for it."""
    return values.iri or repr(_spellings(values.members))


def _test_key(test: Constraint) -> tuple[object, ...]:
    paths = [path.text for path in test.paths]
    return test.name, _spellings(test.constants), list(map(set_key, test.sets)), paths, test.own


def _spellings(constants: Iterable[Constant]) -> list[tuple[str, str]]:
    return sorted(
        (kind, spell(value) if isinstance(value, Decimal) else str(value))
        for kind, value in constants
    )
