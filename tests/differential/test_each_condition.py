"""Random conditions on the graph and the session: their truth, and what is said about it."""

import json
import random
from collections import Counter

import pytest

from tests.differential import graphs
from tests.differential.compare import load, policy_of
from tests.differential.generate import random_request
from tests.differential.model import Node, ex
from tests.differential.one_by_one import policy_of_checks, questions, truths

SEEDS = range(12)
MARKS = ("zqx", "7319")


@pytest.mark.parametrize(("seeds", "shell"), [(SEEDS, False), ((0, 2, 4), True)])
def test_each_explanation_gives_the_oracles_truth(seeds, shell, tmp_path):
    outcomes = Counter()
    for seed in seeds:
        for check, request, ours, theirs in truths(seed, 20 if shell else 10, tmp_path, shell):
            assert ours == theirs, f"seed {seed}: {check} on {request}"
            outcomes[ours] += 1
    assert min(outcomes[each] for each in ("true", "false", "unknown")) > outcomes.total() / 6


def marked(value):
    """The value, with a mark on each text and number in it that no policy has."""
    match value:
        case dict():
            return {key: marked(member) for key, member in value.items()} | {"zqx_key": "zqx"}
        case list():
            return list(map(marked, value))
        case bool() | None | Node():
            return value
    return f"zqx{value}" if isinstance(value, str) else 7319


def with_marked_graph(policy):
    valued = graphs.VALUED.values()
    policy.data = [(s, p, marked(o) if p in valued else o) for s, p, o in policy.data]
    for number, link in enumerate(graphs.LINKS):
        for node in graphs.THINGS[number::2]:
            policy.data += [(node, link, ex("zqx-node")), (ex("zqx-node"), link, node)]
    return policy


def with_marked_values(request):
    for call in request.get("history", {}).get("calls", ()):
        if "result" in call:
            call["result"] = marked(call["result"])
    return request | {"facts": marked(request.get("facts"))}


def checks_alone(seed, rng):
    policy = policy_of_checks(seed)
    return policy, questions(rng, policy, 4)


def whole_policies(seed, rng):
    policy = policy_of(seed, graph=True, sessions=True)
    return policy, (random_request(rng, policy) for _ in range(100))


@pytest.mark.parametrize("source", [checks_alone, whole_policies])
def test_an_agent_is_told_nothing_from_facts_results_or_the_graph(source, tmp_path):
    told_to_hosts = set()
    for seed in SEEDS:
        policy, requests = source(seed, random.Random(seed))
        gate = load(with_marked_graph(policy), tmp_path)
        for request in requests:
            decision = gate.authorize(
                **with_marked_values(json.loads(json.dumps(request, default=float)))
            )
            whole, told = (
                str(each.to_dict() | {"policy": ""}) for each in (decision, decision.for_agent())
            )
            told_to_hosts.update(mark for mark in (*MARKS, "zqx-node") if mark in whole)
            assert not any(mark in told for mark in MARKS), f"seed {seed}: {told}"
    assert told_to_hosts == {*MARKS, "zqx-node"}
