"""The part of `Gate` that keeps a ledger. The work is imported when a method first needs it."""

import os
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from itertools import islice
from threading import Lock
from time import monotonic, sleep, time_ns
from typing import TYPE_CHECKING, Any, Self, TypeAlias

from capgate_kg.decision.budgets import Charge, Pot, Usage
from capgate_kg.decision.request import Amount, Request, Values
from capgate_kg.decision.rules import Budget
from capgate_kg.errors import RequestError
from capgate_kg.gate.admission import Admission
from capgate_kg.gate.deciding import Deciding
from capgate_kg.policy import Policy

if TYPE_CHECKING:
    from capgate_kg.gate.admits import Admitter
    from capgate_kg.gate.approvals import Approvals
    from capgate_kg.ledger import Ledger
    from capgate_kg.ledger.audit import Head, Verification

LedgerSource: TypeAlias = "str | os.PathLike[str] | Ledger | None"
Json: TypeAlias = dict[str, Any]

_POLL_SECONDS = 0.1


class _LedgerBooks:
    """Spending as a question sees it. The ledger is opened when a budget is first read."""

    def __init__(self, source: LedgerSource) -> None:
        if source is None:
            source = os.environ.get("CAPGATE_LEDGER") or None
        if isinstance(source, str | os.PathLike):
            source = os.fspath(source)
            if source.strip() and "://" not in source:  # A later chdir must not move the ledger.
                source = os.path.abspath(os.path.expanduser(source))  # noqa: PTH100, PTH111
        self._source = source
        self._lock = Lock()

    def ledger(self) -> "Ledger":
        source = self._source
        if source is None or isinstance(source, str):
            from capgate_kg.ledger import Ledger

            with self._lock:
                if not isinstance(self._source, Ledger):
                    self._source = Ledger(source)
                return self._source
        return source

    def close(self) -> None:
        if not (self._source is None or isinstance(self._source, str)):
            self._source.close()

    def usage(self, budget: Budget, pot: Pot, at: int) -> Usage:
        from capgate_kg.ledger.spending import Spending

        # An earlier `at` widens the window, and a later one does not narrow it.
        lag = max(time_ns() - at, 0)
        with self.ledger().reading() as transaction:
            return Spending(transaction, lag).usage(budget, pot, at)

    def room_at(self, charge: Charge, at: int) -> int | None:
        from capgate_kg.ledger.spending import Spending

        lag = max(time_ns() - at, 0)
        with self.ledger().reading() as transaction:
            return Spending(transaction, lag).room_at(charge, at)


