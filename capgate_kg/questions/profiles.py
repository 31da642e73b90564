"""Sorts principals into groups of equal authority, from one query over the graph."""

from collections import defaultdict
from typing import Any

from pyoxigraph import BlankNode, Literal, Store

from capgate_kg.graph.sparql import select
from capgate_kg.policy.vocabulary import CG, RDF

_TYPE, _NAME, _OWN = f"{RDF}type", f"{CG}name", f"{CG}own"
_ACTS_FOR, _APPLIES_TO = f"{CG}actsFor", f"{CG}appliesTo"
_BINDING = (_APPLIES_TO, f"{CG}except")
_PRINCIPALS = (f"{CG}Agent", f"{CG}Human")
_RESTRICTING = (f"{CG}forbids", f"{CG}guards")
# What is said of any other property's value counts too, so a new term cannot be overlooked.
# Validation refuses a cycle through those.
_BY_IRI_ALONE = {_TYPE, _ACTS_FOR, _OWN, f"{CG}requires", f"{CG}grantedResource"}


class Profiles:
    """Gives each principal a number for all that the graph says of its authority.

    Principals with one number get the same verdicts from the same spending, as if they acted
    for nobody. That holds across policies that share `numbers`.
    """

    def __init__(self, store: Store, numbers: dict[object, int] | None = None) -> None:
        self._numbers = {} if numbers is None else numbers
        self._said: dict[Any, list[tuple[str, Any]]] = defaultdict(list)
        self._marks: dict[Any, int] = {}
        self._names: dict[Any, str] = {}
        self._above: dict[str, str] = {}
        self.number: dict[str, int] = {}
        """By the principal's name."""
        self._read(store)

    def chain(self, name: str) -> list[str]:
        """A principal's name, then those that it acts for. Empty for an unknown name."""
        chain = [name] if name in self.number else []
        while chain and chain[-1] in self._above:
            chain.append(self._above[chain[-1]])
        return chain

    def groups(self) -> list[list[str]]:
        groups = defaultdict(list)
        for name in sorted(self.number):
            groups[self.number[name]].append(name)
        return list(groups.values())

    def _read(self, store: Store) -> None:
        principals, restrictions, targeted = set(), set(), set()
        name_is_read = False
        for node, predicate, value in select(store, "statements"):
            key = predicate.value
            if key in _BINDING:  # Filed with the one who is bound.
                self._said[value].append((key, node))
                if key == _APPLIES_TO:
                    targeted.add(node)
                continue
            self._said[node].append((key, value))
            if key == _TYPE and value.value in _PRINCIPALS:
                principals.add(node)
            elif key == _NAME:
                self._names[node] = value.value
            elif key in _RESTRICTING:
                restrictions.add(node)
            elif key == _OWN and value.value == _NAME:
                name_is_read = True
        on_everyone = self._numbered(frozenset(map(self._mark, restrictions - targeted)))
        ignored = (_ACTS_FOR,) if name_is_read else (_ACTS_FOR, _NAME)
        for node in principals:
            said, name = self._said[node], self._names[node]
            content = self._content([pair for pair in said if pair[0] not in ignored])
            self.number[name] = self._numbered((on_everyone, content))
            self._above.update((name, self._names[v]) for key, v in said if key == _ACTS_FOR)

    def _content(self, said: list[tuple[str, Any]]) -> frozenset[object]:
        return frozenset(
            (key, self._mark(value) if _is_followed(key, value) else value) for key, value in said
        )

    def _mark(self, top: Any) -> int:
        # A loop, since a run of roles may be longer than Python's stack is deep.
        pending = [top]
        while top not in self._marks:
            node = pending[-1]
            said = self._said.get(node, [])
            unmarked = [v for key, v in said if _is_followed(key, v) and v not in self._marks]
            if unmarked:
                pending += unmarked
            else:
                iri = None if type(node) is BlankNode else node
                self._marks[pending.pop()] = self._numbered((iri, self._content(said)))
        return self._marks[top]

    def _numbered(self, key: object) -> int:
        return self._numbers.setdefault(key, len(self._numbers))


def _is_followed(key: str, value: object) -> bool:
    return type(value) is not Literal and key.startswith(CG) and key not in _BY_IRI_ALONE
