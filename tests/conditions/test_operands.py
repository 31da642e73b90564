"""Operands from several sources, and how tests combine."""

import pytest

from capgate_kg.conditions import Context
from capgate_kg.conditions.kinds.text import on_text
from capgate_kg.conditions.logic import all_of
from capgate_kg.conditions.selectors import Selector
from capgate_kg.conditions.tree import Constant, Constraint, Rule
from capgate_kg.rules.scopes import ScopeIndex
from capgate_kg.syntax.paths import parse_path
from tests.conditions.support import EX, call, condition, outcome

X = 'cg:value "$.args.x" ;'
OWN = {f"{EX}p": ("c",), f"{EX}q": ("d",), f"{EX}top": (5,)}


@pytest.mark.parametrize("value", "abcd")
def test_every_source_of_operands_counts(value):
    sources = '[ cg:from "$.facts.a" ], [ cg:from "$.facts.b" ], [ cg:own ex:p ], [ cg:own ex:q ]'
    assert outcome(f"{X} cg:noneOf {sources}", {"x": value}, {"a": "a", "b": "b"}, OWN) is False


@pytest.mark.parametrize(("value", "expected"), [(0, False), (3, True), (6, False)])
def test_a_fixed_test_beside_one_that_varies(value, expected):
    body = f"{X} cg:atLeast 1 ; cg:atMost [ cg:own ex:top ]"
    assert outcome(body, {"x": value}, own=OWN) is expected


def test_two_tests_that_vary():
    body = f"{X} cg:atLeast [ cg:own ex:top ] ; cg:atMost [ cg:own ex:top ]"
    assert outcome(body, {"x": 5}, own=OWN) is True


def test_all_of_one():
    assert [all_of([bool])(value) for value in (0, 1)] == [False, True]


def test_where_reads_the_request_and_the_principal():
    body = """cg:count "$.args.x[*]" ; cg:oneOf 2 ;
        cg:where [ cg:oneOf [ cg:own ex:p ], [ cg:from "$.facts.a" ] ]"""
    assert outcome(body, {"x": ["a", "b", "c"]}, {"a": "a"}, OWN) is True


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        (f"cg:not [ {X} cg:oneOf [ cg:own ex:p ] ]", False),
        (f"cg:allOf [ {X} cg:oneOf [ cg:own ex:p ] ], [ {X} cg:noneOf [ cg:own ex:q ] ]", True),
    ],
)
def test_a_combination_passes_on_the_principal(body, expected):
    assert outcome(body, {"x": "c"}, own=OWN) is expected


def test_an_operand_out_of_reach_is_named():
    compiled = condition(f'{X} cg:noneOf [ cg:from "$.facts.a[*].b" ]')
    request = call({"x": 1}, {"a": [{}]})
    assert compiled.test(Context(request, {})) is None
    assert (
        "$.facts.a[*].b does not fit the request" in compiled.explain(Context(request, {})).message
    )


def test_a_term_of_nothing_is_summed():
    assert outcome('cg:sum "$.args.x[*]" ; cg:oneOf 2', {"x": [0, 2]}) is True


def test_an_empty_set_scopes_nothing_in():
    body = f'cg:allOf [ {X} cg:oneOf ex:Empty ], [ cg:value "$.args.y" ; cg:oneOf 1 ]'
    scoped = [condition(body, "ex:Empty a cg:Set .")] * 5 + [condition(f"{X} cg:oneOf 1")]
    index = ScopeIndex(scoped, lambda one: [one])
    assert list(index.select(call({"x": 1, "y": 1}))) == scoped[5:]


def test_a_test_of_text_is_built_from_its_operands():
    holds = on_text(lambda words: words.__contains__)(Constraint("like", (Constant.of("a"),))).fixed
    assert [holds("a"), holds("b")] == [True, False]


def test_a_selector_with_no_test_is_refused():
    with pytest.raises(ValueError, match="needs a path and a test"):
        Selector(Rule("value", path=parse_path("$.args.x")))


def test_sibling_combinations_both_stay_in_the_tree():
    parts = f"[ cg:not [ {X} cg:oneOf 1 ] ], [ cg:not [ {X} cg:oneOf 2 ] ]"
    assert len(condition(f"cg:anyOf {parts}").tree.parts) == 2


def test_a_name_is_spelt_with_its_accents():
    assert parse_path("$.args.é").text == '$.args["é"]'
