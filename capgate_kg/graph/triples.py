"""Where the policy and the data are read from, as one graph. Each answer comes from SPARQL."""

from collections.abc import Collection, Iterable, Sequence
from functools import cache
from typing import Any, Protocol, TypeAlias, cast

from pyoxigraph import BlankNode, Literal, NamedNode, QuerySolutions, Store, Variable

from capgate_kg.conditions.members import equal_key
from capgate_kg.graph.sparql import scalar, select
from capgate_kg.graph.stages import in_stages, is_long
from capgate_kg.policy.vocabulary import RDF
from capgate_kg.syntax.graph_paths import GraphPath, Node, inverse, link

Value: TypeAlias = Node | Literal

_START = Variable("start")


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
        self._spellings: dict[str, str] = {}

    def reach(self, start: Node, path: GraphPath, most: int | None = None) -> Collection[Value]:
        if path.key not in self._spellings and is_long(path):
            return in_stages(self._ask, start, path, most)
        return self._ask(start, path, most)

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
        found = self.keys(of_class, key).get(equal_key(value), ())
        return [(Node(node), literal) for node, literal in found]

    def is_a(self, iri: str, of_class: str) -> bool:
        return Node.of(iri) in self.members(of_class)

    def _spell(self, path: GraphPath) -> str:
        def any_of(iri: str) -> str:
            names = list(map(str, self.narrower(iri, "subproperties")))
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
        links = self.narrower(link, "subproperties")
        return any(select(self._store, "literal-values", property=each) for each in links)

    def _read_keys(self, of_class: str, key: str) -> dict[object, Sequence[tuple[Any, Literal]]]:
        """No query could compare as `cg:oneOf` does, so the keys are read once, and filed."""
        filed: dict[object, Any] = {}
        for kind in self.narrower(of_class, "subclasses"):
            for predicate in self.narrower(key, "subproperties"):
                for node, value in select(self._store, "keys", kind=kind, key=predicate):
                    if type(value) is Literal:
                        filed.setdefault(equal_key(scalar(value)), []).append((node, value))
        filed.pop(None, None)
        return filed


def value_of(term: Any) -> Value:
    """An RDF 1.2 triple term counts as a node that leads nowhere."""
    if type(term) is Literal:
        return term
    return Node(term) if isinstance(term, NamedNode | BlankNode) else Node(f"_:t{hash(term)}")
