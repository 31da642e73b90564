"""Held calls, as an approver sees them. Nothing here writes."""

from collections.abc import Callable, Iterable
from typing import TypeVar

from capgate_kg.admission.owners import is_ours
from capgate_kg.admission.records import MAX_PAGE, PAGE, HeldRequest, RequestPage
from capgate_kg.admission.search import Search
from capgate_kg.admission.views import OpenCall, view
from capgate_kg.errors import RequestError, UnknownId
from capgate_kg.graph.engine import Engine
from capgate_kg.ledger import Ledger, held
from capgate_kg.ledger.held import Body, HeldCall, OpenStatus, Waiting
from capgate_kg.ledger.transaction import Transaction, hash_of, seq_of
from capgate_kg.text import quoted

PAGE_BYTES = 2 * 2**20
"""Of the calls on a page, as they are stored. A larger call has a page to itself."""

_Result = TypeVar("_Result")


class Inbox:
    """One policy's calls. With no engine it has every policy's, and cannot name approvers.

    `viewer` is the human who looks, and is told what they can do and what that would cost them.
    """

    def __init__(self, engine: Engine | None, ledger: Ledger, viewer: str | None = None) -> None:
        self._viewer = viewer
        self._engine = engine
        self._ledger = ledger

    def page(
        self,
        approver: str | None = None,
        agent: str | None = None,
        acting_for: str | None = None,
        limit: int = PAGE,
        after: str | None = None,
        status: OpenStatus = "held",
        search: Search | None = None,
    ) -> RequestPage:
        """With `approver`, the held calls that they can approve, or the approved that they did."""
        if status not in held.TRANSITIONS:
            raise RequestError('status is "held" or "approved": the log has the calls that ended')
        if type(limit) is not int or not 0 < limit <= MAX_PAGE:
            raise RequestError(f"a page holds 1 to {MAX_PAGE:,} calls")
        if (start := seq_of(after)) == 0 and after is not None:
            raise RequestError(f"after {quoted(str(after))} is not the id of a held call")
        found = search.seqs(self._ledger, agent, status) if search else None
        return self.apart(
            lambda: self._page(approver, agent, acting_for, limit, start, status, found)
        )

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
        status: OpenStatus,
        matches: set[int] | None,
    ) -> RequestPage:
        found: list[HeldRequest] = []
        size, following = 0, None
        with self._ledger.reading() as transaction:
            listed = self.among(held.waiting(transaction, agent, status), agent, acting_for)
            version = self.version(listed)  # Of all, so that a long poll needs no search.
            if matches is not None:
                listed = [each for each in listed if each.seq in matches]
            for each in listed:
                if each.seq <= start:
                    continue
                if found and (len(found) == limit or size + each.size > PAGE_BYTES):
                    following = found[-1]["id"]
                    break
                call = held.by_seq(transaction, each.seq)
                assert call is not None
                body = call.body(transaction)
                if approver is None or self._is_for(approver, transaction, call, body):
                    found.append(view(transaction, call, self._engine, self._viewer, body))
                    size += each.size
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
        """Changes with the list, its votes and the policy."""
        policy = "" if self._engine is None else self._engine.policy.digest
        return hash_of(policy + str([(each.seq, each.owner, each.changed) for each in listed]))[:16]

    def find(self, request_id: str) -> HeldRequest:
        return self.apart(lambda: self._find(request_id))

    def _find(self, request_id: str) -> HeldRequest:
        with self._ledger.reading() as transaction:
            call = self.call(transaction, request_id)
            if call is not None:
                return view(transaction, call, self._engine, self._viewer)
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

    def _is_for(self, name: str, transaction: Transaction, call: HeldCall, body: Body) -> bool:
        if self._engine is None:
            return False
        judged = OpenCall(self._engine, transaction, call, body)
        return judged.can_approve(name) if call.status == "held" else judged.can_withdraw(name)

    def _has(self, agent: str, owner: str) -> bool:
        return self._engine is None or is_ours(self._engine, agent, owner)
