"""Data from which the last use of a property goes while a gate is running."""

import pytest

from capgate_kg import Gate, PolicyError
from capgate_kg.gate.live import LiveGate
from tests.support import write_policy
from tests.support.company import POLICY

RULES = """ex:bot a cg:Agent ; cg:hasCapability ex:read, ex:stop .
ex:read a cg:Capability ; cg:authorizationLevel cg:Public ;
    cg:when [ cg:about ex:doc ; cg:some ex:reader ; cg:is cg:Caller ] .
ex:stop a cg:Capability ; cg:authorizationLevel cg:Public ;
    cg:when [ cg:about ex:doc ; cg:count ex:usedBy ; cg:atMost 0 ] ."""


def test_the_revocation_counts_and_nothing_is_gained(tmp_path):
    policy = write_policy(tmp_path, RULES)
    data = write_policy(tmp_path, "ex:doc ex:reader ex:bot ; ex:usedBy ex:shop .", "data.ttl")
    live = LiveGate([policy], data=[data], stillness=0, report=lambda text: None)

    def verdicts():
        return [live.current.authorize("bot", name).verdict for name in ("read", "stop")]

    assert verdicts() == ["allow", "deny"]
    write_policy(tmp_path, "ex:doc ex:used_by ex:shop .", "data.ttl")
    assert not live.poll() and not live.poll()
    assert verdicts() == ["deny", "deny"]
    assert "neither uses nor declares" in live.error
    with pytest.raises(PolicyError, match="neither uses nor declares"):
        Gate.load(policy, data=data)


def test_a_change_of_people_at_an_endpoint_does_not_make_up_uses(scripted, tmp_path):
    rule = """ex:bot a cg:Agent ; cg:hasCapability ex:mail ; ex:barred "x" .
        ex:mail a cg:Capability ; cg:authorizationLevel cg:Public ;
            cg:check [ cg:value "$.args.to" ; cg:noneOf [ cg:own ex:barred ] ] ."""
    gate = Gate.load(POLICY, write_policy(tmp_path, rule), data=scripted.url)
    scripted.graph.update("INSERT DATA { <urn:x:zoe> a <http://xmlns.com/foaf/0.1/Person> }")
    assert gate.authorize("zoe", "mail").codes == {"undeclared"}
