"""Every kind of test, each as one record. Nothing else in the package lists them."""

from collections.abc import Sequence

from capgate_kg.conditions.kinds import bounds, equality, mentions, nodes, text, times
from capgate_kg.conditions.kinds.kind import Kind, Operands
from capgate_kg.conditions.logic import all_of
from capgate_kg.conditions.operands import Compiled, fixed
from capgate_kg.conditions.tree import Constraint

__all__ = ["KINDS", "Kind", "Operands", "comparisons", "compile_tests"]

KINDS = {
    kind.name: kind
    for kind in (
        *(equality.ONE_OF, equality.NONE_OF, bounds.AT_LEAST, bounds.AT_MOST),
        *(text.LIKE, text.UNDER, text.HOST, text.MAIL_DOMAIN, text.COMMAND, times.MAX_AGE),
        *(text.MATCHES, mentions.MENTIONED_IN, times.BEFORE, times.AFTER, times.DURING),
        *(nodes.IS, nodes.SATISFIES),
    )
}


def comparisons() -> tuple[str, ...]:
    """The tests whose operands may be sets, values of the call or properties of the principal."""
    return tuple(name for name, kind in KINDS.items() if kind.compares)


def compile_tests(tests: Sequence[Constraint]) -> Compiled:
    """Tests that must all hold. Raises ValueError for an operand that its test cannot use."""
    compiled = [KINDS[test.name].compile(test) for test in tests]
    if len(compiled) == 1:
        return compiled[0]
    constant = [one.fixed for one in compiled if one.fixed is not None]
    if len(constant) == len(compiled):
        return fixed(all_of(constant))
    return Compiled(lambda context: all_of([one.bind(context) for one in compiled]))
