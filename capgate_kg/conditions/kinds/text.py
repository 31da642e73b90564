"""The tests that hold if a text matches one of their operands."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeAlias

from capgate_kg.conditions.kinds.kind import Implies, Kind, Operands
from capgate_kg.conditions.logic import Predicate, unknown
from capgate_kg.conditions.operands import Compiled, fixed
from capgate_kg.conditions.tree import Constraint
from capgate_kg.syntax.commands import CommandSet, check_command
from capgate_kg.syntax.folders import FolderSet, check_folder
from capgate_kg.syntax.hosts import HostSet, check_host_pattern
from capgate_kg.syntax.mail import check_domain, domain_of
from capgate_kg.syntax.patterns import PatternSet
from capgate_kg.text import quoted, shorten

_Matcher: TypeAlias = Callable[[list[str]], Predicate]
_Includes: TypeAlias = Callable[[list[str], list[str]], bool]
"""Whether the first operands match all that the second match."""

_NOT_TEXT = unknown("it is not text")


def on_text(matcher: _Matcher) -> Callable[[Constraint], Compiled]:
    def compile_test(test: Constraint) -> Compiled:
        operands = [str(value) for _, value in test.constants]
        if test.ignore_case:
            folded = matcher([each.casefold() for each in operands])
            return fixed(lambda v: folded(v.casefold()) if type(v) is str else _NOT_TEXT(v))
        matches = matcher(operands)
        return fixed(lambda value: matches(value) if type(value) is str else _NOT_TEXT(value))

    return compile_test


def by_inclusion(includes: _Includes = lambda many, few: False) -> Implies:
    """For a test that more operands can only make true more often, and unknown no more often."""

    def implies(one: Operands, other: Operands, outcome: bool) -> bool:
        few, many = (one.values, other.values) if outcome else (other.values, one.values)
        rest = [str(value) for _, value in few - many]
        with suppress(ValueError):
            return not rest or includes([str(value) for _, value in many], rest)
        return False

    return implies


def _as_values(matcher: _Matcher) -> _Includes:
    """For operands that match all that another does if they match its own text."""
    return lambda many, few: all(map(matcher(many), few))


def _patterns(operands: list[str]) -> Predicate:
    return PatternSet(operands).matches


def _commands(operands: list[str]) -> Predicate:
    return CommandSet(operands).matches


def _mail_domains(operands: list[str]) -> Predicate:
    domains = set(map(check_domain, operands))
    return lambda address: domain_of(address) in domains


def _has_parents_of(many: list[str], few: list[str]) -> bool:
    parents = tuple(host[1:] for host in many if host.startswith("*."))
    return all(host.endswith(parents) for host in few)


def _checked_command(operand: str) -> str:
    check_command(operand)
    return operand


def _expression(pattern: str, ignore_case: bool = False) -> Any:
    import re2  # Only a policy that has an expression pays for the library.

    options = re2.Options()
    options.dot_nl, options.case_sensitive, options.log_errors = True, not ignore_case, False
    options.never_capture = True
    try:
        return re2.compile(pattern, options)
    except re2.error as error:
        cause = error.args[0].decode(errors="replace")
        raise ValueError(f"{quoted(pattern)} is not an RE2 pattern: {shorten(cause)}") from None


def _checked_expression(pattern: str) -> str:
    _expression(pattern)
    return pattern


def _expressions(test: Constraint) -> Compiled:
    compiled = [_expression(str(value), test.ignore_case) for _, value in test.constants]

    def holds(value: object) -> bool:
        if type(value) is not str:
            return _NOT_TEXT(value)
        return any(each.fullmatch(value) is not None for each in compiled)

    return fixed(holds)


MATCHES = Kind(
    "matches",
    "text",
    _expressions,
    "matched by {}",
    checked=_checked_expression,
    strangers=("", "other", "1", "a b"),
    implies=by_inclusion(),
    by_text_alone=True,
    modifier="ignoreCase",
)
LIKE = Kind(
    "like",
    "text",
    on_text(_patterns),
    "like {}",
    samples=lambda operand, now: [str(operand).replace("*", run) for run in ("x", "")],
    strangers=("other",),
    implies=by_inclusion(_as_values(_patterns)),
    modifier="ignoreCase",
    by_text_alone=True,
)
UNDER = Kind(
    "under",
    "text",
    on_text(lambda folders: FolderSet(folders).contains),
    "under {}",
    checked=check_folder,
    samples=lambda operand, now: [f"{str(operand).rstrip('/')}/file"],
    strangers=("/elsewhere",),
    implies=by_inclusion(),  # A folder within another may be a link that leads out of it.
    varies=True,
)
HOST = Kind(
    "host",
    "text",
    on_text(lambda hosts: HostSet(hosts).matches),
    "at the host {}",
    checked=check_host_pattern,
    samples=lambda operand, now: [f"https://{str(operand).replace('*', 'x')}/"],
    strangers=("https://other.invalid/",),
    implies=by_inclusion(_has_parents_of),
    by_text_alone=True,
)
MAIL_DOMAIN = Kind(
    "mailDomain",
    "text",
    on_text(_mail_domains),
    "an address at {}",
    checked=check_domain,
    samples=lambda operand, now: [f"someone@{operand}"],
    strangers=("someone@other.invalid",),
    implies=by_inclusion(),
    by_text_alone=True,
)
COMMAND = Kind(
    "command",
    "text",
    on_text(_commands),
    "a command that starts with {}",
    checked=_checked_command,
    strangers=("true",),
    implies=by_inclusion(_as_values(_commands)),
    by_text_alone=True,
)
