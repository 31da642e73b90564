"""On seeded random policies, every answer agrees with `authorize`."""

import json
import random
from collections import Counter
from copy import deepcopy
from decimal import Decimal
from fnmatch import fnmatchcase

import pytest

from capgate_kg.syntax.paths import parse_path
from tests.differential import pools
from tests.differential.generate import random_policy, random_request
from tests.questions.gates import gate_for


def world(seed, around=False):
    """A policy, its gate with some spending, and requests."""
    rng = random.Random(seed)
    policy = random_policy(rng, graph=around, sessions=around)
    gate = gate_for(policy)
    for _ in range(20):
        if decision := gate.authorize(**random_request(rng, policy)):
            gate.books.record(decision)
    return policy, gate, [random_request(rng, policy) for _ in range(60)]


@pytest.fixture(scope="module")
def worlds():
    return [world(seed) for seed in range(14)]


def test_who_can_and_approvers_agree_with_authorize_for_every_principal(worlds):
    seen = Counter()
    for policy, gate, requests in worlds:
        for request in requests:
            call = {key: value for key, value in request.items() if key != "agent"}
            verdicts = {
                p.called: gate.authorize(p.called, **call).verdict for p in policy.principals
            }
            found = gate.who_can(**call)
            assert {one["name"]: one["decision"] for one in found} == {
                name: verdict for name, verdict in verdicts.items() if verdict != "deny"
            }
            seen.update(verdicts.values())
            decision = gate.authorize(**request)
            if decision.verdict == "escalate":
                humans = [
                    one["name"]
                    for one in gate.who_can(**{**call, "acting_for": None})
                    if (one["kind"], one["decision"]) == ("human", "allow")
                    and one["name"] != request["agent"]
                ]
                assert [one["name"] for one in gate.approvers(decision)] == humans
                seen["approvers"] += len(humans)
    assert min(seen.values()) > 20 and len(seen) == 4


def test_what_can_agrees_with_authorize_for_every_principal(worlds):
    seen = Counter()
    for policy, gate, requests in worlds:
        for principal in policy.principals:
            for request in requests[:30]:
                call = {**request, "agent": principal.called, "acting_for": None, "unit": None}
                answer = json.loads(json.dumps(gate.what_can(principal.called, call["at"])))
                entries = [
                    entry
                    for entry in answer["capabilities"]
                    for name in entry["names"]
                    if fnmatchcase(call["capability"], name.replace("?", "[?]"))
                ]
                best = entries[0]["status"] if entries else "denied"
                verdict = gate.authorize(**call).verdict
                seen[best] += 1
                assert verdict == "deny" or best != "denied"
                assert verdict != "allow" or best != "escalates"
                if best == "allowed":
                    assert verdict != "deny"
                    bare = {**call, "args": None, "facts": None, "amount": entries[0]["limit"]}
                    assert gate.authorize(**bare)
    assert min(seen.values()) > 20 and len(seen) == 4


def test_what_can_names_no_other_agent(worlds):
    for policy, gate, _ in worlds:
        for principal in policy.principals:
            shown = json.dumps(gate.what_can(principal.called))
            shown += gate.what_can_markdown(principal.called)
            others = [p.id for p in policy.principals if p.kind == "Agent" and p is not principal]
            assert [name for name in others if name in shown] == []


def test_a_name_that_is_always_denied_is_denied_with_any_arguments(worlds):
    hidden = Counter()
    for _, gate, requests in worlds:
        for request in requests:
            parts = request["agent"], request["capability"], request.get("acting_for")
            hidden[answer := gate.always_denied(*parts)] += 1
            assert not answer or gate.authorize(**{**request, "at": None}).verdict == "deny"
    assert min(hidden[True], hidden[False]) > 50


def changed(request, changes):
    """The request as a remedy says to make it."""
    request = deepcopy(request)
    for change in changes:
        if change["kind"] == "wait":
            request["at"] = change["until"]
        if change["kind"] == "amount":
            most = Decimal(change["amount"])
            if "amount" in request or not change["values"]:
                request["amount"] = min(Decimal(str(request.get("amount", most))), most)
            for path, values in change["values"].items():
                _write(request["args"], parse_path(path).steps, iter(values))
    return request


def _write(holder, steps, values):
    each = list(holder) if isinstance(holder, dict) else range(len(holder))
    keys = [steps[0]] if isinstance(steps[0], str | int) else each
    for key in keys:
        if steps[1:]:
            _write(holder[key], steps[1:], values)
        else:
            holder[key] = Decimal(next(values))


def check_remedies(policy, gate, requests, most_pasted):
    """Applies each remedy for real, and counts the kinds of change."""
    kinds = Counter()
    for request in requests:
        decision = gate.authorize(**request)
        remedy = json.loads(json.dumps(gate.remedy(decision)))
        assert (remedy is None) == bool(decision)
        if remedy is None or not remedy["allows"]:
            assert remedy is None or remedy["changes"]
            continue
        amended = gate
        if remedy["turtle"]:
            if (most_pasted := most_pasted - 1) < 0:
                continue
            amended = gate_for(policy, remedy["turtle"])
            amended.books = amended.engine.books = gate.books
            # Nothing opens but the name that was asked for.
            for name in set(pools.TOOLS) - {request["capability"]}:
                other = {**request, "capability": name}
                assert amended.authorize(**other).verdict == gate.authorize(**other).verdict
        for changes in [remedy["changes"], *remedy["alternatives"]]:
            assert amended.authorize(**changed(request, changes)), (request, remedy)
            kinds.update(change["kind"] for change in changes)
    return kinds


def test_a_remedy_gives_allow_under_rules_on_the_graph_and_the_session():
    found = (check_remedies(*world(seed, around=True), most_pasted=4) for seed in range(6))
    assert sum(found, Counter())["new-capability"] > 5


def test_applying_a_remedy_gives_allow(worlds):
    kinds = sum((check_remedies(*each, most_pasted=4) for each in worlds), Counter())
    assert {"amount", "new-capability"} <= kinds.keys() and kinds.total() > 60
