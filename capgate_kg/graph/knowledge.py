"""What conditions ask of the graph, answered from its triples and then remembered."""

from collections.abc import Collection, Sequence
from functools import cached_property
from typing import Any

from pyoxigraph import Literal

from capgate_kg.conditions.members import Members, membership
from capgate_kg.conditions.tree import Entity
from capgate_kg.conditions.wording import show
from capgate_kg.graph.sparql import scalar
from capgate_kg.graph.triples import Triples, Value
from capgate_kg.policy.vocabulary import RDFS
from capgate_kg.syntax.graph_paths import GraphPath, Node, combined, inverse, link
from capgate_kg.syntax.iris import local_name

MAX_REMEMBERED = 2_000_000
"""Nodes and literals, over all the answers that are kept."""

_FEW = 256  # Past this many values, asking from the other end is quicker than listing them.
_MAX_BRANCHES = 16
_LABEL = link(RDFS + "label")


class _Reached:
    def __init__(self, terms: Collection[Value]) -> None:
        self.terms = frozenset(terms)
        self.has_literals = any(type(term) is Literal for term in terms)

    @cached_property
    def values(self) -> Sequence[Any]:
        ordered = sorted(self.terms, key=str)
        return [scalar(term) if isinstance(term, Literal) else term for term in ordered]


class Knowledge:
    """A `conditions.context.Graph`. Threads may share one: a race only repeats work.

    It remembers, so its triples must not change while it is in use.
    """

    def __init__(self, triples: Triples) -> None:
        self.triples = triples
        self._reached: dict[tuple[Node, str], _Reached] = {}
        self._too_many: set[tuple[Node, str]] = set()
        self._found: dict[tuple[object, ...], Node] = {}
        self._size = 0

    def values(self, start: Node, path: GraphPath) -> Sequence[Any]:
        return self._reach(start, path).values

    def connects(self, start: Node, path: GraphPath, end: Node) -> bool | None:
        outcome: bool | None = False
        for whole, head, back, is_inverse in _PLANS.get(path.key) or _plan(path):
            near = None if is_inverse else self._few(start, whole)
            if near is None:
                near = _Reached([start]) if head is None else self._reach(start, head)
                if not near.terms.isdisjoint(self._reach(end, back).terms):
                    return True
                if not self._may_end_in_literal(whole, near, is_inverse):
                    continue
                near = self._reach(start, whole)
            if end in near.terms:
                return True
            if near.has_literals:
                outcome = None
        return outcome

    def find(self, entity: Entity, value: object) -> Node:
        key = (entity.of_class, entity.key, type(value), value)
        is_scalar = not isinstance(value, dict | list)
        if not (is_scalar and (node := self._found.get(key))):
            nodes = self.named(entity, value) if is_scalar else {}
            if len(nodes) != 1:
                how_many = "several nodes" if nodes else "no node"
                kind = local_name(entity.of_class)
                raise ValueError(
                    f"{entity.path.text} ({show(value)}) names {how_many} of class {kind}"
                )
            self._make_room(1)
            node = self._found[key] = next(iter(nodes))
        return node

    def named(self, entity: Entity, value: object) -> dict[Node, Any]:
        if entity.key is None:
            iri = value.iri if isinstance(value, Node) else value
            is_one = type(iri) is str and self.triples.is_a(iri, entity.of_class)
            return {Node.of(str(iri)): iri} if is_one else {}
        keyed = self.triples.keyed(entity.of_class, entity.key, value)
        return {node: key for node, literal in keyed if _equals(value, key := scalar(literal))}

    def label(self, iri: str) -> str | None:
        found = [t for t in self._reach(Node.of(iri), _LABEL).terms if isinstance(t, Literal)]
        ranked = ((not (each.language or "en").startswith("en"), each.value) for each in found)
        return min(ranked)[1] if found else None

    def _may_end_in_literal(self, path: GraphPath, head: _Reached, is_inverse: bool) -> bool:
        if is_inverse:  # Only a subject is reached backwards.
            return head.has_literals
        forward = (each.link for each in path.last_links() if each.form == "link")
        return any(map(self.triples.has_literals, forward))

    def _few(self, start: Node, path: GraphPath) -> _Reached | None:
        """What a path reaches, unless that is a lot."""
        key = (start, path.key)
        if key in self._too_many:
            return None
        if (reached := self._reached.get(key)) is None:
            terms = self.triples.reach(start, path, _FEW)
            self._make_room(min(len(terms), _FEW))
            if len(terms) > _FEW:
                self._too_many.add(key)
                return None
            reached = self._reached[key] = _Reached(terms)
        return reached

    def _reach(self, start: Node, path: GraphPath) -> _Reached:
        reached = self._reached.get((start, path.key))
        if reached is None:
            reached = _Reached(self.triples.reach(start, path))
            self._make_room(len(reached.terms))
            self._reached[start, path.key] = reached
        return reached

    def _make_room(self, size: int) -> None:
        # Emptying is cruder than evicting, but leaves a hit as cheap as one dict lookup.
        self._size += size + 4
        if self._size > MAX_REMEMBERED:
            self._reached, self._too_many, self._found, self._size = {}, set(), {}, size


def _equals(value: object, key: object) -> bool:
    if type(value) is str and type(key) is str:
        return value == key
    try:
        return membership([Members([key])], True)(value)
    except ValueError:
        return False


_Meeting = tuple[GraphPath, GraphPath | None, GraphPath, bool]
"""A path, its head, its tail as walked back from the end, and whether all that tail is inverse."""

_PLANS: dict[str, list[_Meeting]] = {}


def _plan(path: GraphPath) -> list[_Meeting]:
    """Where the two ends of each branch meet. Inverse links fan out, as a group's members do."""
    meetings = []
    for branch in _branches(path):
        steps = branch.parts if branch.form == "/" else (branch,)
        cut = len(steps)
        while cut and all(each.form == "^" for each in steps[cut - 1].links()):
            cut -= 1
        is_inverse, cut = cut < len(steps), min(cut, len(steps) - 1)
        head = combined("/", steps[:cut]) if cut else None
        meetings.append((branch, head, inverse(combined("/", steps[cut:])), is_inverse))
    if len(_PLANS) > 10_000:
        _PLANS.clear()
    _PLANS[path.key] = meetings
    return meetings


def _branches(path: GraphPath) -> Sequence[GraphPath]:
    """Paths that reach the same between them, split at a closing choice of mixed directions."""
    *head, last = path.parts if path.form == "/" else (path,)
    is_mixed = len({each.form for each in last.links()}) > 1
    if last.form != "|" or not is_mixed or len(last.parts) > _MAX_BRANCHES:
        return [path]
    return [combined("/", [*head, part]) for part in last.parts]
