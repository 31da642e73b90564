"""A policy in which every clause of every decision query matters, and the calls that show it."""

from capgate_kg import Gate

DECISION_QUERIES = {
    *("binding", "condition", "covers", "holders", "holdings", "levels", "levels-met"),
    *("principals", "restrictions", "role", "role-edges", "rule", "singled-out"),
}
POLICY = """
ex:Lead a cg:Level ; cg:rank 15 ; cg:name "Team lead" .
ex:Bank a cg:Resource ; cg:name "bank:write" .
ex:Namesake a cg:Resource ; cg:name "ghost" .
ex:Clerk a cg:Role ; cg:grantedLevel ex:Lead ; cg:grantedResource ex:Bank ;
    cg:hasCapability ex:pay, ex:Anything, ex:restart .
ex:Team a cg:Role ; cg:hasRole ex:Clerk .
ex:Spare a cg:Role ; cg:hasCapability ex:restart .

ex:bot a cg:Agent ; cg:hasRole ex:Team ; ex:team "sales" .
ex:novice a cg:Agent ; cg:hasCapability ex:pay, ex:Anything .
ex:child a cg:Agent ; cg:actsFor ex:bot ; cg:hasRole ex:Spare .
ex:dana a cg:Human ; cg:hasRole ex:Team ; cg:grantedLevel cg:Admin .
ex:guest a cg:Human .

ex:pay a cg:Capability ; cg:authorizationLevel ex:Lead ; cg:requires ex:Bank ; cg:limit 0.5 ;
    cg:check [ a cg:Condition ; rdfs:comment "Known payees only." ;
        <http://www.w3.org/2004/02/skos/core#note> "A note." ;
        <http://purl.org/dc/terms/creator> "dana" ;
        <http://www.w3.org/ns/prov#wasAttributedTo> ex:dana ;
        cg:value "$.args.payee" ; cg:oneOf ex:Payees, ex:NobodyYet, [ cg:own ex:team ] ] .
ex:Payees a cg:Set ; cg:member "acme", 7, true .
ex:NobodyYet a cg:Set .
ex:restart a cg:Capability ; cg:authorizationLevel cg:Admin .
ex:Anything a cg:Capability ; cg:covers "do_*" ; cg:authorizationLevel cg:Public .

ex:Never a cg:Prohibition ; cg:forbids "do_drop" .
ex:NotClerks a cg:Prohibition ; cg:forbids "do_audit" ; cg:appliesTo ex:Clerk .
ex:OnlyClerks a cg:Prohibition ; cg:forbids "do_file" ; cg:except ex:Clerk .
ex:Ask a cg:Guardrail ; cg:guards "do_publish" .
"""
AGENTS = ["bot", "novice", "child", "dana", "guest", "ghost", "ghosts", "novise"]
NAMES = ["pay", "restart", "restrat", "do_it", "do_drop", "do_audit", "do_file", "do_publish"]


def answers(policy):
    """All that a new gate says about each agent calling each name."""
    gate = Gate(policy)
    for name in NAMES:
        for agent in AGENTS:
            decision = gate.authorize(agent, name, 0.5, args={"payee": "acme"})
            yield (
                gate.report(decision),
                gate.granted_through(decision),
                gate.spelling_hint(decision),
            )
        yield gate.authority.holders(name), gate.authority.holders(name, humans_only=True)
