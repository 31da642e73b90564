"""Every adapter through a real service on loopback."""

import os

import pytest

from capgate_kg import Escalated, Gate
from capgate_kg.gate.guarding import Guarding
from tests.adapters.hosts import LangChain, OpenAIAgents, PydanticAI
from tests.adapters.test_hook import assert_fails, decision, event
from tests.support import DATA, run_cli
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
    refund = Guarding.guard(remote, "refund-agent", "refund")(lambda amount: amount)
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
