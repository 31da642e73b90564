"""A decision that is made from JSON, such as a service's answer."""

import pickle

import pytest

from capgate_kg import Decision
from capgate_kg.decision.request import Request

POLICY = """ex:bot a cg:Agent ; cg:hasCapability ex:pay .
ex:pay a cg:Capability ; cg:authorizationLevel cg:Public ;
    cg:check [ cg:value "$.facts.risk" ; cg:atMost 5 ] ."""
APPROVERS = {"approvers": [{"name": "kim", "level": "Admin"}]}


@pytest.fixture
def decision(gate):
    return gate.authorize("bot", "pay", args={"to": "kim"}, facts={"risk": 7319})


def test_it_keeps_all_that_it_was_given(decision):
    report = decision.to_dict() | APPROVERS | {"granted_level": None}
    report["findings"][0]["rule"] = None
    received = Decision.from_dict(report)
    assert (received.received, received.rulings) == (report, [])
    assert pickle.loads(pickle.dumps(received)).request.setting == Request("bot", "pay").setting


def test_the_agents_view_is_about_the_same_request(decision):
    assert decision.for_agent().request is decision.request


@pytest.mark.parametrize(
    "fault",
    [
        {"decision": "allow"},
        {"decision": "perhaps"},
        {"agent": "other"},
        {"policy": 5},
        {"reasons": [5]},
        {"findings": [{"code": "x"}]},
        {"findings": [{"code": "x", "message": "y", "rule": 5}]},
        {"approvers": [{"name": "kim"}]},
    ],
    ids=str,
)
def test_a_report_that_is_unsound_is_refused(decision, fault):
    with pytest.raises(ValueError):
        Decision.from_dict(decision.to_dict() | fault, decision.request)
