"""Writing out the policy, the ontology and the shapes."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

import pyoxigraph as ox

from capgate_kg.errors import GateError
from capgate_kg.policy import Document, Policy
from capgate_kg.policy.documents import prefixes_of
from capgate_kg.policy.imports import unmet_imports
from capgate_kg.policy.turtle import STANDARD_PREFIXES
from capgate_kg.policy.vocabulary import ONTOLOGY_FILE, SHAPES_FOLDER, XSD
from capgate_kg.stores.formats import RDF_FORMATS, write_rdf
from capgate_kg.text import quoted

if TYPE_CHECKING:
    import rdflib

PARTS = ("policy", "ontology", "shapes", "data")


def export(policy: Policy | None, format: str, parts: Iterable[str]) -> str:
    """The parts as one document. The policy's triples are those written, without the defaults."""
    parts = [parts] if isinstance(parts, str) else list(parts)
    if format not in RDF_FORMATS:
        raise GateError(f"{quoted(format)} is not one of the formats {', '.join(RDF_FORMATS)}")
    if not parts or not set(parts) <= set(PARTS):
        raise GateError(f"the parts to export are one or more of {', '.join(PARTS)}")
    files = [ONTOLOGY_FILE] if "ontology" in parts else []
    files += sorted(SHAPES_FOLDER.glob("*.ttl")) if "shapes" in parts else []
    bundled = [Document(file.name, file.read_bytes()) for file in files]
    prefixes = STANDARD_PREFIXES | prefixes_of(bundled)
    prefixes |= {} if policy is None or not {"policy", "data"} & set(parts) else policy.prefixes
    triples: list[ox.Triple] = []
    if policy is not None and "policy" in parts:
        triples += policy.triples()
        # In one file, an import by a file's name or by a foreign ontology would be refused.
        merged_away = unmet_imports(triples)
        triples = [triple for triple in triples if triple not in merged_away]
    if "data" in parts:
        if policy is None or policy.data is None or policy.data.endpoints:
            raise GateError("to export data, give it as files: an endpoint is not copied")
        triples += sorted((quad.triple for quad in policy.data.store), key=str)
    triples += (quad.triple for document in bundled for quad in document.parse())
    return write_rdf(dict.fromkeys(triples), format, prefixes).decode()


def rdflib_graph(policy: Policy) -> "rdflib.Graph":
    """A copy of the graph that queries read. Term by term: rdflib's parser rewrites literals."""
    import rdflib

    def convert(term: object) -> rdflib.term.Identifier:
        if isinstance(term, ox.NamedNode):
            return rdflib.URIRef(term.value)
        if not isinstance(term, ox.Literal):
            return rdflib.BNode(str(term).removeprefix("_:"))
        plain = term.language or term.datatype.value == f"{XSD}string"
        datatype = None if plain else term.datatype.value
        return rdflib.Literal(term.value, term.language, datatype, normalize=False)

    graph = rdflib.Graph()
    for prefix, namespace in (STANDARD_PREFIXES | policy.prefixes).items():
        graph.bind(prefix, namespace, replace=True)
    for quad in policy.whole_graph:
        graph.add((convert(quad.subject), convert(quad.predicate), convert(quad.object)))
    return graph
