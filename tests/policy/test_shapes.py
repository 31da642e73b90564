"""The ontology and shapes are sound RDF, and every constraint earns its place."""

import re

import pytest
import rdflib
from rdflib import OWL, RDF, RDFS, SH

from capgate_kg.policy import Document
from capgate_kg.policy.validation import shacl
from capgate_kg.policy.validation.ontology import TERMS
from capgate_kg.policy.validation.parsed import Parsed
from capgate_kg.policy.vocabulary import CG, ONTOLOGY_FILE
from tests.policy import refusals
from tests.support import PREFIXES, ROOT

SHAPES = shacl.shapes_graph()
NAMED_SHAPES = sorted(SHAPES.subjects(RDF.type, [SH.NodeShape, SH.PropertyShape]))
ANNOTATIONS = rdflib.URIRef("https://w3id.org/capgate/shapes#Annotations")
NOT_CONSTRAINTS = {RDF.type, SH.message, SH.path, SH.ignoredProperties}


@pytest.fixture(scope="module")
def bad_policies():
    """Each bad policy, with the faults that the shapes find in it."""
    texts = (f"{PREFIXES}{refusals.GOOD}{addition} ." for addition, _ in refusals.BY_SHAPES)
    graphs = [Parsed([Document("policy.ttl", text.encode())]) for text in texts]
    return [(graph, shacl.faults(graph)) for graph in graphs]


@pytest.mark.parametrize("shape", NAMED_SHAPES, ids=lambda shape: shape.fragment)
def test_deleting_any_constraint_or_target_loses_a_problem(shape, bad_policies, monkeypatch):
    def problems(graph, deleted=None):
        alone = SHAPES.cbd(shape)
        SHAPES.cbd(ANNOTATIONS, target_graph=alone)
        if deleted:
            alone.remove((shape, *deleted))
            if deleted[0] == SH.closed:
                alone.remove((shape, SH.ignoredProperties, None))
        monkeypatch.setattr(shacl, "shapes_graph", lambda: alone)
        return {fault[:4] for fault in shacl.faults(graph)}

    caught = [graph for graph, faults in bad_policies if any(f.shape == shape for f in faults)]
    expected = [(graph, problems(graph)) for graph in caught]
    parts = [part for part in SHAPES.predicate_objects(shape) if part[0] not in NOT_CONSTRAINTS]
    assert len(parts) >= 2
    idle = [p for p in parts if all(problems(graph, p) == found for graph, found in expected)]
    assert not idle


def test_the_shapes_have_known_keywords_and_messages():
    # Meta-SHACL passes a misspelt keyword; rdflib's namespace does not.
    assert all(term in SH for term in SHAPES.predicates() if term.startswith(str(SH)))
    assert all(SHAPES.value(shape, SH.message) for shape in NAMED_SHAPES)


def test_every_term_is_documented():
    ontology = rdflib.Graph().parse(ONTOLOGY_FILE)
    namespace = rdflib.URIRef(CG)
    assert ontology.value(namespace, OWL.versionInfo)
    assert {term.fragment for term in ontology.subjects() if CG in term} == TERMS | {""}
    manual = (ROOT / "docs" / "vocabulary.md").read_text(encoding="utf-8")
    for name in TERMS:
        term = namespace + name
        assert ontology.value(term, RDFS.label) and ontology.value(term, RDFS.comment)
        assert ontology.value(term, RDFS.isDefinedBy) == namespace
        assert f"`cg:{name}`" in manual


def test_no_term_is_used_but_undeclared():
    files = [ONTOLOGY_FILE, *ROOT.glob("shapes/*.ttl"), *ROOT.glob("capgate_kg/**/*.rq")]
    for path in files:
        assert set(re.findall(r"\bcg:(\w+)", path.read_text(encoding="utf-8"))) <= TERMS, path
