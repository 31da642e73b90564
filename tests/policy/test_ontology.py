"""The ontology keeps to OWL 2 DL's typing rules, and no copy of it changes a policy."""

import pytest
import rdflib
from rdflib import OWL, RDF, RDFS, XSD, Literal

from capgate_kg import Gate
from capgate_kg.policy.vocabulary import ONTOLOGY_FILE
from tests.support import DATA, ROOT, write_policy

ALIGNMENT = ONTOLOGY_FILE.with_name("alignment.ttl")
RELEASED = ROOT / "tests" / "policy" / "ontology-1.0.ttl"
PROPERTY_TYPES = {OWL.ObjectProperty, OWL.DatatypeProperty, OWL.AnnotationProperty}
DATATYPES = {XSD.string, XSD.integer, XSD.decimal, XSD.boolean, XSD.dateTime, RDFS.Literal}
BUILT_IN = {RDFS.label, RDFS.comment, RDFS.isDefinedBy, OWL.versionInfo, OWL.versionIRI}


def breaks_typing(graph, subject, predicate, value):
    def types(term):
        return set(graph.objects(term, RDF.type))

    if predicate == RDF.type:
        declares = value in {OWL.Class, OWL.NamedIndividual, OWL.Ontology, *PROPERTY_TYPES}
        return len(types(subject) & PROPERTY_TYPES) > 1 or not (
            declares or OWL.Class in types(value)
        )
    if predicate == RDFS.subClassOf:
        return OWL.Class not in types(subject) & types(value)
    if predicate in (RDFS.domain, RDFS.range):
        if predicate == RDFS.range and OWL.DatatypeProperty in types(subject):
            return value not in DATATYPES
        is_typed = types(subject) & PROPERTY_TYPES and OWL.Class in types(value)
        return not is_typed and OWL.AnnotationProperty not in types(subject)
    fitting = OWL.DatatypeProperty if isinstance(value, Literal) else OWL.ObjectProperty
    return predicate not in BUILT_IN and not types(predicate) & {OWL.AnnotationProperty, fitting}


@pytest.mark.parametrize(
    ("path", "is_dl"), [(ONTOLOGY_FILE, True), (ALIGNMENT, True), (RELEASED, False)]
)
def test_the_typing_rules(path, is_dl):
    graph = rdflib.Graph().parse(path)
    assert (not [triple for triple in graph if breaks_typing(graph, *triple)]) is is_dl
    assert any(graph.objects(None, OWL.versionIRI)) is is_dl


@pytest.mark.parametrize("name", ["airline", "coding-agent"])
def test_a_policy_is_the_same_beside_the_ontologies(name):
    alone, beside = (
        Gate.load(DATA / name),
        Gate.load([DATA / name, RELEASED, ONTOLOGY_FILE, ALIGNMENT]),
    )
    assert not alone.diff(beside)["changes"]


def test_the_alignment_adds_no_node_to_a_class(tmp_path):
    policy = write_policy(
        tmp_path,
        """@prefix foaf: <http://xmlns.com/foaf/0.1/> .
        ex:ann a cg:Human . ex:eve a foaf:Person . ex:bot a cg:Agent ; cg:hasCapability ex:mail .
        ex:To a cg:Entity ; cg:from "$.args.to" ; cg:class foaf:Person .
        ex:mail a cg:Capability ; cg:authorizationLevel cg:Public ;
            cg:when [ cg:about ex:To ; cg:count rdfs:label ; cg:atMost 1 ] .""",
    )
    gate = Gate.load([policy, ALIGNMENT])
    calls = ({"to": f"https://example.org/test#{name}"} for name in ("eve", "ann"))
    assert [gate.authorize("bot", "mail", args=args).verdict for args in calls] == ["allow", "deny"]
