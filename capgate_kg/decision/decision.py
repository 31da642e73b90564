"""The answer to one request."""

from typing import Any

from capgate_kg.decision.budgets import Charge, Pot, pot_of
from capgate_kg.decision.findings import Finding, findings_of, quantity
from capgate_kg.decision.fold import Ruling, Verdict
from capgate_kg.decision.request import Request
from capgate_kg.text import printable, shorten


class Decision:
    """A verdict and its grounds. It is true only for allow. Words are made when asked for."""

    __slots__ = ("_policy", "_request", "_rulings", "_verdict")

    def __init__(
        self, verdict: Verdict, rulings: list[Ruling], request: Request, policy: str
    ) -> None:
        self._verdict = verdict
        self._rulings = rulings
        self._request = request
        self._policy = policy

    def __bool__(self) -> bool:
        return self._verdict == "allow"

    def __repr__(self) -> str:
        return f"<Decision {self._verdict}: {'; '.join(self.reasons)}>"

    @property
    def verdict(self) -> Verdict:
        return self._verdict

    @property
    def request(self) -> Request:
        return self._request

    @property
    def agent(self) -> str:
        return self._request.agent

    @property
    def capability(self) -> str:
        return self._request.capability

    @property
    def policy(self) -> str:
        """The digest of the policy that decided."""
        return self._policy

    @property
    def rulings(self) -> list[Ruling]:
        """One for the caller, then one for each principal that it acts for."""
        return self._rulings

    @property
    def required_level(self) -> str | None:
        grant = self._rulings[0].grant
        return None if grant is None or self._verdict == "deny" else grant.capability.level.name

    @property
    def granted_level(self) -> str | None:
        principal = self._rulings[0].standing.principal
        return None if principal is None else principal.level.name

    @property
    def codes(self) -> frozenset[str]:
        """The codes of the findings."""
        return frozenset(
            code
            for ruling in self._rulings
            if ruling.verdict == self._verdict
            for code, _, _ in ruling.faults
        )

    @property
    def findings(self) -> tuple[Finding, ...]:
        """Why the call was not allowed, from every principal that gave the verdict."""
        return tuple(
            finding if ruling is self._rulings[0] else _on_behalf(finding, ruling.standing.name)
            for ruling in self._rulings
            if ruling.verdict == self._verdict
            for finding in findings_of(ruling, self._request)
        )

    @property
    def reasons(self) -> tuple[str, ...]:
        """The findings' messages, or for an allow, what granted it."""
        return self._reasons(self.findings)

    def charges(self, approval: "Decision | None" = None) -> list[Charge]:
        """What running the call costs: the nearest candidates' budgets, each pot once.

        `approval` is the same call as its approver would make it, whose budgets pay too.
        """
        by_pot: dict[Pot, Charge] = {}
        for ruling in self._rulings if approval is None else self._rulings + approval.rulings:
            for budget in ruling.grant.capability.budgets if ruling.grant else ():
                pot = pot_of(budget, ruling.standing.name, self._request)
                # Where the arguments gave no usable amount, the stated one is still spent.
                amount = ruling.amount or self._request.amount or 0
                if pot is not None and (pot not in by_pot or by_pot[pot].amount < amount):
                    by_pot[pot] = Charge(budget, pot, amount)
        return list(by_pot.values())

    def to_dict(self) -> dict[str, Any]:
        """The decision as plain JSON values. `Gate.report` adds the approvers."""
        findings = self.findings
        return {
            "decision": self._verdict,
            "agent": self.agent,
            "capability": self.capability,
            "required_level": self.required_level,
            "granted_level": self.granted_level,
            "reasons": list(self._reasons(findings)),
            "findings": [finding.to_dict() for finding in findings],
            "policy": self._policy,
        }

    def _reasons(self, findings: tuple[Finding, ...]) -> tuple[str, ...]:
        if findings:
            return tuple(finding.message for finding in findings)
        return tuple(map(_granted, self._rulings))


def _on_behalf(finding: Finding, principal: str) -> Finding:
    return finding._replace(
        message=f"acting for {shorten(principal)}: {finding.message}",
        details={**finding.details, "principal": principal},
    )


def _granted(ruling: Ruling) -> str:
    assert ruling.grant is not None  # Only a deny has no candidate, and a deny has findings.
    capability = ruling.grant.capability
    words = f"{ruling.standing.name} holds {capability.name}"
    if capability.limit is not None and ruling.amount is not None:
        limit = quantity(capability.limit, capability.unit)
        words += f", and amount {quantity(ruling.amount, None)} is within limit {limit}"
    return printable(words)
