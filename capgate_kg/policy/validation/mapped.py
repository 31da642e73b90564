"""The user's terms that are put below ours, where no mapping would act on that."""

from collections import defaultdict
from collections.abc import Iterator

from rdflib import OWL, URIRef

from capgate_kg.policy import mappings
from capgate_kg.policy.data import Data
from capgate_kg.policy.validation.holders import reachable
from capgate_kg.policy.validation.ontology import CLASSES, PROPERTIES, concrete
from capgate_kg.policy.validation.parsed import (
    SUBCLASS,
    TYPE,
    Fault,
    Parsed,
    Term,
    is_iri,
    is_ours,
)
from capgate_kg.policy.vocabulary import CG, RDFS

_SUBPROPERTY = RDFS + "subPropertyOf"
_MAPPINGS = (
    "a mapping is rdfs:subClassOf up to cg:Human, cg:Agent or cg:Role, "
    "or rdfs:subPropertyOf up to cg:hasRole or cg:name"
)


def faults(graph: Parsed, data: Data | None) -> Iterator[Fault]:
    """Statements of the policy or the data that a reasoner would follow, and the gate would not."""
    yield from _types(graph, data)
    yield from _properties(graph, data)


def mapped_to(graph: Parsed, name: str) -> set[Term]:
    """The user's terms that a mapping turns into this one of ours."""
    if name not in (*mappings.CLASSES, *mappings.PROPERTIES):
        return set()
    narrower = _stand_ins(graph, SUBCLASS if name in CLASSES else _SUBPROPERTY)
    return reachable(narrower.__getitem__, URIRef(CG + name))


def _types(graph: Parsed, data: Data | None) -> Iterator[Fault]:
    subclasses = _stand_ins(graph, SUBCLASS, OWL.equivalentClass, OWL.sameAs)
    for name in sorted(CLASSES - {"Resource", "Condition", "Operand"}):
        below = reachable(subclasses.__getitem__, URIRef(CG + name))
        wanted = concrete(name)
        for node, kind in graph.others.get(TYPE, ()) if below else ():
            if kind in below and set(wanted).isdisjoint(graph.kinds(node)):
                hint = "add " + " or ".join(f"a cg:{each}" for each in wanted)
                yield Fault("no mapping gives it this cg: type", node, TYPE, kind, hint)
        if data and below:
            yield from _lost(below.difference(*(mapped_to(graph, n) for n in wanted)), name, data)


def _properties(graph: Parsed, data: Data | None) -> Iterator[Fault]:
    edges = _stand_ins(graph, _SUBPROPERTY, OWL.equivalentProperty, OWL.inverseOf, OWL.sameAs)
    for name in sorted(PROPERTIES):
        unmapped = reachable(edges.__getitem__, URIRef(CG + name)) - mapped_to(graph, name)
        for key in sorted(map(str, unmapped)):
            for node, value in graph.others.get(key, ()):
                if value not in graph.values(node, name) and node not in graph.values(value, name):
                    hint = f"write cg:{name} itself"
                    yield Fault("nothing is inferred, so it has no effect", node, key, value, hint)
        if data:
            yield from _lost(unmapped, name, data)


def _lost(terms: set[Term], name: str, data: Data) -> Iterator[Fault]:
    for term in sorted(terms):
        if is_iri(term) and not is_ours(term) and data.mentions(str(term)):
            message = f"the data has this term, and it would not count as cg:{name}"
            yield Fault(message, term, hint=_MAPPINGS)


def _stand_ins(graph: Parsed, one_way: str, *both_ways: URIRef) -> dict[Term, list[Term]]:
    """For each term, those that a reasoner would read as implying it."""
    edges: dict[Term, list[Term]] = defaultdict(list)
    for narrow, wide in graph.others.get(one_way, ()):
        edges[wide].append(narrow)
    for key in both_ways:
        for one, other in graph.others.get(str(key), ()):
            edges[one].append(other)
            edges[other].append(one)
    return edges
