"""Steps judged together before any runs, each after those before it, as if they had run."""

from collections.abc import Collection, Hashable, Iterable, Sequence
from time import time_ns
from typing import Any, NamedTuple

from capgate_kg.admission.calls import Call, Calls
from capgate_kg.admission.costs import approved_charges
from capgate_kg.admission.open_books import OpenBooks
from capgate_kg.admission.records import Plan
from capgate_kg.conditions.history import EarlierCall, History
from capgate_kg.decision.budgets import Books, Charge, Pot, Usage
from capgate_kg.decision.decision import Decision
from capgate_kg.decision.fold import SEVERITY
from capgate_kg.decision.given_history import UNNAMED_SESSION, history_from
from capgate_kg.decision.request import Request
from capgate_kg.decision.roster import Roster
from capgate_kg.graph.engine import Engine
from capgate_kg.graph.peers import Lists, split
from capgate_kg.ledger import Ledger
from capgate_kg.ledger.clock import Clock
from capgate_kg.ledger.digests import digest_of
from capgate_kg.ledger.held import HeldCall, Vote
from capgate_kg.ledger.spending import id_of
from capgate_kg.rules import Budget, Standing
from capgate_kg.syntax.numbers import EXACT, total

_NOTHING = Usage(0, 0)


class _Step(NamedTuple):
    call: Call
    answer: HeldCall | None  # The rejection or approval that `admit` would meet.
    past: History | None  # Before the plan began. The steps of one session share it.


class _Recorded:
    """The real books, of which a plan reads each part once."""

    def __init__(self, books: Books) -> None:
        self._books, self._usage = books, dict[tuple[Pot, int], Usage]()
        self.room_at, self.roster = books.room_at, books.roster()
        self._spenders: dict[tuple[str, int], Collection[str] | None] = {}

    def usage(self, budget: Budget, pot: Pot, at: int) -> Usage:
        if (usage := self._usage.get((pot, at))) is None:
            usage = self._usage[pot, at] = self._books.usage(budget, pot, at)
        return usage

    def spenders(self, budget: Budget, at: int) -> Collection[str] | None:
        if (budget.iri, at) not in self._spenders:
            self._spenders[budget.iri, at] = self._books.spenders(budget, at)
        return self._spenders[budget.iri, at]


class _Planned:
    """The real books, plus what a plan has spent so far. Each of `approvers` has paid the same."""

    def __init__(self, books: _Recorded, approvers: Collection[str]) -> None:
        self._books, self._approvers = books, approvers
        self._planned: dict[Hashable, Usage] = {}
        self._payers: dict[str, set[str]] = {}
        self._roster = books.roster
        self.session = History.unknown(None)  # That of the step being judged.

    def roster(self, chain: Sequence[Standing] | None = None) -> Roster | None:
        return self._roster and self._roster.narrowed(chain)

    def history(self, engine: Engine, session: str, capability: str | None) -> History:
        return self.session

    def usage(self, budget: Budget, pot: Pot, at: int) -> Usage:
        recorded, holder = self._books.usage(budget, pot, at), pot.holder
        has_paid = holder in self._approvers or holder in self._payers.get(pot.budget, ())
        if not has_paid or (planned := self._planned.get(self.key(pot))) is None:
            return recorded
        return Usage(total((recorded.spent, planned.spent)), recorded.calls + planned.calls)

    def spenders(self, budget: Budget, at: int) -> Collection[str] | None:
        """With `approvers`, it is true only among them."""
        recorded, payers = self._books.spenders(budget, at), self._payers.get(budget.iri)
        return recorded if recorded is None or not payers else payers.union(recorded)

    def key(self, pot: Pot) -> Hashable:
        is_each = pot.holder in self._approvers
        return is_each, id_of(Pot(pot.budget, "", pot.key) if is_each else pot)

    def room_at(self, charge: Charge, at: int) -> int | None:
        """When the plan up to this step would fit."""
        spent, calls = self._planned.get(self.key(charge.pot), _NOTHING)
        budget = charge.budget
        rest = budget._replace(
            limit=None if budget.limit is None else EXACT.subtract(budget.limit, spent),
            max_calls=None if budget.max_calls is None else budget.max_calls - calls,
        )
        return self._books.room_at(charge._replace(budget=rest), at)

    def spend(self, charges: Iterable[Charge]) -> None:
        for _, pot, amount in charges:
            spent, calls = self._planned.get(self.key(pot), _NOTHING)
            self._planned[self.key(pot)] = Usage(total((spent, amount)), calls + 1)
            if pot.holder not in self._approvers:
                self._payers.setdefault(pot.budget, set()).add(pot.holder)


