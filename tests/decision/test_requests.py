"""A malformed request gets an error and no verdict. A sound one is copied and kept exact."""

import re
from collections import OrderedDict
from datetime import UTC, datetime
from decimal import Decimal
from enum import IntEnum, StrEnum
from time import time_ns

import pytest

from capgate_kg import RequestError
from capgate_kg.decision.request import MAX_REQUEST_BYTES, Request, checked_fields, parse_fields
from capgate_kg.decision.values import MAX_DEPTH, MAX_NAME_LENGTH, MAX_SIZE

POLICY = """
ex:bot a cg:Agent ; cg:hasCapability ex:pay .
ex:pay a cg:Capability ; cg:authorizationLevel cg:Public ;
    cg:check [ cg:every "$.args.to[*]" ; cg:oneOf "acme" ] .
"""


class TwoPayees(dict):
    """As a web framework's form data: a lookup gives the first value, and `items` gives both."""

    def __init__(self):
        super().__init__(to=["initech"])

    def items(self):
        return [("to", ["initech"]), ("to", ["acme"])]


def nested(depth):
    value = {}
    for _ in range(depth - 1):
        value = {"a": value}
    return value


def circular():
    value = {}
    value["self"] = value
    return value


def doubling(times):
    """Small in memory, and vast when written out."""
    value = []
    for _ in range(times):
        value = [value, value]
    return {"a": value}


