"""The policy, the data's files and its endpoints as one graph, for the length of one decision.

Paths are walked here, a link at a time, since they may cross from one source to another, and
since stores get their own property paths wrong.
"""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextvars import ContextVar
from functools import partial
from itertools import islice
from typing import Any, TypeVar

from pyoxigraph import BlankNode, Literal, NamedNode, Quad, Store

from capgate_kg.conditions.members import equal_key
from capgate_kg.decision.request import Request
from capgate_kg.errors import GateError
from capgate_kg.graph.sparql import scalar
from capgate_kg.graph.triples import Value, value_of
from capgate_kg.policy.endpoint import SOME_BLANK, UNKNOWN_NODE, Endpoint, Triple
from capgate_kg.policy.vocabulary import CG, RDF, RDFS
from capgate_kg.syntax.graph_paths import GraphPath, Node

MAY_WAIT = ContextVar("may_wait", default=True)
"""False while the ledger may be locked."""

_TYPE = NamedNode(RDF + "type")
_SUBCLASS, _SUBPROPERTY = NamedNode(RDFS + "subClassOf"), NamedNode(RDFS + "subPropertyOf")

_AHEAD = 199  # With the node that is wanted, they fill one query.
_FEW_SCANS = 3  # Learning how the keys are spelt costs about as much as this many.

_Answer = TypeVar("_Answer")
_Links = frozenset[NamedNode]
_Terms = set[Any]


class Unread(GateError):
    """An endpoint has to be asked, and this is no time to wait for it."""

    def __init__(self, read: Callable[[], object]) -> None:
        super().__init__("the data was not read before the ledger was locked")
        self.read = read
        self.request: Request | None = None


