"""What the ontology declares, as the checks need it."""

import pyoxigraph as ox

from capgate_kg.conditions.kinds import comparisons
from capgate_kg.conditions.tree import COMBINATORS as COMBINATORS
from capgate_kg.conditions.tree import SELECTORS as SELECTORS
from capgate_kg.policy.imports import OWL
from capgate_kg.policy.vocabulary import CG, ONTOLOGY_FILE, RDF, RDFS

TRIPLES = frozenset(q.triple for q in ox.parse(ONTOLOGY_FILE.read_bytes(), ox.RdfFormat.TURTLE))


def _name(term: object) -> str:
    return str(term)[len(CG) + 1 : -1]


def _declared_as(*kinds: str) -> frozenset[str]:
    return frozenset(
        _name(subject)
        for subject, predicate, value in TRIPLES
        if predicate.value == RDF + "type"
        and str(subject).startswith(f"<{CG}")
        and value in [ox.NamedNode(OWL + kind) for kind in kinds]
    )


CLASSES = _declared_as("Class")
PROPERTIES = _declared_as("ObjectProperty", "DatatypeProperty", "AnnotationProperty")
TERMS = CLASSES | PROPERTIES | _declared_as("NamedIndividual")

ABSTRACT_CLASSES = {
    "Holder": ("Agent", "Human", "Role"),
    "Principal": ("Agent", "Human"),
    "Restriction": ("Prohibition", "Guardrail"),
}
KINDS = CLASSES.difference(ABSTRACT_CLASSES, ["Party", "Trait"])


def _properties_by_kind() -> dict[str, set[str]]:
    found: dict[str, set[str]] = {kind: set() for kind in sorted(KINDS)}
    for subject, predicate, value in TRIPLES:
        if predicate.value in (RDFS + "domain", "http://purl.org/dc/dcam/domainIncludes"):
            for kind in concrete(_name(value)):
                found[kind].add(_name(subject))
    return found


def concrete(name: str) -> tuple[str, ...]:
    """The kinds that a class stands for."""
    return ABSTRACT_CLASSES.get(name, (name,))


PROPERTIES_OF = _properties_by_kind()

COMPARISONS = comparisons()
NESTING = (*COMBINATORS, "where", "satisfies")
"""The properties that lead from a condition to its parts."""
