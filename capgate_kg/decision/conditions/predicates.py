"""The tests of a selector, compiled to predicates."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

from capgate_kg.decision.conditions.logic import Predicate, all_of, unknown
from capgate_kg.decision.conditions.members import Members, membership
from capgate_kg.decision.conditions.tree import Constraint, Scalar
from capgate_kg.decision.request import Request
from capgate_kg.syntax.commands import CommandSet
from capgate_kg.syntax.folders import FolderSet
from capgate_kg.syntax.hosts import HostSet
from capgate_kg.syntax.mail import check_domain, domain_of
from capgate_kg.syntax.numbers import Number, as_number
from capgate_kg.syntax.paths import UNKNOWN, Path
from capgate_kg.syntax.patterns import PatternSet
from capgate_kg.syntax.times import parse_instant

Own: TypeAlias = Mapping[str, Sequence[Scalar]]
"""The literals that the principal being judged has, by property IRI."""

Bind: TypeAlias = Callable[[Request, Own], Predicate]


class Compiled(NamedTuple):
    """`bind` gives the predicate for one request. If that never varies, it is also `fixed`."""

    bind: Bind
    fixed: Predicate | None = None


def compile_tests(tests: Sequence[Constraint]) -> Compiled:
    """Tests that must all hold. Raises ValueError for an operand that its test cannot use."""
    compiled = [_COMPILERS[test.name](test) for test in tests]
    if len(compiled) == 1:
        return compiled[0]
    fixed = [one.fixed for one in compiled if one.fixed is not None]
    if len(fixed) == len(compiled):
        return _fixed(all_of(fixed))
    return Compiled(lambda request, own: all_of([one.bind(request, own) for one in compiled]))


def values_at(path: Path, request: Request) -> list[Any] | None:
    return path.select(request.args if path.root == "args" else request.facts)


def _fixed(holds: Predicate) -> Compiled:
    return Compiled(lambda request, own: holds, holds)


def _with_operands(test: Constraint, build: Callable[[list[Any]], Predicate]) -> Compiled:
    """`build` takes the values of `cg:from` and `cg:own`: once a request, not once a value."""
    if not test.paths and not test.own:
        return _fixed(build([]))

    def bind(request: Request, own: Own) -> Predicate:
        try:
            return build(operands_from(test, request, own))
        except ValueError as error:
            return unknown(str(error))

    return Compiled(bind)


def operands_from(test: Constraint, request: Request, own: Own) -> list[Any]:
    """The values of `cg:from` and `cg:own`. Raises ValueError if any is absent or unknown."""
    operands: list[Any] = []
    for path in test.paths:
        values = values_at(path, request)
        if values is None:
            raise ValueError(f"{path.text} is absent")
        if UNKNOWN in values:
            raise ValueError(f"{path.text} does not fit the request")
        operands += values
    for iri in test.own:
        if not own.get(iri):
            raise ValueError(f"the principal has no <{iri}>")
        operands += own[iri]
    return operands


def _membership(test: Constraint) -> Compiled:
    groups = [values.members.hashed for values in test.sets]
    if test.constants:
        groups.append(Members(value for _, value in test.constants))
    wanted = test.name == "oneOf"

    def build(operands: list[Any]) -> Predicate:
        return membership([*groups, Members(operands)] if operands else groups, wanted)

    return _with_operands(test, build)


def _bound(test: Constraint) -> Compiled:
    constants = [*test.constants, *(member for values in test.sets for member in values.members)]
    fixed = _bounds(value for _, value in constants)
    extremes = [min(fixed), max(fixed)] if fixed else []
    at_most = test.name == "atMost"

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

    return _with_operands(test, build)


def _bounds(operands: Iterable[object]) -> list[Number]:
    bounds = []
    for operand in operands:
        number = as_number(operand)
        if number is None:
            raise ValueError("the bound is not a number")
        bounds.append(number)
    return bounds


def _on_text(matcher: Callable[[list[str]], Predicate]) -> Callable[[Constraint], Compiled]:
    def compile_test(test: Constraint) -> Compiled:
        matches = matcher([str(value) for _, value in test.constants])
        return _fixed(lambda value: matches(value) if type(value) is str else _NOT_TEXT(value))

    return compile_test


def _mail_domains(operands: list[str]) -> Predicate:
    domains = set(map(check_domain, operands))
    return lambda address: domain_of(address) in domains


def _max_age(test: Constraint) -> Compiled:
    (longest,) = (int(value) for _, value in test.constants)

    def holds(value: object, now: int) -> bool:
        instant = parse_instant(value) if type(value) is str else None
        if instant is None:
            raise ValueError("it is not an RFC 3339 time with a zone")
        if instant > now:
            raise ValueError("it lies in the future")
        return now - instant <= longest

    return Compiled(lambda request, own: lambda value: holds(value, request.at))


_NOT_TEXT = unknown("it is not text")
_COMPILERS: dict[str, Callable[[Constraint], Compiled]] = {
    "oneOf": _membership,
    "noneOf": _membership,
    "atMost": _bound,
    "atLeast": _bound,
    "like": _on_text(lambda patterns: PatternSet(patterns).matches),
    "under": _on_text(lambda folders: FolderSet(folders).contains),
    "host": _on_text(lambda hosts: HostSet(hosts).matches),
    "mailDomain": _on_text(_mail_domains),
    "command": _on_text(lambda commands: CommandSet(commands).matches),
    "maxAge": _max_age,
}
