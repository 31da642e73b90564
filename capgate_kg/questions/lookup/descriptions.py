"""What a policy's author wrote about each capability."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple, TypeAlias

from pyoxigraph import NamedNode, Store

from capgate_kg.conditions.context import Graph
from capgate_kg.graph.sparql import solutions
from capgate_kg.policy.store import UNNAMED
from capgate_kg.policy.vocabulary import CG, RDF, RDFS
from capgate_kg.syntax.graph_paths import Node, combined, link
from capgate_kg.syntax.iris import local_name

_SKOS = "http://www.w3.org/2004/02/skos/core#"
_SUBJECT = link("http://purl.org/dc/terms/subject")
_ANY_SUBJECT = combined("/", [link(RDF + "type", backward=True), _SUBJECT])
_LABELS = (RDFS + "label", _SKOS + "prefLabel", _SKOS + "altLabel", _SKOS + "hiddenLabel")
_TOPICS = combined("/", [_SUBJECT, combined("?", [combined("|", map(link, _LABELS))])])

Topics: TypeAlias = tuple[tuple[str, tuple[str, ...]], ...]
"""Capabilities' IRIs, each with the labels of its subjects."""


class Description(NamedTuple):
    names: tuple[str, ...]  # What the capability is called, then the other names that it covers.
    labels: tuple[str, ...]
    synonyms: tuple[str, ...]
    comments: tuple[str, ...]


def read_descriptions(store: Store, iris: Iterable[str]) -> dict[str, Description]:
    """By the capability's IRI, in IRI order."""
    said: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for row in solutions(store, "descriptions", capability=map(NamedNode, iris)):
        said[row[0].value][row[1].value].append(row[2].value)
    descriptions = {}
    for iri in sorted(said):
        names, *rest = [sorted(said[iri].get(field, ())) for field in Description._fields]
        if not iri.startswith(UNNAMED):
            names.insert(0, local_name(iri))
        descriptions[iri] = Description(*[tuple(dict.fromkeys(each)) for each in (names, *rest)])
    return descriptions


def topics_of(iris: Iterable[str], graph: Graph) -> Topics:
    """The labels of each one's `dct:subject`, from the policy or the data."""
    if not graph.values(Node.of(CG + "Capability"), _ANY_SUBJECT):
        return ()
    found = ((iri, graph.values(Node.of(iri), _TOPICS)) for iri in iris)
    return tuple((iri, tuple(it for it in said if type(it) is str)) for iri, said in found if said)


def with_topics(descriptions: dict[str, Description], topics: Topics) -> dict[str, Description]:
    """They count as further synonyms."""
    widened = descriptions.copy()
    for iri, labels in topics:
        widened[iri] = widened[iri]._replace(synonyms=(*widened[iri].synonyms, *labels))
    return widened
