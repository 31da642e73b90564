"""Held calls, as an approver sees them. Nothing here writes."""

import json
from collections.abc import Callable, Iterable
from decimal import Decimal
from typing import NamedTuple, TypeVar

from capgate_kg.admission.costs import must_state
from capgate_kg.admission.open_books import OpenBooks
from capgate_kg.admission.owners import is_ours
from capgate_kg.admission.records import MAX_PAGE, PAGE, HeldRequest, Overview, RequestPage, ToState
from capgate_kg.decision.budgets import Books
from capgate_kg.errors import RequestError, UnknownId
from capgate_kg.graph.engine import Approver, Engine
from capgate_kg.ledger import Ledger, held
from capgate_kg.ledger.held import Body, HeldCall, Waiting
from capgate_kg.ledger.transaction import Transaction, hash_of, seq_of, stamp
from capgate_kg.syntax import json_text
from capgate_kg.text import quoted

PAGE_BYTES = 2 * 2**20
"""Of the calls on a page, as they are stored. A larger call has a page to itself."""

_Result = TypeVar("_Result")


class Who(NamedTuple):
    """Who can approve a call, what they have to supply, and what came before it."""

    approvers: list[Approver] | None
    must_state: list[ToState]
    before: Overview | None


class Inbox:
    """One policy's calls. With no engine it has every policy's, and cannot name approvers."""

    def __init__(self, engine: Engine | None, ledger: Ledger) -> None:
        self._engine = engine
        self._ledger = ledger

    def page(
        self,
        approver: str | None = None,
        agent: str | None = None,
        acting_for: str | None = None,
        limit: int = PAGE,
        after: str | None = None,
    ) -> RequestPage:
        if type(limit) is not int or not 0 < limit <= MAX_PAGE:
            raise RequestError(f"a page holds 1 to {MAX_PAGE:,} calls")
        if (start := seq_of(after)) == 0 and after is not None:
            raise RequestError(f"after {quoted(str(after))} is not the id of a held call")
        return self.apart(lambda: self._page(approver, agent, acting_for, limit, start))

    def apart(self, work: Callable[[], _Result]) -> _Result:
        """Judge held calls by today's approvers, with no wait for an endpoint in a transaction."""
        if self._engine is None:
            return work()
        with self._engine.one_reading():
            self._engine.refresh()
            return self._engine.apart(work)

    def _page(
        self,
        approver: str | None,
        agent: str | None,
        acting_for: str | None,
        limit: int,
        start: int,
    ) -> RequestPage:
        found: list[HeldRequest] = []
        size, following = 0, None
        with self._ledger.reading() as transaction:
            listed = self.among(held.waiting(transaction, agent), agent, acting_for)
            books = OpenBooks(transaction)
            for each in listed:
                if each.seq <= start:
                    continue
                if found and (len(found) == limit or size + each.size > PAGE_BYTES):
                    following = found[-1]["id"]
                    break
                call = held.by_seq(transaction, each.seq)
                assert call is not None
                body = call.body(transaction)
                if approver is None or self.can_answer(approver, body, books):
                    found.append(view(transaction, call, body, self.who(transaction, body)))
                    size += each.size
        version = self.version(listed)
        return {"requests": found, "next": following, "total": len(listed), "version": version}

    def among(
        self, waiting: Iterable[Waiting], agent: str | None, acting_for: str | None
    ) -> list[Waiting]:
        return [
            each
            for each in waiting
            if agent in (None, each.agent)
            and acting_for in (None, each.acting_for)
            and self._has(each.agent, each.owner)
        ]

    def version(self, listed: Iterable[Waiting]) -> str:
        """Changes when the list or the policy does."""
        policy = "" if self._engine is None else self._engine.policy.digest
        return hash_of(policy + str([(each.seq, each.owner) for each in listed]))[:16]

    def find(self, request_id: str) -> HeldRequest:
        return self.apart(lambda: self._find(request_id))

    def _find(self, request_id: str) -> HeldRequest:
        with self._ledger.reading() as transaction:
            call = self.call(transaction, request_id)
            if call is not None and call.status in held.TRANSITIONS:
                body = call.body(transaction)
                return view(transaction, call, body, self.who(transaction, body))
            if call is not None:
                return view(transaction, call)
        raise self.unknown(request_id)

    def is_waiting(self, request_id: str) -> bool:
        with self._ledger.reading() as transaction:
            call = self.call(transaction, request_id)
        if call is None:
            raise self.unknown(request_id)
        return call.status == "held"

    def call(self, transaction: Transaction, request_id: str) -> HeldCall | None:
        call = held.by_id(transaction, request_id)
        return call if call is not None and self._has(call.subject["agent"], call.owner) else None

    def unknown(self, request_id: object) -> UnknownId:
        whose, name = " of this policy" * (self._engine is not None), self._ledger.name
        return UnknownId(f"no held request{whose} has the id {quoted(str(request_id))} in {name}")

    def can_answer(self, name: str, body: Body, books: Books) -> bool:
        theirs = self._engine and self._engine.as_approver(body.request, name, books)
        if theirs is not None and body.policy == theirs.policy:
            # A mask can hide what their rules read, so all but their budgets was judged beforehand.
            return name in body.able and "over-budget" not in theirs.codes
        return bool(theirs)

    def who(self, transaction: Transaction, body: Body) -> Who:
        before, books = None, OpenBooks(transaction)
        if body.request.session is not None:
            from capgate_kg.admission.sessions.overview import overview

            before = overview(transaction, self._engine, body.request.session)
        if (engine := self._engine) is None:
            return Who(None, [], before)
        request, authority = body.request, engine.authority
        names = authority.holders(request.capability, humans_only=True)
        able = [name for name in names if self.can_answer(name, body, books)]
        humans = sorted(filter(None, map(authority.principal, able)), key=lambda it: it.level.rank)
        approvers: list[Approver] = [{"name": it.name, "level": it.level.name} for it in humans]
        return Who(approvers, must_state(engine.decide(request, books)), before)

    def _has(self, agent: str, owner: str) -> bool:
        return self._engine is None or is_ours(self._engine, agent, owner)


