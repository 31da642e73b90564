"""One held call as it stands now, for whoever is about to answer it."""

import json
from decimal import Decimal
from functools import cached_property
from itertools import filterfalse
from operator import itemgetter
from typing import Any, NamedTuple

from capgate_kg.admission.costs import costs, must_state
from capgate_kg.admission.open_books import OpenBooks
from capgate_kg.admission.records import GivenYes, HeldRequest
from capgate_kg.admission.votes import Count, Panel
from capgate_kg.decision.budgets import Pot, Usage
from capgate_kg.decision.decision import Decision
from capgate_kg.graph.engine import Approver, Engine
from capgate_kg.graph.peers import Lists
from capgate_kg.ledger import held
from capgate_kg.ledger.credentials import masked
from capgate_kg.ledger.held import Body, HeldCall, Vote
from capgate_kg.ledger.transaction import Transaction, stamp
from capgate_kg.policy.vocabulary import CG
from capgate_kg.rules import Budget
from capgate_kg.syntax import json_text

_FROM_THE_LEDGER = ("over-budget", "suspended")


class PageBooks(OpenBooks):
    """Each call on a page asks about every approver's pot, and nothing is spent meanwhile."""

    def __init__(self, transaction: Transaction) -> None:
        super().__init__(transaction)
        self._read: dict[Pot, Usage] = {}

    def usage(self, budget: Budget, pot: Pot, at: int) -> Usage:
        return self._read.get(pot) or self._read.setdefault(pot, super().usage(budget, pot, at))


class Shared(NamedTuple):
    """What the calls on one page have in common."""

    books: OpenBooks
    lists: Lists


class LiveCall:
    """A call that is held or approved, judged by the policy and the ledger as they are."""

    def __init__(
        self,
        engine: Engine,
        transaction: Transaction,
        call: HeldCall,
        body: Body,
        shared: Shared | None = None,
    ) -> None:
        self._engine, self._clock, self._call, self._body = engine, transaction.clock, call, body
        self._books, self._lists = shared or Shared(OpenBooks(transaction), {})
        self.panel = Panel(engine, body.request, self._books, body)

    @cached_property
    def now(self) -> Decision:
        return self._engine.decide(self._body.request, self._books)

    @cached_property
    def count(self) -> Count:
        return self.panel.count(self._call.votes, self._clock)

    def can_approve(self, name: str) -> bool:
        """A second yes is taken only if, since an edit, the yeses so far are enough."""
        voice = self.panel.voice(name)
        is_wanted = not self.count.has(name) or self.count.met() is not None
        return self._call.status == "held" and bool(voice and voice.ways) and is_wanted

    def can_withdraw(self, name: str) -> bool:
        human = self._engine.authority.principal(name)
        return human is not None and any(
            vote.approver == name and vote.iri in (None, human.iri) for vote in self._call.votes
        )

    def can_reject(self, name: str) -> bool:
        """Saying no takes less than saying yes, but a bystander cannot block others' work."""
        voice = self.panel.voice(name)
        if voice is None or not voice.own.codes.isdisjoint(("suspended", "agent-inactive")):
            return False
        if (
            voice.ways
            or self.can_withdraw(name)
            or name in self._engine.parties(self._body.request)
        ):
            return True
        standing = voice.own.rulings[0].standing
        is_admin = standing.principal and f"{CG}Admin" in standing.principal.means.levels_met
        return bool(standing.grants or is_admin) and not self.panel.can_approve()

    def needed(self) -> int:
        quorum = self.panel.nearest(self.count)
        return 1 if quorum is None else quorum.approvals

    def fields(self, viewer: str | None) -> dict[str, Any]:
        """Those of a `HeldRequest` that take a policy."""
        panel, count, now = self.panel, self.count, self.now
        approvers = panel.approvers(self._lists)
        may = viewer is not None and self.can_approve(viewer)
        voice = panel.voice(viewer) if may and viewer is not None else None
        own = list(voice.ways.values())[:1] if voice else []
        fields: dict[str, Any] = {
            **self._grounds(),
            "approvers": approvers,
            "must_state": must_state(now, *own),
            "costs": masked(costs(now, own, count, self._books)),
            "decisive": self._decisive(approvers),
            "can_approve": may,
            "can_reject": viewer is not None and self.can_reject(viewer),
            "can_withdraw": viewer is not None and self.can_withdraw(viewer),
            "yeses": 0,
        }
        if (quorum := panel.nearest(count)) is not None:
            fields |= {"yeses": len(count.toward(quorum)), "needed": quorum.approvals}
        return fields

    def _decisive(self, approvers: list[Approver]) -> list[str]:
        """Those whose yes would complete an approval."""
        if self._call.status != "held":
            return []
        count, others = self.count, set[str]()
        for names, voice in self.panel.able:
            lacking = min(quorum.approvals - len(count.toward(quorum)) for quorum in voice.ways)
            if lacking > 1:
                others.update(names)
            elif lacking == 1 and count.standing:
                others.update({yes.vote.approver for yes in count.standing}.intersection(names))
        everybody = map(itemgetter("name"), approvers)
        return list(filterfalse(others.__contains__, everybody) if others else everybody)

    def _grounds(self) -> dict[str, Any]:
        now, verdict = self.now, self.now.verdict
        findings = masked([each.to_dict() for each in now.findings])
        if self._body.policy == now.policy and "suspended" not in now.codes:
            # A mask can hide what the rules read, so only what the ledger says is judged again.
            kept = [it for it in self._body.findings if it["code"] not in _FROM_THE_LEDGER]
            findings = kept + [it for it in findings if it["code"] in _FROM_THE_LEDGER]
            verdict = "escalate" if findings else "allow"
        return {"decision_now": verdict, "findings": findings}


