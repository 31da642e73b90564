"""Gives the same random commands to several gates on one ledger, and to the naive ledger."""

import random
from collections import Counter
from contextlib import ExitStack
from fractions import Fraction
from functools import partial
from unittest.mock import patch

from capgate_kg import ApprovalError, Gate, RequestError
from capgate_kg.admission import memberships
from capgate_kg.ledger import Ledger
from capgate_kg.ledger.tentative import Tentative
from capgate_kg.syntax.times import SECOND
from tests.differential import desk
from tests.differential.compare import load
from tests.differential.desk import AGENTS, CUSTOMERS, GROUPS, HUMANS, edition
from tests.differential.oracle_ledger import WAITING, NaiveLedger
from tests.differential.oracle_policy import Reading
from tests.differential.oracle_roster import DAY, HOUR, REFUSED
from tests.ledger.support import Clocks

GATES = 3
_WRITES = {"admit": 40, "approve": 22, "reject": 2, "withdraw": 3, "release": 3, "record": 6}
_WRITES |= {"tell": 2, "suspend": 2, "resume": 5, "grant": 4, "revoke": 1, "sign_in": 4}
_STEPS = _WRITES | {"wait": 5, "reload": 3, "look": 4}


class Disagreement(AssertionError):
    pass


def editions(seeds, folder):
    """Each as the oracle has it, and loaded."""
    return [(Reading(policy), load(policy, folder).policy) for policy in map(edition, seeds)]


def interleave(seed, steps, policies, location):
    """Counts each command by its outcome. Raises Disagreement, with the commands so far."""
    clocks = Clocks()
    with ExitStack() as stack:
        stack.enter_context(patch("capgate_kg.ledger.clock.monotonic_ns", lambda: clocks.steady))
        # That pause is for questions, which remember the roster. Nothing here asks one.
        stack.enter_context(patch("capgate_kg.ledger.suspensions.sleep"))
        # After a clash a gate would take the lock for a while, and could not be overtaken.
        stack.enter_context(patch("capgate_kg.ledger.connections._LOCKED_AFTER_A_CLASH", 0))
        opened = (Ledger(location, clock=lambda: clocks.wall) for _ in range(GATES))
        play = _Play(random.Random(seed), policies, list(map(stack.enter_context, opened)), clocks)
        for _ in range(steps):
            play.step(_STEPS, play.rng.randrange(GATES))
        play.look(0)
        play.read_the_log()
    return play.seen


