"""Terms in a query that the vocabulary lacks."""

import re
from collections.abc import Iterator

import pyoxigraph as ox

from capgate_kg.policy.vocabulary import CG, ONTOLOGY_FILE
from capgate_kg.stores.vetting import NOT_SYNTAX
from capgate_kg.text import did_you_mean, shorten

_OUR_TERM = re.compile(r"(?<![\w:-])cg:\w+")


def unknown_terms(text: str) -> Iterator[str]:
    """A misspelt term matches nothing, and an empty result can pass for a clean review."""
    ontology = ox.parse(ONTOLOGY_FILE.read_bytes(), ox.RdfFormat.TURTLE)
    known = {
        quad.subject.value.replace(CG, "cg:")
        for quad in ontology
        if type(quad.subject) is ox.NamedNode
    }
    for term in sorted(set(_OUR_TERM.findall(NOT_SYNTAX.sub(" ", text))) - known):
        hint = did_you_mean(term, known)
        yield f"the vocabulary has no {shorten(term)}" + (f" ({hint})" if hint else "")
