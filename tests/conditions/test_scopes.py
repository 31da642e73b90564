import random

import pytest
from pyoxigraph import NamedNode

from capgate_kg.conditions import Context
from capgate_kg.graph.conditions import ConditionReader
from capgate_kg.rules.scopes import ScopeIndex
from tests.conditions.support import EX, call, store_of

LITERALS = ['"a"', '"ab"', '"1"', '"01"', "1", "0", "0.1", "true", "false", "ex:Set", "ex:Empty"]
OPERANDS = [*LITERALS, '[ cg:from "$.facts.x" ]', "[ cg:own ex:p ]"]
VALUES = ["a", "ab", "b", "1", "01", "0.10", 1, 1.0, 0, 0.1, True, False, None, ["a"], {}]
SETS = 'ex:Set cg:member "b", 0 . ex:Empty a cg:Set .'


def read_all(bodies, rest=SETS):
    turtle = "".join(f"ex:c{number} {body} ." for number, body in enumerate(bodies))
    reader = ConditionReader(store_of(turtle + rest))
    return [reader.read(NamedNode(f"{EX}c{number}")) for number in range(len(bodies))]


def random_body(rng, depth=2):
    if depth and rng.random() < 0.4:
        kind = rng.choice(["allOf", "anyOf", "not"])
        parts = (f"[ {random_body(rng, depth - 1)} ]" for _ in range(1 if kind == "not" else 2))
        return f"cg:{kind} {', '.join(parts)}"
    selector = rng.choice(
        ['value "$.args.x"', 'value "$.args.y"', 'value "$.facts.x"', 'every "$.args.x[*]"']
    )
    test = rng.choice(["oneOf", "oneOf", "like", "noneOf"])
    operands = ['"a*"', '"*b"', '"*"', '"1"', '"*1*"'] if test == "like" else OPERANDS
    absent = rng.choice(["", "", "; cg:ifAbsent true", "; cg:ifAbsent false"])
    return f"cg:{selector} ; cg:{test} {', '.join(rng.sample(operands, 2))} {absent}"


@pytest.mark.parametrize("seed", range(5))
def test_no_item_in_scope_is_dropped(seed):
    rng = random.Random(seed)
    conditions = read_all([random_body(rng) for _ in range(80)])
    scopes = [rng.sample(conditions, rng.choice([0, 1, 1, 1, 2, 3])) for _ in range(150)]
    index = ScopeIndex(range(len(scopes)), scopes.__getitem__)
    own = {f"{EX}p": ("ab",)}
    for _ in range(200):
        request = call(
            {"x": rng.choice(VALUES), "y": rng.choice(VALUES)}, {"x": rng.choice(VALUES)}
        )
        selected = list(index.select(request))
        assert selected == sorted(set(selected))
        assert len(selected) < len(scopes)
        for number in set(range(len(scopes))).difference(selected):
            assert not all(one.test(Context(request, own)) for one in scopes[number])


@pytest.mark.parametrize(
    "form",
    [
        'cg:value "$.args.resource" ; cg:like "r{}/*"',
        """cg:allOf [ cg:value "$.args.group" ; cg:oneOf "apps" ],
            [ cg:value "$.args.resource" ; cg:oneOf "r{}/x" ]""",
        """cg:anyOf [ cg:value "$.args.other" ; cg:oneOf {0} ],
            [ cg:value "$.args.resource" ; cg:like "*r{0}/x" ]""",
    ],
)
def test_one_of_300_is_selected(form):
    conditions = read_all([form.format(number) for number in range(300)])
    index = ScopeIndex(conditions, lambda one: [one])
    assert list(index.select(call({"group": "apps", "resource": "r42/x"}))) == [conditions[42]]
    assert not index.select(call())


def test_items_that_share_a_large_set_are_kept():
    members = ", ".join(map(str, range(1001)))
    bodies = ['cg:value "$.args.x" ; cg:oneOf ex:Large'] * 5
    conditions = read_all(bodies, f"ex:Large cg:member {members} .")
    assert list(ScopeIndex(conditions, lambda one: [one]).select(call({"x": 7}))) == conditions


@pytest.mark.parametrize(
    "body",
    [
        'cg:value "$.args.x" ; cg:oneOf "A" ; cg:ignoreCase true',
        'cg:value "$.now" ; cg:like "2030*"',
        'cg:about ex:It ; cg:ifAbsent true ; cg:allOf [ cg:value "$.args.x" ; cg:oneOf "b" ]',
    ],
)
def test_a_scope_that_no_key_stands_for_is_always_tried(body):
    entity = 'ex:It a cg:Entity ; cg:from "$.args.it" ; cg:class ex:Thing .'
    others = (f'cg:value "$.args.x" ; cg:oneOf {number}' for number in range(40))
    scopes, request = read_all([body, *others], entity), call({"x": "a"})
    assert scopes[0].test(Context(request, {})) is True
    assert list(ScopeIndex(scopes, lambda one: [one]).select(request)) == scopes[:1]
