"""The one Turtle writer. It writes as a person would.

rdflib's writer rounds doubles, and pyoxigraph's nests no blank nodes, so conditions written by
either could not be trusted or could not be read.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, TypeAlias

import pyoxigraph as ox

from capgate_kg.policy.vocabulary import CG, RDF, RDFS, XSD
from capgate_kg.syntax.numbers import Number, spell

STANDARD_PREFIXES = {
    "cg": CG,
    "dcterms": "http://purl.org/dc/terms/",
    "owl": "http://www.w3.org/2002/07/owl#",
    "prov": "http://www.w3.org/ns/prov#",
    "rdf": RDF,
    "rdfs": RDFS,
    "sh": "http://www.w3.org/ns/shacl#",
    "skos": "http://www.w3.org/2004/02/skos/core#",
    "xsd": XSD,
}

_TYPE, _FIRST, _REST, _NIL = (ox.NamedNode(RDF + name) for name in ("type", "first", "rest", "nil"))
# Not compiled here, since every start imports this module.
_BARE = {
    f"{XSD}integer": r"[+-]?[0-9]+",
    f"{XSD}decimal": r"[+-]?[0-9]*\.[0-9]+",
    f"{XSD}boolean": "true|false",
}
_LOCAL_NAME = r"(?a)(?:\w(?:[\w.-]*[\w-])?)?"
_INDENT = "    "
_WIDTH = 100
_DEEPEST = 24  # Below this a blank node gets a label, which bounds recursion and indentation.


Properties: TypeAlias = Mapping[str, object]
"""Values by `a`, a property's IRI, or its name in the vocabulary.

