"""Rules in plain words that are safe to print."""

from collections.abc import Collection

from capgate_kg.decision.findings import describe_budget, describe_dates, describe_limit
from capgate_kg.rules import Capability, Grant, Restriction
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


def terms_of(capability: Capability) -> list[str]:
    """Each bound that a capability sets on a call."""
    terms = []
    if limit := describe_limit(capability):
        terms.append(f"up to {limit} a call")
    if capability.amount_from is not None:
        terms.append(f"the amount is read from {shorten(capability.amount_from.text, 200)}")
    if capability.dates is not None:
        terms.append(f"valid {describe_dates(capability.dates)}")
    terms += [f"applies only if {condition.describe()}" for condition in capability.when]
    terms += [f"escalates unless {condition.describe()}" for condition in capability.checks]
    if capability.only_args is not None:
        terms.append(f"no arguments but {some_of(capability.only_args, 40)}")
    terms += [
        f"budget {shorten(each.name)}: {describe_budget(each)}" for each in capability.budgets
    ]
    return terms


def with_terms(name: str, capability: Capability) -> str:
    terms = terms_of(capability)
    return f"{shorten(name)} ({'; '.join(terms)})" if terms else shorten(name)


def title_of(rule: Restriction) -> str:
    return f"{'guardrail' if rule.is_guardrail else 'prohibition'} {shorten(rule.name)}"


def trigger_of(rule: Restriction) -> str:
    """When a prohibition or guardrail fires."""
    conditions = " and ".join(condition.describe() for condition in rule.when)
    return f"if {conditions}, or if that cannot be told" if conditions else "always"
