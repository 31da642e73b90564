"""One principal's grants and restrictions, as values that two policies can compare."""

from functools import lru_cache
from math import inf
from typing import Any, NamedTuple, TypeAlias

from capgate_kg.conditions import Constraint, Rule
from capgate_kg.conditions.claims import Claim, Claimant, joined
from capgate_kg.conditions.condition import Condition
from capgate_kg.questions.diff.drift import Shift
from capgate_kg.questions.names import Named
from capgate_kg.questions.reach import Reach, is_usable
from capgate_kg.rules import Capability, Dates, Grant, Restriction
from capgate_kg.syntax.paths import parse_path

Memo: TypeAlias = dict[object, Any]
"""Shared by the holders whose claims differ only by their own values."""

_ALWAYS = joined((), needs_all=True)
_AMOUNT = parse_path("$.args")  # Any one path serves to stand for the amount.


class Holding(NamedTuple):
    """A grant, with its holder's dates and own values filled in."""

    grant: Grant
    rule: Capability
    usable: bool
    start: float
    end: float
    terms: Capability  # With paths by value, and with neither conditions nor operands.
    in_scope: Claim
    unchecked: Claim  # In scope, and with every check true.
    limits: tuple[tuple[str, Claim], ...]  # Within each operand: by a budget's IRI, or else "".


class Holder:
    """One principal, as if it acted for nobody. A grant that is never in date is left out."""

    def __init__(
        self, reach: Reach, claimant: Claimant, memo: Memo, shifts: frozenset[Shift] = frozenset()
    ) -> None:
        self.reach, self.principal, self.shifts = reach, reach.principal, shifts
        self._claimant, self._memo = claimant, memo
        held = (each for each in map(self._held, reach.grants.items) if each.start < each.end)
        self.held = Named(held, lambda each: each.rule.covers)
        self.by_iri = {each.rule.iri: each for each in self.held.items}
        self.silent = {rule.iri: self._silent(rule) for rule in reach.restrictions.items}
        """For each prohibition and guardrail, the claim that it does not fire."""

    def claim(self, condition: Condition, outcome: bool) -> Claim:
        key = (condition, outcome, self._values_of(condition.reads.own))
        if key not in self._memo:
            self._memo[key] = self._claimant.claim(condition.tree, outcome)
        claim: Claim = self._memo[key]
        return claim

    def _values_of(self, properties: frozenset[str]) -> str:
        return repr([self.principal.own.get(iri) for iri in properties]) if properties else ""

    def _held(self, grant: Grant) -> Holding:
        rule, memo = grant.capability, self._memo
        if rule.iri not in memo:
            memo[rule.iri] = rule.reads.own
        key = (rule.iri, self._values_of(memo[rule.iri]))
        if key not in memo:
            claims = self._all_true(rule.when), self._all_true(rule.when + rule.checks)
            memo[key] = (self._terms(rule), *claims, self._limits(rule))
        span = _span(self.principal.dates, rule.dates)
        return Holding(grant, rule, is_usable(grant), *span, *memo[key])

    def _terms(self, rule: Capability) -> Capability:
        by_value = self._claimant._replace(own={}).by_value  # The fold reads these for nobody.
        return rule._replace(
            when=(),
            checks=(),
            limit_from=None,
            amount_from=by_value(rule.amount_from),
            unit_from=by_value(rule.unit_from),
            budgets=tuple(b._replace(limit_from=None, per=by_value(b.per)) for b in rule.budgets),
        )

    def _limits(self, rule: Capability) -> tuple[tuple[str, Claim], ...]:
        operands = [("", rule.limit_from), *((each.iri, each.limit_from) for each in rule.budgets)]
        claim = self._claimant.claim
        return tuple((key, claim(limit_as_rule(each), True)) for key, each in operands if each)

    def _all_true(self, conditions: tuple[Condition, ...]) -> Claim:
        if not conditions:
            return _ALWAYS
        return joined((self.claim(condition, True) for condition in conditions), needs_all=True)

    def _silent(self, rule: Restriction) -> Claim:
        return joined((self.claim(condition, False) for condition in rule.when), needs_all=False)


def limit_as_rule(operand: Constraint) -> Rule:
    return Rule("value", path=_AMOUNT, tests=(operand,))


@lru_cache(1024)
def _span(*periods: Dates | None) -> tuple[float, float]:
    starts = (each.start for each in periods if each and each.start is not None)
    ends = (each.end for each in periods if each and each.end is not None)
    return max(starts, default=-inf), min(ends, default=inf)
