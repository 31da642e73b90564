"""Finding the file and line of a fault. This parses again, so only a refused policy pays for it."""

import io
from collections.abc import Iterable
from typing import IO, TypeAlias, cast

import pyoxigraph as ox
from rdflib import URIRef

from capgate_kg.policy.documents import Document
from capgate_kg.policy.syntaxes import syntax_of
from capgate_kg.policy.validation.parsed import Term, TermTable, key_of

Pattern: TypeAlias = tuple[URIRef | None, str | None, Term | None]

# The parser rescans an unfinished token on every read, so a very long one gets larger reads.
_MAX_READS_PER_TRIPLE = 2000


class SourceLines:
    """Where each wanted node, property or triple is stated, and what leads to each blank node."""

    def __init__(self, documents: Iterable[Document], wanted: set[Pattern]) -> None:
        self.found: dict[Pattern, tuple[str, int | None]] = {}
        self.parents: dict[Term, tuple[URIRef, str]] = {}
        self._wanted = wanted
        self._table = TermTable()
        for document in documents:
            self._scan(document)

    def _scan(self, document: Document) -> None:
        lines = _LineByLine(document.turtle)
        # A spec's or graph's Turtle is ours: its lines would mean nothing to the author.
        generated = document.name.lower().endswith((".json", "<spec>", "<graph>"))
        generated = generated or syntax_of(document) != ox.RdfFormat.TURTLE
        source = cast(IO[bytes], lines)
        turtle = ox.RdfFormat.TURTLE
        for quad in ox.parse(source, turtle, base_iri=document.base, rename_blank_nodes=True):
            lines.reads = 0
            node, key = self._table.node(quad.subject), key_of(quad.predicate.value)
            value = self._table.term(quad.object)
            if isinstance(quad.object, ox.BlankNode):
                self.parents.setdefault(value, (node, key))
            for pattern in ((node, key, value), (node, key, None), (node, None, None)):
                if pattern in self._wanted:
                    self.found.setdefault(
                        pattern, (document.name, None if generated else lines.line)
                    )


class _LineByLine:
    """The parser gives no positions, but it yields each triple before it asks for more input."""

    def __init__(self, data: bytes) -> None:
        self._stream = io.BytesIO(data)
        self._ended = 0
        self.line = 1
        self.reads = 0

    def read(self, size: int = -1) -> bytes:
        self.reads += 1
        stream = self._stream
        chunk = stream.readline(size) if self.reads < _MAX_READS_PER_TRIPLE else stream.read(size)
        if chunk:
            self._ended += chunk.count(b"\n")
            self.line = self._ended + (not chunk.endswith(b"\n"))
        return chunk
