from tests.ledger.support import HOUR

TEAM = """
ex:bot a cg:Agent ; cg:hasCapability ex:Small, ex:Large .
ex:coder a cg:Agent ; cg:actsFor ex:ann ; cg:hasCapability ex:Merge .
ex:sub a cg:Agent ; cg:actsFor ex:coder ; cg:hasCapability ex:Merge .
ex:ann a cg:Human ; cg:hasRole ex:Staff .
ex:bob a cg:Human ; cg:hasRole ex:Staff .
ex:cy a cg:Human ; cg:hasRole ex:Staff .
ex:boss a cg:Human ; cg:hasRole ex:Manager .
ex:aide a cg:Agent ; cg:actsFor ex:boss .
ex:guest a cg:Human .

ex:Staff a cg:Role ; cg:hasCapability ex:Large, ex:Merge .
ex:Manager a cg:Role ; cg:hasCapability ex:Stop .
ex:OnCall a cg:Role ; cg:grantedLevel cg:Supervisor ; cg:grantedResource ex:Prod ;
    cg:hasRole ex:Operator ;
    cg:grantableBy ex:Manager ; cg:maxDuration "PT8H"^^xsd:dayTimeDuration .
ex:Operator a cg:Role ; cg:hasCapability ex:restart .

ex:Small a cg:Capability ; cg:covers "refund" ; cg:authorizationLevel cg:Public ;
    cg:amountFrom "$.args.amount" ; cg:limit 500 .
ex:Large a cg:Capability ; cg:covers "refund" ; cg:authorizationLevel cg:Public ;
    cg:amountFrom "$.args.amount" ; cg:limit 9000 ; cg:budget ex:Pot ; cg:approvals 2 .
ex:Pot a cg:Budget ; cg:limit 12000 .
ex:Merge a cg:Capability ; cg:covers "merge" ; cg:authorizationLevel cg:Public ;
    cg:independent true .
ex:restart a cg:Capability ; cg:authorizationLevel cg:Supervisor ; cg:requires ex:Prod .
ex:Stop a cg:Capability ; cg:covers "capgate:*" ; cg:authorizationLevel cg:Public ;
    cg:when [ cg:value "$.args.kind" ; cg:oneOf "agent" ] .
"""
CHIEF = """
ex:chief a cg:Human ; cg:hasCapability ex:Any .
ex:Any a cg:Capability ; cg:covers "refund", "merge" ; cg:authorizationLevel cg:Public .
"""


def edited(old, new):
    assert TEAM.count(old) == 1
    return TEAM.replace(old, new)


def refund(gate, amount=5000, **args):
    return gate.admit("bot", "refund", args={"amount": amount, **args})


def approved(gate, *by, **call):
    held = refund(gate, **call)
    for name in by or ("ann", "bob"):
        gate.approve(held.id, name)
    return held


def lend(gate, to="bot", role="OnCall", hours=4, by="boss"):
    return gate.grant(role, to, hours * HOUR, by, "an incident")


def names(humans):
    return [each["name"] for each in humans]
