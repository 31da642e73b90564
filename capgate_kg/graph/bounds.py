"""Rules that hold a call against a number of each human's own.

Everybody's number may differ, and yet one call divides them only into those above and below it.
"""

from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

from capgate_kg.conditions.reads import of_test
from capgate_kg.conditions.tree import CALLER, Anchored
from capgate_kg.rules import Capability, Principal, Standing
from capgate_kg.syntax.graph_paths import GraphPath
from capgate_kg.syntax.numbers import Number, as_number

if TYPE_CHECKING:
    from capgate_kg.conditions.condition import Condition
else:
    Condition = object  # Quoted in a NamedTuple, a name starts the compiler, which takes 1 ms.


class Bound(NamedTuple):
    """A condition whose outcome moves only one way as a principal's number at `link` grows."""

    condition: Condition
    link: str

    def of(self, principal: Principal) -> Number | None:
        """None unless they have exactly one value, and it is a number."""
        values = principal.own.get(self.link, ())
        return as_number(values[0]) if len(values) == 1 else None


def bounds_in(standing: Standing) -> Iterator[Bound]:
    for grant in standing.grants:
        yield from filter(None, map(_bound, grant.capability.checks))


def has_own_limit(rule: Capability) -> bool:
    """Whether the graph gives its limit from the caller's node, whatever the call."""
    operand = rule.limit_from
    return (
        operand is not None
        and not operand.own
        and all(
            isinstance(it, Anchored) and it.about is CALLER and isinstance(it.path, GraphPath)
            for it in operand.paths
        )
    )


def without_bounds(standing: Standing) -> Standing:
    """With only the rules that must be judged for each value."""

    def rest(rule: Capability) -> Capability:
        checks = tuple(each for each in rule.checks if _bound(each) is None)
        return rule._replace(
            checks=checks, limit_from=None if has_own_limit(rule) else rule.limit_from
        )

    grants = (it._replace(capability=rest(it.capability)) for it in standing.grants)
    return standing._replace(grants=tuple(grants))


def _bound(condition: Condition) -> Bound | None:
    tree = condition.tree
    if (
        not condition.reads.own
        or condition.reads.has(CALLER)
        or condition.reads.history
        or tree.path is None
    ):
        return None
    personal = [test for test in tree.tests + tree.where if of_test(test).own]
    if len(personal) != 1 or (test := personal[0]) not in tree.tests:
        return None
    is_plain = test.name in ("atMost", "atLeast") and len(test.own) == 1
    return Bound(condition, test.own[0]) if is_plain else None
