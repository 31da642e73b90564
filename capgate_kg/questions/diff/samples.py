"""Values worth trying in a request, drawn from the rules that will judge it."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from decimal import Decimal
from heapq import nsmallest
from typing import Any, NamedTuple

from capgate_kg.conditions import Constant, Constraint, Rule
from capgate_kg.conditions.claims import Claimant, Test
from capgate_kg.conditions.context import Own
from capgate_kg.conditions.kinds import KINDS
from capgate_kg.syntax.numbers import as_number, spell
from capgate_kg.syntax.paths import EACH, MEMBER, Path, Step
from capgate_kg.syntax.times import SECOND, format_instant

_OPERANDS_TRIED = 4
_LONGEST_LIST = 200
_COPIES = "copies"  # Stands among a call's fields for how often it was made.


class Probe(NamedTuple):
    """One selector on a path into the request, with no `@` left in any path."""

    path: Path
    kind: str
    tests: tuple[Test, ...]
    where: tuple[Test, ...]


def as_json(value: Any) -> Any:
    """A decimal as a plain JSON number where one is exact, and otherwise as text."""
    if not isinstance(value, Decimal):
        return value
    if value == int(value):
        return int(value)
    return float(value) if as_number(float(value)) == value else spell(value)


def probes_of(rule: Rule, own: Own, focus: Path | None = None) -> Iterator[Probe]:
    def placed(source: object) -> Path | None:
        if not isinstance(source, Path) or source.root != "focus":
            return source if isinstance(source, Path) else None
        return None if focus is None or rule.about else focus.joined(source)

    def filled(test: Constraint) -> Test:
        paths = tuple(filter(None, map(placed, test.paths)))
        return Claimant(own).filled(test._replace(conditions=()))._replace(paths=paths)

    for part in rule.parts:
        yield from probes_of(part, own, None if rule.about else focus)
    path = placed(rule.path)
    for test in rule.tests + rule.where:
        for condition in test.conditions:
            yield from probes_of(condition.tree, own, path)
    if path is not None:
        plain = ([t for t in each if not t.conditions] for each in (rule.tests, rule.where))
        tests, where = (tuple(map(filled, each)) for each in plain)
        if tests:
            yield Probe(path, rule.kind, tests, where)


def call_of(recall: Any, *steps: Step) -> Path:
    """The path to a part of the one call that is made up for a recall."""
    text = f"$.earlier.{recall.name}[-1]" + "".join(f".{step}" for step in steps)
    return Path(text, "earlier", (recall.name, -1, *steps), False, recall)


def samples_for(probes: Iterable[Probe], now: int) -> dict[Path, list[Any]]:
    """For each path that the conditions read, values on both sides of their tests."""
    by_path = defaultdict(list)
    for probe in sorted(probes, key=_order):
        by_path[probe.path].append(probe)
    samples: dict[Path, list[Any]] = defaultdict(list)
    for path, group in by_path.items():
        tests = [t for each in group for t in (each.where if each.kind == "count" else each.tests)]
        # An operand that one policy has and the other lacks is the likeliest to tell them apart.
        operands = [test.values for test in tests if test.values is not None]
        common = operands[0].intersection(*operands[1:]) if operands else frozenset()
        values = [as_json(value) for test in tests for value in _values(test, common, now)] or [1]
        for other in (p for each in group for test in each.tests + each.where for p in test.paths):
            samples[other] += [[value] if other.plural else value for value in values[:4]]
        counted = (test for each in group if each.kind == "count" for test in each.tests)
        counts = (n for test in counted for n in _values(test, frozenset(), now))
        sizes = sorted(
            {int(n) for n in counts if type(n) in (int, Decimal) and 0 < n <= _LONGEST_LIST}
        )
        if path.recall is not None:
            samples[call_of(path.recall, _COPIES)] += sizes
        if not path.plural:
            samples[path] += values
        elif path.recall is None or path.steps[2:]:
            samples[path] += [*([value] for value in values), []]
            samples[path] += [[value] * size for size in sizes for value in values[:3]]
    return samples


def calls_for(recalls: Iterable[Any], now: int) -> Iterator[tuple[Path, Any]]:
    """Names and times for the earlier calls, on both sides of each window."""
    for recall in recalls:
        names = (pattern.replace("*", "x") for pattern in sorted(recall.patterns))
        yield from ((call_of(recall, "capability"), name) for name in names)
        yield call_of(recall, "status"), "succeeded"
        for lag in (0, SECOND) if recall.window else ():
            yield call_of(recall, "at"), format_instant(now - recall.window - lag)


def _order(probe: Probe) -> tuple[object, ...]:
    """Sets are unordered, and the same two policies should always give the same witness."""
    tests = [
        (test.name, len(test.values or ()), repr(min(test.values or (), default=None)))
        for test in probe.tests
    ]
    return probe.path.text, probe.kind, tests


def _values(test: Test, common: frozenset[Constant], now: int) -> Iterator[Any]:
    operands = test.values or frozenset()
    chosen = nsmallest(_OPERANDS_TRIED, operands - common) + nsmallest(2, operands & common)
    kind = KINDS[test.name]
    for _, operand in chosen:
        yield from kind.samples(operand, now)
    yield from kind.strangers


def documents(values: Mapping[Path, Any]) -> dict[str, Any]:
    """The parts of a request that have these values at these paths, as far as the paths agree."""
    roots: dict[str, Any] = {}
    calls: dict[Step, Any] = {}
    for path, value in values.items():
        if path.root == "now":
            roots["at"] = value
        elif path.root == "earlier" and path.steps[2:]:
            name, rest = path.steps[0], path.steps[2:]
            is_list = EACH in rest or MEMBER in rest
            if is_list or not path.plural or value:
                one = value[0] if path.plural and not is_list else value
                calls[name] = _put(calls.get(name), rest, one, is_list)
        elif (
            path.root not in ("earlier", "shell") and path.steps and isinstance(path.steps[0], str)
        ):
            roots[path.root] = _put(roots.get(path.root), path.steps, value, path.plural)
    said = roots.pop("session", {}).get("said")
    made = [c for c in calls.values() if "capability" in c for _ in range(c.pop(_COPIES, 1))]
    if made or said is not None:
        roots["history"] = {key: v for key, v in (("said", said), ("calls", made)) if v}
    return roots


def _put(holder: Any, steps: Sequence[Step], value: Any, is_list: bool) -> Any:
    if not steps:
        return value
    step, rest = steps[0], steps[1:]
    if isinstance(step, str):
        members = holder if isinstance(holder, dict) else {}
        return {**members, step: _put(members.get(step), rest, value, is_list)}
    if step is MEMBER:
        values = value if is_list else [value]
        return {f"m{n}": _put(None, rest, each, False) for n, each in enumerate(values)}
    items = list(holder) if isinstance(holder, list) else []
    if step is EACH:
        values = value if is_list else [value]
        items += [None] * len(values)
        return [_put(item, rest, each, False) for item, each in zip(items, values, strict=False)]
    if isinstance(step, int) and abs(step) < _LONGEST_LIST:
        items += [None] * (max(step + 1, -step) - len(items))
        items[step] = _put(items[step], rest, value, is_list)
    return items
