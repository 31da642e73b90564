"""The JSON spec's three functions."""

import pytest

from capgate_kg import Gate, PolicyError, RequestError, agent_from_spec, authorize, can_do

SPEC = {
    "id": "support bot/ü",
    "_note": "a comment",
    "Granted-Level": "user",
    "granted_resources": ["crm:read", "bank"],
    "capabilities": [
        {"type": "answer"},
        {"type": "refund", "requires": "bank", "limit": "500", "limit_unit": "USD"},
        {"type": "restart", "authorizationLevel": "Supervisor", "requires": ["ec2:write"]},
        {"type": "scale", "limit": 0},
    ],
}


@pytest.fixture(scope="module")
def agent():
    return agent_from_spec(SPEC)


@pytest.mark.parametrize(
    ("name", "amount", "unit", "expected"),
    [
        ("answer", None, None, "allow"),
        ("Answer", None, None, "deny undeclared"),
        ("refund", 500, "usd", "allow"),
        ("refund", 500.01, None, "escalate over-limit"),
        ("refund", None, None, "escalate amount-missing"),
        ("refund", 5, "EUR", "escalate unit-mismatch"),
        ("restart", None, None, "escalate level-too-low resource-missing"),
        ("scale", 1, None, "escalate over-limit"),
    ],
)
def test_authorize_and_can_do_agree(agent, name, amount, unit, expected):
    report = authorize(agent, name, amount, unit=unit)
    assert [report["decision"], *(each["code"] for each in report["findings"])] == expected.split()
    assert (report["agent"], report["granted_level"]) == ("support bot/ü", "User")
    assert can_do(agent, name, amount, unit=unit) is (expected == "allow")


@pytest.mark.parametrize("ask", [authorize, can_do])
@pytest.mark.parametrize("amount", [-1, float("nan"), float("inf"), True])
def test_a_malformed_amount_is_an_error(agent, ask, amount):
    with pytest.raises(RequestError):
        ask(agent, "refund", amount)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"granted_level": "Wizard"}, 'unknown level "Wizard"'),
        ({"capabilities": [{"type": "a", "limt": 5}]}, "did you mean limit"),
        ({"capabilities": [{"type": "a", "limit": 5}, {"type": "a"}]}, "listed twice"),
        ({"capabilities": [{"type": "*"}]}, "literal name"),
    ],
)
def test_a_bad_spec_raises_a_value_error_at_once(change, cause):
    with pytest.raises(ValueError, match=cause) as refusal:
        agent_from_spec({"id": "bot"} | change)
    assert isinstance(refusal.value, PolicyError)


def test_changing_the_spec_afterwards_grants_nothing():
    spec = {"id": "bot", "capabilities": []}
    agent = agent_from_spec(spec)
    spec["capabilities"].append({"type": "answer"})
    assert can_do(agent, "answer") is False


@pytest.mark.parametrize("ask", [authorize, can_do])
@pytest.mark.parametrize("agent", [SPEC, "support bot"])
def test_a_spec_or_a_name_is_no_agent(ask, agent):
    with pytest.raises(RequestError, match="must come from agent_from_spec"):
        ask(agent, "answer")


def test_calling_the_class_with_a_path_points_to_load():
    with pytest.raises(TypeError, match=r"call Gate\.load"):
        Gate("policy.ttl")
