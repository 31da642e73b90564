"""RDF that is meant to bear on decisions and would not is refused. The rest is the user's own."""

import pytest

from capgate_kg.errors import PolicyError
from capgate_kg.policy import Document, load_policy
from tests.support import PREFIXES

POLICY = f"""{PREFIXES}
@prefix acp: <http://www.w3.org/ns/solid/acp#> . @prefix odrl: <http://www.w3.org/ns/odrl/2/> .
@prefix org: <http://www.w3.org/ns/org#> . @prefix owl: <http://www.w3.org/2002/07/owl#> .
@prefix prov: <http://www.w3.org/ns/prov#> .
@prefix rdf: <http://www.w3.org/1999/02/22-rdf-syntax-ns#> .
ex:bot a cg:Agent ; cg:hasCapability ex:pay . ex:dana a cg:Human ; cg:hasRole ex:Support .
ex:Support a cg:Role . ex:Other a cg:Role . ex:Blocked a cg:Set .
ex:pay a cg:Capability ; cg:authorizationLevel cg:Public ;
    cg:check [ cg:value "$.args.to" ; cg:noneOf [ cg:own ex:blocked ] ] .
ex:No a cg:Prohibition ; cg:forbids "pay" ; cg:appliesTo ex:Support .
"""
GRANT = "rdf:subject ex:bot ; rdf:predicate cg:hasCapability ; rdf:object ex:pay"


def load(addition):
    return load_policy(Document("policy.ttl", f"{POLICY}{addition} .".encode()))


@pytest.mark.parametrize(
    ("addition", "phrase"),
    [
        ("ex:bot a ex:Support", "use cg:hasRole"),
        ("ex:bot a ex:Tier1 . ex:Tier1 rdfs:subClassOf ex:Support", "use cg:hasRole"),
        ("ex:Other rdfs:subClassOf ex:Support", "use cg:hasRole"),
        ("ex:Support owl:equivalentClass ex:Other", "use cg:hasRole"),
        ("ex:bot org:memberOf ex:Support", "use cg:hasRole"),
        ("ex:Support rdfs:member ex:bot", "use cg:hasRole"),
        ("ex:acme a ex:Blocked", "cg:member"),
        ("ex:wire a cg:Capability ; rdfs:subClassOf ex:pay", "is no class"),
        ("ex:bot owl:sameAs ex:dana", "one IRI"),
        ("ex:Other owl:sameAs ex:x . ex:Support owl:sameAs ex:x", "one IRI"),
        ("ex:Other owl:disjointWith ex:Support . ex:dana cg:hasRole ex:Other", "holds both"),
        ("[] a odrl:Prohibition ; odrl:assignee ex:bot", "not enforced"),
        ("[] odrl:assignee ex:bot ; odrl:prohibition [ odrl:action odrl:use ]", "not enforced"),
        ("[] odrl:prohibition [ odrl:action ex:pay ]", "not enforced"),
        ("[] odrl:permission [ odrl:assignee ex:Other ; odrl:duty [] ]", "not enforced"),
        ("ex:bot odrl:partOf ex:g . [] a odrl:Duty ; odrl:assignee ex:g", "not enforced"),
        ("[] acp:deny ex:Write ; acp:anyOf [ acp:agent ex:bot ]", "not enforced"),
        ("ex:bot ex:mustNot ex:pay", "not enforced"),
        ("[] rdf:subject ex:bot ; rdf:predicate cg:hasRole ; rdf:object ex:Support", "describe"),
        ("[] owl:sourceIndividual ex:bot ; owl:assertionProperty cg:hasCapability", "negative"),
        ("[] owl:onProperty cg:hasRole ; owl:hasValue ex:Support", "nothing is inferred"),
        ("cg:hasRole owl:propertyChainAxiom ( org:memberOf ex:has )", "nothing is inferred"),
        ("ex:bot owl:deprecated true", "still grant"),
        ('ex:pay prov:invalidatedAtTime "2020-01-01T00:00:00Z"^^xsd:dateTime', "still grant"),
        ('ex:bot ex:blocked "a", ex:acme', "only literals"),
        ('ex:bot ex:blocked ( "a" "b" )', "only literals"),
        ('ex:Support ex:blocked "a" . ex:dana ex:blocked "b"', "a role's values"),
        ('ex:banned rdfs:subPropertyOf ex:blocked . ex:bot ex:banned "a"', "would miss it"),
    ],
)
def test_refused(addition, phrase):
    with pytest.raises(PolicyError, match=phrase):
        load(addition)


@pytest.mark.parametrize(
    "addition",
    [
        "ex:dana a ex:Support, ex:Employee ; org:memberOf ex:Support, ex:payments",
        "ex:bot ex:manages ex:Support ; owl:deprecated false ; owl:sameAs <urn:directory:7>",
        "[] odrl:assigner ex:dana ; odrl:prohibition [ odrl:assignee ex:rival ; odrl:target ex:d ]",
        "ex:shift a ex:Duty ; ex:assignee ex:dana . ex:dana ex:denied ex:claim7",
        f"[] {GRANT} ; prov:wasAttributedTo ex:dana",
        'ex:Support ex:blocked "a" . ex:dana ex:blocked "a" . ex:firewall ex:blocked ex:acme',
    ],
)
def test_the_users_own_triples(addition):
    assert load(addition).digest
