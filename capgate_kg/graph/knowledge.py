"""What conditions ask of the graph, answered from its triples and then remembered."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from functools import lru_cache
from typing import Any, cast

from pyoxigraph import Literal

from capgate_kg.conditions.members import Members, membership
from capgate_kg.conditions.tree import Entity
from capgate_kg.conditions.wording import show
from capgate_kg.graph.sparql import scalar
from capgate_kg.graph.triples import StoredTriples, Triples, Value
from capgate_kg.policy.vocabulary import RDFS
from capgate_kg.syntax.graph_paths import GraphPath, Node, combined, inverse, link
from capgate_kg.syntax.iris import local_name

MAX_REMEMBERED = 2_000_000
"""Nodes and literals, over all the answers that are kept."""

_FEW = 256  # Past this many values, asking from the other end is quicker than listing them.
_MAX_BRANCHES = 16
_FEW_PARENTS, _MAX_CLIMB = 4, 16
_LABEL = link(RDFS + "label")


class _Reached(frozenset[Value]):
    """A set itself, since each further object on the way to one costs a miss in the CPU's cache."""

    __slots__ = ("_values", "has_literals")

    def __init__(self, terms: Collection[Value]) -> None:
        self.has_literals = Literal in map(type, terms)
        self._values: Sequence[Any] | None = None

    @property
    def values(self) -> Sequence[Any]:
        if self._values is None:
            ordered = sorted(self, key=str)
            self._values = [scalar(term) if isinstance(term, Literal) else term for term in ordered]
        return self._values


_Answers = dict[Node, _Reached]
"""What one path reaches, by where it starts."""
_Meeting = tuple[GraphPath, GraphPath | None, GraphPath, bool]
"""A path, its head, its tail as walked back from the end, and whether all that tail is inverse."""


