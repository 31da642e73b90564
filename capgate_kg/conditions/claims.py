"""Claims that conditions are true or false, as values that two policies can compare.

A claim is about a definite outcome, so it has two values though a condition has three.
`proofs` says when one implies another.
"""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple, TypeAlias

from capgate_kg.conditions.condition import outcome_if_absent
from capgate_kg.conditions.context import Own
from capgate_kg.conditions.kinds import KINDS
from capgate_kg.conditions.tree import Anchor, Anchored, Constant, Constraint, Entity, Rule
from capgate_kg.syntax.numbers import as_number
from capgate_kg.syntax.paths import Path, Step
from capgate_kg.syntax.patterns import caseless

Focus: TypeAlias = tuple[Anchor | None, ...]
"""Each `cg:about` around a condition, outermost first. None is a value that is being tested."""


class Test(NamedTuple):
    """A test with its sets and `cg:own` values filled in. None of them if it is always unknown."""

    name: str
    values: frozenset[Constant] | None
    paths: tuple[Any, ...] = ()
    nodes: frozenset[object] = frozenset()
    nested: "tuple[Claim, Claim] | None" = None  # That `cg:satisfies` is false, and true.
    manner: tuple[bool, str | None] = (False, None)  # `cg:ignoreCase` and `cg:zone`.


class Leaf(NamedTuple):
    """The claim that one selector gives `outcome`."""

    kind: str
    path: object
    where: tuple[Test, ...]
    focus: tuple[object, ...]  # Ends with its own `cg:about`, or None.
    outcome: bool
    holds_if_absent: bool
    tests: tuple[Test, ...]
    only_in: object = None  # Marks a claim that may not carry over to the other policy's graph.


class Junction(NamedTuple):
    needs_all: bool
    parts: frozenset["Claim"]


Claim: TypeAlias = Leaf | Junction


class Recalled(NamedTuple):
    """A path into `$.earlier`, by what its recall selects and not by its name."""

    steps: tuple[Step, ...]  # From the place in the list on.
    patterns: frozenset[str]
    when: tuple[Claim, Claim] | None
    window: int | None
    plural: bool


class Claimant(NamedTuple):
    """Makes the claims of one principal. `mark` gives a selector's `Leaf.only_in`."""

    own: Own
    mark: Callable[[Rule, bool, Focus], object] = lambda rule, outcome, focus: None

    def claim(self, rule: Rule, outcome: bool, focus: Focus = ()) -> Claim:
        if rule.path is not None:
            where, tests = (tuple(map(self.filled, each)) for each in (rule.where, rule.tests))
            place = tuple(map(self.by_value, (*focus, rule.about)))
            subject = (rule.kind, self.by_value(rule.path), where, place)
            mark = self.mark(rule, outcome, focus)
            return Leaf(*subject, outcome, rule.if_absent is outcome, tests, mark)
        inner = focus if rule.about is None else (*focus, rule.about)
        if rule.kind == "not":
            claim = self.claim(rule.parts[0], not outcome, inner)
        else:
            parts = (self.claim(part, outcome, inner) for part in rule.parts)
            claim = joined(parts, needs_all=(rule.kind == "allOf") is outcome)
        if isinstance(rule.about, Entity) and outcome_if_absent(rule) is outcome:
            absent = Rule("absent", path=rule.about.path, if_absent=True)
            return joined([claim, self.claim(absent, True, focus)], needs_all=False)
        return claim

    def filled(self, test: Constraint) -> Test:
        mine = [value for iri in test.own for value in self.own.get(iri, ())]
        kind = KINDS[test.name]
        any_type = {"scalars": (str, bool), "numbers": ()}.get(kind.takes, (str, bool))
        is_ill_typed = kind.takes in ("scalars", "numbers") and any(
            type(value) not in any_type and as_number(value) is None for value in mine
        )
        if is_ill_typed or not all(map(self.own.get, test.own)):
            return Test(test.name, None)
        if kind.takes == "text":
            values = frozenset(Constant.of(kind.checked(str(text))) for _, text in test.constants)
        elif len(test.sets) == 1 and not test.constants and not mine:
            values = test.sets[0].members  # Large, and so not copied.
        else:
            members = (each.members for each in test.sets)
            values = frozenset(test.constants).union(map(Constant.of, mine), *members)
        paths, nodes = (tuple(map(self.by_value, each)) for each in (test.paths, test.nodes))
        nested = self._either_way([each.tree for each in test.conditions])
        manner = (test.ignore_case, test.zone)
        return Test(test.name, values, paths, frozenset(nodes), nested, manner)

    def by_value(self, place: Any) -> Any:
        """A path or an anchor, in a form that is equal wherever it means the same."""
        if isinstance(place, Entity):
            return place._replace(iri="", path=self.by_value(place.path))
        if isinstance(place, Anchored):
            return Anchored(self.by_value(place.about), self.by_value(place.path))
        if not isinstance(place, Path) or (recall := place.recall) is None:
            return place
        patterns = frozenset(caseless(pattern) for pattern in recall.patterns)
        when = self._either_way([each.tree for each in recall.when])
        return Recalled(place.steps[1:], patterns, when, recall.window, place.plural)

    def _either_way(self, rules: list[Rule]) -> tuple[Claim, Claim] | None:
        if not rules:
            return None
        together = Rule("allOf", tuple(rules))
        return self.claim(together, False, (None,)), self.claim(together, True, (None,))


def joined(claims: Iterable[Claim], *, needs_all: bool) -> Claim:
    return Junction(needs_all, frozenset(claims))


def tests_in(claim: Claim) -> Iterator[Test]:
    if isinstance(claim, Junction):
        for part in claim.parts:
            yield from tests_in(part)
        return
    for test in claim.tests + claim.where:
        yield test
        if test.nested:
            yield from tests_in(test.nested[True])
