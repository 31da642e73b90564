"""What a person reading a decision wants beside it: hints, routes, and why nobody can approve."""

from collections.abc import Iterable
from typing import Any

from capgate_kg.decision.budgets import Books
from capgate_kg.decision.decision import Decision
from capgate_kg.decision.phrases import describe_quorum, quantity
from capgate_kg.graph.engine import Engine
from capgate_kg.rules import Capability
from capgate_kg.syntax.iris import local_name
from capgate_kg.text import did_you_mean, printable, quoted, shorten


def report(engine: Engine, decision: Decision, books: Books | None = None) -> dict[str, Any]:
    """`decision.to_dict()` with `approvers`, and a `note` if an escalation has none."""
    approvers = engine.approvers(decision, books)
    report = {**decision.to_dict(), "approvers": approvers}
    report["policy"] = report.pop("policy")
    if decision.verdict == "escalate" and not approvers:
        report["note"] = _nobody_can(decision)
    return report


def granted_through(engine: Engine, decision: Decision) -> list[list[str]]:
    """For each principal judged: its name, the roles in between, and the nearest capability."""
    widest = engine.widest  # A loan that counted may have ended since.
    return [
        [
            principal.name,
            *map(local_name, widest.route(principal, ruling.grant.capability.iri)),
            ruling.grant.capability.name,
        ]
        for ruling in decision.rulings
        if ruling.grant is not None and (principal := ruling.standing.principal) is not None
    ]


def spelling_hint(engine: Engine, decision: Decision) -> str | None:
    """For an unknown principal or an undeclared name, "did you mean …?". Not for agents' eyes:
    it can name other principals."""
    for ruling in decision.rulings:
        principal = ruling.standing.principal
        if principal is None:
            name, known = ruling.standing.name, engine.authority.principal_names()
            return did_you_mean(name, known) or did_you_mean(local_name(name), known)
        if not ruling.standing.grants and "undeclared" in decision.codes:
            held = engine.authority.capabilities_of(principal)
            return _name_meant(decision.capability, map(engine.authority.rules.capability, held))
    return None


def _name_meant(name: str, held: Iterable[Capability]) -> str | None:
    covered: set[str] = set()
    for capability in held:
        if name in (capability.name, capability.iri):  # The rule's name, in place of the tool's.
            return f"did you mean {shorten(' or '.join(sorted(capability.covers)))}?"
        covered |= capability.covers
    return did_you_mean(name, covered)


def _nobody_can(decision: Decision) -> str:
    grants = ((each, each.grant) for each in decision.rulings if each.verdict == "escalate")
    ruling, nearest = next((each, grant.capability) for each, grant in grants if grant)
    needs = [f"covers {quoted(decision.capability)}"]
    if nearest.quorum is not None and "needs-approvals" in decision.codes:
        lacks = f"{nearest.name} needs {describe_quorum(nearest.quorum)}"
        return printable(f"nobody in this policy can approve this now: {lacks}")
    if nearest.limited and ruling.amount is None:
        needs.append("needs no amount")
    elif nearest.limited and ruling.amount is not None:
        amount = quantity(ruling.amount, decision.request.unit or nearest.unit)
        needs.append(
            f"has no limit or budget below {'the amount' if nearest.hides_amount else amount}"
        )
    if "check-failed" in decision.codes:
        needs.append("has no check that this call fails")
    resources = "".join(f" and {resource.name}" for resource in nearest.requires)
    caller = decision.rulings[0].standing.principal
    human = "another cg:Human" if caller is not None and caller.is_human else "a cg:Human"
    return printable(
        f"nobody in this policy can approve this: it would take {human} with a capability that "
        f"{' and '.join(needs)} (the nearest, {nearest.name}, takes level "
        f"{nearest.level.name}{resources})"
    )
