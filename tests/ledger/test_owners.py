"""What ties the user's words, and a stranger's call, to a policy."""

import pytest

from capgate_kg.admission.owners import has_sign, signs_of
from tests.conditions.support import EX

PAY = "ex:pay a cg:Capability ; cg:authorizationLevel cg:Public . ex:note ex:about cg:Agent ."


@pytest.mark.parametrize(("agent", "sign"), [("ex:bot", "bot"), ("[]", "pay")])
def test_the_signs_are_agents_or_else_capabilities(make_gate, agent, sign):
    turtle = f'{agent} a cg:Agent ; cg:name "bot" ; cg:hasCapability ex:pay . {PAY}'
    engine = make_gate(turtle).engine
    assert signs_of(engine) == [EX + sign]
    assert has_sign(engine, [EX + sign])


def test_a_node_of_another_kind_is_no_sign(make_gate):
    engine = make_gate(f"ex:kim a cg:Human ; cg:hasCapability ex:pay . {PAY}").engine
    assert not has_sign(engine, [f"{EX}kim", f"{EX}note"])


def test_a_strangers_call_has_no_owner(gate):
    gate.admit("stranger", "pay")
    assert "owner" not in gate.audit()[0]
