"""Edits to the graph that a push leaves for others to query."""

import json
import time

import pyoxigraph as ox
import pytest

from capgate_kg import Gate, PolicyError
from capgate_kg.gate.live import LiveGate
from capgate_kg.policy.vocabulary import CG, ONTOLOGY_FILE
from capgate_kg.stores.drift import without_ontology
from tests.support import run_cli, write_policy
from tests.support.hosted import Hosted

RULES = """
ex:bot a cg:Agent ; cg:hasCapability ex:read, ex:pay .
ex:read a cg:Capability ; cg:authorizationLevel cg:Public .
ex:wipe a cg:Capability ; cg:authorizationLevel cg:Public .
ex:pay a cg:Capability ; cg:authorizationLevel cg:Public ; cg:limit 1234567.25 ;
    cg:check [ cg:value "$.args.a" ; cg:atMost 5 ], [ cg:value "$.args.b" ; cg:atMost 6 ] .
"""
EDITS = {
    "revocation": ("ex:bot cg:hasCapability ex:read", ""),
    "limit": ("ex:pay cg:limit ?n", "ex:pay cg:limit 1234567.24"),
    "rank": ("cg:User cg:rank ?n", "cg:User cg:rank 99"),
    "swap": ("?a cg:atMost 5 . ?b cg:atMost 6", "?a cg:atMost 6 . ?b cg:atMost 5"),
    "everything": ("?s ?p ?o", ""),
}


@pytest.fixture
def gate(tmp_path):
    return Gate.load(write_policy(tmp_path, RULES))


@pytest.fixture
def url(server):
    return f"{server.url}#drift"


@pytest.fixture
def pushed(server, gate, url):
    return Hosted(server, gate.push(url).graph)


def verdicts(live):
    for _ in range(3):
        live.poll()
    return [live.current.authorize("bot", name).verdict for name in ("read", "wipe")]


@pytest.mark.parametrize("edit", EDITS)
def test_an_edited_graph_does_not_load(pushed, url, edit):
    pushed.replace(*EDITS[edit])
    with pytest.raises(PolicyError, match="has drifted"):
        Gate.load(url)


def test_validate_names_the_edit(pushed, url):
    pushed.replace(*EDITS["revocation"])
    result = run_cli("validate", url)
    (problem,) = json.loads(result.stdout)["problems"]
    assert result.returncode == 1
    assert "it has lost <https://example.org/test#bot>" in problem["message"]


def test_a_live_gate_heeds_a_revocation_but_no_grant(pushed, gate, url):
    said = []
    live = LiveGate([url], stillness=0, report=said.append)
    pushed.replace("ex:bot cg:hasCapability ex:read", "ex:bot cg:hasCapability ex:wipe")
    assert verdicts(live) == ["deny", "deny"]
    assert "has drifted" in live.status()["error"]
    assert [text.partition(".")[0] for text in said] == ["POLICY HAS DRIFTED"]
    gate.push(url)
    assert (verdicts(live), live.error) == (["allow", "deny"], None)


def test_an_edit_that_is_no_policy_stops_a_live_gate(pushed, gate, url):
    live = LiveGate([url], stillness=0, report=lambda text: None)
    pushed.replace("ex:read ?p ?o")
    with pytest.raises(PolicyError, match="drifted"):
        verdicts(live)
    with pytest.raises(PolicyError, match="drifted"):
        live.current.admit("bot", "read")
    gate.push(url)
    assert verdicts(live) == ["allow", "deny"]


def test_the_watching_thread_sees_an_edit(pushed, url):
    with LiveGate([url], interval=0.01, report=lambda text: None) as live:
        live.poll()
        pushed.replace(*EDITS["revocation"])
        deadline = time.monotonic() + 120
        while live.error is None and time.monotonic() < deadline:
            time.sleep(0.02)
        assert not live.current.authorize("bot", "read")


def test_an_edit_past_the_row_limit_is_seen(server, url, tmp_path):
    notes = "".join(f"ex:thing{n} ex:note {n} .\n" for n in range(10_100))
    graph = Gate.load(write_policy(tmp_path, RULES + notes)).push(url).graph
    Hosted(server, graph).replace("ex:thing10099 ex:note ?n")
    with pytest.raises(PolicyError, match=r"lost .*thing10099"):
        Gate.load(url)


def test_another_edition_of_the_ontology_is_no_drift(pushed, url, gate):
    pushed.replace("cg:limit ?p ?o", 'cg:old <http://www.w3.org/2000/01/rdf-schema#label> "old"')
    assert Gate.load(url).policy.digest == gate.policy.digest
    ontology = ox.parse(ONTOLOGY_FILE.read_bytes(), ox.RdfFormat.TURTLE)
    kept = without_ontology(tuple(quad.triple) for quad in ontology)
    assert {link.value for _, link, _ in kept} == {CG + "rank"}


LITERALS = [
    *(f'"{each}"^^xsd:dayTimeDuration' for each in ("PT90S", "PT1M30S", "P400DT1S", "PT0.5S")),
    *('"PT2H"^^xsd:duration', '"P1M"^^xsd:duration', '"2030"^^xsd:gYear', '"10:00:00"^^xsd:time'),
    *('"2030-01-01"^^xsd:date', '"2030-01-01T00:00:00.1234567-00:00"^^xsd:dateTime', "1e300"),
    *('"INF"^^xsd:double', '"0.1"^^xsd:float', "0.1234567890123456789", "0.0000000000000005"),
    *("123456789012345678901234.5", '"AQ=="^^xsd:base64Binary', '"7"^^xsd:int', '"a"@en-GB'),
    *("1, true, 1.0", '"a", "a"^^xsd:string', "0.30000000000000004e0", "9223372036854775807"),
]


def test_a_literal_that_a_store_rewrites_is_no_drift(url, tmp_path):
    notes = "".join(f"ex:a ex:p{n} {each} .\n" for n, each in enumerate(LITERALS))
    gate = Gate.load(write_policy(tmp_path, RULES + notes))
    gate.push(url)
    assert Gate.load(url).policy.digest == gate.policy.digest


def test_rings_of_alike_blank_nodes_are_no_drift(server, tmp_path):
    rings = "".join(
        f"_:r{size}n{n} ex:next _:r{size}n{(n + 1) % size} ."
        for size in range(1, 8)
        for n in range(size)
    )
    gate = Gate.load(write_policy(tmp_path, "ex:bot a cg:Agent ." + rings))
    gate.push(f"{server.url}#rings")
    assert Gate.load(f"{server.url}#rings").policy.digest == gate.policy.digest
