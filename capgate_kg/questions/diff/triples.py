"""The triples that rules read and that only one of two graphs has, and where they lead."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple, TypeAlias

from pyoxigraph import Literal, NamedNode, Store

from capgate_kg.conditions.reads import Reads
from capgate_kg.conditions.tree import Entity
from capgate_kg.conditions.wording import show
from capgate_kg.graph.engine import Engine
from capgate_kg.graph.sparql import scalar
from capgate_kg.graph.triples import Triples, Value, value_of
from capgate_kg.policy.blank_nodes import Statement, fingerprints
from capgate_kg.policy.vocabulary import RDF, RDFS
from capgate_kg.syntax.graph_paths import GraphPath, Node, combined, link
from capgate_kg.syntax.iris import local_name
from capgate_kg.text import shorten

Topic: TypeAlias = tuple[str, bool]
"""A property or else a class, with all that lies below it: its IRI, and whether it is a class."""

_Pattern: TypeAlias = tuple[Topic, str, str | None]  # With a predicate, and a class as its object.
_TYPE = NamedNode(RDF + "type")


class Fact(NamedTuple):
    subject: Node
    link: str
    value: Value

    @property
    def text(self) -> str:
        verb = "a" if self.link == _TYPE.value else shorten(local_name(self.link) or self.link)
        value = scalar(self.value) if isinstance(self.value, Literal) else self.value
        return f"{show(self.subject)} {verb} {show(value)}"


Surplus: TypeAlias = dict[Topic, list[Fact]]
"""What one graph has and the other lacks."""


def surpluses(one: Engine, other: Engine, reads: Reads) -> tuple[Surplus, Surplus] | None:
    """That of each side. None if the two graphs cannot be compared."""
    entities = [each for each in reads.anchors if isinstance(each, Entity)]
    topics = {(iri, False) for iri in reads.links.union(e.key for e in entities if e.key)}
    topics |= {(entity.of_class, True) for entity in entities}
    engines = (one, other)
    digests = {engine.policy.data and engine.policy.data.digest for engine in engines}
    is_remote = one.asks_a_store or other.asks_a_store
    if is_remote and len(digests) > 1:
        return None
    try:
        patterns = [_patterns(engine.knowledge.triples, topics) for engine in engines]
    except ValueError:  # An endpoint's blank node.
        return None
    if len(digests) == 1 and patterns[0] == patterns[1]:
        stores = [engine.policy.store for engine in engines]
    elif is_remote:
        return None
    else:
        stores = [engine.policy.whole_graph for engine in engines]
    ours, theirs = map(_statements, stores, patterns)
    surplus = _only_in(ours, theirs), _only_in(theirs, ours)
    return None if is_remote and any(surplus) else surplus


def _patterns(triples: Triples, topics: set[Topic]) -> set[_Pattern]:
    typing = _below(triples, (_TYPE.value, False))
    return {
        (topic, predicate, term if topic[1] else None)
        for topic in topics
        for term in _below(triples, topic)
        for predicate in (typing if topic[1] else [term])
    }


def _below(triples: Triples, topic: Topic) -> set[str]:
    iri, is_class = topic
    step = link(RDFS + ("subClassOf" if is_class else "subPropertyOf"), backward=True)
    found = triples.reach(Node.of(iri), combined("+", [step]))
    return {iri, *(each.iri for each in found if isinstance(each, Node) and each.iri)}


def _statements(store: Store, patterns: set[_Pattern]) -> dict[Statement, tuple[Topic, Any]]:
    """Each triple, under a spelling that is the same wherever it means the same."""
    found = {}
    for topic, predicate, of_class in sorted(patterns, key=str):
        wanted = NamedNode(predicate), NamedNode(of_class) if of_class else None
        for quad in store.quads_for_pattern(None, *wanted):
            value = f"a {predicate}" if of_class else str(quad.object)
            found[str(quad.subject), topic[0], value] = topic, quad
    # Each load labels blank nodes afresh. Any labels are sound that keep the nodes apart.
    marks = fingerprints(found)
    if not marks:
        return found
    return {(marks.get(s, s), p, marks.get(o, o)): fact for (s, p, o), fact in found.items()}


def _only_in(
    ours: dict[Statement, tuple[Topic, Any]], theirs: dict[Statement, tuple[Topic, Any]]
) -> Surplus:
    surplus = defaultdict(list)
    for topic, quad in map(ours.__getitem__, sorted(ours.keys() - theirs.keys())):
        fact = Fact(Node(quad.subject), quad.predicate.value, value_of(quad.object))
        surplus[topic].append(fact)
    return dict(surplus)


def ends_through(
    path: GraphPath, surplus: Surplus, triples: Triples, most: int
) -> Iterator[tuple[Fact, Iterable[Value] | None]]:
    """Each of these triples that a path can take, and where it can then end. None for anywhere."""
    for step, rest in _places(path, ()):
        onward = combined("/", rest) if rest else None
        for fact in surplus.get((step.link, False), ()):
            at = fact.value if step.form == "link" else fact.subject
            if most < 0:
                yield fact, None
            elif isinstance(at, Node) and onward is not None:
                ends = triples.reach(at, onward, most)
                most -= len(ends) + 1
                yield fact, None if most < 0 else ends
            elif onward is not None and any(each.form == "^" for each in onward.links()):
                yield fact, None  # A path may turn back at a literal, where no walk can start.
            else:
                yield fact, [at] if onward is None or onward.may_stay else []


def _places(
    path: GraphPath, rest: tuple[GraphPath, ...]
) -> Iterator[tuple[GraphPath, tuple[GraphPath, ...]]]:
    """Each link of a path, with the steps that may follow it."""
    if path.link:
        yield path, rest
    again = (combined("*", path.parts),) if path.form in "*+" else ()
    for number, part in enumerate(path.parts, 1):
        following = path.parts[number:] if path.form == "/" else again
        yield from _places(part, (*following, *rest))
