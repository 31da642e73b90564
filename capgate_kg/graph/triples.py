"""Where the policy and the data are read from, as one graph. Paths are asked in SPARQL."""

from collections.abc import Collection, Iterable, Sequence
from functools import cache
from operator import attrgetter
from typing import Any, Protocol, TypeAlias, cast

from pyoxigraph import BlankNode, Literal, NamedNode, QuerySolutions, Store, Variable

from capgate_kg.conditions.members import equal_key
from capgate_kg.graph.sparql import scalar, select
from capgate_kg.graph.stages import in_stages, is_long
from capgate_kg.policy.vocabulary import RDF
from capgate_kg.syntax.graph_paths import GraphPath, Node, inverse, link
from capgate_kg.syntax.numbers import as_number

Value: TypeAlias = Node | Literal

_Form: TypeAlias = tuple[NamedNode, str]  # A literal's datatype and language.

_START = Variable("start")
_TYPE, _DIRECTED = NamedNode(RDF + "type"), NamedNode(RDF + "dirLangString")
_ONLY_INTEGERS, _ONLY_TEXT = {(Literal(0).datatype, "")}, {(Literal("").datatype, "")}
_FEW_FORMS = 8
_NODES = (NamedNode, BlankNode)
_OBJECT = attrgetter("object")


class Triples(Protocol):
    """A step follows sub-properties, and a class has the members of its subclasses."""

    def reach(self, start: Node, path: GraphPath, most: int | None = None) -> Collection[Value]:
        """What a path reaches. More than `most` values may mean only that it gave up."""

    def keyed(self, of_class: str, key: str, value: object) -> Iterable[tuple[Node, Literal]]:
        """Nodes of a class with their keys: at least all whose key may equal the value."""

    def is_a(self, iri: str, of_class: str) -> bool: ...

    def has_literals(self, link: str) -> bool:
        """False only if no value of the property is a literal."""


