"""Proofs that one claim implies another. One may be missed, and none is ever false."""

from collections.abc import Callable
from contextlib import suppress
from typing import TypeAlias

from capgate_kg.conditions.claims import Claim, Junction, Leaf, Recalled, Test
from capgate_kg.conditions.kinds import KINDS, Operands
from capgate_kg.conditions.tree import Constant, Constraint
from capgate_kg.syntax.numbers import as_number
from capgate_kg.syntax.paths import EACH
from capgate_kg.syntax.patterns import PatternSet

_MAX_STEPS = 100_000  # Of one proof. Past it, the claims count as unrelated.

_Proves: TypeAlias = Callable[[Claim, Claim], bool]


def implies(given: Claim, wanted: Claim) -> bool:
    """Whether `wanted` is sure to hold for every request for which `given` does."""
    steps = iter(range(1, _MAX_STEPS))

    def proves(one: Claim, other: Claim) -> bool:
        if one == other:
            return True
        if not next(steps, 0):
            return False
        if isinstance(one, Leaf) and isinstance(other, Leaf):
            return _leaf_implies(one, other, proves)
        if isinstance(other, Junction) and other.needs_all:
            shared = one.parts if isinstance(one, Junction) and one.needs_all else frozenset()
            return all(proves(one, part) for part in other.parts - shared)
        if isinstance(one, Junction) and not one.needs_all:
            return all(proves(part, other) for part in one.parts)
        if isinstance(other, Junction) and any(proves(one, part) for part in other.parts):
            return True
        return isinstance(one, Junction) and any(proves(part, other) for part in one.parts)

    return proves(given, wanted)


def _leaf_implies(one: Leaf, other: Leaf, proves: _Proves) -> bool:
    if one.only_in is not None or (one.holds_if_absent and not other.holds_if_absent):
        return False
    if (one.kind, one.where, one.focus) != (other.kind, other.where, other.focus):
        return False
    if one.outcome != other.outcome or not _carries_over(one, other.path):
        return False
    # A value passes if it passes every test, and fails if it fails any.
    if one.outcome:
        return all(any(_test_implies(a, b, True, proves) for a in one.tests) for b in other.tests)
    return all(any(_test_implies(a, b, False, proves) for b in other.tests) for a in one.tests)


def _carries_over(leaf: Leaf, path: object) -> bool:
    """Whether a claim still holds if its selector reads at another path."""
    ours = leaf.path
    if not (isinstance(ours, Recalled) and isinstance(path, Recalled)) or ours == path:
        return ours == path
    # One place in the list, such as the last, may hold another call once any call drops out.
    if (ours.steps, ours.when) != (path.steps, path.when) or ours.steps[0] is not EACH:
        return False
    if leaf.kind in ("some", "every"):
        needs_one = (leaf.kind == "some") is leaf.outcome
        return _selects_within(ours, path) if needs_one else _selects_within(path, ours)
    # Fewer calls give a total that is no higher. More may give one that is unknown.
    is_ceiling = {test.name for test in leaf.tests} == {"atMost" if leaf.outcome else "atLeast"}
    return is_ceiling and _selects_within(path, ours)


def _selects_within(few: Recalled, many: Recalled) -> bool:
    is_recent = many.window is None or (few.window is not None and few.window <= many.window)
    return is_recent and all(map(PatternSet(many.patterns).matches, few.patterns))


def _test_implies(one: Test, other: Test, outcome: bool, proves: _Proves) -> bool:
    """Whether each value for which `one` gives `outcome` has it from `other` too."""
    if one == other or one.values is None:
        return True
    if other.values is None or (one.paths, one.manner) != (other.paths, other.manner):
        return False
    if one.name != other.name:
        listed, wide = (one, other) if outcome else (other, one)
        is_list = listed.name == "oneOf" and not any(one.manner)
        return is_list and _all_pass(listed.values or frozenset(), wide)
    if one.nested and other.nested:
        return proves(one.nested[outcome], other.nested[outcome])
    if one.nodes or other.nodes:
        return one.nodes <= other.nodes if outcome else other.nodes <= one.nodes
    mine, theirs = Operands(one.values, one.paths), Operands(other.values, other.paths)
    return KINDS[one.name].implies(mine, theirs, outcome)


def _all_pass(listed: frozenset[Constant], wide: Test) -> bool:
    """Whether these are plain texts that each pass a test, so that their list lies within it."""
    texts, kind = [value for _, value in listed], KINDS[wide.name]
    if kind.by_text_alone and all(type(text) is str and as_number(text) is None for text in texts):
        with suppress(ValueError):
            holds = kind.compile(Constraint(wide.name, (*(wide.values or ()),))).fixed
            return holds is not None and all(map(holds, texts))
    return False
