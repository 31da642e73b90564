"""An ordinary named graph as a policy. It is read by query, since only that can count it."""

import re
import time
from collections.abc import Iterable
from typing import Any

import pyoxigraph as ox

from capgate_kg.errors import PolicyError, Problem, RemoteError
from capgate_kg.policy import Document
from capgate_kg.policy.blank_nodes import Statement, fingerprints
from capgate_kg.policy.endpoint import UNKNOWN_NODE, Triple
from capgate_kg.policy.sources import MAX_BYTES
from capgate_kg.stores.client import QueryService, parsed
from capgate_kg.stores.rows import COLUMNS, own_label, rows_in, triple_in

MAX_TRIPLES = 1_000_000

_NAMING = ("graph", "graph-uri", "default-graph-uri")
# The graph endpoints of Oxigraph, Fuseki and Virtuoso, and the query endpoint beside each.
_BESIDE = ((r"/(store|data)$", "/query"), (r"/sparql-graph-crud(-auth)?/?$", r"/sparql\1"))
_PAUSES = (0, 0.1, 0.2, 0.5, 1)


def graph_in(url: str) -> str | None:
    """The IRI of the graph that a URL names, if it names one."""
    parts = parsed(url)
    names = [value for key, value in parts.params.multi_items() if key in _NAMING]
    if not names:
        return None
    try:
        (name,) = names
        return ox.NamedNode(name + (f"#{parts.fragment}" if "#" in url else "")).value
    except ValueError:
        raise RemoteError("a policy's URL names one graph, by its whole IRI: ?graph=IRI") from None


def query_service(url: str) -> QueryService:
    parts = parsed(url)
    for key in _NAMING:
        parts = parts.copy_remove_param(key)
    path = parts.path
    for graphs, queries in _BESIDE:
        path = re.sub(graphs, queries, path)
    return QueryService(str(parts.copy_with(path=path, fragment=None)))


def read_policy(url: str, graph: str) -> Document:
    """What two readings in a row agree on: few stores hide an update that is under way."""
    with query_service(url) as service:
        name, last = f"{service.shown} <{graph}>", None
        for pause in _PAUSES:
            time.sleep(pause)
            triples = read_graph(service, graph)
            if triples == []:
                raise service.error(f"the graph <{graph}> is empty, absent or not yours to read")
            document = None if triples is None else as_document(name, triples)
            if document is not None and document == last:
                return document
            last = document
        raise service.error(f"the graph <{graph}> keeps changing, or the store cuts it short")


def read_graph(service: QueryService, graph: str) -> list[Triple] | None:
    """None unless there are as many different triples as the store counts."""
    pattern = f"{{ GRAPH {ox.NamedNode(graph)} {{ ?s ?p ?o }} }}"
    with rows_in(service.select(f"SELECT (COUNT(*) AS ?n) {pattern}", 2**20), service) as (row,):
        total = int(row["n"]["value"])
    if total > MAX_TRIPLES:
        raise service.error(f"the graph <{graph}> has more than {MAX_TRIPLES:,} triples")
    triples: list[Triple] = []
    distinct, labels, pages = set[str](), set[str](), 0

    def blank(label: str) -> ox.BlankNode:
        labels.add(label)
        return own_label(label)

    while len(triples) < total:
        # One more than is due shows a graph that has grown.
        query = f"SELECT {COLUMNS} {pattern} LIMIT {total + 1 - len(triples)} OFFSET {len(triples)}"
        with rows_in(service.select(query, 4 * MAX_BYTES, paged=True), service) as rows:
            if not rows:
                return None
            triples += (triple_in(row, blank) for row in rows)
            distinct.update(map(str, rows))
        pages += 1
    # Virtuoso's labels last. By the standard, one means nothing outside its own answer.
    if pages > 1 and not all(label.startswith("nodeID://") for label in labels):
        return None
    return triples if len(distinct) == len(triples) == total else None


def as_document(name: str, triples: Iterable[Triple]) -> Document:
    """The same bytes for the same graph, whatever its order and its blank nodes' labels."""
    statements = set[Statement]()
    for subject, link, value in triples:
        if UNKNOWN_NODE in (subject, value):
            message = f"the store cannot give back a value of {link} as it was written"
            hint = "it is a duration, a triple term or a bad IRI: keep this policy in files"
            raise PolicyError([Problem(message, name, hint=hint)])
        statements.add((str(subject), str(link), str(value)))
    return Document(
        name, "".join(f"{' '.join(each)} .\n" for each in _labelled(statements)).encode()
    )


def _labelled(statements: set[Statement]) -> list[Statement]:
    """In order, with each blank node named by what is said of it."""
    names: dict[str, Any] = {k: f"_:b{v}" for k, v in fingerprints(sorted(statements)).items()}
    return sorted((names.get(s, s), p, names.get(o, o)) for s, p, o in statements)
