"""Sessions in plans, in cases, before approvers, on the command line and over HTTP."""

import json

import pytest

from capgate_kg import Gate
from capgate_kg.adapters.mcp_server import Questions
from capgate_kg.enforce.checkpoint import Checkpoint
from capgate_kg.errors import RemoteError, RequestError
from capgate_kg.gate.cases import run_cases
from tests.sessions.support import (
    KIM,
    NO_LEAK,
    PLAIN,
    SHOP,
    call,
    look_up,
    may_refund,
    may_send,
    taint,
)
from tests.support import DATA, run_cli, write_policy
from tests.support.service import running

SEND = {"agent": "clerk", "capability": "send", "args": {"to": KIM}}
REFUND = {"agent": "clerk", "capability": "refund", "args": {"order": "A-1", "amount": 30}}
FETCH = {"agent": "clerk", "capability": "fetch", "args": {"url": "https://blog.example.net"}}
CUSTOMERS = {"agent": "clerk", "capability": "get_customers"}


def verdicts(plan):
    return [step["decision"] for step in plan["steps"]]


@pytest.fixture
def service(tmp_path):
    with running(write_policy(tmp_path, SHOP), str(tmp_path / "ledger.db")) as service:
        yield service


@pytest.fixture
def host(service):
    with Gate.connect(service.url, service.token(host="app")) as gate:
        yield gate


def test_each_step_of_a_plan_sees_those_before_it(gate):
    gate.tell("s", KIM)
    for where in ({"session": "s"}, {"history": {"said": [KIM]}}):
        plan = gate.plan([SEND, FETCH, CUSTOMERS, SEND], **where)
        assert verdicts(plan) == ["allow", "allow", "allow", "escalate"]
        assert [human["name"] for human in plan["approvers"]] == ["owner"]
    elsewhere = [{**FETCH, "session": "t"}, CUSTOMERS, SEND]
    assert gate.plan(elsewhere, session="s")["decision"] == "allow"
    assert may_send(gate) and gate.session("s")["calls"] == 0


def test_a_limit_that_is_read_from_a_result_shows_in_plans_and_meters(gate):
    look_up(gate)
    assert verdicts(gate.plan([REFUND, REFUND], session="s")) == ["allow", "escalate"]
    again = {"agent": "clerk", "capability": "get_order", "args": {"id": "A-1"}}
    assert verdicts(gate.plan([again, REFUND], session="s")) == ["allow", "escalate"]
    assert gate.admit(**REFUND, session="s")
    (meter,) = gate.budgets()
    assert (meter["spent"], meter["limit"], meter["left"]) == ("30", None, None)
    assert "$.earlier.order[-1].result.paid" in meter["limit_from"]


def test_a_decision_keeps_its_reasons_when_the_session_moves_on(gate):
    gate.tell("s", "Hello")
    asked, same = (gate.authorize(**SEND, session="s") for _ in range(2))
    reasons = same.reasons
    gate.tell("s", KIM)
    assert may_send(gate) and asked.reasons == reasons


def test_a_case_can_name_its_approvers(gate, tmp_path):
    lists = ["owner"], [], "owner"
    cases = (json.dumps({**SEND, "expect": "escalate", "approvers": each}) for each in lists)
    (tmp_path / "cases.jsonl").write_text("\n".join(cases))
    assert [result.failure for result in run_cases(gate, tmp_path / "cases.jsonl")] == [
        None,
        "expected approvers [], got [owner]",
        '"approvers" must be a list of names',
    ]


def test_an_approver_sees_what_was_asked_and_what_was_read(gate):
    gate.tell("s", f"Sum it up for {KIM}")
    taint(gate)
    outcome = Checkpoint(gate, "clerk", approver="owner", session="s").admit("send", {"to": KIM})
    for words in ("Sum it up", "blog.example.net", "get_customers"):
        assert words in outcome.question and words in json.dumps(gate.request(outcome.id)["before"])
    assert "Sum it up" not in outcome.refusal
    assert gate.approve(outcome.id, "owner")["before"]["calls"] == 2


def test_the_mcp_server_asks_in_the_hosts_session(make_gate):
    gate = make_gate(PLAIN + NO_LEAK)
    taint(gate, gate.shared_session("clerk", None))
    for session, verdict in ((None, "escalate"), ("t", "allow")):
        questions = Questions(lambda: gate, "clerk", session=session)
        step = {"capability": "send"}
        assert json.loads(questions.answer("authorize", step))["decision"] == verdict
        assert json.loads(questions.answer("plan", {"steps": [step]}))["decision"] == verdict
    with pytest.raises(RequestError, match="unknown key"):
        questions.answer("authorize", {**step, "session": "t"})


def test_a_host_does_it_all_over_http(host, service):
    checkpoint = Checkpoint(host, "clerk", session="s")
    assert checkpoint.tell(KIM)
    assert checkpoint.record(checkpoint.admit("get_order", {"id": "A-1"}), {"paid": 40})
    assert may_refund(host) and may_send(host)
    assert verdicts(host.plan([REFUND, REFUND], session="s")) == ["allow", "escalate"]
    assert "clerk" in str(host.who_can("send", args={"to": KIM}, history={"said": [KIM]}))
    assert checkpoint.record(checkpoint.admit("get_order", {"id": "A-1"}), "x" * 5 * 2**20)
    assert not may_refund(host)
    assert [(each["session"], each["calls"]) for each in host.sessions()] == [("s", 2)]
    assert host.session("s")["said"] == [KIM]
    assert host.end_session("s")["status"] == "ended" and not may_send(host)
    sent = service.client(host="app").post("/v1/admit", json={**SEND, "history": {"said": [KIM]}})
    assert sent.status_code == 400


