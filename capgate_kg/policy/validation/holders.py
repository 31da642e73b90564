"""Who holds which role."""

from collections.abc import Callable, Iterable
from functools import cache

from capgate_kg.policy.validation.parsed import Parsed, Term


def reachable(step: Callable[[Term], Iterable[Term]], start: Term) -> set[Term]:
    """All that one step or more lead to. Cycles end."""
    found: set[Term] = set()
    pending = [start]
    while pending:
        fresh = set(step(pending.pop())) - found
        found |= fresh
        pending += fresh
    return found


class Holders:
    """Each answer is worked out when first asked for, and includes the node asked about."""

    def __init__(self, graph: Parsed) -> None:
        self.principals: set[Term] = set(graph.instances("Agent", "Human"))
        below = graph.uses("hasRole")
        self.of: Callable[[Term], set[Term]] = cache(
            lambda role: {role} | reachable(lambda node: below.get(node, ()), role)
        )
