"""Data, and policies, as files in each syntax."""

import json

import pyoxigraph as ox
import pytest
import rdflib

from capgate_kg import Gate, PolicyError
from capgate_kg.gate.live import LiveGate
from capgate_kg.policy import read_documents, sources
from capgate_kg.policy.vocabulary import CG, RDF
from tests.support import DATA, read_lines, request_of, stores, write_policy
from tests.support.company import GRAPH, POLICY, check_cases, restart

SUFFIXES = ("ttl", "nt", "trig", "nq", "jsonld", "rdf")
CO = "@prefix co: <https://example.org/company#> .\n"
NEEDED = CO + "co:checkout co:dependsOn co:reports ."
XML = f'<rdf:RDF xmlns:rdf="{RDF}" xmlns:e="urn:e:">'


def converted(source, path):
    """In a named graph, where the syntax has them."""
    syntax = ox.RdfFormat.from_extension(path.suffix[1:])
    graph = ox.NamedNode("urn:g") if syntax.supports_datasets else None
    ox.serialize([ox.Quad(*each.triple, graph) for each in ox.parse(path=source)], path, syntax)
    return path


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_the_company_cases_hold_in_each_syntax(tmp_path, suffix):
    (tmp_path / "data").mkdir()
    converted(GRAPH, tmp_path / "data" / f"graph.{suffix}")
    check_cases(Gate.load(converted(POLICY, tmp_path / f"p.{suffix}"), data=tmp_path / "data"))


def test_an_rdflib_graph_is_data():
    check_cases(Gate.load(POLICY, data=rdflib.Graph().parse(GRAPH)))


@pytest.mark.parametrize(
    ("format", "suffix"),
    [("ntriples", "nt"), ("jsonld", "jsonld"), ("jsonld", "json"), ("rdfxml", "rdf")],
)
def test_an_export_loads_again_and_decides_the_same(tmp_path, format, suffix):
    path, data = tmp_path / f"policy.{suffix}", tmp_path / f"data.{suffix}"
    path.write_text(Gate.load(DATA / "support").export(format))
    gate = Gate.load(path)
    for case in read_lines(DATA / "support" / "cases.jsonl"):
        assert gate.authorize(**request_of(case)).verdict == case["expect"]
    company = Gate.load(POLICY, data=GRAPH)
    path.write_text(company.export(format))
    data.write_text(company.export(format, ["data"]))
    check_cases(Gate.load(path, data=data))


@pytest.mark.parametrize(
    ("statement", "verdict"),
    [
        ("co:checkout co:dependsOn co:reports {| co:since 2020 |} .", "escalate"),
        ("co:x co:doubts <<( co:checkout co:dependsOn co:reports )>> .\n" * 200, "allow"),
    ],
    ids=["asserted", "quoted"],
)
def test_rdf_1_2(tmp_path, statement, verdict):
    gate = Gate.load(POLICY, data=[GRAPH, write_policy(tmp_path, CO + statement)])
    assert restart(gate.authorize, "reports").verdict == verdict
    assert len(list(ox.parse(gate.export("turtle", ["data"]), ox.RdfFormat.TURTLE))) > 50


