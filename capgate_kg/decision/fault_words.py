"""The fold's faults as findings, in words and with the values compared."""

from collections.abc import Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple, assert_never

from capgate_kg.conditions import Context
from capgate_kg.conditions.operands import operands_from
from capgate_kg.decision.budgets import Shortfall, UnknownLimit
from capgate_kg.decision.faults import Fault
from capgate_kg.decision.findings import FOR_AGENT, Finding
from capgate_kg.decision.fold import Ruling
from capgate_kg.decision.phrases import (
    describe_budget,
    describe_dates,
    describe_limit,
    describe_quorum,
    quantity,
)
from capgate_kg.decision.request import Request
from capgate_kg.rules import Budget, Capability, Restriction, Standing
from capgate_kg.syntax import json_text
from capgate_kg.syntax.numbers import EXACT, Number, spell
from capgate_kg.syntax.paths import UNKNOWN
from capgate_kg.syntax.times import format_instant
from capgate_kg.text import printable, quoted, shorten

if TYPE_CHECKING:
    from capgate_kg.conditions.condition import Condition

MAX_LISTED = 5
"""How many unexpected arguments, or capabilities out of scope, a decision spells out."""


def findings_of(ruling: Ruling, request: Request) -> Iterator[Finding]:
    """The findings of one principal's ruling."""
    for fault in ruling.faults:
        if fault[0] == "out-of-scope":
            yield from _out_of_scope(ruling.standing, request)
        else:
            rule = fault[1]
            yield _finding(fault[0], rule.iri if rule else None, _words(fault, ruling, request))


def context_of(standing: Standing, request: Request) -> Context:
    who = standing.principal
    return Context(request, {}) if who is None else Context(request, who.own, who.iri)


def _listed(names: Iterable[str]) -> str:
    ordered = sorted(names)
    more = f" and {len(ordered) - MAX_LISTED} more" if len(ordered) > MAX_LISTED else ""
    return ", ".join(map(quoted, ordered[:MAX_LISTED])) + more


class _Words(NamedTuple):
    message: str
    details: Mapping[str, Any] = {}  # Amounts are text, since many JSON readers round numbers.
    for_agent: str | None = None

    def within(self, opening: str, closing: str = "") -> "_Words":
        for_agent = opening + (self.for_agent or self.message) + closing
        return _Words(opening + self.message + closing, self.details, for_agent)


def _finding(code: str, rule: str | None, words: _Words) -> Finding:
    message, details, for_agent = words
    if for_agent is not None and for_agent != message:
        details = {**details, FOR_AGENT: printable(for_agent)}
    return Finding(code, rule, printable(message), details)


def _words(fault: Fault, ruling: Ruling, request: Request) -> _Words:
    standing = ruling.standing
    match fault:
        case ("unknown-agent", _, _):
            return _Words(f"the policy has no principal named {quoted(standing.name)}")
        case ("agent-inactive", principal, _):
            assert principal.dates is not None
            return _Words(f"{principal.name} is valid only {describe_dates(principal.dates)}")
        case ("suspended", principal, _):
            return _Words(f"{principal.name} is suspended")
        case ("needs-approvals", rule, quorum):
            details = {"approvals": quorum.approvals, "independent": quorum.independent}
            return _Words(f"{rule.name} needs {describe_quorum(quorum)}", details)
        case ("no-requester", principal, _):
            return _Words(f"{principal.name} must act for a human, and this call is for none")
        case ("undeclared" | "out-of-scope", _, _):
            name = quoted(request.capability)
            return _Words(f"{standing.name} holds no capability that covers {name}")
        case ("prohibited" | "guardrail", restriction, _):
            return _restricted(restriction, standing, request)
        case ("level-too-low", rule, level):
            message = f"level {level.name} is below the required {rule.level.name}"
            return _Words(message, {"required": rule.level.name, "granted": level.name})
        case ("resource-missing", _, missing):
            names = [each.name for each in missing]
            message = f"missing resource{'s' * (len(names) > 1)} {', '.join(names)}"
            return _Words(message, {"missing": names})
        case ("amount-missing", rule, path):
            if path is None:
                return _Words(f"{rule.name} is limited, and the request gives no amount")
            message = f"the amount belongs at {path.text}, and there is none"
            return _Words(message, {"path": path.text})
        case ("amount-invalid", rule, value):
            return _amount_invalid(rule, value)
        case ("unit-mismatch", rule, unit):
            return _unit_mismatch(rule, unit)
        case ("over-limit", rule, compared):
            if isinstance(compared, UnknownLimit):
                return _unknown_limit(rule, compared, context_of(standing, request))
            return _over_limit(rule, *compared)
        case ("check-failed", rule, failed):
            if isinstance(failed, set):
                return _unexpected(rule, failed)
            return _explained(failed, standing, request)
        case ("over-budget", budget, shortfall):
            if isinstance(shortfall, UnknownLimit):
                return _unknown_limit(budget, shortfall, context_of(standing, request))
            return _over_budget(budget, shortfall, ruling, request)
    assert_never(fault)


def _explained(condition: "Condition", standing: Standing, request: Request) -> _Words:
    context = context_of(standing, request)
    fields = condition.explain(context)._asdict()
    message, for_agent = fields.pop("message"), fields.pop("for_agent")
    return _Words(message, fields, for_agent)


