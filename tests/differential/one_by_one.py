"""Policies in which each capability is one check, so that no other rule hides its truth."""

import random

from tests.differential.compare import few_for, load
from tests.differential.generate import random_policy, random_request, without_dead_rules
from tests.differential.line_rules import random_line_condition
from tests.differential.model import Capability, Holder
from tests.differential.oracle import scene_of
from tests.differential.oracle_conditions import truth
from tests.differential.oracle_policy import Reading
from tests.differential.surroundings import Author

CHECKS = 25
OUTCOMES = {True: "true", False: "false", None: "unknown"}


def policy_of_checks(seed, shell=False):
    rng = random.Random(seed)
    policy = random_policy(rng, budgets=False, dates=False, graph=True, sessions=bool(seed & 1))
    policy.restrictions, policy.has_shell = {}, shell

    def check():
        return random_line_condition(rng) if shell else Author(rng, policy).condition(True, depth=3)

    policy.capabilities = {
        name: Capability(name, "Public", checks=[check()])
        for name in (f"check{number}" for number in range(CHECKS))
    }
    for holder in policy.holders.values():
        holder.capabilities, holder.must_act_for, holder.acts_for = [], None, None
    policy.holders["Everybody"] = Holder("Everybody", "Role", capabilities=[*policy.capabilities])
    for principal in policy.principals:
        principal.roles.append("Everybody")
    return without_dead_rules(policy)


def questions(rng, policy, count):
    """Each of `count` requests, put to every check."""
    for _ in range(count):
        agent = rng.choice(policy.principals).called
        request = random_request(rng, policy) | {"agent": agent, "acting_for": None}
        yield from (request | {"capability": name} for name in policy.capabilities)


def truths(seed, count, folder, shell=False):
    """(condition, request, the outcome in the gate's explanation, the oracle's)."""
    policy = policy_of_checks(seed, shell)
    gate, reading = load(policy, folder), Reading(policy)
    with few_for(seed):
        for request in questions(random.Random(seed), policy, count):
            findings = gate.authorize(**request).to_dict()["findings"]
            for check in policy.capabilities[request["capability"]].checks:
                ours = findings[0]["outcome"] if findings else "true"
                for finding in findings:
                    assert finding["message"].isprintable()
                    assert "was raised" not in finding["message"], finding
                    assert ("cannot tell" in finding["message"]) == (ours == "unknown"), finding
                yield check, request, ours, OUTCOMES[truth(check, scene_of(reading, request))]
