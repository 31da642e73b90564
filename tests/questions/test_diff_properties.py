"""On seeded random edits, `diff` misses no flip that brute force finds."""

import json
import random
from collections import Counter
from contextlib import suppress
from copy import deepcopy
from itertools import permutations, product

from capgate_kg import PolicyError
from capgate_kg.conditions import Context
from capgate_kg.conditions.claims import Claimant
from capgate_kg.conditions.proofs import implies
from capgate_kg.decision.fold import SEVERITY
from capgate_kg.decision.request import Request
from capgate_kg.questions.diff.holders import Holder
from capgate_kg.questions.reach import Reach
from tests.differential.books import ListBooks
from tests.differential.conditions import random_condition
from tests.differential.generate import random_policy, random_request, random_restriction, to_turtle
from tests.differential.model import NAMESPACE
from tests.questions.edits import edit_condition, edited, edited_around
from tests.questions.gates import gate_for, gate_of


def improved(old, new, requests):
    """The requests that do better under `new`, or are let through at less cost to some pot."""
    books = ListBooks()
    for request in requests:
        before, after = old.decide(request, books), new.decide(request, books)
        costs = {charge.pot: charge.amount for charge in after.charges()}
        cheaper = after.verdict != "deny" and any(
            charge.pot not in costs or (charge.budget.limit and costs[charge.pot] < charge.amount)
            for charge in before.charges()
        )
        if cheaper or SEVERITY[after.verdict] < SEVERITY[before.verdict]:
            yield request
        if before:
            books.record(before)


def check_diff(old, new, requests):
    report = json.loads(json.dumps(old.diff(new)))
    widening = [c for c in report["changes"] if c["effect"] in ("widens", "may-widen")]
    named = {name for change in widening for name in change["principals"]}
    assert report["may_widen"] == bool(named)
    flips = list(improved(old, new, requests))
    for request in flips:
        assert named & {request.agent, request.acting_for}, request.to_dict()
    for change in report["changes"]:
        witness = change["witness"]
        assert (witness is None) == change["effect"].startswith("may-")
        if witness and not witness["used_up"]:
            verdicts = [gate.authorize(**witness["request"]).verdict for gate in (old, new)]
            assert verdicts == [witness["old"], witness["new"]]
            assert (SEVERITY[verdicts[1]] < SEVERITY[verdicts[0]]) == (change["effect"] == "widens")
    effects = {change["effect"] for change in widening}
    return "widens" if "widens" in effects else "may-widen" if effects else "nothing", bool(flips)


def trials(seed, edits, around=False):
    rng = random.Random(seed)
    policy = random_policy(rng, graph=around, sessions=around)
    gate = gate_for(policy)
    requests = [Request(**random_request(rng, policy)) for _ in range(300)]
    for _ in range(edits):
        other = (edited_around if around else edited)(rng, policy)
        try:
            other_gate = gate_for(other)
        except PolicyError:
            continue
        asked = requests + [Request(**random_request(rng, other)) for _ in range(30)]
        yield check_diff(gate, other_gate, asked)
        yield check_diff(other_gate, gate, asked)


def test_diff_misses_no_flip_and_its_witnesses_flip():
    seen = Counter(outcome for seed in range(8) for outcome in trials(seed, edits=5))
    assert seen["widens", True] >= 5 and seen["nothing", False] >= 30


def test_diff_misses_no_flip_in_the_graph_or_the_session(monkeypatch):
    monkeypatch.setattr("capgate_kg.questions.diff.witnesses._TRIES_IN_ALL", 300)
    seen = Counter(each for seed in range(6) for each in trials(seed, edits=5, around=True))
    assert seen["widens", True] >= 3 and seen["nothing", False] >= 20


def test_the_same_policy_and_data_give_no_change():
    for seed in range(6):
        policy = random_policy(random.Random(seed), graph=True, sessions=True)
        gate = gate_for(policy)
        policy.data.reverse()
        assert gate.diff(gate_for(policy))["changes"] == []


def test_reordering_and_added_restrictions_never_widen():
    for seed in range(8):
        rng = random.Random(seed)
        policy = random_policy(rng)
        gate = gate_of(to_turtle(policy))
        assert gate.diff(gate_of(to_turtle(policy, shuffle=rng)))["changes"] == []
        added = random_restriction(rng, policy, rng.choice(["Prohibition", "Guardrail"]))
        policy.restrictions[added.id] = added
        assert not gate.diff(gate_of(to_turtle(policy)))["may_widen"]


def check_implications(seed, load=gate_of):
    """Whatever is proved about variants of one condition holds on random requests."""
    rng = random.Random(seed)
    policy = random_policy(rng)
    policy.restrictions = {}
    for rule in policy.capabilities.values():
        rule.when, rule.checks = [], []
    rule.when = [random_condition(rng, helps=True)]
    variants = [deepcopy(rule.when[0])]
    for _ in range(5):
        edit_condition(rng, policy)
        variants.append(deepcopy(rule.when[0]))
    rule.when = variants
    authority = load(to_turtle(policy)).authority
    conditions = authority.rules.capability(NAMESPACE + rule.id).when
    principals = [authority.principal(each.called) for each in policy.principals]
    links = [Holder(Reach(authority, each), Claimant(each.own), {}) for each in principals]
    requests = [Request(**random_request(rng, policy)) for _ in range(100)]
    holding = {}
    for link, condition in product(links[:2], conditions):
        outcomes = [condition.test(Context(request, link.principal.own)) for request in requests]
        for outcome in (True, False):
            where = {number for number, each in enumerate(outcomes) if each is outcome}
            assert holding.setdefault(link.claim(condition, outcome), where) == where
    proved = [pair for pair in permutations(holding, 2) if implies(*pair)]
    for given, wanted in proved:
        assert holding[given] <= holding[wanted], (given, wanted)
    return len(proved)


def test_a_proved_implication_holds_for_every_request():
    proved = 0
    for seed in range(25):
        with suppress(PolicyError):
            proved += check_implications(seed)
    assert proved > 50
