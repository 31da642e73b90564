"""Imports that are not among the sources: a file is missing, or is cut short."""

from collections.abc import Iterator

import pyoxigraph as ox

from capgate_kg.policy.documents import RELATIVE_ROOT, Document
from capgate_kg.policy.imports import IMPORTS, unmet_imports
from capgate_kg.policy.validation.parsed import Fault, Parsed, is_blank
from capgate_kg.policy.vocabulary import CG

_HINT = (
    'a file is missing or cut short: load the one that declares this "a owl:Ontology", '
    "or remove the import"
)


def faults(graph: Parsed) -> Iterator[Fault]:
    keys = [key for key in graph.others if IMPORTS.fullmatch(key)]
    if not keys:
        return
    binding = _unmet_and_binding(graph)
    for key in keys:
        for node, value in graph.others[key]:
            if value in binding or (None in binding and is_blank(value)):
                yield Fault("is not among the sources", node, key, value, _HINT)


def _unmet_and_binding(graph: Parsed) -> set[object]:
    """What they import, with None for any blank node."""
    triples = (quad.triple for document in graph.documents for quad in document.parse())
    unmet = unmet_imports(triples, (document.base for document in graph.documents))
    wanted = {_known(graph, triple.object) for triple in unmet}
    # Somebody else's ontology may import what it likes, short of a file that should lie beside it.
    return {
        term
        for document in (graph.documents if wanted else ())
        for is_policy in [_has_our_terms(document)]
        for quad in document.parse()
        if IMPORTS.fullmatch(quad.predicate.value)
        and (term := _known(graph, quad.object)) in wanted
        and (is_policy or str(term).startswith(RELATIVE_ROOT))
    }


def _known(graph: Parsed, term: object) -> object:
    return None if isinstance(term, ox.BlankNode) else graph.table.term(term)


def _has_our_terms(document: Document) -> bool:
    # The prefix is enough: a file may be cut before its first term.
    return CG.encode() in document.data or any(f"<{CG}" in str(quad) for quad in document.parse())
