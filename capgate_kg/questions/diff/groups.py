"""Sorts the principals whom an edit concerns into groups, of which one member is compared."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

from capgate_kg.policy.vocabulary import CG
from capgate_kg.questions.diff.sides import ComparedPolicy
from capgate_kg.questions.names import Named
from capgate_kg.questions.profiles import Profiles

_HOLDS, _ROLE, _RESOURCE = (CG + each for each in ("hasCapability", "hasRole", "grantedResource"))
_COVERS, _REQUIRES = f"{CG}covers", f"{CG}requires"


def changed_groups(before: ComparedPolicy, after: ComparedPolicy) -> list[list[str]]:
    """Principals whose chains differ between the policies, grouped by how they differ."""
    old, new = before.profiles, after.profiles
    is_read = any(each.on_requester or each.profiles.needs_requester for each in (before, after))
    edits = _EditedCapabilities(old, new)
    groups: dict[object, list[str]] = defaultdict(list)
    for name in sorted(old.number.keys() | new.number.keys()):
        was = [(each, before.number[each]) for each in old.chain(name)]
        now = [(each, after.number[each]) for each in new.chain(name)]
        former, latter = (
            side.requester(name) if is_read and was and now else None for side in (old, new)
        )
        if was == now and former == latter:
            continue
        chain = old.chain(name)
        is_steady = former == latter and chain == new.chain(name)
        if is_steady and not any(each in v.shifts for v in (before, after) for each in chain):
            parts = tuple(map(edits.part_of, chain))
            if None not in parts:
                groups[parts].append(name)
                continue
        # Pots go by name, so it matters which links are the same principal on both sides.
        places = {each: place for place, (each, _) in enumerate(now)}
        heirs = tuple((places.get(each), number) for each, number in was)
        requesters = former != latter and (former is None, latter is None)
        groups[heirs, tuple(number for _, number in now), requesters].append(name)
    return list(groups.values())


class _EditedCapabilities:
    """Where an edit changes only the terms of capabilities, it bears only on their names.

    Principals that differ in nothing that bears on those names then change alike.
    """

    def __init__(self, old: Profiles, new: Profiles) -> None:
        self._old, self._new = old, new
        self._steady_roles: set[Any] = set()
        for node in old.marks:  # A role comes after those that it includes.
            if old.marks[node] != new.marks.get(node) and self._is_steady(node):
                self._steady_roles.add(node)
        patterns = [(node, text.value) for node, text in self._values(_COVERS, old.marks)]
        by_name = Named(patterns, lambda pair: [pair[1]])
        edited = {text for node, text in patterns if old.marks[node] != new.marks.get(node)}
        rivals = {node for text in edited for node, _ in by_name.overlapping(text)}
        self._relevant = rivals | {resource for _, resource in self._values(_REQUIRES, rivals)}

    def part_of(self, name: str) -> frozenset[object] | None:
        """All that is said of a principal and bears on the edit. None if more has changed."""
        old, new = self._old, self._new
        node = old.node[name]
        if old.on_everyone != new.on_everyone or not self._is_steady(node):
            return None
        return frozenset(
            (key, value)
            for key, value in old.said[node]
            if key not in old.ignored
            and (key not in (_HOLDS, _RESOURCE) or value in self._relevant)
        )

    def _is_steady(self, node: Any) -> bool:
        old, new = self._old, self._new
        said = old.said[node]
        return set(said) == set(new.said.get(node, ())) and all(
            key == _HOLDS
            or old.marks.get(value) == new.marks.get(value)
            or (key == _ROLE and value in self._steady_roles)
            for key, value in said
        )

    def _values(self, wanted: str, nodes: Iterable[Any]) -> Iterator[tuple[Any, Any]]:
        for node in nodes:
            for side in (self._old, self._new):
                yield from ((node, v) for key, v in side.said.get(node, ()) if key == wanted)
