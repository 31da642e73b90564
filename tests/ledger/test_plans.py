import pytest

from capgate_kg import RequestError
from tests.ledger.support import HOUR, refund


def steps(*amounts):
    return [{"agent": "bot", "capability": "refund", "args": {"amount": n}} for n in amounts]


def names(report):
    return [human["name"] for human in report["approvers"]]


def test_budgets_add_up_across_steps_and_nothing_is_written(gate, clocks):
    refund(gate, 100)
    clocks.wait(HOUR)
    refund(gate, 200)
    head = gate.audit_head()
    plan = gate.plan(steps(400, 300, 150))
    assert [step["decision"] for step in plan["steps"]] == ["allow", "allow", "escalate"]
    assert plan["steps"][2]["findings"][0]["room_at"] == "2030-01-02T01:00:00Z"
    assert (plan["decision"], names(plan)) == ("escalate", ["lead", "chief"])
    assert gate.audit_head() == head
    assert [refund(gate, n).verdict for n in (400, 300, 150)] == ["allow", "allow", "escalate"]


def test_an_approver_must_afford_every_step(gate):
    plan = gate.plan(steps(2000, 1500))
    assert [names(step) for step in plan["steps"]] == [["lead", "chief"]] * 2
    assert names(plan) == ["chief"]


def test_an_escalated_step_spends_and_a_denied_one_does_not(gate):
    assert gate.plan(steps(900, 200))["steps"][1]["decision"] == "escalate"
    denied = {**steps(500)[0], "acting_for": "nobody"}
    plan = gate.plan([denied, *steps(500, 500)])
    assert [step["decision"] for step in plan["steps"]] == ["deny", "allow", "allow"]
    assert (plan["decision"], plan["approvers"]) == ("deny", [])


@pytest.mark.parametrize(
    ("plan", "cause"),
    [
        ([], "1 to 1,000 steps"),
        (steps(*range(1001)), "1 to 1,000 steps"),
        (steps(1)[0], "a list"),
        ([*steps(1), {"agent": "bot"}], 'step 2: the request has no "capability"'),
    ],
)
def test_a_malformed_plan_gets_no_verdict(gate_at, tmp_path, plan, cause):
    with pytest.raises(RequestError, match=cause):
        gate_at(tmp_path / "ledger.db").plan(plan)
