"""Limits, units, `cg:amountFrom` and budgets: exact, and never passed by a bad number."""

from decimal import Decimal, localcontext

import pytest

from capgate_kg import LedgerError
from capgate_kg.decision.request import Request
from tests.differential.books import ListBooks

POLICY = """
ex:Payer a cg:Role ; cg:hasCapability ex:refund, ex:bare, ex:free, ex:zero, ex:cart, ex:tip,
    ex:huge, ex:tiny, ex:spend, ex:ping, ex:credit .
ex:bot a cg:Agent ; cg:hasRole ex:Payer .
ex:peer a cg:Agent ; cg:hasRole ex:Payer .
ex:child a cg:Agent ; cg:hasRole ex:Payer ; cg:actsFor ex:bot .

ex:refund a cg:Capability ; cg:authorizationLevel cg:Public ; cg:limit 500 ; cg:unit "USD" .
ex:bare a cg:Capability ; cg:authorizationLevel cg:Public ; cg:limit 500 .
ex:free a cg:Capability ; cg:authorizationLevel cg:Public .
ex:zero a cg:Capability ; cg:authorizationLevel cg:Public ; cg:limit 0 .
ex:cart a cg:Capability ; cg:authorizationLevel cg:Public ; cg:limit 0.3 ;
    cg:amountFrom "$.args.lines[*].price" .
ex:tip a cg:Capability ; cg:authorizationLevel cg:Public ; cg:amountFrom "$.facts.tip" .
ex:huge a cg:Capability ; cg:authorizationLevel cg:Public ; cg:limit 18446744073709551616 ;
    cg:amountFrom "$.args.lines[*].price" .
ex:tiny a cg:Capability ; cg:authorizationLevel cg:Public ; cg:limit 0.0000000000000000000000015 .

ex:spend a cg:Capability ; cg:authorizationLevel cg:Public ; cg:unit "USD" ;
    cg:budget ex:Own, ex:Team .
ex:Own a cg:Budget ; cg:limit 100 ; cg:unit "USD" .
ex:Team a cg:Budget ; cg:limit 150 ; cg:unit "USD" ; cg:shared true .
ex:ping a cg:Capability ; cg:authorizationLevel cg:Public ; cg:budget ex:Twice .
ex:Twice a cg:Budget ; cg:maxCalls 2 .
ex:credit a cg:Capability ; cg:authorizationLevel cg:Public ; cg:budget ex:OnceEach .
ex:OnceEach a cg:Budget ; cg:maxCalls 1 ; cg:per "$.args.customer" .
"""
BAD_PRICES = [float("nan"), float("inf"), -1, "-0.1", "1e-9", "free", True, None, [0], 10**100]


def lines(*prices):
    return {"args": {"lines": [{"price": price} for price in prices]}}


