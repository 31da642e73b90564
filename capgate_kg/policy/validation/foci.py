"""Paths that start from a focus or a recall which is not there."""

from collections.abc import Iterator, Sequence

from rdflib import URIRef

from capgate_kg.policy.validation.chains import links
from capgate_kg.policy.validation.literals import text_of
from capgate_kg.policy.validation.nodes import names_of
from capgate_kg.policy.validation.ontology import COMPARISONS, SELECTORS
from capgate_kg.policy.validation.parsed import Fault, Parsed, Term
from capgate_kg.policy.validation.stances import Stance, focus_of
from capgate_kg.syntax.paths import Path, check_fields, parse_path
from capgate_kg.text import did_you_mean

_PATHS = (*SELECTORS, "from")
_SET_A_FOCUS = "say what it is about, with cg:about and an entity, cg:Caller or an IRI"


def faults(graph: Parsed, stances: Sequence[Stance]) -> Iterator[Fault]:
    yield from _unknown_recalls(graph)
    places = {(each.node, each.focus, graph.has(each.rule, "calls")): None for each in stances}
    readers = [
        (*reader, in_recall)
        for node, focus, in_recall in places
        for reader in _readers(graph, node, focus)
    ]
    for limit in graph.uses("limit"):
        readers += ((*reader, False) for reader in _readers(graph, limit, None))
    for node, focus, in_recall in readers:
        for key, value in links(graph, node, _PATHS):
            if isinstance(node, URIRef) and (problem := _problem(value, focus, in_recall)):
                yield Fault(problem[0], node, key, value, problem[1])


def _readers(graph: Parsed, node: Term, outer: Path | None) -> Iterator[tuple[Term, Path | None]]:
    """A condition or operand, with its entities and operands, and the focus that each reads."""
    focus = focus_of(graph, node, outer)
    yield node, focus
    yield from ((entity, outer) for entity in graph.values(node, "about"))
    yield from ((entity, focus) for entity in graph.values(node, "is"))
    for _, operand in links(graph, node, COMPARISONS):
        if graph.has(operand, "from") and not graph.has(operand, *COMPARISONS):
            yield from _readers(graph, operand, focus)


def _parsed(value: Term) -> Path | None:
    try:
        return parse_path(text_of(value) or "")
    except ValueError:
        return None  # It is reported elsewhere.


def _problem(value: Term, focus: Path | None, in_recall: bool) -> tuple[str, str | None] | None:
    if isinstance(value, URIRef):
        if focus is None:
            return "a graph path starts from the focus, and there is none here", _SET_A_FOCUS
        if focus.root not in ("graph", "focus"):
            hint = 'find its node first: cg:about an entity that has cg:from "@"'
            return f"the focus here is a value at {focus.text}, which is never a node", hint
        return None
    path = _parsed(value)
    if path and path.root == "earlier" and in_recall:
        return "a recall's cg:when cannot read $.earlier", "test both recalls in the rule itself"
    if path is None or path.root != "focus":
        return None
    if focus is None:
        hint = "start with $.args, or put this within cg:satisfies or a recall's cg:when"
        return "@ is the focus, and there is none here", hint
    if focus.root == "graph" and path.steps:
        hint = "follow a property by its IRI, without quotes"
        return "the focus here is in the graph, so it has no fields", hint
    try:
        check_fields(focus.joined(path))
    except ValueError as error:
        return str(error), None
    return None


def _unknown_recalls(graph: Parsed) -> Iterator[Fault]:
    names = {name for node in graph.instances("Recall") for name in names_of(graph, node)}
    for key in (*_PATHS, "per", "amountFrom", "unitFrom"):
        for value, users in graph.uses(key).items():
            path = _parsed(value) if "earlier" in value or "\\" in value else None
            if path and path.root == "earlier" and path.steps[0] not in names:
                hint = did_you_mean(str(path.steps[0]), names) or "declare a cg:Recall of that name"
                yield from (Fault("no recall has this name", n, key, value, hint) for n in users)
