"""No spelling, in a call or in a rule, takes a call past a restriction."""

import pytest

from capgate_kg import Gate
from tests.proxy.support import Between
from tests.support import write_policy

ANYTHING = """
ex:bot a cg:Agent ; cg:hasCapability ex:All .
ex:All a cg:Capability ; cg:authorizationLevel cg:Public ; cg:covers "*" .
"""
FORCE = {"properties": {"force": {}}}
REF = {"$ref": "#/$defs/a~1b"}


def forbidding(tool, path=None, name="No"):
    when = f'; cg:when [ cg:value "{path}" ; cg:oneOf true ; cg:ifAbsent false ]' if path else ""
    return f'ex:{name} a cg:Prohibition ; cg:forbids "{tool}" {when} .'


def taking(*names):
    return {"properties": {name: {} for name in names}}


@pytest.mark.parametrize(
    ("schema", "wrap"),
    [
        (REF, lambda x: x),
        ({"properties": {"a": REF}}, lambda x: {"a": x}),
        ({"properties": {"a": {"$ref": "#anchor"}}}, lambda x: {"a": x}),
        ({"allOf": [{"$ref": "#"}, REF]}, lambda x: x),
        ({"properties": {"a": {"anyOf": [{"type": "null"}, REF]}}}, lambda x: {"a": x}),
        ({"oneOf": [{"properties": {"a": {"items": REF}}}]}, lambda x: {"a": [x]}),
        ({"properties": {"a": {"prefixItems": [{}, FORCE]}}}, lambda x: {"a": [1, x]}),
        ({"additionalProperties": REF}, lambda x: {"any": x}),
        ({"patternProperties": {"^a": FORCE}}, lambda x: {"ab": x}),
        ({"if": {}, "then": FORCE}, lambda x: x),
        ({"properties": {"force": {}, "a": {"$ref": "#"}}}, lambda x: {"a": {"a": x}}),
    ],
)
def test_a_key_is_spelt_as_the_schema_has_it(tmp_path, schema, wrap):
    between = Between(Gate.load(write_policy(tmp_path, ANYTHING)))
    between.lists(push={**schema, "$defs": {"a/b": FORCE}})
    assert 'is spelt "force"' in between.call("push", wrap({"Force": True}))
    assert between.call("push", wrap({"force": True})) is None


def test_with_no_list_a_key_is_spelt_as_the_policy_has_it(gate_of):
    check = 'ex:All cg:check [ cg:value "$.args.wipe" ; cg:oneOf false ; cg:ifAbsent true ] .'
    between = Between(
        gate_of(
            ANYTHING
            + check
            + forbidding("push", "$.args.refs[*].force").replace("cg:value", "cg:some")
        )
    )
    for arguments in (
        {"refs": [{"force": False, "x": 1}, {"Force": True}]},
        {"Refs": []},
        {"WIPE": True},
    ):
        assert "malformed" in between.call("push", arguments)
    assert between.call("push", {"refs": [{"force": False}]}) is None


@pytest.mark.parametrize("listed", [True, False])
@pytest.mark.parametrize(
    "rule",
    [
        forbidding("delete-user"),
        forbidding("deleteUser"),
        forbidding("delete-*"),
        forbidding("delete_user", "$.args.forGood"),
        forbidding("*", "$.args.For_Good"),
        'ex:No a cg:Guardrail ; cg:guards "delete-user" .',
    ],
)
def test_a_rule_that_cannot_fire_stops_the_tool(gate_of, rule, listed):
    between = Between(gate_of(ANYTHING))
    if listed:
        between.lists(delete_user=taking("for_good"), get_user={})
    assert between.call("delete_user", {"for_good": True}) is None
    between.gate = gate_of(ANYTHING + rule)
    assert " No " in between.call("delete_user", {"for_good": True})
    assert " No " in between.log[-1]
    assert between.call("get_user", {}) is None
    assert between.gate.is_local is False or len(between.gate.audit(event="admit")) == 1


def test_a_decoy_key_does_not_hide_the_miss(gate_of):
    between = Between(gate_of(ANYTHING + forbidding("push", "$.args.forGood")))
    assert between.call("push", {"forGood": False, "for_good": True})


def test_the_operator_is_told_as_soon_as_the_list_has_the_tool(gate_of):
    between = Between(gate_of(ANYTHING + forbidding("push", "$.args.forGood")))
    between.lists(push=taking("forGood"))
    assert (between.call("push", {}), between.log) == (None, [])
    between.lists(push=taking("for_good"))
    assert 'reads "forGood", but the tool\'s argument is "for_good"' in between.log[0]
    assert "owner must first correct" in between.call("push", {})


def test_rules_that_can_fire_stop_nothing_else(gate_of):
    rules = [
        forbidding("launch_missiles", name="A"),
        forbidding("get-user", name="B"),
        forbidding("read", name="C"),
        forbidding("push", "$.args.ref", name="D"),
    ]
    between = Between(gate_of(ANYTHING + "".join(rules)))
    between.lists(**{"get-user": {}}, get_user={}, push=taking("ref", "refs"))
    assert between.call("get_user", {}) is None
    assert between.call("push", {"ref": False, "refs": []}) is None
    assert "result" in between.ask("resources/read", uri="docs://a")


def test_a_rule_that_nearly_names_a_method_stops_it(gate_of):
    between = Between(gate_of(ANYTHING + forbidding("resource/read")))
    assert "does not match" in between.ask("resources/read", uri="docs://a")["error"]["message"]


def test_the_users_rules_are_checked_too(tmp_path):
    user = "ex:ann a cg:Human ; cg:hasCapability ex:All . ex:No cg:appliesTo ex:ann ."
    gate = Gate.load(write_policy(tmp_path, ANYTHING + user + forbidding("delete-user")))
    assert Between(gate).call("delete_user", {}) is None
    assert "does not match" in Between(gate, acting_for="ann").call("delete_user", {})
