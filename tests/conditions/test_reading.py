import random
from concurrent.futures import ThreadPoolExecutor

import pytest
import rdflib
from pyoxigraph import NamedNode, RdfFormat, Store, parse

from capgate_kg.conditions import Context
from capgate_kg.errors import PolicyError
from capgate_kg.graph.conditions import ConditionReader
from capgate_kg.graph.sparql import QUERIES, select
from tests.conditions.support import EX, call, condition, store_of
from tests.support import PREFIXES

VALUE = 'cg:value "$.args.x"'
RICH = """ex:it a cg:Condition ; rdfs:label "rich" ; cg:anyOf
    [ cg:value "$.args.x" ; cg:oneOf 1, true, "1", 2.5, ex:A, ex:B, [ cg:member 7, "z" ],
        [ cg:from "$.facts.a" ], [ cg:from "$.facts.b" ], [ cg:own ex:p ], [ cg:own ex:q ] ] ,
    [ cg:not [ cg:value "$.args.y" ; cg:like "a", "b" ; cg:message "One." ] ] ,
    [ cg:not [ cg:value "$.args.y" ; cg:like "a", "b" ; cg:message "Two." ] ] ,
    [ cg:count "$.args.z[*]" ; cg:atMost 1 ;
      cg:where [ cg:atLeast [ cg:from "$.facts.c" ] ; cg:noneOf [ cg:own ex:r ] ] ] .
    ex:A a cg:Set ; cg:member "a", "b" ; ex:owner ex:kim . ex:B a cg:Set ."""
IT = NamedNode(f"{EX}it")


def test_the_order_of_triples_changes_nothing():
    results = set()
    for seed in range(10):
        quads = list(parse(PREFIXES + RICH, RdfFormat.TURTLE))
        random.Random(seed).shuffle(quads)
        store = Store()
        store.extend(quads)
        read = ConditionReader(store).read(IT)
        results.add((read.tree, read.sort_key, read.describe(), read.explain(Context(call(), {}))))
    assert len(results) == 1


def test_what_a_condition_reads():
    read = ConditionReader(store_of(RICH)).read(IT)
    paths = ["$.args.x", "$.args.y", "$.args.z[*]", "$.facts.a", "$.facts.b", "$.facts.c"]
    assert sorted(path.text for path in read.reads.paths) == paths
    assert read.reads.own == {f"{EX}p", f"{EX}q", f"{EX}r"}


def test_trees_differ_where_rules_do():
    tests = ["oneOf 1", "oneOf true", 'oneOf "1"', "noneOf 1", "oneOf 1 ; cg:ifAbsent false"]
    tests += ["oneOf [ cg:member 1 ]", "oneOf [ cg:member true ]", "oneOf 1, true"]
    read = [condition(f"{VALUE} ; cg:{test}") for test in tests]
    assert len({one.tree for one in read}) == len({one.sort_key for one in read}) == len(tests)
    same = condition("""cg:value "$.args['x']" ; cg:oneOf 1.0 ; cg:message "Words." """)
    assert same.tree == read[0].tree


def test_nodes_and_sets_are_read_once_for_all_threads():
    store = store_of(f"""ex:it {VALUE} ; cg:oneOf ex:A . ex:other {VALUE} ; cg:noneOf ex:A .
        ex:A cg:member "a" .""")
    reader = ConditionReader(store)
    with ThreadPoolExecutor(4) as pool:
        (read,) = set(pool.map(reader.read, [IT] * 20))
    other = reader.read(NamedNode(f"{EX}other"))
    assert other.tree.tests[0].sets[0].members.hashed is read.tree.tests[0].sets[0].members.hashed


