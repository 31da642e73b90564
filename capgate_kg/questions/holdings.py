"""Which groups of principals hold which capabilities."""

from collections.abc import Iterable, Iterator
from functools import cache
from typing import NamedTuple

from pyoxigraph import NamedNode

from capgate_kg.graph.authority import Authority
from capgate_kg.graph.sparql import select
from capgate_kg.questions.reach import held_in_role
from capgate_kg.rules import Grant, Principal


class Group(NamedTuple):
    """Principals of equal authority."""

    names: list[str]
    principal: Principal


class Holdings:
    """Looks only at the capabilities asked about, so that large roles cost little per holder."""

    def __init__(self, authority: Authority, groups: list[Group]) -> None:
        self.authority, self.groups = authority, groups
        self._through = cache(self._read_through)
        self.in_role: dict[str, list[str]] = {}
        for _, principal in groups:
            for role in set(principal.roles) - self.in_role.keys():
                self.in_role[role] = held_in_role(authority, principal, role)

    def among(self, iris: set[str]) -> Iterator[tuple[Group, set[str]]]:
        """Each group that holds some of these, with those that it holds."""
        in_role = {role: iris.intersection(held) for role, held in self.in_role.items()}
        for group in self.groups:
            held = iris.intersection(group.principal.capabilities)
            held.update(*(in_role[role] for role in group.principal.roles))
            if held:
                yield group, held

    def builds_on(self, group: Group, lower: str, upper: str) -> bool:
        """Whether the principal or role that is given `upper` also holds `lower`."""
        return upper in group.principal.capabilities or any(
            upper in self.in_role[role] and lower in self._through(role)
            for role in group.principal.roles
        )

    def _read_through(self, role: str) -> set[str]:
        edges = select(self.authority.store, "role-edges", principal=NamedNode(role))
        return set(self.in_role[role]).union(*(self.in_role[below.value] for _, below in edges))

    def grants(self, group: Group, iris: Iterable[str]) -> tuple[Grant, ...]:
        return self.authority.grants(group.principal, tuple(sorted(iris)))
