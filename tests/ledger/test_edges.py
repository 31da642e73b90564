"""Cases in which one line of the ledger's rules alone decides."""

import pytest

from capgate_kg import RequestError
from capgate_kg.gate.admission import AlreadyEnded, UnknownId
from tests.ledger.support import DAY, DESK, HOUR, approved, edited, refund, spent


def test_releases_in_any_order_leave_the_window_with_their_charges(gate, clocks):
    calls = []
    for amount in (1, 20.5, 300, 400):
        calls.append(gate.admit("bot", "pay", amount))
        clocks.wait(HOUR)
    for index in (1, 2, 0):
        gate.release(calls[index].id)
    clocks.wait(DAY - 5 * HOUR)
    for _ in range(4):
        assert [(each["spent"], each["calls"]) for each in gate.budgets("bot")] == [("400", 1)]
        assert not gate.authorize("bot", "pay", 600.01)
        clocks.wait(HOUR)
    assert spent(gate) == {}


def test_a_call_with_no_budget_can_be_released(gate):
    assert gate.release(gate.admit("chief", "pay", 5).id)["charges"] == []


def test_a_held_call_that_came_to_be_allowed_can_be_released(gate):
    earlier, held = gate.admit("bot", "pay", 1000), refund(gate, 100)
    with pytest.raises(AlreadyEnded):
        gate.release(held.id)
    gate.release(earlier.id)
    assert refund(gate, 100).id == held.id
    gate.release(held.id)
    assert spent(gate) == {}


def test_a_request_is_known_by_its_whole_id(gate):
    number = refund(gate, 600).id.partition("-")[0]
    with pytest.raises(UnknownId):
        gate.approve(f"{number}-00000000", "lead")


@pytest.mark.parametrize(("back", "status"), [(60, "approved"), (61, "held")])
def test_an_approval_survives_only_a_small_step_back(gate, clocks, back, status):
    approved(gate)
    clocks.jump(-back)
    assert refund(gate, 600).status == status


def test_an_approval_ends_by_the_wall_clock_too(gate, clocks):
    gate.admit("bot", "other")
    clocks.jump(-3 * DAY)
    held = approved(gate)
    clocks.jump(HOUR)
    again = refund(gate, 600)
    assert (again.status, again.id) == ("held", held.id)
    assert again.reason == "lead approved this call, but the clock has jumped since"
    clocks.wait(DAY)
    assert gate.request(held.id)["status"] == "expired"


def test_the_shortest_and_longest_approvals(gate):
    with pytest.raises(RequestError):
        gate.approve(refund(gate, 600).id, "lead", valid_for=366 * DAY + 1)
    with pytest.raises(RequestError, match="approver must be text"):
        gate.approve(refund(gate, 600).id, None)
    for amount, seconds in ((600, 366 * DAY), (601, 1)):
        gate.approve(refund(gate, amount).id, "lead", "x" * 2000, valid_for=seconds)
        assert refund(gate, amount)


def test_a_call_that_is_now_denied_can_still_be_rejected(make_gate):
    held = refund(make_gate(), 600)
    ban = 'ex:Ban a cg:Prohibition ; cg:forbids "refund" ; cg:appliesTo ex:bot .'
    assert make_gate(DESK + ban).reject(held.id, "lead")["status"] == "rejected"
    assert refund(make_gate(), 600).status == "rejected"


def test_an_approval_is_found_before_a_twin_that_still_waits(make_gate):
    gate, reads_less = make_gate(), make_gate(edited("$.facts.risk", "$.args.risk"))
    refund(reads_less, 600, facts={"risk": 1})
    second = approved(gate, facts={"risk": 2})
    assert refund(reads_less, 600, facts={"risk": 2}).id == second.id


def test_a_fact_read_only_for_the_one_served_makes_another_call(make_gate):
    gate = make_gate(
        DESK
        + """ex:G a cg:Guardrail ; cg:guards "pay" ; cg:appliesTo ex:bot ;
            cg:when [ cg:value "$.facts.tier" ; cg:atLeast 1 ] .
        ex:peer cg:hasCapability ex:pay ."""
    )
    for agent, acting_for in (("peer", "bot"), ("bot", None)):

        def pay(tier, agent=agent, acting_for=acting_for):
            return gate.admit(agent, "pay", 1, facts={"tier": tier}, acting_for=acting_for)

        gate.approve(pay(1).id, "chief")
        assert [pay(tier).status for tier in (2, 1)] == ["held", "approved"]
