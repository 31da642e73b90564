"""An rdflib graph as a document whose bytes depend only on its triples."""

import pyoxigraph as ox
import rdflib

from capgate_kg.errors import PolicyError, Problem
from capgate_kg.policy.blank_nodes import fingerprints
from capgate_kg.policy.documents import Document
from capgate_kg.text import quoted

_NAME = "<graph>"


def graph_document(graph: rdflib.Graph) -> Document:
    """Sorted triples. Terms are spelt by pyoxigraph, because rdflib's writer rounds numbers."""
    # A dataset's named graphs count too: leaving one out could drop a prohibition.
    anything = (None, None, None)
    rows = graph.quads(anything) if isinstance(graph, rdflib.ConjunctiveGraph) else graph
    statements = {(_spell(row[0]), _spell(row[1]), _spell(row[2])) for row in rows}
    labels = {node: f"_:b{mark}" for node, mark in fingerprints(statements).items()}
    lines = sorted(f"{labels.get(s, s)} {p} {labels.get(o, o)} .\n" for s, p, o in statements)
    return Document(_NAME, "".join(["# An rdflib graph\n", *lines]).encode())


def _spell(term: object) -> str:
    try:
        if isinstance(term, rdflib.BNode):
            return f"_:{term}"
        if isinstance(term, rdflib.URIRef):
            return str(ox.NamedNode(term))
        if isinstance(term, rdflib.Literal):
            datatype = ox.NamedNode(term.datatype) if term.datatype else None
            return str(ox.Literal(str(term), datatype=datatype, language=term.language))
        cause = "not an IRI, blank node or literal"
    except ValueError as error:
        cause = str(error)
    raise PolicyError([Problem(f"{quoted(str(term))} is not valid RDF: {cause}", _NAME)])
