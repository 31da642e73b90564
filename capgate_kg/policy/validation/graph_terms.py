"""Properties, classes and nodes that rules look for in the graph, and would never find."""

from collections.abc import Iterator, Sequence
from functools import cache, cached_property
from itertools import islice

from rdflib import OWL, URIRef

from capgate_kg.policy.data import Data
from capgate_kg.policy.validation.explaining import spelt_iri
from capgate_kg.policy.validation.graph_paths import STRUCTURE, GraphPaths
from capgate_kg.policy.validation.ontology import CLASSES, PROPERTIES, SELECTORS
from capgate_kg.policy.validation.parsed import (
    SUBCLASS,
    TYPE,
    Fault,
    Parsed,
    Term,
    is_blank,
    is_iri,
    is_ours,
)
from capgate_kg.policy.validation.stances import Stance, own_in_blocklists
from capgate_kg.policy.vocabulary import CG, RDFS
from capgate_kg.syntax.iris import local_name
from capgate_kg.syntax.spelling import Vocabulary, words_of
from capgate_kg.text import nearest_name

_ASKING = (*SELECTORS, "from", "class", "key", "about", "is", "own")
# Nothing is inferred from these, so a property that has only them leads nowhere.
_UNREAD = {*STRUCTURE, *map(str, (OWL.inverseOf, OWL.equivalentProperty, OWL.propertyChainAxiom))}
_NOT_NODES = ("Set", "Recall", "Condition", "Operand")
_DECLARE = "load the data that has it, or declare it in the policy: a {}"
_MAX_HINTS, _MAX_TRIPLES_SEARCHED = 20, 200_000


def faults(graph: Parsed, stances: Sequence[Stance], data: Data | None) -> Iterator[Fault]:
    terms, paths = _Terms(graph, data), GraphPaths(graph)
    for node, key, value in paths.uses():
        path = paths.read(value)
        for link in dict.fromkeys(each.link for each in path.links()) if path else ():
            if problem := terms.problem(URIRef(link), "property"):
                yield Fault(f"{terms.spelt(link)} {problem[0]}", node, key, None, problem[1])
    for node, key, value in graph.statements("class", "key"):
        what = "class" if key == "class" else "property"
        if isinstance(value, URIRef) and (problem := terms.problem(value, what)):
            yield Fault(f"this {problem[0]}", node, key, value, problem[1])
    yield from _anchors(graph, terms, paths, stances)
    yield from _unmatched(graph, terms, stances)
    yield from _own_values(graph, stances, data)


def _anchors(
    graph: Parsed, terms: "_Terms", paths: GraphPaths, stances: Sequence[Stance]
) -> Iterator[Fault]:
    restricting = {each.node for each in stances if not graph.is_a(each.rule, "Capability")}
    for node, key, value in graph.statements("about", "is"):
        if not isinstance(value, URIRef) or graph.is_a(value, "Entity"):
            continue
        if graph.has(value, "from"):
            yield Fault("this is not declared as a cg:Entity", node, key, value, "add a cg:Entity")
        elif is_blank(value) or graph.is_a(value, *_NOT_NODES):
            message = "this must be an entity, cg:Caller, cg:Requester or the IRI of a node"
            yield Fault(message, node, key, value, "put commas between several, for cg:is")
        elif key == "is":
            continue
        elif not terms.is_known(value):
            may_wait = node not in restricting and _seeks_entity(graph, node)
            if may_wait and not terms.is_near_miss(value):
                continue
            hint = terms.nearest(value) or "declare it as a cg:Entity, or load the data that has it"
            yield Fault(
                "this is no entity, and the graph never mentions it", node, key, value, hint
            )
        elif entities := graph.uses("class").get(value):
            ways = [paths.read(each) for name in SELECTORS for each in graph.values(node, name)]
            links = {link.link for way in ways if way for link in way.links()}
            if links and links.isdisjoint((TYPE, SUBCLASS)):
                hint = f"did you mean {terms.spelt(entities[0])}?"
                yield Fault("this is the class, not a node of it", node, key, value, hint)


def _seeks_entity(graph: Parsed, node: Term) -> bool:
    """It is `cg:is` on a fixed node, written from the other end."""
    sought = graph.values(node, "is")
    return graph.has(node, "some") and any(graph.is_a(each, "Entity") for each in sought)


def _unmatched(graph: Parsed, terms: "_Terms", stances: Sequence[Stance]) -> Iterator[Fault]:
    """A grant may well make an exception for what is not there yet, such as a wildcard."""
    for stance in stances:
        for value in graph.values(stance.node, "is") if stance.stops else ():
            if not is_iri(value) or terms.is_known(value):
                continue
            if not graph.is_a(stance.rule, "Capability") or terms.is_near_miss(value):
                message = "the graph never mentions this, so it would stop nothing"
                hint = terms.nearest(value) or _DECLARE.format("owl:Thing")
                yield Fault(message, stance.node, "is", value, hint)


