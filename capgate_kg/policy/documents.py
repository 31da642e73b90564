"""A policy's source bytes: what may be handed to the parser, and their digest."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from hashlib import sha256
from typing import Final

import pyoxigraph as ox

from capgate_kg.errors import Problem

RELATIVE_ROOT = "capgate://policy/"
"""Relative IRIs resolve below this, so that no path of the machine enters the graph."""

# Whatever can hide a `<`. No closing mark is required, which keeps the scan linear on broken input.
TEXT_OR_COMMENT = (
    rb'"""(?:[^"\\]++|\\.|"(?!""))*+(?:""")?'
    rb"|'''(?:[^'\\]++|\\.|'(?!''))*+(?:''')?"
    rb'|"(?:[^"\\\r\n]++|\\.)*+"?'
    rb"|'(?:[^'\\\r\n]++|\\.)*+'?"
    rb"|#[^\r\n]*+"
)
SKIPPED = rb"""[^"'#<>\\]++|\\.?|<[^<>]*+>?|""" + TEXT_OR_COMMENT
"""A piece of Turtle within which no angle bracket is syntax."""
_RELATIVE_IRI = rb"<(?![A-Za-z][A-Za-z0-9+.-]*+:)"


class Document:
    """Turtle in UTF-8, or data in any syntax. `base` resolves relative IRIs."""

    # Not a NamedTuple: callers take a tuple to be several sources.
    __slots__ = ("base", "data", "name")

    def __init__(self, name: str, data: bytes, base: str = RELATIVE_ROOT) -> None:
        self.name: Final = name
        self.data: Final = data
        self.base: Final = base

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Document) and _fields(self) == _fields(other)

    def __lt__(self, other: "Document") -> bool:
        return _fields(self) < _fields(other)

    def __hash__(self) -> int:
        return hash(_fields(self))

    def __repr__(self) -> str:
        return f"<Document {self.name!r}, {len(self.data)} bytes>"

    @property
    def turtle(self) -> bytes:
        """The bytes without a byte-order mark, which the parser would refuse."""
        return self.data.removeprefix(b"\xef\xbb\xbf")

    def parse(self) -> Iterator[ox.Quad]:
        """The triples as written. Call `unparsable` first on bytes from outside."""
        return ox.parse(
            self.turtle, ox.RdfFormat.TURTLE, base_iri=self.base, rename_blank_nodes=True
        )


def _fields(document: Document) -> tuple[str, bytes, str]:
    return document.name, document.data, document.base


def digest_of(documents: Iterable[Document]) -> str:
    """The same for the same bytes, whatever the order, names and location of the files.

    A file's place within the policy counts only if it has relative IRIs, whose meaning it sets.
    """
    parts = []
    for document in set(documents):
        base = document.base if _find(_RELATIVE_IRI, document.data) is not None else ""
        parts.append(sha256(document.data).digest() + sha256(base.encode()).digest())
    return f"sha256:{sha256(b''.join(sorted(parts))).hexdigest()}"


def not_text(document: Document) -> Problem | None:
    """Why these bytes are RDF in no syntax, if there is a reason."""
    data = document.turtle
    if not data or data.isspace():
        # Most likely caught while being saved: its rules would go missing.
        return Problem("the file is empty", document.name, hint="delete it, or add a # comment")
    try:
        data.decode()
    except UnicodeDecodeError as error:
        line = line_at(data, error.start)
        return Problem("not UTF-8 text", document.name, line, hint="save it as UTF-8")
    return None


def unparsable(document: Document) -> Problem | None:
    """Why these bytes must not reach the parser as a policy, if there is a reason."""
    if problem := not_text(document):
        return problem
    data = document.turtle
    # The parser crashes the process on deeply nested triple terms.
    if (offset := _find(b"<<", data)) is not None:
        return Problem(
            "RDF 1.2 terms (<< >>) are not allowed", document.name, line_at(data, offset)
        )
    return None


def prefixes_of(documents: Iterable[Document]) -> dict[str, str]:
    """The prefixes that valid documents declare. Where two disagree, the first by name wins."""
    prefixes: dict[str, str] = {}
    for document in sorted(documents, reverse=True):
        data = document.turtle
        # Only the part up to the last declaration needs parsing, and that may end anywhere.
        end = data.find(b">", max(data.lower().rfind(b"prefix"), 0))
        head = data if end < 0 else data[: end + 1]
        parser = ox.parse(head, ox.RdfFormat.TURTLE, base_iri=document.base)
        with suppress(SyntaxError, MemoryError):
            for _ in parser:
                pass
        prefixes |= parser.prefixes
    return prefixes


def line_at(data: bytes, offset: int) -> int:
    """The line, from 1, that holds a byte."""
    return data.count(b"\n", 0, offset) + 1


def _find(pattern: bytes, data: bytes) -> int | None:
    """The offset of the first match that is outside strings, comments and IRIs."""
    if not re.search(pattern, data):
        return None
    before = re.match(rb"(?:(?!%b)(?:%b|>))*+" % (pattern, SKIPPED), data, re.DOTALL)
    return before.end() if before and before.end() < len(data) else None
