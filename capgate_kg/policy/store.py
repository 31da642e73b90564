"""Building the graph that queries read: the policy, the ontology and the defaults."""

from collections.abc import Iterable
from typing import cast

import pyoxigraph as ox

from capgate_kg.policy.documents import Document
from capgate_kg.policy.vocabulary import CG, ONTOLOGY_FILE
from capgate_kg.syntax.iris import local_name

UNNAMED = "urn:capgate:unnamed:"

_NEED_AN_IRI = ("Agent", "Human", "Role", "Capability", "Prohibition", "Guardrail", "Level")
_DEFAULT_TO_LOCAL_NAME = (
    *((kind, "name") for kind in ("Agent", "Human", "Recall")),
    ("Capability", "covers"),
)


def build_store(documents: Iterable[Document]) -> ox.Store:
    """The store for documents that have passed validation."""
    store = ox.Store()
    for document in documents:
        # Lenient only skips checks that these bytes have already passed.
        store.load(document.turtle, ox.RdfFormat.TURTLE, base_iri=document.base, lenient=True)
    store.load(ONTOLOGY_FILE.read_bytes(), ox.RdfFormat.TURTLE)
    _name_blank_nodes(store)
    _write_defaults(store)
    return store


def _select(store: ox.Store, pattern: str) -> list[ox.NamedNode | ox.BlankNode]:
    rows = store.query(f"PREFIX cg: <{CG}> SELECT ?node {{ {pattern} }}")
    return [row[0] for row in cast(ox.QuerySolutions, rows)]


def _name_blank_nodes(store: ox.Store) -> None:
    kinds = " UNION ".join(f"{{ ?node a cg:{kind} }}" for kind in _NEED_AN_IRI)
    unnamed = _select(store, f"{kinds} FILTER(isBlank(?node))")
    if not unnamed:
        return
    from capgate_kg.policy.blank_nodes import fingerprints

    quads = _around(store, unnamed)
    marks = fingerprints((str(q.subject), str(q.predicate), str(q.object)) for q in quads)
    iris: dict[object, ox.NamedNode] = {
        node: ox.NamedNode(UNNAMED + marks[str(node)]) for node in unnamed
    }
    renamed = []
    for quad in quads:
        subject, value = quad.subject, quad.object
        if subject in iris or value in iris:
            store.remove(quad)
            renamed.append(
                ox.Quad(iris.get(subject, subject), quad.predicate, iris.get(value, value))
            )
    store.extend(renamed)


def _around(store: ox.Store, nodes: list[ox.NamedNode | ox.BlankNode]) -> set[ox.Quad]:
    """The triples that mention these nodes, or the blank nodes nested in them."""
    quads: set[ox.Quad] = set()
    seen = set(nodes)
    pending = list(nodes)
    while pending:
        node = pending.pop()
        quads.update(store.quads_for_pattern(None, None, node))
        for quad in store.quads_for_pattern(node, None, None):
            quads.add(quad)
            if isinstance(part := quad.object, ox.BlankNode) and part not in seen:
                seen.add(part)
                pending.append(part)
    return quads


def _write_defaults(store: ox.Store) -> None:
    def lacking(kind: str, term: str) -> list[ox.NamedNode | ox.BlankNode]:
        return _select(store, f"?node a cg:{kind} MINUS {{ ?node cg:{term} ?any }}")

    # Parsing text is several times quicker than making a Quad for each.
    lines = []
    for kind, term in _DEFAULT_TO_LOCAL_NAME:
        for node in lacking(kind, term):
            lines.append(f"{node} <{CG}{term}> {ox.Literal(local_name(node.value))} .")
    for kind in ("Agent", "Human"):
        for node in lacking(kind, "grantedLevel"):
            lines.append(f"{node} <{CG}grantedLevel> <{CG}Public> .")
    store.load("\n".join(lines), ox.RdfFormat.N_TRIPLES)
