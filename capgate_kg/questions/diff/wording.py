"""What changed, in words. The same words serve a widening and a narrowing."""

from collections.abc import Iterator, Sequence
from typing import Any

from capgate_kg.conditions import Condition
from capgate_kg.conditions.claims import leaves
from capgate_kg.conditions.wording import show
from capgate_kg.decision.findings import describe_budget, describe_dates, quantity
from capgate_kg.questions.diff.chains import Suspicion
from capgate_kg.questions.diff.sides import Holder, Holding
from capgate_kg.questions.words import needs_of, some_of, title_of, trigger_of, with_terms
from capgate_kg.text import shorten


def describe(suspicion: Suspicion, widening: bool) -> str:
    """For a narrowing, the suspicion's `new` side is the older policy."""
    if suspicion.place == "undelegated":
        return f"is {'no longer' if widening else 'now'} bound by a principal that it acts for"
    doubt = suspicion.doubt
    if doubt.kind == "restriction":
        text = _restriction(suspicion, widening)
    elif doubt.kind == "spending":
        text = _spending(suspicion)
    else:
        text = _grant(suspicion, widening)
    return f"through the principal it acts for: {text}" if suspicion.place == "delegated" else text


def _grant(suspicion: Suspicion, widening: bool) -> str:
    doubt, link, other, _ = suspicion
    held, name = doubt.held, shorten(doubt.held.rule.name)
    if other is None or doubt.former is None:
        what = with_terms(held.rule.name, held.rule) if held.usable else f"{name} (it escalates)"
        text = f"{'gains' if widening else 'loses'} {what}"
        return text if other else f"is {'new' if widening else 'gone'}, and {text}"
    sides = [(other, doubt.former), (link, held)]
    (was, before), (now, after) = sides if widening else reversed(sides)
    return f"{name}: {'; '.join(_differences(was, before, now, after))}"


def _differences(was: Holder, before: Holding, now: Holder, after: Holding) -> Iterator[str]:
    old, new = _facets(was, before), _facets(now, after)
    for label, (value, text) in old.items():
        if value != new[label][0]:
            yield f"{label} was {text or 'none'}, is now {new[label][1] or 'none'}"
    yield from _items("name", before.rule.covers, after.rule.covers)
    yield from _conditions("cg:when", was, before.rule.when, now, after.rule.when)
    yield from _conditions("check", was, before.rule.checks, now, after.rule.checks)


def _facets(link: Holder, held: Holding) -> dict[str, tuple[Any, str | None]]:
    """Each value that is compared, with its words."""
    rule, dates = held.rule, link.principal.dates
    limit = None if rule.limit is None else quantity(rule.limit, rule.unit)
    budgets = (f"{shorten(each.name)} ({describe_budget(each)})" for each in rule.budgets)
    return {
        "what it lacks": (held.usable, " and ".join(needs_of(held.grant)) or "nothing"),
        "the limit": (rule.limit, limit),
        "the unit": (rule.unit, rule.unit and shorten(rule.unit)),
        "cg:amountFrom": (rule.amount_from, rule.amount_from and shorten(rule.amount_from.text)),
        "cg:onlyArgs": (rule.only_args, some_of(rule.only_args or ())),
        "the budget": (rule.budgets, " and ".join(budgets)),
        "its period": (rule.dates, describe_dates(rule.dates) if rule.dates else "always"),
        "the principal's period": (dates, describe_dates(dates) if dates else "always"),
    }


def _items(noun: str, before: frozenset[str], after: frozenset[str]) -> Iterator[str]:
    for verb, items in (("added", after - before), ("removed", before - after)):
        if items:
            yield f"{noun}{'s' * (len(items) > 1)} {verb}: {some_of(items)}"


def _conditions(
    noun: str, was: Holder, before: Sequence[Condition], now: Holder, after: Sequence[Condition]
) -> Iterator[str]:
    old = {was.claim(condition, True): condition for condition in before}
    new = {now.claim(condition, True): condition for condition in after}
    gone = [condition for claim, condition in old.items() if claim not in new]
    come = [condition for claim, condition in new.items() if claim not in old]
    if len(gone) == len(come) == 1:
        (former,), (latter,) = gone, come
        values = "; ".join(_items("value", _operands(was, former), _operands(now, latter)))
        if former.rule_key == latter.rule_key:  # A set, or one of the principal's own values.
            yield f"in the {noun} that {latter.describe()}, {values or 'values changed'}"
        else:
            yield f"the {noun} was that {former.describe()}, is now that {latter.describe()}"
        return
    yield from (f"{noun} removed: {condition.describe()}" for condition in gone)
    yield from (f"{noun} added: {condition.describe()}" for condition in come)


def _operands(link: Holder, condition: Condition) -> frozenset[str]:
    found = leaves(link.claim(condition, True))
    tests = (test for leaf in found for test in (*leaf.tests, *leaf.subject[2]))
    return frozenset(show(value) for test in tests for _, value in test.values or ())


def _restriction(suspicion: Suspicion, widening: bool) -> str:
    doubt, link, other, _ = suspicion
    rule = doubt.restriction
    assert rule is not None and other is not None
    twin = next((each for each in link.reach.restrictions.items if each.iri == rule.iri), None)
    if twin is None:
        verb = "no longer applies" if widening else "now applies"
        return f"{title_of(rule)} {verb}" + (f" ({trigger_of(rule)})" if rule.when else "")
    sides = [(other, rule), (link, twin)]
    (was, before), (now, after) = sides if widening else reversed(sides)
    changes = [] if rule.is_guardrail == twin.is_guardrail else [f"is now {title_of(after)}"]
    changes += _items("name", before.patterns, after.patterns)
    changes += _conditions("cg:when", was, before.when, now, after.when)
    return f"{title_of(before)}: {'; '.join(changes)}"


def _spending(suspicion: Suspicion) -> str:
    held, former = suspicion.doubt.held, suspicion.doubt.former
    assert former is not None
    budgets = some_of([budget.name for budget in former.rule.budgets])
    return (
        f"a call that drew on budget {budgets} may now go through {shorten(held.rule.name)} "
        "without drawing as much from the same pot"
    )
