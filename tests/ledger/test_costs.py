"""An approved call escapes no budget."""

import pytest

from capgate_kg import RequestError
from capgate_kg.errors import NotAnApprover
from tests.conditions.support import EX
from tests.ledger.support import DESK, approved, edited, refund, spent

IN_USD = DESK + "".join(f'ex:{name} cg:unit "USD" .' for name in ("refund", "pay", "Daily"))


@pytest.mark.parametrize(
    "call",
    [
        {"capability": "refund", "args": {"amount": "$1,200.00"}},
        {"capability": "refund", "args": {"amount": "$1,200.00"}, "amount": 1},
        {"capability": "refund", "args": {"amount": -1200}},
        {"capability": "refund", "args": {"total": 1200}},
        {"capability": "refund", "args": {"amount": 1}, "unit": "BTC"},
        {"capability": "pay"},
        {"capability": "pay", "amount": 1, "unit": "BTC"},
    ],
    ids=str,
)
def test_the_approver_states_an_amount_that_no_rule_can_read(make_gate, call):
    gate = make_gate(IN_USD)
    held = gate.admit("bot", **call)
    lack = {"name": "amount", "budgets": ["Daily"], "counted_in": "USD"}
    assert gate.request(held.id)["must_state"] == [lack]
    assert gate.must_state(held, "chief") == ["amount"]
    for presumed in (False, True):
        with pytest.raises(NotAnApprover, match="Daily cannot be charged without an amount in USD"):
            gate.approve(held.id, "chief", presumed=presumed)
    with pytest.raises(RequestError):
        gate.approve(held.id, "chief", amount="$1,200.00")
    assert gate.approve(held.id, "chief", amount="1200.00")["stated_amount"] == "1200"
    assert gate.admit("bot", **call).status == "approved"
    assert spent(gate) == {("Daily", "bot"): "1200"}
    assert gate.audit(event="approval")[0]["stated_amount"] == "1200"
    assert gate.audit_verify()["ok"]


def test_a_stated_amount_counts_against_the_approvers_own_limits(make_gate):
    gate = make_gate(DESK + "ex:Chief cg:limit 1500 ; cg:budget ex:Leads .")
    call = {"amount": 1, "args": {"amount": "$1,200.00"}}
    held = gate.admit("bot", "refund", **call)
    with pytest.raises(NotAnApprover, match="exceeds limit 1500"):
        gate.approve(held.id, "chief", amount=2000)
    gate.approve(held.id, "chief", amount=1200)
    assert gate.admit("bot", "refund", **call)
    assert spent(gate) == {("Daily", "bot"): "1200", ("Leads", "chief"): "1200"}


@pytest.mark.parametrize("said", [0, "0.25"])
def test_so_does_a_stated_amount_of_less_than_one(make_gate, said):
    gate = make_gate(DESK + "ex:Chief cg:limit 0.5 .")
    held = gate.admit("bot", "refund", said, args={"amount": "some"})
    with pytest.raises(NotAnApprover, match=r"exceeds limit 0\.5"):
        gate.approve(held.id, "chief", amount="0.75")


def test_what_the_call_gives_cannot_be_stated_otherwise(gate):
    held = refund(gate, 600)
    with pytest.raises(NotAnApprover, match="its own amount, 600"):
        gate.approve(held.id, "lead", amount=6)
    with pytest.raises(NotAnApprover, match="cg:per"):
        gate.approve(held.id, "lead", per="c-17")


def test_with_no_limited_budget_nothing_need_be_stated(make_gate):
    gate = make_gate(edited("cg:limit 1000", "cg:maxCalls 9"))
    approved(gate, "lots", by="chief")
    assert refund(gate, "lots")


def test_an_approval_is_void_if_a_budget_comes_to_need_an_amount(make_gate):
    approved(make_gate(edited("cg:limit 1000", "cg:maxCalls 9")), "lots", by="chief")
    again = refund(make_gate(), "lots")
    assert (again.status, "without an amount" in again.reason) == ("held", True)


