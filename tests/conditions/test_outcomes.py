"""What each test, selector and combinator gives. None is unknown."""

import itertools
from decimal import Decimal

import pytest

from capgate_kg.conditions import Context
from capgate_kg.syntax.folders import FolderSet
from tests.conditions.support import EX, call, condition, outcome

SETS = 'ex:Empty a cg:Set . ex:Words cg:member "a", "b" . ex:Ids cg:member 13, 20 .'
DAY = 'cg:maxAge "P1D"^^xsd:dayTimeDuration'
NO_SCALARS = [[], ["a"], {}, float("nan"), float("inf"), Decimal("1e999999")]


@pytest.mark.parametrize(
    ("operands", "equal", "different", "unknown"),
    [
        ('"a"', ["a"], ["A", "a\n", "", "1"], [1, True]),
        ("13", [13, 13.0, Decimal("13.00"), "13", "013", "13.0"], [1, "14"], ["a", " 13", True]),
        ('"13"', ["13", 13, 13.0], ["013", "13.0", 14, "a"], [True]),
        ("1, 0", [1, 0, -0.0], [2], [True, False]),
        ("true", [True], [False], [1, 0, "true", "1"]),
        ("0.1", [0.1, "0.10"], [0.1 + 1e-16], []),
        ("9007199254740993", [2**53 + 1], [2.0**53], []),
        ('"a", 1, false', ["a", 1, "1", False], ["b", 0, True], []),
        ('ex:Words, "c"', ["a", "c"], ["d"], [1]),
        ("ex:Words, ex:Ids, true", ["b", "013", 20, True], ["c", 1, False], []),
        ("ex:Empty", [], ["a", 1, True], []),
        ("ex:Empty, 1", [1], [2], ["a", True]),
    ],
)
def test_equality(operands, equal, different, unknown):
    for values, one_of, none_of in [
        (equal, True, False),
        (different, False, True),
        (unknown + NO_SCALARS, None, None),
    ]:
        for value, (name, expected) in itertools.product(
            values, [("oneOf", one_of), ("noneOf", none_of)]
        ):
            body = f'cg:value "$.args.x" ; cg:{name} {operands}'
            assert outcome(body, {"x": value}, rest=SETS) is expected, (name, value)


@pytest.mark.parametrize(
    ("tests", "true", "false", "unknown"),
    [
        ("cg:atMost 500", [500, "500", -1], [501, "500.000000000000000000001"], [True, "5e2"]),
        ("cg:atLeast 0.3", [0.3, 1], [0.29], ["a"]),
        ('cg:atMost "5"', [5], [10], []),
        ("cg:atMost ex:Ids", [13], [21], [14, 20]),
        ("cg:atLeast ex:Ids", [20], [12], [13, 19]),
        ("cg:atMost ex:Empty", [], [], [0]),
        ("cg:atLeast 1 ; cg:atMost 3", [1, 3], [0, 4], ["a"]),
        ('cg:atMost 3 ; cg:like "1*"', ["1"], ["a", 4], [1, "1a"]),
        ('cg:like "/data", "x*"', ["/data", "xy"], ["/database", "Xy"], [1, True]),
        ('cg:under "/no/such"', ["/no/such/a"], ["/no/suchlike"], ["a", "/no", 1]),
        ('cg:host "a.org"', ["http://A.org"], ["b.org"], ["https://a.org@b.org", 1]),
        ('cg:mailDomain "A.org"', ["x@a.ORG"], ["x@b.a.org"], ["a.org", 1]),
        ('cg:command "ls"', ["ls -l"], ["lsblk"], ["ls; x", 1]),
        (
            DAY,
            ["2030-01-02T00:00:00Z", "2030-01-01T01:00:00+01:00"],
            ["2029-12-31T23:59:59.999999999Z"],
            ["2030-01-02T00:00:00.000000001Z", "2030-01-01T12:00:00", 1893499200],
        ),
    ],
)
def test_other_tests(tests, true, false, unknown):
    for values, expected in [(true, True), (false, False), ([*unknown, *NO_SCALARS, None], None)]:
        for value in values:
            body = f'cg:value "$.args.x" ; {tests}'
            assert outcome(body, {"x": value}, rest=SETS) is expected, value


@pytest.mark.parametrize(
    ("items", "every", "some", "count", "count_where", "total"),
    [
        ([], True, False, False, False, True),
        ([1, 2], True, True, True, True, True),
        ([1, 9], False, True, True, False, False),
        ([9, 1, "2"], False, True, False, True, False),
        ([9, 9], False, False, True, False, False),
        ([9, -7], False, True, True, False, None),
        ([0, 0], True, True, True, True, True),
        (["a", 1], None, True, True, None, None),
        (["a", 9], False, None, True, None, None),
        ([1, True], None, True, True, None, None),
        ([None, 1], None, True, None, None, None),
        ([[1], {}], None, None, True, None, None),
        ("", None, None, None, None, None),
        ({}, None, None, None, None, None),
        (None, None, None, None, None, None),
    ],
)
def test_selectors(items, every, some, count, count_where, total):
    def judged(selector, tests):
        return outcome(f'cg:{selector} "$.args.x[*]" ; {tests}', {"x": items})

    assert judged("every", "cg:atMost 3") is every
    assert judged("some", "cg:atMost 3") is some
    assert judged("count", "cg:oneOf 2") is count
    assert judged("count", "cg:where [ cg:atMost 3 ] ; cg:oneOf 2") is count_where
    assert judged("sum", "cg:atMost 3") is total


