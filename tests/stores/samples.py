"""Policies that are hard to carry from one place to another, and a way to compare two gates."""

import random

import pyoxigraph as ox

from capgate_kg.decision.request import Request
from tests.differential.books import ListBooks
from tests.differential.compare import load
from tests.differential.generate import random_policy, random_request

AWKWARD = r"""
ex:zoë a cg:Agent ; cg:hasCapability ex:pay ; cg:hasRole [ a cg:Role ; cg:grantedLevel cg:User ] ;
    ex:numbers 500.0, 007, +5, 1234567.89e0, 9223372036854775808,
        "5"^^xsd:decimal, "1"^^xsd:boolean ;
    ex:time "PT60M"^^xsd:dayTimeDuration, "2030-01-01T00:00:00.123456789+00:00"^^xsd:dateTime ;
    ex:text "", " a\tb\r\n\"c\" \\ <<d>> <html> # ]]> ", "😀 \u2028"@fr, "x"^^ex:own ;
    ex:list ( 1 ( 2 ) [ ex:p 3 ] 1 ), () ;
    ex:links <https://example.org/test#a.>, <https://example.org/test#a/b>, <relative>, [] ;
    ex:one _:shared ; ex:other _:shared .
_:shared ex:p 1 .
_:a ex:next _:b . _:b ex:next _:a . _:self ex:next _:self .
[] ex:about ex:zoë .
ex:pay a cg:Capability ; cg:authorizationLevel cg:User ; cg:limit 0.100000000000000001 .
"""


def random_worlds(seeds, folder):
    """A gate and some requests for each seed."""
    for seed in seeds:
        rng = random.Random(seed)
        policy = random_policy(rng)
        yield load(policy, folder), [random_request(rng, policy) for _ in range(60)]


def outcomes(gate, requests):
    decisions = (gate.decide(Request(**request), ListBooks()) for request in requests)
    return [(decision.verdict, decision.codes) for decision in decisions]


def canonical(triples):
    """The same for two graphs that differ only in their blank nodes' labels."""
    graph = ox.Dataset(ox.Quad(each.subject, each.predicate, each.object) for each in triples)
    graph.canonicalize(ox.CanonicalizationAlgorithm.RDFC_1_0)
    return sorted(map(str, graph))
