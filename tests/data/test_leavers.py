"""Loans and suspensions go by who is at the endpoint now."""

import pytest

from capgate_kg import Gate, NotAnApprover
from tests.support import write_policy
from tests.support.company import POLICY

POWERS = """@prefix co: <https://example.org/company#> .
co:search cg:hasCapability ex:Stop .
ex:Stop a cg:Capability ; cg:covers "capgate:*" ; cg:authorizationLevel cg:Public .
ex:OnCall a cg:Role ; cg:grantableBy co:search ; cg:maxDuration "PT1H"^^xsd:dayTimeDuration ."""
LEAVE = """PREFIX co: <https://example.org/company#>
DELETE DATA { co:sam <http://www.w3.org/ns/org#memberOf> co:search }"""


@pytest.mark.parametrize(
    "act",
    [
        lambda gate: gate.resume("ops-bot", "sam"),
        lambda gate: gate.grant("OnCall", "ops-bot", 60, "sam", "an incident"),
    ],
    ids=["resume", "grant"],
)
def test_one_who_has_left_a_team_loses_its_powers_at_once(scripted, tmp_path, act):
    with Gate.load(POLICY, write_policy(tmp_path, POWERS), data=scripted.url) as gate:
        gate.suspend("ops-bot")
        act(gate)
        gate.suspend("ops-bot")
        scripted.graph.update(LEAVE)
        with pytest.raises(NotAnApprover):
            act(gate)


def test_one_who_has_just_joined_can_be_suspended(scripted):
    with Gate.load(POLICY, data=scripted.url) as gate:
        scripted.graph.update("INSERT DATA { <urn:x:zoe> a <http://xmlns.com/foaf/0.1/Person> }")
        assert gate.suspend("zoe")["name"] == "zoe"
