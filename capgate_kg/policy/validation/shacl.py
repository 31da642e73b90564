"""Running pyshacl with the shipped shapes."""

import threading
from collections.abc import Generator
from functools import cache
from typing import Any

import pyshacl
import rdflib
from rdflib import RDF, SH, URIRef
from rdflib.collection import Collection
from rdflib.plugins.stores.memory import Memory

from capgate_kg.errors import PolicyError
from capgate_kg.policy.validation.parsed import Fault, Parsed, Term, iri_of, key_of
from capgate_kg.policy.validation.report import SHAPES
from capgate_kg.policy.vocabulary import SHAPES_FOLDER

# pyshacl keeps state in globals, and writes to the shapes graph.
_LOCK = threading.RLock()


class _Shapes(rdflib.Graph):
    """pyshacl reads a path's list again for every node, which would be most of its time."""

    def __init__(self) -> None:
        super().__init__(bind_namespaces="core")
        self._lists: dict[object, list[Any]] = {}

    def items(self, list: Any) -> Generator[Any, None, None]:
        if list not in self._lists:
            self._lists[list] = [*super().items(list)]
        yield from self._lists[list]


@cache
def shapes_graph() -> rdflib.Graph:
    """All the shapes, in the form that pyshacl runs quickest."""
    shapes = _Shapes()
    for path in sorted(SHAPES_FOLDER.glob("*.ttl")):
        shapes.parse(data=path.read_bytes(), format="turtle")
    if not shapes:
        raise PolicyError(f"the installation is damaged: {SHAPES_FOLDER} holds no shapes")
    _list_the_tests(shapes)
    for part, shape in list(shapes.subject_objects(SH.node)):
        # As a target, a value is checked once however often it is used, and gets its own message.
        shapes.add((shape, SH.targetObjectsOf, next(shapes.objects(part, SH.path))))
        shapes.remove((part, SH.node, shape))
    for closed in list(shapes.subjects(SH.closed)):
        _ignore_bare_properties(shapes, closed)
    return shapes


def _list_the_tests(shapes: rdflib.Graph) -> None:
    """Under sh:not, pyshacl would write a report for each good condition, and then drop it."""
    tested, some_test = URIRef(SHAPES + "Tested"), URIRef(SHAPES + "SomeTest")
    untested = next(shapes.objects(some_test, SH["not"]))
    allowed, others = (set(shapes.objects(s, SH.property / SH.path)) for s in (tested, untested))
    path, tests = (
        rdflib.BNode(),
        Collection(shapes, rdflib.BNode(), sorted(allowed - others, key=str)),
    )
    for node in (untested, *shapes.objects(untested, SH.property)):
        shapes.remove((node, None, None))
    shapes.remove((some_test, SH["not"], None)).set((some_test, RDF.type, SH.PropertyShape))
    shapes.add((some_test, SH.path, path)).add((some_test, SH.minCount, rdflib.Literal(1)))
    shapes.add((path, SH.alternativePath, tests.uri))


def _ignore_bare_properties(shapes: rdflib.Graph, closed: Any) -> None:
    """A property shape with no constraint means the same as an ignored property, but costs more."""
    for part in list(shapes.objects(closed, SH.property)):
        if list(shapes.predicates(part)) == [SH.path]:
            cell = rdflib.BNode()
            shapes.add((cell, RDF.first, next(shapes.objects(part, SH.path))))
            shapes.add((cell, RDF.rest, next(shapes.objects(closed, SH.ignoredProperties))))
            shapes.set((closed, SH.ignoredProperties, cell))
            shapes.remove((closed, SH.property, part)).remove((part, None, None))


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
    as_value, as_subject = (
        [key_of(str(term)) for term in shapes.objects(shape, target)]
        for target in (SH.targetObjectsOf, SH.targetSubjectsOf)
    )
    triples = [(node, key, focus) for key in as_value for node in graph.uses(key).get(focus, ())]
    triples += [(focus, key, each) for key in as_subject for each in graph.values(focus, key)[:1]]
    fault = fault._replace(on_wrong_kind=bool(as_subject))
    return [fault._replace(node=s, key=p, value=o) for s, p, o in triples] or [fault]


class _View(Memory):
    """Shows the index to pyshacl as it is. A copy in rdflib's own store would take gigabytes.

    It has every cg: property and type. `nodes` judges the other triples, with better hints.
    """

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
