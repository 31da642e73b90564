"""A test's predicate, made once if its operands are fixed, and otherwise once for each call."""

from collections.abc import Callable
from typing import Any, NamedTuple

from capgate_kg.conditions.context import Context, read
from capgate_kg.conditions.logic import Predicate, unknown
from capgate_kg.conditions.tree import Anchored, Constraint, Source
from capgate_kg.syntax.graph_paths import GraphPath, Node
from capgate_kg.syntax.paths import UNKNOWN


class Compiled(NamedTuple):
    """`bind` gives the predicate for one call. If that never varies, it is also `fixed`."""

    bind: Callable[[Context], Predicate]
    fixed: Predicate | None = None


def fixed(holds: Predicate) -> Compiled:
    return Compiled(lambda context: holds, holds)


def with_operands(test: Constraint, build: Callable[[list[Any]], Predicate]) -> Compiled:
    """`build` takes the values of `cg:from` and `cg:own`: once a request, not once a value."""
    if not test.paths and not test.own:
        return fixed(build([]))

    def bind(context: Context) -> Predicate:
        try:
            return build(operands_from(test, context))
        except ValueError as error:
            return unknown(str(error))

    return Compiled(bind)


def operands_from(test: Constraint, context: Context) -> list[Any]:
    """The values of `cg:from` and `cg:own`. Raises ValueError if any is absent or unknown."""
    operands: list[Any] = []
    for path in test.paths:
        values = read(path, context)
        through_graph = isinstance(path.path if isinstance(path, Anchored) else path, GraphPath)
        if values is None or (through_graph and not values):
            raise ValueError(f"{path.text} is absent")
        if any(type(value) is Node for value in values):
            raise ValueError(f"{path.text} leads to a node, and not to a value")
        # A message that was not kept takes nothing from what the user's others mention.
        is_heard = (test.name, path.root) == ("mentionedIn", "session") and len(values) > 1
        if UNKNOWN in values and not is_heard:
            raise ValueError(f"{path.text} {unreached(path)}")
        operands += values
    for iri in test.own:
        if not context.own.get(iri):
            raise ValueError(f"the principal has no <{iri}>")
        operands += context.own[iri]
    return operands


def unreached(path: Source) -> str:
    """Why a path gave an unknown value."""
    is_recalled = path.root in ("earlier", "session")
    return "has a value that is not known" if is_recalled else "does not fit the request"
