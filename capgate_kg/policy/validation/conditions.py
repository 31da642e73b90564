"""Conditions as whole trees: their depth and their size."""

from collections.abc import Iterator

from rdflib import URIRef

from capgate_kg.policy.validation.chains import links, walk
from capgate_kg.policy.validation.ontology import COMBINATORS, COMPARISONS, NESTING, SELECTORS
from capgate_kg.policy.validation.parsed import Fault, Parsed, Term, is_blank

MAX_DEPTH = 64
MAX_SIZE = 10_000

_ROOTS = ("when", "check")


def faults(graph: Parsed) -> Iterator[Fault]:
    """Faults that no single node shows."""
    order, found = walk(graph, NESTING, "conditions", MAX_DEPTH)
    yield from found
    yield from _too_large(graph, order)
    yield from _unattached(graph)


def _too_large(graph: Parsed, order: list[URIRef]) -> Iterator[Fault]:
    # A shared part counts each time it is reached, so a few nodes can stand for billions.
    sizes: dict[Term, int] = {}
    for node in order:
        parts = sum(sizes.get(to, 1) - (key == "where") for key, to in links(graph, node, NESTING))
        sizes[node] = min(1 + parts, MAX_SIZE + 1)
    for node in dict.fromkeys(node for key in _ROOTS for node in graph.subjects.get(key, ())):
        if sum(sizes.get(root, 1) for _, root in links(graph, node, _ROOTS)) > MAX_SIZE:
            message = f"a rule may have at most {MAX_SIZE:,} conditions, counting each use"
            yield Fault(message, node, hint="for many values, use one test with a cg:Set")


def _unattached(graph: Parsed) -> Iterator[Fault]:
    # A named condition may wait to be used. A blank one that nothing leads to is a slip.
    keys = (*_ROOTS, *NESTING, *COMPARISONS, "limit", "about", "is")
    leading = [graph.uses(key) for key in keys]
    for key in (*COMBINATORS, *SELECTORS, "from", "own"):
        for node in graph.subjects.get(key, ()):
            if is_blank(node) and not any(node in uses for uses in leading):
                yield Fault("no rule uses this", node, hint="attach it with cg:when or cg:check")
