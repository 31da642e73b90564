"""What one judgement asked the graph, and so which other humans it holds for."""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from functools import lru_cache
from hashlib import sha256
from typing import Any

from capgate_kg.conditions.context import Graph
from capgate_kg.conditions.tree import Entity, Scalar
from capgate_kg.graph.peers import Humans, split_at
from capgate_kg.syntax.graph_paths import GraphPath, Node, inverse, principal_node

_FEW_HUMANS = 8  # Up to here, asking of each is safer than listing all that a path may reach.
_NOWHERE = Node.of("urn:capgate:none")

_inverse = lru_cache(4096)(inverse)


class Footprint:
    """A `Graph` that notes what is asked of it while one human is judged.

    A rule can only ask the graph about the caller's node, or compare it with a node that it has
    met. So it goes the same way for any two whom it has not met and who get the same answers.
    """

    def __init__(self, graph: Graph, caller: str, met: Iterable[object]) -> None:
        self._graph, self._caller = graph, principal_node(caller)
        self._met = set(met)
        self._questions: dict[Hashable, Callable[[Node], Hashable]] = {}
        """Those about a human's node alone, whose answers are the same in every call."""
        self._sought: dict[Hashable, tuple[Node, GraphPath]] = {}
        """The paths that were to lead from some node to the caller."""

    def values(self, start: Node, path: GraphPath) -> Sequence[Any]:
        values = self._graph.values
        if start == self._caller:
            self._questions[path.key] = lambda node: _exactly(values(node, path))
        found = values(start, path)
        self._met.update(each for each in found if type(each) is Node)
        return found

    def connects(self, start: Node, path: GraphPath, end: Node) -> bool | None:
        graph, caller = self._graph, self._caller
        if start == caller == end:
            self._questions[path.key, "itself"] = lambda it: graph.connects(it, path, it)
        elif start == caller:
            # Where the path misses `end`, the outcome is as for any other node that it misses.
            self._questions[path.key, "misses"] = lambda it: graph.connects(it, path, _NOWHERE)
            back = _inverse(path)
            self._sought[end, back.key] = end, back
        elif end == caller:
            self._sought[start, path.key] = start, path
        return graph.connects(start, path, end)

    def find(self, entity: Entity, value: object) -> Node:
        if value == self._caller:
            self._questions[None] = lambda node: node
        self._met.add(node := self._graph.find(entity, value))
        return node

    def named(self, entity: Entity, value: object) -> Mapping[Node, Scalar]:
        self._questions[None] = lambda node: node
        return self._graph.named(entity, value)

    def label(self, iri: str) -> str | None:
        return self._graph.label(iri)

    def split(self, names: list[str], humans: Humans) -> list[list[str]]:
        """The first name is the caller's. The judgement holds for the first part."""
        parts = split_at(names, met := humans.among(self._met))
        parts = [new for old in parts for new in ([[it] for it in old] if old[0] in met else [old])]
        for question, ask in self._questions.items():
            parts = [new for old in parts for new in humans.by_answer(old, question, ask)]
        for start, path in self._sought.values():
            if len(names) > _FEW_HUMANS:
                reached = humans.among(self._graph.values(start, path))
            else:
                nodes = (principal_node(humans.by_name[name].iri) for name in names)
                reached = humans.among(it for it in nodes if self._graph.connects(start, path, it))
            parts = [new for old in parts for new in split_at(old, reached)]
        return parts


def _exactly(values: Sequence[Any]) -> Hashable:
    """Python takes true for 1, and a node for its spelling. A digest is small to keep."""
    return sha256(ascii([(type(each), each) for each in values]).encode()).digest()
