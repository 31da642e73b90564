"""The policy as its author wrote it, indexed for the checks."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import NamedTuple, TypeAlias, TypeGuard

import pyoxigraph as ox
from rdflib import Literal, URIRef

from capgate_kg.errors import PolicyError, Problem
from capgate_kg.policy.documents import Document, prefixes_of, unparsable
from capgate_kg.policy.validation import ontology
from capgate_kg.policy.validation.literals import checked_literal, text_of
from capgate_kg.policy.vocabulary import CG, RDF, RDFS
from capgate_kg.text import shorten

MAX_TRIPLES = 5_000_000

Term: TypeAlias = URIRef | Literal
"""A blank node is a URIRef such as `_:7`: pyshacl would print and copy a real one recursively."""

TYPE = RDF + "type"
SUBCLASS = RDFS + "subClassOf"


class Fault(NamedTuple):
    """Something wrong with a triple, a node's property, a node, or (with no node) the policy."""

    message: str
    node: URIRef | None = None
    key: str | None = None
    value: Term | None = None
    hint: str | None = None
    shape: URIRef | None = None
    component: URIRef | None = None
    on_wrong_kind: bool = False
    """The value may be fine: it is the node that cannot have this property."""
    lacks_type: bool = False


class TermTable:
    """One object for each term. Blank nodes are numbered as met, so every parse agrees."""

    def __init__(self) -> None:
        self.known: dict[object, Term] = {}
        self._blank_nodes = 0

    def term(self, parsed: object) -> Term:
        term = self.known.get(parsed)
        if term is None:
            term = self.known[parsed] = self._convert(parsed)
        return term

    def node(self, parsed: object) -> URIRef:
        node = self.term(parsed)
        assert isinstance(node, URIRef)
        return node

    def _convert(self, parsed: object) -> Term:
        if isinstance(parsed, ox.NamedNode):
            return URIRef(parsed.value)
        if isinstance(parsed, ox.BlankNode):
            self._blank_nodes += 1
            return URIRef(f"_:{self._blank_nodes}")
        if isinstance(parsed, ox.Literal) and parsed.direction is None:
            return checked_literal(parsed)
        raise SyntaxError("RDF 1.2 terms (annotations, reifiers, text directions) are not allowed")


