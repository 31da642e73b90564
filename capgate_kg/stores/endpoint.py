"""A SPARQL endpoint as data. It is asked for single triple patterns, on which stores agree."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from hashlib import sha256
from itertools import islice, product
from threading import BoundedSemaphore
from typing import Any

import pyoxigraph as ox

from capgate_kg.policy.endpoint import MAX_WAITING, SOME_BLANK, UNKNOWN_NODE, Nodes, Triple
from capgate_kg.policy.vocabulary import CG, XSD
from capgate_kg.stores.client import QueryService
from capgate_kg.syntax.numbers import as_number, spell

MAX_ANSWER_BYTES = 64 * 2**20

_BATCH = 200
_STRING = XSD + "string"
# Some stores decode \u before they parse, so text with a backslash is never sent.
_NOT_SENT = re.compile(r'[\\"\x00-\x1f\x7f\ud800-\udfff]')

_Blank = Callable[[str], ox.BlankNode]


class SparqlEndpoint:
    """A `policy.endpoint.Endpoint`. Safe to share between threads."""

    def __init__(self, url: str) -> None:
        self.identity = url
        self._service = QueryService(url)
        self._slots = BoundedSemaphore(MAX_WAITING)
        self._is_jammed = False

    def triples(self, subjects: Nodes | None, links: Nodes, objects: Nodes | None) -> list[Triple]:
        tables = _tables(s=subjects, p=links, o=objects)
        return [each for table in tables for each in self._select(f"{table} ?s ?p ?o")]

    def around(self, nodes: Nodes, links: Nodes, backward: bool) -> list[Triple]:
        step = "{0} ?link ?near" if backward else "?near ?link {0}"
        found: list[Triple] = []
        for table in _tables(near=nodes, link=links):
            sides = (
                f"{{ {table} {step.format(blank)} . ?s ?p ?o FILTER(isBlank({blank})) }}"
                for blank in ("?s", "?o")
            )
            found += _labelled(self._select(" UNION ".join(sides), _own_label), self.identity)
        return found

    def keyed(self, links: Nodes, value: object) -> list[Triple]:
        tests = []
        if type(value) is bool:
            tests.append(f"DATATYPE(?o) = <{XSD}boolean>")
        if type(value) is str:
            part = max(_NOT_SENT.split(value), key=len)
            test = "STR(?o) = {}" if part == value else "CONTAINS(STR(?o), {})" if part else "true"
            tests.append(test.format(ox.Literal(part)))
        if (number := as_number(value)) is not None:
            # Stores round, so the margin is wide. The caller compares exactly.
            margin = abs(float(number)) * 1e-6 if number != int(number) else 0
            low, high = (f"{float(number) + side * margin:.16e}" for side in (-1, 1))
            whole, _, fraction = spell(number).lstrip("-").partition(".")
            digits = f"^[+-]?0*{whole.lstrip('0')}[.]?{fraction}0*$"
            tests.append(f"(isNumeric(?o) && ?o >= {low} && ?o <= {high})")
            tests.append(f'REGEX(STR(?o), "{digits}")')
        matching = f"?s ?p ?o FILTER(isLiteral(?o) && ({' || '.join(tests)}))"
        batches = _tables(p=links) if tests else ()
        return [each for values in batches for each in self._select(values + matching)]

    def has_literals(self, links: Nodes) -> bool:
        patterns = (f"{each}?s ?p ?o FILTER(isLiteral(?o))" for each in _tables(p=links))
        return any(map(self._exists, patterns))

    def mentions(self, term: ox.NamedNode) -> bool:
        return any(map(self._exists, (f"?s {term} ?o", f"?s ?p {term}", f"{term} ?p ?o")))

    def check(self) -> None:
        """Raises RemoteError unless it answers."""
        self._exists("?s ?p ?o")

    def _exists(self, pattern: str) -> bool:
        query = f"SELECT (COUNT(*) AS ?n) {{ SELECT * {{ {pattern} }} LIMIT 1 }}"
        with self._rows(query) as (row,):
            return int(row["n"]["value"]) > 0

    def _select(self, pattern: str, blank: _Blank = lambda label: SOME_BLANK) -> list[Triple]:
        # The count shows a result that was cut short in silence. Virtuoso rounds ?o, but not ?text.
        query = (
            f"SELECT * {{ {{ SELECT ?s ?p ?o (STR(?o) AS ?text) {{ {pattern} }} }} "
            f"UNION {{ SELECT (COUNT(*) AS ?n) {{ {pattern} }} }} }}"
        )
        with self._rows(query) as rows:
            if [int(row["n"]["value"]) for row in rows if "n" in row] != [len(rows) - 1]:
                raise self._service.cut_short()
            found = [_triple(row, blank) for row in rows if "n" not in row]
        return [each for each in found if not any(map(_is_ours, each))]

    @contextmanager
    def _rows(self, query: str) -> Iterator[list[dict[str, Any]]]:
        # A slow store must not take up every thread of a service.
        if not self._slots.acquire(timeout=0 if self._is_jammed else 1):
            self._is_jammed = True
            raise self._service.error(f"{MAX_WAITING} other questions are waiting for its answer")
        self._is_jammed = False
        try:
            answer = self._service.select(query, MAX_ANSWER_BYTES)
        finally:
            self._slots.release()
        try:
            yield json.loads(answer)["results"]["bindings"]
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
            raise self._service.error(
                "the answer is cut short or is no SPARQL result (is this the query endpoint?)"
            ) from None


def _tables(**choices: Nodes | None) -> Iterator[str]:
    """Every combination, in batches. Oxigraph joins two VALUES blocks by reading everything."""
    given = {name: nodes for name, nodes in choices.items() if nodes is not None}
    columns = (sorted(str(node) for node in each if not _is_ours(node)) for each in given.values())
    rows = (f"({' '.join(row)})" for row in product(*columns))
    while batch := " ".join(islice(rows, _BATCH)):
        yield f"VALUES (?{' ?'.join(given)}) {{ {batch} }} "


def _is_ours(term: object) -> bool:
    return isinstance(term, ox.NamedNode) and term.value.startswith(CG)


def _own_label(label: str) -> ox.BlankNode:
    return ox.BlankNode(f"b{label.encode().hex()}")


def _labelled(triples: list[Triple], endpoint: str) -> Iterator[Triple]:
    """Names each blank node by its triples. Alike ones always come together, so they are numbered.

    A link to another blank node leads to an unknown one, since its triples were not asked for.
    """
    edges: dict[Any, set[Triple]] = defaultdict(set)
    linked = set()
    for subject, link, value in triples:
        for node, other, is_subject in ((subject, value, True), (value, subject, False)):
            if isinstance(node, ox.BlankNode) and node != UNKNOWN_NODE:
                if isinstance(other, ox.BlankNode):
                    other = UNKNOWN_NODE
                else:
                    linked.add(node)
                edges[node].add((None, link, other) if is_subject else (other, link, None))
    seen: Counter[str] = Counter()
    for own in (edges[node] for node in linked):
        digest = sha256(f"{endpoint} {sorted(map(str, own))}".encode()).hexdigest()
        seen[digest] += 1
        node = ox.BlankNode(f"b{digest}n{seen[digest]}")
        yield from ((node, p, o) if s is None else (s, p, node) for s, p, o in own)


def _triple(row: dict[str, Any], blank: _Blank) -> Triple:
    is_literal = row["o"]["type"] in ("literal", "typed-literal")
    value = _literal(row["o"], row["text"]) if is_literal else _node(row["o"], blank)
    return _node(row["s"], blank), ox.NamedNode(row["p"]["value"]), value


def _node(term: dict[str, Any], blank: _Blank) -> ox.NamedNode | ox.BlankNode:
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
    if datatype.lower().endswith("duration") and "P" not in text["value"]:
        return UNKNOWN_NODE  # Virtuoso gives a bare number, of seconds or of months.
    store, kind = ox.Store(), ox.NamedNode(datatype)
    store.add(ox.Quad(kind, kind, ox.Literal(text["value"], datatype=kind)))
    return next(iter(store)).object
