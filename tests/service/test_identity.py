import json
import time
from datetime import UTC, datetime, timedelta

import pytest

from capgate_kg.ledger import tokens
from capgate_kg.service.identity import REMEMBERED_SECONDS
from tests.service.support import edit, hold, refund, refused
from tests.support import run_cli

FORBIDDEN, UNKNOWN = (403, "forbidden"), (401, "unauthenticated")


def test_an_agent_asks_only_as_itself(agent):
    for other in (refund(1, "chat-agent"), refund(1, "nobody"), refund(1, acting_for="team-lead")):
        for path in ("/v1/authorize", "/v1/admit"):
            assert refused(agent.post(path, json=other)) == FORBIDDEN
        assert refused(agent.post("/v1/plan", json={"steps": [refund(1), other]})) == FORBIDDEN
        del other["args"]
        assert refused(agent.post("/v1/always-denied", json=other)) == FORBIDDEN
    for path in ("budgets?", "requests?", "what-can?", "lookup?query=refund&"):
        assert refused(agent.get(f"/v1/{path}agent=chat-agent")) == FORBIDDEN
    unnamed = agent.post("/v1/admit", json={"capability": "refund", "args": {"amount": 1}}).json()
    assert (unnamed["agent"], unnamed["decision"]) == ("refund-agent", "allow")


def test_only_a_host_gives_facts_to_an_admit(agent, lead, host):
    facts = {"disputed": True}
    assert refused(agent.post("/v1/admit", json=refund(1, facts=facts))) == FORBIDDEN
    assert refused(lead.post("/v1/admit", json=refund(1, "finance-lead", facts=facts))) == FORBIDDEN
    assert host.get("/v1/audit").json()["entries"] == []
    assert host.post("/v1/admit", json=refund(1, facts=facts)).json()["decision"] == "deny"
    timed = refund(1, at="2030-01-01T00:00:00Z")
    assert refused(host.post("/v1/admit", json=timed)) == (400, "bad-request")


def test_an_agent_sees_nothing_of_other_agents_or_of_the_hosts_facts(agent, host):
    theirs, own = hold(host, agent="chat-agent"), hold(host, facts={"score": "s3cret"})
    voucher = {"agent": "chat-agent", "capability": "send_voucher", "args": {"customer": "ada"}}
    assert host.post("/v1/admit", json=voucher).json()["decision"] == "allow"
    missing = agent.get("/v1/requests/9-00000000")
    for query in ("", "?wait=30"):
        hidden = agent.get(f"/v1/requests/{theirs}{query}")
        assert (hidden.status_code, hidden.text) == (404, missing.text)
    assert [each["id"] for each in agent.get("/v1/requests").json()["requests"]] == [own]
    paths = ("requests", f"requests/{own}", "budgets", "lookup?query=refund")
    secrets = ("chat-agent", "s3cret", '"ada"')
    for client, shown in ((agent, False), (host, True)):
        text = "".join(client.get(f"/v1/{path}").raise_for_status().text for path in paths)
        assert [secret in text for secret in secrets] == [shown] * 3


def test_a_token_is_bound_to_its_kind(service, policy, agent, host):
    held = hold(host, agent="chat-agent")
    assert agent.post("/v1/authorize", json=refund(1)).status_code == 200
    promoted = "ex:refund-agent a cg:Human ; cg:grantedLevel cg:Admin ; cg:hasCapability"
    edit(service, policy, "ex:refund-agent a cg:Agent ;", f"{promoted} ex:Finance-Refund ;")
    assert refused(agent.post("/v1/authorize", json=refund(1))) == UNKNOWN
    assert refused(agent.post(f"/v1/requests/{held}/approve")) == UNKNOWN
    assert service.client("refund-agent").post(f"/v1/requests/{held}/approve").status_code == 200


def test_a_token_ends_with_its_principal(service, policy, lead):
    intern = service.client("intern")
    edit(service, policy, "ex:intern a cg:Human .", "")
    assert refused(intern.get("/v1/me")) == UNKNOWN
    past = (datetime.now(UTC) - timedelta(seconds=1)).isoformat()
    old = "ex:finance-lead a cg:Human ;"
    assert lead.post("/v1/authorize", json=refund(1)).status_code == 200
    edit(service, policy, old, f'{old} cg:validUntil "{past}"^^xsd:dateTime ;')
    assert refused(lead.post("/v1/authorize", json=refund(1))) == UNKNOWN


@pytest.mark.parametrize("after", [None, 0])
def test_an_ended_token_writes_nothing_and_soon_asks_nothing(service, after):
    token = service.token("refund-agent")
    client = service.client(token=token)
    assert client.post("/v1/authorize", json=refund(1)).status_code == 200
    tokens.end(service.ledger, token, after)
    if after is None:
        assert refused(client.post("/v1/admit", json=refund(1))) == UNKNOWN
    else:
        time.sleep(REMEMBERED_SECONDS)
    assert refused(client.post("/v1/authorize", json=refund(1))) == UNKNOWN


def test_malformed_credentials(service):
    token, client = service.token(host="backend"), service.client()
    for header in (token, f"Basic {token}", "Bearer", f"Bearer {token}x", b"Bearer \xe9"):
        response = client.get("/v1/me", headers={"Authorization": header})
        assert refused(response) == UNKNOWN
        assert response.headers["WWW-Authenticate"] == "Bearer"
    assert client.get("/v1/me", headers={"Authorization": f"bearer  {token}"}).status_code == 200


def test_the_token_commands(service, policy, tmp_path):
    def token(*words):
        return run_cli("token", *words, "-p", policy, "--ledger", tmp_path / "ledger.db")

    secret = token("create", "finance-lead", "--expires", "2h").stdout.strip()
    me = service.client(token=secret).get("/v1/me").json()
    assert (me["kind"], me["name"], me["level"]) == ("human", "finance-lead", "Admin")
    made = json.loads(token("create", "--host", "backend", "--format", "json").stdout)
    later = json.loads(token("expire", secret, "--in", "9d").stdout)
    assert later["expires_at"] == me["expires_at"]
    assert token("revoke", made["id"]).returncode == 0
    assert refused(service.client(token=made["token"]).get("/v1/me")) == UNKNOWN
    listing = token("list").stdout
    assert [each["status"] for each in json.loads(listing)] == ["active", "revoked"]
    service.ledger.close()
    stored = b"".join(path.read_bytes() for path in tmp_path.glob("ledger.db*"))
    assert secret[4:] not in listing
    assert secret[4:].encode() not in stored

    assert "did you mean finance-lead?" in token("create", "finance-led").stderr
    assert token("create").returncode == token("create", "intern", "--expires", "1").returncode == 2
    assert "no token has the id" in token("revoke", "abc").stderr