class Parsed:
    """Triples by subject and key. A key is one of our property names, or else a whole IRI.

    `nodes` has our properties and types. `others` has the rest, by predicate.
    """

    def __init__(self, documents: Sequence[Document]) -> None:
        self.documents = documents
        self.table = TermTable()
        self.nodes: dict[URIRef, dict[str, list[Term]]] = {}
        self.subjects: dict[str, list[URIRef]] = defaultdict(list)
        self.others: dict[str, list[tuple[URIRef, Term]]] = defaultdict(list)
        self.redefinitions: list[tuple[URIRef, str, Term]] = []
        self._size = 0
        self._uses: dict[str, dict[Term, list[URIRef]]] = {}
        if problems := [problem for problem in map(self._read, documents) if problem]:
            raise PolicyError(problems)
        for triple in ontology.TRIPLES:
            key = key_of(triple.predicate.value)
            is_level = key == TYPE and triple.object == ox.NamedNode(CG + "Level")
            if is_level or key in (SUBCLASS, "rank"):
                self._add(self.table.node(triple.subject), key, self.table.term(triple.object))
        for properties in self.nodes.values():
            for key, values in properties.items():
                if len(values) > 1:
                    properties[key] = list(dict.fromkeys(values))

    @cached_property
    def prefixes(self) -> dict[str, str]:
        return prefixes_of(self.documents)

    @cached_property
    def described(self) -> dict[Term, dict[str, list[Term]]]:
        """`others`, by subject."""
        found: dict[Term, dict[str, list[Term]]] = defaultdict(dict)
        for key, pairs in self.others.items():
            for node, value in dict.fromkeys(pairs):
                found[node].setdefault(key, []).append(value)
        return dict(found)

    def is_a(self, node: Term, *kinds: str) -> bool:
        return any(kind in kinds for kind in self.kinds(node))

    def is_true(self, node: Term, key: str) -> bool:
        return any(str(value) in ("true", "1") for value in self.values(node, key))

    def values(self, node: Term, key: str) -> Sequence[Term]:
        """A node's values for one of our properties."""
        properties = self.nodes.get(node) if isinstance(node, URIRef) else None
        return properties.get(key, ()) if properties else ()

    def texts(self, node: Term, key: str) -> list[str]:
        """Those of the values that are plain strings."""
        return [text for value in self.values(node, key) if (text := text_of(value)) is not None]

    def has(self, node: Term, *keys: str) -> bool:
        """Whether the node has any of these properties."""
        properties = self.nodes.get(node) if isinstance(node, URIRef) else None
        return properties is not None and not properties.keys().isdisjoint(keys)

    def kinds(self, node: Term) -> list[str]:
        """The names of the node's cg: types."""
        return [kind[len(CG) :] for kind in self.values(node, TYPE)]

    def instances(self, *kinds: str) -> list[URIRef]:
        """The nodes that have one of these cg: types."""
        by_type = self.uses(TYPE)
        return [node for kind in kinds for node in by_type.get(URIRef(CG + kind), ())]

    def statements(self, *keys: str) -> Iterator[tuple[URIRef, str, Term]]:
        """Every triple with one of these properties."""
        for key in keys:
            for node in self.subjects.get(key, ()):
                for value in self.nodes[node][key]:
                    yield node, key, value

    def uses(self, key: str) -> dict[Term, list[URIRef]]:
        """Each value of a property, with the nodes that have it."""
        if key not in self._uses:
            users = defaultdict(list)
            for node, _, value in self.statements(key):
                users[value].append(node)
            self._uses[key] = dict(users)
        return self._uses[key]

    def replace(self, node: URIRef, key: str, values: Iterable[Term]) -> None:
        """Go on as if the author had written these values."""
        self.nodes[node][key] = list(dict.fromkeys(values))
        self._uses.pop(key, None)

    def _read(self, document: Document) -> Problem | None:
        if problem := unparsable(document):
            return problem
        try:
            for quad in document.parse():
                self._take(quad)
        except SyntaxError as error:
            cause = shorten(error.msg.split(": ", 1)[-1], 200)
            return Problem(f"not valid Turtle: {cause}", document.name, error.lineno)
        except MemoryError:
            return Problem("a term or comment is too long (the limit is 16 MiB)", document.name)
        except ValueError as error:
            return Problem(f"cannot be parsed: {shorten(str(error))}", document.name)
        return None

    def _take(self, quad: ox.Quad) -> None:
        self._size += 1
        if self._size > MAX_TRIPLES:
            raise PolicyError(f"a policy may have at most {MAX_TRIPLES:,} triples")
        node = self.table.node(quad.subject)
        key = key_of(quad.predicate.value)
        value = self.table.term(quad.object)
        is_kind = key == TYPE and is_ours(value) and value[len(CG) :] in ontology.KINDS
        if is_ours(node):
            if quad.triple in ontology.TRIPLES:  # A dump of a store may well include them.
                return
            if _redefines(node, key, value):
                self.redefinitions.append((node, key, value))
                return
        if is_kind or key in ontology.PROPERTIES:
            self._add(node, key, value)
        else:
            self.others[key].append((node, value))

    def _add(self, node: URIRef, key: str, value: Term) -> None:
        properties = self.nodes.get(node)
        if properties is None:
            properties = self.nodes[node] = {}
        if key in properties:
            properties[key].append(value)
        else:
            properties[key] = [value]
            self.subjects[key].append(node)


def _redefines(term: URIRef, key: str, value: Term) -> bool:
    """A translated label, or a link to another vocabulary, changes nothing."""
    unknown = term[len(CG) :] not in ontology.TERMS and len(term) > len(CG)
    return unknown or key in ontology.PROPERTIES or (key in (TYPE, SUBCLASS) and is_ours(value))


_KEYS = {CG + name: name for name in ontology.PROPERTIES} | {TYPE: TYPE}


def key_of(predicate: str) -> str:
    """The key for a predicate's IRI."""
    return _KEYS.get(predicate, predicate)


def iri_of(key: str) -> str:
    """The predicate's IRI for a key."""
    return CG + key if key in ontology.PROPERTIES else key


def is_ours(term: Term) -> bool:
    """Whether this is an IRI in the cg: namespace."""
    return type(term) is URIRef and str.startswith(term, CG)


def is_iri(term: Term) -> TypeGuard[URIRef]:
    """Whether this is neither a literal nor a blank node."""
    return type(term) is URIRef and not is_blank(term)


def is_blank(term: Term) -> bool:
    """Whether this is a blank node."""
    return type(term) is URIRef and str.startswith(term, "_:")