A value is a term, text, a boolean, a number, more properties (a blank node), or a list of those.
"""


def described(
    subject: ox.NamedNode | ox.BlankNode, properties: Properties, vocabulary: str = CG
) -> Iterator[ox.Triple]:
    """The triples that say these things of `subject`. None says nothing, and a `str` is text."""
    for key, given in properties.items():
        predicate = _TYPE if key == "a" else ox.NamedNode(key if ":" in key else vocabulary + key)
        values: Iterable[Any] = given if isinstance(given, list | tuple) else [given]
        for value in values:
            if isinstance(value, Mapping):
                yield ox.Triple(subject, predicate, node := ox.BlankNode())
                yield from described(node, value, vocabulary)
            elif value is not None:
                yield ox.Triple(subject, predicate, _as_term(value))


def typed(text: str, datatype: str) -> ox.Literal:
    """A literal of one of the XSD types."""
    return ox.Literal(text, datatype=ox.NamedNode(XSD + datatype))


def _as_term(value: ox.NamedNode | ox.Literal | str | Number) -> ox.NamedNode | ox.Literal:
    if isinstance(value, ox.NamedNode | ox.Literal):
        return value
    if isinstance(value, str | bool):
        return ox.Literal(value)
    return typed(text := spell(value), "decimal" if "." in text else "integer")


class Prefixer:
    """Spells IRIs with prefixes, and remembers which of them it used."""

    def __init__(self, prefixes: Mapping[str, str]) -> None:
        self._prefixes = sorted(prefixes.items(), key=lambda item: -len(item[1]))
        self._spelt: dict[str, str] = {}
        self.used: dict[str, str] = {}

    def spell(self, iri: str) -> str:
        if iri not in self._spelt:
            self._spelt[iri] = self._shortest(iri)
        return self._spelt[iri]

    def _shortest(self, iri: str) -> str:
        for prefix, namespace in self._prefixes:
            if iri.startswith(namespace) and re.fullmatch(_LOCAL_NAME, iri[len(namespace) :]):
                self.used[prefix] = namespace
                return f"{prefix}:{iri[len(namespace) :]}"
        return f"<{iri}>"


def to_turtle(
    triples: Iterable[ox.Triple], prefixes: Mapping[str, str], declared: bool = False
) -> str:
    """One block for each subject, in the order given. A blank node used once is nested.

    `declared` is for a piece of a longer text, which has the `declarations` already.
    """
    names = Prefixer(prefixes)
    blocks = _Writer(triples, names).blocks()
    return "\n".join(filter(None, ["" if declared else declarations(names.used), *blocks]))


def declarations(prefixes: Mapping[str, str]) -> str:
    return "".join(f"@prefix {name}: <{iri}> .\n" for name, iri in sorted(prefixes.items()))


class _Writer:
    def __init__(self, triples: Iterable[ox.Triple], names: Prefixer) -> None:
        self._names = names
        self._unwritten: dict[Any, dict[Any, list[Any]]] = {}
        self._uses: Counter[ox.BlankNode] = Counter()
        self._labels: dict[ox.BlankNode, str] = {}
        for subject, predicate, value in triples:
            self._unwritten.setdefault(subject, defaultdict(list))[predicate].append(value)
            if isinstance(value, ox.BlankNode):
                self._uses[value] += 1

    def blocks(self) -> list[str]:
        # Nodes used once come last: those still unwritten by then lie in a cycle or too deep.
        subjects = sorted(self._unwritten, key=lambda subject: self._uses[subject] == 1)
        return [self._block(subject) for subject in subjects if subject in self._unwritten]

    def _block(self, subject: Any) -> str:
        if isinstance(subject, ox.NamedNode):
            name = self._names.spell(subject.value)
        else:
            name = self._label(subject) if self._uses[subject] else "[]"
        return f"{name} " + f" ;\n{_INDENT}".join(self._properties(subject, 1)) + " .\n"

    def _properties(self, subject: Any, depth: int) -> list[str]:
        properties = self._unwritten.pop(subject, {})
        lines = []
        for predicate in sorted(properties, key=lambda predicate: predicate != _TYPE):
            verb = "a" if predicate == _TYPE else self._names.spell(predicate.value)
            values = [self._term(value, depth + 1) for value in properties[predicate]]
            lines.append(f"{verb} {_joined(values, ',', depth + 1, len(verb))}")
        return lines

    def _term(self, term: Any, depth: int) -> str:
        if isinstance(term, ox.NamedNode):
            return self._names.spell(term.value)
        if isinstance(term, ox.Literal):
            return self._literal(term)
        if self._uses[term] > 1 or term in self._labels or depth > _DEEPEST:
            return self._label(term)
        if items := self._take_list(term):
            return f"( {_joined([self._term(item, depth + 1) for item in items], '', depth)} )"
        properties = self._properties(term, depth)
        if not properties:
            return "[]"
        inside = _joined(properties, " ;", depth, 12)
        if "\n" not in inside:
            return f"[ {inside} ]"
        return f"[\n{_INDENT * depth}{inside}\n{_INDENT * (depth - 1)}]"

    def _take_list(self, node: Any) -> list[Any]:
        cells: dict[Any, Any] = {}
        while node != _NIL:
            properties = self._unwritten.get(node, {})
            counts = {predicate: len(values) for predicate, values in properties.items()}
            shared = self._uses[node] != 1 or node in self._labels or node in cells
            if shared or counts != {_FIRST: 1, _REST: 1}:
                return []
            cells[node] = properties[_FIRST][0]
            node = properties[_REST][0]
        for cell in cells:
            del self._unwritten[cell]
        return list(cells.values())

    def _literal(self, literal: ox.Literal) -> str:
        datatype = literal.datatype.value
        if literal.language or datatype == f"{XSD}string":
            return str(literal)
        if datatype in _BARE and re.fullmatch(_BARE[datatype], literal.value):
            return literal.value
        return f"{ox.Literal(literal.value)}^^{self._names.spell(datatype)}"

    def _label(self, node: ox.BlankNode) -> str:
        return self._labels.setdefault(node, f"_:b{len(self._labels) + 1}")


def _joined(parts: list[str], separator: str, depth: int, lead: int = 0) -> str:
    """On one line if that fits after `lead` characters, and otherwise a line each."""
    line = f"{separator} ".join(parts)
    if "\n" not in line and len(_INDENT) * depth + lead + len(line) <= _WIDTH:
        return line
    return f"{separator}\n{_INDENT * depth}".join(parts)
