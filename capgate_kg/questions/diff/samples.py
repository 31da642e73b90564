"""Values worth trying in a request, drawn from the rules that will judge it."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from decimal import Decimal
from heapq import nsmallest
from typing import Any

from capgate_kg.conditions import Constant
from capgate_kg.conditions.claims import Leaf, Test
from capgate_kg.conditions.kinds import KINDS
from capgate_kg.syntax.numbers import as_number, spell
from capgate_kg.syntax.paths import EACH, Path, Step

_OPERANDS_TRIED = 4
_LONGEST_LIST = 200


def as_json(value: Any) -> Any:
    """A decimal as a plain JSON number where one is exact, and otherwise as text."""
    if not isinstance(value, Decimal):
        return value
    if value == int(value):
        return int(value)
    return float(value) if as_number(float(value)) == value else spell(value)


def samples_for(leaves: Iterable[Leaf], now: int) -> dict[Path, list[Any]]:
    """For each path that the conditions read, values on both sides of their tests."""
    by_path = defaultdict(list)
    for leaf in leaves:
        by_path[leaf.subject[1]].append(leaf)
    samples: dict[Path, list[Any]] = defaultdict(list)
    for path, group in by_path.items():
        tests = [
            test
            for leaf in group
            for test in (leaf.subject[2] if leaf.subject[0] == "count" else leaf.tests)
        ]
        # An operand that one policy has and the other lacks is the likeliest to tell them apart.
        operands = [test.values for test in tests if test.values is not None]
        common = operands[0].intersection(*operands[1:]) if operands else frozenset()
        values = [as_json(value) for test in tests for value in _values(test, common, now)] or [1]
        for test in (test for leaf in group for test in (*leaf.tests, *leaf.subject[2])):
            for other in (each for each in test.paths if isinstance(each, Path)):
                samples[other] += [[value] if other.plural else value for value in values[:4]]
        if not path.plural:
            samples[path] += values
            continue
        samples[path] += [*([value] for value in values), []]
        for leaf in (leaf for leaf in group if leaf.subject[0] == "count"):
            counts = (n for test in leaf.tests for n in _values(test, frozenset(), now))
            sizes = {int(n) for n in counts if type(n) in (int, Decimal) and 0 < n <= _LONGEST_LIST}
            samples[path] += [[value] * size for size in sorted(sizes) for value in values[:3]]
    return samples


def _values(test: Test, common: frozenset[Constant], now: int) -> Iterator[Any]:
    operands = test.values or frozenset()
    chosen = nsmallest(_OPERANDS_TRIED, operands - common) + nsmallest(2, operands & common)
    kind = KINDS[test.name]
    for _, operand in chosen:
        yield from kind.samples(operand, now)
    yield from kind.strangers


def documents(values: Mapping[Path, Any]) -> dict[str, Any]:
    """The `args` and `facts` that have these values at these paths, as far as the paths agree."""
    roots: dict[str, Any] = {}
    for path, value in values.items():
        if path.steps and isinstance(path.steps[0], str):
            roots[path.root] = _put(roots.get(path.root), path.steps, value, path.plural)
    return roots


def _put(holder: Any, steps: Sequence[Step], value: Any, is_list: bool) -> Any:
    if not steps:
        return value
    step, rest = steps[0], steps[1:]
    if isinstance(step, str):
        members = holder if isinstance(holder, dict) else {}
        return {**members, step: _put(members.get(step), rest, value, is_list)}
    items = list(holder) if isinstance(holder, list) else []
    if step is EACH:
        values = value if is_list else [value]
        items += [None] * len(values)
        return [_put(item, rest, each, False) for item, each in zip(items, values, strict=False)]
    if isinstance(step, int) and abs(step) < _LONGEST_LIST:
        items += [None] * (max(step + 1, -step) - len(items))
        items[step] = _put(items[step], rest, value, is_list)
    return items
