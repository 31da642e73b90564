"""The command line, the service and the remote gate."""

import json
from contextlib import ExitStack
from datetime import datetime, timedelta

import pytest

from capgate_kg import Gate
from capgate_kg.errors import AlreadyEnded, NotAnApprover, RequestError
from tests.cli.conftest import cli  # noqa: F401
from tests.people.support import TEAM, lend, names, refund
from tests.support import write_policy
from tests.support.service import running


@pytest.fixture
def service(tmp_path):
    with running(write_policy(tmp_path, TEAM), tmp_path / "ledger.db") as service:
        yield service


@pytest.fixture
def remote(service):
    with ExitStack() as stack:
        yield lambda name: stack.enter_context(Gate.connect(service.url, service.token(name)))


@pytest.fixture
def run(cli, tmp_path, monkeypatch):  # noqa: F811
    monkeypatch.setenv("CAPGATE_POLICY", str(write_policy(tmp_path, TEAM)))
    monkeypatch.setenv("CAPGATE_LEDGER", str(tmp_path / "ledger.db"))
    return lambda line: cli(*line.split())


def test_two_people_approve_through_the_service(service, remote):
    bot, ann, bob = map(remote, ("bot", "ann", "bob"))
    held, host = refund(bot), service.client(host="backend")
    version = host.get("/v1/requests").json()["version"]
    assert [each["own"] for each in ann.request(held.id)["costs"]] == [False, True]
    assert ann.approve(held.id)["can_approve"] is False
    assert host.get("/v1/requests").json()["version"] != version
    assert bot.request(held.id)["costs"] == []
    with pytest.raises(AlreadyEnded):
        ann.approve(held.id)
    bob.approve(held.id)
    assert [each["id"] for each in bob.requests(status="approved")] == [held.id]
    assert bob.withdraw(held.id)["status"] == "held"
    bob.approve(held.id)
    assert refund(bot).approved_by == ("ann", "bob")


@pytest.mark.parametrize(
    ("human", "name", "suspends", "resumes"),
    [
        ("boss", "bot", 200, 200),
        ("boss", "ann", 403, 403),
        ("ann", "sub", 200, 403),
        ("ann", "bot", 403, 403),
        ("bob", "coder", 403, 403),
    ],
)
def test_the_policy_says_who_may_suspend_whom(service, human, name, suspends, resumes):
    client = service.client(human)
    assert client.post("/v1/suspend", json={"name": name}).status_code == suspends
    service.ledger.suspend(name)
    (listed,) = client.get("/v1/suspensions").json()["suspensions"]
    assert listed["can_resume"] is (resumes == 200)
    assert client.post("/v1/resume", json={"name": name}).status_code == resumes


def test_authzen_sees_a_suspension(service):
    host, action = service.client(host="app"), {"name": "refund", "properties": {"amount": 5}}
    asked = {"subject": {"type": "agent", "id": "bot"}, "action": action}
    asked["resource"] = {"type": "order", "id": "1"}
    assert host.post("/access/v1/evaluation", json=asked).json()["decision"] is True
    service.ledger.suspend("bot")
    assert host.post("/access/v1/evaluation", json=asked).json()["decision"] is False


def test_a_suspended_human_changes_nothing(service, remote):
    boss = remote("boss")
    service.ledger.suspend("boss")
    for act in (lambda: boss.suspend("aide"), lambda: boss.resume("boss"), lambda: lend(boss)):
        with pytest.raises(NotAnApprover, match="boss is suspended"):
            act()
    assert names(boss.suspensions()) == ["boss"]


def test_lending_through_the_service(service, remote):
    boss, bot = remote("boss"), remote("bot")
    assert names(service.client("boss").get("/v1/grants").json()["lendable"]) == ["OnCall"]
    with pytest.raises(NotAnApprover):
        lend(remote("ann"), by=None)
    with pytest.raises(RequestError, match="needs a reason"):
        boss.grant("OnCall", "bot", 60)
    assert not bot.authorize("bot", "restart")
    loan = lend(boss)
    assert bot.authorize("bot", "restart")
    assert boss.grants() == [loan]
    boss.revoke_grant(loan["id"])
    assert not bot.authorize("bot", "restart")


@pytest.mark.parametrize("key", ["role", "to", "seconds", "reason"])
@pytest.mark.parametrize("value", [None, [], True, "", -1])
def test_a_malformed_loan_is_a_bad_request(service, key, value):
    loan = {"role": "OnCall", "to": "bot", "seconds": 60, "reason": "why", key: value}
    assert service.client("boss").post("/v1/grants", json=loan).status_code == 400


def test_votes_on_the_command_line(run):
    admit = 'admit --agent bot --capability refund --args {"amount":5000}'
    id = json.loads(run(admit).out)["id"]
    assert "1 of the 2 yeses" in run(f"approve {id} --as ann --format text").out
    assert "5000 from Pot (bob), leaving 7000" in run("requests --for bob --format text").out
    assert [run(f"approve {id} --as {name}").code for name in ("ann", "bob")] == [1, 0]
    assert [each["id"] for each in json.loads(run("requests --approved").out)] == [id]
    assert (run(f"withdraw {id} --as ann").code, run(admit).code) == (0, 3)
    assert (run(f"approve {id} --as cy --valid-for 10m").code, run(admit).code) == (0, 0)


def test_loans_and_suspensions_on_the_command_line(run):
    ask, loan = "authorize --agent bot --capability restart", "grant OnCall --to bot --as boss"
    assert [run(f"{loan} --reason x --for {it}").code for it in ("4", "soon", "9h")] == [2, 2, 1]
    assert run(f"{loan} --for 4h").code == 2
    id = json.loads(run(f"{loan} --reason x --for 1h30m").out)["id"]
    assert (run(ask).code, id in run("grants --format text").out) == (0, True)
    assert (run("suspend bott").code, run("suspend bot").code, run(ask).code) == (1, 0, 4)
    assert (run("resume bot").code, run(ask).code) == (0, 0)
    assert (run(f"grant --revoke {id}").code, run(ask).code) == (0, 4)


def test_tokens_are_revoked_by_name_and_a_humans_expire(run):
    for made in ("ann", "ann --expires never", "bot", "--host backend"):
        assert run(f"token create {made}").code == 0
    first, *others = json.loads(run("token list").out)
    start, end = (datetime.fromisoformat(first[key]) for key in ("created_at", "expires_at"))
    assert (end - start, {each["expires_at"] for each in others}) == (timedelta(days=30), {None})
    slip = run("token revoke anne")
    assert (slip.code, "did you mean ann" in slip.err) == (1, True)
    assert names(json.loads(run("token revoke ann").out)) == ["ann", "ann"]
    statuses = [each["status"] for each in json.loads(run("token list").out)]
    assert statuses == ["revoked", "revoked", "active", "active"]


def test_the_operator_is_told_when_somebody_may_not_be_stopped(run, monkeypatch):
    run("admit --agent bot --capability refund")
    monkeypatch.delenv("CAPGATE_POLICY")
    assert "misspelt" in run("suspend Bot").err
    assert run("suspend bot").err == ""
    assert "later suspensions" in run("restore --accept").err
