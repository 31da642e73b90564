"""The one decision path: a request, the graph's rows, the fold."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from functools import cached_property
from typing import TYPE_CHECKING, Protocol, TypedDict, TypeVar, runtime_checkable

from capgate_kg.conditions.context import Setting
from capgate_kg.decision.budgets import UNSPENT, Books
from capgate_kg.decision.decision import Decision
from capgate_kg.decision.fold import fold
from capgate_kg.decision.request import Request
from capgate_kg.graph.authority import Authority, Chain
from capgate_kg.graph.sparql import select
from capgate_kg.policy import Policy
from capgate_kg.syntax.graph_paths import Node, principal_node

if TYPE_CHECKING:
    from capgate_kg.conditions.history import History
    from capgate_kg.graph.knowledge import Knowledge

_Result = TypeVar("_Result")


@runtime_checkable
class KeepsSessions(Protocol):
    """Books that can say what has happened in a session. With any others, that is unknown."""

    def history(self, engine: "Engine", session: str, capability: str) -> "History": ...


class Approver(TypedDict):
    name: str
    level: str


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

    def decide(self, request: Request, books: Books) -> Decision:
        """Judge a checked request against the spending in `books`."""
        if not self._is_plain:
            request = self.situated(request, books)
        chain = self.authority.chain(request.agent, request.capability)
        if request.acting_for is not None:
            chain = self._with_user(chain, request.acting_for, request.capability)
        verdict, rulings = fold(chain, request, books)
        return Decision(verdict, rulings, request, self.policy.digest)

    def _with_user(self, chain: Chain, user: str, capability: str) -> Chain:
        theirs = self.authority.chain(user, capability)
        if theirs[-1].name == chain[-1].name:  # Chains that meet end alike. Judge each once.
            judged = {standing.name for standing in chain}
            theirs = tuple(standing for standing in theirs if standing.name not in judged)
        return chain + theirs

    def values_read(self, request: Request, approver: str | None = None) -> set[str]:
        """Digests of what the caller's rules, or an approver's, read from the graph."""
        if not self.reads_graph:
            return set()
        from capgate_kg.graph.values_read import values_read

        request = self.situated(request, UNSPENT)
        names = filter(None, [approver] if approver else [request.agent, request.acting_for])
        chain = (each for name in names for each in self.authority.chain(name, request.capability))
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
        graph, requester, history, (engine, its_books) = request.setting
        if self._is_plain or (engine is self and its_books is books):
            return request
        if engine is not self and self.reads_graph:
            graph, requester = self.knowledge, self._requester(request)
        history = _history(self, request, books) if self.reads_history else None
        return request.within(Setting(graph, requester, history, (self, books)))

    @cached_property
    def knowledge(self) -> "Knowledge":
        from capgate_kg.graph.knowledge import Knowledge
        from capgate_kg.graph.triples import StoredTriples

        return Knowledge(StoredTriples(self.policy.whole_graph))

    def _requester(self, request: Request) -> Node | None:
        chain = self.authority.chain(request.acting_for or request.agent, request.capability)
        last = chain[-1].principal
        return principal_node(last.iri) if last is not None and last.is_human else None

    def approvers(self, decision: Decision, books: Books | None = None) -> list[Approver]:
        """The humans who could approve an escalation, lowest level first. Otherwise none."""
        if decision.verdict != "escalate":
            return []
        request, books = decision.request, self.books if books is None else books
        if not self._is_plain:
            request = self.situated(request, books)
        humans = self.authority.holders(request.capability, humans_only=True)
        able = (name for name in humans if self.as_approver(request, name, books))
        principals = filter(None, map(self.authority.principal, able))
        return [
            {"name": human.name, "level": human.level.name}
            for human in sorted(principals, key=lambda human: (human.level.rank, human.name))
        ]

    def as_approver(self, request: Request, name: str, books: Books) -> Decision | None:
        """The call as `name` would make it, if that is a human other than the caller."""
        principal = self.authority.principal(name)
        if principal is None or not principal.is_human or name == request.agent:
            return None
        return self.decide(self.situated(request, books).asked_by(name), books)


def _history(engine: Engine, request: Request, books: Books) -> "History | None":
    from capgate_kg.conditions.history import History
    from capgate_kg.decision.given_history import history_from

    if request.history is not None:
        return history_from(request.history, request.session, request.at)
    if request.session is None:
        return None
    if isinstance(books, KeepsSessions):
        return books.history(engine, request.session, request.capability)
    return History.unknown(request.session)
