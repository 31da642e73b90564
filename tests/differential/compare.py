"""Puts the same random requests to the gate and to the oracle."""

import random
from datetime import datetime
from functools import cache, partial
from typing import NamedTuple
from unittest.mock import patch

from capgate_kg import Gate
from capgate_kg.decision.request import Request
from capgate_kg.graph import knowledge
from tests.differential import oracle
from tests.differential.books import ListBooks
from tests.differential.generate import random_edit, random_policy, random_request
from tests.differential.model import NAMESPACE
from tests.differential.needs import needs_of
from tests.differential.oracle_policy import Reading
from tests.differential.oracle_values import number
from tests.differential.people import add_people, random_entries
from tests.differential.writing import data_turtle, to_turtle

CALLS_PER_LEDGER = 50
"""Spending is forgotten this often, so that budgets are met both empty and full."""
CALLS_PER_ROSTER = 10
WHOLE_EVERY = 200
"""So many requests to one that has every part, even those that no rule for its name reads."""


class Outcome(NamedTuple):
    verdict: str
    codes: set
    charges: dict
    approvers: list | None


class Trial(NamedTuple):
    request: dict
    gate: Outcome
    oracle: Outcome


def load(policy, folder):
    path = folder / "policy.ttl"
    path.write_text(to_turtle(policy), encoding="utf-8")
    if not policy.entities:
        return Gate.load(path)
    data = folder / "data.ttl"
    data.write_text(data_turtle(policy), encoding="utf-8")
    return Gate.load(path, data=data)


def policy_of(seed, people=False, **vocabulary):
    rng = random.Random(seed)
    policy = random_edit(rng, random_policy(rng, **vocabulary))
    return add_people(rng, policy) if people else policy


class Dice(random.Random):
    """Choosing is most of a generator's work, and this way of it is three times as quick."""

    def choice(self, pool):
        return pool[int(self.random() * len(pool))]


def trials(seed, count, folder, closely_every=1):
    """The first `count` trials of a seed. Each allowed call is charged on both sides.

    Only one in `closely_every` is put into words and has its approvers listed.
    """
    policy = policy_of(seed, **vocabulary_of(seed))
    gate = load(policy, folder)
    with few_for(seed):
        yield from _trials(gate, Reading(policy), Dice(f"requests {seed}"), count, closely_every)


def few_for(seed):
    """A small graph is walked from both ends only if the gate takes a few values for a lot."""
    return patch.object(knowledge, "_FEW", [knowledge._FEW, 0, 2][seed // 4 % 3])


def vocabulary_of(seed):
    """Every mix comes up, and those that are slow to judge come up less often."""
    rare = {"people": seed % 7 == 0, "shell": seed % 19 == 0}
    return {"graph": bool(seed & 1), "sessions": seed % 8 in (2, 3), **rare}


def _trials(gate, policy, rng, count, closely_every):
    needs, pot_of = cache(partial(needs_of, policy)), cache(partial(_pot, policy))
    for first in range(0, count, CALLS_PER_LEDGER):
        numbers = range(first, min(first + CALLS_PER_LEDGER, count))
        calls = list(_calls(rng, policy, needs, numbers, closely_every))
        # Each side takes a run of calls, which is much quicker than taking turns.
        sides = list(_by_gate(gate, calls, pot_of)), list(_by_oracle(policy, calls))
        yield from map(Trial, (request for request, _, _ in calls), *sides)


def _calls(rng, policy, needs, numbers, closely_every):
    """Each request, who is suspended or has a loan, and whether it is compared closely."""
    entries, has_people = None, any(each.grantable_by for each in policy.holders.values())
    for index in numbers:
        if has_people and index % CALLS_PER_ROSTER == 0:
            entries = random_entries(rng, policy)
        request = random_request(rng, policy, needs_of=needs if index % WHOLE_EVERY else None)
        yield request, entries, index % closely_every == 0


def _by_gate(gate, calls, pot_of):
    books = ListBooks()
    for request, entries, is_close in calls:
        if entries:
            books.roster = partial(entries.roster, request)
        decision, approvers = gate.decide(Request(**request), books), None
        if is_close:
            _check_words(decision)
            approvers = [(each["name"], each["level"]) for each in gate.approvers(decision, books)]
        charges = _charges(decision, pot_of)
        yield Outcome(decision.verdict, decision.codes, charges, approvers)
        if charges and decision.verdict == "allow":
            books.record(decision)


def _by_oracle(policy, calls):
    spending = []
    for request, entries, is_close in calls:
        people = oracle.People(*entries) if entries else oracle.NOBODY
        answer, approvers = oracle.decide(policy, request, spending, None, people), None
        if is_close:
            escalates = answer.verdict == "escalate"
            approvers = oracle.approvers(policy, request, spending, people) if escalates else []
        yield Outcome(answer.verdict, answer.codes, answer.charges, approvers)
        if answer.verdict == "allow":
            at = datetime.fromisoformat(request["at"])
            spending += [(pot, amount, at) for pot, amount in answer.charges.items()]


def _check_words(decision):
    report = decision.to_dict()
    assert report["decision"] == decision.verdict
    assert {finding["code"] for finding in report["findings"]} == decision.codes


def _charges(decision, pot_of):
    charges = [] if decision.verdict == "deny" else decision.charges()
    by_pot = {pot_of(charge.pot): charge.amount for charge in charges}
    assert len(by_pot) == len(charges)
    return by_pot


def _pot(policy, pot):
    """The gate's pot in the oracle's terms."""
    iri, holder, key = pot
    budget = policy.budgets[iri.removeprefix(NAMESPACE)]
    owner = next((each.id for each in policy.principals if each.called == holder), None)
    value = key if number(key) is None else number(key)
    return budget.id, owner, value if budget.per else None
