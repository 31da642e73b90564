"""What is proved of a condition across two random graphs or recalls holds for random requests."""

import random
from collections import Counter
from contextlib import suppress
from itertools import permutations

from capgate_kg import PolicyError
from capgate_kg.conditions import Context
from capgate_kg.conditions.proofs import implies
from capgate_kg.decision.budgets import UNSPENT
from capgate_kg.decision.request import Request
from capgate_kg.questions.diff import Side
from capgate_kg.questions.diff.sides import versions
from tests.differential.generate import random_policy, random_request
from tests.differential.model import NAMESPACE, Capability
from tests.differential.surroundings import Author
from tests.questions.edits import edited_around
from tests.questions.gates import gate_for


def claims_and_truths(version, name, requests):
    """For each condition, the claim that it is true and the requests for which it is."""
    link, engine = version.link(name), version.side.engine
    principal = engine.authority.principal(name)
    situated = (engine.situated(each, UNSPENT) for each in requests)
    contexts = [Context(each, principal.own, principal.iri) for each in situated]
    return {
        each.rule_key: (
            link.claim(each, True),
            {n for n, context in enumerate(contexts) if each.test(context) is True},
        )
        for each in engine.authority.rules.capability(NAMESPACE + "Many").checks
    }


def check_drift(seed, edits=4):
    rng, seen = random.Random(seed), Counter()
    policy = random_policy(rng, graph=True, sessions=True)
    checks = [Author(rng, policy).condition(True) for _ in range(40)]
    policy.capabilities["Many"] = Capability("Many", "Public", checks=checks)
    for principal in policy.principals:
        principal.capabilities.append("Many")
    gate = gate_for(policy)
    requests = [Request(**random_request(rng, policy)) for _ in range(40)]
    for _ in range(edits):
        other = edited_around(rng, policy)
        if "Many" not in other.capabilities or other.holders != policy.holders:
            continue
        with suppress(PolicyError):
            pair = versions(*(Side(each.engine, each.decide) for each in (gate, gate_for(other))))
            for name in pair[0].number.keys() & pair[1].number.keys():
                found = [claims_and_truths(each, name, requests) for each in pair]
                for one, another in permutations(found):
                    for key in one.keys() & another.keys():
                        (given, ours), (wanted, theirs) = one[key], another[key]
                        is_proved = implies(given, wanted)
                        assert ours <= theirs or not is_proved, (seed, name, key)
                        seen[is_proved, ours <= theirs] += 1
    return seen


def test_a_proof_holds_in_the_other_graph():
    seen = sum(map(check_drift, range(3)), Counter())
    assert seen[True, True] > 500 and seen[False, False] > 5
