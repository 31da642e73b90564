"""Cases in which one line of the ledger's rules alone decides."""

import pytest

from capgate_kg import LedgerError, RequestError
from capgate_kg.admission.budgets import release
from capgate_kg.errors import AlreadyEnded, NotAnApprover, UnknownId
from capgate_kg.ledger import Ledger
from capgate_kg.ledger.spending import Spending
from tests.ledger.support import DAY, DESK, HOUR, approved, edited, refund, run_sql, spent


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


def test_a_fact_that_only_another_agent_reads_lifts_no_rejection(make_gate):
    gate = make_gate(
        """ex:bot a cg:Agent ; cg:hasCapability ex:pay .
        ex:pay a cg:Capability ; cg:authorizationLevel cg:Public ; cg:budget ex:Once .
        ex:Once a cg:Budget ; cg:maxCalls 1 .
        ex:boss a cg:Human ; cg:hasCapability ex:all .
        ex:all a cg:Capability ; cg:authorizationLevel cg:Public ; cg:covers "*" .
        ex:other a cg:Agent ; cg:hasCapability ex:checked .
        ex:checked a cg:Capability ; cg:authorizationLevel cg:Public ; cg:covers "pay" ;
            cg:check [ cg:value "$.facts.n" ; cg:atMost 5 ] ."""
    )
    first = gate.admit("bot", "pay")
    gate.reject(gate.admit("bot", "pay", facts={"n": 1}).id, "boss")
    gate.release(first.id)
    assert gate.admit("bot", "pay", facts={"n": 2}).status == "rejected"


def test_a_call_is_admitted_by_the_dates_of_now(make_gate):
    gate = make_gate(
        DESK
        + """ex:bot cg:validFrom "2020-01-01T00:00:00Z"^^xsd:dateTime .
        ex:peer cg:validUntil "2020-01-01T00:00:00Z"^^xsd:dateTime ."""
    )
    assert [refund(gate, 1, agent).status for agent in ("bot", "peer")] == ["allowed", "denied"]


def test_a_request_that_expires_while_it_is_answered_is_not_approved(gate, clocks, monkeypatch):
    held, writing = refund(gate, 600), Ledger.writing

    def after_a_wait(ledger):
        clocks.wait(DAY)
        return writing(ledger)

    monkeypatch.setattr(Ledger, "writing", after_a_wait)
    with pytest.raises(AlreadyEnded, match="expired"):
        gate.approve(held.id, "lead")


def test_an_overdue_request_leaves_room_for_another(make_gate, clocks):
    gate = make_gate(max_held=1)
    refund(gate, 600)
    turned_away = refund(gate, 601)
    assert (turned_away.status, turned_away.id[:2]) == ("not-held", "2-")
    clocks.wait(DAY)
    assert refund(gate, 601).status == "held"


def test_a_plan_counts_on_no_overdue_answer(gate, clocks):
    gate.reject(refund(gate, 100, facts={"risk": 9}).id, "lead")
    step = {"agent": "bot", "capability": "refund", "args": {"amount": 100}, "facts": {"risk": 9}}
    assert gate.plan([step])["decision"] == "deny"
    clocks.wait(DAY)
    assert gate.plan([step])["decision"] == "escalate"


def test_a_held_call_that_comes_to_be_denied_costs_nothing(make_gate):
    refund(make_gate(), 600, "sub")
    gate = make_gate(DESK + 'ex:Ban a cg:Prohibition ; cg:forbids "refund" ; cg:appliesTo ex:bot .')
    assert refund(gate, 600, "sub").status == "denied"
    assert spent(gate) == {}


@pytest.mark.parametrize(("amount", "charged"), [("lots", "700"), (None, "700"), (0, "0")])
def test_the_approvers_amount_stands_in_only_for_an_unreadable_one(make_gate, amount, charged):
    gate = make_gate(DESK + 'ex:Chief cg:amountFrom "$.args.total" .')
    approved(gate, amount, "chief", total=700, facts={"risk": 9})
    assert refund(gate, amount, total=700, facts={"risk": 9})
    assert spent(gate) == {("Daily", "bot"): charged}


def test_each_new_hold_is_announced_once(make_gate, monkeypatch):
    sent, webhook = [], "http://127.0.0.1/never-called"
    monkeypatch.setattr("capgate_kg.ledger.notifier.notify", lambda url, _: sent.append(url))
    gate = make_gate(webhook=webhook)
    for amount, expected in ((1, []), (600, [webhook]), (600, [webhook])):
        refund(gate, amount)
        assert sent == expected


def test_an_answer_names_the_approvers_and_a_near_name(gate):
    held = refund(gate, 600)
    with pytest.raises(NotAnApprover, match=r"name \(did you mean .?lead.?\?\)$"):
        gate.approve(held.id, "laed")
    with pytest.raises(NotAnApprover, match=r"no human of that name$"):
        gate.approve(held.id, "bott")
    assert [each["name"] for each in gate.approve(held.id, "lead")["approvers"]] == [
        "lead",
        "chief",
    ]


def test_asking_and_answering_make_no_ledger(gate_at, tmp_path):
    gate = gate_at(str(tmp_path / "absent.db"))
    assert gate.authorize("bot", "pay", 1000)
    with pytest.raises(UnknownId):
        gate.approve("1-00000000", "lead")
    assert not (tmp_path / "absent.db").exists()


def test_a_pot_can_be_charged_without_a_look_at_it(gate):
    (charge,) = gate.admit("bot", "pay", 400).charges()
    with gate.ledger.writing() as transaction:
        Spending(transaction).charge(charge)
    assert not gate.admit("bot", "pay", 201)


def test_a_pot_with_lost_charges_gives_no_verdict(gate, location):
    gate.release(gate.admit("bot", "pay", 0).id)
    run_sql(location, "DELETE FROM capgate_charged")
    with pytest.raises(LedgerError):
        gate.authorize("bot", "pay", 1)


def test_a_release_is_logged_under_the_policy_at_hand(make_gate):
    first, second = make_gate(), make_gate(edited("cg:limit 500", "cg:limit 400"))
    second.release(refund(first, 1).id)
    release(first.ledger, refund(first, 1).id, None)
    policies = [each["policy"] for each in first.audit(event="release")]
    assert policies == [first.policy.digest, second.policy.digest]
