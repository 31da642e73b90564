"""The standard syntaxes of RDF, and keeping from their parsers what would crash them."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from xml.parsers import expat

import pyoxigraph as ox

from capgate_kg.errors import PolicyError, Problem
from capgate_kg.policy.documents import SKIPPED, Document, line_at, not_text
from capgate_kg.text import shorten

MAX_DEPTH = 128
MAX_ENTITY_BYTES = 1024
MAX_PREFIXES = 256
"""The terms of one JSON-LD context by which others are defined."""

_TOO_DEEP = f"nesting may be at most {MAX_DEPTH} levels deep"
_JSON_LD, _RDF_XML = ox.RdfFormat.JSON_LD, ox.RdfFormat.RDF_XML
_BY_SUFFIX = {
    "trig": ox.RdfFormat.TRIG,
    **dict.fromkeys(("nq", "nquads"), ox.RdfFormat.N_QUADS),
    **dict.fromkeys(("jsonld", "json-ld", "json"), _JSON_LD),
    **dict.fromkeys(("rdf", "rdfs", "rdfxml", "owl", "xml"), _RDF_XML),
}


def syntax_of(document: Document) -> ox.RdfFormat:
    """By the file's name. Turtle includes N-Triples."""
    return _BY_SUFFIX.get(document.name.rpartition(".")[2].lower(), ox.RdfFormat.TURTLE)


@contextmanager
def parsing(document: Document) -> Iterator[tuple[bytes, ox.RdfFormat]]:
    """What to hand to the parser. Every fault, before or within, becomes a PolicyError."""
    if problem := not_text(document):
        raise PolicyError([problem])
    content, syntax = document.turtle, syntax_of(document)
    try:
        if syntax == _RDF_XML:
            content = content.replace(b"\r\n", b"\n")  # As XML says, and this parser does not.
            _check_xml(content)
        elif syntax == _JSON_LD:
            _check_json(content)
        else:
            _check_triple_terms(content)
        yield content, syntax
    except (SyntaxError, ValueError, MemoryError, expat.ExpatError) as error:
        cause, hint = shorten(str(getattr(error, "msg", error)), 200), None
        if "remote contexts" in cause:
            cause, hint = "it needs a context, and none is fetched", "put the @context in the file"
        message = f"cannot be read as {syntax.name}: {cause}"
        line = getattr(error, "lineno", None)
        raise PolicyError([Problem(message, document.name, line, hint=hint)]) from None


def as_turtle(document: Document) -> Document:
    """A policy's file in any syntax, with its named graphs merged. Equal bytes give equal bytes."""
    if syntax_of(document) == ox.RdfFormat.TURTLE:
        return document
    labels: dict[ox.BlankNode, str] = {}

    def spelt(term: Any) -> str:
        is_blank = isinstance(term, ox.BlankNode)
        return labels.setdefault(term, f"_:b{len(labels)}") if is_blank else str(term)

    with parsing(document) as (content, syntax):
        # A strict JSON-LD parser drops a misspelt key in silence, and with it part of a rule.
        quads = ox.parse(content, syntax, base_iri=document.base, lenient=syntax == _JSON_LD)
        lines = []
        for quad in quads:
            for term in quad.triple:
                if isinstance(term, ox.NamedNode):
                    _check_iri(term.value)
            lines.append(f"{' '.join(map(spelt, quad.triple))} .\n")
    named = sorted(each for each in quads.prefixes.items() if _is_prefix(*each))
    head = [f"# From {syntax.name}\n", *(f"@prefix {name}: <{iri}> .\n" for name, iri in named)]
    return Document(document.name, "".join(head + lines).encode(), document.base)


def check_nodes(content: bytes, base: str) -> None:
    """JSON-LD drops a triple in silence if an `@id` is no IRI. Raises ValueError for one."""
    for quad in ox.parse(content, _JSON_LD, base_iri=base, lenient=True):
        if ":" in quad.predicate.value:  # Data may have keys that are not meant as RDF.
            for term in (quad.subject, quad.object):
                if isinstance(term, ox.NamedNode):
                    _check_iri(term.value)


def _check_iri(text: str) -> None:
    try:
        ox.NamedNode(text)
    except ValueError:
        raise ValueError(f"{text!r} is neither an IRI nor a term of its @context") from None


def _is_prefix(name: str, iri: str) -> bool:
    return bool(re.fullmatch(r"(?a)([A-Za-z][\w-]*)? https?://[\w./#-]+", f"{name} {iri}"))


def _check_triple_terms(content: bytes) -> None:
    if content.count(b"<<") <= MAX_DEPTH:
        return
    depth = 0
    for mark in re.finditer(rb"(?:(?!<<)(?:%b))*+(<<|>>?|\Z)" % SKIPPED, content, re.DOTALL):
        depth += (mark[1] == b"<<") - (mark[1] == b">>")
        if depth > MAX_DEPTH:
            raise SyntaxError(_TOO_DEEP, (None, line_at(content, mark.end()), None, None))


def _check_xml(content: bytes) -> None:
    """The RDF parser expands entities without limit, and takes half of a file for the whole."""
    sizes: dict[bytes, int] = {}
    for name, value in re.findall(rb"<!ENTITY\s*+%?\s*+([^\s<]*+)([^<]*+)", content):
        used = re.findall(rb"&([^&;]*+);", value)
        sizes[name] = len(value) + sum(sizes.get(each, 0) for each in used)
        if sizes[name] > MAX_ENTITY_BYTES:
            raise ValueError(f"an entity may expand to at most {MAX_ENTITY_BYTES:,} bytes")
    parser, depth = expat.ParserCreate(), 0

    def nest(step: int) -> None:
        nonlocal depth
        depth += step
        if depth > MAX_DEPTH:
            raise ValueError(_TOO_DEEP)

    parser.StartElementHandler = lambda name, attributes: nest(1)
    parser.EndElementHandler = lambda name: nest(-1)
    parser.Parse(content, True)


def _check_json(content: bytes) -> None:
    try:
        level = [json.loads(content, object_pairs_hook=_Members, parse_int=str)]
    except RecursionError:
        raise ValueError(_TOO_DEEP) from None
    for _ in range(MAX_DEPTH + 1):
        level = [each for each in level if isinstance(each, list)]
        if not level:
            return
        level = [value for each in level for value in each]
    raise ValueError(_TOO_DEEP)


class _Members(list[Any]):
    """The values of a JSON object. The parser recurses through terms that define each other."""

    def __init__(self, pairs: list[tuple[str, Any]]) -> None:
        super().__init__(value for _, value in pairs)
        if len(pairs) > MAX_PREFIXES:
            inner = (each for value in self if type(value) is _Members for each in value)
            texts = [each for each in (*self, *inner) if type(each) is str]
            used = {*texts, *(text.partition(":")[0] for text in texts)}
            if len(used.intersection(key for key, _ in pairs)) > MAX_PREFIXES:
                raise ValueError(f"a context may define its terms by at most {MAX_PREFIXES} others")
