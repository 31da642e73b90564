"""A query's result: as Python values, as cells for a table, or in a standard format."""

import csv
import io
import json
import re
from collections.abc import Iterator, Mapping
from decimal import Decimal
from functools import cached_property
from typing import Any, Literal, NamedTuple, TypeAlias, cast

import pyoxigraph as ox

from capgate_kg.errors import GateError, QueryError
from capgate_kg.graph.sparql import scalar
from capgate_kg.policy.turtle import Prefixer
from capgate_kg.stores.formats import RDF_FORMATS, RESULT_FORMATS, faithful_xml, write_rdf

Value: TypeAlias = str | bool | int | Decimal | None

_FORMULA = re.compile(r"\s*+[=+@\uff1d\uff0b\uff0d\uff20-]|[\t\r]")
_NUMBER = re.compile(r"[+-]?[0-9]*+\.?[0-9]*+(?<=[0-9])(?:[eE][+-]?[0-9]++)?")
_TSV_FORMULA = re.compile(r'(?:^|(?<=\t))"((?: |\\[tnr])*+)([=+@-])', re.MULTILINE)


class Serialized(NamedTuple):
    """UTF-8 bytes. `unmarked` is true if they are cut off and the format cannot say so."""

    data: bytes
    media_type: str
    unmarked: bool


class QueryResult:
    """Iterating gives `rows`. It is true for a true ASK, and otherwise if it has rows.

    `kind` is "select", "ask" or "graph". `cut_off` is None, or says which limit ended the result.
    """

    def __init__(
        self,
        kind: Literal["select", "ask", "graph"],
        body: bytes,
        cut_off: str | None,
        prefixes: Mapping[str, str],
    ) -> None:
        self.kind = kind
        self.cut_off = cut_off
        self._body = body
        self._prefixes = prefixes

    @cached_property
    def columns(self) -> list[str]:
        if self.kind == "select":
            return [name[1:] for name in self._body.partition(b"\n")[0].decode().split()]
        return ["answer"] if self.kind == "ask" else ["subject", "predicate", "object"]

    @cached_property
    def rows(self) -> list[dict[str, Value]]:
        """A dict for each row. An IRI is its text, a number is exact, and unbound is None."""
        return [dict(zip(self.columns, map(_value, row), strict=True)) for row in self._terms()]

    def __iter__(self) -> Iterator[dict[str, Value]]:
        return iter(self.rows)

    def __bool__(self) -> bool:
        return self._body == b"true" if self.kind == "ask" else bool(self.rows)

    def cells(self) -> list[list[str]]:
        """The rows as people read them, with prefixed names. Escape them for where they go."""
        names = Prefixer(self._prefixes)
        return [
            [names.spell(term.value) if type(term) is ox.NamedNode else _text(term) for term in row]
            for row in self._terms()
        ]

    @property
    def formats(self) -> Mapping[str, str]:
        """The formats that suit this result, with their media types. The first is the default."""
        return RDF_FORMATS if self.kind == "graph" else RESULT_FORMATS

    def serialize(self, format: str | None = None) -> Serialized:
        """Raises QueryError if the format does not suit the result, or cannot hold it."""
        format = format or next(iter(self.formats))
        if format not in self.formats:
            form = "CONSTRUCT or DESCRIBE" if self.kind == "graph" else self.kind.upper()
            raise QueryError(f"a {form} result is written as one of {', '.join(self.formats)}")
        try:
            data = self._write(format)
        except GateError as error:
            raise QueryError(str(error)) from None
        marked = _marked(data, format, self.cut_off) if self.cut_off else data
        return Serialized(marked or data, self.formats[format], marked is None)

    def _write(self, format: str) -> bytes:
        if self.kind == "graph":
            return write_rdf((ox.Triple(*row) for row in self._terms()), format, self._prefixes)
        if format == "csv":
            return self._csv()
        syntax = ox.QueryResultsFormat.from_media_type(RESULT_FORMATS[format])
        data = self._solutions().serialize(format=syntax) or b""
        if format == "tsv":
            # An escape reads back as the same character, and starts no formula.
            text = _TSV_FORMULA.sub(lambda at: f'"{at[1]}\\u{ord(at[2]):04X}', data.decode())
            return text.encode() + (b"\n" if self.kind == "ask" else b"")
        return (faithful_xml(data) if format == "xml" else data) + b"\n"

    def _csv(self) -> bytes:
        output = io.StringIO()
        csv.writer(output).writerow(self.columns)
        # Quoted, a cell stays one cell where the spreadsheet also splits at semicolons.
        writer = csv.writer(output, quoting=csv.QUOTE_ALL)
        writer.writerows([_inert(_text(term)) for term in row] for row in self._terms())
        return output.getvalue().encode()

    def _solutions(self) -> ox.QuerySolutions | ox.QueryBoolean:
        # Parsed anew for each use, because a result that crosses threads aborts the process.
        return ox.parse_query_results(self._body, ox.QueryResultsFormat.TSV)

    def _terms(self) -> list[tuple[Any, ...]]:
        if self.kind == "ask":
            return [(ox.Literal(bool(self)),)]
        if self.kind == "graph":
            return [tuple(quad.triple) for quad in ox.parse(self._body, ox.RdfFormat.N_TRIPLES)]
        return [tuple(row) for row in cast(ox.QuerySolutions, self._solutions())]


def _value(term: Any) -> Value:
    if isinstance(term, ox.Literal):
        return scalar(term)
    return None if term is None else _text(term)


def _text(term: Any) -> str:
    if term is None:
        return ""
    return str(term) if isinstance(term, ox.BlankNode) else str(term.value)


def _inert(cell: str) -> str:
    return f"'{cell}" if _FORMULA.match(cell) and not _NUMBER.fullmatch(cell) else cell


def _marked(data: bytes, format: str, note: str) -> bytes | None:
    """The document with the note where its readers pass over it, if it has such a place."""
    member = b'{"cutOff":%b,' % json.dumps(note).encode()
    if format == "json":
        return member + data[1:]
    if format == "jsonld":
        return member + b'"@graph":' + data.rstrip() + b"}\n"
    if format in ("xml", "rdfxml"):
        return data + f"<!-- {note} -->\n".encode()
    if format in ("turtle", "ntriples"):
        return data + f"# {note}\n".encode()
    return None
