"""Running pyshacl with the shipped shapes."""

import threading
from collections.abc import Generator
from functools import cache
from typing import Any

import pyshacl
import rdflib
from rdflib import SH, URIRef
from rdflib.collection import Collection
from rdflib.plugins.stores.memory import Memory

from capgate_kg.errors import PolicyError
from capgate_kg.policy.validation.parsed import Fault, Parsed, Term, iri_of, key_of
from capgate_kg.policy.vocabulary import CG, SHAPES_FOLDER

# pyshacl keeps state in globals, and writes to the shapes graph.
_LOCK = threading.RLock()


@cache
def shapes_graph() -> rdflib.Graph:
    """All the shapes."""
    shapes = rdflib.Graph(bind_namespaces="core")
    for path in sorted(SHAPES_FOLDER.glob("*.ttl")):
        shapes.parse(data=path.read_bytes(), format="turtle")
    if not shapes:
        raise PolicyError(f"the installation is damaged: {SHAPES_FOLDER} holds no shapes")
    return shapes


def properties_of(kind: str) -> set[str]:
    """The names of our properties that the closed shape for a class allows."""
    with _LOCK:
        shapes = shapes_graph()
        return {
            key_of(str(term))
            for shape in shapes.subjects(SH.targetClass, URIRef(CG + kind))
            for listed in shapes.objects(shape, SH.ignoredProperties)
            for term in Collection(shapes, listed)
            if str(term).startswith(CG)
        }


def faults(graph: Parsed) -> list[Fault]:
    """The shapes' results, each at the triple that the author would correct."""
    data = rdflib.Graph(store=_View(graph), bind_namespaces="none")
    with _LOCK:
        normalize = rdflib.NORMALIZE_LITERALS
        try:
            shapes = shapes_graph()
            conforms, report, _ = pyshacl.validate(data, shacl_graph=shapes, inference="none")
        finally:
            rdflib.NORMALIZE_LITERALS = normalize  # pyshacl resets the host program's choice.
        if conforms:
            return []
        if not isinstance(report, rdflib.Graph):
            raise PolicyError(f"SHACL validation could not run: {report}")
        results = report.objects(None, SH.result)
        found = [fault for result in results for fault in _faults(graph, shapes, report, result)]
    return sorted(found, key=lambda fault: (fault.message, str(fault.component)))


def _faults(graph: Parsed, shapes: rdflib.Graph, report: Any, result: object) -> list[Fault]:
    focus, path, shape, value = (
        report.value(result, part)
        for part in (SH.focusNode, SH.resultPath, SH.sourceShape, SH.value)
    )
    fault = Fault(
        str(report.value(result, SH.resultMessage)),
        focus,
        shape=shape,
        component=report.value(result, SH.sourceConstraintComponent),
    )
    if isinstance(path, URIRef):
        return [fault._replace(key=key_of(str(path)), value=value)]
    if path is not None and focus in graph.nodes:
        return [fault]
    keys = [key_of(str(target)) for target in shapes.objects(shape, SH.targetObjectsOf)]
    at_uses = [
        fault._replace(node=node, key=key, value=focus)
        for key in keys
        for node in graph.uses(key).get(focus, ())
    ]
    return at_uses or [fault]


class _View(Memory):
    """Shows the index to pyshacl as it is. A copy in rdflib's own store would take gigabytes."""

    def __init__(self, graph: Parsed) -> None:
        super().__init__()
        self._graph = graph
        self._predicates = {key: URIRef(iri_of(key)) for key in graph.subjects}

    def triples(self, triple_pattern: Any, context: object = None) -> Generator[Any, None, None]:
        subject, predicate, value = triple_pattern
        graph = self._graph
        if predicate is not None:
            keys = [key_of(str(predicate))]
        else:
            keys = list(graph.subjects if subject is None else graph.nodes.get(subject, ()))
        for key in keys:
            for node, found in self._pairs(subject, key, value):
                yield (node, self._predicates[key], found), ()

    def _pairs(self, subject: Term | None, key: str, value: Term | None) -> list[tuple[Term, Term]]:
        graph = self._graph
        if subject is not None:
            return [(subject, v) for v in graph.values(subject, key) if value is None or v == value]
        if value is not None:
            return [(node, value) for node in graph.uses(key).get(value, ())]
        return [(node, found) for node, _, found in graph.statements(key)]
