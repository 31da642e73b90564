import json
import sys
from xml.etree import ElementTree

import pyoxigraph as ox
import pyshacl
import pytest
import rdflib

from capgate_kg import Gate, GateError
from capgate_kg.policy.turtle import to_turtle
from capgate_kg.stores.formats import RDF_FORMATS
from tests.stores.samples import AWKWARD, canonical, outcomes, random_worlds
from tests.support import DATA, run_cli, write_policy

CG = rdflib.Namespace("https://w3id.org/capgate#")


def reloaded(gate, folder, format="turtle", name="exported.ttl"):
    (folder / name).write_bytes(gate.export(format).encode())
    return Gate.load(folder / name)


def parsed(text, format):
    return ox.parse(text, ox.RdfFormat.from_media_type(RDF_FORMATS[format]))


def test_export_and_load_change_no_verdict(tmp_path):
    seen = set()
    for gate, requests in random_worlds(range(10), tmp_path):
        expected = outcomes(gate, requests)
        assert outcomes(reloaded(gate, tmp_path), requests) == expected
        assert outcomes(reloaded(gate, tmp_path, "ntriples", "flat.nt"), requests) == expected
        seen |= {verdict for verdict, _ in expected}
    assert seen == {"allow", "escalate", "deny"}


@pytest.mark.parametrize("format", RDF_FORMATS)
def test_every_triple_and_spelling_is_kept(tmp_path, format):
    gate = Gate.load(write_policy(tmp_path, AWKWARD))
    text = gate.export(format)
    assert canonical(parsed(text, format)) == canonical(gate.policy.triples())
    assert gate.export(format) == text


def test_a_standard_xml_parser_reads_the_same_text(tmp_path):
    root = ElementTree.fromstring(Gate.load(write_policy(tmp_path, AWKWARD)).export("rdfxml"))
    assert ' a\tb\r\n"c" \\ <<d>> <html> # ]]> ' in [element.text for element in root.iter()]


@pytest.mark.parametrize(
    ("triple", "cause"),
    [(r'ex:note "\u0001"', "control character"), ("<https://example.org/1> 1", "the property")],
)
def test_what_xml_cannot_hold_is_refused(tmp_path, triple, cause):
    gate = Gate.load(write_policy(tmp_path, f"ex:bot a cg:Agent ; {triple} ."))
    with pytest.raises(GateError, match=cause):
        gate.export("rdfxml")


def test_turtle_has_the_prefixes_and_nests_conditions(office):
    text = office.export()
    assert '    cg:when [ cg:value "$.args.path" ; cg:under "/srv/work" ] .\n' in text
    assert "@prefix ex: <https://example.org/office#> ." in text
    assert "_:" not in text


def test_a_long_chain_of_blank_nodes_is_written_whole():
    nodes = [ox.BlankNode() for _ in range(sys.getrecursionlimit())]
    link = ox.NamedNode("urn:next")
    chain = [ox.Triple(nodes[n + 1], link, nodes[n]) for n in range(len(nodes) - 1)]
    for triples in (chain, chain[::-1]):
        after = {quad.subject: quad.object for quad in parsed(to_turtle(triples, {}), "turtle")}
        assert len(after) == len(chain)
        assert len(after.keys() - after.values()) == 1


def test_files_that_disagree_on_a_prefix_keep_their_meanings(tmp_path):
    write_policy(tmp_path, "ex:bot a cg:Agent ; cg:grantedResource <#db> .", "a.ttl")
    write_policy(tmp_path, "@prefix ex: <urn:b:> . ex:bot2 a cg:Agent ; ex:p <#db> .", "b.ttl")
    gate = Gate.load(tmp_path)
    assert canonical(reloaded(gate, tmp_path).policy.triples()) == canonical(gate.policy.triples())


def test_the_command_turns_a_spec_into_a_policy(tmp_path):
    done = run_cli("export", "--agent-path", DATA / "devops-agent.json")
    (tmp_path / "agent.ttl").write_text(done.stdout)
    gate = Gate.load(tmp_path / "agent.ttl")
    assert gate.authorize("devops-latency-investigator", "restart_instance").verdict == "escalate"


def test_the_exported_shapes_work_in_another_validator(support):
    done = run_cli("export", "--part", "shapes", "--format", "jsonld")
    assert json.loads(done.stdout)
    shapes = rdflib.Graph().parse(data=done.stdout, format="json-ld")
    data = rdflib.Graph().parse(data=support.export(parts=["policy", "ontology"]))
    assert pyshacl.validate(data, shacl_graph=shapes)[0]
    data.remove((None, CG.authorizationLevel, None))
    assert not pyshacl.validate(data, shacl_graph=shapes)[0]


@pytest.mark.parametrize("options", [{"format": "yaml"}, {"parts": []}, {"parts": ["polcy"]}])
def test_unknown_formats_and_parts_are_refused(support, options):
    with pytest.raises(GateError, match="one"):
        support.export(**options)


def test_the_rdflib_graph_is_an_exact_copy_with_defaults_and_ontology(tmp_path):
    gate = Gate.load(write_policy(tmp_path, AWKWARD))
    graph = gate.graph()
    assert len(graph) == len(gate.policy.store)
    ((name, limit),) = graph.query("SELECT ?n ?l { ?a cg:name ?n ; cg:hasCapability/cg:limit ?l }")
    assert (str(name), str(limit)) == ("zoë", "0.100000000000000001")
    graph.remove((None, None, None))
    assert (CG.Admin, CG.rank, rdflib.Literal(30)) in gate.graph()