def _own_values(graph: Parsed, stances: Sequence[Stance], data: Data | None) -> Iterator[Fault]:
    hint = "use [ cg:about cg:Caller ; cg:from PROPERTY ]"
    blocking = own_in_blocklists(graph, stances) if data and graph.uses("own") else set()
    for node, key, value in graph.statements("own"):
        if graph.is_a(value, "Entity"):
            yield Fault("this is an entity, not a property", node, key, value, "use cg:about")
        elif data and value in blocking and is_iri(value) and data.mentions(str(value)):
            yield Fault("cg:own would miss the values in the data", node, key, value, hint)


class _Terms:
    """What the policy and the data have. A rule's asking for a term is no use of it."""

    def __init__(self, graph: Parsed, data: Data | None) -> None:
        self._graph, self._data = graph, data
        self._hints = 0
        self.is_known = cache(self._is_known)
        self.problem = cache(self._problem)
        self.nearest = cache(self._nearest)
        self.is_near_miss = cache(self._is_near_miss)

    @cached_property
    def _in_policy(self) -> set[Term]:
        graph = self._graph
        found: set[Term] = {*graph.nodes, *map(URIRef, (TYPE, SUBCLASS, RDFS + "label"))}
        for key, pairs in graph.others.items():
            if key not in _UNREAD:
                found.add(URIRef(key))
                # What is said of our own terms, as in an alignment, puts nothing in the graph.
                found.update(term for pair in pairs if not is_ours(pair[0]) for term in pair)
        found.update(*(graph.uses(key) for key in graph.subjects if key not in _ASKING))
        return found

    def _is_known(self, term: URIRef) -> bool:
        if is_ours(term) or term in self._in_policy:
            return True
        return self._data is not None and (self._data.has_fitted or self._data.mentions(str(term)))

    def _problem(self, term: URIRef, what: str) -> tuple[str, str | None] | None:
        graph = self._graph
        if is_blank(term):
            return f"is a blank node, and a {what} needs an IRI", None
        if graph.is_a(term, "Entity"):
            return f"is an entity, not a {what}", "an entity goes in cg:about or cg:is"
        if is_ours(term):
            fits = term[len(CG) :] in (CLASSES if what == "class" else PROPERTIES)
            return None if fits else (f"is not a {what}", None)
        if graph.kinds(term) and not graph.is_a(term, "Resource"):
            return f"is a cg:{graph.kinds(term)[0]}, not a {what}", "to test for it, use cg:is"
        if self.is_known(term):
            return None
        declare = _DECLARE.format("rdfs:Class" if what == "class" else "rdf:Property")
        hint = self.nearest(term, what) or declare
        return f"is a {what} that the graph neither uses nor declares", hint

    @cached_property
    def _by_name(self) -> dict[str, list[str]]:
        iris = {str(t) for t in self._in_policy if is_iri(t)}
        for quad in islice(self._data.store, _MAX_TRIPLES_SEARCHED) if self._data else ():
            iris.update(text[1:-1] for text in map(str, quad.triple) if text[0] == "<")
        found: dict[str, list[str]] = {}
        for iri in sorted(iris):
            found.setdefault(local_name(iri), []).append(iri)
        return found

    def _nearest(self, term: URIRef, what: str = "node") -> str | None:
        self._hints += 1
        if self._hints > _MAX_HINTS:  # Each search reads every name.
            return None
        fitting = {
            name: iri
            for name, iris in self._by_name.items()
            for iri in iris
            if what == "node" or not self._graph.kinds(URIRef(iri))
        }
        name = nearest_name(local_name(str(term)), fitting)
        otherwise = "" if self._data else " If it is in your data, load that too"
        return name and f"did you mean {self.spelt(fitting[name])}?{otherwise}"

    def _is_near_miss(self, term: URIRef) -> bool:
        """A real name in the same namespace, but for its case or one slip in one word."""
        name = local_name(str(term))
        beside, written = str(term).removesuffix(name), words_of(name)
        names = (each for each, iris in self._by_name.items() if beside + each in iris)
        return any(_is_slip(written, words_of(each)) for each in names)

    def spelt(self, iri: str) -> str:
        return spelt_iri(str(iri), self._graph.prefixes)


def _is_slip(written: list[str], real: list[str]) -> bool:
    if len(written) != len(real):
        return "".join(written) == "".join(real)
    odd = [(one, other) for one, other in zip(written, real, strict=True) if one != other]
    return len(odd) <= 1 and all(Vocabulary([other]).meant_by(one) for one, other in odd)
