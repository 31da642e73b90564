"""What one judgement asked the graph, and so which other humans it holds for."""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from functools import partial
from typing import Any

from capgate_kg.conditions.context import Graph
from capgate_kg.conditions.tree import Entity, Scalar
from capgate_kg.graph.peers import Humans, split
from capgate_kg.syntax.graph_paths import GraphPath, Node, principal_node

_FEW_HUMANS = 8  # Up to here, asking of each is safer than listing all that a path may reach.


class Footprint:
    """A `Graph` that notes what is asked of it while one human is judged.

    A rule can only ask the graph about the caller's node, or compare it with a node that it has
    met. So it goes the same way for any two whom it has not met and who get the same answers.
    """

    def __init__(self, graph: Graph, caller: str, met: Iterable[object]) -> None:
        self._graph, self._caller = graph, principal_node(caller)
        self._met = set(met)
        self._questions: dict[Hashable, Callable[[Node], Hashable]] = {}
        self._sought: dict[Hashable, tuple[Node, GraphPath]] = {}

    def values(self, start: Node, path: GraphPath) -> Sequence[Any]:
        values = self._graph.values
        if start == self._caller:
            self._questions[path.key] = lambda node: _exactly(values(node, path))
        found = values(start, path)
        self._met.update(each for each in found if type(each) is Node)
        return found

    def connects(self, start: Node, path: GraphPath, end: Node) -> bool | None:
        graph, caller, key = self._graph, self._caller, (start, path.key, end)
        if start == caller:
            self._questions[key] = lambda it: graph.connects(it, path, it if end == caller else end)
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
        met, node_of, parts = self._met, humans.node_of, [names]
        if not met.isdisjoint(humans.nodes):
            parts = split(names, lambda name: node_of[name] in met and name)
        sought = (self._reaches(*each, len(names)) for each in self._sought.values())
        for ask in (*self._questions.values(), *sought):
            parts = [new for old in parts for new in split(old, lambda it: ask(node_of[it]))]  # noqa: B023
        return parts

    def _reaches(self, start: Node, path: GraphPath, humans: int) -> Callable[[Node], Hashable]:
        if humans <= _FEW_HUMANS:
            return partial(self._graph.connects, start, path)
        return {each for each in self._graph.values(start, path) if type(each) is Node}.__contains__


def _exactly(values: Sequence[Any]) -> Hashable:
    """Python takes true for 1, and a node for its spelling."""
    return *map(type, values), *map(str, values)
