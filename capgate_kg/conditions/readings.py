"""The values that conditions read from the graph for one call. An approval covers them.

Nothing is passed over because an earlier part settled the outcome. Where a condition only asks
whether a path reaches a node, the answer is the value.
"""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from hashlib import sha256
from typing import Any, TypeAlias

from capgate_kg.conditions.condition import Combination, Condition, Selection
from capgate_kg.conditions.context import Context, read
from capgate_kg.conditions.kinds.nodes import resolved
from capgate_kg.conditions.tree import CALLER, Constraint, source_key
from capgate_kg.syntax.graph_paths import Node

_Seen: TypeAlias = dict[tuple[Condition, Node], str]


def of_condition(condition: Condition, context: Context, seen: _Seen | None = None) -> str:
    """A digest, so that nesting does not make it grow. Empty if it does not read the graph."""
    if not condition.reads.graph:
        return ""
    seen, focus = {} if seen is None else seen, context.focus
    if type(focus) is Node and (condition, focus) in seen:  # It may be met by many routes.
        return seen[condition, focus]
    text = "; ".join(_parts(condition, context, seen))
    digest = sha256(text.encode("utf-8", "surrogatepass")).hexdigest()
    if type(focus) is Node:
        seen[condition, focus] = digest
    return digest


def of_operands(test: Constraint, context: Context) -> str:
    anchors = (anchor for anchor in test.nodes if anchor != CALLER)
    parts = [f"{each.name} = {_spelt(resolved([each], context)[0])}" for each in anchors]
    for source in test.paths:
        if source.root in ("graph", "anchored"):
            with suppress(ValueError):
                parts.append(f"{source_key(source)} = {_spelt(read(source, context) or ())}")
    return "; ".join(sorted(parts))


def _parts(condition: Condition, context: Context, seen: _Seen) -> Iterator[str]:
    if (about := condition.tree.about) is not None:
        nodes, _ = resolved([about], context)
        yield f"{about.name} = {_spelt(nodes)}"
        if not nodes:
            return
        context = context.focused(nodes[0])
    if isinstance(condition, Combination):
        yield from sorted(f"({of_condition(part, context, seen)})" for part in condition.parts)
        return
    assert isinstance(condition, Selection)
    rule, selector = condition.tree, condition.selector
    tests = rule.tests + rule.where
    yield from sorted(of_operands(test, context) for test in tests)
    try:
        if selector.asks_for_a_node:
            yield f"{source_key(selector.path)} reaches {selector.reaches(context)}"
            return
        values = read(selector.path, context) or ()
    except ValueError:
        yield f"{source_key(selector.path)} is unknown"
        return
    nested = [each for test in tests for each in test.conditions]

    def described(value: Any) -> str:
        inner = sorted(of_condition(each, context.focused(value), seen) for each in nested)
        return f"{_spelt([value]) if selector.path.root == 'graph' else ''} {inner}"

    yield f"{source_key(selector.path)} = {sorted(map(described, values))}"


def _spelt(values: Iterable[Any]) -> str:
    """A blank node gets another label at each load, so it is known by what is read of it."""
    spellings = ((each.iri or "[]") if type(each) is Node else repr(each) for each in values)
    return " ".join(sorted(spellings))
