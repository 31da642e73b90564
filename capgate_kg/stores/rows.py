"""From the rows of a SPARQL result to terms, whatever the store's own spelling."""

import json
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import pyoxigraph as ox

from capgate_kg.policy.endpoint import UNKNOWN_NODE, Triple
from capgate_kg.policy.vocabulary import XSD
from capgate_kg.stores.client import QueryService

COLUMNS = "?s ?p ?o (STR(?o) AS ?text)"
"""What `triple_in` reads. Virtuoso rounds ?o, but not ?text."""

_STRING = XSD + "string"

Blank = Callable[[str], ox.BlankNode]


@contextmanager
def rows_in(answer: bytes, service: QueryService) -> Iterator[list[dict[str, Any]]]:
    """A row that lacks what the caller reads from it is a RemoteError too."""
    try:
        yield json.loads(answer)["results"]["bindings"]
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        raise service.error(
            "the answer is cut short or is no SPARQL result (is this the query endpoint?)"
        ) from None


def own_label(label: str) -> ox.BlankNode:
    return ox.BlankNode(f"b{label.encode().hex()}")


def triple_in(row: dict[str, Any], blank: Blank) -> Triple:
    is_literal = row["o"]["type"] in ("literal", "typed-literal")
    value = _literal(row["o"], row["text"]) if is_literal else node_in(row["o"], blank)
    return node_in(row["s"], blank), ox.NamedNode(row["p"]["value"]), value


def node_in(term: dict[str, Any], blank: Blank) -> ox.NamedNode | ox.BlankNode:
    if term["type"] == "bnode":
        return blank(term["value"])
    try:
        return ox.NamedNode(term["value"]) if term["type"] == "uri" else UNKNOWN_NODE
    except ValueError:  # Virtuoso keeps IRIs that no query could name.
        return UNKNOWN_NODE


def _literal(term: dict[str, Any], text: dict[str, Any]) -> Any:
    """Spelt as the store in memory would, so that a file and an endpoint agree."""
    datatype = term.get("datatype", _STRING)
    if datatype == _STRING or "xml:lang" in term:
        return ox.Literal(text["value"], language=term.get("xml:lang"))
    value = text["value"]
    if datatype.lower().endswith("duration") and "P" not in value:
        # Virtuoso gives a bare number, of seconds or of months.
        if datatype != XSD + "dayTimeDuration" or not re.fullmatch(r"[0-9]+(\.[0-9]+)?", value):
            return UNKNOWN_NODE
        value = f"PT{_seconds(value)}S"
    return as_stored(ox.Literal(value, datatype=ox.NamedNode(datatype)))


def as_stored(literal: ox.Literal) -> Any:
    store = ox.Store()
    store.add(ox.Quad(literal.datatype, literal.datatype, literal))
    return next(iter(store)).object


def _seconds(number: str) -> str:
    """Virtuoso repeats whole seconds after the point: PT1M30S comes back as 90.3."""
    whole, _, fraction = f"{float(number):.6f}".partition(".")
    fields = (int(fraction[:length]) for length in (1, 2, 3) if not int(fraction[length:]))
    is_echo = any(0 < field <= int(whole) and (int(whole) - field) % 60 == 0 for field in fields)
    return whole if is_echo else f"{whole}.{fraction}"
