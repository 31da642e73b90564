"""Steps judged together before any runs, each against what those before it would spend."""

from collections.abc import Iterable, Mapping
from itertools import islice
from typing import Any

from capgate_kg.decision.budgets import Books, Charge, Pot, Usage
from capgate_kg.decision.fold import SEVERITY
from capgate_kg.decision.request import Request, checked_fields
from capgate_kg.decision.rules import Budget
from capgate_kg.errors import RequestError
from capgate_kg.gate.deciding import Deciding
from capgate_kg.syntax.numbers import EXACT, total

MAX_STEPS = 1000

_NOTHING = Usage(0, 0)


class _Planned:
    """The real books, plus what a plan has spent so far."""

    def __init__(self, books: Books, recorded: dict[tuple[Pot, int], Usage]) -> None:
        self._books = books
        self._recorded = recorded
        self._planned: dict[Pot, Usage] = {}

    def usage(self, budget: Budget, pot: Pot, at: int) -> Usage:
        if (pot, at) not in self._recorded:
            self._recorded[pot, at] = self._books.usage(budget, pot, at)
        recorded, planned = self._recorded[pot, at], self._planned.get(pot, _NOTHING)
        return Usage(total((recorded.spent, planned.spent)), recorded.calls + planned.calls)

    def room_at(self, charge: Charge, at: int) -> int | None:
        """When the plan up to this step would fit."""
        spent, calls = self._planned.get(charge.pot, _NOTHING)
        budget = charge.budget
        rest = budget._replace(
            limit=None if budget.limit is None else EXACT.subtract(budget.limit, spent),
            max_calls=None if budget.max_calls is None else budget.max_calls - calls,
        )
        return self._books.room_at(charge._replace(budget=rest), at)

    def spend(self, charges: Iterable[Charge]) -> None:
        """One call's charges: the largest to each pot."""
        ascending = sorted(charges, key=lambda charge: charge.amount)
        for pot, amount in {charge.pot: charge.amount for charge in ascending}.items():
            spent, calls = self._planned.get(pot, _NOTHING)
            self._planned[pot] = Usage(total((spent, amount)), calls + 1)


def judge_plan(gate: Deciding, steps: Iterable[Mapping[str, Any]]) -> dict[str, Any]:
    requests = _requests(steps)
    recorded: dict[tuple[Pot, int], Usage] = {}
    books = _Planned(gate.books, recorded)
    reports: list[dict[str, Any]] = []
    for request in requests:
        decision = gate.decide(request, books)
        reports.append({**decision.to_dict(), "approvers": gate.approvers(decision, books)})
        if decision.verdict != "deny":  # An escalated step runs if it is approved.
            books.spend(decision.charges())
    candidates: list[Any] = next(
        (r["approvers"] for r in reports if r["decision"] == "escalate"), []
    )
    return {
        "decision": max((report["decision"] for report in reports), key=SEVERITY.__getitem__),
        "steps": reports,
        "approvers": [
            human
            for human in candidates
            if _can_approve_all(gate, requests, human["name"], _Planned(gate.books, recorded))
        ],
        "policy": gate.policy.digest,
    }


def _can_approve_all(gate: Deciding, requests: list[Request], name: str, books: _Planned) -> bool:
    """The plan again, with this human's own budgets paying for each approval."""
    for request in requests:
        decision = gate.decide(request, books)
        if decision.verdict == "allow":
            books.spend(decision.charges())
        elif decision.verdict == "escalate":
            theirs = gate.as_approver(request, name, books)
            if not theirs:
                return False
            books.spend((*decision.charges(), *theirs.charges()))
    return True


def _requests(steps: Iterable[Mapping[str, Any]]) -> list[Request]:
    if isinstance(steps, str | bytes | Mapping) or not isinstance(steps, Iterable):
        raise RequestError("a plan must be a list of requests")
    listed = list(islice(steps, MAX_STEPS + 1))
    if not 0 < len(listed) <= MAX_STEPS:
        raise RequestError(f"a plan must have 1 to {MAX_STEPS:,} steps")
    requests, now = [], None
    for number, step in enumerate(listed, 1):
        try:
            request = Request(**checked_fields(step))
        except RequestError as error:
            raise RequestError(f"step {number}: {error}") from None
        if step.get("at") is None:
            now = request.at = now or request.at
        requests.append(request)
    return requests
