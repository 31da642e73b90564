"""Graph paths as they are written: their form, and the terms that they are made of."""

from collections.abc import Iterator, Sequence

from rdflib import URIRef

from capgate_kg.policy.shacl_paths import FORMS, graph_path
from capgate_kg.policy.validation.ontology import SELECTORS
from capgate_kg.policy.validation.parsed import TYPE, Fault, Parsed, Term, is_blank, is_iri
from capgate_kg.policy.vocabulary import ANNOTATIONS, RDF, SH
from capgate_kg.syntax.graph_paths import GraphPath
from capgate_kg.syntax.iris import local_name
from capgate_kg.text import nearest_name

STRUCTURE = (RDF + "first", RDF + "rest", *(SH + form for form in FORMS))
"""The properties that build a path."""

_FORMS_BY_STEM = {form.removesuffix("Path").lower(): form for form in FORMS}


def faults(graph: Parsed) -> Iterator[Fault]:
    paths = GraphPaths(graph)
    for node, key, value in paths.uses():
        if key == "sum":
            message = "RDF keeps equal values once, so a graph path has no true sum"
            yield Fault(message, node, key, value, "keep the total in the graph, and use cg:value")
        elif paths.read(value) is None and value in paths.errors:
            yield Fault(paths.errors[value], node, key, value)
    yield from paths.slips


class GraphPaths:
    """Reads each path once. `slips` are triples within paths that would be passed over."""

    def __init__(self, graph: Parsed) -> None:
        self._graph = graph
        self._read: dict[Term, GraphPath | None] = {}
        self._has_slip: dict[Term, bool] = {}
        self.errors: dict[Term, str] = {}
        self.slips: list[Fault] = []

    def uses(self) -> Iterator[tuple[URIRef, str, Term]]:
        """Every statement whose value is a graph path."""
        statements = self._graph.statements(*SELECTORS, "from")
        return (each for each in statements if isinstance(each[2], URIRef))

    def read(self, top: Term) -> GraphPath | None:
        """None if it is malformed."""
        if top not in self._read:
            self._read[top] = None
            try:
                self._read[top] = graph_path(top, self._values, _iri_of)
            except _SlipError:
                pass
            except ValueError as error:
                self.errors[top] = str(error)
        return self._read[top]

    def _values(self, node: Term, key: str) -> Sequence[Term]:
        said = self._graph.described.get(node)
        if said is None or not isinstance(node, URIRef):
            return ()
        if node not in self._has_slip:
            slips = [fault for each in said if (fault := _slip(node, each, said))]
            self._has_slip[node] = bool(slips)
            self.slips += slips
        if self._has_slip[node]:
            raise _SlipError
        return said.get(key, ())


class _SlipError(Exception):
    """The path is not read further, so that one slip gives one problem."""


def _iri_of(term: Term) -> str | None:
    return str(term) if is_iri(term) else None


def _slip(node: URIRef, key: str, said: dict[str, list[Term]]) -> Fault | None:
    """With its only form misspelt, a named path would pass for a property that leads nowhere."""
    if key in STRUCTURE or key == TYPE or key.startswith(ANNOTATIONS):
        return None
    name, is_shacl = local_name(key), "shacl" in key.lower()
    if name == "path" and is_shacl:
        return Fault("this is no part of a path", node, key, None, "write the path without sh:path")
    is_path = is_blank(node) or any(each in said for each in STRUCTURE)
    stem = name.lower().removesuffix("path")
    near = nearest_name(stem, _FORMS_BY_STEM) if is_path or is_shacl or name in FORMS else None
    if near:
        hint = f"did you mean sh:{_FORMS_BY_STEM[near]}, with @prefix sh: <{SH}> ?"
        return Fault("a graph path has no such form", node, key, None, hint)
    if is_path or (is_shacl and stem != name.lower()):
        hint = "its forms are a list ( ), " + ", ".join(f"sh:{form}" for form in FORMS)
        return Fault("a graph path cannot have this property", node, key, None, hint)
    return None