class _Play:
    """Each command takes the number of the gate that gets it."""

    def __init__(self, rng, policies, ledgers, clocks):
        self.rng, self.clocks, self.ledgers = rng, clocks, ledgers
        self.editions, self.policies, self.gates = policies, {}, {}
        self.model, self.seen, self.trail = NaiveLedger(clocks.wall // SECOND), Counter(), []
        self.call_ids, self.loan_ids, self.is_overtaking = [], [], False
        for at in range(GATES):
            self.reload(at)

    def step(self, weights, at):
        getattr(self, self.rng.choices(list(weights), list(weights.values()))[0])(at)

    def reload(self, at):
        self.policies[at], loaded = self.editions[number := self.rng.randrange(len(self.editions))]
        self.gates[at] = Gate(loaded, self.ledgers[at])
        self.trail.append(f"gate {at} loads edition {number}")

    def wait(self, _):
        seconds = self.rng.choice(
            [600, 600, 1800, 1800, HOUR, HOUR, 3 * HOUR] * 2 + [DAY - HOUR, DAY]
        )
        # A gate reads its own clock to cut a loan short, so that very instant is stepped over.
        loans = self.model.loans + self.model.memberships
        seconds += 2 * any(loan.start == self.model.now for loan in loans)
        # So is a session's last one, since the ledger's time can be nanoseconds ahead.
        idle = (self.model.now + seconds - each.touched for each in self.model.sessions.values())
        seconds += 2 * (DAY in idle)
        self.clocks.wait(seconds)
        self.model.wait(seconds)
        self.trail.append(f"{seconds} s pass")

    def admit(self, at):
        request, commit = self._request(), Tentative.commit

        def late(transaction):
            """Another gate writes after this one has judged the call, and before it commits."""
            if not self.is_overtaking and self.rng.random() < 0.6:
                self.is_overtaking, other = True, (at + 1) % GATES
                self.seen["overtaken"] += 1
                self.clocks.wall += 1000  # Two gates hardly ever read the very same time.
                self.trail.append(f"gate {at} has judged {request}")
                if self.rng.random() < 0.4:
                    self._admit(other, request)
                else:
                    self.step(_WRITES, other)
                self.is_overtaking = False
            commit(transaction)

        with patch.object(Tentative, "commit", late):
            self._admit(at, request)

    def _admit(self, at, request):
        got = self.gates[at].admit(**request)
        if got.id not in self.call_ids:
            self.call_ids.append(got.id)
        self._agree(at, "admit", (got.verdict, got.status, self.call_ids.index(got.id)), request)

    def approve(self, at):
        if (place := self._place(lambda call: call.status in WAITING)) is not None:
            stated = desk.random_statement(self.rng, self.model.calls[place].request)
            seconds = self.rng.choice([HOUR, HOUR, 4 * HOUR])
            self._answer(at, "approve", place, HUMANS, valid_for=seconds, **stated)

    def reject(self, at):
        if (place := self._place(lambda call: call.status in WAITING)) is not None:
            self._answer(at, "reject", place, HUMANS)

    def withdraw(self, at):
        if (place := self._place(lambda call: call.status in WAITING and call.yeses)) is not None:
            self._answer(at, "withdraw", place, HUMANS + list(self.model.calls[place].yeses) * 8)

    def _answer(self, at, command, place, humans, **more):
        method, human = getattr(self.gates[at], command), self.rng.choice(humans)
        got = _attempt(lambda: method(self.call_ids[place], human, **more)["status"])
        self._agree(at, command, got, place, human, *more.values())

    def release(self, at):
        if (place := self._place(lambda call: call.ran_at)) is not None:
            self._agree(at, "release", _done(self.gates[at].release, self.call_ids[place]), place)

    def record(self, at):
        if (place := self._place(lambda call: call.told.get("capability") == "look")) is not None:
            result = self.rng.choice([None, {"ok": False}, {"ok": True}, {"ok": True}])
            got = _done(self.gates[at].record, self.call_ids[place], result, failed=not result)
            self._agree(at, "record", got, place, result)

    def tell(self, at):
        words = self._session(), f"Write to {self.rng.choice(CUSTOMERS)}."
        self._agree(at, "tell", _done(self.gates[at].tell, *words), *words)

    def suspend(self, at):
        name = self.rng.choice(sorted({*AGENTS, *HUMANS} - self.model.suspended) or [None])
        if name:
            self._agree(at, "suspend", _done(self.gates[at].suspend, name), name)

    def resume(self, at):
        name = self.rng.choice(sorted(self.model.suspended) or HUMANS)
        self._agree(at, "resume", _done(self.gates[at].resume, name), name)

    def grant(self, at):
        pick = self.rng.choice
        terms = "Duty", pick(AGENTS + HUMANS), pick([1, 2, 4]) * HOUR, pick(["ann", "boss", "bea"])
        got = _attempt(lambda: self.loan_ids.append(self.gates[at].grant(*terms, "Why")["id"]))
        self._agree(at, "grant", got, *terms)

    def revoke(self, at):
        if self.loan_ids:
            place = self.rng.choice(range(len(self.loan_ids))[-2:])
            got = _done(self.gates[at].revoke_grant, self.loan_ids[place])
            self._agree(at, "revoke", got, place)

    def sign_in(self, at):
        """What the service does with the groups in a provider's token."""
        gate, human = self.gates[at], self.rng.choice(HUMANS[2:])
        groups = {group for group in GROUPS if self.rng.random() < 0.5}
        terms = groups, self.rng.choice([HOUR, 4 * HOUR, DAY])
        memberships.record(gate.engine, gate.ledger, gate.authority.principal(human), *terms)
        self._agree(at, "sign_in", None, human, *terms)

    def look(self, at):
        """Spending, and what has become of the latest calls that were held."""
        gate, model = self.gates[at], self.model
        spent = {
            (meter["name"], meter["holder"], meter["key"]): (
                Fraction(meter["spent"]),
                meter["calls"],
            )
            for meter in gate.budgets()
            if meter["calls"] and meter["shared"] == (meter["holder"] is None)
        }
        shared = {budget.id: bool(budget.shared) for budget in self.policies[at].budgets.values()}
        pots = model.spent(self.policies[at]).items()
        expected = {pot: use for pot, use in pots if shared[pot[0]] == (pot[1] is None)}
        self._compare(f"gate {at}: spending", spent, expected)
        for place in [place for place, call in enumerate(model.calls) if call.was_held][-4:]:
            status = gate.request(self.call_ids[place])["status"]
            self._compare(f"gate {at}: status of {place}", status, model.calls[place].status)

    def read_the_log(self):
        self._compare("the log verifies", self.gates[0].audit_verify()["ok"], True)
        entries = self.gates[1].audit(newest_first=False, limit=1000)
        events = [entry["event"] for entry in entries if entry["event"] != "expiry"]
        self._compare("the log", events, self.model.log)

    def _request(self):
        """Often one that has been made before."""
        pick = self.rng.choice
        if self.rng.random() < 0.45:
            wanted = pick([("approved",), ("approved",), ("held", "rejected", "used", "expired")])
            if (place := self._place(lambda call: call.status in wanted)) is not None:
                return self.model.calls[place].request
        return desk.random_call(self.rng, self._session())

    def _session(self):
        return f"chat-{len(self.model.calls) // 25}"

    def _place(self, is_apt):
        """That of a recent call, which is nearly always an apt one."""
        calls, is_any = self.model.calls, self.rng.random() < 0.1
        places = [place for place, call in enumerate(calls) if is_any or is_apt(call)]
        return self.rng.choice(places[-3:]) if places else None

    def _agree(self, at, command, got, *arguments):
        expected = getattr(self.model, command)(self.policies[at], *arguments)
        self._compare(f"gate {at}: {command}{arguments}", got, expected)
        self.seen[f"{command} {got[1] if command == 'admit' else got or 'done'}"] += 1

    def _compare(self, what, got, expected):
        self.trail.append(f"{what}: {got}")
        if got != expected:
            raise Disagreement("\n".join([*self.trail, f"but the model has {expected}"]))


def _attempt(command):
    try:
        return command()
    except (ApprovalError, RequestError):
        return REFUSED


def _done(method, *arguments, **more):
    return REFUSED if _attempt(partial(method, *arguments, **more)) == REFUSED else None
