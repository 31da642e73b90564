"""The one decision path: a request, the graph's rows, the fold."""

from collections.abc import Iterable
from datetime import datetime
from typing import Any, TypedDict

from capgate_kg.decision.budgets import Books
from capgate_kg.decision.decision import Decision
from capgate_kg.decision.findings import quantity
from capgate_kg.decision.fold import fold
from capgate_kg.decision.request import Amount, Request, Values
from capgate_kg.decision.rules import Capability
from capgate_kg.graph.authority import Authority
from capgate_kg.policy import Policy
from capgate_kg.policy.vocabulary import local_name
from capgate_kg.text import did_you_mean, printable, quoted, shorten


class Approver(TypedDict):
    name: str
    level: str


class Deciding:
    """The part of `Gate` that answers "may I?" and "who could?"."""

    def __init__(self, policy: Policy, books: Books) -> None:
        if not isinstance(policy, Policy):
            raise TypeError("to make a gate from a file, folder or graph, call Gate.load(...)")
        self.policy = policy
        self.authority = Authority(policy)
        self.books = books

    def authorize(
        self,
        agent: str,
        capability: str,
        amount: Amount | None = None,
        *,
        unit: str | None = None,
        args: Values | None = None,
        facts: Values | None = None,
        acting_for: str | None = None,
        at: datetime | str | None = None,
    ) -> Decision:
        """Ask whether a call would be allowed. Reads budgets, and writes nothing.

        Raises RequestError for a malformed request, and LedgerError if a budget cannot be read.
        """
        request = Request(agent, capability, amount, unit, args, facts, acting_for, at)
        return self.decide(request, self.books)

    def decide(self, request: Request, books: Books) -> Decision:
        """Judge a checked request against the spending in `books`."""
        chain = self.authority.chain(request.agent, request.capability)
        if request.acting_for is not None:
            theirs = self.authority.chain(request.acting_for, request.capability)
            if theirs[-1].name == chain[-1].name:  # Chains that meet end alike. Judge each once.
                judged = {standing.name for standing in chain}
                theirs = tuple(standing for standing in theirs if standing.name not in judged)
            chain += theirs
        verdict, rulings = fold(chain, request, books)
        return Decision(verdict, rulings, request, self.policy.digest)

    def approvers(self, decision: Decision, books: Books | None = None) -> list[Approver]:
        """The humans who could approve an escalation, lowest level first. Otherwise none."""
        if decision.verdict != "escalate":
            return []
        request, books = decision.request, self.books if books is None else books
        humans = self.authority.holders(request.capability, humans_only=True)
        able = (name for name in humans if self.as_approver(request, name, books))
        principals = filter(None, map(self.authority.principal, able))
        return [
            {"name": human.name, "level": human.level.name}
            for human in sorted(principals, key=lambda human: (human.level.rank, human.name))
        ]

    def as_approver(self, request: Request, name: str, books: Books) -> Decision | None:
        """The call as `name` would make it, if that is a human other than the caller."""
        principal = self.authority.principal(name)
        if principal is None or not principal.is_human or name == request.agent:
            return None
        return self.decide(request.asked_by(name), books)

    def report(self, decision: Decision, books: Books | None = None) -> dict[str, Any]:
        """`decision.to_dict()` with `approvers`, and a `note` if an escalation has none."""
        approvers = self.approvers(decision, books)
        report = {**decision.to_dict(), "approvers": approvers}
        report["policy"] = report.pop("policy")
        if decision.verdict == "escalate" and not approvers:
            report["note"] = _nobody_can(decision)
        return report

    def granted_through(self, decision: Decision) -> list[list[str]]:
        """For each principal judged: its name, the roles in between, and the nearest capability."""
        return [
            [
                principal.name,
                *map(local_name, self.authority.route(principal, ruling.grant.capability.iri)),
                ruling.grant.capability.name,
            ]
            for ruling in decision.rulings
            if ruling.grant is not None and (principal := ruling.standing.principal) is not None
        ]

    def spelling_hint(self, decision: Decision) -> str | None:
        """For an unknown principal or an undeclared name, "did you mean …?". Not for agents' eyes:
        it can name other principals."""
        for ruling in decision.rulings:
            principal = ruling.standing.principal
            if principal is None:
                name, known = ruling.standing.name, self.authority.principal_names()
                return did_you_mean(name, known) or did_you_mean(local_name(name), known)
            if not ruling.standing.grants and "undeclared" in decision.codes:
                held = self.authority.capabilities_of(principal)
                return _name_meant(decision.capability, map(self.authority.rules.capability, held))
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
    if nearest.limited and ruling.amount is None:
        needs.append("needs no amount")
    elif nearest.limited and ruling.amount is not None:
        amount = quantity(ruling.amount, decision.request.unit or nearest.unit)
        needs.append(f"has no limit or budget below {amount}")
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
