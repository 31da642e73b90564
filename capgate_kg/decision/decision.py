"""The answer to one request, whether this process gave it or a service did."""

from collections.abc import Mapping
from typing import Any, NamedTuple, Self

from capgate_kg.conditions.context import Setting
from capgate_kg.decision.budgets import Charge, Pot, pot_of
from capgate_kg.decision.findings import Finding, report_for_agent
from capgate_kg.decision.fold import SEVERITY, Ruling, Verdict
from capgate_kg.decision.phrases import quantity
from capgate_kg.decision.request import Request
from capgate_kg.text import printable


class Grounds(NamedTuple):
    """What a decision says besides its verdict."""

    required_level: str | None
    granted_level: str | None
    reasons: tuple[str, ...]
    findings: tuple[Finding, ...]


class Decision:
    """A verdict and its grounds, which never change. It is true only for allow.

    Words are made when first asked for. One that came from `from_dict` has no `rulings`.
    """

    __slots__ = ("_grounds", "_policy", "_report", "_request", "_rulings", "_verdict")

    _report: Mapping[str, Any]

    def __init__(
        self, verdict: Verdict, rulings: list[Ruling], request: Request, policy: str
    ) -> None:
        self._verdict = verdict
        self._rulings = rulings
        self._request = request
        self._policy = policy
        self._grounds: Grounds | None = None

    @classmethod
    def from_dict(cls, report: Mapping[str, Any], request: Request | None = None) -> Self:
        """The inverse of `to_dict`. Raises ValueError unless it is a decision on `request`."""
        verdict, call = member(report, "decision", str), _names(report, "agent", "capability")
        findings = _items(report, "findings", dict)
        for fields in findings:
            _names(fields, "code", "message")
            member(fields, "rule", str, type(None))
        for human in _items(report, "approvers", dict) if "approvers" in report else ():
            _names(human, "name", "level")
        if verdict not in SEVERITY:
            raise ValueError("its verdict is unknown")
        if request is not None and call != [request.agent, request.capability]:
            raise ValueError("it is about another call")
        if verdict == "allow" and findings:
            raise ValueError("it allows the call, yet has findings")
        decision = cls.__new__(cls)
        request = request or Request(call[0], call[1])
        Decision.__init__(decision, verdict, [], request, member(report, "policy", str))
        decision._report = dict(report)
        decision._grounds = Grounds(
            member(report, "required_level", str, type(None)),
            member(report, "granted_level", str, type(None)),
            tuple(map(printable, _items(report, "reasons", str))),
            tuple(Finding.from_dict({"rule": None, **fields}) for fields in findings),
        )
        return decision

    def __bool__(self) -> bool:
        return self._verdict == "allow"

    def __repr__(self) -> str:
        return f"<Decision {self._verdict}: {'; '.join(self.reasons)}>"

    def __reduce__(self) -> tuple[Any, ...]:
        """The rulings stay behind, since they refer to the compiled policy."""
        return self.from_dict, (self.received, self._request.within(Setting()))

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
        return self.grounds.required_level

    @property
    def granted_level(self) -> str | None:
        return self.grounds.granted_level

    @property
    def findings(self) -> tuple[Finding, ...]:
        """Why the call was not allowed, from every principal that gave the verdict."""
        return self.grounds.findings

    @property
    def reasons(self) -> tuple[str, ...]:
        """The findings' messages, or for an allow, what granted it."""
        return self.grounds.reasons

    @property
    def codes(self) -> frozenset[str]:
        """The codes of the findings."""
        if not self._rulings:
            return frozenset(finding.code for finding in self.findings)
        return frozenset(fault[0] for ruling in self._deciding() for fault in ruling.faults)

    @property
    def grounds(self) -> Grounds:
        if self._grounds is None:
            self._grounds = self._put_into_words()
        return self._grounds

    @property
    def received(self) -> dict[str, Any]:
        """All that `from_dict` was given, such as a service's `approvers`. Otherwise `to_dict`."""
        return self.to_dict() if self._rulings else dict(self._report)

    def for_agent(self) -> Self:
        """The same answer, without the values that the agent did not supply and must not learn."""
        if all(finding.for_agent() is finding for finding in self.findings):
            return self
        return self.from_dict(report_for_agent(self.received), self._request)

    def charges(self) -> list[Charge]:
        """What running the call costs: the nearest candidates' budgets, each pot once."""
        by_pot: dict[Pot, Charge] = {}
        for ruling in self._rulings:
            for budget in ruling.grant.capability.budgets if ruling.grant else ():
                pot = pot_of(budget, ruling.standing.name, self._request)
                # Where the arguments gave no usable amount, the stated one is still spent.
                amount = ruling.amount or self._request.amount or 0
                if pot is not None and (pot not in by_pot or by_pot[pot].amount < amount):
                    by_pot[pot] = Charge(budget, pot, amount)
        return list(by_pot.values())

    def to_dict(self) -> dict[str, Any]:
        """The decision as plain JSON values. `Gate.report` adds the approvers."""
        required_level, granted_level, reasons, findings = self.grounds
        return {
            "decision": self._verdict,
            "agent": self.agent,
            "capability": self.capability,
            "required_level": required_level,
            "granted_level": granted_level,
            "reasons": list(reasons),
            "findings": [finding.to_dict() for finding in findings],
            "policy": self._policy,
        }

    def _deciding(self) -> list[Ruling]:
        return [ruling for ruling in self._rulings if ruling.verdict == self._verdict]

    def _findings(self) -> tuple[Finding, ...]:
        from capgate_kg.decision.fault_words import findings_of

        return tuple(
            finding if ruling is self._rulings[0] else finding.on_behalf_of(ruling.standing.name)
            for ruling in self._deciding()
            for finding in findings_of(ruling, self._request)
        )

    def _put_into_words(self) -> Grounds:
        own, findings = self._rulings[0], self._findings()
        grant, principal = own.grant, own.standing.principal
        return Grounds(
            None if grant is None or self._verdict == "deny" else grant.capability.level.name,
            None if principal is None else principal.level.name,
            self._reasons(findings),
            findings,
        )

    def _reasons(self, findings: tuple[Finding, ...]) -> tuple[str, ...]:
        if findings:
            return tuple(finding.message for finding in findings)
        return tuple(map(_granted, self._rulings))


def _granted(ruling: Ruling) -> str:
    assert ruling.grant is not None  # Only a deny has no candidate, and a deny has findings.
    capability = ruling.grant.capability
    words = f"{ruling.standing.name} holds {capability.name}"
    if capability.limit is not None and ruling.amount is not None:
        amount = (
            "the amount" if capability.hides_amount else f"amount {quantity(ruling.amount, None)}"
        )
        words += f", and {amount} is within limit {quantity(capability.limit, capability.unit)}"
    return printable(words)


def member(holder: Mapping[str, Any], key: str, *kinds: type) -> Any:
    """One value of a report. Raises ValueError unless it is of one of these types."""
    if type(holder.get(key)) not in kinds:
        raise ValueError(f'its "{key}" is missing or malformed')
    return holder.get(key)


def _names(holder: Mapping[str, Any], *keys: str) -> list[str]:
    return [member(holder, key, str) for key in keys]


def _items(holder: Mapping[str, Any], key: str, kind: type) -> list[Any]:
    items: list[Any] = member(holder, key, list)
    if any(type(item) is not kind for item in items):
        raise ValueError(f'its "{key}" is malformed')
    return items
