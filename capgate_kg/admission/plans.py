"""Steps judged together before any runs, each against what those before it would spend."""

from collections.abc import Iterable, Mapping
from itertools import islice
from time import time_ns
from typing import Any, NamedTuple, TypeAlias

from capgate_kg.admission.admit import Admitter, Call
from capgate_kg.admission.costs import approved_charges
from capgate_kg.admission.records import Plan
from capgate_kg.decision.budgets import Books, Charge, Pot, Usage
from capgate_kg.decision.decision import Decision
from capgate_kg.decision.fold import SEVERITY
from capgate_kg.decision.request import Request, checked_fields
from capgate_kg.errors import RequestError
from capgate_kg.graph.engine import Engine
from capgate_kg.ledger import Ledger
from capgate_kg.ledger.held import HeldCall
from capgate_kg.ledger.spending import id_of
from capgate_kg.rules import Budget
from capgate_kg.syntax.numbers import EXACT, total

MAX_STEPS = 1000

_NOTHING = Usage(0, 0)

_Recorded: TypeAlias = dict[tuple[Pot, int], Usage]


class _Step(NamedTuple):
    call: Call
    answer: HeldCall | None  # The rejection or approval that `admit` would meet.


class _Planned:
    """The real books, plus what a plan has spent so far."""

    def __init__(self, books: Books, recorded: _Recorded) -> None:
        self._books = books
        self._recorded = recorded
        self._planned: dict[str, Usage] = {}

    def usage(self, budget: Budget, pot: Pot, at: int) -> Usage:
        if (pot, at) not in self._recorded:
            self._recorded[pot, at] = self._books.usage(budget, pot, at)
        recorded, planned = self._recorded[pot, at], self._planned.get(id_of(pot), _NOTHING)
        return Usage(total((recorded.spent, planned.spent)), recorded.calls + planned.calls)

    def room_at(self, charge: Charge, at: int) -> int | None:
        """When the plan up to this step would fit."""
        spent, calls = self._planned.get(id_of(charge.pot), _NOTHING)
        budget = charge.budget
        rest = budget._replace(
            limit=None if budget.limit is None else EXACT.subtract(budget.limit, spent),
            max_calls=None if budget.max_calls is None else budget.max_calls - calls,
        )
        return self._books.room_at(charge._replace(budget=rest), at)

    def spend(self, charges: Iterable[Charge]) -> None:
        for _, pot, amount in charges:
            spent, calls = self._planned.get(id_of(pot), _NOTHING)
            self._planned[id_of(pot)] = Usage(total((spent, amount)), calls + 1)


class _Run:
    """One pass through the steps."""

    def __init__(self, engine: Engine, recorded: _Recorded) -> None:
        self._engine = engine
        self._used: set[str] = set()
        self.books = _Planned(engine.books, recorded)

    def judge(self, step: _Step) -> tuple[Decision, list[Charge]]:
        """The decision, and what the step costs if it runs."""
        decision = self._engine.decide(step.call.request, self.books)
        if step.answer is not None and step.answer.id not in self._used:
            if step.answer.status == "approved":  # Whatever the verdict, this call ends it.
                self._used.add(step.answer.id)
            if step.answer.status == "rejected" or decision.verdict == "escalate":
                answered = step.call.answered(decision, step.answer, self.books)
                if not isinstance(answered, str):
                    return answered
        return decision, [] if decision.verdict == "deny" else decision.charges()

    def can_approve_all(self, steps: list[_Step], name: str) -> bool:
        """With this human's own budgets paying for each approval."""
        for step in steps:
            decision, charges = self.judge(step)
            if decision.verdict == "escalate":
                theirs = self._engine.as_approver(step.call.request, name, self.books)
                if not theirs:
                    return False
                charges = approved_charges(decision, theirs)
            self.books.spend(charges)
        return True


def judge_plan(engine: Engine, ledger: Ledger, listed: Iterable[Mapping[str, Any]]) -> Plan:
    steps = _with_answers(list(map(Admitter(engine, ledger).call, _requests(listed))), ledger)
    recorded: _Recorded = {}
    run = _Run(engine, recorded)
    reports: list[dict[str, Any]] = []
    for step in steps:
        decision, charges = run.judge(step)
        reports.append({**decision.to_dict(), "approvers": engine.approvers(decision, run.books)})
        run.books.spend(charges)
    candidates: list[Any] = next(
        (r["approvers"] for r in reports if r["decision"] == "escalate"), []
    )
    return {
        "decision": max((report["decision"] for report in reports), key=SEVERITY.__getitem__),
        "steps": reports,
        "approvers": [
            human
            for human in candidates
            if _Run(engine, recorded).can_approve_all(steps, human["name"])
        ],
        "policy": engine.policy.digest,
    }


def _with_answers(calls: list[Call], ledger: Ledger) -> list[_Step]:
    steps = []
    with ledger.reading() as transaction:
        for call in calls:
            found = call.earlier(transaction)
            if found is not None and found.status == "approved":
                vote = found.votes[-1]
                # A presumed approval is nobody's word, and a later step may outlast a real one.
                outlasted = call.request.at > max(vote.given.wall + vote.lasts, time_ns())
                if vote.kind == "asked" or outlasted or not vote.is_in_date(transaction.clock):
                    found = None
            steps.append(_Step(call, found if found and found.votes else None))
    return steps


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
