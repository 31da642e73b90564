"""Random conditions, and random documents for them to read.

A document holds, for each kind of value, one under the kind's name and a list under `KIND_list`.
It also holds `items`, a list of objects with one value of each kind, and `the box`, one such.
"""

from typing import NamedTuple

from tests.differential.model import Combination, From, InSet, Own, Selection
from tests.differential.pools import NEAR_MISSES, OPERANDS, USUAL, WRONG

TESTS = {
    "number": ["atMost", "atMost", "atLeast", "oneOf", "noneOf"],
    "text": ["oneOf", "noneOf", "like"],
    "flag": ["oneOf", "noneOf"],
    "path": ["under"],
    "url": ["host"],
    "mail": ["mailDomain"],
    "command": ["command"],
    "time": ["maxAge"],
}
KINDS = [*TESTS, "number", "text"]
KEYS = [*USUAL, *(f"{kind}_list" for kind in USUAL), "items", "the box"]
SETS = {"number": "Numbers", "text": "Texts", "flag": "Mixed"}
MESSAGES = [None, None, None, "Ask first.", "Über <b>das</b> Limit"]


def random_path(rng, kind, many):
    if many:
        tails = [f".{kind}_list[*]"] * 4 + [f".items[*].{kind}"] * 4 + [f".items[*].{kind}_list[*]"]
    else:
        tails = [f".{kind}"] * 5 + [f"['the box'].{kind}", f".{kind}_list[0]", f".items[-1].{kind}"]
    return rng.choice(["$.args", "$.args", "$.facts"]) + rng.choice(tails)


def random_condition(rng, helps, depth=2):
    """`helps` says whether being true helps a call through: only there may `cg:command` stand."""
    if depth and rng.random() < 0.3:
        combinator = rng.choice(["allOf", "anyOf", "anyOf", "not"])
        if combinator == "not":
            return Combination("not", [random_condition(rng, not helps, depth - 1)])
        parts = [random_condition(rng, helps, depth - 1) for _ in range(rng.randint(1, 3))]
        return Combination(combinator, parts)
    selector = rng.choice(["value"] * 4 + ["every", "every", "some", "count", "sum"])
    kinds = [kind for kind in KINDS if kind != "command" or (helps and selector != "count")]
    kind = "number" if selector == "sum" else rng.choice(kinds)
    return Selection(
        selector,
        random_path(rng, kind, many=selector != "value"),
        random_tests(rng, "number", mixed=False)
        if selector in ("count", "sum")
        else random_tests(rng, kind),
        where=random_tests(rng, kind) if selector == "count" and rng.random() < 0.5 else None,
        if_absent=rng.choice([None, None, True, False]),
        message=rng.choice(MESSAGES),
    )


def random_tests(rng, kind, mixed=True):
    names = rng.choices(TESTS[kind], k=rng.choice([1, 1, 1, 2]))
    if "atMost" in names and "atLeast" in names:
        return {"atLeast": [rng.choice([0, 1])], "atMost": [rng.choice([1, 5, 500])]}
    return {test: _operands(rng, test, kind, mixed) for test in names}


def _operands(rng, test, kind, mixed):
    if test in ("atMost", "atLeast"):
        return [_operand(rng, kind)]
    if test in ("oneOf", "noneOf"):
        kinds = [kind, kind, rng.choice(list(SETS)) if mixed else kind][: rng.randint(1, 3)]
        return [_operand(rng, each) for each in kinds]
    return rng.sample(OPERANDS[test], 1 if test == "maxAge" else rng.randint(1, 2))


def _operand(rng, kind):
    draw = rng.random()
    if draw < 0.12:
        return InSet(SETS[kind])
    if draw < 0.24:
        return From(random_path(rng, kind, many=rng.random() < 0.4))
    if draw < 0.34:
        return Own(f"own-{kind}")
    return rng.choice(OPERANDS[kind])


class Shape(NamedTuple):
    """Which members a document has. `item` and `box` are shapes too."""

    singles: tuple = tuple(USUAL)
    lists: tuple = tuple(USUAL)
    item: "Shape | None" = None
    box: "Shape | None" = None


FLAT = Shape()
WHOLE = Shape(item=FLAT, box=Shape(lists=()))


def random_document(rng, hostility, shape=WHOLE):
    """`hostility` is the chance that a value is a near miss, of the wrong type or left out."""
    document = _values(rng, hostility, shape.singles)
    if shape.lists and (shape.item or rng.random() < 0.7):
        for kind in shape.lists:
            values = [_value(rng, hostility, kind) for _ in range(rng.choice([0, 1, 1, 2, 3]))]
            document[f"{kind}_list"] = _spoilt(rng, hostility, values)
    if shape.item:
        items = [
            _spoilt(rng, hostility, random_document(rng, hostility, shape.item))
            for _ in range(rng.choice([0, 1, 2]))
        ]
        document["items"] = _spoilt(rng, hostility, items)
    if shape.box:
        document["the box"] = _spoilt(rng, hostility, _values(rng, hostility, shape.box.singles))
    for key in list(document):
        if rng.random() < hostility / 3:
            del document[key]
    return document


def _values(rng, hostility, kinds):
    return {kind: _value(rng, hostility, kind) for kind in kinds} if kinds else {}


def _value(rng, hostility, kind):
    pool = NEAR_MISSES if rng.random() < hostility else USUAL
    return _spoilt(rng, hostility, rng.choice(pool[kind]))


def _spoilt(rng, hostility, value):
    return rng.choice(WRONG) if rng.random() < hostility / 3 else value
