"""Which nodes a call may name, and which of some items it may be made for."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, TypedDict

from capgate_kg.conditions.condition import Combination, Condition
from capgate_kg.conditions.tree import Entity, Scalar
from capgate_kg.decision.budgets import Books
from capgate_kg.decision.request import Request
from capgate_kg.decision.values import snapshot
from capgate_kg.errors import GateError, RequestError
from capgate_kg.graph.engine import Engine
from capgate_kg.questions.entities import Entities, Places, given_at, places_in, with_key
from capgate_kg.questions.leads import Leads, every_key
from capgate_kg.rules import Standing
from capgate_kg.syntax.graph_paths import Node
from capgate_kg.syntax.paths import Path
from capgate_kg.text import quoted

_WHATEVER_IT_NAMES = {"unknown-agent", "agent-inactive", "suspended", "no-requester", "undeclared"}


class Listed(TypedDict):
    """A node. `key` names it in a call; a blank node has no `iri`."""

    key: Scalar
    iri: str | None


class OpenCall:
    """A call that has yet to name its entity. All that is asked of it reads the graph as one."""

    def __init__(self, engine: Engine, entities: Entities, books: Books, call: Request) -> None:
        self._engine, self._entities, self._books = engine, entities, books
        self.call = engine.situated(call, books)
        rulings = engine.decide(self.call, books).rulings
        self._chain = [ruling.standing for ruling in rulings]
        self._is_denied = any(f[0] in _WHATEVER_IT_NAMES for r in rulings for f in r.faults)

    def which(self) -> list[Listed]:
        """In order of key. Raises RequestError if the call leaves no entity open, or too many."""
        if self._is_denied:
            return []
        places, found = self._places(), dict[Node, Scalar]()
        for place, entities in places.items():
            for key, node in self.candidates([place], entities):
                if node not in found and self.allows(with_key(self.call, place, key)):
                    found[node] = key
        if not found and any(_needs_several(link, places) for link in self._chain):
            raise _several(places, "give all but one in args or facts")
        ordered = sorted(found.items(), key=lambda pair: (_order(pair[1]), pair[0]))
        return [{"key": key, "iri": node.iri} for node, key in ordered]

    def candidates(
        self, places: Sequence[Path], entities: Sequence[Entity]
    ) -> list[tuple[Scalar, Node]]:
        """The nodes that may be allowed, each with a key that would stand at all of `places`."""
        graph = self.call.setting.graph
        if self._is_denied or graph is None:
            return []
        try:
            keys = Leads(self.call, places).keys(self._chain)
            if keys is None:
                keys = [key for entity in entities for key in every_key(graph, entity)]
            distinct = {_order(key): key for key in keys}.values()
            named = (n for key in distinct for e in entities for n in graph.named(e, key).items())
            found = {(_order(key), node): (key, node) for node, key in named}
        except GateError:
            raise
        except ValueError as error:  # An endpoint cannot be asked about a blank node.
            raise RequestError(f"the nodes cannot be listed: {error}") from None
        return [found[each] for each in sorted(found)]

    def kept(self, items: Iterable[Any]) -> list[int]:
        """The positions of the keys and objects of arguments for which the call is allowed."""
        if self._is_denied:
            return []
        kept, place = [], None
        for position, item in enumerate(items):
            if isinstance(item, dict):
                call = self.call.within(self.call.setting)
                try:
                    call.args = snapshot("args", item)
                except RequestError:
                    continue
            elif item is None or isinstance(item, list):
                continue
            else:
                call = with_key(self.call, place := place or self._only_place(), item)
            if self.allows(call):
                kept.append(position)
        return kept

    def allows(self, call: Request) -> bool:
        return bool(self._engine.decide(call, self._books))

    def _places(self) -> Places:
        """Those of the capabilities held. One with no entity, such as an admin's, borrows them."""
        for places in self._nearest_first():
            if left := {p: each for p, each in places.items() if given_at(p, self.call) is None}:
                return left
        name = quoted(self.call.capability)
        raise RequestError(f"no rule on {name} reads a cg:Entity that this call leaves open")

    def _nearest_first(self) -> Iterator[Places]:
        yield places_in(grant.capability for link in self._chain for grant in link.grants)
        naming = self._entities.of_name(self.call.capability)
        yield naming.granting
        yield places_in(
            rule for link in self._chain for rule in link.prohibitions + link.guardrails
        )
        yield naming.all

    def _only_place(self) -> Path:
        place, *others = places = self._places()
        if others:
            raise _several(places, "give each item as its arguments")
        return place


def _needs_several(link: Standing, places: Places) -> bool:
    """Whether none of its capabilities can do with one of these alone."""
    rules = (grant.capability for grant in link.grants)
    needs = ({path for each in r.when + r.checks for path in _needed(each)} for r in rules)
    return all(len(needed & places.keys()) > 1 for needed in needs)


def _needed(condition: Condition) -> Iterator[Path]:
    rule = condition.tree
    if rule.if_absent:
        return
    only = (test.nodes[0] for test in rule.tests if len(test.nodes) == 1)
    yield from (each.path for each in (rule.about, *only) if isinstance(each, Entity))
    if isinstance(condition, Combination) and rule.kind == "allOf":
        yield from (path for part in condition.parts for path in _needed(part))


def _several(places: Places, advice: str) -> RequestError:
    paths = " and ".join(place.text for place in places)
    return RequestError(f"the call names several entities, at {paths}: {advice}")


def _order(key: Scalar) -> tuple[bool, bool, Any]:
    return isinstance(key, str), isinstance(key, bool), key
