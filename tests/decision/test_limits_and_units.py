"""Limits, units and scales that are read for each call."""

import pytest

from tests.differential.oracle_values import MAX_DIGITS

POLICY = """
ex:bot a cg:Agent ; ex:allowance 50 ;
    cg:hasCapability ex:given, ex:graph, ex:pooled, ex:graph_pool, ex:cents, ex:thousands,
        ex:Alone, ex:Jointly .
ex:Alone a cg:Capability ; cg:covers "wire" ; cg:authorizationLevel cg:Public ; cg:limit 5 .
ex:Jointly a cg:Capability ; cg:covers "wire" ; cg:authorizationLevel cg:Public ; cg:approvals 2 .
ex:given a cg:Capability ; cg:authorizationLevel cg:Public ;
    cg:limit [ cg:from "$.facts.most[*]" ] .
ex:graph a cg:Capability ; cg:authorizationLevel cg:Public ;
    cg:limit [ cg:about cg:Caller ; cg:from ex:allowance ] .
ex:pooled a cg:Capability ; cg:authorizationLevel cg:Public ; cg:budget ex:Given .
ex:graph_pool a cg:Capability ; cg:authorizationLevel cg:Public ; cg:budget ex:Graph .
ex:Given a cg:Budget ; cg:limit [ cg:from "$.facts.most[*]" ] .
ex:Graph a cg:Budget ; cg:limit [ cg:about cg:Caller ; cg:from ex:allowance ] .
ex:cents a cg:Capability ; cg:authorizationLevel cg:Public ; cg:limit 5 ; cg:unit "USD" ;
    cg:amountFrom "$.args.n" ; cg:amountScale 0.01 ; cg:unitFrom "$.args.unit" .
ex:thousands a cg:Capability ; cg:authorizationLevel cg:Public ; cg:unit "USD" ;
    cg:amountFrom "$.args.n" ; cg:amountScale 1000 .
"""


def codes(gate, *call, **parts):
    """From the worded findings, so that each fault is also put into words."""
    return [each["code"] for each in gate.authorize("bot", *call, **parts).to_dict()["findings"]]


@pytest.mark.parametrize(
    ("name", "code"),
    [
        *((name, "over-limit") for name in ("given", "graph")),
        *((name, "over-budget") for name in ("pooled", "graph_pool")),
    ],
)
def test_the_lowest_value_is_the_limit(gate, name, code):
    facts = {"most": [70, 50, 60]}
    assert [codes(gate, name, amount, facts=facts) for amount in (50, 51)] == [[], [code]]


@pytest.mark.parametrize("most", [None, [], [50, "many"], [True]])
@pytest.mark.parametrize(("name", "code"), [("given", "over-limit"), ("pooled", "over-budget")])
def test_even_nothing_is_over_an_unknown_limit(gate, name, code, most):
    assert codes(gate, name, 0, facts={"most": most}) == [code]


@pytest.mark.parametrize(
    ("args", "unit", "expected"),
    [
        ({"n": 500, "unit": "usd"}, None, []),
        ({"n": 501, "unit": "USD"}, None, ["over-limit"]),
        ({"n": 501, "unit": "EUR"}, None, ["unit-mismatch"]),
        ({"n": 1, "unit": 840}, None, ["unit-mismatch"]),
        ({"n": 1}, None, ["unit-mismatch"]),
        ({"n": 1}, "USD", ["unit-mismatch"]),
        ({"n": -1, "unit": "USD"}, None, ["amount-invalid"]),
        ({"n": 1, "unit": "USD"}, "EUR", ["unit-mismatch"]),
    ],
)
def test_the_amount_is_scaled_and_every_unit_must_match(gate, args, unit, expected):
    assert codes(gate, "cents", args=args, unit=unit) == expected


def test_only_a_bare_question_need_not_name_the_unit(gate):
    assert codes(gate, "cents", 5) == []
    assert codes(gate, "cents", 5, facts={}) == ["amount-missing", "unit-mismatch"]


def test_an_amount_that_its_scale_makes_too_long_is_invalid(gate):
    assert codes(gate, "thousands", args={"n": 1}, unit="USD") == []
    assert codes(gate, "thousands", args={"n": 10 ** (MAX_DIGITS - 1)}) == ["amount-invalid"]


def test_lacking_only_approvers_is_nearer_than_being_over_a_limit(gate):
    assert codes(gate, "wire", 6) == ["needs-approvals"]
