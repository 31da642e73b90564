"""Which way each part of a condition counts, and for which calls."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from rdflib import Literal, URIRef

from capgate_kg.policy.validation.chains import links
from capgate_kg.policy.validation.nodes import covered_names
from capgate_kg.policy.validation.ontology import COMBINATORS, SELECTORS
from capgate_kg.policy.validation.parsed import Parsed, Term
from capgate_kg.syntax.paths import Path, parse_path
from capgate_kg.syntax.patterns import PatternSet


class Stance(NamedTuple):
    """One part of a rule's condition. `stops` says whether its being true holds a call back."""

    rule: URIRef
    node: URIRef
    stops: bool
    path: Path | None

    def is_blocklist(self, test: str) -> bool:
        """Whether a value gets through by being none of this test's operands."""
        return self.stops != (test == "noneOf")


def stances(graph: Parsed) -> list[Stance]:
    """Every part of every rule's conditions, once for each way that it counts there."""
    pending = [
        Stance(rule, root, graph.has(rule, "forbids", "guards"), None)
        for rule, _, root in graph.statements("when", "check")
        if isinstance(root, URIRef)
    ]
    found: dict[Stance, None] = {}
    while pending:
        rule, node, stops, path = pending.pop()
        stance = Stance(rule, node, stops, path or next(paths_of(graph, node, *SELECTORS), None))
        if stance in found:
            continue
        found[stance] = None
        parts = [(part, stops != (key == "not")) for key, part in links(graph, node, COMBINATORS)]
        for tests in graph.values(node, "where"):
            # A lower count passes an upper bound, fails a lower one, and may do either to equality.
            if graph.has(node, "atLeast", "oneOf", "noneOf"):
                parts.append((tests, stops))
            if graph.has(node, "atMost", "oneOf", "noneOf"):
                parts.append((tests, not stops))
        pending += (
            Stance(rule, part, way, stance.path) for part, way in parts if isinstance(part, URIRef)
        )
    return list(found)


def paths_of(graph: Parsed, node: Term, *keys: str) -> Iterator[Path]:
    """The node's paths under these properties. A malformed one is reported elsewhere."""
    for key in keys:
        for text in graph.texts(node, key):
            try:
                yield parse_path(text)
            except ValueError:
                continue


def operands(graph: Parsed, node: URIRef, test: str) -> list[Literal]:
    """A test's literals, whether given directly or through a set."""
    given = graph.values(node, test)
    values = (each for value in given for each in graph.values(value, "member") or [value])
    return [value for value in values if isinstance(value, Literal)]


class Calls:
    """The names that some rules are about."""

    def __init__(self, graph: Parsed, rules: Iterable[URIRef]) -> None:
        self._names = {
            name.strip().casefold()
            for rule in rules
            for name in graph.texts(rule, "forbids")
            or graph.texts(rule, "guards")
            or covered_names(graph, rule)
        }
        self._matches = PatternSet(self._names).matches
        self._is_wild = any("*" in name for name in self._names)

    def meet(self, other: "Calls") -> bool:
        """Whether some name is among both. Call it on the smaller of the two."""
        if any(map(other._matches, self._names)):
            return True
        return self._is_wild and any(map(self._matches, other._names))

    def share_a_name(self, other: "Calls") -> bool:
        """Whether both spell out the same name or pattern."""
        return not self._names.isdisjoint(other._names)
