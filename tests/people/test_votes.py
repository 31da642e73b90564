"""Calls that need several humans, or one with no part in them."""

import subprocess
import sys
from contextlib import ExitStack

import pytest

from capgate_kg.enforce.checkpoint import Checkpoint
from capgate_kg.errors import AlreadyEnded, NotAnApprover
from tests.ledger.support import HOUR, spent
from tests.people.support import CHIEF, TEAM, approved, edited, names, refund

WIRE = """
ex:Wire a cg:Capability ; cg:covers "wire" ; cg:authorizationLevel cg:Public ;
    cg:amountFrom "$.args.amount" ; cg:budget ex:Pot .
ex:Joint a cg:Capability ; cg:covers "wire" ; cg:authorizationLevel cg:Public ;
    cg:budget ex:Pot ; cg:approvals 2 .
ex:Staff cg:hasCapability ex:Joint . ex:cy cg:hasCapability ex:own .
ex:own a cg:Capability ; cg:authorizationLevel cg:Public ; cg:budget ex:Pot .
"""


@pytest.fixture
def gate(make_gate):
    return make_gate(TEAM)


def progress(request):
    return request["status"], request["yeses"], request["needed"]


def test_two_yeses_run_a_call_once_and_everybody_pays(gate):
    held = refund(gate)
    assert (held.codes, names(gate.approvers(held))) == ({"needs-approvals"}, ["ann", "bob", "cy"])
    assert progress(gate.request(held.id)) == ("held", 0, 2)
    first = gate.approve(held.id, "ann", "checked")
    assert (progress(first), first["approver"]) == (("held", 1, 2), None)
    assert (first["decisive"], first["votes"][0]["reason"]) == (["bob", "cy"], "checked")
    with pytest.raises(AlreadyEnded, match="ann's yes already"):
        gate.approve(held.id, "ann")
    assert (refund(gate).status, gate.requests("ann")) == ("held", [])
    assert progress(gate.approve(held.id, "bob")) == ("approved", 2, 2)
    ran = refund(gate)
    assert (ran.id, ran.approved_by) == (held.id, ("ann", "bob"))
    assert progress(gate.request(held.id)) == ("used", 2, 2)
    assert spent(gate) == {("Pot", name): "5000" for name in ("bot", "ann", "bob")}
    assert gate.audit(limit=1)[0]["approvers"] == ["ann", "bob"]
    assert refund(gate).status == "held"
    assert gate.audit_verify()["ok"]


def test_one_who_could_do_it_outright_is_enough(make_gate):
    gate = make_gate(TEAM + CHIEF)
    held = approved(gate, "ann")
    assert progress(gate.approve(held.id, "chief")) == ("approved", 1, 1)
    assert refund(gate).reasons == ("approved by chief",)
    assert spent(gate) == {("Pot", "bot"): "5000"}


def test_yeses_through_different_capabilities_do_not_add_up(make_gate):
    gate = make_gate(TEAM + CHIEF + "ex:Any cg:approvals 2 .")
    assert gate.request(approved(gate, "ann", "chief").id)["status"] == "held"
    assert not refund(gate)


def test_one_rejection_ends_it(gate):
    gate.reject(approved(gate, "ann").id, "cy")
    assert refund(gate).status == "rejected"


@pytest.mark.parametrize(
    ("old", "new", "left"),
    [
        ("ex:bob a cg:Human ; cg:hasRole ex:Staff", "ex:bob a cg:Human", 1),
        ("ex:bob a cg:Human ;", 'ex:other a cg:Human ; cg:name "bob" ;', 1),
        ("cg:approvals 2", "cg:approvals 3", 2),
    ],
)
def test_each_yes_is_checked_again_when_the_call_runs(gate, make_gate, old, new, left):
    held, later = approved(gate), make_gate(edited(old, new))
    assert later.plan([{"agent": "bot", "capability": "refund", "args": {"amount": 5000}}])[
        "decision"
    ] == ("escalate")
    assert refund(later).status == "held"
    assert later.request(held.id)["yeses"] == left
    later.approve(held.id, "cy")
    assert refund(later)


