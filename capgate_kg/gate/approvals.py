"""Held requests: showing them, and answering them."""

import json
from collections.abc import Callable
from decimal import Decimal
from math import isfinite
from typing import Any, TypeVar

from capgate_kg.decision.request import Request
from capgate_kg.errors import ApprovalError, RequestError
from capgate_kg.gate.admission import AlreadyEnded, NotAnApprover, UnknownId
from capgate_kg.gate.deciding import Deciding
from capgate_kg.ledger import Ledger, held
from capgate_kg.ledger.held import Held
from capgate_kg.ledger.spending import Spending
from capgate_kg.ledger.transaction import Transaction, stamp
from capgate_kg.syntax import json_text
from capgate_kg.text import quoted, shorten

MAX_REASON_LENGTH = 2000
PRESUMED_SECONDS = 60
"""A host that presumes an approval admits the call at once. If it dies first, little is left."""

_T = TypeVar("_T")
_ENDINGS = {
    "approved": "is already approved",
    "rejected": "was rejected",
    "used": "was approved, and has run",
    "expired": "has expired",
    "allowed": "has ended: the policy came to allow the call",
    "denied": "has ended: the policy came to deny the call",
}


class Approvals:
    def __init__(self, gate: Deciding, ledger: Ledger) -> None:
        self._gate = gate
        self._ledger = ledger

    def waiting(self, approver: str | None, agent: str | None) -> list[dict[str, Any]]:
        views = self._read(lambda now: [self._view(now, each) for each in held.waiting(now, agent)])
        if approver is None:
            return views
        return [view for view in views if any(a["name"] == approver for a in view["approvers"])]

    def find(self, request_id: str) -> dict[str, Any]:
        view = self._read(lambda now: (r := held.by_id(now, request_id)) and self._view(now, r))
        if view is None:
            raise _unknown(request_id)
        return view

    def is_waiting(self, request_id: str) -> bool:
        request = self._read(lambda now: held.by_id(now, request_id))
        return request is not None and request.status == "held"

    def approve(
        self, request_id: str, name: str, reason: str | None, presumed: bool, seconds: float | None
    ) -> dict[str, Any]:
        if seconds is None:
            seconds = PRESUMED_SECONDS if presumed else self._ledger.approval_seconds
        if not (isfinite(seconds) and seconds > 0):
            raise RequestError("an approval must be valid for more than 0 seconds")
        event = "asked" if presumed else "approval"
        return self._answer(request_id, name, reason, event, seconds)

    def reject(self, request_id: str, name: str, reason: str | None) -> dict[str, Any]:
        return self._answer(request_id, name, reason, "rejection", self._ledger.hold_seconds)

    def _answer(
        self, request_id: str, name: str, reason: str | None, event: str, seconds: float
    ) -> dict[str, Any]:
        if not isinstance(name, str):
            raise RequestError(f"the approver must be text, not {type(name).__name__}")
        if reason is not None and (not isinstance(reason, str) or len(reason) > MAX_REASON_LENGTH):
            raise RequestError(f"a reason must be text of at most {MAX_REASON_LENGTH:,} characters")
        status = "rejected" if event == "rejection" else "approved"
        with self._ledger.writing() as transaction:
            held.expire(transaction)
            request = held.by_id(transaction, request_id)
            # Raised once the transaction is over, so that what has expired stays erased.
            refusal = self._refusal(transaction, request, name, status) if request else None
            if request is not None and refusal is None:
                answer = {"approver": name, "reason": reason or None}
                at = stamp(transaction.clock.wall)
                request.record["answer"] = {**answer, "presumed": event == "asked", "at": at}
                request.move(transaction, status, seconds)
                view = self._view(transaction, request)
                terms = {"expires_at": view["expires_at"], "policy": self._gate.policy.digest}
                transaction.append(event, {**request.subject(), **answer, **terms})
                return view
        raise refusal or _unknown(request_id)

    def _refusal(
        self, transaction: Transaction, request: Held, name: str, status: str
    ) -> ApprovalError | None:
        if request.status != "held" and (request.status, status) != ("approved", "rejected"):
            return AlreadyEnded(f"request {request.id} {_ENDINGS[request.status]}")
        call, spending = request.arguments(transaction)[0], Spending(transaction)
        theirs = self._gate.as_approver(call, name, spending)
        if theirs is None:
            why = "the policy has no human of that name"
            why = "nobody answers their own request" if name == call.agent else why
        elif not theirs:
            why = "; ".join(theirs.reasons)
        elif status == "approved" and (now := self._gate.decide(call, spending)).verdict == "deny":
            why = f"the call is now denied: {'; '.join(now.reasons)}"
        else:
            return None
        return NotAnApprover(f"{shorten(name)} cannot answer request {request.id}: {why}")

    def _read(self, look: Callable[[Transaction], _T]) -> _T:
        """Look at the requests, after closing any whose time is up."""
        with self._ledger.reading() as transaction:
            if not held.any_overdue(transaction):
                return look(transaction)
        with self._ledger.writing() as transaction:
            held.expire(transaction)
            return look(transaction)

    def _view(self, transaction: Transaction, request: Held) -> dict[str, Any]:
        record, answer = request.record, request.record.get("answer", {})
        view = {
            "id": request.id,
            "status": request.status,
            **{k: record.get(k) for k in ("agent", "capability", "acting_for", "amount", "unit")},
            **dict.fromkeys(("args", "facts", "request_json")),
            "facts_read": record["facts_read"],
            "findings": [],
            "approvers": [],
            "held_at": record["held_at"],
            "expires_at": request.expires and transaction.shown(request.expires),
            "approver": answer.get("approver"),
            "reason": answer.get("reason"),
            "presumed": answer.get("presumed", False),
            "answered_at": answer.get("at"),
        }
        if request.status in ("held", "approved"):
            call, findings = request.arguments(transaction)
            exact = json_text.dumps(call.to_dict())
            plain = json.loads(exact, parse_float=_float_or_text)
            view |= {"args": plain["args"], "facts": plain.get("facts"), "request_json": exact}
            view |= {"findings": findings, "approvers": self._approvers(transaction, call)}
        return view

    def _approvers(self, transaction: Transaction, call: Request) -> list[Any]:
        spending = Spending(transaction)
        decision = self._gate.decide(call, spending)
        if decision:  # It would run unaided by now, and a human may still want to stop it.
            decision = type(decision)("escalate", decision.rulings, call, decision.policy)
        return self._gate.approvers(decision, spending)


def _unknown(request_id: object) -> UnknownId:
    return UnknownId(f"no held request has the id {quoted(str(request_id))}")


def _float_or_text(digits: str) -> float | str:
    """An approver must never be shown a rounded number."""
    number = float(digits)
    return number if Decimal(repr(number)) == Decimal(digits) else digits