class _Run:
    """One pass through the steps."""

    def __init__(
        self, engine: Engine, recorded: _Recorded, approvers: Collection[str] = ()
    ) -> None:
        self._engine = engine
        self._used: set[str] = set()
        self._histories: dict[History, History] = {}
        self.books = _Planned(recorded, approvers)

    def judge(self, step: _Step) -> tuple[Decision, list[Charge]]:
        """The decision, and what the step costs if it runs."""
        if (past := step.past) is not None:
            self.books.session = self._histories.get(past) or self._histories.setdefault(
                past, past.copy()
            )
        decision = self._engine.decide(step.call.request, self.books)
        if "suspended" in decision.codes:
            return decision, []
        if step.answer is not None and step.answer.id not in self._used:
            if step.answer.status == "approved":  # Whatever the verdict, this call ends it.
                self._used.add(step.answer.id)
            if step.answer.status == "rejected" or decision.verdict == "escalate":
                answered, charges, _ = step.call.answered(decision, step.answer, self.books, None)
                if answered.status != "held":
                    return answered, charges
        return decision, [] if decision.verdict == "deny" else decision.charges()

    def ran(self, step: _Step, decision: Decision, charges: list[Charge]) -> None:
        """How a step will end is unknown."""
        self.books.spend(charges)
        if step.past is not None and decision.verdict != "deny":
            request = step.call.request
            self.books.session.add(EarlierCall(request.capability, request.at, request.args or {}))

    def approve_all(self, steps: list[_Step], names: set[str]) -> tuple[set[str], list[set[str]]]:
        """Those who can, with their own budgets paying for each yes. A step can need others' too.

        Then those whose yes to some step would cost otherwise, who need a run of their own.
        """
        others: list[set[str]] = []
        for step in steps:
            decision, charges = self.judge(step)
            if decision.verdict == "escalate":
                cohorts = self._engine.poll(step.call.request, self.books).cohorts(names)
                priced = [
                    (approved_charges(decision, list(voice.ways.values())[:1]), alike)
                    for alike, voice in cohorts
                    if voice.ways
                ]
                if not (parts := split(priced, lambda each: self._cost(each[0]))):
                    return set(), others
                names, *rest = (set().union(*(alike for _, alike in part)) for part in parts)
                charges = priced[0][0]
                others += rest
            self.ran(step, decision, charges)
        return names, others

    def _cost(self, charges: list[Charge]) -> Hashable:
        return frozenset((self.books.key(pot), amount) for _, pot, amount in charges)


def _able_throughout(
    engine: Engine, recorded: _Recorded, steps: list[_Step], names: set[str]
) -> set[str]:
    if not names:
        return names
    # The steps themselves draw on some humans' pots, and those cannot stand for anybody else's.
    apart = set().union(*(engine.parties(step.call.request) for step in steps))
    apart.update(vote.approver for it in steps if it.answer for vote in it.answer.votes)
    for human in filter(None, map(engine.authority.principal, names)):
        if human.acts_for is not None:
            apart.update(link.name for link in engine.authority.chain(human.name, ""))
    able, runs = set[str](), [*({name} for name in names & apart), names - apart]
    while runs:
        if together := runs.pop():
            found, others = _Run(engine, recorded, together).approve_all(steps, together)
            able |= found
            runs += others
    return able


def judge_plan(engine: Engine, ledger: Ledger, listed: list[tuple[Request, Any]]) -> Plan:
    calls = Calls(engine)
    steps = _steps(engine, ledger, [calls.of(request) for request, _ in listed])
    recorded = _Recorded(engine.books)
    run = _Run(engine, recorded)
    reports: list[dict[str, Any]] = []
    made: Lists = {}
    for step in steps:
        decision, charges = run.judge(step)
        reports.append(
            {**decision.to_dict(), "approvers": engine.approvers(decision, run.books, made)}
        )
        run.ran(step, decision, charges)
    candidates: list[Any] = next(
        (r["approvers"] for r in reports if r["decision"] == "escalate"), []
    )
    able = _able_throughout(engine, recorded, steps, {human["name"] for human in candidates})
    return {
        "decision": max((report["decision"] for report in reports), key=SEVERITY.__getitem__),
        "steps": reports,
        "approvers": [human.copy() for human in candidates if human["name"] in able],
        "policy": engine.policy.digest,
    }


def _steps(engine: Engine, ledger: Ledger, calls: list[Call]) -> list[_Step]:
    steps = []
    pasts: dict[str, History] = {}
    if engine.asks_a_store:
        for call in calls:
            call.graph_read  # noqa: B018 - A slow store must not hold the ledger.
    with ledger.reading() as transaction:
        for call in calls:
            found = call.earlier(transaction)
            if found is not None and found.status == "approved":
                found = found._replace(votes=_lasting(found.votes, call.request, transaction.clock))
            elif found is not None and found.status == "held":
                found = None
            past = _past(engine, OpenBooks(transaction), call.request, pasts)
            steps.append(_Step(call, found if found and found.votes else None, past))
    return steps


def _lasting(votes: list[Vote], step: Request, clock: Clock) -> list[Vote]:
    """A presumed approval is nobody's word, and a later step may outlast a real one."""
    return [
        vote
        for vote in votes
        if vote.kind != "asked"
        and vote.is_in_date(clock)
        and step.at <= max(vote.given.wall + vote.lasts, time_ns())
    ]


def _past(
    engine: Engine, books: OpenBooks, request: Request, pasts: dict[str, History]
) -> History | None:
    """A request that brought a history gives it up, so that the plan's own is read."""
    session, given = request.session, request.history
    if not engine.reads_history or (session is None and given is None):
        return None
    request.session, request.history = session or UNNAMED_SESSION, None
    if (key := digest_of([session, given])) not in pasts:
        if given is None:
            pasts[key] = books.history(engine, request.session, None).copy()
        else:
            pasts[key] = history_from(given, session, request.at)
    return pasts[key]