def view(
    transaction: Transaction, call: HeldCall, body: Body | None = None, who: Who | None = None
) -> HeldRequest:
    subject, vote = call.subject, call.votes[-1] if call.votes else None
    exact = None if body is None else json_text.dumps(body.request.to_dict())
    plain = json.loads(exact or "{}", parse_float=_float_or_text)
    return {
        "id": call.id,
        "status": call.status,
        "agent": subject["agent"],
        "capability": subject["capability"],
        "acting_for": subject.get("acting_for"),
        "target": subject.get("target"),
        "session": None if body is None else body.request.session,
        "before": None if who is None else who.before,
        "amount": subject.get("amount"),
        "unit": subject.get("unit"),
        "args": plain.get("args"),
        "facts": plain.get("facts"),
        "request_json": exact,
        "masked": body is not None and body.policy is not None,
        "facts_read": call.facts_read,
        "findings": [] if body is None else body.findings,
        "approvers": [] if who is None else who.approvers,
        "must_state": [] if who is None else who.must_state,
        "held_at": call.held_at,
        "expires_at": None if call.expires is None else transaction.shown(call.expires),
        "approver": vote.approver if vote else None,
        "reason": vote.reason if vote else None,
        "presumed": vote is not None and vote.kind == "asked",
        "answered_at": stamp(vote.given.wall) if vote else None,
        "stated_amount": vote.amount if vote else None,
        "stated_per": vote.per if vote else None,
    }


def _float_or_text(digits: str) -> float | str:
    """An approver must never be shown a rounded number."""
    number = float(digits)
    return number if Decimal(repr(number)) == Decimal(digits) else digits
