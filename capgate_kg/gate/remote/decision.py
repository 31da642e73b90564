"""A service's answer, with the members of a local `Decision` that need no policy at hand."""

from typing import Any

from capgate_kg.decision.findings import Finding
from capgate_kg.decision.fold import Verdict
from capgate_kg.decision.request import Request
from capgate_kg.text import printable

_STATUSES = {
    "allow": ("allowed", "approved"),
    "escalate": ("held", "not-held"),
    "deny": ("rejected", "denied"),
}


class RemoteDecision:
    """True only for allow. Raises ValueError unless the reply is a decision on `request`."""

    def __init__(self, reply: dict[str, Any], request: Request) -> None:
        self.verdict: Verdict = _member(reply, "decision", str)
        self.request = request
        self.agent: str = _member(reply, "agent", str)
        self.capability: str = _member(reply, "capability", str)
        self.policy: str = _member(reply, "policy", str)
        self.required_level: str | None = _member(reply, "required_level", str, type(None))
        self.granted_level: str | None = _member(reply, "granted_level", str, type(None))
        self.reasons = tuple(map(printable, _items(reply, "reasons", str)))
        self.findings = tuple(map(_finding, _items(reply, "findings", dict)))
        self.codes = frozenset(finding.code for finding in self.findings)
        self.approvers: list[dict[str, str]] = [
            {key: _member(human, key, str) for key in ("name", "level")}
            for human in _items(reply, "approvers", dict)
        ]
        self.report = reply
        if self.verdict not in _STATUSES:
            raise ValueError("its verdict is unknown")
        if (self.agent, self.capability) != (request.agent, request.capability):
            raise ValueError("it is about another call")
        if self.verdict == "allow" and self.findings:
            raise ValueError("it allows the call, yet has findings")

    def __bool__(self) -> bool:
        return self.verdict == "allow"

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.verdict}: {'; '.join(self.reasons)}>"

    def to_dict(self) -> dict[str, Any]:
        return {k: value for k, value in self.report.items() if k not in ("approvers", "note")}


class RemoteAdmission(RemoteDecision):
    """A decision that the service has recorded. The statuses are those of `Admission`."""

    def __init__(self, reply: dict[str, Any], request: Request) -> None:
        super().__init__(reply, request)
        self.id: str = printable(_member(reply, "id", str))
        self.status: str = _member(reply, "status", str)
        self.approver: str | None = _member(reply, "approver", str, type(None))
        self.reason: str | None = _member(reply, "reason", str, type(None))
        self.presumed = reply.get("presumed") is True
        if self.status not in _STATUSES[self.verdict]:
            raise ValueError("its status does not fit its verdict")


def _member(holder: dict[str, Any], key: str, *kinds: type) -> Any:
    if type(holder.get(key)) not in kinds:
        raise ValueError(f'its "{key}" is missing or malformed')
    return holder.get(key)


def _items(holder: dict[str, Any], key: str, kind: type) -> list[Any]:
    items: list[Any] = _member(holder, key, list)
    if any(type(item) is not kind for item in items):
        raise ValueError(f'its "{key}" is malformed')
    return items


def _finding(fields: dict[str, Any]) -> Finding:
    details = {k: value for k, value in fields.items() if k not in ("code", "rule", "message")}
    rule, message = _member(fields, "rule", str, type(None)), _member(fields, "message", str)
    return Finding(_member(fields, "code", str), rule, printable(message), details)