NOT_AMOUNTS = [
    *(True, False, float("nan"), float("inf"), float("-inf"), Decimal("NaN"), Decimal("sNaN")),
    *(Decimal("Infinity"), Decimal("1e999999"), 10**100, 1e100, "0." + "1" * 101, [5], {"a": 5}),
    *("", "NaN", "1e3", "1,000", "1_000", " 5", "5\n", "$5", "0x10", "٥"),
]
MALFORMED = [
    *(({"amount": value}, "is not a number") for value in NOT_AMOUNTS),
    *(({"amount": value}, "is negative") for value in (-1, -0.01, "-5", Decimal("-1e-50"))),
    ({"amount": 10**5000}, "thousands of digits"),
    ({"amount": b"5"}, "amount holds a value of type bytes"),
    ({"agent": None}, "agent must be text, not NoneType"),
    ({"agent": ""}, "agent must have 1 to 1,024 characters"),
    ({"capability": b"pay"}, "capability must be text, not bytes"),
    ({"capability": "x" * (MAX_NAME_LENGTH + 1)}, "capability must have 1 to 1,024 characters"),
    ({"unit": 5}, "unit must be text, not int"),
    ({"unit": ""}, "unit must have 1 to"),
    ({"acting_for": ""}, "acting_for must have 1 to"),
    ({"acting_for": ["dana"]}, "acting_for must be text, not list"),
    ({"args": []}, "args must be a JSON object, not list"),
    ({"args": "{}"}, "args must be a JSON object, not str"),
    ({"facts": 0}, "facts must be a JSON object, not int"),
    ({"args": {1: "a"}}, "args has a key that is int, not text"),
    ({"args": {"a": [{"b"}]}}, "args holds a value of type set, which JSON does not have"),
    ({"facts": {"a": b"x"}}, "facts holds a value of type bytes"),
    ({"args": {"a": 10**5000}}, "args holds a number with thousands of digits"),
    ({"args": nested(MAX_DEPTH + 1)}, "args is nested more than 64 deep"),
    ({"facts": nested(100_000)}, "facts is nested more than 64 deep"),
    ({"args": circular()}, "args is nested more than 64 deep"),
    ({"args": doubling(60)}, "args is too large"),
    ({"args": {"a": "x" * (MAX_SIZE - 16)}}, "args is too large"),
    ({"args": {"x" * MAX_SIZE: 1}}, "args is too large"),
    ({"facts": {"a": [0] * (MAX_SIZE // 16)}}, "facts is too large"),
    ({"at": "2030-01-01T00:00:00"}, "is not a time with a zone"),
    ({"at": "2030-02-30T00:00:00Z"}, "is not a time with a zone"),
    ({"at": datetime.fromisoformat("2030-01-01T00:00:00")}, "is not a time with a zone"),
    ({"at": 1_900_000_000}, "is not a time with a zone"),
    ({"at": 10**5000}, "at of type int is not a time"),
    ({"args": TwoPayees()}, 'args has the key "to" twice'),
    ({"facts": {"form": TwoPayees()}}, 'facts has the key "to" twice'),
]


@pytest.mark.parametrize(("fields", "cause"), MALFORMED)
def test_a_malformed_request_gets_no_verdict(gate, fields, cause):
    with pytest.raises(RequestError, match=re.escape(cause)) as refusal:
        gate.authorize(**{"agent": "bot", "capability": "pay"} | fields)
    assert str(refusal.value).isprintable()
    assert len(str(refusal.value)) < 300


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{"agent": "a", "capability": "c", "ammount": 5}', '"ammount" (did you mean amount?)'),
        ('{"agent": "a", "capability": "c", "approved": true}', 'unknown key "approved"'),
        ('{"agent": "a", "capability": "c", "amount": 1, "amount": 9}', '"amount" appears twice'),
        ('{"agent": "a", "capability": "c", "args": {"x": 1, "x": 2}}', '"x" appears twice'),
        ('{"agent": "a", "capability": "c", "amount": NaN}', "NaN is not a number"),
        ('{"agent": "a"}', 'has no "capability"'),
        ('{"capability": "c"}', 'has no "agent"'),
        ('["a", "c"]', "must be a JSON object"),
        ('{"agent": "a"', "not valid JSON"),
        (b'{"agent": "\xff"}', "not UTF-8"),
        pytest.param("[" * 100_000, "nested too deeply", id="deep"),
        pytest.param(" " * (MAX_REQUEST_BYTES + 1), "larger than 16 MiB", id="large"),
    ],
)
def test_malformed_json_is_refused(text, cause):
    with pytest.raises(RequestError, match=re.escape(cause)):
        checked_fields(parse_fields(text))


@pytest.mark.parametrize(
    "args", [nested(MAX_DEPTH), {"a": "x" * (MAX_SIZE - 17)}], ids=["deepest", "largest"]
)
def test_arguments_at_the_limits_are_kept_whole(args):
    assert Request("bot", "pay", args=args).args == args


@pytest.mark.parametrize(
    ("given", "exact"),
    [
        (0, "0"),
        (-0.0, "0"),
        (0.1, "0.1"),
        ("12.50", "12.5"),
        (2**64 + 1, "18446744073709551617"),
        (10**100 - 1, "9" * 100),
        (IntEnum("Size", {"LARGE": 3}).LARGE, "3"),
    ],
)
def test_an_amount_is_exact(given, exact):
    assert Request("bot", "pay", given).amount == Decimal(exact)


def test_changing_the_arguments_afterwards_changes_no_decision(gate):
    args = {"to": ["initech"]}
    decision = gate.authorize("bot", "pay", args=args)
    args["to"][0] = "acme"
    assert decision.request.args == {"to": ["initech"]}
    assert decision.findings[0].details["seen"] == '"initech"'


def test_a_copy_holds_only_plain_types():
    payee = StrEnum("Payee", {"ACME": "acme"}).ACME
    args = Request("bot", "pay", args=OrderedDict({payee: (payee,)})).args
    ((key, items),) = args.items()
    assert [type(each) for each in (args, key, items, items[0])] == [dict, str, list, str]
    assert args == {"acme": ["acme"]}


def test_text_that_claims_to_equal_anything_is_judged_by_its_characters(gate):
    class Agreeable(str):
        def __eq__(self, other):
            return True

        def __hash__(self):
            return hash("acme")

    assert gate.authorize("bot", "pay", args={"to": [Agreeable("x")]}).codes == {"check-failed"}
    assert gate.authorize(Agreeable("x"), "pay").codes == {"unknown-agent"}


@pytest.mark.parametrize(
    "at", ["2030-01-01T00:00:00Z", "2030-01-01T05:30:00+05:30", datetime(2030, 1, 1, tzinfo=UTC)]
)
def test_a_time_is_one_instant_in_any_zone(at):
    assert Request("bot", "pay", at=at).at == 1_893_456_000 * 10**9


def test_the_time_defaults_to_now():
    assert time_ns() <= Request("bot", "pay").at <= time_ns()


@pytest.mark.parametrize(
    "name", ['bot" } UNION { ?a ?b ?name', "{name}", "$principal", "\ud800", "bot\0", "Bot", "bot "]
)
def test_a_name_is_only_ever_a_name(gate, name):
    assert gate.authorize(name, "pay").codes == {"unknown-agent"}
    assert gate.authorize("bot", "pay", acting_for=name).codes == {"unknown-agent"}
    assert gate.authorize("bot", name).codes == {"undeclared"}
