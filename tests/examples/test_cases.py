"""Every example policy decides its own cases as they say."""

import json
from functools import cache

import pytest

from capgate_kg import Gate, agent_from_spec, authorize
from tests.support import DATA, data_of, outside_data, read_lines, request_of

load = cache(lambda policy: Gate.load(policy, data=data_of(policy)))
CASES = [
    pytest.param(path.parent, case, id=f"{path.parent.name}-{number}")
    for path in sorted(DATA.glob("*/cases.jsonl"))
    for number, case in enumerate(read_lines(path), 1)
]


def assert_holds(gate, case):
    decision = gate.authorize(**request_of(case))
    expected = [case["expect"]] if isinstance(case["expect"], str) else case["expect"]
    assert decision.verdict in expected, (case, decision.reasons)
    if "codes" in case:
        assert decision.codes == set(case["codes"]), (case, decision.reasons)
    if "approvers" in case:
        assert [each["name"] for each in gate.approvers(decision)] == case["approvers"], case


def test_every_policy_has_cases():
    policies = {path.parent for path in DATA.glob("*/*.ttl")}
    assert policies
    assert policies == {case.values[0] for case in CASES}


@pytest.mark.parametrize(("folder", "case"), CASES)
def test_case(folder, case):
    assert_holds(load(folder), case)


@pytest.mark.parametrize("name", ["support", "office", "company"])
def test_reference_cases_hold_on_their_own_policy_and_on_ours(name):
    cases = read_lines(outside_data(f"examples/{name}.jsonl"))
    assert cases
    for policy in (outside_data(f"examples/{name}.ttl"), DATA / name):
        for case in cases:
            assert_holds(load(policy), case)


@pytest.mark.parametrize(
    ("policy", "agent", "capability", "amount", "approvers"),
    [
        ("support", "Customer-Support-Agent", "Process-Refund", 600, ["finance-lead"]),
        ("support", "Senior-Support-Agent", "Process-Refund", 600, ["finance-lead"]),
        ("support", "Senior-Support-Agent", "Process-Refund", 5001, []),
        ("devops", "devops-latency-investigator", "restart_instance", None, ["on-call-lead"]),
        ("devops", "devops-latency-investigator", "scale_autoscaling_group", 25, ["on-call-lead"]),
        ("devops", "devops-latency-investigator", "scale_autoscaling_group", 51, []),
    ],
)
def test_approvers(policy, agent, capability, amount, approvers):
    gate = load(DATA / policy)
    decision = gate.authorize(agent, capability, amount=amount)
    assert decision.verdict == "escalate"
    assert [approver["name"] for approver in gate.approvers(decision)] == approvers


@pytest.mark.parametrize("amount", [None, 10, 11])
def test_the_devops_spec_and_the_devops_policy_agree(amount):
    spec = json.loads((DATA / "devops-agent.json").read_text(encoding="utf-8"))
    agent = agent_from_spec(spec)
    for name in [capability["type"] for capability in spec["capabilities"]]:
        answer = authorize(agent, name, amount)
        decision = load(DATA / "devops").authorize(spec["id"], name, amount=amount)
        assert answer["decision"] == decision.verdict
        assert {finding["code"] for finding in answer["findings"]} == decision.codes