class AskedTriples:
    """A `Triples` that asks each thing once. Raises ValueError where it cannot ask."""

    def __init__(
        self, stores: Sequence[Store], endpoints: Sequence[Endpoint], confirm: Callable[[], None]
    ) -> None:
        """`confirm` is called before anything is read that mappings may have put in a store."""
        self._confirm = confirm
        self.stores, self.endpoints = stores, endpoints
        self.peers: _Terms = set()
        """Nodes that may be judged in turn: what is asked of one is asked of others too."""
        self._blanks = Store()  # The triples of the endpoints' blank nodes that have been met.
        self._scans = 0
        self._answers: dict[object, Any] = {}
        self._steps: dict[tuple[_Links, bool], dict[Any, _Terms]] = {}

    def use(self, stores: Sequence[Store]) -> None:
        self.stores, self._steps = stores, {}

    def reach(self, start: Node, path: GraphPath, most: int | None = None) -> Collection[Value]:
        self._read({NamedNode(each.link) for each in path.links()}, frozenset([_SUBPROPERTY]), True)
        term = BlankNode(start[2:]) if start.iri is None else NamedNode(start.iri)
        self.peers |= (reached := self._walk({term}, path))
        return set(map(value_of, reached))

    def keyed(self, of_class: str, key: str, value: object) -> Iterable[tuple[Node, Literal]]:
        classes, typed = self._narrower(of_class, _SUBCLASS), frozenset([_TYPE])
        found = self._keyed(self._narrower(key, _SUBPROPERTY), value)
        kinds = self._read(_known({node for node, _ in found}), typed, False)
        return [(Node(node), key) for node, key in found if kinds[node] & classes]

    def is_a(self, iri: str, of_class: str) -> bool:
        try:
            node = NamedNode(iri)
        except ValueError:
            return False
        classes = self._narrower(of_class, _SUBCLASS)
        return bool(
            self._read({node}, self._narrower(_TYPE.value, _SUBPROPERTY), False)[node] & classes
        )

    def has_literals(self, link: str) -> bool:
        links = self._narrower(link, _SUBPROPERTY)
        return self.once(
            ("literals", links),
            lambda: (
                any(self._stored_literals(links))
                or any(each.has_literals(links) for each in self.endpoints)
            ),
        )

    def once(self, question: object, ask: Callable[[], _Answer]) -> _Answer:
        """Every call to an endpoint is made through here."""
        if question not in self._answers:
            if not MAY_WAIT.get():
                raise Unread(partial(self.once, question, ask))
            self._answers[question] = ask()
        answer: _Answer = self._answers[question]
        return answer

    def asked(self, nodes: _Terms, links: _Links, backward: bool = False) -> list[Triple]:
        """The endpoints' triples that start, or end, at these nodes."""
        named = frozenset(node for node in nodes if isinstance(node, NamedNode))
        pattern = (None, links, named) if backward else (named, links, None)
        if not named:
            return []
        return self.once(pattern, lambda: [t for e in self.endpoints for t in e.triples(*pattern)])

    def _walk(self, nodes: _Terms, path: GraphPath) -> _Terms:
        if path.link:
            if _TYPE in (links := self._narrower(path.link, _SUBPROPERTY)):
                self._confirm()
            return self._step(nodes, links, path.form == "^")
        if path.form == "/":
            for part in path.parts:
                nodes = self._walk(nodes, part)
            return nodes
        if path.form == "|":
            return set().union(*(self._walk(nodes, part) for part in path.parts))
        step = partial(self._walk, path=path.parts[0])
        if path.form == "?":
            return nodes | step(nodes)
        return _closure(nodes if path.form == "*" else step(nodes), step)

    def _narrower(self, iri: str, below: NamedNode) -> _Links:
        step = partial(self._step, links=frozenset([below]), backward=True)
        found = _closure({NamedNode(iri)}, step)
        named = frozenset(each for each in found if isinstance(each, NamedNode))
        if any(each.value.startswith(CG) for each in named):
            self._confirm()
        return named

    def _step(self, nodes: _Terms, links: _Links, backward: bool) -> _Terms:
        steps = self._read(nodes, links, backward)
        return _known(set().union(*(steps[node] for node in nodes)))

    def _read(self, nodes: _Terms, links: _Links, backward: bool) -> dict[Any, _Terms]:
        steps = self._steps.setdefault((links, backward), {})
        if new := nodes.difference(steps):  # With `-`, all the steps would be gone through.
            if not (backward or new.isdisjoint(self.peers)):  # Backwards, each may have thousands.
                new.update(islice((each for each in self.peers if each not in steps), _AHEAD))
            found = {node: self._alone(node, links, backward) for node in new}
            for near, far in self._pairs(new, links, backward):
                found.get(near, set()).add(far)
            steps.update(found)
        return steps

    def _pairs(self, nodes: _Terms, links: _Links, backward: bool) -> list[tuple[Any, Any]]:
        """Each step that the endpoints know, from its start to its end."""

        def steps(triples: Iterable[Triple]) -> list[tuple[Any, Any]]:
            return [(o, s) if backward else (s, o) for s, link, o in triples if link in links]

        pairs = steps(self.asked(nodes, links, backward))
        if starts := frozenset(near for near, far in pairs if far == SOME_BLANK):
            step = starts, links, backward
            around = self.once(step, lambda: [t for e in self.endpoints for t in e.around(*step)])
            self._blanks.extend(Quad(*each) for each in around)
            pairs = [each for each in pairs if each[1] != SOME_BLANK]
            pairs += (each for each in steps(around) if each[0] in starts)
            pairs += ((near, UNKNOWN_NODE) for near in starts - {near for near, _ in steps(around)})
        return pairs

    def _alone(self, node: Any, links: _Links, backward: bool) -> _Terms:
        """What one step reaches, but for what the endpoints are asked in a batch."""
        if not backward:
            is_subject = isinstance(node, NamedNode | BlankNode)
            return (
                {each.object for each in self._stored(node, links, None)} if is_subject else set()
            )
        found = {each.subject for each in self._stored(None, links, node)}
        if isinstance(node, Literal):  # Stores differ on which literals a pattern matches.
            found.update(each for each, key in self._keyed(links, scalar(node)) if key == node)
        return found

    def _keyed(self, links: _Links, value: object) -> list[tuple[Any, Literal]]:
        def ask() -> list[tuple[Any, Literal]]:
            asked = [(s, o) for find in self._finders(links) for s, _, o in find(value)]
            found = (*asked, *self._stored_literals(links))
            wanted = equal_key(value)
            return [
                (s, o) for s, o in found if type(o) is Literal and equal_key(scalar(o)) == wanted
            ]

        return self.once((links, type(value), value), ask)

    def _finders(self, links: _Links) -> list[Callable[[object], list[Triple]]]:
        """An index is not kept for the next decision, as any update may bring a new spelling."""
        self._scans += 1
        if self._scans <= _FEW_SCANS:
            return [partial(each.keyed, links) for each in self.endpoints]
        return self.once(("index", links), lambda: [e.key_index(links) for e in self.endpoints])

    def _stored_literals(self, links: _Links) -> Iterator[tuple[Any, Literal]]:
        quads = self._stored(None, links, None)
        return ((each.subject, each.object) for each in quads if type(each.object) is Literal)

    def _stored(self, subject: Any, links: _Links, value: Any) -> Iterator[Any]:
        for store in (*self.stores, self._blanks):
            for link in links:
                yield from store.quads_for_pattern(subject, link, value)


def _closure(start: _Terms, step: Callable[[_Terms], _Terms]) -> _Terms:
    reached, edge = set(start), start
    while edge:
        edge = step(edge) - reached
        reached |= edge
    return reached


def _known(terms: _Terms) -> _Terms:
    if UNKNOWN_NODE in terms or SOME_BLANK in terms:
        raise ValueError(
            "the way meets a blank node or value that the endpoint cannot be asked about"
        )
    return terms