class StoredTriples:
    """Those of a store in memory, which never changes."""

    def __init__(self, store: Store) -> None:
        self._store = store
        # These memos are keyed by the policy's own terms, so its size bounds them.
        self.narrower = cache(self._read_narrower)
        self.members = cache(self._read_members)
        self.has_literals = cache(self._read_has_literals)
        self.keys = cache(self._read_keys)
        self._forms = cache(self._read_forms)
        self._classes = cache(lambda iri: frozenset(self.narrower(iri, "subclasses")))
        self._links = cache(lambda iri: self.narrower(iri, "subproperties"))
        self._spellings: dict[str, str] = {}

    def reach(self, start: Node, path: GraphPath, most: int | None = None) -> Collection[Value]:
        if not path.link:
            is_staged = path.key not in self._spellings and is_long(path)
            return (
                in_stages(self._ask, start, path, most)
                if is_staged
                else self._ask(start, path, most)
            )
        # Parsing a query would take ten times as long as following one link.
        term = NamedNode(start[1:-1]) if start[0] == "<" else BlankNode(start[2:])
        find, is_forward = self._store.quads_for_pattern, path.form == "link"
        values: set[Value] = set()
        for each in self._links(path.link):
            for quad in find(term, each, None) if is_forward else find(None, each, term):
                values.add(value_of(quad.object if is_forward else quad.subject))
                if most is not None and len(values) > most:
                    return values
        return values

    def _ask(self, start: Value, path: GraphPath, most: int | None = None) -> Collection[Value]:
        spelt = self._spellings.get(path.key) or self._spell(path)
        limit = "" if most is None else f" LIMIT {most + 1}"
        if isinstance(start, Node) and start[0] == "<":
            rows = self._store.query(f"SELECT DISTINCT ?v{{{start} {spelt} ?v}}{limit}")
        else:
            # The planner cannot see a blank node, and might start a sequence from its other end.
            query = f"SELECT DISTINCT ?v ?start{{?start ({spelt}|<urn:capgate:none>) ?v}}{limit}"
            term = BlankNode(start[2:]) if isinstance(start, Node) else start
            rows = self._store.query(query, substitutions={_START: term})
        values = {value_of(row[0]) for row in cast(QuerySolutions, rows)}
        # The engine finds no path of no length from a node that is in no triple.
        return values | {start} if not values and path.may_stay else values

    def keyed(self, of_class: str, key: str, value: object) -> Iterable[tuple[Node, Literal]]:
        spellings = _literals_for(value, self._forms(key))
        if spellings is None:
            filed = self.keys(of_class, key).get(equal_key(value), ())
            return [(Node(node), literal) for node, literal in filed]
        find, classes, found = self._store.quads_for_pattern, self._classes(of_class), []
        for predicate in self._links(key):
            for literal in spellings:
                for quad in find(None, predicate, literal):
                    node = quad.subject
                    if not classes.isdisjoint(map(_OBJECT, find(node, _TYPE, None))):
                        found.append((Node(node), cast(Literal, quad.object)))
        return found

    def is_a(self, iri: str, of_class: str) -> bool:
        return Node.of(iri) in self.members(of_class)

    def _spell(self, path: GraphPath) -> str:
        def any_of(iri: str) -> str:
            names = list(map(str, self._links(iri)))
            return names[0] if len(names) == 1 else f"({'|'.join(names)})"

        self._spellings[path.key] = spelt = path.spelt(any_of)
        return spelt

    def _read_narrower(self, iri: str, below: str) -> list[NamedNode]:
        rows = select(self._store, below, wider=NamedNode(iri))
        found = {NamedNode(iri), *(term for (term,) in rows if isinstance(term, NamedNode))}
        return sorted(found, key=str)

    def _read_members(self, of_class: str) -> frozenset[Value]:
        typed = inverse(link(RDF + "type"))
        classes = (Node(each) for each in self.narrower(of_class, "subclasses"))
        return frozenset().union(*(self.reach(each, typed) for each in classes))

    def _read_has_literals(self, link: str) -> bool:
        links = self._links(link)
        return any(select(self._store, "literal-values", property=each) for each in links)

    def _read_forms(self, key: str) -> frozenset[_Form]:
        keys = self._links(key)
        rows = (row for each in keys for row in select(self._store, "key-forms", key=each))
        return frozenset((kind, language.value) for kind, language in rows if kind is not None)

    def _read_keys(self, of_class: str, key: str) -> dict[object, Sequence[tuple[Any, Literal]]]:
        """A number has spellings without end, so to find one the keys are read once, and filed."""
        filed: dict[object, Any] = {}
        for kind in self.narrower(of_class, "subclasses"):
            for predicate in self._links(key):
                for node, value in select(self._store, "keys", kind=kind, key=predicate):
                    if type(value) is Literal:
                        filed.setdefault(equal_key(scalar(value)), []).append((node, value))
        filed.pop(None, None)
        return filed


def _literals_for(value: object, forms: frozenset[_Form]) -> list[Literal] | None:
    """Every literal of these forms that may equal a value. None if they cannot be listed."""
    is_text = type(value) is str and forms <= _ONLY_TEXT  # Two texts are equal only as text.
    number = None if is_text else as_number(value)
    if forms == _ONLY_INTEGERS and number is not None and -(2**63) < number < 2**63:
        return [Literal(int(number))]
    if type(value) is not str or number is not None:
        return None
    if not is_text and (len(forms) > _FEW_FORMS or any(kind == _DIRECTED for kind, _ in forms)):
        return None
    try:
        return [
            Literal(value, language=language) if language else Literal(value, datatype=kind)
            for kind, language in forms
        ]
    except ValueError:  # Half a surrogate pair, which no store holds.
        return []


def value_of(term: Any) -> Value:
    """An RDF 1.2 triple term counts as a node that leads nowhere."""
    if type(term) is Literal:
        return term
    return Node(term) if type(term) in _NODES else Node(f"_:t{hash(term)}")
