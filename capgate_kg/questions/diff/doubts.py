"""Where one link may do better than another. No doubts is a proof that it never does."""

from collections.abc import Iterable, Iterator
from typing import Literal, NamedTuple

from capgate_kg.conditions.proofs import implies
from capgate_kg.questions.diff.holders import Holder, Holding
from capgate_kg.questions.names import Named, common_name, loosely
from capgate_kg.rules import Restriction
from capgate_kg.rules.within import (
    has_room,
    pot_key,
    reads_amount_alike,
    takes_amounts,
    takes_arguments,
    takes_as_few,
)
from capgate_kg.syntax.patterns import caseless


class Doubt(NamedTuple):
    """Calls that match `pattern` may fare better under `held` than they did."""

    kind: Literal["grant", "restriction", "spending", "requester"]
    pattern: str
    held: Holding
    former: Holding | None = None  # The grant that is nearest to it on the other side.
    restriction: Restriction | None = None
    restricted: str = "*"  # The folded pattern that `restriction` may no longer stop.

    def touches(self, pattern: str) -> bool:
        """Whether it may concern a call that matches `pattern`."""
        pairs = ((self.pattern, pattern), (self.restricted, loosely(pattern)))
        return all(common_name(*pair) is not None for pair in pairs)


def verdict_doubts(new: Holder, old: Holder | None, same_holder: bool) -> list[Doubt]:
    """Where `new` may get a better verdict than `old`, from the same spending."""
    open_to = _open_to(new)
    if old is None:
        return [Doubt("grant", pattern, held) for held, pattern in open_to]
    doubts = []
    if old.principal.must_act_for and not new.principal.must_act_for:
        doubts += [Doubt("requester", pattern, held) for held, pattern in open_to]
    for held, pattern in open_to:
        namesake = old.by_iri.get(held.rule.iri)
        if same_holder and namesake is not None and namesake[2:] == held[2:]:
            continue
        formers = _formers(old, namesake, pattern)
        if _can_allow(new, held, pattern):
            proved = any(_allows_all_of(former, held, same_holder) for former in formers)
        else:
            proved = any(_applies_wherever(former, held) for former in formers)
        if not proved:
            doubts.append(Doubt("grant", pattern, held, namesake))
    if lifted := list(_lifted(new, old)):
        by_name = Named(open_to, lambda pair: [loosely(pair[1])])
        doubts += [
            Doubt("restriction", pattern, held, None, rule, restricted)
            for rule, restricted in lifted
            for held, pattern in by_name.overlapping(restricted)
            if not rule.is_guardrail or _can_allow(new, held, pattern)
        ]
    return doubts


def needs_fewer(doubt: Doubt) -> bool:
    """Whether fewer yeses now do. That is so although the verdict, escalate, stays."""
    now, was = doubt.held.rule.quorum, doubt.former and doubt.former.rule.quorum
    if doubt.kind != "grant" or not (now and was and doubt.held.usable):
        return False
    return now.approvals < was.approvals or now.independent < was.independent


def requester_doubts(new: Holder, patterns: Iterable[str]) -> Iterator[Doubt]:
    """Where rules on these names may do better by the calls for `new`, with another requester."""
    by_name = Named(_open_to(new), lambda pair: [loosely(pair[1])])
    for restricted in sorted(set(map(loosely, patterns))):
        for held, pattern in by_name.overlapping(restricted):
            yield Doubt("requester", pattern, held, None, None, restricted)


def _open_to(link: Holder) -> list[tuple[Holding, str]]:
    return [
        (held, pattern)
        for held in link.held.items
        for pattern in sorted(held.rule.covers)
        if not link.reach.restrictions.always_stop(pattern)
    ]


def _formers(old: Holder, namesake: Holding | None, pattern: str) -> Iterator[Holding]:
    """The old grants that cover a pattern. The likeliest comes first, and needs no index."""
    if namesake is not None and pattern in namesake.rule.covers:
        yield namesake
    yield from old.held.including(pattern)


def _can_allow(link: Holder, held: Holding, pattern: str) -> bool:
    return held.usable and not link.reach.restrictions.always_stop(pattern, by_guardrail=True)


def _lifted(new: Holder, old: Holder) -> Iterator[tuple[Restriction, str]]:
    """Each old restriction and pattern for which no new one is sure to fire in its place."""
    for rule in old.reach.restrictions.items:
        for pattern in sorted(map(caseless, rule.patterns)):
            if not any(
                (rule.is_guardrail or not heir.is_guardrail)
                and implies(new.silent[heir.iri], old.silent[rule.iri])
                for heir in new.reach.restrictions.by_folded.including(pattern)
            ):
                yield rule, pattern


def _applies_wherever(wide: Holding, narrow: Holding) -> bool:
    return _spans(wide, narrow) and implies(narrow.in_scope, wide.in_scope)


def _spans(wide: Holding, narrow: Holding) -> bool:
    return wide.start <= narrow.start and narrow.end <= wide.end


def _allows_all_of(wide: Holding, narrow: Holding, same_holder: bool) -> bool:
    """Whether `wide` applies wherever `narrow` does, and has no finding where that has none."""
    ours, theirs, limits = narrow.terms, wide.terms, dict(narrow.limits)
    return (
        wide.usable
        and takes_amounts(theirs, ours)
        and takes_arguments(theirs, ours)
        and takes_as_few(theirs, ours)
        and has_room(theirs, ours, same_holder)
        and all(key in limits and implies(limits[key], claim) for key, claim in wide.limits)
        and _applies_wherever(wide, narrow)
        and implies(narrow.unchecked, wide.unchecked)
    )


def spending_doubts(new: Holder, old: Holder, same_holder: bool) -> Iterator[Doubt]:
    """Where a call that `old` charged to a pot may now cost that pot less, leaving more for later.

    An approved call is charged too, so a grant counts even if it can only escalate.
    """
    for former in old.held.items:
        for old_pattern in sorted(former.rule.covers) if former.rule.budgets else ():
            for held in new.held.overlapping(old_pattern):
                if _charges_as_much(held, former, same_holder):
                    continue
                # Two grants that have not changed rank as they did, so the same one is nearest.
                rivals = held.rule.iri != former.rule.iri and same_holder
                if rivals and _is_unchanged(held, old) and _is_unchanged(former, new):
                    continue
                for pattern in sorted(held.rule.covers):
                    shared = common_name(pattern, old_pattern) is not None
                    narrower = pattern if "*" in old_pattern else old_pattern
                    if shared and not new.reach.restrictions.always_stop(narrower):
                        yield Doubt("spending", narrower, held, former)


def _charges_as_much(new: Holding, old: Holding, same_holder: bool) -> bool:
    pots = set(map(pot_key, new.terms.budgets))
    return all(
        pot_key(budget) in pots
        and (budget.shared or same_holder)
        and (not stated.limited or reads_amount_alike(new.terms, old.terms))
        for budget, stated in zip(old.terms.budgets, old.rule.budgets, strict=True)
    )


def _is_unchanged(held: Holding, other: Holder) -> bool:
    twin = other.by_iri.get(held.rule.iri)
    return twin is not None and _behaviour(twin) == _behaviour(held)


def _behaviour(held: Holding) -> tuple[object, ...]:
    rule = held.terms
    needs = (held.grant.level_suffices, not held.grant.missing)
    amounts = (rule.limit, rule.unit, rule.amount_from, rule.amount_scale, rule.unit_from)
    conditions = (rule.dates, held.in_scope, held.unchecked, rule.only_args, bool(rule.quorum))
    return rule.covers, needs, amounts, rule.budgets, held.limits, conditions
