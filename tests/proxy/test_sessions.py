"""What proxies record, and which session they share."""

import json
import os
from contextlib import ExitStack
from itertools import count

import pytest

from capgate_kg import Gate
from capgate_kg.adapters.mcp_server import Questions
from capgate_kg.adapters.results import of_mcp
from capgate_kg.syntax.paths import UNKNOWN
from tests.proxy.support import MODERN, Between, Wire, refusal
from tests.support import DATA, run_cli
from tests.support.service import running

SHOP = DATA / "shop"
PAGE, MAIL = {"url": "https://evil.example/"}, {"to": ["lee@example.org"]}
PAID = {"content": [{"type": "text", "text": '{"paid": 40.5}'}]}


@pytest.fixture
def shop(tmp_path):
    with Gate.load(SHOP, ledger=tmp_path / "shop.db") as gate:
        yield gate


@pytest.fixture
def start(tmp_path):
    folders = (tmp_path / str(number) for number in count())
    local = "-p", SHOP, "--ledger", tmp_path / "shop.db"

    def start(*options, gate=local, **env):
        (folder := next(folders)).mkdir()
        return Wire(folder, *gate, "--agent", "clerk", *options, env={**os.environ, **env})

    return start


def sends(wire, **params):
    return "isError" not in wire.call("send_email", MAIL, **params)["result"]


def can_refund(gate):
    args = {"order": "A", "amount": 40.5}
    return bool(gate.authorize("clerk", "refund", args=args, session="s"))


def test_what_two_servers_gave_does_not_leave_by_either(start, shop):
    with start() as web, start() as office:
        web.call("fetch", PAGE)
        assert sends(office)
        office.call("get_customers", {})
        words = refusal(web.call("send_email", MAIL))
        assert "It is held as request" in words and "has ended" not in words
        assert not sends(office, _meta={"session": "clean"})
        assert len(office.calls()) == 2
    with start() as restarted:
        assert not sends(restarted)
    asked = {"capability": "send_email", "args": MAIL}
    assert '"escalate"' in Questions(lambda: shop, "clerk").answer("authorize", asked)


def test_a_restart_does_not_replace_a_session_that_has_ended(start, shop):
    shop.tell(name := shop.shared_session("clerk", None), "Hello")
    shop.end_session(name)
    with start() as restarted:
        assert "This session has ended" in refusal(restarted.call("send_email", MAIL))
    renew = "sessions", "renew", "--agent", "clerk", "--ledger", shop.ledger.location
    assert run_cli(*renew).returncode == 0
    with start() as renewed:
        assert sends(renewed)


def test_the_host_can_name_the_session(start, shop):
    with start("--session", "s") as one, start(CAPGATE_SESSION="s") as other:
        one.call("fetch", PAGE)
        other.call("get_customers", {})
    assert shop.session("s")["calls"] == 2


@pytest.mark.parametrize("kind", ["host", "agent"])
def test_calls_count_through_a_service(start, tmp_path, monkeypatch, kind):
    with ExitStack() as stack:
        service = stack.enter_context(running(SHOP, tmp_path / "shop.db"))
        token = service.token(host="app") if kind == "host" else service.token("clerk")
        monkeypatch.setenv("CAPGATE_TOKEN", token)
        remote = "--server", service.url
        web, office = (stack.enter_context(start(gate=remote)) for _ in range(2))
        web.call("fetch", PAGE)
        assert sends(office)
        office.call("get_customers", {})
        assert not sends(web)
        if kind == "agent":
            ran = run_cli("proxy", *remote, "--agent", "clerk", "--session", "new", "--", "cat")
            assert "need a host's token" in ran.stderr


@pytest.mark.parametrize(
    ("result", "value"),
    [
        ({"structuredContent": {}, **PAID}, {}),
        (PAID, {"paid": 40.5}),
        ({"content": [{"text": '{"a": 1, "a": 2}'}]}, '{"a": 1, "a": 2}'),
        ({"content": [{"text": "1"}, {"resource": {"text": "2"}}]}, "1\n2"),
        ({"content": [{"type": "image", "data": ""}]}, UNKNOWN),
        ({"contents": [{"uri": "docs://a", "text": "[1]"}]}, [1]),
        ({"messages": [{"role": "user", "content": {"type": "text", "text": "Hi"}}]}, "Hi"),
    ],
)
def test_what_a_result_is(result, value):
    assert of_mcp(result) == value


def test_a_result_is_recorded_before_the_client_sees_it(shop):
    between, seen = Between(shop, "clerk", session="s"), []
    between.relay._to_client = lambda line: seen.append(can_refund(shop))
    between.passes(
        id=1, method="tools/call", params={"name": "get_order", "arguments": {"id": "A"}}
    )
    between.relay.from_server(b'{"id": 1, "result": {"structuredContent": {"paid": 40.50}}}')
    assert seen == [True]


@pytest.mark.parametrize(
    ("reply", "status"),
    [
        ({"result": PAID}, "succeeded"),
        ({"result": {**PAID, "isError": True}}, "failed"),
        ({"error": {"code": 1, "message": "no"}}, "failed"),
        ({"error": {"code": -32603, "message": "the server gave no answer"}}, "running"),
        ({"result": {"resultType": "task", "taskId": "t", "status": "working"}}, "running"),
    ],
)
def test_even_a_cancelled_call_ends_as_the_server_says(shop, reply, status):
    between = Between(shop, "clerk", session="s")
    between.passes(id=1, method="tools/call", params={"name": "run_tests"})
    between.passes(method="notifications/cancelled", params={"requestId": 1})
    between.relay.from_server(json.dumps({"id": 1, **reply}).encode())
    assert shop.session("s")["earlier"][0]["status"] == status


@pytest.mark.parametrize(
    ("method", "result"),
    [("tasks/result", PAID), ("tasks/get", {"taskId": "t", "status": "completed", "result": PAID})],
)
def test_a_tasks_result_is_that_of_its_call(shop, method, result):
    between = Between(shop, "clerk", session="s")
    between.ask("tools/call", {"task": {"taskId": "t"}}, name="get_order", arguments={"id": "A"})
    between.ask("tasks/get", {"taskId": "t", "status": "working"}, taskId="t")
    assert not can_refund(shop)
    between.ask(method, result, taskId="t")
    assert can_refund(shop)


def test_a_call_of_several_rounds_ends_with_the_last(shop):
    between = Between(shop, "clerk", session="s")
    call = {"name": "get_order", "arguments": {"id": "A"}, "_meta": MODERN}
    paused = between.ask("tools/call", {"resultType": "input_required"}, **call)["result"]
    between.ask("tools/call", PAID, requestState=paused["requestState"], **call)
    assert can_refund(shop)


def test_a_call_whose_server_ends_may_have_run(shop):
    between = Between(shop, "clerk", session="s")
    between.passes(id=1, method="tools/call", params={"name": "run_tests"})
    between.relay.session.server_ended()
    assert "error" in between.replies[0]
    assert shop.session("s")["earlier"][0]["status"] == "running"
