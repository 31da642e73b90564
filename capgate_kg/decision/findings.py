"""The fold's faults, in words and with the values compared."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, NamedTuple

from capgate_kg.decision.budgets import Shortfall
from capgate_kg.decision.conditions import Condition
from capgate_kg.decision.fold import Ruling
from capgate_kg.decision.request import Request
from capgate_kg.decision.rules import Budget, Capability, Dates, Restriction, Standing
from capgate_kg.syntax import json_text
from capgate_kg.syntax.numbers import EXACT, Number, spell
from capgate_kg.syntax.paths import UNKNOWN
from capgate_kg.syntax.times import describe_duration, format_instant
from capgate_kg.text import printable, quoted, shorten

MAX_LISTED = 5
"""How many unexpected arguments, or capabilities out of scope, a decision spells out."""


class Finding(NamedTuple):
    """One reason why a call was not allowed. Programs branch on `code`."""

    code: str
    rule: str | None  # The IRI of the deciding rule, if there is one.
    message: str
    details: Mapping[str, Any] = {}

    def to_dict(self) -> dict[str, Any]:
        return {"code": self.code, "rule": self.rule, "message": self.message, **self.details}


def findings_of(ruling: Ruling, request: Request) -> Iterator[Finding]:
    """The findings of one principal's ruling."""
    standing = ruling.standing
    for code, rule, compared in ruling.faults:
        if code == "out-of-scope":
            yield from _out_of_scope(standing, request)
            continue
        message, details = _WORDS[code](rule, compared, standing, request)
        yield Finding(code, rule and rule.iri, printable(message), details)


def quantity(number: Number, unit: str | None) -> str:
    return f"{spell(number)} {shorten(unit)}" if unit else spell(number)


def describe_dates(dates: Dates) -> str:
    ends = (("from", dates.start), ("until", dates.end))
    return " ".join(f"{word} {format_instant(at)}" for word, at in ends if at is not None)


def describe_budget(budget: Budget) -> str:
    """Such as "1000 USD or 20 calls in 1 day, shared"."""
    bounds = [] if budget.limit is None else [quantity(budget.limit, budget.unit)]
    if budget.max_calls is not None:
        bounds.append(f"{budget.max_calls} call{'' if budget.max_calls == 1 else 's'}")
    window = f"in {describe_duration(budget.window)}" if budget.window else "in all"
    per = f" per {printable(budget.per.text)}" if budget.per else ""
    return f"{' or '.join(bounds)} {window}{per}{', shared' if budget.shared else ''}"


def _listed(names: Iterable[str]) -> str:
    ordered = sorted(names)
    more = f" and {len(ordered) - MAX_LISTED} more" if len(ordered) > MAX_LISTED else ""
    return ", ".join(map(quoted, ordered[:MAX_LISTED])) + more


_Words = tuple[str, dict[str, Any]]


def _explained(condition: Condition, standing: Standing, request: Request) -> _Words:
    details = condition.explain(request, standing.principal.own if standing.principal else {})
    fields = details._asdict()
    return fields.pop("message"), fields


def _out_of_scope(standing: Standing, request: Request) -> Iterator[Finding]:
    own = standing.principal.own if standing.principal else {}
    # Among many grants, those that the index could not rule out came nearest.
    nearest = standing.scopes.select(request) if standing.scopes else ()
    for capability, _, _ in (nearest or standing.grants)[:MAX_LISTED]:
        details: dict[str, Any] = {}
        unmet = next((c for c in capability.when if c.test(request, own) is not True), None)
        if capability.dates is not None and not capability.dates.include(request.at):
            why = f"it holds only {describe_dates(capability.dates)}"
        elif unmet is not None:
            why, details = _explained(unmet, standing, request)
        else:
            why = "a condition was not true when it was judged"  # A symlink has since moved.
        message = printable(f"{capability.name} does not apply: {why}")
        yield Finding("out-of-scope", capability.iri, message, details)


def _restricted(rule: Restriction, _: None, standing: Standing, request: Request) -> _Words:
    verb = "needs a human, under" if rule.is_guardrail else "is forbidden by"
    explained = [_explained(condition, standing, request) for condition in rule.when]
    said = f"{shorten(request.capability)} {verb} {rule.name}"
    if rule.message:
        said += f": {rule.message}"
    if not explained:
        return said, {}
    decisive = next((d for _, d in explained if d["outcome"] == "unknown"), explained[0][1])
    return f"{said} ({'; '.join(message for message, _ in explained)})", decisive


def _check_failed(rule: Capability, failed: Any, standing: Standing, request: Request) -> _Words:
    if not isinstance(failed, set):
        return _explained(failed, standing, request)
    seen, wanted = _listed(failed), _listed(rule.only_args or ())
    return f"unexpected argument {seen}: {rule.name} expects only {wanted}", {
        "clause": "cg:onlyArgs",
        "outcome": "false",
        "seen": seen,
        "wanted": wanted,
    }


def _amount_invalid(rule: Capability, value: object, *_: object) -> _Words:
    seen = "a missing value" if value is UNKNOWN else shorten(json_text.dumps(value))
    place = rule.amount_from and rule.amount_from.text
    return f"{place} must hold numbers that are not negative, but has {seen}", {"seen": seen}


def _over_budget(budget: Budget, shortfall: Shortfall | None, *_: object) -> _Words:
    if shortfall is None:
        place = budget.per and budget.per.text
        return f"budget {budget.name} is kept per {place}, which is not one plain value", {}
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
    return f"over budget {budget.name} ({describe_budget(budget)}): {'; '.join(states)}", details


# Amounts are text in the details, since many JSON readers round numbers.
_WORDS: dict[str, Callable[[Any, Any, Standing, Request], _Words]] = {
    "unknown-agent": lambda _rule, _value, standing, _request: (
        f"the policy has no principal named {quoted(standing.name)}",
        {},
    ),
    "agent-inactive": lambda principal, *_: (
        f"{principal.name} is valid only {describe_dates(principal.dates)}",
        {},
    ),
    "undeclared": lambda _rule, _value, standing, request: (
        f"{standing.name} holds no capability that covers {quoted(request.capability)}",
        {},
    ),
    "level-too-low": lambda rule, level, *_: (
        f"level {level.name} is below the required {rule.level.name}",
        {"required": rule.level.name, "granted": level.name},
    ),
    "resource-missing": lambda _rule, missing, *_: (
        f"missing resource{'s' * (len(missing) > 1)} {', '.join(each.name for each in missing)}",
        {"missing": [each.name for each in missing]},
    ),
    "over-limit": lambda rule, amount, *_: (
        f"amount {spell(amount)} exceeds limit {quantity(rule.limit, rule.unit)}",
        {"amount": spell(amount), "limit": spell(rule.limit), "unit": rule.unit},
    ),
    "amount-missing": lambda rule, path, *_: (
        f"the amount belongs at {path.text}, and there is none"
        if path
        else f"{rule.name} is limited, and the request gives no amount",
        {},
    ),
    "unit-mismatch": lambda rule, unit, *_: (
        f"unit {quoted(unit)} is not {rule.unit}"
        if rule.unit
        else f"the limit of {rule.name} has no unit, so it proves nothing about {quoted(unit)}",
        {"seen": shorten(unit), "wanted": rule.unit},
    ),
    "amount-invalid": _amount_invalid,
    "check-failed": _check_failed,
    "prohibited": _restricted,
    "guardrail": _restricted,
    "over-budget": _over_budget,
}
