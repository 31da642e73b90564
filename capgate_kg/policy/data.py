"""Data: a graph that rules read, and that cannot grant."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cache, cached_property
from hashlib import sha256
from typing import Any, TypeAlias

import pyoxigraph as ox

from capgate_kg.errors import PolicyError, Problem
from capgate_kg.policy.documents import Document, digest_of
from capgate_kg.policy.endpoint import Endpoint
from capgate_kg.policy.syntaxes import check_nodes, parsing
from capgate_kg.policy.vocabulary import CG, ONTOLOGY_FILE

Question: TypeAlias = tuple[ox.NamedNode, ox.NamedNode | None]
"""A property, with one object or with any."""

_MERGE_GRAPHS = "INSERT { ?s ?p ?o } WHERE { GRAPH ?g { ?s ?p ?o } }; DROP NAMED"


class Data:
    """Files, which are parsed when first needed, and endpoints.

    `answers` is what the endpoints told the mappings. It is all that is kept of them.
    """

    def __init__(self, documents: Iterable[Document], endpoints: Iterable[Endpoint] = ()) -> None:
        self.documents, self.endpoints = tuple(documents), tuple(endpoints)
        self.answers: dict[Question, frozenset[tuple[Any, Any]]] = {}
        self.has_fitted = False
        """An earlier state had the policy's terms. So none that has gone since is misspelt."""

    @cached_property
    def digest(self) -> str:
        parts = [digest_of(self.documents), *sorted(each.identity for each in self.endpoints)]
        return f"sha256:{sha256(' '.join(parts).encode()).hexdigest()}"

    @cached_property
    def store(self) -> ox.Store:
        """The files' triples, all in the default graph. Raises PolicyError."""
        store = ox.Store()
        problems: list[Problem] = []
        for document in self.documents:
            try:
                with parsing(document) as (content, syntax):
                    store.load(content, syntax, base_iri=document.base)
                    if syntax == ox.RdfFormat.JSON_LD:
                        check_nodes(content, document.base)
            except PolicyError as error:
                problems += error.problems
        if next(iter(store.named_graphs()), None) is not None:
            store.update(_MERGE_GRAPHS)
        # Reading every triple takes longer than loading it, so that waits for a sign.
        spelt = any(CG.encode() in document.data for document in self.documents)
        if not problems and (spelt or any(_has(store, term) for term in _our_terms())):
            problems += (problem for document in self.documents for problem in _grants(document))
        if problems:
            raise PolicyError(problems)
        return store

    def merged_with(self, policy: ox.Store) -> ox.Store:
        """Copying would take as long as parsing, so the store is handed over for good."""
        store = self.store
        vars(self).pop("store", None)
        store.extend(policy)
        return store

    def mentions(self, iri: str) -> bool:
        """Whether some triple uses or declares a class or property."""
        term = ox.NamedNode(iri)
        if _has(self.store, term):
            return True
        return any(each.mentions(term) for each in self.endpoints)

    def pairs(self, predicate: ox.NamedNode, value: ox.NamedNode | None) -> list[tuple[Any, Any]]:
        """The subjects and objects of a property, for the mappings."""
        quads = self.store.quads_for_pattern(None, predicate, value)
        return [*((quad.subject, quad.object) for quad in quads), *self._asked(predicate, value)]

    def afresh(self) -> "Data":
        """The same sources, with the endpoints asked again what they told the mappings."""
        fresh = Data(self.documents, self.endpoints)
        fresh.store, fresh.digest = self.store, self.digest
        fresh.has_fitted = True
        for question in self.answers:
            fresh._asked(*question)
        return fresh

    def _asked(self, predicate: ox.NamedNode, value: Any) -> frozenset[tuple[Any, Any]]:
        if (predicate, value) not in self.answers:
            values = None if value is None else [value]
            found = (t for each in self.endpoints for t in each.triples(None, [predicate], values))
            self.answers[predicate, value] = frozenset((s, o) for s, _, o in found)
        return self.answers[predicate, value]


def _has(store: ox.Store, term: ox.NamedNode) -> bool:
    places = ((term, None, None), (None, term, None), (None, None, term))
    return any(next(store.quads_for_pattern(*each), None) is not None for each in places)


@cache
def _our_terms() -> Sequence[ox.NamedNode]:
    subjects = {quad.subject for quad in ox.parse(path=ONTOLOGY_FILE)}
    return [each for each in subjects if isinstance(each, ox.NamedNode) and CG in each.value]


def _grants(document: Document) -> Iterator[Problem]:
    with parsing(document) as (content, syntax):
        quads = ox.parse(content, syntax, base_iri=document.base)
        suspects = (quad.triple for quad in quads if CG in str(quad))
        ours = next((iri for each in suspects for iri in _iris(each) if iri.startswith(CG)), None)
    if ours is not None:
        message = f"data cannot grant, so it may not use cg:{ours.removeprefix(CG)}"
        yield Problem(message, document.name, hint="move that to the policy")


def _iris(triple: ox.Triple) -> Iterator[str]:
    for term in triple:
        if isinstance(term, ox.Triple):
            yield from _iris(term)
        elif isinstance(term, ox.NamedNode):
            yield term.value
