"""Answering held requests."""

from typing import Any

from capgate_kg.admission.inbox import Inbox, unknown
from capgate_kg.errors import AlreadyEnded, ApprovalError, NotAnApprover, RequestError
from capgate_kg.graph.engine import Engine
from capgate_kg.ledger import Ledger, held
from capgate_kg.ledger.held import HeldCall
from capgate_kg.ledger.spending import Spending
from capgate_kg.ledger.transaction import Transaction
from capgate_kg.syntax.times import SECOND
from capgate_kg.text import did_you_mean, shorten

MAX_REASON_LENGTH = 2000
MAX_APPROVAL_DAYS = 366
PRESUMED_SECONDS = 60
"""A host that presumes an approval admits the call at once. If it dies first, little is left."""

_ENDINGS = {
    "approved": "is already approved",
    "rejected": "was rejected",
    "used": "was approved, and has run",
    "expired": "has expired",
    "allowed": "has ended: the policy came to allow the call",
    "denied": "has ended: the policy came to deny the call",
}


class Approvals:
    def __init__(self, engine: Engine, ledger: Ledger) -> None:
        self._engine = engine
        self._ledger = ledger
        self._inbox = Inbox(engine, ledger)

    def approve(
        self, request_id: str, name: str, reason: str | None, presumed: bool, seconds: float | None
    ) -> dict[str, Any]:
        if seconds is None:
            seconds = PRESUMED_SECONDS if presumed else self._ledger.approval_seconds
        if not 0 < seconds <= MAX_APPROVAL_DAYS * 86400:
            raise RequestError(
                f"an approval lasts more than no time, and at most {MAX_APPROVAL_DAYS} days"
            )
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
        self._inbox.is_waiting(request_id)  # A mistyped path must not become a new ledger.
        with self._ledger.writing() as transaction:
            held.expire(transaction)
            request = held.by_id(transaction, request_id)
            # Raised once the transaction is over, so that what has expired stays erased.
            refusal = self._refusal(transaction, request, name, status) if request else None
            if request is not None and refusal is None:
                answer = {"approver": name, "reason": reason or None}
                now = transaction.clock.wall
                term = [now, now + int(seconds * SECOND)]
                request.record["answer"] = {**answer, "presumed": event == "asked", "term": term}
                request.move(transaction, status, seconds)
                view = self._inbox.view(transaction, request)
                terms = {"expires_at": view["expires_at"], "policy": self._engine.policy.digest}
                transaction.append(event, {**request.subject(), **answer, **terms})
                return view
        raise refusal or unknown(request_id, self._ledger)

    def _refusal(
        self, transaction: Transaction, request: HeldCall, name: str, status: str
    ) -> ApprovalError | None:
        if request.status != "held" and (request.status, status) != ("approved", "rejected"):
            return AlreadyEnded(f"request {request.id} {_ENDINGS[request.status]}")
        call, spending = request.arguments(transaction)[0], Spending(transaction)
        theirs = self._engine.as_approver(call, name, spending)
        if theirs is None:
            humans = self._engine.authority.holders(call.capability, humans_only=True)
            hint = did_you_mean(name, humans)
            why = f"the policy has no human of that name{f' ({hint})' if hint else ''}"
            why = "nobody answers their own request" if name == call.agent else why
        elif not theirs:
            why = "; ".join(theirs.reasons)
        elif (
            status == "approved" and (now := self._engine.decide(call, spending)).verdict == "deny"
        ):
            why = f"the call is now denied: {'; '.join(now.reasons)}"
        else:
            return None
        return NotAnApprover(f"{shorten(name)} cannot answer request {request.id}: {why}")