class Knowledge:
    """A `conditions.context.Graph`. Threads may share one: a race only repeats work.

    It remembers, so its triples must not change while it is in use.
    """

    def __init__(self, triples: Triples) -> None:
        self.triples = triples
        self._has_cheap_steps = isinstance(triples, StoredTriples)
        self._size = 0
        self._forget()

    def values(self, start: Node, path: GraphPath) -> Sequence[Any]:
        return self._reach(start, path).values

    def connects(self, start: Node, path: GraphPath, end: Node) -> bool | None:
        outcome: bool | None = False
        meetings = self._meetings.get(path.key) or self._prepare(path)
        for (whole, head, back, is_inverse), nears, fars in meetings:
            near = None if is_inverse else self._few(start, whole)
            if near is None:
                if (near := nears.get(start)) is None:
                    near = _Reached([start]) if head is None else self._reach(start, head)
                if (far := fars.get(end)) is None:
                    far = self._reach(end, back)
                if not near.isdisjoint(far):
                    return True
                # Only a subject is reached backwards.
                if not (near.has_literals if is_inverse else self._may_end_in_literal(whole)):
                    continue
                near = self._reach(start, whole)
            if end in near:
                return True
            if near.has_literals:
                outcome = None
        return outcome

    def find(self, entity: Entity, value: object) -> Node:
        try:
            return self._found[entity.of_class, entity.key, type(value)][value]
        except KeyError:
            nodes = self.named(entity, value)
        except TypeError:  # A list or an object.
            nodes = {}
        if len(nodes) != 1:
            how_many, kind = "several nodes" if nodes else "no node", local_name(entity.of_class)
            raise ValueError(f"{entity.path.text} ({show(value)}) names {how_many} of class {kind}")
        (node,) = nodes
        return node

    def named(self, entity: Entity, value: object) -> dict[Node, Any]:
        if entity.key is None:
            iri = value.iri if isinstance(value, Node) else value
            is_one = type(iri) is str and self.triples.is_a(iri, entity.of_class)
            nodes: dict[Node, Any] = {Node.of(str(iri)): iri} if is_one else {}
        else:
            keyed = self.triples.keyed(entity.of_class, entity.key, value)
            nodes = {node: key for node, it in keyed if _equals(value, key := scalar(it))}
        if len(nodes) == 1:
            self._make_room(1)
            (self._found[entity.of_class, entity.key, type(value)][value],) = nodes
        return nodes

    def label(self, iri: str) -> str | None:
        found = [t for t in self._reach(Node.of(iri), _LABEL) if isinstance(t, Literal)]
        ranked = ((not (each.language or "en").startswith("en"), each.value) for each in found)
        return min(ranked)[1] if found else None

    def _may_end_in_literal(self, path: GraphPath) -> bool:
        forward = (each.link for each in path.last_links() if each.form == "link")
        return any(map(self.triples.has_literals, forward))

    def _prepare(self, path: GraphPath) -> list[tuple[_Meeting, _Answers, _Answers]]:
        """Each meeting, with what is known from its start and from its end."""
        meetings, known = [], self._reached
        for meeting in _plan(path):
            _, head, back, _ = meeting
            meetings.append((meeting, {} if head is None else known[head.key], known[back.key]))
        self._meetings[path.key] = meetings
        return meetings

    def _few(self, start: Node, path: GraphPath) -> _Reached | None:
        """What a path reaches, unless that is a lot."""
        if (start, path.key) in self._too_many:
            return None
        if (reached := self._reached[path.key].get(start)) is None:
            terms = self.triples.reach(start, path, _FEW)
            self._make_room(min(len(terms), _FEW))
            if len(terms) > _FEW:
                self._too_many.add((start, path.key))
                return None
            reached = self._reached[path.key][start] = _Reached(terms)
        return reached

    def _reach(self, start: Node, path: GraphPath, below: tuple[Node, ...] = ()) -> _Reached:
        reached = self._reached[path.key].get(start)
        if reached is None:
            reached = self._inherited(start, path, below) if self._has_cheap_steps else None
            if reached is None:
                reached = _Reached(self.triples.reach(start, path))
            self._make_room(len(reached))
            self._reached[path.key][start] = reached
        return reached

    def _inherited(self, start: Node, path: GraphPath, below: tuple[Node, ...]) -> _Reached | None:
        """For a path that climbs: what its parents reach, which its siblings will want too.

        `below` are the nodes that wait for this answer. None if a query of its own is better.
        """
        if (climb := _climb(path)) is None or len(below) > _MAX_CLIMB or start in below:
            return None
        up, then = climb
        parents = self.triples.reach(start, up, _FEW_PARENTS)
        if len(parents) > _FEW_PARENTS or Literal in map(type, parents):
            return None
        own = [start] if then is None else self.triples.reach(start, then)
        above = [self._reach(cast(Node, each), path, (*below, start)) for each in parents]
        if len(above) == 1 and not own:
            return above[0]
        return _Reached(set(own).union(*above))

    def _make_room(self, size: int) -> None:
        # Emptying is cruder than evicting, but leaves a hit as cheap as one dict lookup.
        self._size += size + 4
        if self._size > MAX_REMEMBERED:
            self._forget()
            self._size = size

    def _forget(self) -> None:
        self._reached: dict[str, _Answers] = defaultdict(dict)
        self._meetings: dict[str, list[tuple[_Meeting, _Answers, _Answers]]] = {}
        self._too_many: set[tuple[Node, str]] = set()
        self._found: dict[tuple[object, ...], dict[object, Node]] = defaultdict(dict)


def _equals(value: object, key: object) -> bool:
    if type(value) is str and type(key) is str:
        return value == key
    try:
        return membership([Members([key])], True)(value)
    except ValueError:
        return False


@lru_cache(4096)
def _climb(path: GraphPath) -> tuple[GraphPath, GraphPath | None] | None:
    """If it starts by repeating one link forwards: that link, and the rest of the path."""
    first, *rest = path.parts if path.form == "/" else (path,)
    if first.form != "*" or first.parts[0].form != "link":
        return None
    return first.parts[0], combined("/", rest) if rest else None


@lru_cache(4096)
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
    return meetings


def _branches(path: GraphPath) -> Sequence[GraphPath]:
    """Paths that reach the same between them, split at a closing choice of mixed directions."""
    *head, last = path.parts if path.form == "/" else (path,)
    is_mixed = len({each.form for each in last.links()}) > 1
    if last.form != "|" or not is_mixed or len(last.parts) > _MAX_BRANCHES:
        return [path]
    return [combined("/", [*head, part]) for part in last.parts]
