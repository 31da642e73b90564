"""What a policy's author wrote about each capability."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from pyoxigraph import NamedNode, Store

from capgate_kg.conditions.context import Graph
from capgate_kg.graph.sparql import select
from capgate_kg.policy.store import UNNAMED
from capgate_kg.policy.vocabulary import CG, RDF, RDFS
from capgate_kg.syntax.graph_paths import Node, combined, link
from capgate_kg.syntax.iris import local_name

_SKOS = "http://www.w3.org/2004/02/skos/core#"
_SUBJECT = link("http://purl.org/dc/terms/subject")
_ANY_SUBJECT = combined("/", [link(RDF + "type", backward=True), _SUBJECT])
_LABELS = (RDFS + "label", _SKOS + "prefLabel", _SKOS + "altLabel", _SKOS + "hiddenLabel")
_TOPICS = combined("/", [_SUBJECT, combined("?", [combined("|", map(link, _LABELS))])])


class Description(NamedTuple):
    names: tuple[str, ...]  # What the capability is called, then the other names that it covers.
    labels: tuple[str, ...]
    synonyms: tuple[str, ...]
    comments: tuple[str, ...]


def read_descriptions(store: Store, iris: Iterable[str]) -> dict[str, Description]:
    """By the capability's IRI, in IRI order."""
    said: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for capability, field, text in select(store, "descriptions", capability=map(NamedNode, iris)):
        said[capability.value][field.value].append(text.value)
    descriptions = {}
    for iri, fields in sorted(said.items()):
        texts = {field: sorted(fields[field]) for field in Description._fields}
        if not iri.startswith(UNNAMED):
            texts["names"].insert(0, local_name(iri))
        descriptions[iri] = Description(*(tuple(dict.fromkeys(each)) for each in texts.values()))
    return descriptions


def with_topics(descriptions: dict[str, Description], graph: Graph) -> dict[str, Description]:
    """With the labels of each `dct:subject` as further synonyms, from the policy or the data."""
    if not graph.values(Node.of(CG + "Capability"), _ANY_SUBJECT):
        return descriptions
    widened = {}
    for iri, said in descriptions.items():
        topics = (each for each in graph.values(Node.of(iri), _TOPICS) if type(each) is str)
        widened[iri] = said._replace(synonyms=(*said.synonyms, *topics))
    return widened
