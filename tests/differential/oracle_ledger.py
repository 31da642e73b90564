"""A second implementation of the ledger, from its manual: plain lists, and no product code.

Each method that takes a `policy` is one gate's command. It gives what that gate should answer, or
REFUSED. Calls and loans are known by their places in `calls` and `loans`.
"""

from collections import Counter
from dataclasses import dataclass, field, replace
from typing import NamedTuple
from unittest.mock import ANY

from tests.differential import oracle
from tests.differential.model import ABSENT
from tests.differential.oracle_roster import DAY, REFUSED, NaiveRoster, moment

WAITING = ("held", "approved")


class Yes(NamedTuple):
    """When it lapses, and what it states."""

    end: int
    amount: int | None
    per: str | None


@dataclass
class Call:
    request: dict
    status: str
    was_held: bool = False
    until: int = 0
    yeses: dict = field(default_factory=dict)  # By human, oldest first.
    ran_at: int | None = None
    charges: dict = field(default_factory=dict)
    told: dict = field(default_factory=dict)  # What its session knows of it.

    def stated(self):
        """The largest amount of its yeses, and their value for `cg:per`."""
        amounts = [yes.amount for yes in self.yeses.values() if yes.amount is not None]
        return max(amounts, default=None), next(
            (it.per for it in self.yeses.values() if it.per), None
        )


@dataclass
class Session:
    touched: int
    said: list = field(default_factory=list)
    calls: list = field(default_factory=list)


