"""Only what is known to be harmless passes unjudged, and no answer outlives its grant."""

import pytest

from capgate_kg import Gate
from tests.proxy.support import MODERN, NO_REFUNDS, POLICY, Between
from tests.support import write_policy

both = pytest.mark.parametrize("meta", [{}, {"_meta": MODERN}], ids=["old", "new"])


@pytest.fixture
def between(policy):
    return Between(Gate.load(policy))


def granting(folder, name):
    grant = f'ex:More a cg:Capability ; cg:authorizationLevel cg:Public ; cg:covers "{name}" .'
    return Gate.load(write_policy(folder, f"{POLICY} ex:bot cg:hasCapability ex:More . {grant}"))


@both
@pytest.mark.parametrize(
    ("method", "params"),
    [
        ("completion/complete", {"argument": {"name": "a", "value": ""}}),
        ("skills/get", {"uri": "skill://a"}),
        ("skills/list", {}),
        ("tasks/list", {}),
        ("tasks/result", {"taskId": "another's"}),
        ("resources/subscribe", {"uri": "file:///a"}),
        ("subscriptions/listen", {"notifications": {"resourceSubscriptions": ["file:///a"]}}),
        ("subscriptions/listen", {"notifications": {"taskIds": ["another's"]}}),
        ("subscriptions/listen", {"notifications": {}, "more": 1}),
        ("vendor/dump", {}),
        ("notifications/initialized", {}),
    ],
)
def test_a_method_needs_a_grant(between, tmp_path, method, params, meta):
    error = between.ask(method, **params, **meta)["error"]
    assert "denied" in error["message"]
    assert not -32768 <= error["code"] <= -32000
    between.gate = granting(tmp_path, method)
    assert "result" in between.ask(method, **params, **meta)


def test_tools_and_methods_do_not_share_grants(between):
    assert "denied" in between.ask("echo")["error"]["message"]
    assert "error" in between.ask(
        "tools/call", name="resources/read", arguments={"uri": "docs://a"}
    )
    assert between.forwarded == []


def test_only_known_notifications_pass_without_a_grant(between, tmp_path):
    for method in ("resources/read", "vendor/wipe", "notifications/purge", "echo", "tools/list"):
        assert not between.passes(method=method, params={"uri": "docs://a"})
    assert between.replies == []
    assert between.passes(method="notifications/initialized")
    between.gate = granting(tmp_path, "notifications/purge")
    assert between.passes(method="notifications/purge")


@pytest.mark.parametrize("made", [{"task": {"taskId": "t"}}, {"resultType": "task", "taskId": "t"}])
def test_an_admitted_calls_task_is_followed_until_the_call_is_denied(between, tmp_path, made):
    between.ask("tools/call", made, name="refund", arguments={"amount": 5})
    assert "result" in between.ask("tasks/get", taskId="t")
    assert "result" in between.ask("subscriptions/listen", notifications={"taskIds": ["t"]})
    assert "error" in between.ask("tasks/get", taskId="t", TaskId="another's")
    assert int(between.gate.budgets("bot")[0]["spent"]) == 5
    between.gate = Gate.load(write_policy(tmp_path, POLICY + NO_REFUNDS))
    assert "error" in between.ask("tasks/get", taskId="t")
    assert "result" in between.ask("tasks/cancel", taskId="t")


def test_a_call_that_asks_for_a_task_is_refused_with_an_error(between):
    assert "denied" in between.ask("tools/call", name="wipe", task={})["error"]["message"]


@pytest.mark.parametrize("hints", [{}, {"ttlMs": 60_000, "cacheScope": "public"}])
@pytest.mark.parametrize("method", ["resources/read", "tools/list"])
def test_no_client_may_cache_what_depends_on_a_grant(between, method, hints):
    given = {"tools": [], "odd": float("nan"), **hints}
    result = between.ask(method, given, uri="docs://a", _meta=MODERN)["result"]
    assert (result["ttlMs"], result["cacheScope"]) == (0, "private")


def test_the_client_is_told_when_a_grant_runs_out(between, monkeypatch):
    between.ask("initialize", {"capabilities": {"tools": {}}})
    between.lists(echo={})
    between.relay.session.look_for_changes()
    assert between.replies == []
    monkeypatch.setattr(between.gate, "always_denied", lambda *_: True)
    for _ in range(2):
        between.relay.session.look_for_changes()
    assert [each["method"] for each in between.replies] == ["notifications/tools/list_changed"]