class Admitting(Deciding):
    """Every method here raises LedgerError if the ledger cannot be used."""

    def __init__(self, policy: Policy, ledger: LedgerSource = None) -> None:
        self._ledger_books = _LedgerBooks(ledger)
        super().__init__(policy, self._ledger_books)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def ledger(self) -> "Ledger":
        """Pass it to the gate of an edited policy, to keep the same connections."""
        return self._ledger_books.ledger()

    def close(self) -> None:
        """Disconnect from the ledger. Using it again connects again."""
        self._ledger_books.close()

    def admit(
        self,
        agent: str,
        capability: str,
        amount: Amount | None = None,
        *,
        unit: str | None = None,
        args: Values | None = None,
        facts: Values | None = None,
        acting_for: str | None = None,
    ) -> Admission:
        """Decide on a call that is about to run, and charge, hold and log it in one transaction.

        Raises RequestError for a malformed request.
        """
        args = {} if args is None else args
        request = Request(agent, capability, amount, unit, args, facts, acting_for)
        return self._admitter.admit(request)

    def release(self, id: str) -> Json:
        """Give back the charges of an allowed call that never ran. Never offer this to an agent.

        Raises UnknownId or AlreadyEnded.
        """
        return self._admitter.release(id)

    def budgets(self, agent: str | None = None) -> list[Json]:
        """A meter for each pot in use, and for each unused budget: all, or one principal's."""
        from capgate_kg.gate.meters import meters

        return meters(self, self.ledger, agent)

    def plan(self, steps: Iterable[Mapping[str, Any]]) -> Json:
        """Judge requests in order, as if each ran. Writes nothing. Raises RequestError."""
        from capgate_kg.gate.plans import judge_plan

        return judge_plan(self, steps)

    def requests(self, for_approver: str | None = None, agent: str | None = None) -> list[Json]:
        """The calls that wait for an answer, oldest first."""
        return self._approvals.waiting(for_approver, agent)

    def request(self, id: str) -> Json:
        """One held request, whatever has become of it. Raises UnknownId."""
        return self._approvals.find(id)

    def approve(
        self,
        id: str,
        approver: str,
        reason: str | None = None,
        presumed: bool = False,
        *,
        valid_for: float | None = None,
    ) -> Json:
        """Let a held call run once, within `valid_for` seconds. Gives the request.

        `presumed` is for a host that shows the approver a prompt and cannot see the answer: the
        log then says "asked". Raises UnknownId, NotAnApprover or AlreadyEnded.
        """
        return self._approvals.approve(id, approver, reason, presumed, valid_for)

    def reject(self, id: str, approver: str, reason: str | None = None) -> Json:
        """Refuse a held call, or take back an unused approval. Raises as `approve` does."""
        return self._approvals.reject(id, approver, reason)

    def wait(self, id: str, timeout: float) -> Json:
        """The request, once answered. Its status is still "held" if the seconds ran out."""
        deadline = monotonic() + timeout
        while self._approvals.is_waiting(id) and (left := deadline - monotonic()) > 0:
            sleep(min(left, _POLL_SECONDS))
        return self.request(id)

    async def wait_async(self, id: str, timeout: float) -> Json:
        """As `wait`, without blocking the event loop."""
        import asyncio

        deadline = monotonic() + timeout
        is_waiting = self._approvals.is_waiting
        while await asyncio.to_thread(is_waiting, id) and (left := deadline - monotonic()) > 0:
            await asyncio.sleep(min(left, _POLL_SECONDS))
        return await asyncio.to_thread(self.request, id)

    def audit(self, *, limit: int = 100, newest_first: bool = True, **filters: Any) -> list[Json]:
        """A page of the log. Raises RequestError for a bad filter.

        Filters: `id`, `event`, `agent`, `capability`, `decision`, `approver`, the times `since`
        and `until`, and for paging `before` and `after`, which take an entry's `seq`.
        """
        from capgate_kg.ledger.audit import entries

        if not 0 <= limit < 2**31:
            raise RequestError(f"limit {limit} is not a number of entries")
        return list(islice(entries(self.ledger, newest_first=newest_first, **filters), limit))

    def audit_head(self) -> "Head":
        """The number of entries and the last hash. Keep it elsewhere, for `audit_verify`."""
        from capgate_kg.ledger.audit import head

        return head(self.ledger)

    def audit_export(self, format: str = "jsonl", **filters: Any) -> Iterator[str]:
        """The log from its start, in pieces of text, as "jsonl" or as "turtle" in PROV-O."""
        from capgate_kg.ledger import audit, export

        entries = audit.entries(self.ledger, **filters)
        if format == "turtle":
            return export.as_turtle(entries, self._iri_of)
        if format == "jsonl":
            return export.as_json_lines(entries)
        raise RequestError('the format of an export is "jsonl" or "turtle"')

    def audit_verify(self, head: str | None = None) -> "Verification":
        """Check the chain. Read "ok" in the result; "problem" names the first fault."""
        from capgate_kg.ledger.audit import verify

        return verify(self.ledger, head)

    def _iri_of(self, name: str) -> str | None:
        principal = self.authority.principal(name)
        return None if principal is None else principal.iri

    @cached_property
    def _admitter(self) -> "Admitter":
        from capgate_kg.gate.admits import Admitter

        return Admitter(self, self.ledger)

    @cached_property
    def _approvals(self) -> "Approvals":
        from capgate_kg.gate.approvals import Approvals

        return Approvals(self, self.ledger)