class NaiveLedger(NaiveRoster):
    def __init__(self, now):
        super().__init__(now)
        self.calls, self.sessions = [], {}

    def wait(self, seconds):
        self.now += seconds
        for call in self.calls:
            call.yeses = {name: yes for name, yes in call.yeses.items() if yes.end > self.now}
            if call.status in WAITING and call.until <= self.now:
                call.status = "expired"

    def admit(self, policy, request):
        """The verdict, the status and the call's place."""
        answer = self._decide(policy, request)
        call = next((it for it in self.calls if it.request == request and self._binds(it)), None)
        if call is None:
            self.calls.append(call := Call(request, "new"))
        verdict, (amount, _) = answer.verdict, call.stated()
        if call.status == "rejected":
            verdict, status = "deny", "denied" if "suspended" in answer.codes else "rejected"
        elif verdict != "escalate":
            call.status = status = "allowed" if verdict == "allow" else "denied"
            if verdict == "allow":
                self._run(call, answer.charges)
        elif call.status == "approved" and (taken := self._enough(policy, call)):
            call.status, verdict, status = "used", "allow", "approved"
            self._run(call, _charges([answer, *taken.values()], amount, call.stated()[1]))
        else:
            self._hold(call)
            status = "held"
        self.log.append("admit")
        return verdict, status, next(at for at, it in enumerate(self.calls) if it is call)

    def approve(self, policy, place, human, seconds, amount, per):
        call = self.calls[place]
        if call.status != "held" or (now := self._decide(policy, call.request)).verdict == "deny":
            return REFUSED
        before = replace(call)
        # A second yes serves only where the first has come to be enough, as after an edit.
        is_idle = not self._enough(policy, before) and human in before.yeses
        if is_idle or not _is_apt(policy, now, amount, per, before.stated()[1]):
            return REFUSED
        yeses = {name: yes for name, yes in call.yeses.items() if name != human}
        yeses[human] = Yes(self.now + seconds, amount, per)
        if not self._ways(policy, call, human, replace(call, yeses=yeses).stated()[0]):
            return REFUSED
        call.yeses = yeses
        return self._logged("approval", self._recount(policy, call))

    def withdraw(self, policy, place, human):
        call = self.calls[place]
        if call.status not in WAITING or human not in call.yeses:
            return REFUSED
        del call.yeses[human]
        return self._logged("withdrawal", self._recount(policy, call))

    def reject(self, policy, place, human):
        call = self.calls[place]
        if call.status not in WAITING or human in self.suspended:
            return REFUSED
        humans = [each.id for each in policy.principals if each.kind == "Human"]
        ways = Counter(way for name in humans for way in self._ways(policy, call, name))
        is_stuck = all(count < _needed(policy, way) for way, count in ways.items())
        if not (
            self._ways(policy, call, human)
            or human in call.yeses
            or human in oracle.parties(policy, call.request)
            or (is_stuck and oracle.holds(policy, self._asked(call.request), human, self._people()))
        ):
            return REFUSED
        call.status, call.until = "rejected", self.now + DAY
        return self._logged("rejection", call.status)

    def release(self, policy, place):
        call = self.calls[place]
        if call.ran_at is None or "released" in call.told:
            return REFUSED
        call.charges, call.told["released"] = {}, True
        self._touch(call.request.get("session"))
        return self._logged("release")

    def record(self, policy, place, result):
        """A result of None is a failure."""
        call = self.calls[place]
        if call.ran_at is None:
            return REFUSED
        if "session" not in call.request:
            return None
        if self._has_ended(call.request["session"]):
            return ANY  # It depends on whether the call has been overwritten yet.
        if call.told["status"] != "running" or "released" in call.told:
            return REFUSED
        self._touch(call.request["session"])
        call.told |= {"status": "succeeded", "result": result} if result else {"status": "failed"}
        return None

    def tell(self, policy, session, text):
        self._touch(session).said.append(text)

    def spent(self, policy):
        """The total and the number of calls, for each pot that has any in its window."""
        pots = {}
        for call in self.calls:
            for pot, amount in call.charges.items():
                window = policy.budgets[pot[0]].window_seconds
                if window is None or call.ran_at > self.now - window:
                    total, calls = pots.get(pot, (0, 0))
                    pots[pot] = total + amount, calls + 1
        return pots

    def _binds(self, call):
        return call.status in (*WAITING, "rejected") and call.until > self.now

    def _recount(self, policy, call):
        if taken := self._enough(policy, call):
            call.status, call.until = "approved", min(call.yeses[human].end for human in taken)
        else:
            self._hold(call)
        return call.status

    def _hold(self, call):
        if call.status != "held":
            call.status, call.was_held, call.until = "held", True, self.now + DAY

    def _run(self, call, charges):
        call.ran_at, call.charges, request = self.now, charges, call.request
        call.told = {"capability": request["capability"], "args": request["args"]}
        call.told["status"] = "running"
        self._touch(request.get("session")).calls.append(call.told)

    def _ways(self, policy, call, human, stated=None):
        """The human's own answer, by the capability that a yes would count toward, or None.

        They must be able to make the call as it is, and for the amount that has been stated.
        """
        asked, books = self._asked(call.request), (self._spending(), human, self._people())
        if (ways := oracle.ways(policy, asked, *books)) and (stated or 0) > asked.get("amount", 0):
            return oracle.ways(policy, asked | {"amount": stated}, *books)
        return ways

    def _enough(self, policy, call):
        """The answers of the fewest humans whose yeses suffice now. Void yeses are forgotten."""
        ways = {human: self._ways(policy, call, human, call.stated()[0]) for human in call.yeses}
        call.yeses = {human: yes for human, yes in call.yeses.items() if ways[human]}
        for way in sorted(
            {w for each in ways.values() for w in each}, key=lambda w: (_needed(policy, w), w or "")
        ):
            taken = [(human, its[way]) for human, its in ways.items() if way in its]
            if len(taken) >= _needed(policy, way):
                return dict(taken[: _needed(policy, way)])
        return None

    def _decide(self, policy, request):
        return oracle.decide(policy, self._asked(request), self._spending(), None, self._people())

    def _asked(self, request):
        """With its time and history. Nothing is known of a session that has ended."""
        asked = {**request, "at": self._at()}
        if (name := asked.pop("session", None)) and not self._has_ended(name):
            session = self.sessions.get(name, Session(self.now))
            asked["history"] = {"said": session.said, "calls": session.calls}
        return asked

    def _has_ended(self, name):
        return name in self.sessions and self.sessions[name].touched + DAY <= self.now

    def _touch(self, name):
        """What is added to no session, or to one that has ended, is lost."""
        if name is None or self._has_ended(name):
            return Session(self.now)
        session = self.sessions.setdefault(name, Session(self.now))
        session.touched = self.now
        return session

    def _spending(self):
        return [(*each, moment(it.ran_at)) for it in self.calls for each in it.charges.items()]


def _needed(policy, way):
    return (way and policy.capabilities[way].approvals) or 1


def _is_apt(policy, answer, amount, per, earlier_per):
    """Whether a yes states all that the budgets cannot read, and contradicts nothing."""
    unpriced = [policy.budgets[pot[0]] for pot, its in answer.unread if its is ABSENT]
    if amount is None and any(budget.limit is not None for budget in unpriced):
        return False
    if amount is not None and not unpriced and amount not in answer.charges.values():
        return False
    if all(pot[2] is not ABSENT for pot, _ in answer.unread):
        return per is None
    return per is not None and oracle.pot_key(per) == oracle.pot_key(earlier_per or per)


def _charges(answers, amount, per):
    """Each pot pays once, and the most that any answer asks of it."""
    charges = {}
    for answer in answers:
        for (budget, owner, key), its in (answer.charges | dict(answer.unread)).items():
            pot = budget, owner, oracle.pot_key(per) if key is ABSENT else key
            charges[pot] = max((amount or 0) if its is ABSENT else its, charges.get(pot, 0))
    return charges
