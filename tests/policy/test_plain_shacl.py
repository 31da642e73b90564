"""The shapes as they are on disk, run on whole graphs with none of the loader's help."""

import pyshacl
import pytest
import rdflib

from capgate_kg.policy import Document, load_policy
from capgate_kg.policy.vocabulary import ONTOLOGY_FILE, SHAPES_FOLDER
from tests.policy import refusals as r
from tests.support import DATA, PREFIXES, outside_data

RICH = f"""
@prefix dcterms: <http://purl.org/dc/terms/> .
@prefix foaf: <http://xmlns.com/foaf/0.1/> .
@prefix org: <http://www.w3.org/ns/org#> .
@prefix owl: <http://www.w3.org/2002/07/owl#> .
@prefix prov: <http://www.w3.org/ns/prov#> .
@prefix skos: <http://www.w3.org/2004/02/skos/core#> .
ex:bot a prov:SoftwareAgent ; foaf:name "Bot"@en ; org:memberOf [ a org:Organization ] .
ex:Staff a org:Role ; skos:prefLabel "Staff"@en, "Personal"@de ; ex:costCentre 7 .
ex:Bank a cg:Resource ; foaf:homepage <https://example.org/> .
ex:Lead a cg:Level, skos:Concept ; cg:rank 15 ; ex:colour "red" .
ex:Names dcterms:source ex:Ledger ; ex:reviewed true .
ex:Calls rdfs:label "Calls"@en .
{r.CAP} ; a owl:NamedIndividual ; prov:wasAttributedTo ex:bot ; cg:check ex:Few .
ex:Few a cg:Condition ; rdfs:comment "Why"@en ; cg:count "$.args.a[*]" ;
    cg:where [ rdfs:label "known" ; cg:oneOf ex:Names ] ;
    cg:atMost [ cg:from "$.facts.n" ; skos:note "From the host." ] .
{r.BAN} ; dcterms:created {r.TIME} ; cg:message "Nein."@de ; cg:when [ cg:not ex:Few ]
"""
BAD = [
    *(addition for addition, _ in r.BY_SHAPES[::5] if "xsd:" not in addition),
    f"{r.CAP} ; cg:limt 5",
    f"{r.CAP} ; ex:maxAmount 5",
    f"{r.CAP} ; cg:limit -1",
    f"{r.BAN} ; cg:wen {r.TRUE}",
    r.value("cg:oneOf 1 ; ex:regex 5"),
    'ex:P cg:forbids "x"',
    'ex:P a cg:Prohibiton ; cg:forbids "x"',
    "ex:bot cg:grantedLevel cg:Supervsor",
    'ex:bot cg:validUntil "2030-01-01T00:00:00"^^xsd:dateTime',
]


def graph_of(*paths):
    graph = rdflib.Graph()
    for path in paths:
        graph.parse(path)
    return graph


SHAPES = graph_of(*SHAPES_FOLDER.glob("*.ttl"))
ONTOLOGY = graph_of(ONTOLOGY_FILE)


def conforms(graph):
    return pyshacl.validate(graph + ONTOLOGY, shacl_graph=SHAPES)[0]


def with_good(addition):
    return rdflib.Graph().parse(data=f"{PREFIXES}{r.GOOD}{addition} .", format="turtle")


@pytest.mark.parametrize("name", sorted({path.parent.name for path in DATA.glob("*/*.ttl")}))
def test_the_example_policies_conform(name):
    assert conforms(graph_of(*(DATA / name).glob("*.ttl")))


@pytest.mark.parametrize("name", ["office", "support"])
def test_the_outside_examples_conform(name):
    assert conforms(graph_of(outside_data(f"examples/{name}.ttl")))


def test_a_policy_inside_a_knowledge_graph_conforms_and_loads():
    graph = with_good(RICH)
    assert conforms(graph)
    text = Document("policy.ttl", f"{PREFIXES}{r.GOOD}{RICH} .".encode())
    union = rdflib.graph.ReadOnlyGraphAggregate([graph, ONTOLOGY])
    assert len({len(load_policy(source).store) for source in (text, graph, union)}) == 1


@pytest.mark.parametrize("addition", BAD, ids=lambda text: text[-40:])
def test_bad_policies_do_not_conform(addition):
    assert not conforms(with_good(addition))


def test_the_shapes_are_valid_shacl():
    # pyshacl's own check takes quadratic time on the list of annotations, so it gets a short one.
    shapes = SHAPES + rdflib.Graph()
    annotations = rdflib.URIRef("https://w3id.org/capgate/shapes#Annotations")
    assert all(isinstance(term, rdflib.URIRef) for term in shapes.items(annotations))
    shapes.set((annotations, rdflib.RDF.rest, rdflib.RDF.nil))
    assert pyshacl.validate(rdflib.Graph(), shacl_graph=shapes, meta_shacl=True)[0]
