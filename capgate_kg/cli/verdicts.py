"""A decision, as a person reads it."""

from collections.abc import Mapping
from itertools import groupby
from typing import Any

from capgate_kg.cli.output import print_table, say
from capgate_kg.decision.checks import checks_of
from capgate_kg.decision.decision import Decision
from capgate_kg.decision.findings import wants_stated_amount
from capgate_kg.decision.phrases import quantity
from capgate_kg.gate import Gate


def print_decision(gate: Gate, decision: Decision, report: Mapping[str, Any]) -> None:
    """The verdict, a line for each check, and the approvers, `id` and `remedy` of the report."""
    request = decision.request
    call = f"{request.agent} calls {request.capability}"
    if request.amount is not None:
        call += f" for {quantity(request.amount, request.unit)}"
    print_table([(decision.verdict, call)])
    for position, (name, checks) in enumerate(groupby(checks_of(decision), lambda c: c.principal)):
        if position:
            say(f"acting for {name}:")
        rows = [("ok" if check.passed else "FAIL", check.name, check.text) for check in checks]
        print_table(rows, indent=2)
    if decision:
        for route in gate.granted_through(decision):
            say(f"Granted through: {' > '.join(route)}")
    if hint := gate.spelling_hint(decision) or _amount_hint(decision):
        say(f"Hint: {hint}")
    for label, text in _next_steps(report):
        first, *rest = text.split("\n")
        say(f"{label}: {first}")
        for line in rest:
            say(f"  {line}")


def print_summary(report: Mapping[str, Any]) -> None:
    """One line of a batch."""
    if "error" in report:
        print_table([("error", report["error"])])
        return
    # Only the JSON has room for a remedy's Turtle.
    lines = (f"{label}: {text}".partition("\nAdd this")[0] for label, text in _next_steps(report))
    steps = (each.replace("\n", ", ") for each in lines)
    parts = [*report["reasons"], *steps]
    call = f"{report['agent']} calls {report['capability']}"
    print_table([(report["decision"], f"{call}: {'; '.join(parts)}")])


def _amount_hint(decision: Decision) -> str | None:
    return "give the amount with --amount" if wants_stated_amount(decision.findings) else None


def _next_steps(report: Mapping[str, Any]) -> list[tuple[str, str]]:
    approvers = ", ".join(f"{one['name']} ({one['level']})" for one in report.get("approvers", ()))
    steps = [
        ("Can approve", approvers),
        ("Note", report.get("note")),
        ("Remedy", (report.get("remedy") or {}).get("text")),
        ("Id", report.get("id")),
    ]
    return [(label, str(text)) for label, text in steps if text]
