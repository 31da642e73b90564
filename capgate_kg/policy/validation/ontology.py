"""What the ontology declares, as the checks need it."""

import pyoxigraph as ox

from capgate_kg.policy.vocabulary import CG, ONTOLOGY_FILE, RDF, RDFS

TRIPLES = frozenset(q.triple for q in ox.parse(ONTOLOGY_FILE.read_bytes(), ox.RdfFormat.TURTLE))


def _declared_as(kind: str) -> frozenset[str]:
    return frozenset(
        str(triple.subject)[len(CG) + 1 : -1]
        for triple in TRIPLES
        if triple.predicate.value == RDF + "type" and triple.object == ox.NamedNode(kind)
    )


CLASSES = _declared_as(RDFS + "Class")
PROPERTIES = _declared_as(RDF + "Property")
TERMS = CLASSES | PROPERTIES | _declared_as(CG + "Level")

ABSTRACT_CLASSES = {
    "Holder": ("Agent", "Human", "Role"),
    "Principal": ("Agent", "Human"),
    "Restriction": ("Prohibition", "Guardrail"),
}
KINDS = CLASSES.difference(ABSTRACT_CLASSES)

COMBINATORS = ("allOf", "anyOf", "not")
SELECTORS = ("value", "every", "some", "count", "sum")
COMPARISONS = ("oneOf", "noneOf", "atMost", "atLeast")
