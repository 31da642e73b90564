"""The one decision path: a request, the graph's rows, the fold."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple, Protocol, TypedDict, TypeVar, runtime_checkable

from capgate_kg.conditions.context import Setting
from capgate_kg.decision.budgets import UNSPENT, Books
from capgate_kg.decision.decision import Decision
from capgate_kg.decision.fold import fold, fold_with
from capgate_kg.decision.request import NO_SETTING, Request
from capgate_kg.graph.authority import Authority, Chain
from capgate_kg.graph.sparql import select
from capgate_kg.policy import Policy
from capgate_kg.rules import ALONE, Quorum
from capgate_kg.syntax.graph_paths import Node, principal_node

if TYPE_CHECKING:
    from capgate_kg.conditions.history import History
    from capgate_kg.graph.cohorts import Poll
    from capgate_kg.graph.knowledge import Knowledge
    from capgate_kg.graph.peers import Lists

_Result = TypeVar("_Result")


@runtime_checkable
class KeepsSessions(Protocol):
    """Books that can say what has happened in a session. With any others, that is unknown."""

    def history(self, engine: "Engine", session: str, capability: str) -> "History": ...


class Approver(TypedDict):
    name: str
    level: str


class Voice(NamedTuple):
    """What one human's yes to a call is worth. With no `ways`, nothing."""

    own: Decision  # The call as they would make it.
    ways: dict[Quorum, Decision]  # Each that it counts toward, and the ruling that allows that.


