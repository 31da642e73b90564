"""Answering held calls."""

from typing import Literal, NamedTuple

from capgate_kg.admission.admit import as_approver
from capgate_kg.admission.costs import has_amount, must_state, why_uncharged
from capgate_kg.admission.inbox import Inbox, view
from capgate_kg.admission.open_books import OpenBooks
from capgate_kg.admission.records import HeldRequest
from capgate_kg.decision.request import Amount, checked_amount, checked_name
from capgate_kg.errors import AlreadyEnded, NotAnApprover, RequestError
from capgate_kg.graph.engine import Engine
from capgate_kg.ledger import Ledger, held
from capgate_kg.ledger.credentials import masked
from capgate_kg.ledger.held import Body, HeldCall, HeldStatus, Vote
from capgate_kg.ledger.transaction import Transaction
from capgate_kg.syntax.numbers import Number, spell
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


class _Answer(NamedTuple):
    kind: Literal["approval", "asked", "rejection"]
    name: str
    reason: str | None
    seconds: float
    amount: Number | None = None
    per: str | None = None

    @property
    def status(self) -> HeldStatus:
        return "rejected" if self.kind == "rejection" else "approved"


class Approvals:
    def __init__(self, engine: Engine, ledger: Ledger) -> None:
        self._engine = engine
        self._ledger = ledger
        self._inbox = Inbox(engine, ledger)

    def approve(
        self,
        request_id: str,
        name: str,
        reason: str | None,
        presumed: bool,
        seconds: float | None,
        amount: Amount | None,
        per: str | None,
    ) -> HeldRequest:
        if seconds is None:
            seconds = PRESUMED_SECONDS if presumed else self._ledger.approval_seconds
        if not 0 < seconds <= MAX_APPROVAL_DAYS * 86400:
            raise RequestError(
                f"an approval lasts more than no time, and at most {MAX_APPROVAL_DAYS} days"
            )
        if per is not None and not checked_name("per", per).strip():
            raise RequestError("per is blank")
        stated = None if amount is None else checked_amount(amount)
        answer = _Answer("asked" if presumed else "approval", name, reason, seconds, stated, per)
        return self._inbox.apart(lambda: self._record(request_id, answer))

    def reject(self, request_id: str, name: str, reason: str | None) -> HeldRequest:
        answer = _Answer("rejection", name, reason, self._ledger.hold_seconds)
        return self._inbox.apart(lambda: self._record(request_id, answer))

    def _record(self, request_id: str, answer: _Answer) -> HeldRequest:
        name, reason = answer.name, answer.reason
        if not isinstance(name, str):
            raise RequestError(f"the approver must be text, not {type(name).__name__}")
        if reason is not None and (not isinstance(reason, str) or len(reason) > MAX_REASON_LENGTH):
            raise RequestError(f"a reason must be text of at most {MAX_REASON_LENGTH:,} characters")
        reason = masked(reason)
        # A reader does the slow work, and a refused answer neither locks nor creates the ledger.
        with self._ledger.reading() as transaction:
            body = self._open(transaction, request_id, answer).body(transaction)
            self._check(transaction, request_id, body, answer)
            is_kept = answer.status in held.TRANSITIONS
            who = self._inbox.who(transaction, body) if is_kept else None
        human = self._engine.authority.principal(name)
        assert human is not None
        # A mask may hide what their rules read. They are judged again when the approval is used.
        read = sorted(self._engine.values_read(body.request, name)) if body.policy is None else None
        with self._ledger.writing() as transaction:
            held.expire(transaction)
            call = self._open(transaction, request_id, answer)
            self._check(transaction, request_id, body, answer)
            amount = None if answer.amount is None else spell(answer.amount)
            term = transaction.clock.reading, int(answer.seconds * SECOND)
            vote = Vote(answer.kind, name, human.iri, reason or None, *term, amount, answer.per)
            call = call._replace(votes=[*call.votes, vote._replace(graph_read=read)])
            call = call.moved(transaction, answer.status, vote.lasts)
            entry = {**call.subject, "approver": name, "reason": vote.reason}
            if amount is not None:
                entry["stated_amount"] = amount
            entry["expires_at"] = transaction.shown(held.expiry(transaction, vote.lasts))
            transaction.append(answer.kind, {**entry, "policy": self._engine.policy.digest})
        return view(transaction, call, body if is_kept else None, who)

    def _open(self, transaction: Transaction, request_id: str, answer: _Answer) -> HeldCall:
        call = self._inbox.call(transaction, request_id)
        if call is None:
            raise self._inbox.unknown(request_id)
        if answer.status not in held.TRANSITIONS.get(call.status, ()):
            raise AlreadyEnded(f"request {call.id} {_ENDINGS[call.status]}")
        return call

    def _check(
        self, transaction: Transaction, request_id: str, body: Body, answer: _Answer
    ) -> None:
        if why := self._objection(body, answer, OpenBooks(transaction)):
            raise NotAnApprover(f"{shorten(answer.name)} cannot answer request {request_id}: {why}")

    def _objection(self, body: Body, answer: _Answer, books: OpenBooks) -> str | None:
        engine, request, name = self._engine, body.request, answer.name
        theirs = as_approver(engine, request, name, answer.amount, books)
        if name == request.agent:
            return "nobody answers their own request"
        if theirs is None:
            hint = did_you_mean(
                name, engine.authority.holders(request.capability, humans_only=True)
            )
            return f"the policy has no human of that name{f' ({hint})' if hint else ''}"
        if not self._inbox.can_answer(name, body, books):
            return "they could not make this call" if theirs else "; ".join(theirs.reasons)
        if not theirs and theirs.request.amount != request.amount:
            return "; ".join(theirs.reasons)
        if answer.status == "rejected":
            return None
        now = engine.decide(request, books)
        if now.verdict == "deny" and body.policy != now.policy:
            return f"the call is now denied: {'; '.join(now.reasons)}"
        lacking, own = must_state(now, theirs), now.rulings[0]
        if answer.amount not in (None, own.amount) and all(map(has_amount, now.rulings)):
            return f"the call gives its own amount, {own.amount}, so no other can be stated"
        if answer.per is not None and all(each["name"] != "per" for each in lacking):
            return "no budget lacks a value at cg:per, so none can be stated"
        return why_uncharged(lacking, answer.amount, answer.per)
