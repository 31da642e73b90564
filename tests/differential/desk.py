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
GROUPS = ["signers", "managers", "on-call", "strangers"]
# The oracle ignores these, so they must change no answer.
_ASIDES = [
    (ex("look"), Node("cg:keepInLog"), "$.args.to"),
    (ex("bea"), Node("cg:login"), "bea@example.org"),
    (ex("bea"), Node("cg:slackUser"), "U012AB3CD"),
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
    unpriced = [Selection("value", "$.args.n", {"like": ["$*"]}, if_absent=True)]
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
        Capability("Quoted", "Public", ["pay"], limit=900, when=unpriced, budgets=["Leads"]),
        Capability("Unpriced", "Public", ["pay"], when=unpriced, approvals=2),
        Capability("look", "Public"),
        Capability("send", "Public", checks=[looked_up, named]),
        Capability("Review", "Public", ["send"], independent=True),
    ]
    tools = ["Pay", "look", "send"]
    holders = [
        Holder("bot", "Agent", capabilities=tools),
        Holder("sub", "Agent", capabilities=tools, acts_for="bot"),
        Holder("aide", "Agent", capabilities=tools, acts_for="ann"),
        Holder(
            "Signer",
            "Role",
            capabilities=["Joint", "Unpriced", "Review", "look"],
            groups=pick([["signers"], ["signers", "managers"], []]),
        ),
        Holder("Manager", "Role", groups=["managers"]),
        Holder(
            "Duty",
            "Role",
            capabilities=["Urgent"],
            grantable_by=["Manager"],
            max_hours=pick([2, 4, 12]),
            groups=pick([["on-call"], ["on-call"], []]),
        ),
        human("ann", roles=["Signer", "Manager"]),
        human("bea", roles=["Signer"]),
        human("cal", roles=pick([["Signer"], ["Signer"], []])),
        human("lead", capabilities=["Lead", "Quoted"]),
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


def random_call(rng, session):
    """Some payments lack the amount or the customer that a budget needs."""
    pick = rng.choice
    request = {"agent": pick(AGENTS), "capability": pick(["pay"] * 4 + ["look", "send"])}
    request["args"] = {"to": pick(CUSTOMERS)}
    if request["capability"] == "pay":
        request["args"]["n"] = pick([0, 100, 200, 300, 300, 500, 900, 1500, "$1,200"])
        request["args"] = {key: it for key, it in request["args"].items() if rng.random() < 0.9}
        if not isinstance(request["args"].get("n"), int) and rng.random() < 0.6:
            request["amount"] = 100
    if request["capability"] != "pay" or rng.random() < 0.2:
        request["session"] = session
    return request | ({"acting_for": pick(HUMANS)} if rng.random() < 0.1 else {})


def random_statement(rng, request):
    """An approver's `amount` and `per`: nearly always just those that the call lacks."""

    def stated(is_lacking, pool):
        return rng.choice(pool) if is_lacking == (rng.random() < 0.93) else None

    if request["capability"] != "pay":
        return {"amount": None, "per": None}
    return {
        "amount": stated(not isinstance(request["args"].get("n"), int), [0, 1, 300, 900, 1200]),
        "per": stated("to" not in request["args"], ["kim", "kim", " KIM", "lou"]),
    }


def _by_id(nodes):
    return {node.id: node for node in nodes}
