"""Whom a call is by and for, and a chain that is empty or has a suspended link."""

import pytest

from capgate_kg.decision.budgets import UNSPENT
from capgate_kg.decision.fold import fold
from capgate_kg.decision.request import Request

POLICY = """
ex:read a cg:Capability ; cg:authorizationLevel cg:Public ; cg:budget ex:Reads .
ex:Reads a cg:Budget ; cg:maxCalls 5 .
ex:kim a cg:Human ; cg:hasCapability ex:read, ex:enter .
ex:enter a cg:Capability ; cg:authorizationLevel cg:Public ;
    cg:when [ cg:about ex:office ; cg:some ex:keyHolder ; cg:is cg:Caller ] .
ex:office ex:keyHolder ex:kim ; ex:barred ex:lou .
ex:lou a cg:Human ; cg:hasCapability ex:read .
ex:Barred a cg:Prohibition ; cg:forbids "read" ;
    cg:when [ cg:about ex:office ; cg:some ex:barred ; cg:is cg:Caller ] .
ex:shared a cg:Agent ; cg:mustActFor true ; cg:hasCapability ex:read .
ex:other a cg:Agent ; cg:hasCapability ex:read, ex:enter .
"""


def test_an_agent_that_must_act_for_a_human_may_do_so(gate):
    assert gate.authorize("shared", "read", acting_for="kim").verdict == "allow"


@pytest.mark.parametrize("acting_for", [None, "other"])
def test_it_is_denied_with_no_human(gate, acting_for):
    decision = gate.authorize("shared", "read", acting_for=acting_for)
    assert (decision.verdict, decision.codes) == ("deny", {"no-requester"})
    (finding,) = decision.to_dict()["findings"]
    assert finding["rule"].endswith("#shared")


def test_a_scope_and_a_prohibition_know_who_is_calling(gate):
    assert [gate.authorize(it, "read").verdict for it in ("kim", "lou")] == ["allow", "deny"]
    assert [gate.authorize(it, "enter").verdict for it in ("kim", "other")] == ["allow", "deny"]


def test_the_other_links_are_judged_beside_a_suspended_one(gate):
    gate.suspend("kim")
    decision = gate.admit("shared", "read", acting_for="kim")
    gate.resume("kim")
    assert [ruling.verdict for ruling in decision.rulings] == ["allow", "deny"]
    assert (decision.verdict, decision.codes) == ("deny", {"suspended"})


def test_an_empty_chain_is_denied():
    assert fold([], Request("kim", "read"), UNSPENT) == ("deny", [])
