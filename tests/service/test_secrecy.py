"""An agent's token gets only its own values, its own spending and the policy's bounds."""

import pytest

from tests.service.test_access import TABLE
from tests.support import write_policy
from tests.support.service import running

POLICY = """
ex:bot a cg:Agent ; cg:hasCapability ex:pay, ex:tip, ex:bill, ex:post .
ex:other a cg:Agent ; cg:hasCapability ex:pay ; ex:pin "736251" .
ex:deputy a cg:Agent ; cg:actsFor ex:lead ; cg:hasCapability ex:Any .
ex:lead a cg:Human ; cg:hasCapability ex:Any .
ex:Any a cg:Capability ; cg:covers "*" ; cg:authorizationLevel cg:Public ;
    cg:amountFrom "$.args.n" ; cg:budget ex:Leads .
ex:pay a cg:Capability ; cg:authorizationLevel cg:Public ;
    cg:amountFrom "$.args.n" ; cg:budget ex:Shared ;
    cg:check [ cg:value "$.facts.otp" ; cg:oneOf [ cg:from "$.args.otp" ] ] .
ex:tip a cg:Capability ; cg:authorizationLevel cg:Public ;
    cg:amountFrom "$.args.n" ; cg:budget ex:Own .
ex:bill a cg:Capability ; cg:authorizationLevel cg:Public ;
    cg:amountFrom "$.facts.price" ; cg:limit 5 .
ex:post a cg:Capability ; cg:authorizationLevel cg:Public ; cg:budget ex:Keyed .
ex:Shared a cg:Budget ; cg:limit 900000 ; cg:shared true .
ex:Own a cg:Budget ; cg:limit 50 .
ex:Leads a cg:Budget ; cg:limit 800000 .
ex:Keyed a cg:Budget ; cg:maxCalls 5 ; cg:per "$.facts.user" .
"""
HOSTS_OWN = {"481516", "612345", "287655", "77123.5", "ada-lovelace", "db-primary", "654321.5"}
TOO_MUCH = {"capability": "pay", "args": {"n": 700000, "otp": "1"}}


@pytest.fixture
def service(tmp_path):
    with running(write_policy(tmp_path, POLICY), tmp_path / "ledger.db") as service:
        yield service


def everything(client, ids):
    """The text of each route's reply, with every call that could draw a value out."""
    replies = [client.get(f"/v1/requests/{id}") for id in ids]
    for route in TABLE:
        method, path = route.replace("agent=refund-agent", "agent=bot").split()
        if method == "GET" and path.startswith("/v1/") and "{id}" not in path:
            replies.append(client.get(path.replace("refund", "pay")))
    for call in ({**TOO_MUCH, "agent": name} for name in ("bot", "deputy")):
        replies += [client.post(f"/v1/{path}", json=call) for path in ("authorize", "admit")]
        replies.append(client.post("/v1/plan", json={"steps": [call]}))
    return "".join(reply.text for reply in replies)


def test_no_route_gives_an_agent_what_it_did_not_supply(service, host):
    def admit(agent, capability, args, facts, **more):
        call = {"agent": agent, "capability": capability, "args": args, "facts": facts}
        return host.post("/v1/admit", json=call | more).json()["id"]

    admit("other", "pay", {"n": 612345, "otp": "1"}, {"otp": "1"})
    admit("lead", "pay", {"n": "654321.5"}, {})
    admit("bot", "post", {}, {"user": "ada-lovelace"})
    ids = [
        admit("bot", "pay", TOO_MUCH["args"], {"otp": "481516"}, target="db-primary"),
        admit("bot", "bill", {"n": 1}, {"price": "77123.5"}),
    ]
    told_host = everything(host, ids)
    assert {value for value in HOSTS_OWN if value in told_host} == HOSTS_OWN
    for name in ("bot", "deputy"):
        told = everything(service.client(name), ids)
        assert {value for value in (*HOSTS_OWN, "736251") if value in told} == set()


def test_an_agent_sees_its_own_spending_and_no_shared_pot(service):
    bot = service.client("bot")
    bot.post("/v1/admit", json={"capability": "tip", "args": {"n": 7}})
    meters = {meter["name"]: meter for meter in bot.get("/v1/budgets").json()["budgets"]}
    assert (meters["Own"]["spent"], meters["Own"]["left"]) == ("7", "43")
    assert "Shared" not in meters


def test_an_approval_serves_only_its_target(service, host):
    def call(target):
        return {"agent": "bot", "capability": "tip", "args": {"n": 60}, "target": target}

    held = host.post("/v1/admit", json=call("staging")).json()["id"]
    service.client("lead").post(f"/v1/requests/{held}/approve").raise_for_status()
    for target, verdict in (("prod", "escalate"), ("staging", "allow")):
        assert host.post("/v1/authorize", json=call(target)).json()["decision"] == "escalate"
        assert host.post("/v1/plan", json={"steps": [call(target)]}).json()["decision"] == verdict
        assert host.post("/v1/admit", json=call(target)).json()["decision"] == verdict
