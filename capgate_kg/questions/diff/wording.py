"""What changed, in words. The same words serve a widening and a narrowing."""

from collections.abc import Iterator, Sequence
from typing import Any

from capgate_kg.conditions.claims import Claimant, tests_in
from capgate_kg.conditions.condition import Condition
from capgate_kg.conditions.wording import show
from capgate_kg.decision.phrases import describe_budget, describe_dates, describe_limit
from capgate_kg.questions.definitions import describe_entity, entities_in, recalls_in
from capgate_kg.questions.diff.chains import Comparison, Suspicion
from capgate_kg.questions.diff.holders import Holder, Holding
from capgate_kg.questions.words import needs_of, some_of, title_of, trigger_of, with_terms
from capgate_kg.rules import ALONE, Capability, Restriction
from capgate_kg.syntax.numbers import spell
from capgate_kg.syntax.times import describe_duration
from capgate_kg.text import shorten


def describe(suspicion: Suspicion, comparison: Comparison, widening: bool) -> str:
    """For a narrowing, the suspicion's `new` side is the older policy."""
    if suspicion.place == "undelegated":
        return f"is {'no longer' if widening else 'now'} bound by a principal that it acts for"
    if suspicion.place == "requester":
        return "the human whom its calls are for has changed, and rules read who that is"
    doubt = suspicion.doubt
    if doubt.kind == "requester":
        text = f"{'no longer has' if widening else 'now has'} to act for a human"
    elif doubt.kind == "spending":
        text = _spending(suspicion)
    else:
        rule = doubt.restriction or doubt.held.rule
        told = _restriction if doubt.restriction else _grant
        text = told(suspicion, widening, _in_the_graph(suspicion.new, rule, comparison, widening))
    return f"through the principal it acts for: {text}" if suspicion.place == "delegated" else text


def _in_the_graph(
    link: Holder, rule: Capability | Restriction, comparison: Comparison, widening: bool
) -> list[str]:
    """The changed triples that bear on a rule."""
    shifts = link.shifts.intersection(comparison.new.shifts_of(rule.iri))
    sides = [{f.text for s in shifts for f in s.gained}, {f.text for s in shifts for f in s.lost}]
    changed = zip(("added", "removed"), sides if widening else reversed(sides), strict=True)
    if texts := [f"{verb}: {some_of(facts)}" for verb, facts in changed if facts]:
        return [f"in the graph, {'; '.join(texts)}"]
    return ["it reads data that cannot be compared"] if shifts else []


def _changes(title: str, changes: list[str]) -> str:
    return f"{title}: {'; '.join(changes) or 'a node that it reads is not the same one'}"


def _grant(suspicion: Suspicion, widening: bool, triples: list[str]) -> str:
    doubt, link, other, _ = suspicion
    held, name = doubt.held, shorten(doubt.held.rule.name)
    if other is None or doubt.former is None:
        what = with_terms(held.rule.name, held.rule) if held.usable else f"{name} (it escalates)"
        text = f"{'gains' if widening else 'loses'} {what}"
        return text if other else f"is {'new' if widening else 'gone'}, and {text}"
    sides = [(other, doubt.former), (link, held)]
    (was, before), (now, after) = sides if widening else reversed(sides)
    return _changes(name, [*_differences(was, before, now, after), *triples])


def _differences(was: Holder, before: Holding, now: Holder, after: Holding) -> Iterator[str]:
    old, new = _facets(was, before), _facets(now, after)
    for label, (value, text) in old.items():
        if value != new[label][0]:
            yield f"{label} was {text or 'none'}, is now {new[label][1] or 'none'}"
    yield from _items("name", before.rule.covers, after.rule.covers)
    yield from _conditions("cg:when", was, before.rule.when, now, after.rule.when)
    yield from _conditions("check", was, before.rule.checks, now, after.rule.checks)
    yield from _definitions(was, before.rule, now, after.rule)


def _definitions(
    was: Holder, before: Capability | Restriction, now: Holder, after: Capability | Restriction
) -> Iterator[str]:
    """Changes to the recalls and entities that a rule reads in both policies."""
    old, new = recalls_in(before.reads), recalls_in(after.reads)
    for name in sorted(old.keys() & new.keys()):
        former, latter = old[name], new[name]
        windows = [describe_duration(r.window) if r.window else "none" for r in (former, latter)]
        changes = ["the window was {}, is now {}".format(*windows)] * (windows[0] != windows[1])
        changes += _items("name", former.patterns, latter.patterns)
        changes += _conditions("cg:when", was, former.when, now, latter.when)
        yield from (f"in recall {shorten(name)}, {change}" for change in changes)
    earlier, later = (
        {e.name: describe_entity(e) for e in entities_in(r.reads)} for r in (before, after)
    )
    for name in sorted(earlier.keys() & later.keys()):
        if earlier[name] != later[name]:
            yield f"{shorten(name)} was {earlier[name]}, is now {later[name]}"


def _facets(link: Holder, held: Holding) -> dict[str, tuple[Any, str | None]]:
    """Each value that is compared, with its words."""
    rule, dates = held.rule, link.principal.dates
    limit, own = describe_limit(rule), link.principal.own
    if mine := [value for each in rule.operands for iri in each.own for value in own.get(iri, ())]:
        limit = f"{limit or 'none'} (its own is {some_of(set(map(show, mine)))})"
    paths = {"cg:amountFrom": rule.amount_from, "cg:unitFrom": rule.unit_from}
    scale, (_, approvals, independent) = rule.amount_scale, rule.quorum or ALONE
    budgets = [f"{shorten(each.name)} ({describe_budget(each)})" for each in rule.budgets]
    return {
        "what it lacks": (held.usable, " and ".join(needs_of(held.grant)) or "nothing"),
        "the limit": (rule.limit or limit, limit),
        "the unit": (rule.unit, rule.unit and shorten(rule.unit)),
        **{key: (at and at.text, at and shorten(at.text)) for key, at in paths.items()},
        "cg:amountScale": (scale, None if scale is None else spell(scale)),
        "cg:approvals": (approvals, None if approvals == 1 else str(approvals)),
        "cg:independent": (independent, str(independent).lower()),
        "cg:onlyArgs": (rule.only_args, some_of(rule.only_args or ())),
        "the budget": (([each.iri for each in rule.budgets], budgets), " and ".join(budgets)),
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
    old = {_as_written(was, condition): condition for condition in before}
    new = {_as_written(now, condition): condition for condition in after}
    gone = [condition for key, condition in old.items() if key not in new]
    come = [condition for key, condition in new.items() if key not in old]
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


def _as_written(link: Holder, condition: Condition) -> object:
    """Leaves out recalls and entities, whose changes are told apart."""
    claim = Claimant(link.principal.own).claim(condition.tree, True)
    if not (condition.reads.graph or condition.reads.history):
        return claim
    return condition.describe(), frozenset((test.name, test.values) for test in tests_in(claim))


def _operands(link: Holder, condition: Condition) -> frozenset[str]:
    tests = tests_in(link.claim(condition, True))
    return frozenset(show(value) for test in tests for _, value in test.values or ())


def _restriction(suspicion: Suspicion, widening: bool, triples: list[str]) -> str:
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
    return _changes(title_of(before), [*changes, *_definitions(was, before, now, after), *triples])


def _spending(suspicion: Suspicion) -> str:
    held, former = suspicion.doubt.held, suspicion.doubt.former
    assert former is not None
    budgets = some_of([budget.name for budget in former.rule.budgets])
    return (
        f"a call that drew on budget {budgets} may now go through {shorten(held.rule.name)} "
        "without drawing as much from the same pot"
    )
