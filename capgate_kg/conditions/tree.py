"""A condition as plain data. Every tuple is sorted, so equal rules give equal trees."""

from collections.abc import Iterable
from decimal import Decimal
from functools import cached_property
from hashlib import sha256
from typing import TYPE_CHECKING, Literal, NamedTuple, TypeAlias

from capgate_kg.conditions.members import Members, fold_case
from capgate_kg.syntax.graph_paths import GraphPath, Node
from capgate_kg.syntax.iris import local_name
from capgate_kg.syntax.numbers import spell
from capgate_kg.syntax.paths import Path

if TYPE_CHECKING:
    from capgate_kg.conditions.condition import Condition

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

    @cached_property
    def folded(self) -> Members:
        return Members(fold_case(value) for _, value in self)


class ValueSet(NamedTuple):
    """A `cg:Set`. The IRI is empty for a blank node."""

    iri: str
    members: Constants


class Entity(NamedTuple):
    """The node that a request names. With no `key`, the value at `path` is its IRI."""

    iri: str
    path: Path
    of_class: str
    key: str | None

    @property
    def name(self) -> str:
        return local_name(self.iri or self.of_class)


class Party(NamedTuple):
    """`cg:Caller` or `cg:Requester`."""

    name: str


CALLER, REQUESTER = Party("the caller"), Party("the requester")

Anchor: TypeAlias = Entity | Party | Node
"""What `cg:about` and `cg:is` take. Each has a `name`."""


class Anchored(NamedTuple):
    """An operand's path, with a focus of its own."""

    about: Anchor
    path: Path | GraphPath
    root: Literal["anchored"] = "anchored"

    @property
    def text(self) -> str:
        return f"{self.path.text} of {self.about.name}"

    @property
    def plural(self) -> bool:
        return self.path.plural


Source: TypeAlias = Path | GraphPath | Anchored


class Constraint(NamedTuple):
    """One test, named as in `kinds.KINDS`, with its operands by kind."""

    name: str
    constants: tuple[Constant, ...] = ()
    sets: tuple[ValueSet, ...] = ()
    paths: tuple[Source, ...] = ()
    """Of `cg:from`."""
    own: tuple[str, ...] = ()
    """The property IRIs of `cg:own`."""
    nodes: tuple[Anchor, ...] = ()
    conditions: tuple["Condition", ...] = ()
    ignore_case: bool = False
    zone: str | None = None


class Rule(NamedTuple):
    """A combinator with its `parts`, or a selector with the other fields. It holds no message."""

    kind: str
    """One of COMBINATORS or SELECTORS."""
    parts: tuple["Rule", ...] = ()
    path: Path | GraphPath | None = None
    tests: tuple[Constraint, ...] = ()
    where: tuple[Constraint, ...] = ()
    if_absent: bool | None = None
    about: Anchor | None = None


def selector_key(rule: Rule) -> str:
    """Text that orders the selectors of one policy, and differs wherever they do."""
    tests, where = (list(map(_test_key, tests)) for tests in (rule.tests, rule.where))
    return repr(
        (rule.path and source_key(rule.path), rule.kind, tests, where, rule.if_absent, rule.about)
    )


def source_key(source: Source) -> str:
    if isinstance(source, Anchored):
        return f"{source_key(source.path)} of {source.about!r}"
    return source.text if isinstance(source, Path) else source.key


def set_key(values: ValueSet) -> str:
    """Text that tells the sets of one policy apart. A named set is never read through for it."""
    return values.iri or repr(_spellings(values.members))


def _test_key(test: Constraint) -> tuple[object, ...]:
    operands = _spellings(test.constants), list(map(set_key, test.sets)), test.own, test.nodes
    nested = [condition.rule_key for condition in test.conditions]
    key = (test.name, *operands[:2], list(map(source_key, test.paths)), *operands[2:])
    return (*key, sha256(repr(nested).encode()).hexdigest(), test.ignore_case, test.zone)


def _spellings(constants: Iterable[Constant]) -> list[tuple[str, str]]:
    return sorted(
        (kind, spell(value) if isinstance(value, Decimal) else str(value))
        for kind, value in constants
    )
