"""Whatever validates also compiles, so that no PolicyError can come while a call is decided."""

import random

import pyoxigraph as ox
import pytest

from capgate_kg.graph.rules import Rulebook
from capgate_kg.policy import Document
from capgate_kg.policy.store import build_store
from capgate_kg.policy.validation import validate
from capgate_kg.policy.validation.ontology import TERMS
from capgate_kg.policy.vocabulary import CG, RDF
from tests.policy.test_graph_and_sessions import ACCEPTED, DATA, HEAD


def triples_of(turtle):
    return [list(quad.triple) for quad in ox.parse(turtle, ox.RdfFormat.TURTLE)]


POLICIES = [triples_of(f"{HEAD}{addition} .") for addition in ACCEPTED[1:]]
STATEMENTS = [triple for policy in POLICIES for triple in policy]
OURS = [ox.NamedNode(CG + name) for name in sorted(TERMS)]


def mutate(triples, rng):
    triple, other, stranger = rng.choice(triples), rng.choice(triples), rng.choice(STATEMENTS)
    match rng.randrange(7):
        case 0:
            triples.remove(triple)
        case 1:
            triple[1] = rng.choice([stranger[1], rng.choice(OURS)])
        case 2:
            triple[2] = rng.choice([other[0], stranger[2], rng.choice(OURS)])
        case 3:
            triple[0] = other[0]
        case 4:
            triples.append([triple[0], *stranger[1:]])
        case 5:
            triples.append([triple[0], stranger[1], other[0]])
        case 6:
            triple[2] = rng.choice([each[2] for each in STATEMENTS if each[1] == triple[1]] or OURS)


def compile_all(document):
    store = build_store([document])
    book = Rulebook(store)
    readers = {"Capability": book.capability, "Budget": book.budget}
    for kind, read in (
        readers | dict.fromkeys(("Prohibition", "Guardrail"), book.restriction)
    ).items():
        for quad in store.quads_for_pattern(
            None, ox.NamedNode(RDF + "type"), ox.NamedNode(CG + kind)
        ):
            read(quad.subject.value)
    return book.recalls


@pytest.mark.parametrize("seed", range(4))
def test_a_mutated_policy_is_refused_or_compiles(seed):
    rng, outcomes = random.Random(seed), set()
    for policy in POLICIES * 5:
        triples = [list(triple) for triple in policy]
        for _ in range(rng.choice((1, 1, 2))):
            mutate(triples, rng)
        text = DATA + "".join(f"{s} {p} {o} .\n" for s, p, o in triples)
        document = Document("policy.ttl", text.encode())
        outcomes.add(is_refused := bool(validate([document])))
        if not is_refused:
            compile_all(document)
    assert outcomes == {True, False}