class Engine:
    """Answers "may I?" and "who could?" for one policy."""

    asks_a_store = False

    def __init__(self, policy: Policy, books: Books) -> None:
        if not isinstance(policy, Policy):
            raise TypeError("to make a gate from a file, folder or graph, call Gate.load(...)")
        self.policy = policy
        self.authority = Authority(policy)
        self.books = books
        reads = {row[0].value for row in select(policy.store, "surroundings")}
        self.reads_graph, self.reads_history = "graph" in reads, "history" in reads
        self._is_plain = not reads
        self._settings: dict[
            str, Setting
        ] = {}  # By whom a call is for, where that is all it takes.

    def decide(self, request: Request, books: Books) -> Decision:
        """Judge a checked request against the spending in `books`."""
        if not self._is_plain:
            request = self.situated(request, books)
        if request.acting_for is None:
            chain = self.authority.chain(request.agent, request.capability)
        else:
            chain = _chain_of(request, self.authority)
        if (roster := books.roster(chain)) is None:
            verdict, rulings = fold(chain, request, books)
        else:
            if roster.loans:
                from capgate_kg.graph.lending import for_one_chain

                chain = _chain_of(request, for_one_chain(self.authority, roster, request.at))
            verdict, rulings = fold_with(roster, chain, request, books)
        return Decision(verdict, rulings, request, self.policy.digest)

    def authority_at(self, at: int, books: Books) -> Authority:
        """`authority`, with the roles that are on loan at some time."""
        roster = books.roster() if self.authority.rules.lendable else None
        if roster is None or not roster.loans:
            return self.authority
        from capgate_kg.graph.lending import with_loans

        return with_loans(self.authority, roster, at)

    @property
    def widest(self) -> Authority:
        """With every role that can be lent in everybody's hands: all that a loan could bring."""
        if not self.authority.rules.lendable:
            return self.authority
        from capgate_kg.graph.lending import lent_to_all

        return lent_to_all(self.authority, self.authority.rules.lendable)

    def values_read(self, request: Request, approver: str | None = None) -> set[str]:
        """Digests of what the caller's rules, or an approver's, read from the graph."""
        if not self.reads_graph:
            return set()
        from capgate_kg.graph.values_read import values_read

        request = self.situated(request, UNSPENT)
        names = filter(None, [approver] if approver else [request.agent, request.acting_for])
        widest = self.widest  # So that the answer does not move with each loan.
        chain = (each for name in names for each in widest.chain(name, request.capability))
        return values_read(chain, request)

    def apart(self, work: Callable[[], _Result], request: Request | None = None) -> _Result:
        """Do work that locks the ledger, with no wait for an endpoint while it does.

        Where it needs an answer, it is stopped, and started again once that has been read.
        """
        return work()

    def one_reading(self) -> AbstractContextManager[object]:
        """Within it, all decisions share what they read from an endpoint."""
        return nullcontext()

    def refresh(self) -> None:
        """Bring `authority` up to date with the principals and roles at an endpoint."""

    def situated(self, request: Request, books: Books) -> Request:
        """The request with what surrounds it, which then stays while approvers are judged."""
        is_fresh = request.setting is NO_SETTING and books is self.books
        name = request.acting_for or request.agent
        if is_fresh and (setting := self._settings.get(name)):
            return request.within(setting)
        graph, requester, history, (engine, its_books), quorum = request.setting
        if self._is_plain or (engine is self and its_books is books):
            return request
        if engine is not self and self.reads_graph:
            graph, requester = self.knowledge, self._requester(request)
        history = _history(self, request, books) if self.reads_history else None
        setting = Setting(graph, requester, history, (self, books), quorum)
        lasts = is_fresh and not (self.reads_history or self.asks_a_store)
        if lasts and self.authority.principal(name):
            self._settings[name] = setting
        return request.within(setting)

    @cached_property
    def knowledge(self) -> "Knowledge":
        from capgate_kg.graph.knowledge import Knowledge
        from capgate_kg.graph.triples import StoredTriples

        return Knowledge(StoredTriples(self.policy.whole_graph))

    def _requester(self, request: Request) -> Node | None:
        chain = self.authority.chain(request.acting_for or request.agent, request.capability)
        last = chain[-1].principal
        return principal_node(last.iri) if last is not None and last.is_human else None

    def approvers(
        self, decision: Decision, books: Books | None = None, made: "Lists | None" = None
    ) -> list[Approver]:
        """The humans who could approve an escalation, lowest level first. Otherwise none."""
        if decision.verdict != "escalate":
            return []
        poll = self.poll(decision.request, self.books if books is None else books)
        return poll.ranked(poll.cohorts(), made)

    def poll(self, request: Request, books: Books) -> "Poll":
        """The way to judge many humans for one call."""
        from capgate_kg.graph.cohorts import Poll

        return Poll(self, request, books)

    def voice(self, request: Request, name: str, books: Books) -> Voice | None:
        """None unless `name` is a human other than the caller."""
        principal = self.authority.principal(name)
        if principal is None or not principal.is_human or name == request.agent:
            return None
        theirs = self.situated(request, books).asked_by(name)
        if own := self.decide(theirs, books):
            return Voice(own, {ALONE: own})
        if "needs-approvals" not in own.codes:
            return Voice(own, {})
        links = [ruling.standing for ruling in own.rulings]
        has_a_part = not self.parties(request).isdisjoint(link.name for link in links)
        ways = {}
        for quorum in sorted({q for it in links for g in it.grants if (q := g.capability.quorum)}):
            if not (quorum.independent and has_a_part):
                counted = theirs.within(theirs.setting._replace(quorum=quorum))
                if ruled := self.decide(counted, books):
                    ways[quorum] = ruled
        return Voice(own, ways)

    def parties(self, request: Request) -> set[str]:
        """The names of all who have a part in a call: its caller, and those whom it is for."""
        names, chain = filter(None, (request.agent, request.acting_for)), self.authority.chain
        return {link.name for name in names for link in chain(name, request.capability)}


def _chain_of(request: Request, authority: Authority) -> Chain:
    """The caller's chain, and then its user's."""
    chain = authority.chain(request.agent, request.capability)
    if request.acting_for is None:
        return chain
    theirs = authority.chain(request.acting_for, request.capability)
    if theirs[-1].name == chain[-1].name:  # Chains that meet end alike. Judge each once.
        judged = {standing.name for standing in chain}
        theirs = tuple(standing for standing in theirs if standing.name not in judged)
    return chain + theirs


def _history(engine: Engine, request: Request, books: Books) -> "History | None":
    from capgate_kg.conditions.history import History

    if request.history is not None:
        from capgate_kg.decision.given_history import history_from

        return history_from(request.history, request.session, request.at)
    if request.session is None:
        return None
    if isinstance(books, KeepsSessions):
        return books.history(engine, request.session, request.capability)
    return History.unknown(request.session)