def test_yeses_that_an_edit_makes_enough_are_confirmed_by_one_more_click(gate, make_gate):
    held = approved(make_gate(edited("cg:approvals 2", "cg:approvals 3")))
    assert gate.approve(held.id, "ann")["status"] == "approved"


def test_a_yes_lapses_and_an_approval_ends_with_its_earliest(gate, clocks):
    clocks.wall += 10**6  # Off the whole second, which the ledger's ticks would cross.
    held = approved(gate, "ann")
    clocks.wait(HOUR)
    assert gate.request(held.id)["votes"][0]["counts"] is False
    assert progress(gate.approve(held.id, "bob")) == ("held", 1, 2)
    clocks.wait(HOUR - 60)
    request = gate.approve(held.id, "ann")
    assert (
        request["expires_at"][:19]
        == request["votes"][0]["expires_at"][:19]
        == "2030-01-01T02:00:00"
    )
    clocks.wait(60)
    assert not refund(gate)


def test_a_masked_call_still_needs_both(gate):
    secret = {"password": "hunter2-hunter2-hunter2"}
    request = gate.request(approved(gate, "ann", **secret).id)
    assert (request["masked"], progress(request)) == (True, ("held", 1, 2))
    assert not refund(gate, **secret)
    gate.approve(request["id"], "bob")
    assert refund(gate, **secret)


def test_a_restore_takes_the_yeses_off(gate):
    held = approved(gate, "ann")
    gate.ledger.accept_restore()
    assert progress(gate.approve(held.id, "bob")) == ("held", 1, 2)


@pytest.mark.parametrize(
    ("agent", "user", "able"),
    [
        ("coder", None, ["bob", "cy"]),
        ("sub", None, ["bob", "cy"]),
        ("coder", "bob", ["cy"]),
        ("bob", None, ["ann", "cy"]),
    ],
)
def test_nobody_with_a_part_in_the_call_is_independent(gate, agent, user, able):
    held = gate.admit(agent, "merge", acting_for=user)
    assert (held.codes, names(gate.approvers(held))) == ({"needs-approvals"}, able)
    for name in {"ann", "bob", "cy"} - set(able):
        with pytest.raises(NotAnApprover):
            gate.approve(held.id, name)
    gate.approve(held.id, "cy")
    assert gate.admit(agent, "merge", acting_for=user)


@pytest.mark.parametrize(
    ("agent", "tool", "args"), [("bot", "refund", {"amount": 5000}), ("coder", "merge", {})]
)
def test_a_prompt_stands_for_neither(make_gate, agent, tool, args):
    gate = make_gate(TEAM + CHIEF)
    checkpoint = Checkpoint(gate, agent, approver="bob")
    held = checkpoint.admit(tool, args)
    assert not held.may_ask
    assert not checkpoint.resume(held.id, tool, args)
    with pytest.raises(NotAnApprover, match="a prompt cannot stand for"):
        gate.approve(held.id, "bob", presumed=True)
    assert Checkpoint(gate, agent, approver="chief").admit(tool, args).may_ask


def test_another_finding_never_lowers_the_yeses_needed(make_gate):
    gate = make_gate(TEAM + "ex:dee a cg:Human ; cg:hasRole ex:Staff .")
    approved(gate, amount=9000)
    assert refund(gate, 9000)
    held = refund(gate, 4000)
    assert held.codes == {"over-budget"}
    assert not gate.may_prompt(held, "cy")
    assert progress(gate.approve(held.id, "cy")) == ("held", 1, 2)
    assert not refund(gate, 4000)
    gate.approve(held.id, "dee")
    assert refund(gate, 4000)

    unpriced = gate.admit("bot", "refund")
    assert unpriced.codes == {"amount-missing"}
    with pytest.raises(NotAnApprover, match="the amount belongs at"):
        gate.approve(unpriced.id, "cy", amount=600)


