"""A mask hides part of a held call, so who could approve it was judged as it was held."""

import pytest

from capgate_kg.errors import NotAnApprover
from tests.people.support import TEAM, approved, edited, lend, names, refund

SECRET = {"password": "hunter2"}


def test_an_approver_who_was_suspended_since_cannot_answer(make_gate):
    gate = make_gate(TEAM)
    held = refund(gate, **SECRET)
    gate.suspend("ann")
    shown = gate.request(held.id)
    assert (shown["masked"], names(shown["approvers"])) == (True, ["bob", "cy"])
    with pytest.raises(NotAnApprover):
        gate.approve(held.id, "ann")


def test_nor_can_one_whose_budget_has_filled_since(make_gate):
    gate = make_gate(TEAM)
    held = refund(gate, **SECRET)
    approved(gate, amount=9000)
    assert refund(gate, 9000)
    assert names(gate.request(held.id)["approvers"]) == ["cy"]
    with pytest.raises(NotAnApprover):
        gate.approve(held.id, "ann")


def test_one_who_has_borrowed_the_role_since_can(make_gate):
    gate = make_gate(edited("cg:hasCapability ex:restart", "cg:hasCapability ex:restart, ex:Large"))
    held = refund(gate, **SECRET)
    lend(gate, "guest")
    for name in ("guest", "ann"):
        gate.approve(held.id, name)
    assert refund(gate, **SECRET)


def test_a_loan_to_one_who_has_left_the_policy_is_passed_over(make_gate):
    lend(make_gate(TEAM), "guest")
    gate = make_gate(edited("ex:guest a cg:Human .", ""))
    approved(gate, **SECRET)
    assert refund(gate, **SECRET)


def test_each_approver_keeps_the_way_that_they_had(make_gate):
    gate = make_gate(f"""{TEAM} ex:boss cg:hasCapability ex:Any . ex:guest cg:hasCapability ex:Any .
        ex:boss ex:knows "hunter2" . ex:guest ex:knows "other" .
        ex:Any a cg:Capability ; cg:covers "refund" ; cg:authorizationLevel cg:Public ;
            cg:check [ cg:value "$.args.password" ; cg:oneOf [ cg:own ex:knows ] ] .""")
    held = refund(gate, **SECRET)
    assert names(gate.request(held.id)["approvers"]) == ["ann", "bob", "boss", "cy"]
    with pytest.raises(NotAnApprover):
        gate.approve(held.id, "guest")
    gate.approve(held.id, "boss")
    assert refund(gate, **SECRET)


def test_an_approvers_rules_read_the_session_as_the_call_is_held(make_gate):
    check = 'ex:Large cg:check [ cg:some "$.session.said[*]" ; cg:oneOf "go" ] .'
    gate = make_gate(TEAM + check)
    gate.tell("s", "go")
    held = gate.admit("bot", "refund", args={"amount": 5000, **SECRET}, session="s")
    assert names(gate.request(held.id)["approvers"]) == ["ann", "bob", "cy"]


def test_nobody_approves_the_call_of_a_suspended_agent(make_gate):
    gate = make_gate(TEAM)
    held = refund(gate, **SECRET)
    gate.suspend("bot")
    with pytest.raises(NotAnApprover, match="now denied"):
        gate.approve(held.id, "ann")
