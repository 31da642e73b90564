"""What an approver is told about a held call, and what they can take back or refuse."""

import pytest

from capgate_kg.errors import NotAnApprover
from tests.ledger.support import DAY, approved, refund
from tests.people.support import TEAM


def test_an_unused_approval_is_listed_and_can_be_withdrawn(gate):
    held = approved(gate)
    (listed,) = gate.requests("lead", status="approved")
    assert (listed["id"], listed["can_withdraw"]) == (held.id, True)
    assert "2030-01-01T00:59:59" < listed["expires_at"] < "2030-01-01T01:00:01"
    assert gate.requests("chief", status="approved") == gate.requests() == []
    with pytest.raises(NotAnApprover, match="no yes of theirs"):
        gate.withdraw(held.id, "chief")
    assert gate.withdraw(held.id, "lead", "too soon")["status"] == "held"
    assert gate.audit(event="withdrawal")[0]["reason"] == "too soon"
    assert refund(gate, 600).status == "held"


@pytest.mark.parametrize(("answer", "status"), [("withdraw", "held"), ("reject", "rejected")])
def test_one_whose_budget_has_filled_can_still_take_it_back(gate, answer, status):
    held = approved(gate, 1999)
    approved(gate, 2000)
    assert refund(gate, 2000)
    assert not gate.request(held.id)["votes"][0]["counts"]
    assert getattr(gate, answer)(held.id, "lead")["status"] == status


def test_the_reasons_and_costs_are_those_of_now(gate, clocks):
    held = refund(gate, 600)
    assert all(refund(gate, 450) for _ in range(2))
    request = gate.request(held.id, "lead")
    assert [each["code"] for each in request["findings"]] == ["over-limit", "over-budget"]
    costs = [(c["name"], c["own"], c["left_after"], c["over"]) for c in request["costs"]]
    assert costs == [("Daily", False, "-500", True), ("Leads", True, "2400", False)]
    assert [each["name"] for each in gate.request(held.id)["costs"]] == ["Daily"]


def test_a_call_that_the_policy_has_come_to_allow_says_so(make_gate, clocks):
    gate = make_gate(hold_seconds=2 * DAY)
    assert all(refund(gate, 500) for _ in range(2))
    held = refund(gate, 100)
    clocks.wait(DAY + 1)
    request = gate.request(held.id)
    assert (request["decision_now"], request["findings"]) == ("allow", [])


@pytest.mark.parametrize(
    ("amount", "user", "able"),
    [
        (5000, None, {"ann", "bob"}),
        (99999, None, {"ann", "bob", "root"}),
        (99999, "lee", {"ann", "bob", "root", "lee"}),
        (5000, "lee", {"ann", "bob", "lee"}),
    ],
)
def test_who_may_reject(make_gate, amount, user, able):
    more = "ex:root a cg:Human ; cg:grantedLevel cg:Admin . "
    gate = make_gate(TEAM + more + "ex:lee a cg:Human ; cg:hasCapability ex:Small .")
    held = gate.admit("bot", "refund", args={"amount": amount}, acting_for=user)
    humans = {"ann", "bob", "root", "guest", "boss", user or "ann"}
    assert {name for name in humans if gate.request(held.id, name)["can_reject"]} == able
    for name in humans - able:
        with pytest.raises(NotAnApprover):
            gate.reject(held.id, name)
    assert gate.reject(held.id, max(able))["status"] == "rejected"