def _out_of_scope(standing: Standing, request: Request) -> Iterator[Finding]:
    context = context_of(standing, request)
    # Among many grants, those that the index could not rule out came nearest.
    nearest = standing.scopes.select(request) if standing.scopes else ()
    for grant in (nearest or standing.grants)[:MAX_LISTED]:
        capability = grant.capability
        unmet = next((c for c in capability.when if c.test(context) is not True), None)
        if capability.dates is not None and not capability.dates.include(request.at):
            why = _Words(f"it holds only {describe_dates(capability.dates)}")
        elif unmet is not None:
            why = _explained(unmet, standing, request)
        else:
            why = _Words("a condition was not true when it was judged")  # A link has since moved.
        words = why.within(f"{capability.name} does not apply: ")
        yield _finding("out-of-scope", capability.iri, words)


def _restricted(rule: Restriction, standing: Standing, request: Request) -> _Words:
    verb = "needs a human, under" if rule.is_guardrail else "is forbidden by"
    said = f"{shorten(request.capability)} {verb} {rule.name}"
    if rule.message:
        said += f": {rule.message}"
    parts = [_explained(condition, standing, request) for condition in rule.when]
    if not parts:
        return _Words(said)
    decisive = next((part for part in parts if part.details["outcome"] == "unknown"), parts[0])
    message = "; ".join(part.message for part in parts)
    for_agent = "; ".join(part.for_agent or part.message for part in parts)
    return _Words(message, decisive.details, for_agent).within(f"{said} (", ")")


def _unexpected(rule: Capability, arguments: set[str]) -> _Words:
    seen, wanted = _listed(arguments), _listed(rule.only_args or ())
    details = {"clause": "cg:onlyArgs", "outcome": "false", "seen": seen, "wanted": wanted}
    return _Words(f"unexpected argument {seen}: {rule.name} expects only {wanted}", details)


def _amount_invalid(rule: Capability, value: object) -> _Words:
    seen = "a missing value" if value is UNKNOWN else shorten(json_text.dumps(value))
    needs = f"{rule.amount_from and rule.amount_from.text} must hold numbers that are not negative"
    return _Words(f"{needs}, but has {seen}", {"seen": seen}, needs if rule.hides_amount else None)


def _unit_mismatch(rule: Capability, unit: str | None) -> _Words:
    place = rule.unit_from and rule.unit_from.text
    if unit is None:
        return _Words(f"the unit belongs at {place}, and there is none", {"wanted": rule.unit})
    message = f"unit {quoted(unit)} is not {rule.unit}"
    if rule.unit is None:
        message = f"the limit of {rule.name} has no unit, so it proves nothing about {quoted(unit)}"
    return _Words(
        message,
        {"seen": shorten(unit), "wanted": rule.unit},
        f"the unit is not {rule.unit}"
        if rule.unit_from and rule.unit_from.root != "args"
        else None,
    )


def _over_limit(rule: Capability, amount: Number, limit: Number) -> _Words:
    asked, most, source = spell(amount), quantity(limit, rule.unit), ""
    for_agent = f"the amount exceeds limit {most}" if rule.hides_amount else None
    if rule.limit_from is not None:
        from capgate_kg.conditions.wording import describe_operands

        source = f", from {describe_operands(rule.limit_from)[0]}"
        shown = "the amount" if rule.hides_amount else f"amount {asked}"
        for_agent = f"{shown} exceeds the limit at {describe_limit(rule)}"
    details = {"amount": asked, "limit": spell(limit), "unit": rule.unit}
    return _Words(f"amount {asked} exceeds limit {most}{source}", details, for_agent)


def _unknown_limit(rule: Capability | Budget, limit: UnknownLimit, context: Context) -> _Words:
    why = "it is not a number"
    try:
        operands_from(limit.operand, context)
    except ValueError as error:
        why = str(error)
    within = f"cannot tell whether the amount is within the limit of {rule.name}"
    return _Words(f"{within}: {why}", {"limit": None}, f"{within}, at {describe_limit(rule)}")


def _over_budget(
    budget: Budget, shortfall: Shortfall | None, ruling: Ruling, request: Request
) -> _Words:
    if shortfall is None:
        place = budget.per and budget.per.text
        return _Words(f"budget {budget.name} is kept per {place}, which is not one plain value")
    charge, usage, room_at = shortfall
    details: dict[str, Any] = {"spent": spell(usage.spent), "calls": usage.calls}
    states = []
    if budget.limit is not None:
        left = EXACT.max(EXACT.subtract(budget.limit, usage.spent), 0)
        details |= {"amount": spell(charge.amount), "left": spell(left)}
        states.append(
            f"{spell(charge.amount)} asked, {spell(usage.spent)} spent, {spell(left)} left"
        )
    if budget.max_calls is not None:
        details["calls_left"] = max(budget.max_calls - usage.calls, 0)
        states.append(f"{usage.calls} of {budget.max_calls} calls made")
    details["room_at"] = None if room_at is None else format_instant(room_at)
    states.append(
        "waiting will not make room" if room_at is None else f"room returns {details['room_at']}"
    )
    over = f"over budget {budget.name} ({describe_budget(budget)})"
    hides_amount = ruling.grant is not None and ruling.grant.capability.hides_amount
    hides_amount = hides_amount or budget.limit_from is not None
    is_own = charge.pot.holder == request.agent and not hides_amount
    return _Words(f"{over}: {'; '.join(states)}", details, None if is_own else over)
