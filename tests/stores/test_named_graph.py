"""A policy in an ordinary named graph."""

import json
import re
from urllib.parse import parse_qs

import pyoxigraph as ox
import pytest

from capgate_kg import Gate, PolicyError, RemoteError
from capgate_kg.gate.live import LiveGate
from tests.stores.samples import outcomes, random_worlds
from tests.support import PREFIXES, run_cli
from tests.support.company import GRAPH, POLICY, check_cases
from tests.support.hosted import Hosted

RULES = """
ex:bot a cg:Agent ; cg:hasCapability ex:all .
ex:all a cg:Capability ; cg:covers "*" ; cg:authorizationLevel cg:Public .
[] a cg:Prohibition ; cg:forbids "drop" ;
    cg:when [ cg:value "$.args.n" ; cg:atLeast 1234567.25e0 ] .
"""


def put(server, turtle):
    (hosted := Hosted(server)).put(turtle)
    return hosted, f"{server.url}?graph={hosted.graph}"


def turtle_of(gate):
    return PREFIXES + "".join(f"{triple} .\n" for triple in gate.policy.triples())


def drops(gate):
    return [gate.authorize("bot", "drop", args={"n": n}).verdict for n in (1234567, 1234568)]


def test_lists_and_blank_nodes_survive(server):
    hosted, url = put(server, turtle_of(Gate.load(POLICY, data=GRAPH)))
    check_cases(gate := Gate.load(url, data=GRAPH))
    hosted.put(turtle_of(Gate.load(POLICY, data=GRAPH)))
    assert Gate.load(hosted.url, data=GRAPH).policy.digest == gate.policy.digest


def test_random_policies_decide_as_their_files_do(server, tmp_path):
    for gate, requests in random_worlds(range(20, 26), tmp_path):
        _, url = put(server, turtle_of(gate))
        assert outcomes(Gate.load(url), requests) == outcomes(gate, requests)


def test_a_graph_past_the_row_limit_is_whole(server):
    notes = "".join(f"ex:thing{n} ex:note [ ex:is {n} ] .\n" for n in range(5_100))
    gate = Gate.load(put(server, PREFIXES + notes + RULES)[1])
    assert len(list(gate.policy.triples())) == 10_210
    assert drops(gate) == ["allow", "deny"]


def test_a_duration_is_exact_or_refused(server):
    windows = (
        "PT1H",
        "P30D",
        "PT90S",
        "PT1M30S",
        "P400DT1S",
        "PT0.5S",
        "PT90.5S",
        "PT1M1.25S",
        "PT999S",
    )
    turtle = PREFIXES + "".join(f'ex:a ex:b "{each}"^^xsd:dayTimeDuration .\n' for each in windows)
    (local := ox.Store()).load(turtle, ox.RdfFormat.TURTLE)
    stored = Gate.load(put(server, turtle + RULES)[1]).policy.store
    assert set(stored.quads_for_pattern(next(iter(local)).subject, None, None)) == set(local)
    if server.environment:
        with pytest.raises(PolicyError, match="cannot give back"):
            Gate.load(put(server, f'{PREFIXES} {RULES} ex:a ex:b "P1M"^^xsd:duration .')[1])


def test_a_live_gate_follows_it(server):
    hosted, url = put(server, PREFIXES + RULES)
    live = LiveGate([url], stillness=0, report=lambda text: None)
    assert not any(live.poll() for _ in range(3))
    hosted.update("DELETE", "ex:bot cg:hasCapability ex:all")
    assert [live.poll(), live.poll()] == [False, True]
    assert drops(live.current) == ["deny", "deny"]


def test_an_iri_with_a_fragment_and_an_absent_graph(server):
    Hosted(server, "urn:test:g#policy").put(PREFIXES + RULES)
    assert run_cli("validate", f"{server.url}?graph=urn:test:g#policy").returncode == 0
    with pytest.raises(RemoteError, match="is empty, absent"):
        Gate.load(f"{server.url}?graph=urn:test:g")


@pytest.mark.parametrize("fault", ["loses a row", "repeats a row", "pages blanks", "changes"])
def test_a_graph_that_is_not_whole_is_an_error(scripted, fault):
    graph, name = ox.Store(), ox.NamedNode("urn:g")
    graph.load(PREFIXES + RULES, ox.RdfFormat.TURTLE, to_graph=name)

    def answer(call):
        query = parse_qs(call.body.decode())["query"][0]
        result = json.loads(graph.query(query).serialize(format=ox.QueryResultsFormat.JSON))
        rows = result["results"]["bindings"]
        if "COUNT" in query:
            pass
        elif fault == "loses a row":
            rows[:] = [row for row in rows if not re.search("Prohibition", str(row))]
        elif fault == "repeats a row":
            rows[0] = rows[1]
        elif fault == "pages blanks":
            del rows[4:]
        else:
            graph.add(ox.Quad(name, name, ox.Literal(len(graph)), name))
        return call.answer(200, json.dumps(result).encode())

    scripted.intercept = answer
    with pytest.raises(RemoteError, match="keeps changing, or the store cuts it short"):
        Gate.load(f"{scripted.url}?graph=urn:g")


@pytest.mark.parametrize("query", ["graph=policy", "graph=urn:a&graph=urn:b"])
def test_a_url_names_one_graph_by_its_iri(scripted, query):
    with pytest.raises(RemoteError, match="names one graph, by its whole IRI"):
        Gate.load(f"{scripted.url}?{query}")
