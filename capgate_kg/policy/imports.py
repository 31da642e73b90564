"""`owl:imports`. Nothing is ever fetched, so an import says what must be loaded beside it."""

import re
from collections.abc import Iterable

import pyoxigraph as ox

from capgate_kg.policy.vocabulary import RDF

OWL = "http://www.w3.org/2002/07/owl#"

IMPORTS = re.compile(r"https?://www\.w3\.org/2002/07/owl[#/]imports?", re.IGNORECASE)
"""The property, and the slips that would turn it into a statement that nothing reads."""

# Only publishers that hand out no space to others: anyone can keep a policy under w3id.org.
_PUBLIC = re.compile(
    r"https?://(www\.)?("
    r"w3\.org|schema\.org|xmlns\.com|dublincore\.org|datashapes\.org|qudt\.org|opengis\.net"
    r"|purl\.org/(dc|goodrelations|linked-data|pav|vocab)|purl\.obolibrary\.org|omg\.org/spec"
    r"|spec\.edmcouncil\.org|creativecommons\.org|usefulinc\.com/ns|rdfs\.org|spdx\.org"
    r"|hl7\.org/fhir|gs1\.org/voc|data\.europa\.eu|w3id\.org/(capgate|dpv)"
    r")([/#].*)?"
)


def unmet_imports(triples: Iterable[ox.Triple], files: Iterable[str] = ()) -> set[ox.Triple]:
    """The imports of what is not declared in the triples, not one of `files`, and not public."""
    imports, present = [], set(files)
    for triple in triples:
        predicate = triple.predicate.value
        if predicate == f"{RDF}type":
            if _iri(triple.object) == f"{OWL}Ontology":
                present.add(_iri(triple.subject))
        elif predicate == f"{OWL}versionIRI":
            present.add(_iri(triple.object))
        elif IMPORTS.fullmatch(predicate):
            imports.append(triple)
    present.discard("")
    return {
        triple
        for triple in imports
        if (iri := _iri(triple.object)) not in present and not _PUBLIC.fullmatch(iri)
    }


def _iri(term: object) -> str:
    """An ontology is named with or without the last character of its namespace."""
    return term.value.rstrip("#/") if isinstance(term, ox.NamedNode) else ""
