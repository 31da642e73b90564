"""The answer to `admit`."""

from collections.abc import Mapping
from typing import Any, Literal, Self, TypeAlias

from capgate_kg.decision.decision import Decision, member
from capgate_kg.decision.findings import Finding
from capgate_kg.decision.fold import Verdict
from capgate_kg.decision.request import Request
from capgate_kg.text import printable

Status: TypeAlias = Literal["allowed", "approved", "held", "not-held", "rejected", "denied"]

_VERDICTS: dict[str, Verdict] = {
    "allowed": "allow",
    "approved": "allow",
    "held": "escalate",
    "not-held": "escalate",
    "rejected": "deny",
    "denied": "deny",
}
_ANSWER = ("approver", "reason", "presumed")


class Admission(Decision):
    """A decision that the ledger has recorded. It is true only if the call may run now.

    | status   | verdict  |
    | allowed  | allow    | by the policy alone
    | approved | allow    | by `approver`, whose approval is now used up
    | held     | escalate | waiting under `id`
    | not-held | escalate | the agent has too many calls waiting; `reason` says so
    | rejected | deny     | by `approver`, for `reason`
    | denied   | deny     | by the policy
    """

    __slots__ = ("_answer",)

    def __init__(
        self,
        decision: Decision,
        id: str,
        status: Status,
        approver: str | None = None,
        reason: str | None = None,
        presumed: bool = False,
        approved_by: tuple[str, ...] = (),
    ) -> None:
        super().__init__(_VERDICTS[status], decision.rulings, decision.request, decision.policy)
        self._answer = id, status, approver, reason, presumed, approved_by

    @classmethod
    def from_dict(cls, report: Mapping[str, Any], request: Request | None = None) -> Self:
        admission = super().from_dict(report, request)
        status = member(report, "status", str)
        if _VERDICTS.get(status) != admission.verdict:
            raise ValueError("its status does not fit its verdict")
        approver, reason = (member(report, key, str, type(None)) for key in ("approver", "reason"))
        id, presumed = printable(member(report, "id", str)), report.get("presumed") is True
        several = tuple(map(str, member(report, "approved_by", list, type(None)) or ()))
        admission._answer = id, status, approver, reason, presumed, several
        return admission

    def __repr__(self) -> str:
        return f"<Admission {self.id} {self.status}: {'; '.join(self.reasons)}>"

    @property
    def id(self) -> str:
        return self._answer[0]

    @property
    def status(self) -> Status:
        return self._answer[1]

    @property
    def approver(self) -> str | None:
        return self._answer[2]

    @property
    def reason(self) -> str | None:
        return self._answer[3]

    @property
    def presumed(self) -> bool:
        return self._answer[4]

    @property
    def approved_by(self) -> tuple[str, ...]:
        """All whose yes it took, if that is more than one. `approver` is the last."""
        return self._answer[5]

    @property
    def codes(self) -> frozenset[str]:
        return frozenset(("rejected",)) if self.status == "rejected" else super().codes

    def to_dict(self) -> dict[str, Any]:
        answer: dict[str, Any] = {key: getattr(self, key) for key in _ANSWER}
        answer["approved_by"] = list(self.approved_by)
        given = {key: value for key, value in answer.items() if value}
        return {**super().to_dict(), "id": self.id, "status": self.status, **given}

    def _findings(self) -> tuple[Finding, ...]:
        if self.status == "rejected":
            return (Finding("rejected", None, self._answered("rejected by")),)
        return super()._findings()

    def _reasons(self, findings: tuple[Finding, ...]) -> tuple[str, ...]:
        if self.status == "approved":
            return (self._answered("put to" if self.presumed else "approved by"),)
        if self.status == "not-held":
            return (*super()._reasons(findings), printable(self.reason or ""))
        return super()._reasons(findings)

    def _answered(self, verb: str) -> str:
        who = " and ".join(self.approved_by) or self.approver
        return printable(f"{verb} {who}{f': {self.reason}' if self.reason else ''}")
