"""A team whose large refunds take two of its finance people, one of whom owns the agent."""

TEAM = """
ex:small a cg:Capability ; cg:covers "refund" ; cg:limit 100 ; cg:amountFrom "$.args.amount" .
ex:large a cg:Capability ; cg:covers "refund" ; cg:approvals 2 ; cg:independent true .
ex:Finance a cg:Role ; cg:group "finance" ; cg:hasCapability ex:large .
ex:bot a cg:Agent ; cg:hasCapability ex:small ; cg:actsFor ex:owner .
ex:owner a cg:Human ; cg:login "owner@example.com" ; cg:hasCapability ex:small .
ex:first a cg:Human ; cg:login "first@example.com" .
ex:second a cg:Human ; cg:login "second@example.com" .
ex:helpdesk a cg:Agent ; cg:hasCapability ex:small .
ex:auditor a cg:Human .
"""
TEAM = TEAM.replace("a cg:Capability ;", "a cg:Capability ; cg:authorizationLevel cg:Public ;")
REFUND = {"agent": "bot", "capability": "refund", "args": {"amount": 5000}}
