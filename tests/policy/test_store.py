"""What the decision queries may rely on in a loaded store."""

import random
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

import pytest

from capgate_kg.errors import PolicyError
from capgate_kg.policy import Document, load_policy
from capgate_kg.policy.vocabulary import CG
from capgate_kg.syntax.iris import local_name
from capgate_kg.syntax.times import parse_duration, parse_instant
from tests.policy.refusals import CAP
from tests.support import PREFIXES


def load(turtle, **options):
    return load_policy(Document("policy.ttl", (PREFIXES + turtle).encode()), **options)


def select(policy, pattern):
    rows = policy.store.query(f"PREFIX cg: <{CG}> SELECT ?x {{ {pattern} }}")
    return sorted(row[0].value for row in rows)


@pytest.mark.parametrize(
    ("iri", "name"),
    [
        ("https://example.org/a#Pay", "Pay"),
        ("https://example.org/a#b/ec2:Run", "ec2:Run"),
        ("https://example.org/Zo%C3%AB%2Fx", "Zoë/x"),
        ("urn:tools:pay", "pay"),
        ("urn:tools:x#pay", "pay"),
    ],
)
def test_local_name(iri, name):
    assert local_name(iri) == name


def test_defaults_are_in_the_store_and_not_in_the_triples():
    policy = load(
        f'{CAP} . ex:a%22b a cg:Agent . ex:h a cg:Human ; cg:name "H" ; cg:grantedLevel cg:User .'
    )
    assert select(policy, "?s cg:name ?x") == ["H", 'a"b']
    assert select(policy, "?s cg:covers ?x") == ["C"]
    assert select(policy, "?s cg:grantedLevel/cg:rank ?x") == ["0", "10"]
    assert len(list(policy.triples())) == 6


def test_numbers_survive_exactly():
    rng = random.Random(1)
    numbers = ["0.1234567890123456789012345", "9223372036854775808", "170141183460469231732.0"]
    for _ in range(300):
        whole, part = (rng.randrange(10 ** rng.randrange(1, 26)) for _ in range(2))
        numbers.append(f"{rng.choice('+-')}{whole}.{'0' * rng.randrange(20)}{part}")
    policy = load(f"ex:a a cg:Agent . ex:S a cg:Set ; cg:member {', '.join(numbers)} .")
    assert set(map(Decimal, select(policy, "?s cg:member ?x"))) == set(map(Decimal, numbers))
    assert {triple.object.value for triple in policy.triples()} >= set(numbers)


@pytest.mark.parametrize(
    ("term", "text", "datatype", "parse"),
    [
        ("validFrom", "2030-01-01T00:00:00.123456789+14:00", "dateTimeStamp", parse_instant),
        (
            "validFrom",
            "0001-01-01T00:00:00.0000000010000000000001-00:00",
            "dateTime",
            parse_instant,
        ),
        ("window", "PT9999999999.000000001S", "dayTimeDuration", parse_duration),
        ("window", "P999998DT24H", "duration", parse_duration),
    ],
)
def test_times_survive_exactly(term, text, datatype, parse):
    node = "ex:a" if term == "validFrom" else "ex:B a cg:Budget ; cg:maxCalls 1 ;"
    policy = load(f'ex:a a cg:Agent . {node} cg:{term} "{text}"^^xsd:{datatype} .')
    assert list(map(parse, select(policy, f"?s cg:{term} ?x"))) == [parse(text)]


def test_blank_nodes_get_stable_iris_and_lookalikes_stay_apart():
    statements = [
        *(
            '_:a a cg:Agent ; cg:name "a" ; ex:peer _:b',
            '_:b a cg:Agent ; cg:name "b" ; ex:peer _:a',
        ),
        *("_:one a cg:Role", "_:two a cg:Role", "_:a cg:hasRole _:one", "_:b cg:hasRole _:two"),
        '[] a cg:Prohibition ; cg:forbids "x" ; cg:appliesTo _:one',
        '_:two cg:hasCapability [ a cg:Capability ; cg:covers "x" ; cg:authorizationLevel _:l ]',
        '_:one cg:hasCapability [ a cg:Capability ; cg:covers "x" ; cg:authorizationLevel _:l ]',
        "_:l a cg:Level ; cg:rank 5",
    ]
    stores = set()
    for seed in range(6):
        random.Random(seed).shuffle(statements)
        policy = load(" . ".join(statements) + " .")
        stores.add(frozenset(policy.store))
    assert len(stores) == 1
    assert select(policy, "?rule cg:appliesTo/^cg:hasRole/cg:name ?x") == ["a"]
    assert select(policy, "?x ?p ?o FILTER(isBlank(?x))") == []


def test_files_do_not_share_blank_labels():
    one, two = (f'{PREFIXES} _:x a cg:Agent ; cg:name "{name}" .'.encode() for name in "ab")
    policy = load_policy(Document("one", one), Document("two", two))
    assert len(set(select(policy, "?x a cg:Agent"))) == 2


def test_threads_each_get_their_own_result():
    def outcome(limit):
        try:
            policy = load(f"ex:a a cg:Agent . {CAP} ; cg:limit {limit} .", use_stamp=False)
        except PolicyError as error:
            return error.problems[0].message.split(": ")[0]
        return select(policy, "?s cg:limit ?x")

    limits = [n if n % 2 else -n for n in range(1, 17)]
    with ThreadPoolExecutor(8) as pool:
        outcomes = list(pool.map(outcome, limits))
    assert outcomes == [[str(n)] if n > 0 else f"cg:limit {n}" for n in limits]
