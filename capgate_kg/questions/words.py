"""Rules in plain words that are safe to print."""

from collections.abc import Collection

from capgate_kg.conditions.condition import Condition
from capgate_kg.conditions.wording import describe_operands
from capgate_kg.decision.phrases import (
    describe_budget,
    describe_dates,
    describe_limit,
    describe_quorum,
)
from capgate_kg.questions.prose import Prose
from capgate_kg.rules import Budget, Capability, Grant, Lendable, Restriction
from capgate_kg.syntax.iris import local_name
from capgate_kg.syntax.numbers import spell
from capgate_kg.syntax.times import describe_duration
from capgate_kg.text import shorten

MAX_LISTED = 8
_MAX_LINE = 1200


def some_of(names: Collection[str], most: int = MAX_LISTED) -> str:
    """The first few names in order, and how many more there are."""
    shown = ", ".join(map(shorten, sorted(names)[:most]))
    return shown if len(names) <= most else f"{shown} and {len(names) - most:,} more"


def bounded(line: str) -> str:
    """One line for a model, which says so if it is cut."""
    return line if len(line) <= _MAX_LINE else f"{line[:_MAX_LINE]}… (cut short: more applies)"


def needs_of(grant: Grant) -> list[str]:
    """What the holder lacks."""
    needs = [] if grant.level_suffices else [f"level {shorten(grant.capability.level.name)}"]
    return needs + [f"resource {shorten(resource.name)}" for resource in grant.missing]


def terms_of(capability: Capability, prose: Prose | None = None) -> list[str]:
    """Each bound that a capability sets on a call. Without `prose`, paths keep their notation."""
    terms = []
    if limit := describe_limit(capability):
        terms.append(f"up to {_limit(limit, capability, prose)} a call")
    if capability.amount_from is not None:
        scale = capability.amount_scale
        times = "" if scale is None else f", and multiplied by {spell(scale)}"
        terms.append(f"the amount is read from {shorten(capability.amount_from.text, 200)}{times}")
    if capability.unit_from is not None:
        unit = f", and must be {shorten(capability.unit)}" if capability.unit else ""
        terms.append(f"the unit is read from {shorten(capability.unit_from.text, 200)}{unit}")
    if capability.dates is not None:
        terms.append(f"valid {describe_dates(capability.dates)}")
    terms += [f"applies only if {_words(condition, prose)}" for condition in capability.when]
    terms += [f"escalates unless {_words(condition, prose)}" for condition in capability.checks]
    if capability.only_args is not None:
        terms.append(f"no arguments but {some_of(capability.only_args, 40)}")
    if capability.quorum is not None:
        terms.append(f"needs {describe_quorum(capability.quorum)}")
    terms += [
        f"budget {shorten(each.name)}: {budget_terms(each, prose)}" for each in capability.budgets
    ]
    return terms


def budget_terms(budget: Budget, prose: Prose | None) -> str:
    return _limit(describe_budget(budget), budget, prose)


def with_terms(name: str, capability: Capability) -> str:
    terms = terms_of(capability)
    return f"{shorten(name)} ({'; '.join(terms)})" if terms else shorten(name)


def loan_terms(role: Lendable) -> str:
    lenders = some_of(set(map(local_name, role.lenders)))
    ways = [f"by holders of {lenders}"] if role.lenders else []
    ways += [f"at sign-in to group {some_of(role.groups)}"] if role.groups else []
    return f"can be lent {' or '.join(ways)} for at most {describe_duration(role.longest)}"


def title_of(rule: Restriction) -> str:
    return f"{'guardrail' if rule.is_guardrail else 'prohibition'} {shorten(rule.name)}"


def trigger_of(rule: Restriction, prose: Prose | None = None) -> str:
    """When a prohibition or guardrail fires."""
    conditions = " and ".join(_words(condition, prose) for condition in rule.when)
    return f"if {conditions}, or if that cannot be told" if conditions else "always"


def _words(condition: Condition, prose: Prose | None) -> str:
    return condition.describe() if prose is None else prose.condition(condition.tree)


def _limit(words: str, rule: Capability | Budget, prose: Prose | None) -> str:
    """Words that start with a rule's limit, with any operand there put into prose."""
    if prose is None or rule.limit_from is None:
        return words
    return prose.limit(rule.limit_from) + words.removeprefix(describe_operands(rule.limit_from)[0])
