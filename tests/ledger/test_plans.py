import pytest

from capgate_kg import RequestError
from tests.ledger.support import DAY, HOUR, approved, refund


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


def verdicts(report):
    return [step["decision"] for step in report["steps"]]


def test_a_rejected_step_is_denied_until_the_rejection_expires(gate, clocks):
    first = refund(gate, 500)
    refund(gate, 500)
    held = refund(gate, 400)
    gate.reject(held.id, "lead", "a duplicate")
    gate.release(first.id)
    plan = gate.plan(steps(400, 400, 500))
    assert verdicts(plan) == ["deny", "deny", "allow"]
    assert plan["steps"][0]["reasons"] == ["rejected by lead: a duplicate"]
    assert [refund(gate, n).verdict for n in (400, 400, 500)] == verdicts(plan)
    clocks.wait(DAY + HOUR)
    assert verdicts(gate.plan(steps(400))) == ["allow"]


def test_an_approval_serves_one_step_and_is_not_used_up(gate):
    held = approved(gate, 2000)
    plan = gate.plan(steps(2000, 2000, 1))
    assert verdicts(plan) == ["allow", "escalate", "escalate"]
    assert (plan["steps"][0]["id"], plan["steps"][0]["approver"]) == (held.id, "lead")
    assert names(plan) == names(plan["steps"][1]) == ["chief"]
    assert [refund(gate, n).verdict for n in (2000, 2000, 1)] == verdicts(plan)


def test_a_plan_counts_on_no_approval_that_may_not_hold(gate, clocks):
    approved(gate)
    assert verdicts(gate.plan([{**steps(600)[0], "at": "2999-01-01T00:00:00Z"}])) == ["escalate"]
    gate.approve(refund(gate, 700).id, "lead", presumed=True)
    assert verdicts(gate.plan(steps(700))) == ["escalate"]
    clocks.wait(HOUR)
    assert verdicts(gate.plan(steps(600))) == ["escalate"]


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


def test_a_plan_counts_on_no_overdue_answer(gate, clocks):
    gate.reject(refund(gate, 100, facts={"risk": 9}).id, "lead")
    step = {"agent": "bot", "capability": "refund", "args": {"amount": 100}, "facts": {"risk": 9}}
    assert gate.plan([step])["decision"] == "deny"
    clocks.wait(DAY)
    assert gate.plan([step])["decision"] == "escalate"
