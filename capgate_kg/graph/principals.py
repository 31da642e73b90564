"""One principal, from what is said of it and from what its roles bring."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cache, lru_cache
from sys import intern
from typing import Any, NamedTuple

from pyoxigraph import Literal, NamedNode, Store

from capgate_kg.graph.rules import Rulebook, dates_of
from capgate_kg.graph.sparql import scalar, select
from capgate_kg.policy.vocabulary import CG
from capgate_kg.rules import Level, Means, Principal

_MEMO_SIZE = 1 << 18
_NAME, _HUMAN, _AGENT = f"{CG}name", f"{CG}Human", f"{CG}Agent"
_NAME_NODE, _TYPE = NamedNode(_NAME), "http://www.w3.org/1999/02/22-rdf-syntax-ns#type"
_LEVEL, _RESOURCE, _ROLE = f"{CG}grantedLevel", f"{CG}grantedResource", f"{CG}hasRole"
_CAPABILITY, _ACTS_FOR = f"{CG}hasCapability", f"{CG}actsFor"
_MUST_ACT_FOR = f"{CG}mustActFor"
_FROM, _UNTIL = f"{CG}validFrom", f"{CG}validUntil"


class Brought(NamedTuple):
    """The IRIs of all that one role brings, at any depth. It is among its own `roles`."""

    roles: frozenset[str]
    levels: frozenset[str]
    resources: frozenset[str]


class PrincipalReader:
    """A principal's own statements come from the store's index, in a third of a query's time.

    All that follows from them is asked in SPARQL, once for each role and each level.
    """

    def __init__(self, store: Store, rules: Rulebook) -> None:
        self._store, self._rules = store, rules
        self.brought_by = cache(self._read_role)
        self._levels_met = cache(self._read_levels_met)
        self._profile = lru_cache(_MEMO_SIZE)(self._profile_of)  # Alike principals share one.

    def called(self, name: str) -> Iterator[Any]:
        """The nodes with a name. A resource or a role may have the same one as a principal."""
        try:
            term = Literal(name)
        except ValueError:  # Half a surrogate pair, which no policy can hold.
            return iter(())
        return (quad.subject for quad in self._store.quads_for_pattern(None, _NAME_NODE, term))

    def read(self, node: Any, lent: Iterable[str] = ()) -> Principal | None:
        """None if the node is no principal. It also holds the `lent` roles."""
        links: dict[str, list[str]] = defaultdict(list)
        own: dict[str, list[Any]] = {}
        for quad in self._store.quads_for_pattern(node, None, None):
            if type(value := quad.object) is Literal:
                own.setdefault(intern(quad.predicate.value), []).append(scalar(value))
            else:
                links[quad.predicate.value].append(value.value)  # type: ignore[union-attr]
        is_human = _HUMAN in links[_TYPE]
        if not (is_human or _AGENT in links[_TYPE]):
            return None
        level, means, roles = self._profile(
            frozenset(links[_LEVEL]), frozenset(links[_RESOURCE]), frozenset([*links[_ROLE], *lent])
        )
        return Principal(
            iri=node.value,
            name=own[_NAME][0],
            is_human=is_human,
            level=level,
            means=means,
            dates=dates_of(own.get(_FROM, ()), own.get(_UNTIL, ())),
            acts_for=min(links[_ACTS_FOR]) if _ACTS_FOR in links else None,
            roles=roles,
            capabilities=tuple(sorted(map(intern, links[_CAPABILITY]))),
            own={key: tuple(values) for key, values in own.items()},
            must_act_for=True in own.get(_MUST_ACT_FOR, ()),
        )

    def _profile_of(
        self, levels: frozenset[str], resources: frozenset[str], held: frozenset[str]
    ) -> tuple[Level, Means, tuple[str, ...]]:
        roles: set[str] = set()
        for brought in map(self.brought_by, held):
            roles |= brought.roles
            levels, resources = levels | brought.levels, resources | brought.resources
        level = max(map(self._rules.levels.__getitem__, levels))
        return level, Means(self._levels_met(level.iri), resources), tuple(sorted(roles))

    def _read_role(self, iri: str) -> Brought:
        columns = zip(*select(self._store, "role", holder=NamedNode(iri)), strict=True)
        return Brought(*(frozenset(it.value for it in column if it) for column in columns))

    def _read_levels_met(self, iri: str) -> frozenset[str]:
        rows = select(self._store, "levels-met", level=NamedNode(iri))
        return frozenset(level.value for (level,) in rows)
