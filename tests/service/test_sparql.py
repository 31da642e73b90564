from concurrent.futures import ThreadPoolExecutor

import pytest
from rdflib import RDF, Graph, Namespace
from rdflib.plugins.stores.sparqlstore import SPARQLStore

from capgate_kg.stores import runner
from tests.service.support import refund, refused

CG = Namespace("https://w3id.org/capgate#")
AGENTS = "SELECT ?name WHERE { ?agent a cg:Agent ; cg:name ?name } ORDER BY ?name"
RUNAWAY = "SELECT (COUNT(*) AS ?n) WHERE { ?a ?b ?c . ?d ?e ?f . ?g ?h ?i . ?j ?k ?l }"


@pytest.mark.parametrize(
    ("method", "format"), [("GET", "xml"), ("POST", "json"), ("POST_FORM", "xml")]
)
def test_rdflib_is_a_client(service, method, format, monkeypatch):
    monkeypatch.setenv("no_proxy", "*")
    headers = {"Authorization": f"Bearer {service.token('intern')}"}
    store = SPARQLStore(
        f"{service.url}/sparql", returnFormat=format, method=method, headers=headers
    )
    graph = Graph(store)
    assert [str(row.name) for row in graph.query(AGENTS)] == ["chat-agent", "refund-agent"]
    assert len(set(graph.subjects(RDF.type, CG.Human))) == 3
    assert graph.query("ASK { ?budget cg:limit 1000 }").askAnswer is True


def test_the_format_follows_accept(host):
    def answer(query, accept):
        return host.get("/sparql", params={"query": query}, headers={"Accept": accept})

    assert answer(AGENTS, "text/html, text/csv;q=0.9, */*;q=0.1").text.startswith("name\r\n")
    assert answer(AGENTS, "*/*").headers["Content-Type"] == "application/sparql-results+json"
    assert answer(AGENTS, "text/turtle").status_code == 406
    built = answer("CONSTRUCT WHERE { ?agent a cg:Agent }", "application/rdf+xml")
    assert len(Graph().parse(data=built.text, format=built.headers["Content-Type"])) == 2


def test_what_is_refused(service, host):
    update = "DELETE WHERE { ?s ?p ?o }"
    for form, words in (
        ({"update": update}, "updates are refused"),
        ({"query": update}, "updates are refused"),
        ({"query": f"ASK {{ SERVICE <{service.url}/healthz> {{ ?s ?p ?o }} }}"}, "SERVICE"),
        ({"query": AGENTS, "default-graph-uri": "urn:x"}, "one graph"),
        ({"query": [AGENTS, AGENTS]}, "exactly one"),
        ({"query": "SELECT"}, "not valid SPARQL"),
        ({"query": "SELECT ?a WHERE { ?a ?b ?c . ?d ?e ?f }"}, "row limit"),
    ):
        response = host.post("/sparql", data=form)
        assert refused(response) == (400, "bad-query")
        assert words in response.json()["error"]
    assert host.post("/sparql", json={"query": AGENTS}).status_code == 415


def test_runaway_queries_delay_no_decision(agent, host, monkeypatch):
    monkeypatch.setattr(runner, "DEFAULT_LIMITS", runner.Limits(seconds=3))
    with ThreadPoolExecutor() as pool:
        queries = [
            pool.submit(host.get, "/sparql", params={"query": RUNAWAY})
            for _ in range(runner.MAX_AT_ONCE)
        ]
        decided = 0
        while not any(query.done() for query in queries):
            route = ("/v1/authorize", "/v1/admit")[decided % 2]
            assert agent.post(route, json=refund(0)).json()["decision"] == "allow"
            decided += 1
    assert all("time limit" in query.result().json()["error"] for query in queries)
    assert decided >= 10