def test_no_sum_rounds():
    body = 'cg:sum "$.args.x[*]" ; cg:atMost 0.3'
    assert outcome(body, {"x": [0.1, 0.2]}) is True
    assert outcome(body, {"x": ["0.3", Decimal("1e-60")]}) is False


@pytest.mark.parametrize("given", [True, False])
@pytest.mark.parametrize("selector", ["value", "every", "some", "count", "sum"])
def test_if_absent_covers_absence_only(selector, given):
    path = "$.args.a.b" if selector == "value" else "$.args.a[*].b"
    body = f'cg:{selector} "{path}" ; cg:atMost 1 ; cg:ifAbsent {str(given).lower()}'
    for args in (None, {}, {"a": None}):
        assert outcome(body, args) is given
    for args in ({"a": "text"}, {"a": [{}]}, {"a": [{"b": None}]}):
        assert outcome(body, args) is None


def test_arguments_are_not_facts():
    assert outcome('cg:value "$.facts.x" ; cg:oneOf 1', args={"x": 1}) is None
    assert outcome('cg:value "$.args.x" ; cg:oneOf 1', facts={"x": 1}) is None
    assert outcome('cg:value "$.facts.x" ; cg:oneOf 1', {"x": 2}, {"x": 1}) is True


@pytest.mark.parametrize(
    ("tests", "fact", "expected"),
    [
        ('cg:atMost [ cg:from "$.facts.y" ]', "5", True),
        ('cg:atMost [ cg:from "$.facts.y" ]', 4, False),
        ('cg:atMost [ cg:from "$.facts.y" ]', "many", None),
        ('cg:atLeast [ cg:from "$.facts.y" ]', True, None),
        ('cg:atMost [ cg:from "$.facts.y[*]" ]', [], None),
        ('cg:atMost 9, [ cg:from "$.facts.y" ]', 4, None),
        ('cg:atMost 4 ; cg:atLeast [ cg:from "$.facts.y" ]', None, False),
        ('cg:atMost 5 ; cg:atLeast [ cg:from "$.facts.y" ]', 5, True),
        ('cg:oneOf [ cg:from "$.facts.y[*]" ]', [4, 5], True),
        ('cg:oneOf [ cg:from "$.facts.y[*]" ]', [], False),
        ('cg:noneOf [ cg:from "$.facts.y[*]" ]', [], True),
        ('cg:noneOf [ cg:from "$.facts.y[*]" ]', [4, None], None),
        ('cg:noneOf [ cg:from "$.facts.y[*]" ]', [4, [5]], None),
        ('cg:noneOf [ cg:from "$.facts.y[*]" ]', 5, None),
        ('cg:noneOf [ cg:from "$.facts.y" ]', [5], None),
        ('cg:noneOf [ cg:from "$.facts.y" ]', None, None),
        ('cg:oneOf 5, [ cg:from "$.facts.y" ]', 4, True),
        ('cg:oneOf 5, [ cg:from "$.facts.y" ]', None, None),
    ],
)
def test_operands_from_the_request(tests, fact, expected):
    assert outcome(f'cg:value "$.args.x" ; {tests}', {"x": 5}, {"y": fact}) is expected


@pytest.mark.parametrize(
    ("values", "expected"),
    [(("a", "b"), False), (("b",), True), ((), None), (None, None), ((Decimal("NaN"),), None)],
)
def test_operands_from_the_principal(values, expected):
    own = {} if values is None else {f"{EX}team": values}
    body = 'cg:value "$.args.x" ; cg:noneOf [ cg:own ex:team ]'
    assert outcome(body, {"x": "a"}, own=own) is expected


def test_kleene_logic():
    a, b = (f'[ cg:value "$.args.{name}" ; cg:oneOf true ]' for name in "ab")
    rank = [False, None, True].index
    for one, other in itertools.product([True, False, None], repeat=2):
        args = {"a": one, "b": other}
        assert outcome(f"cg:allOf {a}, {b}", args) is min(one, other, key=rank)
        assert outcome(f"cg:anyOf {a}, {b}", args) is max(one, other, key=rank)
        assert outcome(f"cg:not {a}", args) is (None if one is None else not one)


def test_a_fault_is_unknown(monkeypatch):
    monkeypatch.setattr(FolderSet, "contains", lambda self, path: 1 / 0)
    compiled = condition('cg:not [ cg:some "$.args.x[*]" ; cg:under "/a" ]')
    request = call({"x": ["/b"]})
    assert compiled.test(Context(request, {})) is None
    assert "ZeroDivisionError was raised" in compiled.explain(Context(request, {})).message
