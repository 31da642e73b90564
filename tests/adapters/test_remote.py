"""Every adapter through a real service on loopback."""

import os

import pytest

from capgate_kg import Escalated, Gate
from tests.adapters.hosts import LangChain, OpenAIAgents, PydanticAI
from tests.adapters.test_hook import PLAIN, assert_fails, decision, event, read
from tests.support import DATA, run_cli, write_policy
from tests.support.service import running

SMALL, LARGE = {"order": "A", "amount": 100}, {"order": "A", "amount": 600}


@pytest.fixture
def service(tmp_path):
    with running(DATA / "refunds", tmp_path / "ledger.db") as service:
        yield service


@pytest.fixture
def remote(service):
    with Gate.connect(service.url, service.token(host="desk")) as remote:
        yield remote


@pytest.mark.parametrize("framework", [LangChain, OpenAIAgents, PydanticAI])
def test_a_framework_holds_and_never_prompts(framework, remote, gate, spent):
    assert framework(remote).start(SMALL).ran == [100]
    assert "denied" in framework(remote, facts={"disputed": True}).start(SMALL).told
    run = framework(remote, approver="team-lead").start(LARGE)
    (held,) = gate.requests()
    assert held["id"] in run.told
    gate.approve(held["id"], "team-lead")
    assert (framework(remote).start(LARGE).ran, spent()) == ([600], 700)


def test_guard(remote):
    refund = remote.guard("refund-agent", "refund")(lambda amount: amount)
    assert refund(100) == 100
    with pytest.raises(Escalated, match="team-lead"):
        refund(600)


def test_the_hook(service, gate):
    def hook(amount, token):
        options = ("--server", service.url, "--agent", "refund-agent")
        env = {**os.environ, "CAPGATE_TOKEN": token}
        return run_cli("hook", *options, input=event(amount), env=env)

    token = service.token(host="desk")
    assert [decision(hook(amount, token)) for amount in (100, 600)] == ["silent", "deny"]
    gate.approve(gate.requests()[0]["id"], "team-lead")
    assert decision(hook(600, token)) == "silent"
    assert_fails(hook(100, ""), "CAPGATE_TOKEN")
    assert_fails(hook(100, token + "x"), "token")


@pytest.mark.parametrize("kind", ["host", "agent"])
def test_the_hook_with_a_plain_policy_under_either_token(tmp_path, kind):
    with running(write_policy(tmp_path, PLAIN), tmp_path / "ledger.db") as service:
        token = service.token(host="desk") if kind == "host" else service.token("refund-agent")

        def hook(path, *options):
            options = ("--server", service.url, "--agent", "refund-agent", *options)
            env = {**os.environ, "CAPGATE_TOKEN": token}
            return run_cli("hook", *options, input=read(path), env=env)

        assert [decision(hook(path)) for path in ("/srv/a", "/etc/a")] == ["silent", "deny"]
        if kind == "agent":
            assert_fails(hook("/srv/a", "--facts", '{"a": 1}'), "needs a host's token")


def test_the_coding_agent_needs_a_hosts_token_to_work_alone(tmp_path):
    with running(DATA / "coding-agent", tmp_path / "ledger.db") as service:

        def hook(token):
            env = {**os.environ, "CAPGATE_TOKEN": token, "CLAUDE_PROJECT_DIR": str(tmp_path)}
            options = ("--server", service.url, "--agent", "coding-agent")
            return run_cli("hook", *options, input=read(str(tmp_path / "a.py")), env=env)

        assert decision(hook(service.token(host="desk"))) == "silent"
        assert "held as request" in hook(service.token("coding-agent")).stderr
