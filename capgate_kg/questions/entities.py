"""The entities that a call names, and how to put a key where one is read from."""

from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import Any, NamedTuple

from capgate_kg.conditions.condition import Combination, Condition
from capgate_kg.conditions.reads import Reads
from capgate_kg.conditions.tree import Entity
from capgate_kg.decision.request import Request
from capgate_kg.graph.authority import Authority
from capgate_kg.rules import Capability, Restriction
from capgate_kg.syntax.paths import MEMBER, Path, Step

Places = dict[Path, list[Entity]]
"""Entities, by the path into `args` or `facts` that holds their key."""


class Naming(NamedTuple):
    """What the rules on one name read, whoever holds them."""

    granting: Places
    all: Places  # With those of prohibitions and guardrails.
    paths: frozenset[Path]


class Entities:
    """Those of one policy. Safe to share between threads."""

    def __init__(self, authority: Authority) -> None:
        self._rules = authority.rules
        self.of_name = lru_cache(1024)(self._read)

    def _read(self, name: str) -> Naming:
        rules = self._rules
        granting = list(map(rules.capability, rules.all_names.find(name)))
        every: list[Capability | Restriction]
        every = [*granting, *map(rules.restriction, rules.restrictions_on(name))]
        paths = Reads.of_all(rule.reads for rule in every).paths
        return Naming(places_in(granting), places_in(every), paths)


def places_in(rules: Iterable[Capability | Restriction]) -> Places:
    found: set[Entity] = set()
    for rule in rules:
        found.update(each for each in rule.reads.anchors if isinstance(each, Entity))
        checks = rule.checks if isinstance(rule, Capability) else ()
        found.update(each for condition in (*rule.when, *checks) for each in _nested(condition))
    places: Places = {}
    for entity in sorted(found, key=lambda each: (each.path.text, each.of_class, each.key or "")):
        if entity.path.root in ("args", "facts") and entity.path.steps:
            places.setdefault(entity.path, []).append(entity)
    return places


def _nested(condition: Condition) -> Iterator[Entity]:
    """Those whose `cg:from` starts with `@`, with the path that leads to that focus before it."""
    rule = condition.tree
    for part in condition.parts if isinstance(condition, Combination) else ():
        yield from _nested(part)
    if isinstance(rule.path, Path):
        for inner in (each for test in rule.tests + rule.where for each in test.conditions):
            for entity in (*inner.reads.anchors, *_nested(inner)):
                if isinstance(entity, Entity) and entity.path.root == "focus":
                    yield entity._replace(path=rule.path.joined(entity.path))


def given_at(place: Path, call: Request) -> list[Any] | None:
    return place.select(getattr(call, place.root))


def with_key(call: Request, place: Path, key: object) -> Request:
    """A copy of the call that has `key` at `place`."""
    named = call.within(call.setting)
    setattr(named, place.root, _put(getattr(call, place.root), place.steps, key))
    return named


def _put(holder: Any, steps: tuple[Step, ...], key: object) -> Any:
    if not steps:
        return key
    step = "item" if steps[0] is MEMBER else steps[0]
    if isinstance(step, str):
        members = holder if isinstance(holder, dict) else {}
        return {**members, step: _put(members.get(step), steps[1:], key)}
    index = step if isinstance(step, int) else 0
    items = list(holder) if isinstance(holder, list) else []
    items += [None] * (max(index + 1, -index) - len(items))
    items[index] = _put(items[index], steps[1:], key)
    return items
