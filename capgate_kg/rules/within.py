"""Whether one grant lies within another, a part at a time. Each answer is a proof, or else no.

Loading, lint, `what-can` and `diff` all ask here. `conditions.proofs` does the same for conditions.
"""

from collections.abc import Set
from typing import NamedTuple

from capgate_kg.conditions.reads import Reads, of_test
from capgate_kg.conditions.tree import CALLER
from capgate_kg.rules import Budget, Capability
from capgate_kg.syntax.numbers import Number


class Needs(NamedTuple):
    """What a holder must have in order to use a capability."""

    rank: Number | None  # None if it is not known.
    resources: Set[object]


def needs_no_more(wide: Needs, narrow: Needs) -> bool:
    known = wide.rank is not None and narrow.rank is not None
    return known and _at_most(wide.rank, narrow.rank) and wide.resources <= narrow.resources


def takes_amounts(wide: Capability, narrow: Capability) -> bool:
    """Whether `wide` finds no fault with an amount or unit that `narrow` takes."""
    if not reads_amount_alike(wide, narrow) and (wide.amount_from or wide.limited):
        return False
    if (operand := wide.limit_from) is not None and (
        operand != narrow.limit_from or is_personal(of_test(operand))
    ):
        return False
    if wide.unit_from and (wide.unit_from, wide.unit) != (narrow.unit_from, narrow.unit):
        return False
    if not _at_most(narrow.limit, wide.limit) or (wide.limited and not narrow.limited):
        return False
    ours, theirs = _units(narrow), _units(wide)
    return theirs is None or (ours is not None and ours <= theirs)


def is_personal(reads: Reads) -> bool:
    """Whether one rule may give each of its holders another answer."""
    return bool(reads.own) or reads.has(CALLER)


def reads_amount_alike(one: Capability, other: Capability) -> bool:
    return (one.amount_from, one.amount_scale) == (other.amount_from, other.amount_scale)


def takes_arguments(wide: Capability, narrow: Capability) -> bool:
    return wide.only_args is None or (narrow.only_args or {None}) <= wide.only_args


def takes_as_few(wide: Capability, narrow: Capability) -> bool:
    """Whether the humans who suffice for `narrow` suffice for `wide`, if they hold both."""
    ours, theirs = narrow.quorum, wide.quorum
    return theirs is None or (
        ours is not None
        and theirs.approvals <= ours.approvals
        and theirs.independent <= ours.independent
        and (theirs.approvals == 1 or wide.iri == narrow.iri)  # Yeses count within one capability.
    )


def has_room(wide: Capability, narrow: Capability, same_holder: bool) -> bool:
    """Whether the budgets of `wide` have room whenever those of `narrow` have."""
    return all(
        (budget.shared or same_holder) and any(_as_tight(each, budget) for each in narrow.budgets)
        for budget in wide.budgets
    )


def pot_key(budget: Budget) -> tuple[object, ...]:
    """Budgets that agree in this count the same spending."""
    return budget.iri, budget.shared, budget.per


def bounds_of(rule: Capability) -> list[str]:
    return _named(
        limit=_limit(rule) != (None, None),
        check=bool(_checks(rule)),
        budget=bool(rule.budgets),
        approvals=bool(rule.quorum),
    )


def voided_bounds(narrow: Capability, wide: Capability) -> list[str]:
    """The bounds of `narrow` that `wide` loosens, if it sets no bound of its own in exchange."""
    ours, theirs = _checks(narrow), _checks(wide)
    if not (theirs <= ours and has_room(wide, narrow, same_holder=True)) or wide.quorum:
        return []
    if _limit(wide) != (None, None) and not (
        wide.unit == narrow.unit and takes_amounts(wide, narrow)
    ):
        return []
    fewer_budgets = len(wide.budgets) < len(narrow.budgets)
    return _named(
        limit=_limit(wide) != _limit(narrow),
        check=theirs < ours,
        budget=fewer_budgets,
        approvals=bool(narrow.quorum),
    )


def _limit(rule: Capability) -> tuple[object, object]:
    return rule.limit, rule.limit_from


def _named(**present: bool) -> list[str]:
    return [word for word, is_there in present.items() if is_there]


def _checks(rule: Capability) -> set[object]:
    return {*(check.rule_key for check in rule.checks), *filter(None, [rule.only_args])}


def _units(rule: Capability) -> set[str] | None:
    """The units that a request may name. None for any."""
    if rule.unit is None:
        return set() if rule.limited else None
    return {rule.unit.casefold()}


def _as_tight(new: Budget, old: Budget) -> bool:
    return (
        pot_key(new) == pot_key(old)
        and _at_most(new.limit, old.limit)
        and old.limit_from in (None, new.limit_from)
        and _at_most(new.max_calls, old.max_calls)
        and _at_most(old.window, new.window)
    )


def _at_most(one: Number | None, other: Number | None) -> bool:
    """None is without bound."""
    return other is None or (one is not None and one <= other)