@pytest.mark.parametrize(
    ("name", "fields", "code"),
    [
        ("refund", {"amount": "500.00"}, None),
        ("refund", {"amount": "500." + "0" * 99 + "1"}, "over-limit"),
        ("refund", {"amount": 0}, None),
        ("refund", {}, "amount-missing"),
        ("refund", {"args": {"amount": 5}}, "amount-missing"),
        ("refund", {"amount": 5, "unit": "usd"}, None),
        ("refund", {"amount": 5, "unit": "EUR"}, "unit-mismatch"),
        ("refund", {"amount": 501, "unit": "EUR"}, "unit-mismatch"),
        ("bare", {"amount": 5, "unit": "EUR"}, "unit-mismatch"),
        ("free", {"amount": 10**99, "unit": "EUR"}, None),
        ("zero", {"amount": 0}, None),
        ("zero", {"amount": 1e-30}, "over-limit"),
        ("zero", {}, "amount-missing"),
        ("tiny", {"amount": 1.5e-24}, None),
        ("tiny", {"amount": 1.6e-24}, "over-limit"),
        ("cart", lines(0.1, 0.2), None),
        ("cart", lines(), None),
        ("cart", lines("0.2", "0.2"), "over-limit"),
        ("cart", lines(0.4) | {"amount": 0.1}, "over-limit"),
        ("cart", lines(0.1) | {"amount": 0.4}, "over-limit"),
        ("cart", {"amount": 0.3}, None),
        ("cart", {"amount": 0.3, "args": {}}, "amount-missing"),
        ("cart", {"amount": 0.3, "facts": {}}, "amount-missing"),
        ("cart", {"args": {"lines": None}}, "amount-missing"),
        ("cart", {"args": {"lines": "none"}}, "amount-invalid"),
        ("cart", {"args": {"lines": [{"cost": 9}]}}, "amount-invalid"),
        *(("cart", lines(0.1, price), "amount-invalid") for price in BAD_PRICES),
        ("tip", {"facts": {"tip": 9}}, None),
        ("tip", {"args": {"tip": 9}}, "amount-missing"),
        ("tip", {"facts": {"tip": -9}}, "amount-invalid"),
        ("huge", lines(2**63, 2**63), None),
        ("huge", lines(2**63, 2**63, 1), "over-limit"),
        ("huge", lines(2**64, 1e-30), "over-limit"),
    ],
)
def test_one_call(gate, name, fields, code):
    decision = gate.authorize("bot", name, **fields)
    assert (decision.verdict, decision.codes) == (
        ("escalate", {code}) if code else ("allow", set())
    )


def test_the_callers_decimal_context_rounds_nothing(gate):
    with localcontext(prec=2):
        decision = gate.authorize("bot", "cart", **lines(Decimal("0.2"), Decimal("0.1001")))
        assert decision.reasons == ("amount 0.3001 exceeds limit 0.3",)


def customer(value):
    return "bot", "credit", {"args": {"customer": value}}


def spend(agent, amount, **fields):
    return agent, "spend", {"amount": amount, **fields}


PING = ("bot", "ping", {})


@pytest.mark.parametrize(
    ("earlier", "call", "codes"),
    [
        ([spend("bot", 60)], spend("bot", 40), ""),
        ([spend("bot", 60)], spend("bot", 40.01), "over-budget"),
        ([spend("bot", 100)], spend("peer", 50), ""),
        ([spend("bot", 100)], spend("peer", 51), "over-budget"),
        ([spend("child", 100)], spend("bot", 1), "over-budget"),
        ([spend("bot", 100)], spend("child", 1), "over-budget"),
        ([spend("child", 100)], spend("peer", 50), ""),
        ([], spend("bot", None), "amount-missing"),
        ([], spend("bot", 999, unit="JPY"), "unit-mismatch"),
        ([PING], PING, ""),
        ([PING, PING], PING, "over-budget"),
        ([customer("kim")], customer("lee"), ""),
        ([customer("Straße")], customer(" STRASSE "), "over-budget"),
        ([customer(7)], customer("7.0"), "over-budget"),
        *(([], customer(value), "over-budget") for value in (None, [1], {}, float("nan"))),
    ],
)
def test_a_call_after_earlier_spending(gate, earlier, call, codes):
    books = ListBooks()
    for agent, name, fields in [*earlier, call]:
        decision = gate.decide(Request(agent, name, **fields), books)
        books.record(decision)
    assert decision.codes == set(codes.split())
    assert decision.verdict == ("escalate" if codes else "allow")


def test_each_pot_along_the_chain_is_charged_once(gate):
    charges = gate.decide(Request("child", "spend", 5, acting_for="bot"), ListBooks()).charges()
    assert sorted((each.budget.name, each.pot.holder, each.amount) for each in charges) == [
        ("Own", "bot", 5),
        ("Own", "child", 5),
        ("Team", "", 5),
    ]


def test_books_that_cannot_be_read_give_no_verdict(gate):
    class Unreadable(ListBooks):
        def usage(self, budget, pot, at):
            raise LedgerError("the disk is gone")

    with pytest.raises(LedgerError):
        gate.decide(Request("bot", "ping"), Unreadable())
    assert gate.decide(Request("bot", "free"), Unreadable()).verdict == "allow"
