"""Turning faults into problems in the author's own terms."""

import re
from collections.abc import Sequence

import pyoxigraph as ox
from rdflib import Literal, URIRef

from capgate_kg.conditions.kinds import KINDS
from capgate_kg.errors import Problem
from capgate_kg.policy import mappings
from capgate_kg.policy.documents import RELATIVE_ROOT
from capgate_kg.policy.validation.nodes import covered_names
from capgate_kg.policy.validation.ontology import COMPARISONS
from capgate_kg.policy.validation.parsed import TYPE, Fault, Parsed, Term, iri_of, is_blank
from capgate_kg.policy.validation.report import Violation
from capgate_kg.policy.validation.source_lines import Pattern, SourceLines
from capgate_kg.policy.vocabulary import CG, XSD
from capgate_kg.syntax.iris import local_name
from capgate_kg.text import nearest_name, quoted, shorten

_REFERS_TO = {
    "hasCapability": ("Capability",),
    "hasRole": ("Role",),
    "budget": ("Budget",),
    "actsFor": ("Agent", "Human"),
    **dict.fromkeys(("grantedLevel", "authorizationLevel"), ("Level",)),
    **dict.fromkeys(("appliesTo", "except"), ("Agent", "Human", "Role")),
    **dict.fromkeys(COMPARISONS, ("Set",)),
}
_TEXT_TESTS = [name for name, kind in KINDS.items() if kind.takes == "text"]
# Each search for a near name reads every declared one.
_MAX_NAMES_SEARCHED = 100_000
_BARE = re.compile(r"true|false|[+-]?[0-9]*\.?[0-9]+(?:[eE][+-]?[0-9]+)?")


def explain(graph: Parsed, faults: Sequence[Fault], has_data: bool) -> list[Violation]:
    """One violation for each distinct fault, in file and line order."""
    distinct: dict[object, Fault] = {}
    for fault in faults:
        what = fault.message if fault.value is None else fault.value
        distinct.setdefault((fault.node, fault.key, what), fault)
    wanted = {pattern for fault in distinct.values() for pattern in _patterns(fault)}
    explainer = _Explainer(graph, SourceLines(graph.documents, wanted), has_data)
    violations = [explainer.violation(fault) for fault in distinct.values()]
    return sorted(violations, key=lambda v: (v.problem.file or "", v.problem.line or 0, str(v[0])))


def spelt_iri(iri: str, prefixes: dict[str, str]) -> str:
    """As the author would write it."""
    spellings = [
        f"{prefix}:{iri[len(namespace) :]}"
        for prefix, namespace in reversed(prefixes.items())
        if iri.startswith(namespace) and not re.search("[/#]", iri[len(namespace) :])
    ]
    whole = f"<{iri.removeprefix(RELATIVE_ROOT)}>"
    return shorten(min(spellings, key=len, default=whole), 200)


def _patterns(fault: Fault) -> list[Pattern]:
    node, key = fault.node, fault.key
    return [(node, key, fault.value), (node, key, None), (node, None, None)]


class _Explainer:
    def __init__(self, graph: Parsed, lines: SourceLines, has_data: bool) -> None:
        self._mapped_from = "data or the policy" if has_data else "policy"
        self._graph = graph
        self._lines = lines
        self._prefixes = {"cg": CG, "xsd": XSD} | graph.prefixes
        self._written = {t: p for p, t in graph.table.known.items() if isinstance(p, ox.Literal)}
        self._names_searched = 0

    def violation(self, fault: Fault) -> Violation:
        documents = self._graph.documents
        places = (self._lines.found.get(pattern) for pattern in _patterns(fault))
        only_file = documents[0].name if len(documents) == 1 else None
        file, line = next(filter(None, places), (only_file, None))
        node = None if fault.node is None else self._node(fault.node)
        message = self._message(fault)
        if file == mappings.NAME:
            file, line, message = None, None, f"{message} (mapped from the {self._mapped_from})"
        problem = Problem(message, file, line, node, fault.hint or self._hint(fault))
        terms = {
            "focus": fault.node,
            "path": fault.key and URIRef(iri_of(fault.key)),
            "value": fault.value,
            "shape": fault.shape,
            "component": fault.component,
        }
        spelt = {part: self._turtle(term) for part, term in terms.items() if term is not None}
        return Violation(problem, **spelt)

    def _message(self, fault: Fault) -> str:
        if fault.node is None or fault.key is None:
            return fault.message
        values = self._graph.values(fault.node, fault.key) if fault.value is None else [fault.value]
        shown = ", ".join(map(self._term, values[:3])) + (", …" if len(values) > 3 else "")
        return f"{self._key(fault.key)} {shown}".rstrip() + f": {fault.message}"

    def _hint(self, fault: Fault) -> str | None:
        graph, value = self._graph, fault.value
        if value is None or is_blank(value) or fault.on_wrong_kind:
            return None
        if fault.key in ("forbids", "guards", "covers", "calls") and isinstance(value, URIRef):
            return f"did you mean {quoted(covered_names(graph, value)[0])}?"
        if fault.key in _TEXT_TESTS and "Set" in graph.kinds(value):
            return "this test takes no set: list the values, in a named condition to share them"
        if fault.key not in _REFERS_TO or self._names_searched > _MAX_NAMES_SEARCHED:
            return None
        if isinstance(value, Literal) and fault.key in COMPARISONS:
            return None
        declared = [node for node in graph.instances(*_REFERS_TO[fault.key]) if not is_blank(node)]
        self._names_searched += len(declared) + 100
        if value in declared:
            return None
        by_name = {local_name(str(node)): node for node in declared}
        name = nearest_name(local_name(str(value)), by_name)
        return None if name is None else f"did you mean {self._term(by_name[name])}?"

    def _node(self, node: Term) -> str:
        """A blank node is shown by the way to it from a named one: `ex:Pay cg:check [ ]`."""
        steps: list[str] = []
        for _ in range(64):
            if node not in self._lines.parents:
                break
            node, key = self._lines.parents[node]
            steps.insert(0, f"{self._key(key)} [ ]")
        if len(steps) > 3:
            steps[1:-1] = ["…"]
        return " ".join([self._term(node), *steps])

    def _key(self, key: str) -> str:
        return "a" if key == TYPE else self._iri(iri_of(key))

    def _term(self, term: Term) -> str:
        if isinstance(term, URIRef):
            return "[ ]" if is_blank(term) else self._iri(str(term))
        literal = self._written[term]
        text, datatype = literal.value, literal.datatype.value
        if literal.language:
            return f"{quoted(text)}@{literal.language}"
        if datatype == XSD + "string":
            return quoted(text)
        is_plain = datatype.removeprefix(XSD) in ("integer", "decimal", "double", "boolean")
        if is_plain and _BARE.fullmatch(text[:300]):
            return shorten(text)
        return f"{quoted(text)}^^{self._iri(datatype)}"

    def _iri(self, iri: str) -> str:
        return spelt_iri(iri, self._prefixes)

    def _turtle(self, term: object) -> str:
        if isinstance(term, Literal):
            return str(self._written[term])
        return str(term) if isinstance(term, URIRef) and is_blank(term) else f"<{term}>"