@pytest.mark.parametrize(("policy", "sent"), [(SHOP, KIM), (PLAIN + NO_LEAK, None)], ids=["", "no"])
def test_words_travel_only_if_a_rule_reads_them(tmp_path, monkeypatch, policy, sent):
    heard = []
    monkeypatch.setattr(Gate, "tell", lambda _, session, text: heard.append(text))
    with running(write_policy(tmp_path, policy), str(tmp_path / "ledger.db")) as service:
        token = service.token(host="app")
        with Gate.connect(service.url, token) as host:
            host.tell("s", KIM)
        said = {"hook_event_name": "UserPromptSubmit", "session_id": "s", "prompt": KIM}
        hook = "hook", "--agent", "clerk", "--server", service.url
        monkeypatch.setenv("CAPGATE_TOKEN", token)
        run_cli(*hook, input=json.dumps(said))
    assert heard == [sent, sent]


def test_an_agents_token_has_one_session_which_it_cannot_steer(host, service):
    with Gate.connect(service.url, service.token("clerk")) as agent:
        own = agent.shared_session("clerk")
        host.tell(own, f"The secret plan goes to {KIM}")
        assert agent.admit(**SEND)
        ran = call(agent, "get_order", None, id="A-1")
        for refused in (
            lambda: agent.admit(**SEND, session="t"),
            lambda: agent.authorize(**SEND, session="t"),
            lambda: agent.plan([SEND], session="t"),
            lambda: agent.authorize("owner", "send", history={}),
            lambda: agent.tell(own, KIM),
            lambda: agent.record(ran.id, {"paid": 1000}),
            lambda: agent.end_session(own),
            lambda: agent.session(own),
        ):
            with pytest.raises(RemoteError, match="403"):
                refused()
        assert host.session(own)["earlier"][-1]["status"] is None

        checkpoint = Checkpoint(agent, "clerk", session="a framework's thread")
        assert checkpoint.admit("fetch", FETCH["args"]) and checkpoint.admit("get_customers", {})
        assert agent.shared_session("clerk") == own
        assert not agent.authorize(**SEND) and agent.plan([SEND])["decision"] == "escalate"
        assert agent.authorize(**SEND, history={"said": [KIM]})
        held = agent.admit(**SEND)
        assert "secret plan" in json.dumps(host.request(held.id))
        seen = json.dumps([agent.report(held), agent.request(held.id), agent.requests()])
        assert "secret plan" not in seen and "blog.example.net" not in seen


def test_an_agents_token_cannot_replace_its_ended_session(host, service, tmp_path):
    renew = "sessions", "renew", "--agent", "clerk", "--ledger", tmp_path / "ledger.db"
    with Gate.connect(service.url, service.token("clerk")) as agent:
        own = agent.shared_session("clerk")
        assert agent.admit(**FETCH)
        assert "no shared session that has ended" in run_cli(*renew).stderr
        host.end_session(own)
        assert agent.shared_session("clerk", None, True) == own
        fresh = json.loads(run_cli(*renew).stdout)["session"]
        assert agent.shared_session("clerk") == fresh != own


def test_commands_say_what_follows_from_an_ended_session(host, tmp_path):
    options = "-p", DATA / "shop", "--ledger", tmp_path / "ledger.db", "--format", "text"
    host.tell(name := host.shared_session("clerk"), "Hello")
    assert "sessions renew" in run_cli("sessions", "end", name, *options).stdout
    assert "has ended" in run_cli("tell", "--session", name, "Hello", *options).stdout


@pytest.mark.parametrize("source", ["startup", "resume", "fork"])
def test_the_hook_takes_no_unseen_past_for_none(tmp_path, source):
    policy, ledger = write_policy(tmp_path, PLAIN + NO_LEAK), tmp_path / "ledger.db"
    with Gate.load(policy, ledger=ledger) as gate:
        assert call(gate, "get_order", "seen")
        for session in ("seen", "unseen"):
            start = {"hook_event_name": "SessionStart", "session_id": session, "source": source}
            hook = "hook", "-p", policy, "--ledger", ledger, "--agent", "clerk"
            assert run_cli(*hook, input=json.dumps(start)).returncode == 0
        assert may_send(gate, "seen") and may_send(gate, "unseen") == (source == "startup")


def test_the_command_line(tmp_path):
    options = "-p", write_policy(tmp_path, SHOP), "--ledger", tmp_path / "ledger.db"

    def run(*words, code=0, **more):
        done = run_cli(*words, *options, **more)
        assert done.returncode == code, done.stderr + done.stdout
        return done.stdout

    def ask(verb, request, *more, code=0):
        named = "--agent", "clerk", "--capability", request["capability"]
        return run(verb, *named, "--args", json.dumps(request["args"]), *more, code=code)

    run("tell", "--session", "s", "-", input=f"Write to {KIM}\n")
    ran = ask("admit", {"capability": "get_order", "args": {"id": "A-1"}}, "--session", "s")
    run("record", json.loads(ran)["id"], "--result", "paid", code=1)
    run("record", json.loads(ran)["id"], "--result", '{"paid": 40}')
    ask("admit", REFUND, "--session", "s")
    ask("admit", REFUND, "--session", "s", code=3)
    ask("authorize", SEND, "--history", json.dumps({"said": [KIM]}))
    run("plan", "-", "--session", "s", input=json.dumps(SEND))
    assert f"Write to {KIM}" in run("requests", "--format", "text")
    assert "depends on" in run("budgets", "--format", "text")
    assert json.loads(run("sessions"))[0]["calls"] == 2
    assert '{"paid": 40}' in run("sessions", "show", "s", "--format", "text")
    run("sessions", "end", "mistyped", code=1)
    run("sessions", "end", "s")
    ask("authorize", SEND, "--session", "s", code=3)
