"""Claims that conditions are true or false, and proofs that one claim implies another.

A claim is about a definite outcome, so it has two values though a condition has three.
`implies` may miss a proof, and never gives a false one.
"""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import count
from typing import NamedTuple, TypeAlias

from capgate_kg.conditions.context import Own
from capgate_kg.conditions.kinds import KINDS, Operands
from capgate_kg.conditions.tree import Constant, Constraint, Rule, Source
from capgate_kg.syntax.numbers import as_number
from capgate_kg.syntax.paths import Path, parse_path

_UNPROVED = count()
_MAX_STEPS = 100_000  # Of one proof. Past it, the claims count as unrelated.


class Test(NamedTuple):
    """A test with its sets and `cg:own` values filled in. None of them if it is always unknown."""

    name: str
    values: frozenset[Constant] | None
    paths: tuple[Source, ...]


class Leaf(NamedTuple):
    """The claim that one selector gives `outcome`."""

    subject: tuple[str, Path, tuple[Test, ...]]  # The selector, its path and its `cg:where`.
    outcome: bool
    holds_if_absent: bool
    tests: tuple[Test, ...]


class Junction(NamedTuple):
    needs_all: bool
    parts: frozenset["Claim"]


Claim: TypeAlias = Leaf | Junction


def claim_of(rule: Rule, outcome: bool, own: Own) -> Claim:
    if not _is_plain(rule):
        return Leaf((f"unproved {next(_UNPROVED)}", parse_path("$.args"), ()), outcome, False, ())
    if rule.kind == "not":
        return claim_of(rule.parts[0], not outcome, own)
    if not isinstance(rule.path, Path):
        parts = (claim_of(part, outcome, own) for part in rule.parts)
        return joined(parts, needs_all=(rule.kind == "allOf") is outcome)
    where, tests = (tuple(filled(test, own) for test in each) for each in (rule.where, rule.tests))
    return Leaf((rule.kind, rule.path, where), outcome, rule.if_absent is outcome, tests)


def _is_plain(rule: Rule) -> bool:
    """Whether the call alone gives its outcome, as far as this node goes."""
    if rule.about is not None or rule.path is None:
        return rule.about is None
    tests = rule.tests + rule.where
    paths = [rule.path, *(path for test in tests for path in test.paths)]
    is_new = any(t.nodes or t.conditions or t.ignore_case or t.zone for t in tests)
    return not is_new and all(path.root in ("args", "facts") for path in paths)


def joined(claims: Iterable[Claim], *, needs_all: bool) -> Claim:
    return Junction(needs_all, frozenset(claims))


def filled(test: Constraint, own: Own) -> Test:
    mine = [value for iri in test.own for value in own.get(iri, ())]
    kind = KINDS[test.name]
    any_type = (str, bool) if kind.takes == "scalars" else ()
    ill_typed = any(type(value) not in any_type and as_number(value) is None for value in mine)
    if ill_typed or not all(map(own.get, test.own)):
        return Test(test.name, None, ())
    if kind.takes == "text":
        operands = (Constant.of(kind.checked(str(value))) for _, value in test.constants)
        return Test(test.name, frozenset(operands), ())
    if len(test.sets) == 1 and not test.constants and not mine:
        return Test(test.name, test.sets[0].members, test.paths)  # Large, and so not copied.
    members = (values.members for values in test.sets)
    values = frozenset(test.constants).union(map(Constant.of, mine), *members)
    return Test(test.name, values, test.paths)


def leaves(claim: Claim) -> Iterator[Leaf]:
    if isinstance(claim, Leaf):
        yield claim
    else:
        for part in claim.parts:
            yield from leaves(part)


def implies(given: Claim, wanted: Claim) -> bool:
    """Whether `wanted` is sure to hold for every request for which `given` does."""
    steps = iter(range(1, _MAX_STEPS))

    def proves(one: Claim, other: Claim) -> bool:
        if one == other:
            return True
        if not next(steps, 0):
            return False
        if isinstance(one, Leaf) and isinstance(other, Leaf):
            return _leaf_implies(one, other)
        if isinstance(other, Junction) and other.needs_all:
            shared = one.parts if isinstance(one, Junction) and one.needs_all else frozenset()
            return all(proves(one, part) for part in other.parts - shared)
        if isinstance(one, Junction) and not one.needs_all:
            return all(proves(part, other) for part in one.parts)
        if isinstance(other, Junction) and any(proves(one, part) for part in other.parts):
            return True
        return isinstance(one, Junction) and any(proves(part, other) for part in one.parts)

    return proves(given, wanted)


def _leaf_implies(one: Leaf, other: Leaf) -> bool:
    if (one.subject, one.outcome) != (other.subject, other.outcome):
        return False
    if one.holds_if_absent and not other.holds_if_absent:
        return False
    # A value passes if it passes every test, and fails if it fails any.
    if one.outcome:
        return all(any(_test_implies(a, b, True) for a in one.tests) for b in other.tests)
    return all(any(_test_implies(a, b, False) for b in other.tests) for a in one.tests)


def _test_implies(one: Test, other: Test, outcome: bool) -> bool:
    """Whether each value for which `one` gives `outcome` has it from `other` too."""
    if one == other or one.values is None:
        return True
    if other.values is None or one.paths != other.paths:
        return False
    mine, theirs = Operands(one.values, one.paths), Operands(other.values, other.paths)
    if one.name == other.name:
        return KINDS[one.name].implies(mine, theirs, outcome)
    listed, wide = (one, other) if outcome else (other, one)
    return listed.name == "oneOf" and _all_pass(listed.values or frozenset(), wide)


def _all_pass(listed: frozenset[Constant], wide: Test) -> bool:
    """Whether these are plain texts that each pass a test, so that their list lies within it."""
    texts, kind = [value for _, value in listed], KINDS[wide.name]
    if kind.by_text_alone and all(type(text) is str and as_number(text) is None for text in texts):
        with suppress(ValueError):
            holds = kind.compile(Constraint(wide.name, (*(wide.values or ()),))).fixed
            return holds is not None and all(map(holds, texts))
    return False