BOMB = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(12))
CHAIN = {f"t{n}": f"t{n + 1}:x/" for n in range(30_000)}
REFUSED = {
    "grant.ttl": (f"<urn:a> <{CG}hasRole> <urn:b> .", "may not use cg:hasRole"),
    "misspelt.ttl": (f"<urn:a> a <{CG}Humn> .", "may not use cg:Humn"),
    "split.ttl": ("@prefix w: <https://w3id.org/> . <urn:a> a w:capgate\\#Human .", "cg:Human"),
    "graph.nq": (f"<urn:a> <urn:p> <{CG}Human> <urn:g> .", "cg:Human"),
    "remote.jsonld": ('{"@context": "context.json", "@id": "urn:a"}', "none is fetched"),
    "deep.ttl": ("<urn:a> <urn:p> " + "<<( <urn:a> <urn:p> " * 30_000, "levels deep"),
    "deep.jsonld": ('{"urn:p":' * 200 + "1" + "}" * 200, "levels deep"),
    "deeper.jsonld": ("[" * 100_000, "levels deep"),
    "chain.jsonld": (json.dumps({"@context": CHAIN, "t0": 1}), "at most 256"),
    "deep.rdf": (XML + "<rdf:Description><e:p>" * 30_000, "levels deep"),
    "bomb.rdf": (f'<!DOCTYPE r [<!ENTITY e0 "lol">{BOMB}]>{XML}</rdf:RDF>', "may expand"),
    "half.rdf": (XML + '<rdf:Description rdf:about="urn:a"/>', "no element found"),
    "half.ttl": ("<urn:a> <urn:p>", "cannot be read as Turtle"),
    "space.jsonld": ('{"@id": "urn:my app", "urn:needs": {"@id": "urn:b"}}', "neither an IRI"),
    "empty.trig": ("", "empty"),
    "graph.json": ('{"@id": "urn:a"}', "rename it"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_a_bad_file_is_refused_by_name(tmp_path, name):
    content, phrase = REFUSED[name]
    (tmp_path / name).write_text(content)
    write_policy(tmp_path, "ex:a ex:declares 'cg, and uses none of it' .", "fine.ttl")
    with pytest.raises(PolicyError, match=f"{name}.*{phrase}") as raised:
        Gate.load(POLICY, data=[GRAPH, tmp_path])
    assert len(raised.value.problems) == 1


def test_a_key_that_json_ld_would_drop_refuses_a_policy(tmp_path):
    rule = {"@id": "urn:ban", "@type": f"{CG}Prohibition", f"{CG}forbids": "x", "appliesTo": "y"}
    (tmp_path / "ban.jsonld").write_text(json.dumps(rule))
    with pytest.raises(PolicyError, match="'appliesTo' is neither an IRI nor a term"):
        Gate.load(DATA / "support", tmp_path)


@pytest.mark.parametrize("name", [".old.ttl", "a.ttl~", "a copy.trig", "a (1).trig", "a.trig.bak"])
def test_hidden_files_and_backups_do_not_count(tmp_path, name):
    (tmp_path / "graph.ttl").write_text(GRAPH.read_text())
    (tmp_path / name).write_text(NEEDED)
    assert restart(Gate.load(POLICY, data=tmp_path).authorize, "reports")


def test_a_live_gate_follows_the_data_and_waits_before_it_allows_more(tmp_path, monkeypatch):
    def verdict_at(now):
        monkeypatch.setattr("capgate_kg.gate.live.monotonic", lambda: now)
        for _ in range(3):
            live.poll()
        return live.current.authorize("ops-bot", "restart", args={"service": "reports"}).verdict

    more = write_policy(tmp_path, "")
    live = LiveGate([POLICY], data=[GRAPH, more], report=lambda text: None)
    assert verdict_at(0) == "allow"
    more.write_text(CO + "co:checkout co:dependsOn co:reports .")
    assert [verdict_at(1), verdict_at(10)] == ["escalate"] * 2
    more.write_text("not Turtle")
    assert (verdict_at(20), verdict_at(30), "policy.ttl" in live.error) == (*["escalate"] * 2, True)
    more.write_text("# Nothing.")
    assert [verdict_at(40), verdict_at(44), verdict_at(45)] == ["escalate", "escalate", "allow"]


def test_an_unchanged_file_is_not_read_again(tmp_path, monkeypatch):
    monkeypatch.setattr(sources, "_SETTLED", 0)
    path, remembered = write_policy(tmp_path, "# a"), {}
    first, second = (read_documents([path], remembered, as_data=True)[0] for _ in range(2))
    assert first is second
    write_policy(tmp_path, "# b")
    assert read_documents([path], remembered, as_data=True)[0].data.endswith(b"# b")


def test_a_query_sees_the_data_and_a_push_leaves_it_out():
    gate = Gate.load(POLICY, data=GRAPH)
    assert gate.query("ASK { co:fx co:tier 2 . co:ines a cg:Human }")
    with stores.scripted_store() as store:
        gate.push(store.url)
        assert b"ines" not in b"".join(store.graphs.values())
        check_cases(Gate.load(store.url, data=GRAPH))
