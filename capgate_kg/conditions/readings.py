"""The values that conditions read from the graph for one call. An approval covers them.

Nothing is passed over because an earlier part settled the outcome. Where a condition only asks
whether a path reaches a node, the answer is the value.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

from capgate_kg.conditions.condition import Combination, Condition, Selection
from capgate_kg.conditions.context import Context, read
from capgate_kg.conditions.kinds.nodes import resolved
from capgate_kg.conditions.tree import CALLER, Constraint, Source, source_key


def of_condition(condition: Condition, context: Context) -> Iterator[str]:
    if not condition.reads.graph:
        return
    about = condition.tree.about
    if about is not None:
        nodes, _ = resolved([about], context)
        yield f"{about.name} = {nodes}"
        if not nodes:
            return
        context = context.focused(nodes[0])
    if isinstance(condition, Combination):
        for part in condition.parts:
            yield from of_condition(part, context)
        return
    assert isinstance(condition, Selection)
    rule, path = condition.tree, condition.selector.path
    values: Sequence[Any] = ()
    with suppress(ValueError):
        if condition.selector.asks_for_a_node:
            yield f"{_place(path, context)} reaches {condition.selector.reaches(context)}"
        else:
            values = read(path, context) or ()
            yield from [f"{_place(path, context)} = {values}"] if path.root == "graph" else ()
    for test in rule.tests + rule.where:
        yield from of_operands(test, context)
        for nested in test.conditions:
            for value in values:
                yield from of_condition(nested, context.focused(value))


def of_operands(test: Constraint, context: Context) -> Iterator[str]:
    for anchor in set(test.nodes) - {CALLER}:
        yield f"{anchor.name} = {resolved([anchor], context)[0]}"
    for source in test.paths:
        if source.root in ("graph", "anchored"):
            with suppress(ValueError):
                yield f"{_place(source, context)} = {read(source, context)}"


def _place(source: Source, context: Context) -> str:
    return f"{context.focus if source.root == 'graph' else ''} {source_key(source)}"