def test_only_equal_conditions_share_a_compiled_form():
    tests = ["oneOf 1", "oneOf true", 'oneOf "1"', "oneOf 1 ; cg:ifAbsent false"]
    tests += ['oneOf 1 ; cg:message "One."', "oneOf [ cg:member 1 ]", "oneOf [ cg:member true ]"]
    nodes = [(f"c{number}", test) for number, test in enumerate(tests * 2)]
    reader = ConditionReader(store_of("".join(f"ex:{n} {VALUE} ; cg:{t} . " for n, t in nodes)))
    read = [id(reader.read(NamedNode(EX + name))) for name, _ in nodes]
    assert read[: len(tests)] == read[len(tests) :]
    assert len(set(read)) == len(tests)


def test_rdflib_gives_the_same_rows():
    turtle = f'ex:it {VALUE} ; cg:oneOf "a", ex:A . ex:A cg:member "b" .'
    graph = rdflib.Graph().parse(data=PREFIXES + turtle, format="turtle")
    query = (QUERIES / "condition.rq").read_text(encoding="utf-8")
    theirs = graph.query(query, initBindings={"node": rdflib.URIRef(IT.value)})
    ours = select(store_of(turtle), "condition", node=IT)
    assert len(ours) == 3
    assert {tuple(map(str, row)) for row in theirs} == {
        tuple(term.value for term in row) for row in ours
    }


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("cg:oneOf 1", "exactly one combinator or selector"),
        (f'{VALUE} ; cg:every "$.args.x[*]" ; cg:oneOf 1', "exactly one"),
        (VALUE, "no test"),
        (f'{VALUE}, "$.args.y" ; cg:oneOf 1', "one value is expected"),
        (f"{VALUE} ; cg:oneOf 1 ; cg:atmost 1", "cg:atmost has no meaning"),
        (f"{VALUE} ; cg:oneOf 1 ; ex:atMost 1", "atMost> has no meaning"),
        (f"{VALUE} ; cg:oneOf 1 ; cg:ifAbsent 1", "not true or false"),
        (f"{VALUE} ; cg:oneOf 1 ; cg:where [ cg:oneOf 1 ]", "belongs with cg:count"),
        (f"{VALUE} ; cg:noneOf ex:Undeclared", "not a cg:Set"),
        (f"{VALUE} ; cg:noneOf [ a cg:Role ]", "not a cg:Set"),
        (f"{VALUE} ; cg:noneOf (1 2)", "not a cg:Set"),
        (f'{VALUE} ; cg:noneOf [ cg:own "team" ]', "not a cg:Set"),
        (f'{VALUE} ; cg:noneOf [ cg:from "$.args.y" ; cg:own ex:p ]', "not a cg:Set"),
        (f'{VALUE} ; cg:noneOf [ cg:member 1 ; cg:from "$.args.y" ]', "cg:from has no meaning"),
        (f"{VALUE} ; cg:noneOf [ cg:member ex:a ]", "not a literal"),
        (f'{VALUE} ; cg:noneOf "NaN"^^xsd:double', "not a finite number"),
        (f'{VALUE} ; cg:atMost "many"', "not a number"),
        (f"{VALUE} ; cg:like 1", "not text"),
        (f'{VALUE} ; cg:host "https://a.org"', "not a host"),
        (f'{VALUE} ; cg:maxAge "P1M"', "not a duration"),
        ('cg:value "$.args.x[*]" ; cg:oneOf 1', "a path with no"),
        ('cg:every "$.args.x" ; cg:oneOf 1', "a path with a"),
        ('cg:count "$.args.x[*]" ; cg:oneOf 1 ; cg:where []', "no test"),
        (f"cg:not [ {VALUE} ; cg:oneOf 1 ], [ {VALUE} ; cg:oneOf 2 ]", "cannot combine 2"),
        (f"cg:not [ {VALUE} ; cg:oneOf 1 ] ; cg:ifAbsent true", "cg:ifAbsent has no meaning"),
        ("cg:allOf true", "not a node"),
        ("cg:not ex:it", "contains itself"),
    ],
)
def test_nothing_is_passed_over(body, cause):
    with pytest.raises(PolicyError, match=cause):
        condition(body)
