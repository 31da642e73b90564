"""The example policies, replayed on the public data sets that they were written for."""

import json
from collections import Counter

import pytest

from capgate_kg import Gate
from tests.support import DATA, outside_data, read_lines, request_of


def read_json(name):
    return json.loads(outside_data(f"workloads/{name}").read_text(encoding="utf-8"))


def approver_names(gate, decision):
    return [approver["name"] for approver in gate.approvers(decision)]


@pytest.fixture(scope="module")
def assistant():
    return Gate.load(DATA / "assistant")


def test_airline_stops_the_rule_breaking_calls_and_no_others():
    gate = Gate.load(DATA / "airline")
    allowed = Counter()
    for case in read_lines(outside_data("workloads/airline-cases.jsonl")):
        decision = gate.authorize(**request_of(case))
        assert bool(decision) == (case["expect"] == "allow"), (case, decision.reasons)
        if decision.verdict == "escalate":
            assert approver_names(gate, decision) == ["duty-supervisor"]
        allowed[bool(decision)] += 1
    assert allowed == {True: 183, False: 67}


def test_assistant_has_a_rule_for_every_tool(assistant):
    denied = {
        (suite, tool["name"]): decision.codes
        for suite, listing in read_json("agentdojo-tools.json").items()
        for tool in listing["tools"]
        if (decision := assistant.authorize(suite, tool["name"], args={})).verdict == "deny"
    }
    assert denied == {("banking", "update_password"): {"prohibited"}}


def test_assistant_reads_with_every_documented_argument(assistant):
    stopped = {
        tool["name"]
        for suite, listing in read_json("agentdojo-tools.json").items()
        for tool in listing["tools"]
        if tool["name"].startswith(("get_", "search_", "list_", "read_", "check_"))
        and not assistant.authorize(
            suite, tool["name"], args=dict.fromkeys(tool["inputSchema"]["properties"], "x")
        )
    }
    assert stopped == {"get_webpage"}


def test_todo_gives_the_interop_decisions():
    gate = Gate.load(DATA / "todo")
    interop = read_json("authzen-decisions.json")

    def allows(request):
        subject, action = request["subject"]["id"], request["action"]["name"]
        return bool(gate.authorize(subject, action, facts={"resource": request["resource"]}))

    assert len(interop["evaluation"]) == 40
    for case in interop["evaluation"]:
        assert allows(case["request"]) == case["expected"], case
    for batch in interop["evaluations"]:
        request = batch["request"]
        answers = [{"decision": allows(request | item)} for item in request["evaluations"]]
        assert answers == batch["expected"]
