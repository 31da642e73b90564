"""Limits, dates, budgets and quorums in words."""

from capgate_kg.rules import Budget, Capability, Dates, Quorum
from capgate_kg.syntax.numbers import Number, spell
from capgate_kg.syntax.times import describe_duration, format_instant
from capgate_kg.text import printable, shorten


def describe_limit(rule: Capability | Budget) -> str | None:
    """Such as "500 USD", or where the limit is read from."""
    if rule.limit_from is not None:
        from capgate_kg.conditions.wording import describe_operands

        place = describe_operands(rule.limit_from)[0]
        return f"{place} (in {shorten(rule.unit)})" if rule.unit else place
    return None if rule.limit is None else quantity(rule.limit, rule.unit)


def quantity(number: Number, unit: str | None) -> str:
    return f"{spell(number)} {shorten(unit)}" if unit else spell(number)


def describe_dates(dates: Dates) -> str:
    ends = (("from", dates.start), ("until", dates.end))
    return " ".join(f"{word} {format_instant(at)}" for word, at in ends if at is not None)


def describe_budget(budget: Budget) -> str:
    """Such as "1000 USD or 20 calls in 1 day, shared"."""
    bounds = list(filter(None, [describe_limit(budget)]))
    if budget.max_calls is not None:
        bounds.append(f"{budget.max_calls} call{'' if budget.max_calls == 1 else 's'}")
    window = f"in {describe_duration(budget.window)}" if budget.window else "in all"
    per = f" per {printable(budget.per.text)}" if budget.per else ""
    return f"{' or '.join(bounds)} {window}{per}{', shared' if budget.shared else ''}"


def describe_quorum(quorum: Quorum) -> str:
    """Such as "the approval of 2 humans"."""
    humans = "a human" if quorum.approvals == 1 else f"{quorum.approvals} humans"
    return f"the approval of {humans}{' with no part in the call' * quorum.independent}"
