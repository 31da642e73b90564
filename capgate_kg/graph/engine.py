"""The one decision path: a request, the graph's rows, the fold."""

from typing import TypedDict

from capgate_kg.decision.budgets import Books
from capgate_kg.decision.decision import Decision
from capgate_kg.decision.fold import fold
from capgate_kg.decision.request import Request
from capgate_kg.graph.authority import Authority
from capgate_kg.policy import Policy


class Approver(TypedDict):
    name: str
    level: str


class Engine:
    """Answers "may I?" and "who could?" for one policy."""

    def __init__(self, policy: Policy, books: Books) -> None:
        if not isinstance(policy, Policy):
            raise TypeError("to make a gate from a file, folder or graph, call Gate.load(...)")
        self.policy = policy
        self.authority = Authority(policy)
        self.books = books

    def decide(self, request: Request, books: Books) -> Decision:
        """Judge a checked request against the spending in `books`."""
        chain = self.authority.chain(request.agent, request.capability)
        if request.acting_for is not None:
            theirs = self.authority.chain(request.acting_for, request.capability)
            if theirs[-1].name == chain[-1].name:  # Chains that meet end alike. Judge each once.
                judged = {standing.name for standing in chain}
                theirs = tuple(standing for standing in theirs if standing.name not in judged)
            chain += theirs
        verdict, rulings = fold(chain, request, books)
        return Decision(verdict, rulings, request, self.policy.digest)

    def approvers(self, decision: Decision, books: Books | None = None) -> list[Approver]:
        """The humans who could approve an escalation, lowest level first. Otherwise none."""
        if decision.verdict != "escalate":
            return []
        request, books = decision.request, self.books if books is None else books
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
        return self.decide(request.asked_by(name), books)
