"""A decision as a checklist: what passed as well as what failed, with the values compared.

Whether a check passed is read from the fold's faults, and never worked out again.
"""

from collections.abc import Iterator
from typing import NamedTuple

from capgate_kg.conditions import Context
from capgate_kg.conditions.limits import lowest
from capgate_kg.conditions.wording import describe_operands
from capgate_kg.decision.decision import Decision
from capgate_kg.decision.fault_words import findings_of
from capgate_kg.decision.fold import Ruling
from capgate_kg.decision.phrases import describe_budget, describe_dates, quantity
from capgate_kg.decision.request import Request
from capgate_kg.rules import Budget, Capability, Principal
from capgate_kg.text import printable

CHECK_OF_CODE = {
    "unknown-agent": "principal",
    "agent-inactive": "principal",
    "suspended": "principal",
    "no-requester": "principal",
    "prohibited": "prohibition",
    "undeclared": "capability",
    "out-of-scope": "capability",
    "level-too-low": "level",
    "resource-missing": "resources",
    "unit-mismatch": "amount",
    "amount-missing": "amount",
    "amount-invalid": "amount",
    "over-limit": "amount",
    "check-failed": "check",
    "over-budget": "budget",
    "needs-approvals": "approvals",
    "guardrail": "guardrail",
}
_ORDER = list(dict.fromkeys(CHECK_OF_CODE.values()))


class Check(NamedTuple):
    """One thing that the gate looked at, for one principal."""

    principal: str
    name: str  # Such as "level" or "amount".
    passed: bool
    text: str  # Safe to print.
    code: str | None = None  # The finding's, if it failed.


def checks_of(decision: Decision) -> list[Check]:
    """The checks made for the caller, then for each one it acts for. A deny ends a list early."""
    return [check for ruling in decision.rulings for check in _checks(ruling, decision.request)]


def _checks(ruling: Ruling, request: Request) -> list[Check]:
    name = ruling.standing.name
    failed = [
        Check(name, CHECK_OF_CODE[finding.code], False, finding.message, finding.code)
        for finding in findings_of(ruling, request)
    ]
    spoilt = {check.name for check in failed} - {"check", "budget"}  # These two are told apart.
    passed = [
        Check(name, kind, True, printable(text))
        for kind, text in _passes(ruling, request, spoilt)
        if kind not in spoilt
    ]
    return sorted(passed + failed, key=lambda check: _ORDER.index(check.name))


def _passes(ruling: Ruling, request: Request, spoilt: set[str]) -> Iterator[tuple[str, str]]:
    standing, principal = ruling.standing, ruling.standing.principal
    if principal is None or "principal" in spoilt:
        return
    dates = f", valid {describe_dates(principal.dates)}" if principal.dates else ""
    yield (
        "principal",
        f"{principal.name} is {'a human' if principal.is_human else 'an agent'}{dates}",
    )
    if principal.must_act_for and (requester := request.setting.requester) is not None:
        yield "principal", f"acts for a human, {requester.name}"
    if standing.prohibitions:
        yield "prohibition", f"not fired: {', '.join(rule.name for rule in standing.prohibitions)}"
    if ruling.grant is not None:
        yield from _candidate_passes(ruling, ruling.grant.capability, principal, request)
        if standing.guardrails:
            yield "guardrail", f"not fired: {', '.join(rule.name for rule in standing.guardrails)}"


def _candidate_passes(
    ruling: Ruling, capability: Capability, principal: Principal, request: Request
) -> Iterator[tuple[str, str]]:
    dates = f", valid {describe_dates(capability.dates)}" if capability.dates else ""
    yield "capability", f"holds {capability.name}{dates}"
    for condition in capability.when:
        yield "capability", f"applies, since {condition.describe()}"
    yield "level", f"level {principal.level.name} meets the required {capability.level.name}"
    if capability.requires:
        yield "resources", f"has {', '.join(resource.name for resource in capability.requires)}"
    context, limit, source = Context(request, principal.own, principal.iri), capability.limit, ""
    if capability.limit_from is not None and ruling.amount is not None:
        limit = lowest(capability.limit_from, context)
        source = f", from {describe_operands(capability.limit_from)[0]}"
    if limit is not None and ruling.amount is not None:
        most = quantity(limit, capability.unit)
        yield "amount", f"amount {quantity(ruling.amount, None)} is within limit {most}{source}"

    unmet = [compared for code, _, compared in ruling.faults if code == "check-failed"]
    for condition in capability.checks:
        if condition not in unmet:
            seen = condition.explain(context).seen
            yield "check", f"{condition.describe()} (seen: {seen})"
    if capability.only_args is not None and not any(isinstance(one, set) for one in unmet):
        yield "check", "no unexpected argument"

    full = {rule.iri for _, rule, _ in ruling.faults if isinstance(rule, Budget)}
    counted = ruling.amount is not None and all(
        code != "unit-mismatch" for code, *_ in ruling.faults
    )
    for budget in capability.budgets:
        if budget.iri not in full and (counted or not budget.limited):
            yield "budget", f"room in {budget.name} ({describe_budget(budget)})"
