"""Editions of one small policy, in which calls keep meeting each other's traces in the ledger."""

import random

from tests.differential.model import (
    Budget,
    Capability,
    From,
    Holder,
    Node,
    Policy,
    Recall,
    Restriction,
    Selection,
    ex,
)

AGENTS = ["bot", "bot", "sub", "aide"]
HUMANS = ["ann", "bea", "cal", "lead", "boss"]
CUSTOMERS = ["kim", "lou"]
# The oracle ignores these, so they must change no answer.
_ASIDES = [
    (ex("look"), Node("cg:keepInLog"), "$.args.to"),
    (ex("bea"), Node("cg:login"), "bea@example.org"),
    (ex("bea"), Node("cg:slackUser"), "U012AB3CD"),
    (ex("Signer"), Node("cg:group"), "signers"),
]


def edition(seed):
    """Its rules on sessions are those of every edition, so the ledger keeps all that they read."""
    pick = random.Random(seed).choice

    def paying(name, limit, budgets, **more):
        return Capability(
            name, "Public", ["pay"], limit=limit, amount_from="$.args.n", budgets=budgets, **more
        )

    def human(name, **more):
        return Holder(name, "Human", **more)

    looked_up = Selection("some", "$.earlier.Looks[*].result.ok", {"oneOf": [True]})
    named = Selection("value", "$.args.to", {"mentionedIn": [From("$.session.said[*]")]})
    sent = Selection("count", "$.earlier.Sends[*]", {"atLeast": [2]})
    budgets = [
        Budget("Daily", pick([600, 1000]), window_seconds=pick([3600, 86400])),
        Budget("Each", max_calls=pick([3, 5]), window_seconds=7200, shared=True, per="$.args.to"),
        Budget("Leads", pick([900, 3000]), window_seconds=pick([None, 86400])),
        Budget("Signers", 4000, window_seconds=86400, shared=pick([None, True])),
    ]
    capabilities = [
        paying("Pay", pick([300, 500]), ["Daily", "Each"]),
        paying("Lead", pick([500, 900]), ["Leads"]),
        paying("Joint", 2000, ["Signers"], approvals=pick([2, 2, 3])),
        paying("Urgent", 900, ["Leads"]),
        Capability("look", "Public"),
        Capability("send", "Public", checks=[looked_up, named]),
        Capability("Review", "Public", ["send"], independent=True),
    ]
    tools = ["Pay", "look", "send"]
    holders = [
        Holder("bot", "Agent", capabilities=tools),
        Holder("sub", "Agent", capabilities=tools, acts_for="bot"),
        Holder("aide", "Agent", capabilities=tools, acts_for="ann"),
        Holder("Signer", "Role", capabilities=["Joint", "Review", "look"]),
        Holder("Manager", "Role"),
        Holder(
            "Duty",
            "Role",
            capabilities=["Urgent"],
            grantable_by=["Manager"],
            max_hours=pick([2, 4]),
        ),
        human("ann", roles=["Signer", "Manager"]),
        human("bea", roles=["Signer"]),
        human("cal", roles=pick([["Signer"], ["Signer"], []])),
        human("lead", capabilities=["Lead"]),
        human("boss", roles=pick([["Manager"], ["Manager"], []])),
    ]
    return Policy(
        stated=_ASIDES,
        budgets=_by_id(budgets),
        capabilities=_by_id(capabilities),
        holders=_by_id(holders),
        recalls=_by_id([Recall("Looks", ["look"]), Recall("Sends", ["send"])]),
        restrictions=_by_id([Restriction("Twice", "Prohibition", ["send"], when=[sent])]),
    )


def _by_id(nodes):
    return {node.id: node for node in nodes}
