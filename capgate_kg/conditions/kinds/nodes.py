"""`cg:is` and `cg:satisfies`."""

from collections.abc import Sequence

from capgate_kg.conditions.context import Context
from capgate_kg.conditions.kinds.kind import Kind
from capgate_kg.conditions.logic import Predicate
from capgate_kg.conditions.operands import Compiled
from capgate_kg.conditions.tree import Anchor, Constraint
from capgate_kg.syntax.graph_paths import Node
from capgate_kg.syntax.paths import UNKNOWN


def resolved(anchors: Sequence[Anchor], context: Context) -> tuple[list[Node], str | None]:
    """The nodes that are known, and why any other is not."""
    nodes, doubt = [], None
    for anchor in anchors:
        try:
            if (node := context.resolve(anchor)) is None:
                raise ValueError(f"{anchor.name} is absent")
            nodes.append(node)
        except ValueError as error:
            doubt = doubt or str(error)
    return nodes, doubt


def _is(test: Constraint) -> Compiled:
    def bind(context: Context) -> Predicate:
        nodes, doubt = resolved(test.nodes, context)

        def holds(value: object) -> bool:
            if type(value) is not Node:
                raise ValueError("it is not a node")
            if doubt is not None and value not in nodes:
                raise ValueError(doubt)
            return value in nodes

        return holds

    return Compiled(bind)


def _satisfies(test: Constraint) -> Compiled:
    def all_hold(inner: Context) -> bool | None:
        is_sure = True
        for condition in test.conditions:
            outcome = condition.test(inner)
            if outcome is False:
                return False
            is_sure = is_sure and outcome is True
        return is_sure or None

    def holds(value: object, context: Context) -> bool:
        if value is UNKNOWN:
            raise ValueError("it is unknown")
        inner = context.focused(value)
        if type(value) is not Node or inner.known is None:
            outcome = all_hold(inner)
        elif (all_hold, value) in inner.known:  # Nested tests meet a node by many routes.
            outcome = inner.known[all_hold, value]
        else:
            outcome = inner.known[all_hold, value] = all_hold(inner)
        if outcome is None:
            raise ValueError("a condition on it is unknown")
        return outcome

    return Compiled(lambda context: lambda value: holds(value, context))


IS = Kind("is", "nodes", _is, "{}")
SATISFIES = Kind("satisfies", "conditions", _satisfies, "such that {}", " and ")
