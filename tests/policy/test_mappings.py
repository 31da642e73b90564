"""Mappings turn the user's own people and teams into principals and roles."""

import pytest

from capgate_kg import Gate
from capgate_kg.errors import PolicyError
from tests.support import PREFIXES, write_policy

POLICY = """
ex:Person rdfs:subClassOf cg:Human . ex:Team rdfs:subClassOf cg:Role .
ex:memberOf rdfs:subPropertyOf cg:hasRole .
ex:staff a cg:Role ; cg:hasCapability ex:read .
ex:read a cg:Capability ; cg:authorizationLevel cg:Public .
ex:bot a cg:Agent .
"""
ANN = "ex:ann a ex:Person ; ex:memberOf ex:staff ."
OWL = "<http://www.w3.org/2002/07/owl#"
NAMED = "ex:name rdfs:subPropertyOf cg:name ."


@pytest.fixture
def load(tmp_path):
    def load(data, policy=""):
        (tmp_path / "people.ttl").write_text(PREFIXES + data, encoding="utf-8")
        return Gate.load(write_policy(tmp_path, POLICY + policy), data=tmp_path / "people.ttl")

    return load


@pytest.mark.parametrize(
    ("data", "policy", "verdict"),
    [
        (ANN, "", "allow"),
        ("", ANN, "allow"),
        (
            "ex:ann a ex:Person ; ex:memberOf ex:t . ex:t a ex:Team ; ex:memberOf ex:staff .",
            "",
            "allow",
        ),
        (
            "ex:ann a ex:Temp ; ex:memberOf ex:staff .",
            "ex:Temp rdfs:subClassOf ex:Person .",
            "allow",
        ),
        (
            f"{ANN} ex:ann ex:memberOf ex:chess . [] a ex:Person ; ex:memberOf ex:staff .",
            "",
            "allow",
        ),
        ('ex:p1 a ex:Person ; ex:name "ann"@en, "ann" ; ex:memberOf ex:staff .', NAMED, "allow"),
        (f'{ANN} ex:ann ex:name "Ann" ; ex:validUntil 1 ; ex:role ex:staff .', "", "allow"),
        (
            "",
            "ex:hasRole rdfs:subPropertyOf cg:hasRole . ex:ann a cg:Human ; ex:hasRole ex:staff .",
            "allow",
        ),
        # The data cannot extend a mapping.
        (
            "ex:Temp rdfs:subClassOf ex:Person . ex:ann a ex:Temp ; ex:memberOf ex:staff .",
            "",
            "deny",
        ),
        (
            "ex:visits rdfs:subPropertyOf ex:memberOf . ex:ann a ex:Person ; ex:visits ex:staff .",
            "",
            "deny",
        ),
        ("ex:ann a ex:Person ; ex:memberOf ex:club . ex:club ex:memberOf ex:staff .", "", "deny"),
    ],
)
def test_who_is_mapped(load, data, policy, verdict):
    assert load(data or "ex:a ex:b 1 .", policy).authorize("ann", "read").verdict == verdict


@pytest.mark.parametrize(
    ("data", "policy", "phrase"),
    [
        (f"{ANN} <urn:other:ann> a ex:Person .", "", r'"ann" already belongs to .*from the data'),
        (
            "ex:a a ex:Team ; ex:memberOf ex:b . ex:b a ex:Team ; ex:memberOf ex:a .",
            "",
            "cycle of roles .*from the data",
        ),
        (f'{ANN} ex:ann ex:name "a", "b" .', NAMED, "only one name .*from the data"),
        ("ex:bot a ex:Person .", "", "only one cg: type"),
        ("[] a ex:Team .", "", "Team.* reaches a blank node"),
        ('[] a ex:Person ; ex:name "ann" .', NAMED, "name.* reaches a blank node"),
        (
            f"{ANN} ex:ann ex:ends 1 .",
            "ex:ends rdfs:subPropertyOf cg:validUntil .",
            "not count as cg:validUntil",
        ),
        (
            "ex:b a ex:Ban .",
            "ex:Ban rdfs:subClassOf cg:Prohibition .",
            "not count as cg:Prohibition",
        ),
        (
            "ex:b a ex:Someone .",
            "ex:Someone rdfs:subClassOf cg:Principal .",
            "not count as cg:Principal",
        ),
        ("ex:b a ex:Bot .", f"ex:Bot {OWL}equivalentClass> cg:Agent .", "not count as cg:Agent"),
        (
            "ex:staff ex:has ex:ann .",
            f"ex:has {OWL}inverseOf> ex:memberOf .",
            "not count as cg:hasRole",
        ),
    ],
)
def test_what_is_refused(load, data, policy, phrase):
    with pytest.raises(PolicyError, match=phrase) as raised:
        load(data, policy)
    assert "<mappings>" not in str(raised.value)
