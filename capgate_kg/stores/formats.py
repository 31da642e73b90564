"""The formats in which triples and query results are written."""

import re
from collections.abc import Iterable, Mapping

import pyoxigraph as ox

from capgate_kg.errors import GateError
from capgate_kg.policy.turtle import to_turtle
from capgate_kg.text import quoted

RESULT_FORMATS = {
    "json": "application/sparql-results+json",
    "xml": "application/sparql-results+xml",
    "csv": "text/csv",
    "tsv": "text/tab-separated-values",
}
RDF_FORMATS = {
    "turtle": "text/turtle",
    "ntriples": "application/n-triples",
    "rdfxml": "application/rdf+xml",
    "jsonld": "application/ld+json",
}

_NOT_IN_XML = re.compile(rb"[\x00-\x08\x0b\x0c\x0e-\x1f]|\xef\xbf[\xbe\xbf]")
_NO_ELEMENT_NAME = re.compile(rb'<oxprefix: xmlns:oxprefix="([^"]*)"')


def write_rdf(triples: Iterable[ox.Triple], format: str, prefixes: Mapping[str, str]) -> bytes:
    """The triples in UTF-8, with every literal as it is. The same input gives the same bytes."""
    if format == "turtle":
        return to_turtle(triples, prefixes).encode()
    syntax = ox.RdfFormat.from_media_type(RDF_FORMATS[format])
    data = ox.serialize(_relabelled(triples), format=syntax) or b""
    if format == "rdfxml":
        if unnamed := _NO_ELEMENT_NAME.search(data):
            name = quoted(unnamed[1].decode())
            raise GateError(f"RDF/XML has no way to write the property {name}: use Turtle")
        data = faithful_xml(data)
    return data if format == "ntriples" else data + b"\n"


def faithful_xml(data: bytes) -> bytes:
    """pyoxigraph's XML, mended so that an XML parser reads the same text back."""
    if _NOT_IN_XML.search(data):
        raise GateError("a literal holds a control character, which XML cannot: use another format")
    return data.replace(b"\r", b"&#13;")


def _relabelled(triples: Iterable[ox.Triple]) -> Iterable[ox.Triple]:
    # The parser's labels are random, and XML refuses those that start with a digit.
    labels: dict[object, ox.BlankNode] = {}
    for triple in triples:
        subject, value = triple.subject, triple.object
        for term in (subject, value):
            if isinstance(term, ox.BlankNode) and term not in labels:
                labels[term] = ox.BlankNode(f"b{len(labels) + 1}")
        yield ox.Triple(labels.get(subject, subject), triple.predicate, labels.get(value, value))
