"""The query that answers "may X do Y" in a store, beside the gate."""

import random
from collections import Counter

import pyoxigraph as ox
import pytest

from capgate_kg import Gate
from capgate_kg.decision.request import Request
from tests.differential import pools
from tests.differential.books import ListBooks
from tests.differential.compare import load
from tests.differential.generate import random_policy, random_request
from tests.stores.test_real_stores import ask_store
from tests.support import ROOT, write_policy
from tests.support.company import GRAPH, POLICY

QUERY = (ROOT / "capgate_kg" / "stores" / "may.rq").read_text()
VERDICTS = {"allowed": "allow", "escalates": "escalate", "denied": "deny"}


def may(server, graph, name, call):
    text = QUERY.replace('"Customer-Support-Agent"', str(ox.Literal(name)))
    text = text.replace('"Process-Refund"', str(ox.Literal(call)))
    (row,) = ask_store(server, text, graph)
    return row["answer"]


def test_a_firm_answer_is_the_gates_whatever_the_call_brings(server, tmp_path):
    answers = Counter()
    # Virtuoso takes a fifth of a second to plan each query.
    for seed in range(4 if server.environment else 12):
        rng = random.Random(seed)
        policy = random_policy(rng, graph=bool(seed & 1), sessions=bool(seed & 2))
        gate = load(policy, tmp_path)
        graph = gate.push(f"{server.url}#may").graph
        requests = [random_request(rng, policy) | {"acting_for": None} for _ in range(20)]
        for principal in policy.principals:
            for call in (*rng.sample(pools.TOOLS, 3), rng.choice(pools.ODD_TOOLS)):
                answers[answer := may(server, graph, principal.called, call)] += 1
                if answer != "conditional":
                    asked = {"agent": principal.called, "capability": call}
                    calls = (Request(**request | asked) for request in requests)
                    verdicts = {gate.decide(each, ListBooks()).verdict for each in calls}
                    assert verdicts == {VERDICTS[answer]}, (seed, asked)
    assert answers.keys() == {*VERDICTS, "conditional"}


RULES = r"""
ex:boss a cg:Human ; cg:hasRole ex:Staff, ex:Trusted ; cg:grantedLevel cg:Admin ;
    cg:grantedResource ex:db .
ex:bot a cg:Agent ; cg:hasRole ex:Senior ; cg:actsFor ex:boss ; cg:hasCapability ex:own .
ex:sub a cg:Agent ; cg:actsFor ex:bot ; cg:hasCapability ex:read .
ex:temp a cg:Agent ; cg:hasRole ex:Staff ; cg:validUntil "2999-01-01T00:00:00Z"^^xsd:dateTime .
ex:Trusted a cg:Role . ex:Senior a cg:Role ; cg:hasRole ex:Staff ; cg:grantedLevel cg:User .
ex:Staff a cg:Role ; cg:hasCapability ex:read, ex:pay, ex:admin, ex:query, ex:send, ex:odd .
ex:read a cg:Capability ; cg:authorizationLevel cg:Public ; cg:covers "read_*" .
ex:own a cg:Capability ; cg:authorizationLevel cg:Public .
ex:send a cg:Capability ; cg:authorizationLevel cg:User .
ex:pay a cg:Capability ; cg:authorizationLevel cg:User ; cg:limit 5 .
ex:admin a cg:Capability ; cg:authorizationLevel cg:Admin .
ex:query a cg:Capability ; cg:authorizationLevel cg:Public ; cg:requires ex:db .
ex:odd a cg:Capability ; cg:authorizationLevel cg:Public ;
    cg:covers "a.b", "x[yz]", "ab*b*bc" .
ex:Secrets a cg:Prohibition ; cg:forbids "READ_secret*" ; cg:except ex:Trusted .
ex:Keys a cg:Prohibition ; cg:forbids "read_keys" ; cg:appliesTo ex:Senior .
ex:Ask a cg:Guardrail ; cg:guards "send" .
"""
PEOPLE = """
ex:boss cg:hasCapability ex:wire, ex:sign, ex:note .
ex:wire a cg:Capability ; cg:authorizationLevel cg:Public ; cg:approvals 2 .
ex:sign a cg:Capability ; cg:authorizationLevel cg:Public ; cg:independent true .
ex:note a cg:Capability ; cg:authorizationLevel cg:Public ; cg:independent false .
"""
LENDING = 'ex:Senior cg:grantableBy ex:Trusted ; cg:maxDuration "PT4H"^^xsd:dayTimeDuration .'
CASES = {
    "": {
        "allowed": [
            *(("sub", "read_x"), ("boss", "admin"), ("boss", "query"), ("boss", "send")),
            *(
                ("boss", "read_secrets"),
                ("boss", "read_keys"),
                ("bot", "abbbc"),
                ("bot", "a.b"),
            ),
        ],
        "conditional": [
            *(("bot", "pay"), ("temp", "read_x"), ("bot", "read_\u017fecret")),
            *(("bot", "read_keys\n"), ("bot", "x[yz]")),
        ],
        "escalates": [("bot", "admin"), ("bot", "query"), ("bot", "send")],
        "denied": [
            *(("bot", "own"), ("sub", "pay"), ("sub", "read_keys"), ("bot", "read_Secrets")),
            *(
                ("nobody", "read_x"),
                ("bot", "READ_x"),
                ("bot", "aXb"),
                ("bot", "other"),
                ("bot", "abbc"),
            ),
        ],
    },
    PEOPLE: {"escalates": [("boss", "wire"), ("boss", "sign")], "allowed": [("boss", "note")]},
    LENDING: {
        "allowed": [("boss", "read_x")],
        "conditional": [("boss", "read_keys"), ("sub", "send")],
        "denied": [("bot", "read_keys"), ("bot", "other")],
    },
}


@pytest.mark.parametrize("more", CASES, ids=["rules", "approvals", "lending"])
def test_each_kind_of_rule(server, tmp_path, more):
    gate = Gate.load(write_policy(tmp_path, RULES + more))
    graph = gate.push(f"{server.url}#may").graph
    for answer, calls in CASES[more].items():
        for call in calls:
            assert may(server, graph, *call) == answer, call
            assert answer == "conditional" or gate.authorize(*call).verdict == VERDICTS[answer]


def test_somebody_whom_only_the_data_knows_is_not_called_denied(server):
    graph = Gate.load(POLICY, data=GRAPH).push(f"{server.url}#may").graph
    assert may(server, graph, "ines", "refund") == "conditional"
