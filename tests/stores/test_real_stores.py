"""Each test runs against Oxigraph and against Virtuoso."""

import json
import random
import re
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from capgate_kg import Gate, RemoteError
from capgate_kg.gate.sources import fetch, store_revisions
from capgate_kg.policy import digest_of
from capgate_kg.stores.named import named_queries
from tests.stores.samples import AWKWARD, outcomes, random_worlds
from tests.support import DATA, ROOT, run_cli, write_policy


def values(result):
    return [{name: term["value"] for name, term in row.items()} for row in result["bindings"]]


def ask_store(server, text, graph=None):
    form = {"query": text} | ({"default-graph-uri": graph} if graph else {})
    accept = {"Accept": "application/sparql-results+json"}
    response = httpx.post(server.sparql, data=form, headers=accept, timeout=60, trust_env=False)
    assert response.is_success, response.text
    return values(response.json()["results"])


def test_push_and_load_change_no_verdict(server, tmp_path):
    seen = set()
    for gate, requests in random_worlds(range(20, 26), tmp_path):
        gate.push(f"{server.url}#random")
        loaded = Gate.load(f"{server.url}#random")
        assert loaded.policy.digest == gate.policy.digest
        assert outcomes(loaded, requests) == outcomes(gate, requests)
        seen |= {verdict for verdict, _ in outcomes(loaded, requests)}
    assert seen == {"allow", "escalate", "deny"}


def test_files_come_back_byte_for_byte(server, tmp_path):
    write_policy(tmp_path, AWKWARD)
    (tmp_path / "more").mkdir()
    (tmp_path / "more" / "é.ttl").write_bytes(b"\xef\xbb\xbf<#a> <#b> '''c\r\n''' .\r\n")
    noise = random.Random(0).randbytes(900_000).hex()  # Enough for a second part.
    (tmp_path / "noise.ttl").write_text(f"# {noise}\n")
    gate = Gate.load(tmp_path)
    gate.push(f"{server.url}#exact")
    stored = fetch([f"{server.url}#exact"])
    assert [(d.base, d.data) for d in stored] == [(d.base, d.data) for d in fetch([tmp_path])]
    assert digest_of(stored) == gate.policy.digest


def test_a_policy_past_virtuosos_row_limit_is_whole(server, tmp_path):
    notes = "".join(f"ex:thing{n} ex:note {n} .\n" for n in range(12_000))
    rules = """ex:bot a cg:Agent ; cg:hasCapability ex:all .
        ex:all a cg:Capability ; cg:covers "*" ; cg:authorizationLevel cg:Public .
        ex:never a cg:Prohibition ; cg:forbids "drop" ."""
    published = Gate.load(write_policy(tmp_path, notes + rules)).push(f"{server.url}#large")
    assert published.triples_read_back == (10_001 if server.environment else published.triples)
    count = ask_store(server, "SELECT (COUNT(*) AS ?n) { ?s ?p ?o }", published.graph)
    assert count == [{"n": str(published.triples)}]
    gate = Gate.load(f"{server.url}#large")
    assert gate.authorize("bot", "read") and gate.authorize("bot", "drop").verdict == "deny"


def test_the_documented_queries_give_the_same_answers_in_the_store(server):
    gate = Gate.load(DATA / "office", DATA / "support")
    graph = gate.push(server.url).graph
    for name, text in named_queries().items():
        local = values(json.loads(gate.query(text).serialize().data)["results"])
        assert local and ask_store(server, text, graph) == local, name

    blocks = re.compile(r"```sparql.*\n((?:.*\n)*?)```")
    for text in blocks.findall((ROOT / "docs" / "sparql.md").read_text()):
        local = values(json.loads(gate.query(text).serialize().data)["results"])
        assert local and ask_store(server, text, graph) == local, text

    (through_pointer,) = blocks.findall((ROOT / "docs" / "stores.md").read_text())
    assert [row["limit"] for row in ask_store(server, through_pointer)] == ["5000", "500", "0.3"]


def test_readers_see_only_whole_versions_and_old_ones_go(server, support, office):
    url = f"{server.url}#busy"
    support.push(url)
    seen = set()
    with ThreadPoolExecutor(1) as pool:
        pushes = pool.submit(lambda: [gate.push(url) for gate in (office, support) * 4])
        while not pushes.done():
            seen.add(digest_of(fetch([url])))
    assert seen == {support.policy.digest, office.policy.digest}
    last = pushes.result()[-1]
    assert last.tidy and last.replaced == office.policy.digest
    text = 'SELECT DISTINCT ?g { GRAPH ?g { ?s ?p ?o } FILTER(CONTAINS(STR(?g), ":busy")) }'
    kept = {"urn:capgate:busy", "urn:capgate:busy:journal", last.graph, f"{last.graph}:source:1"}
    assert {row["g"] for row in ask_store(server, text)} == kept


def test_the_revision_changes_only_with_the_files(server, support, office):
    sources = [DATA / "todo", f"{server.url}#watched"]
    revisions = []
    for gate in (support, support, office):
        gate.push(sources[1])
        revisions.append(store_revisions(sources))
    assert revisions[0] == revisions[1] != revisions[2]


def test_an_unpublished_name_and_a_wrong_endpoint_are_errors(server, support):
    with pytest.raises(RemoteError, match="no policy is published here"):
        Gate.load(f"{server.url}#nothing")
    with pytest.raises(RemoteError, match=re.escape(server.sparql)):
        support.push(server.sparql)


def test_the_commands(server, support):
    url = f"{server.url}#commands"
    pushed = run_cli("push", "-p", DATA / "support", url)
    assert json.loads(pushed.stdout)["policy"] == support.policy.digest
    request = ("--agent", "Senior-Support-Agent", "--capability", "Process-Refund", "--amount", 600)
    asked = run_cli("authorize", "-p", url, *request)
    assert (asked.returncode, json.loads(asked.stdout)["policy"]) == (3, support.policy.digest)
