"""Each kind of test is one record, and nothing about it can be forgotten in silence."""

import pytest
import rdflib
from rdflib import RDFS, SH

from capgate_kg import Gate
from capgate_kg.conditions.kinds import KINDS, Kind
from capgate_kg.conditions.kinds.text import on_text
from capgate_kg.policy import Document, Policy
from capgate_kg.policy.validation.shacl import shapes_graph
from capgate_kg.policy.vocabulary import CG, ONTOLOGY_FILE
from capgate_kg.syntax.patterns import PatternSet
from tests.support import PREFIXES, ROOT

SHAPE = rdflib.Namespace("https://w3id.org/capgate/shapes#")


def accepted_by(shape):
    shapes = shapes_graph()
    return set(shapes.items(shapes.value(shape, SH.ignoredProperties)))


@pytest.mark.parametrize("name", KINDS)
def test_a_kind_is_in_the_ontology_the_shapes_and_the_manual(name):
    term, shapes = rdflib.URIRef(CG + name), shapes_graph()
    assert rdflib.Graph().parse(ONTOLOGY_FILE).value(term, RDFS.comment).startswith("Test:")
    assert term in accepted_by(SHAPE.Tested)
    alternatives = shapes.value(shapes.value(SHAPE.SomeTest, SH.path), SH.alternativePath)
    assert term in set(shapes.items(alternatives))
    assert f"`cg:{name}`" in (ROOT / "docs" / "vocabulary.md").read_text(encoding="utf-8")


def test_every_test_in_the_ontology_has_its_record():
    comments = rdflib.Graph().parse(ONTOLOGY_FILE).subject_objects(RDFS.comment)
    assert {term.fragment for term, text in comments if text.startswith("Test:")} == set(KINDS)


@pytest.mark.parametrize("place", ["[ {} ]", "ex:named . ex:named {}"])
def test_a_kind_that_proves_nothing_makes_diff_say_may_widen(monkeypatch, place):
    def matcher(patterns):
        return lambda text: not PatternSet(patterns).matches(text)

    kind = Kind("unlike", "text", on_text(matcher), "unlike {}", samples=lambda *_: ())
    monkeypatch.setitem(KINDS, "unlike", kind)

    def gate(patterns):
        check = place.format(f'cg:value "$.args.x" ; cg:unlike {patterns}')
        turtle = f"""{PREFIXES} ex:bot a cg:Agent ; cg:hasCapability ex:act .
            ex:act a cg:Capability ; cg:authorizationLevel cg:Public ; cg:check {check} ."""
        return Gate(Policy([Document("policy.ttl", turtle.encode())], patterns))

    strict, lax = gate('"a*", "b*"'), gate('"a*"')
    verdicts = [each.authorize("bot", "act", args={"x": "b"}).verdict for each in (strict, lax)]
    assert verdicts == ["escalate", "allow"]
    assert "may-widen" in [change["effect"] for change in strict.diff(lax)["changes"]]
    assert not strict.diff(gate('"b*", "a*"'))["changes"]