def view(
    transaction: Transaction,
    call: HeldCall,
    engine: Engine | None,
    viewer: str | None = None,
    body: Body | None = None,
    shared: Shared | None = None,
) -> HeldRequest:
    """`viewer` is the human who asks, if one does. `body` saves reading it again."""
    body = (body or call.body(transaction)) if call.status in held.TRANSITIONS else None
    record = _as_stored(transaction, call, body)
    if body is not None and body.request.session is not None:
        from capgate_kg.admission.sessions.overview import overview

        record["before"] = overview(transaction, engine, body.request.session)
    if body is not None and engine is not None:
        judged = LiveCall(engine, transaction, call, body, shared)
        record.update(judged.fields(viewer))  # type: ignore[typeddict-item]
        for yes in record["votes"]:
            yes["counts"] = judged.count.has(yes["approver"])
    return record


def _as_stored(transaction: Transaction, call: HeldCall, body: Body | None) -> HeldRequest:
    subject, last = call.subject, call.votes[-1] if call.votes else None
    vote = None if call.status == "held" else last
    exact = None if body is None else json_text.dumps(body.request.to_dict())
    plain = json.loads(exact or "{}", parse_float=_float_or_text)
    findings = [] if body is None else body.findings
    votes = [_given(transaction, it, body is None) for it in call.votes if it.kind != "rejection"]
    needed = [it.needed for it in call.votes if it.kind != "rejection"][-1:]
    return {
        "id": call.id,
        "status": call.status,
        "agent": subject["agent"],
        "capability": subject["capability"],
        "acting_for": subject.get("acting_for"),
        "target": subject.get("target"),
        "session": None if body is None else body.request.session,
        "before": None,
        "amount": subject.get("amount"),
        "unit": subject.get("unit"),
        "args": plain.get("args"),
        "facts": plain.get("facts"),
        "request_json": exact,
        "masked": body is not None and body.policy is not None,
        "facts_read": call.facts_read,
        "decision_now": None,
        "findings": findings,
        "costs": [],
        "votes": votes,
        "yeses": sum(yes["counts"] for yes in votes),
        "needed": int(max(needed or [it.get("approvals", 1) for it in findings], default=1)),
        "decisive": [],
        "approvers": [] if body is None else None,
        "must_state": [],
        "held_at": call.held_at,
        "expires_at": None if call.expires is None else transaction.shown(call.expires),
        "approver": vote.approver if vote else None,
        "reason": vote.reason if vote else None,
        "presumed": vote is not None and vote.kind == "asked",
        "answered_at": stamp(vote.given.wall) if vote else None,
        "stated_amount": last.amount if last else None,
        "stated_per": last.per if last else None,
        "can_approve": False,
        "can_reject": False,
        "can_withdraw": False,
    }


def _given(transaction: Transaction, vote: Vote, has_ended: bool) -> GivenYes:
    return {
        "approver": vote.approver,
        "reason": vote.reason,
        "presumed": vote.kind == "asked",
        "given_at": stamp(vote.given.wall),
        "expires_at": stamp(vote.given.wall + vote.lasts),
        "counts": has_ended or vote.is_in_date(transaction.clock),
    }


def _float_or_text(digits: str) -> float | str:
    """An approver must never be shown a rounded number."""
    number = float(digits)
    return number if Decimal(repr(number)) == Decimal(digits) else digits
