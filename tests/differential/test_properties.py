"""Laws that hold for every policy, tried on seeded random ones. No oracle takes part."""

import random
from copy import deepcopy
from decimal import Decimal

import pytest

from capgate_kg import Gate
from capgate_kg.decision.request import Request
from tests.differential.books import ListBooks
from tests.differential.compare import load
from tests.differential.conditions import random_condition
from tests.differential.generate import (
    has_dead_rule,
    random_policy,
    random_request,
    random_restriction,
)
from tests.differential.pools import AMOUNTS
from tests.differential.writing import HEADER, statements

SEVERITY = {"allow": 0, "escalate": 1, "deny": 2}


@pytest.fixture(scope="module")
def worlds(tmp_path_factory):
    """(policy, its gate, requests) for each seed."""
    folder = tmp_path_factory.mktemp("properties")
    made = []
    for seed in range(1000, 1012):
        rng = random.Random(seed)
        policy = random_policy(rng)
        made.append(
            (policy, load(policy, folder), [random_request(rng, policy) for _ in range(80)])
        )
    return made


def decide(gate, request):
    return gate.decide(Request(**request), ListBooks())


def assert_never_milder(pairs):
    """Each pair is (before, after). Some must get stricter, or the law was not put to the test."""
    stricter = 0
    for before, after in pairs:
        assert SEVERITY[after.verdict] >= SEVERITY[before.verdict], before.request.to_dict()
        stricter += before.verdict == "allow" and after.verdict != "allow"
    assert stricter >= 5


def with_prohibition(rng, policy):
    rule = random_restriction(rng, policy, "Prohibition")
    policy.restrictions[rule.id] = rule


def with_guardrail(rng, policy):
    for _ in range(2):
        rule = random_restriction(rng, policy, "Guardrail")
        policy.restrictions[rule.id] = rule


def with_checks(rng, policy):
    for capability in policy.capabilities.values():
        capability.checks.append(random_condition(rng, helps=True))
        if has_dead_rule(policy):
            capability.checks.pop()


def with_scopes(rng, policy):
    rng.choice(list(policy.capabilities.values())).when.append(random_condition(rng, helps=True))


@pytest.mark.parametrize("narrow", [with_prohibition, with_guardrail, with_checks, with_scopes])
def test_adding_a_rule_never_helps_a_call(worlds, narrow, tmp_path):
    rng = random.Random(1)
    pairs = []
    for policy, gate, requests in worlds:
        narrower = deepcopy(policy)
        narrow(rng, narrower)
        other = load(narrower, tmp_path)
        pairs += [(decide(gate, request), decide(other, request)) for request in requests]
    assert_never_milder(pairs)


def test_acting_for_somebody_never_helps_a_call(worlds):
    assert_never_milder(
        (decide(gate, request | {"acting_for": None}), decide(gate, request | {"acting_for": name}))
        for policy, gate, requests in worlds
        for request in requests[:40]
        for name in [principal.called for principal in policy.principals]
    )


def test_raising_the_amount_never_helps_a_call(worlds):
    rng = random.Random(2)
    assert_never_milder(
        [
            decide(gate, request | {"amount": amount})
            for amount in sorted(Decimal(str(each)) for each in rng.sample(AMOUNTS, 2))
        ]
        for _, gate, requests in worlds
        for request in requests
    )


def test_a_delegate_never_exceeds_the_one_it_acts_for(worlds):
    assert_never_milder(
        (
            decide(gate, request | {"agent": policy.holders[delegate.acts_for].called}),
            decide(gate, request | {"agent": delegate.called}),
        )
        for policy, gate, requests in worlds
        for delegate in policy.principals
        if delegate.acts_for
        for request in requests
    )


def everything_said(gate, request):
    decision = decide(gate, request)
    return (
        decision.to_dict() | {"policy": None},
        gate.approvers(decision, ListBooks()),
        gate.granted_through(decision),
        [(charge.pot, charge.amount) for charge in decision.charges()],
    )


def test_the_order_of_triples_files_and_requests_changes_nothing(worlds, tmp_path):
    rng = random.Random(3)
    for policy, gate, requests in worlds:
        lines = statements(policy, shuffle=rng)
        paths = [tmp_path / f"{number}.ttl" for number in rng.sample(range(3), 3)]
        for start, path in enumerate(paths):
            path.write_text(HEADER + "".join(lines[start::3]), encoding="utf-8")
        shuffled = Gate.load(*paths)
        for request in reversed(requests):
            assert everything_said(shuffled, request) == everything_said(gate, request)
