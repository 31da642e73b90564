"""Held calls, as an approver sees them. Nothing here writes."""

from collections.abc import Callable, Iterable
from time import time_ns
from typing import TypeVar

from capgate_kg.admission.open_books import OpenBooks
from capgate_kg.admission.owners import is_ours
from capgate_kg.admission.records import MAX_PAGE, PAGE, HeldRequest, RequestPage
from capgate_kg.admission.search import Search
from capgate_kg.admission.views import LiveCall, PageBooks, Shared, view
from capgate_kg.admission.votes import Panel
from capgate_kg.errors import RequestError, UnknownId
from capgate_kg.graph.engine import Engine
from capgate_kg.ledger import Ledger, held
from capgate_kg.ledger.held import Body, HeldCall, OpenStatus
from capgate_kg.ledger.transaction import Transaction, hash_of, seq_of
from capgate_kg.ledger.waiting import Shelf, Tally, Waiting
from capgate_kg.text import quoted

PAGE_BYTES = 2 * 2**20
"""Of the calls on a page, as they are stored. A larger call has a page to itself."""

_Result = TypeVar("_Result")
_Row = TypeVar("_Row", Tally, Waiting)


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
        shelf = Shelf(status, agent, acting_for)
        found = search.seqs(self._ledger, shelf) if search else None
        return self.apart(lambda: self._page(approver, shelf, limit, start, found))

    def apart(self, work: Callable[[], _Result]) -> _Result:
        """Judge held calls by today's approvers, with no wait for an endpoint in a transaction."""
        if self._engine is None:
            return work()
        with self._engine.one_reading():
            self._engine.refresh()
            return self._engine.apart(work)

    def _page(
        self, approver: str | None, shelf: Shelf, limit: int, start: int, matches: set[int] | None
    ) -> RequestPage:
        found: list[HeldRequest] = []
        size, following = 0, None
        with self._ledger.reading() as transaction:
            shared = Shared(PageBooks(transaction), {})
            tallies = self._ours(shelf.tallies(transaction))
            if matches is None:
                total = sum(each.calls for each in tallies)
                likely = self._likely(approver, shelf, shared.books)
                listed: Iterable[Waiting] = shelf.calls(transaction, start, likely)
            else:
                listed = self._ours(it for it in shelf.calls(transaction) if it.seq in matches)
                total = len(listed)
            ours = {(each.agent, each.owner) for each in tallies}
            for each in listed if ours else ():
                if each.seq <= start or (each.agent, each.owner) not in ours:
                    continue
                if found and (len(found) == limit or size + each.size > PAGE_BYTES):
                    following = found[-1]["id"]
                    break
                body = held.body_of(transaction, each.seq)
                if approver is not None and self._has_no_say(approver, shelf, body, shared):
                    continue
                call = held.by_seq(transaction, each.seq)
                assert call is not None
                if approver is None or self._is_for(approver, transaction, call, body, shared):
                    found.append(view(transaction, call, self._engine, self._viewer, body, shared))
                    size += each.size
        version = self.version(tallies)  # Of all, so that a long poll needs no search.
        return {"requests": found, "next": following, "total": total, "version": version}

    def _likely(
        self, approver: str | None, shelf: Shelf, books: OpenBooks
    ) -> Callable[[str], bool] | None:
        """Whether an approver holds a name. They can approve no call to any other."""
        if approver is None or self._engine is None or shelf.status != "held":
            return None
        chain = self._engine.authority_at(time_ns(), books).chain
        return lambda name: bool(chain(approver, name)[0].grants)

    def _ours(self, rows: Iterable[_Row]) -> list[_Row]:
        return [each for each in rows if self._has(each.agent, each.owner)]

    def version(self, tallies: Iterable[Tally]) -> str:
        """Changes with the list, its votes and the policy."""
        policy = "" if self._engine is None else self._engine.policy.digest
        return hash_of(policy + str([*map(tuple, self._ours(tallies))]))[:16]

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

    def _has_no_say(self, name: str, shelf: Shelf, body: Body, shared: Shared) -> bool:
        """This rules out most calls, before their votes are read."""
        if self._engine is None or shelf.status != "held":
            return False
        voice = Panel(self._engine, body.request, shared.books, body).voice(name)
        return not (voice and voice.ways)

    def _is_for(
        self, name: str, transaction: Transaction, call: HeldCall, body: Body, shared: Shared
    ) -> bool:
        if self._engine is None:
            return False
        judged = LiveCall(self._engine, transaction, call, body, shared)
        return judged.can_approve(name) if call.status == "held" else judged.can_withdraw(name)

    def _has(self, agent: str, owner: str) -> bool:
        return self._engine is None or is_ours(self._engine, agent, owner)
