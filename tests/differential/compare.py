"""Puts the same random requests to the gate and to the oracle."""

import random
from datetime import datetime
from fractions import Fraction
from functools import partial
from typing import NamedTuple
from unittest.mock import patch

from capgate_kg import Gate
from capgate_kg.decision.request import Request
from capgate_kg.graph import knowledge
from tests.differential import oracle
from tests.differential.books import ListBooks
from tests.differential.generate import random_edit, random_policy, random_request
from tests.differential.model import NAMESPACE
from tests.differential.oracle_values import number
from tests.differential.people import Entries, add_people, random_entries
from tests.differential.writing import data_turtle, to_turtle

CALLS_PER_LEDGER = 50
"""Spending is forgotten this often, so that budgets are met both empty and full."""


class Outcome(NamedTuple):
    verdict: str
    codes: set
    charges: dict
    approvers: list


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


def trials(seed, count, folder):
    """The first `count` trials of a seed. Each allowed call is charged on both sides."""
    policy = policy_of(seed, **vocabulary_of(seed))
    gate = load(policy, folder)
    with few_for(seed):
        yield from _trials(gate, policy, random.Random(f"requests {seed}"), count)


def few_for(seed):
    """A small graph is walked from both ends only if the gate takes a few values for a lot."""
    return patch.object(knowledge, "_FEW", [knowledge._FEW, 0, 2][seed // 4 % 3])


def vocabulary_of(seed):
    """Each of the eight mixes in turn."""
    return {"graph": bool(seed & 1), "sessions": bool(seed & 2), "people": seed % 7 == 0}


def _trials(gate, policy, rng, count):
    has_people = any(each.grantable_by for each in policy.holders.values())
    for index in range(count):
        if index % CALLS_PER_LEDGER == 0:
            books, spending = ListBooks(), []
        request = random_request(rng, policy)
        entries = random_entries(rng, policy) if has_people else Entries()
        books.roster, people = partial(entries.roster, request), oracle.People(*entries)
        decision = gate.decide(Request(**request), books)
        answer = oracle.decide(policy, request, spending, None, people)
        escalates = answer.verdict == "escalate"
        yield Trial(
            request,
            _outcome(policy, decision, gate.approvers(decision, books)),
            Outcome(
                *answer, oracle.approvers(policy, request, spending, people) if escalates else []
            ),
        )
        if answer.verdict == "allow":
            books.record(decision)
            at = datetime.fromisoformat(request["at"])
            spending += [(pot, amount, at) for pot, amount in answer.charges.items()]


def _outcome(policy, decision, approvers):
    """The gate's decision in the oracle's terms. The codes come from the worded findings."""
    report = decision.to_dict()
    codes = {finding["code"] for finding in report["findings"]}
    assert codes == decision.codes
    charges = [] if decision.verdict == "deny" else decision.charges()
    by_pot = {_pot(policy, charge): Fraction(charge.amount) for charge in charges}
    assert len(by_pot) == len(charges)
    pairs = [(approver["name"], approver["level"]) for approver in approvers]
    return Outcome(report["decision"], codes, by_pot, pairs)


def _pot(policy, charge):
    iri, holder, key = charge.pot
    owner = next((each.id for each in policy.principals if each.called == holder), None)
    value = key if number(key) is None else number(key)
    return iri.removeprefix(NAMESPACE), owner, value if charge.budget.per else None
