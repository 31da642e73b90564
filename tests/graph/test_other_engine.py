"""The decision queries are standard SPARQL: rdflib finds the rows that pyoxigraph finds."""

import random
from collections import Counter

import pyoxigraph as ox
import pytest
import rdflib
from rdflib.plugins.sparql import prepareQuery

from capgate_kg.decision.request import Request
from capgate_kg.graph import sparql
from tests.differential.books import ListBooks
from tests.differential.compare import load, policy_of
from tests.differential.generate import random_request
from tests.graph.exercise import DECISION_QUERIES, answers


def as_rdflib(term):
    if isinstance(term, ox.Literal):
        plain = term.datatype.value == str(rdflib.XSD.string)
        return rdflib.Literal(term.value, datatype=None if plain else term.datatype.value)
    if isinstance(term, ox.BlankNode):
        return rdflib.BNode(term.value)
    return term and rdflib.URIRef(term.value)


@pytest.fixture
def asked(monkeypatch):
    """The name of each query run, by its text and bound terms."""
    runs = {}
    bind = sparql.bind

    def recording(name, /, **parameters):
        text, terms = bind(name, **parameters)
        runs[text, tuple(terms.items())] = name
        return text, terms

    monkeypatch.setattr(sparql, "bind", recording)
    return runs


def compare_engines(store, asked):
    """Returns the names of the queries that had rows."""
    graph = rdflib.Graph()
    for quad in store:
        graph.add(tuple(map(as_rdflib, quad.triple)))
    with_rows = set()
    for (text, terms), name in asked.items():
        rows = store.query(text, substitutions=dict(terms))
        ours = Counter(tuple(map(as_rdflib, row)) for row in rows)
        bindings = {variable.value: as_rdflib(term) for variable, term in terms}
        assert Counter(map(tuple, graph.query(text, initBindings=bindings))) == ours, text
        if ours:
            with_rows.add(name)
    return with_rows


def test_every_decision_query_gives_the_same_rows(exercised_policy, asked):
    list(answers(exercised_policy))
    assert compare_engines(exercised_policy.store, asked) == DECISION_QUERIES | {"direct-holders"}


@pytest.mark.parametrize("seed", range(3))
def test_so_do_the_queries_on_a_random_policy(seed, asked, tmp_path):
    policy, rng = policy_of(seed), random.Random(seed)
    gate = load(policy, tmp_path)
    for _ in range(30):
        decision = gate.decide(Request(**random_request(rng, policy)), ListBooks())
        gate.approvers(decision, ListBooks())
    assert "levels-met" in compare_engines(gate.policy.store, asked)


@pytest.mark.parametrize("path", sorted(sparql.QUERIES.glob("*.rq")), ids=lambda path: path.stem)
def test_every_file_is_commented_sparql_as_it_stands(path):
    text = path.read_text(encoding="utf-8")
    assert text.startswith("# ")
    assert prepareQuery(text).algebra.name.endswith("Query")
