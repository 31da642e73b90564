"""Conditions as whole trees: their depth, their size, and which way each part counts."""

from collections.abc import Iterator

from rdflib import URIRef

from capgate_kg.policy.validation.chains import links, walk
from capgate_kg.policy.validation.ontology import COMBINATORS, COMPARISONS, SELECTORS
from capgate_kg.policy.validation.parsed import Fault, Parsed, Term, is_blank

MAX_DEPTH = 32
MAX_SIZE = 10_000

_ROOTS = ("when", "check")


def faults(graph: Parsed) -> Iterator[Fault]:
    """Faults that no single node shows."""
    order, found = walk(graph, COMBINATORS, "conditions", MAX_DEPTH)
    yield from found
    yield from _too_large(graph, order)
    yield from _unattached(graph)
    yield from _command_blocklists(graph)


def _too_large(graph: Parsed, order: list[URIRef]) -> Iterator[Fault]:
    # A shared part counts each time it is reached, so a few nodes can stand for billions.
    sizes: dict[Term, int] = {}
    for node in order:
        parts = sum(sizes.get(part, 1) for _, part in links(graph, node, COMBINATORS))
        sizes[node] = min(1 + parts, MAX_SIZE + 1)
    for node in dict.fromkeys(node for key in _ROOTS for node in graph.subjects.get(key, ())):
        if sum(sizes.get(root, 1) for _, root in links(graph, node, _ROOTS)) > MAX_SIZE:
            message = f"a rule may have at most {MAX_SIZE:,} conditions, counting each use"
            yield Fault(message, node, hint="for many values, use one test with a cg:Set")


def _unattached(graph: Parsed) -> Iterator[Fault]:
    # A named condition may wait to be used. A blank one that nothing leads to is a slip.
    leading = [
        graph.uses(key)
        for key in (
            *_ROOTS,
            *COMBINATORS,
            *COMPARISONS,
            "where",
            "satisfies",
            "limit",
            "about",
            "is",
        )
    ]
    for key in (*COMBINATORS, *SELECTORS, "from", "own"):
        for node in graph.subjects.get(key, ()):
            if is_blank(node) and not any(node in uses for uses in leading):
                yield Fault("no rule uses this", node, hint="attach it with cg:when or cg:check")


def _command_blocklists(graph: Parsed) -> Iterator[Fault]:
    if "command" not in graph.subjects:
        return
    # Each entry says whether that condition's being false helps a call through.
    pending = [
        (root, not {"Prohibition", "Guardrail"}.isdisjoint(graph.kinds(node)))
        for node, _, root in graph.statements(*_ROOTS)
    ]
    seen = set()
    while pending:
        entry = node, false_helps = pending.pop()
        if entry in seen or not isinstance(node, URIRef):
            continue
        seen.add(entry)
        if false_helps and graph.has(node, "command"):
            message = "this is a blocklist, and a command has too many spellings to block"
            hint = "list the allowed commands in a capability's cg:check"
            yield Fault(message, node, "command", None, hint)
        for key, part in links(graph, node, COMBINATORS):
            pending.append((part, false_helps != (key == "not")))
        for tests in graph.values(node, "where"):
            # A lower count passes an upper bound, fails a lower one, and may do either to equality.
            if graph.has(node, "atLeast", "oneOf", "noneOf"):
                pending.append((tests, false_helps))
            if graph.has(node, "atMost", "oneOf", "noneOf"):
                pending.append((tests, not false_helps))