def test_a_presumed_yes_does_not_outlive_the_right_to_act_alone(make_gate):
    gate = make_gate(TEAM + CHIEF)
    gate.approve(refund(gate).id, "chief", presumed=True)
    assert not refund(make_gate(TEAM + CHIEF + "ex:Any cg:independent true ."))


VOTER = """
import sys
from capgate_kg import Gate
from capgate_kg.errors import AlreadyEnded
with Gate.load(sys.argv[1], ledger=sys.argv[2]) as gate:
    print(flush=True)
    for id in sys.stdin.read().split():
        try:
            print(id, gate.approve(id, sys.argv[3])["status"])
        except AlreadyEnded:
            pass
"""


@pytest.mark.parametrize(
    ("voters", "statuses"),
    [(["ann"] * 8, ["held"]), (["ann", "bob", "cy", "ann"] * 2, ["approved", "held"])],
)
def test_votes_raced_from_8_processes_count_each_person_once(
    gate_at, location, tmp_path, voters, statuses
):
    gate = gate_at(location, TEAM)
    ids = [refund(gate, 600 + more).id for more in range(10)]
    command = [sys.executable, "-c", VOTER, tmp_path / "policy.ttl", location]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with ExitStack() as stack:
        racers = [stack.enter_context(subprocess.Popen([*command, it], **pipes)) for it in voters]
        for racer in racers:
            racer.stdout.readline()
        for racer in racers:
            racer.stdin.write(" ".join(ids))
            racer.stdin.close()
        taken = sorted(line.split() for racer in racers for line in racer.stdout)
    assert [racer.returncode for racer in racers] == [0] * 8
    assert taken == sorted([id, status] for id in ids for status in statuses)
    for id in ids:
        logged = [entry["approver"] for entry in gate.audit(id=id, event="approval")]
        assert len(set(logged)) == len(logged) == gate.request(id)["yeses"] == len(statuses)
    assert bool(refund(gate, 600)) == ("approved" in statuses)


def test_of_two_quorums_that_are_met_at_once_the_smaller_approves_and_pays(make_gate):
    pair = """ex:ann cg:hasCapability ex:Pair . ex:bob cg:hasCapability ex:Pair .
        ex:Pair a cg:Capability ; cg:covers "refund" ; cg:authorizationLevel cg:Public ;
            cg:approvals {} ."""
    three = edited("cg:approvals 2", "cg:approvals 3")
    approved(make_gate(three + pair.format(4)), "ann", "bob", "cy")
    gate = make_gate(three + pair.format(2))
    assert refund(gate).approved_by == ("ann", "bob")
    assert spent(gate) == {("Pot", "bot"): "5000"}


def test_approvers_must_name_the_same_pot(make_gate):
    gate = make_gate(
        edited("cg:limit 9000 ; cg:budget ex:Pot", "cg:limit 9000")
        + 'ex:Small cg:budget ex:Pot . ex:Pot cg:per "$.args.to" . ex:kid a cg:Agent ;'
        " cg:hasCapability ex:Small ."
    )
    held = gate.admit("kid", "refund", args={"amount": 600})
    gate.approve(held.id, "ann", per="C-17")
    with pytest.raises(NotAnApprover, match=r"another approver has stated .C-17."):
        gate.approve(held.id, "bob", per="c-18")
    gate.approve(held.id, "bob", per="c-17")
    assert gate.admit("kid", "refund", args={"amount": 600})
    assert [each["key"] for each in gate.budgets() if each["calls"]] == ["c-17"]


def test_a_yes_is_refused_if_another_has_stated_more_than_its_giver_has_left(make_gate):
    gate = make_gate(TEAM + "ex:kid a cg:Agent ; cg:hasCapability ex:Wire ." + WIRE)
    assert gate.admit("cy", "own", 4000)
    held = gate.admit("kid", "wire", 1, args={"amount": "lots"})
    gate.approve(held.id, "ann", amount=9000)
    with pytest.raises(NotAnApprover, match="cy cannot answer"):
        gate.approve(held.id, "cy", amount=1)
    assert gate.request(held.id)["yeses"] == 1
