"""Answering held calls."""

from decimal import Decimal
from typing import Literal, NamedTuple, TypeAlias

from capgate_kg.admission.costs import has_amount, must_state, why_uncharged
from capgate_kg.admission.inbox import Inbox
from capgate_kg.admission.records import HeldRequest
from capgate_kg.admission.views import LiveCall, view
from capgate_kg.decision.budgets import key_of
from capgate_kg.decision.phrases import describe_quorum
from capgate_kg.decision.request import Amount, checked_amount, checked_name
from capgate_kg.errors import AlreadyEnded, NotAnApprover, RequestError
from capgate_kg.graph.engine import Engine
from capgate_kg.ledger import Ledger, held
from capgate_kg.ledger.details import checked_reason
from capgate_kg.ledger.held import Body, HeldCall, Vote
from capgate_kg.ledger.transaction import Transaction
from capgate_kg.rules import ALONE
from capgate_kg.syntax.numbers import spell
from capgate_kg.syntax.times import SECOND
from capgate_kg.text import did_you_mean, quoted, shorten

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


Kind: TypeAlias = Literal["approval", "asked", "rejection", "withdrawal"]


class _Answer(NamedTuple):
    kind: Kind
    seconds: float = 0
    amount: str | None = None
    per: str | None = None
    name: str = ""
    reason: str | None = None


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
        kind: Kind = "asked" if presumed else "approval"
        text = None if stated is None else spell(stated)
        return self._answer(request_id, name, reason, _Answer(kind, seconds, text, per))

    def reject(self, request_id: str, name: str, reason: str | None) -> HeldRequest:
        answer = _Answer("rejection", self._ledger.hold_seconds)
        return self._answer(request_id, name, reason, answer)

    def withdraw(self, request_id: str, name: str, reason: str | None) -> HeldRequest:
        return self._answer(request_id, name, reason, _Answer("withdrawal"))

    def _answer(
        self, request_id: str, name: str, reason: str | None, answer: _Answer
    ) -> HeldRequest:
        if not isinstance(name, str):
            raise RequestError(f"the approver must be text, not {type(name).__name__}")
        answer = answer._replace(name=name, reason=checked_reason(reason))
        call, body = self._inbox.apart(lambda: self._record(request_id, answer))
        return self._inbox.apart(lambda: self._shown(call, body, name))

    def _record(self, request_id: str, answer: _Answer) -> tuple[HeldCall, Body]:
        engine, name = self._engine, answer.name
        # A reader does the slow work, and a refused answer neither locks nor creates the ledger.
        with self._ledger.reading() as transaction:
            call = self._open(transaction, request_id, answer)
            body = call.body(transaction)
            self._check(transaction, call, body, answer)
            needed = LiveCall(engine, transaction, call, body).needed()
        # A mask may hide what their rules read. They are judged again when the approval is used.
        read = sorted(engine.values_read(body.request, name)) if body.policy is None else None
        with self._ledger.writing() as transaction:
            held.expire(transaction)
            call = self._open(transaction, request_id, answer)
            self._check(transaction, call, body, answer)
            votes = [each for each in call.votes if each.approver != name]
            if answer.kind != "withdrawal":
                human = engine.authority.principal(name)
                assert human is not None
                term = transaction.clock.reading, int(answer.seconds * SECOND)
                vote = Vote(answer.kind, name, human.iri, answer.reason, *term, answer.amount)
                votes.append(vote._replace(per=answer.per, graph_read=read, needed=needed))
            call = self._settle(transaction, call._replace(votes=votes), body, answer)
            entry = {**call.subject, "approver": name, "reason": answer.reason}
            if answer.amount is not None:
                entry["stated_amount"] = answer.amount
            if answer.kind != "withdrawal":
                entry["expires_at"] = transaction.shown(held.expiry(transaction, votes[-1].lasts))
            if call.status == "held":
                entry["status"] = call.status
            transaction.append(answer.kind, {**entry, "policy": engine.policy.digest})
        return call, body

    def _shown(self, call: HeldCall, body: Body, name: str) -> HeldRequest:
        """As this answer left it, whatever has happened since."""
        with self._ledger.reading() as transaction:
            return view(transaction, call, self._engine, name, body)

    def _settle(
        self, transaction: Transaction, call: HeldCall, body: Body, answer: _Answer
    ) -> HeldCall:
        """Give a call the status that its votes now come to."""
        if answer.kind == "rejection":
            return call.moved(transaction, "rejected", call.votes[-1].lasts)
        count = LiveCall(self._engine, transaction, call, body).count
        votes = [yes.vote for yes in count.standing]
        if answer.kind != "withdrawal" and not count.has(answer.name):
            why = next(why for vote, why in count.void if vote.approver == answer.name)
            raise NotAnApprover(f"{shorten(answer.name)} cannot answer request {call.id}: {why}")
        if (quorum := count.met()) is not None:
            enough = [yes.vote for yes in count.toward(quorum)[: quorum.approvals]]
            lasts = min(held.time_left(transaction.clock, it.given, it.lasts) for it in enough)
            votes = [each._replace(needed=quorum.approvals) for each in votes]
            return call._replace(votes=votes).moved(transaction, "approved", lasts)
        if call.status == "held":
            return call._replace(votes=votes).saved(transaction)
        hold_time = int(self._ledger.hold_seconds * SECOND)
        return call._replace(votes=votes).moved(transaction, "held", hold_time)

    def _open(self, transaction: Transaction, request_id: str, answer: _Answer) -> HeldCall:
        call = self._inbox.call(transaction, request_id)
        if call is None:
            raise self._inbox.unknown(request_id)
        takes_back = answer.kind in ("rejection", "withdrawal") and call.status == "approved"
        if call.status != "held" and not takes_back:
            raise AlreadyEnded(f"request {call.id} {_ENDINGS[call.status]}")
        return call

    def _check(self, transaction: Transaction, call: HeldCall, body: Body, answer: _Answer) -> None:
        judged, name = LiveCall(self._engine, transaction, call, body), answer.name
        if why := self._objection(judged, body, answer):
            raise NotAnApprover(f"{shorten(name)} cannot answer request {call.id}: {why}")
        if answer.kind in ("approval", "asked") and not judged.can_approve(name):
            raise AlreadyEnded(f"request {call.id} has {name}'s yes already: it needs another's")

    def _objection(self, judged: LiveCall, body: Body, answer: _Answer) -> str | None:
        request, name = body.request, answer.name
        if answer.kind == "withdrawal":
            return None if judged.can_withdraw(name) else "it has no yes of theirs to take back"
        if name == request.agent:
            return "nobody answers their own request"
        amount = None if answer.amount is None else Decimal(answer.amount)
        if (voice := judged.panel.voice(name, amount)) is None:
            humans = self._engine.authority.holders(request.capability, humans_only=True)
            hint = did_you_mean(name, humans)
            return f"the policy has no human of that name{f' ({hint})' if hint else ''}"
        if answer.kind == "rejection" and judged.can_reject(name):
            return None
        if not voice.ways or answer.kind == "rejection":
            return (
                "; ".join(voice.own.reasons) if not voice.own else "they could not make this call"
            )
        if answer.kind == "asked" and ALONE not in voice.ways:
            return f"a prompt cannot stand for {describe_quorum(min(voice.ways))}"
        now = judged.now
        if now.verdict == "deny" and (body.policy != now.policy or "suspended" in now.codes):
            return f"the call is now denied: {'; '.join(now.reasons)}"
        lacking, own = must_state(now, *voice.ways.values()), now.rulings[0]
        if amount not in (None, own.amount) and all(map(has_amount, now.rulings)):
            return f"the call gives its own amount, {own.amount}, so no other can be stated"
        if answer.per is not None and all(each["name"] != "per" for each in lacking):
            return "no budget lacks a value at cg:per, so none can be stated"
        if (
            answer.per is not None
            and (per := judged.count.per)
            and key_of(per) != key_of(answer.per)
        ):
            return f"another approver has stated {quoted(per)} for cg:per"
        return why_uncharged(lacking, answer.amount, answer.per)
