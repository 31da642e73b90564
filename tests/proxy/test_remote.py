"""`--server`: the proxy in front of a real service."""

import os
from contextlib import ExitStack

import pytest

from tests.proxy.support import NO_REFUNDS, POLICY, Wire, eventually, refusal
from tests.support import run_cli, write_policy
from tests.support.service import running

BIG = {"amount": 600}


def test_the_service_decides_holds_and_blocks_when_it_is_gone(tmp_path, policy):
    with ExitStack() as serving:
        service = serving.enter_context(running(policy, tmp_path / "ledger.db"))
        env = {**os.environ, "CAPGATE_TOKEN": service.token("bot")}
        with Wire(tmp_path, "--server", service.url, "--agent", "bot", env=env) as wire:
            wire.initialize(elicitation={})
            tools = wire.ask("tools/list")["result"]["tools"]
            assert [tool["name"] for tool in tools] == ["refund", "echo"]
            assert "denied" in refusal(wire.call("wipe", {}))
            words = refusal(wire.call("refund", BIG))
            (held,) = service.live.current.requests()
            assert f"chief, lead. It is held as request {held['id']}." in words
            assert wire.calls() == []

            service.live.current.approve(held["id"], "lead")
            assert "CAPGATE_TOKEN" not in wire.call("refund", BIG)["result"]["environment"]
            assert len(wire.calls()) == 1

            serving.close()
            assert "(RemoteError)" in refusal(wire.call("echo", {}))
            assert len(wire.ask("tools/list")["result"]["tools"]) == 4
            assert wire.calls() == []


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--agent", "chief"], "needs its own token"),
        (["--agent", "bot", "--acting-for", "lead"], "--acting-for needs a host's token"),
        (["--agent", "bot", "--facts", '{"frozen": true}'], "--facts needs a host's token"),
    ],
)
def test_a_token_that_cannot_make_the_calls_is_told_at_the_start(tmp_path, policy, options, words):
    with running(policy, tmp_path / "ledger.db") as service:
        env = {**os.environ, "CAPGATE_TOKEN": service.token("bot")}
        run = run_cli("proxy", "--server", service.url, *options, "--", "cat", input="", env=env)
    assert run.returncode == 1
    assert words in run.stderr


def test_a_token_made_for_one_user_may_act_for_that_user(tmp_path, policy):
    with running(policy, tmp_path / "ledger.db") as service:
        env = {**os.environ, "CAPGATE_TOKEN": service.token("bot", acting_for="lead")}
        options = ["--server", service.url, "--agent", "bot", "--acting-for", "lead"]
        with Wire(tmp_path, *options, env=env) as wire:
            wire.initialize()
            wire.call("refund", {"amount": 1})
            assert len(wire.calls()) == 1
        assert service.live.current.audit(event="admit")[0]["acting_for"] == "lead"


@pytest.mark.parametrize("user", [["--acting-for", "ada"], []])
def test_the_users_rules_are_checked_for_near_misses(tmp_path, user):
    policy = write_policy(
        tmp_path,
        """ex:bot a cg:Agent ; cg:hasCapability ex:All .
        ex:ada a cg:Human ; cg:hasCapability ex:All .
        ex:All a cg:Capability ; cg:covers "*" ; cg:authorizationLevel cg:Public .
        ex:No a cg:Prohibition ; cg:forbids "refunds" ; cg:appliesTo ex:ada .""",
    )
    with running(policy, tmp_path / "ledger.db") as service:
        env = {**os.environ, "CAPGATE_TOKEN": service.token("bot", acting_for="ada")}
        options = ["--server", service.url, "--agent", "bot", *user]
        with Wire(tmp_path, *options, env=env) as wire:
            wire.initialize()
            assert 'names "refunds"' in refusal(wire.call("refund", {"amount": 1}))
            assert wire.calls() == []


def test_the_client_hears_of_an_edit_to_the_services_policy(tmp_path, policy):
    with running(policy, tmp_path / "ledger.db") as service:
        env = {**os.environ, "CAPGATE_TOKEN": service.token("bot")}
        with Wire(tmp_path, "--server", service.url, "--agent", "bot", env=env) as wire:
            wire.initialize()
            write_policy(tmp_path, POLICY + NO_REFUNDS)
            eventually(lambda: service.live.poll() or service.live.reloads)
            assert wire.receive()["method"] == "notifications/tools/list_changed"


def test_the_services_own_files_are_off_limits(tmp_path, policy):
    with running(policy, tmp_path / "ledger.db") as service:
        env = {**os.environ, "CAPGATE_TOKEN": service.token("bot")}
        with Wire(tmp_path, "--server", service.url, "--agent", "bot", env=env) as wire:
            for path in (policy, tmp_path / "ledger.db"):
                assert "gate's own files" in refusal(wire.call("echo", {"path": str(path)}))
            assert "pids" in wire.call("echo", {"path": str(tmp_path / "notes.txt")})["result"]
