"""Finds, among many scoped capabilities, the few that a request could be in scope of."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Generic, Literal, TypeAlias, TypeVar

from capgate_kg.conditions import Constraint, Rule, read
from capgate_kg.conditions.context import Roots
from capgate_kg.conditions.members import equal_key
from capgate_kg.syntax.paths import Path
from capgate_kg.syntax.patterns import PatternIndex

if TYPE_CHECKING:
    from capgate_kg.conditions.condition import Condition

Item = TypeVar("Item")

_Key: TypeAlias = tuple[Path, Literal["equal", "like"], object]
_Need: TypeAlias = list[_Key]
"""Keys of which a request must have at least one."""

_FEW_ITEMS = 4
"""Up to this many items, trying each is quicker than an index."""
_MAX_SET_MEMBERS = 1000
"""A larger set is not copied into the index: many items may share it."""


class ScopeIndex(Generic[Item]):
    """Only ever leaves out an item whose conditions cannot all be true. It decides nothing."""

    __slots__ = ("_equal", "_items", "_like", "_unindexed")

    def __init__(
        self, items: Iterable[Item], scope_of: Callable[[Item], Iterable["Condition"]]
    ) -> None:
        self._items = tuple(items)
        self._unindexed: list[int] = []
        self._equal: dict[Path, dict[object, list[int]]] = {}
        self._like: dict[Path, PatternIndex[int]] = {}
        if len(self._items) > _FEW_ITEMS:
            scopes = ([condition.tree for condition in scope_of(item)] for item in self._items)
            self._file([_needs_of_all(rules) for rules in scopes])

    def select(self, request: Roots) -> Sequence[Item]:
        """The items that may be in scope, in their first order."""
        if not self._equal and not self._like:
            return self._items
        numbers = set(self._unindexed)
        for path, table in self._equal.items():
            for value in read(path, request) or ():
                for key in _equal_keys(value):
                    numbers.update(table.get(key, ()))
        for path, patterns in self._like.items():
            for value in read(path, request) or ():
                if type(value) is str:
                    numbers.update(patterns.find(value))
        return [self._items[number] for number in sorted(numbers)]

    def _file(self, needs_by_item: list[list[_Need]]) -> None:
        """Files each item under the need that it shares least with the others."""
        uses = Counter(key for needs in needs_by_item for need in needs for key in need)
        patterns: dict[Path, list[tuple[str, int]]] = {}
        for number, needs in enumerate(needs_by_item):
            if not needs:
                self._unindexed.append(number)
                continue
            rarest = min(needs, key=lambda need: max(map(uses.__getitem__, need), default=0))
            for path, test, operand in rarest:
                if test == "like":
                    patterns.setdefault(path, []).append((str(operand), number))
                else:
                    self._equal.setdefault(path, {}).setdefault(operand, []).append(number)
        self._like = {path: PatternIndex(pairs) for path, pairs in patterns.items()}


def _needs_of_all(rules: Iterable[Rule]) -> list[_Need]:
    return [need for rule in rules for need in _needs(rule)]


def _needs(rule: Rule) -> Iterator[_Need]:
    """What a request must have for the rule to be true."""
    if rule.about is not None:
        return
    if rule.kind == "allOf":
        yield from _needs_of_all(rule.parts)
    elif rule.kind == "anyOf":
        branches = [list(_needs(part)) for part in rule.parts]
        if all(branches):
            yield [key for needs in branches for key in needs[0]]
    elif rule.kind == "value" and isinstance(rule.path, Path) and not rule.if_absent:
        is_given = rule.path.root in ("args", "facts")
        for test in (test for test in rule.tests if is_given and not test.ignore_case):
            yield from _needs_of_test(rule.path, test)


def _needs_of_test(path: Path, test: Constraint) -> Iterator[_Need]:
    operands = [value for _, value in test.constants]
    if test.name == "like" and "*" not in operands:
        yield [(path, "like", pattern) for pattern in operands]
    elif (
        test.name == "oneOf"
        and not test.paths
        and not test.own
        and all(len(values.members) <= _MAX_SET_MEMBERS for values in test.sets)
    ):
        operands += [value for values in test.sets for _, value in values.members]
        yield [(path, "equal", key) for operand in operands for key in _equal_keys(operand)]


def _equal_keys(value: object) -> tuple[object, ...]:
    key = equal_key(value)
    return () if key is None else (key,)
