"""The part of `Gate` that keeps a ledger. The work is imported when a method first needs it."""

from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from time import monotonic, sleep
from typing import TYPE_CHECKING, Any, Self, TypeAlias

from capgate_kg.decision.request import Amount, Request, Values
from capgate_kg.gate.admission import Admission
from capgate_kg.gate.bookkeeping.books import LedgerBooks, LedgerSource
from capgate_kg.gate.deciding import Deciding
from capgate_kg.policy import Policy

if TYPE_CHECKING:
    from capgate_kg.gate.bookkeeping.admits import Admitter
    from capgate_kg.gate.bookkeeping.approvals import Approvals
    from capgate_kg.gate.bookkeeping.inbox import Inbox
    from capgate_kg.ledger import Ledger
    from capgate_kg.ledger.audit import Head
    from capgate_kg.ledger.verification import Verification

Json: TypeAlias = dict[str, Any]

_POLL_SECONDS = 0.1


class Admitting(Deciding):
    """Every method here raises LedgerError if the ledger cannot be used."""

    def __init__(self, policy: Policy, ledger: LedgerSource = None) -> None:
        self._ledger_books = LedgerBooks(ledger)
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
        from capgate_kg.gate.bookkeeping.releases import release

        return release(self.ledger, id, self.policy.digest)

    def budgets(self, agent: str | None = None) -> list[Json]:
        """A meter for each pot in use, and for each unused budget: all, or one principal's."""
        from capgate_kg.gate.bookkeeping.meters import meters

        return meters(self, self.ledger, agent)

    def plan(self, steps: Iterable[Mapping[str, Any]]) -> Json:
        """Judge requests in order, as if each ran. Writes nothing. Raises RequestError."""
        from capgate_kg.gate.bookkeeping.plans import judge_plan

        return judge_plan(self, self.ledger, steps)

    def requests(self, for_approver: str | None = None, agent: str | None = None) -> list[Json]:
        """The calls that wait for an answer, oldest first."""
        return self._inbox.waiting(for_approver, agent)

    def request(self, id: str) -> Json:
        """One held request, whatever has become of it. Raises UnknownId."""
        return self._inbox.find(id)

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
        while self._inbox.is_waiting(id) and (left := deadline - monotonic()) > 0:
            sleep(min(left, _POLL_SECONDS))
        return self.request(id)

    async def wait_async(self, id: str, timeout: float) -> Json:
        """As `wait`, without blocking the event loop."""
        import asyncio

        deadline = monotonic() + timeout
        is_waiting = self._inbox.is_waiting
        while await asyncio.to_thread(is_waiting, id) and (left := deadline - monotonic()) > 0:
            await asyncio.sleep(min(left, _POLL_SECONDS))
        return await asyncio.to_thread(self.request, id)

    def audit(self, *, limit: int = 100, newest_first: bool = True, **filters: Any) -> list[Json]:
        """A page of the log. Raises RequestError for a bad filter.

        Filters: `id`, `event`, `agent`, `capability`, `decision`, `approver`, the times `since`
        and `until`, and for paging `before` and `after`, which take an entry's `seq`.
        """
        from capgate_kg.ledger.audit import page

        return page(self.ledger, limit, newest_first=newest_first, **filters)

    def audit_head(self) -> "Head":
        """The number of entries and the last hash. Keep it elsewhere, for `audit_verify`."""
        from capgate_kg.ledger.audit import head

        return head(self.ledger)

    def audit_export(self, format: str = "jsonl", **filters: Any) -> Iterator[str]:
        """The log from its start, in pieces of text, as "jsonl" or as "turtle" in PROV-O."""
        from capgate_kg.ledger.export import export

        return export(self.ledger, format, self._iri_of, **filters)

    def audit_verify(self, head: str | None = None) -> "Verification":
        """Check the chain and the spending. Read "ok"; "problem" names the first fault."""
        from capgate_kg.ledger.verification import verify

        return verify(self.ledger, head)

    def _iri_of(self, name: str) -> str | None:
        principal = self.authority.principal(name)
        return None if principal is None else principal.iri

    @cached_property
    def _admitter(self) -> "Admitter":
        from capgate_kg.gate.bookkeeping.admits import Admitter

        return Admitter(self, self.ledger)

    @cached_property
    def _approvals(self) -> "Approvals":
        from capgate_kg.gate.bookkeeping.approvals import Approvals

        return Approvals(self, self.ledger)

    @cached_property
    def _inbox(self) -> "Inbox":
        from capgate_kg.gate.bookkeeping.inbox import Inbox

        return Inbox(self, self.ledger)
