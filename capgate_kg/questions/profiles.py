"""Sorts principals into groups of equal authority, from one query over the graph."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from pyoxigraph import BlankNode, Literal, NamedNode, Store

from capgate_kg.conditions.tree import SELECTORS
from capgate_kg.graph.sparql import select
from capgate_kg.policy.shacl_paths import graph_path
from capgate_kg.policy.vocabulary import CG, RDF
from capgate_kg.syntax.paths import parse_path

_TYPE, _NAME, _OWN = f"{RDF}type", f"{CG}name", f"{CG}own"
_ACTS_FOR, _APPLIES_TO = f"{CG}actsFor", f"{CG}appliesTo"
_HUMAN, _RECALL, _MUST_ACT_FOR = f"{CG}Human", f"{CG}Recall", f"{CG}mustActFor"
_ENTITY, _CAPABILITY = ((_TYPE, NamedNode(CG + kind)) for kind in ("Entity", "Capability"))
_LENDING = (f"{CG}grantableBy", f"{CG}group")
_ACCOUNTS = (f"{CG}login", f"{CG}slackUser")
_BINDING = (_APPLIES_TO, f"{CG}except")
_PRINCIPALS = (f"{CG}Agent", _HUMAN)
_RESTRICTING = (f"{CG}forbids", f"{CG}guards")
_ANCHORS = (f"{CG}about", f"{CG}is")
_PATHS = {CG + name for name in (*SELECTORS, "from", "per", "amountFrom", "unitFrom")}
# What is said of any other property's value counts too, so a new term cannot be overlooked.
# Validation refuses a cycle through those.
_BY_IRI_ALONE = {_TYPE, _ACTS_FOR, _OWN}.union(
    CG + name for name in ("requires", "grantedResource", "class", "key", "grantableBy")
)
_NONE: frozenset[str] = frozenset()

_Said = tuple[str, Any]


class Profiles:
    """Gives each principal a number for all that the policy says of its authority.

    Principals with one number are bound by the same rules, as if they acted for nobody. Only
    `cg:Caller` can tell them apart. That holds across policies that share `numbers`.
    """

    def __init__(self, store: Store, numbers: dict[object, int] | None = None) -> None:
        self._store, self._numbers = store, {} if numbers is None else numbers
        self.said: dict[Any, list[_Said]] = defaultdict(list)
        self.marks: dict[Any, int] = {}
        """A number for each node that a principal leads to, after those that it leads to."""
        self._reading: dict[Any, frozenset[str]] = {}  # Of the nodes that lead to an anchor.
        self._names: dict[Any, str] = {}
        self._recalls: dict[str, Any] = {}
        self._restrictions: set[Any] = set()
        self._above: dict[str, str] = {}
        self.humans: dict[str, str] = {}
        """Their names, by IRI."""
        self.number: dict[str, int] = {}
        """By the principal's name, as are the next two."""
        self.node: dict[str, Any] = {}
        self.reading: dict[str, frozenset[str]] = {}
        """The IRIs of the rules around it that read the graph."""
        self.graph_rules: dict[str, bool] = {}
        """All of those, each with whether it is a capability."""
        self.needs_requester = False
        """Whether some agent has `cg:mustActFor`."""
        self._read(store)

    def chain(self, name: str) -> list[str]:
        """A principal's name, then those that it acts for. Empty for an unknown name."""
        chain = [name] if name in self.number else []
        while chain and chain[-1] in self._above:
            chain.append(self._above[chain[-1]])
        return chain

    def iri(self, name: str) -> str:
        return str(self.node[name].value)

    def requester(self, name: str) -> str | None:
        """The IRI of the human whom a known principal's calls are for."""
        last = self.iri(self.chain(name)[-1])
        return last if last in self.humans else None

    def groups(self) -> list[list[str]]:
        groups = defaultdict(list)
        for name in sorted(self.number):
            groups[self.number[name]].append(name)
        return list(groups.values())

    def _read(self, store: Store) -> None:
        principals, targeted, recalls = {}, set(), []
        own_read, lendable = set(), []
        for node, predicate, value in select(store, "statements"):
            key = predicate.value
            if key in _BINDING:  # Filed with the one who is bound.
                self.said[value].append((key, node))
                if key == _APPLIES_TO:
                    targeted.add(node)
                continue
            self.said[node].append((key, value))
            if key == _TYPE:
                if (kind := getattr(value, "value", None)) in _PRINCIPALS:
                    principals[node] = kind
                elif kind == _RECALL:
                    recalls.append(node)
            elif key == _NAME:
                self._names[node] = value.value
            elif key in _RESTRICTING:
                self._restrictions.add(node)
            elif key in _LENDING:
                lendable.append(node)
            elif key == _MUST_ACT_FOR:
                self.needs_requester |= value.value == "true"
            elif key == _OWN:
                own_read.add(value.value)
        self._recalls = {self._names[node]: node for node in recalls}
        untargeted = self._restrictions - targeted
        for role in lendable:  # Anybody may come to hold one, so its rules are in use.
            self._mark(role)
        self.on_everyone = self._numbered(frozenset(map(self._mark, untargeted)))
        everyone_reads = self._read_by(untargeted)
        self.ignored = (_ACTS_FOR, *({_NAME, *_ACCOUNTS} - own_read))
        for node, kind in principals.items():
            said, name = self.said[node], self._names[node]
            pairs = [(each, self._next(*each)) for each in said if each[0] not in self.ignored]
            self.number[name] = self._numbered((self.on_everyone, self._content(pairs)))
            self.node[name] = node
            self.reading[name] = everyone_reads | self._read_by(onward for _, onward in pairs)
            self._above.update((name, self._names[v]) for key, v in said if key == _ACTS_FOR)
            if kind == _HUMAN:
                self.humans[node.value] = name

    def _next(self, key: str, value: Any) -> Any:
        """The node whose own statements give this one its meaning, if there is one."""
        if key in _PATHS:
            path = parse_path(value.value) if type(value) is Literal else None
            return self._recalls[str(path.steps[0])] if path and path.root == "earlier" else None
        if key in _ANCHORS:
            return value if _ENTITY in self.said.get(value, ()) else None
        is_node = type(value) is not Literal and key.startswith(CG)
        return value if is_node and key not in _BY_IRI_ALONE else None

    def _content(self, pairs: list[tuple[_Said, Any]]) -> frozenset[object]:
        content: set[object] = set()
        for (key, value), onward in pairs:
            if onward is not None:
                content.add((key, None if onward is value else value, self._mark(onward)))
            elif key in _PATHS and type(value) is not Literal:
                content.add((key, graph_path(value, self._values).key))
            else:
                content.add((key, value))
        return frozenset(content)

    def _values(self, node: Any, predicate: str) -> list[Any]:
        return [
            quad.object for quad in self._store.quads_for_pattern(node, NamedNode(predicate), None)
        ]

    def _mark(self, top: Any) -> int:
        # A loop, since a run of roles may be longer than Python's stack is deep.
        pending = [top]
        while top not in self.marks:
            node = pending[-1]
            pairs = [(each, self._next(*each)) for each in self.said.get(node, ())]
            if unmarked := [n for _, n in pairs if n is not None and n not in self.marks]:
                pending += unmarked
                continue
            iri = None if type(node) is BlankNode else node
            self.marks[pending.pop()] = self._numbered((iri, self._content(pairs)))
            if any(key in _ANCHORS or onward in self._reading for (key, _), onward in pairs):
                self._reading[node] = self._read_by(onward for _, onward in pairs)
                if (is_grant := _CAPABILITY in self.said[node]) or node in self._restrictions:
                    self._reading[node] = frozenset([node.value])
                    self.graph_rules[node.value] = is_grant
        return self.marks[top]

    def _read_by(self, nodes: Iterable[Any]) -> frozenset[str]:
        return _NONE.union(*filter(None, map(self._reading.get, nodes))) if self._reading else _NONE

    def _numbered(self, key: object) -> int:
        return self._numbers.setdefault(key, len(self._numbers))
