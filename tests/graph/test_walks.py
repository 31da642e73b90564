"""On random graphs, SPARQL reaches what a plain walk does, from one end or from both."""

import random
from collections import Counter

import pytest
from pyoxigraph import RdfFormat, Store, parse

from capgate_kg.graph import knowledge, stages
from capgate_kg.graph.triples import StoredTriples
from capgate_kg.syntax.graph_paths import Node
from tests.differential import graphs, model, oracle_graph
from tests.differential.writing import as_term, data_turtle
from tests.syntax.test_graph_paths import read

NODES = [*graphs.THINGS, *graphs.BLANKS, model.ex("in-no-triple")]
BACK = model.Walk("inversePath", (model.ex("label"),))
THROUGH_LITERALS = [
    model.Walk("sequence", (model.ex("label"), last))
    for last in (BACK, model.Walk("zeroOrMorePath", (BACK,)))
]


def store_of(triples):
    store = Store()
    store.extend(parse(data_turtle(model.Policy(data=triples)), RdfFormat.TURTLE))
    return store


def ours(term):
    if not isinstance(term, model.Node):
        return term
    is_blank = term in graphs.BLANKS
    return Node(term.spelt) if is_blank else Node.of(term.spelt.replace("ex:", model.NAMESPACE))


@pytest.mark.parametrize(("few", "steps"), [(0, 99), (2, 99), (256, 99), (0, 0), (256, 3)])
def test_values_and_connections_are_those_of_a_plain_walk(few, steps, monkeypatch):
    monkeypatch.setattr(knowledge, "_FEW", few)
    monkeypatch.setattr(stages, "_MOST_STEPS", steps)
    outcomes = Counter()
    for seed in range(12):
        rng, policy = random.Random(f"{few} {steps} {seed}"), model.Policy()
        graphs.add_graph(rng, policy)
        triples = oracle_graph.triples_of(policy)
        graph = knowledge.Knowledge(StoredTriples(store_of(triples)))
        for walk in [*THROUGH_LITERALS, *(graphs.random_walk(rng) for _ in range(20))]:
            path = read(as_term(walk))
            for start in NODES:
                reached = set(map(ours, oracle_graph.reach(triples, start, walk)))
                otherwise = False if all(type(each) is Node for each in reached) else None
                for end in map(ours, NODES):
                    outcome = graph.connects(ours(start), path, end)
                    assert outcome is (end in reached or otherwise), (seed, path.text, start, end)
                    outcomes[outcome] += 1
                values = graph.values(ours(start), path)
                assert Counter(values) == Counter(reached), (seed, path.text, start)
    assert min(outcomes[each] for each in (True, False, None)) > 500
