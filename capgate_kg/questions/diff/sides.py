"""One policy, in the form in which it is compared with another."""

from functools import lru_cache
from math import inf
from typing import NamedTuple

from capgate_kg.conditions import Condition
from capgate_kg.conditions.claims import Claim, claim_of, joined
from capgate_kg.graph.authority import Authority
from capgate_kg.questions.asking import Decide
from capgate_kg.questions.names import Named, Restrictions
from capgate_kg.questions.profiles import Profiles
from capgate_kg.questions.reach import Reach, is_usable
from capgate_kg.rules import Capability, Dates, Grant, Restriction

_LINKS_KEPT = 256
_ALWAYS = joined((), needs_all=True)


class Side(NamedTuple):
    authority: Authority
    decide: Decide
    digest: str


class Holding(NamedTuple):
    """A grant, with its holder's dates and own values filled in."""

    grant: Grant
    rule: Capability
    usable: bool
    start: float
    end: float
    in_scope: Claim
    unchecked: Claim  # In scope, and with every check true.


class Holder:
    """One principal, as if it acted for nobody. A grant that is never in date is left out."""

    def __init__(self, reach: Reach, claims: dict[object, Claim]) -> None:
        self.reach, self.principal, self._claims = reach, reach.principal, claims
        held = (each for each in map(self._held, reach.grants.items) if each.start < each.end)
        self.held = Named(held, lambda each: each.rule.covers)
        self.by_iri = {each.rule.iri: each for each in self.held.items}
        self.silent = {rule.iri: self._silent(rule) for rule in reach.restrictions.items}
        """For each prohibition and guardrail, the claim that it does not fire."""

    def claim(self, condition: Condition, outcome: bool) -> Claim:
        own = self.principal.own
        key = (condition, outcome, repr([own.get(iri) for iri in condition.reads.own]))
        if key not in self._claims:
            self._claims[key] = claim_of(condition.tree, outcome, own)
        return self._claims[key]

    def _held(self, grant: Grant) -> Holding:
        rule = grant.capability
        span = _span(self.principal.dates, rule.dates)
        claims = self._all_true(rule.when), self._all_true(rule.when + rule.checks)
        return Holding(grant, rule, is_usable(grant), *span, *claims)

    def _all_true(self, conditions: tuple[Condition, ...]) -> Claim:
        if not conditions:
            return _ALWAYS
        return joined((self.claim(condition, True) for condition in conditions), needs_all=True)

    def _silent(self, rule: Restriction) -> Claim:
        return joined((self.claim(condition, False) for condition in rule.when), needs_all=False)


@lru_cache(1024)
def _span(*periods: Dates | None) -> tuple[float, float]:
    starts = (each.start for each in periods if each and each.start is not None)
    ends = (each.end for each in periods if each and each.end is not None)
    return max(starts, default=-inf), min(ends, default=inf)


class Version:
    """A policy's principals, each read only if it has to be compared."""

    def __init__(self, side: Side, numbers: dict[object, int]) -> None:
        self.side = side
        self.profiles = Profiles(side.authority.store, numbers)
        self._claims: dict[object, Claim] = {}
        self._examples = {number: name for name, number in self.profiles.number.items()}
        self._links = lru_cache(_LINKS_KEPT)(self._read_link)
        self._indexed = lru_cache(_LINKS_KEPT)(Restrictions)

    def link(self, name: str) -> Holder:
        """The link of some principal with the same authority as `name`."""
        return self._links(self.profiles.number[name])

    def _read_link(self, number: int) -> Holder:
        principal = self.side.authority.principal(self._examples[number])
        assert principal is not None
        return Holder(Reach(self.side.authority, principal, self._indexed), self._claims)