@pytest.mark.parametrize("args", [{}, {"to": ["c-17"]}, {"to": None}], ids=str)
def test_the_approver_names_the_pot_that_the_call_does_not(make_gate, args):
    gate = make_gate(DESK + 'ex:Daily cg:per "$.args.to" ; cg:maxCalls 1 .')
    held = refund(gate, 5, **args)
    with pytest.raises(NotAnApprover, match=r"cg:per of \$\.args\.to"):
        gate.approve(held.id, "chief")
    gate.approve(held.id, "chief", per="C-17")
    assert refund(gate, 5, **args)
    assert refund(gate, 5, to="c-17").codes == {"over-budget"}


def test_one_value_cannot_name_the_pots_of_two_paths(make_gate):
    gate = make_gate(
        DESK
        + """ex:Daily cg:per "$.args.to" . ex:refund cg:budget ex:Orders .
        ex:Orders a cg:Budget ; cg:maxCalls 1 ; cg:per "$.args.order" ."""
    )
    with pytest.raises(NotAnApprover, match="of their own"):
        gate.approve(refund(gate, 5).id, "chief", per="c-17")


def test_a_call_for_nothing_fits_an_overspent_pot(gate):
    approved(gate, 1200)
    assert refund(gate, 1200)
    assert [refund(gate, amount).status for amount in (0, 0.01)] == ["allowed", "held"]


@pytest.mark.parametrize(("amount", "charged"), [("lots", "700"), (None, "700"), (0, "0")])
def test_the_approvers_amount_stands_in_only_for_an_unreadable_one(make_gate, amount, charged):
    gate = make_gate(DESK + 'ex:Chief cg:amountFrom "$.args.total" .')
    approved(gate, amount, "chief", total=700, facts={"risk": 9})
    assert refund(gate, amount, total=700, facts={"risk": 9})
    assert spent(gate) == {("Daily", "bot"): charged}


@pytest.mark.parametrize(
    ("unit", "total", "charged"), [("usd", 700, "700"), ("usd", 0, "0"), ("EUR", 700, None)]
)
def test_and_only_if_it_is_in_the_budgets_unit(make_gate, unit, total, charged):
    gate = make_gate(IN_USD + f'ex:Chief cg:amountFrom "$.args.total" ; cg:unit "{unit}" .')
    held = refund(gate, "lots", total=total)
    assert gate.must_state(held, "chief") == ([] if charged else ["amount"])
    if charged:
        gate.approve(held.id, "chief")
        assert refund(gate, "lots", total=total)
        assert spent(gate) == {("Daily", "bot"): charged}


@pytest.mark.parametrize(("total", "charged"), [(5, "600"), (700, "700")])
def test_a_pot_that_caller_and_approver_share_is_charged_the_larger_amount(
    make_gate, total, charged
):
    gate = make_gate(
        DESK
        + """ex:Chief cg:amountFrom "$.args.total" ; cg:budget ex:Daily .
        ex:Daily cg:shared true ; cg:per "$.args.to" ."""
    )
    approved(gate, 600, "chief", total=total, to="kim")
    assert refund(gate, 600, total=total, to="kim")
    assert spent(gate) == {("Daily", None): charged}


def test_what_an_approver_is_shown_of_a_cost(make_gate):
    gate = make_gate(
        IN_USD
        + """ex:Daily cg:per "$.args.to" . ex:refund cg:budget ex:Few .
        ex:Few a cg:Budget ; cg:maxCalls 3 ; cg:shared true ."""
    )
    assert refund(gate, 100, to="kim")
    daily, few = gate.request(refund(gate, 600, to="kim").id)["costs"]
    assert daily == {
        "budget": f"{EX}Daily",
        "name": "Daily",
        "holder": "bot",
        "key": "kim",
        "own": False,
        "unit": "USD",
        "amount": "600",
        "limit": "1000",
        "spent": "100",
        "left_after": "300",
        "max_calls": None,
        "calls": 1,
        "over": False,
    }
    unset = ("holder", "key", "limit", "left_after")
    assert ([few[each] for each in unset], few["max_calls"]) == ([None] * 4, 3)

    held = refund(gate, "lots")
    assert [each["amount"] for each in gate.request(held.id)["costs"]] == [None]
    daily, _ = gate.approve(held.id, "chief", amount=50, per="kim")["costs"]
    assert (daily["key"], daily["amount"], daily["own"]) == ("kim", "50", False)
