import json
from contextlib import closing
from datetime import UTC, datetime, timedelta
from http.client import HTTPConnection

import pytest
from rdflib import Graph

from capgate_kg.ledger import tokens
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
def test_a_token_is_dead_as_soon_as_it_has_been_ended(service, after):
    token = service.token("refund-agent")
    client = service.client(token=token)
    assert client.post("/v1/authorize", json=refund(1)).status_code == 200
    tokens.end(service.ledger, token, after)
    for path in ("/v1/authorize", "/v1/admit"):
        assert refused(client.post(path, json=refund(1))) == UNKNOWN


@pytest.mark.parametrize("change", ["token", "policy"])
def test_a_body_that_is_held_back_outlives_neither_token_nor_policy(service, policy, change):
    token, body = service.token("refund-agent"), json.dumps(refund(400)).encode()
    with closing(HTTPConnection(service.url.removeprefix("http://"), timeout=60)) as link:
        headers = {"Authorization": f"Bearer {token}", "Content-Length": len(body)}
        link.request("POST", "/v1/admit", None, {**headers, "Expect": "100-continue"})
        assert b"100 Continue" in link.sock.recv(100)  # The token has been accepted.
        if change == "token":
            tokens.end(service.ledger, token)
        else:
            edit(service, policy, "cg:limit 500", "cg:limit 5")
        link.send(body)
        answer = json.load(link.getresponse())
    expected = {"token": "unauthenticated", "policy": "escalate"}[change]
    assert answer.get("decision", answer.get("code")) == expected


def test_a_token_tied_to_a_user_acts_for_that_user_alone(service, agent, host):
    tied = service.client(token=service.token("refund-agent", acting_for="team-lead"))
    voucher = {"capability": "send_voucher", "args": {"customer": "ada"}}
    assert agent.post("/v1/authorize", json=voucher).json()["decision"] == "allow"
    for named in ({}, {"acting_for": None}, {"acting_for": "team-lead"}):
        for path in ("/v1/authorize", "/v1/admit"):
            assert tied.post(path, json=voucher | named).json()["decision"] == "deny"
        assert tied.post("/v1/plan", json={"steps": [voucher | named]}).json()["decision"] == "deny"
    assert tied.post("/v1/always-denied", json={"capability": "send_voucher"}).json()[
        "always_denied"
    ]
    assert refused(tied.post("/v1/admit", json=refund(1, acting_for="finance-lead"))) == FORBIDDEN
    assert tied.get("/v1/me").json()["acting_for"] == "team-lead"

    own, others = hold(tied), [hold(agent), hold(host, acting_for="finance-lead")]
    listed = tied.get("/v1/requests").json()
    assert [(r["id"], r["acting_for"]) for r in listed["requests"]] == [(own, "team-lead")]
    assert [tied.get(f"/v1/requests/{other}").status_code for other in others] == [404, 404]
    assert len(agent.get("/v1/requests").json()["requests"]) == 3


def test_a_pots_key_is_shown_only_to_an_agent_that_wrote_it(service, policy, agent, host):
    def keys(client):
        return [m["key"] for m in client.get("/v1/budgets").json()["budgets"] if m["key"]]

    tied = service.client(token=service.token("refund-agent", acting_for="team-lead"))
    call = {"agent": "refund-agent", "capability": "send_voucher", "args": {"customer": "ada"}}
    edit(service, policy, "cg:shared true ;", "")
    host.post("/v1/admit", json=call)
    assert [keys(each) for each in (agent, tied, host)] == [["ada"], [], ["ada"]]
    edit(service, policy, "$.args.customer", "$.facts.customer")
    host.post("/v1/admit", json={**call, "facts": {"customer": "s3cret"}})
    assert ("s3cret" in keys(agent), "s3cret" in keys(host)) == (False, True)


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
    assert "no token has the id" in token("revoke", "0" * 12).stderr
    mistyped = token("revoke", secret[4:])
    assert (mistyped.returncode, secret[4:12] in mistyped.stderr) == (1, False)


def test_only_an_agents_token_is_tied_and_only_to_a_principal(policy, tmp_path):
    def token(*words):
        return run_cli("token", *words, "-p", policy, "--ledger", tmp_path / "ledger.db")

    assert "acting for intern" in token("create", "chat-agent", "--acting-for", "intern").stderr
    for words in (["chat-agent", "nobody"], ["team-lead", "intern"], ["--host=x", "intern"]):
        assert token("create", words[0], "--acting-for", words[1]).returncode == 1
    (row,) = token("list", "--format", "text").stdout.splitlines()[1:]
    assert "chat-agent for intern" in row


def test_the_audit_log_records_tokens_and_no_secret(service, lead, tmp_path):
    secret, token = tokens.create(service.ledger, "agent", "refund-agent", acting_for="intern")
    for after in (10**12, 10**13, None):
        tokens.end(service.ledger, secret, after)
    entries = lead.get(
        "/v1/audit", params={"event": "token", "id": token.id, "order": "oldest"}
    ).json()["entries"]
    assert [(e["event"], e["capability"], e["token"]["status"]) for e in entries] == [
        ("token", "token create", "active"),
        ("token", "token expire", "active"),
        ("token", "token revoke", "revoked"),
    ]
    gate = service.live.current
    assert gate.audit_verify()["ok"]
    assert len(Graph().parse(data="".join(gate.audit_export("turtle")), format="turtle")) > 3
    assert secret[4:] not in "".join(gate.audit_export())
    listing = run_cli("audit", "--ledger", tmp_path / "ledger.db", "--format", "text").stdout
    assert listing.count("for the agent refund-agent, acting for intern") == 3


def test_a_token_does_not_serve_a_namesake_in_another_policy(service, policy, tmp_path):
    staging = tmp_path / "staging.ttl"
    staging.write_text(policy.read_text().replace("https://example.org/", "https://example.net/"))
    for source, status in ((policy, 200), (staging, 401)):
        made = run_cli(
            "token", "create", "finance-lead", "-p", source, "--ledger", tmp_path / "ledger.db"
        )
        assert service.client(token=made.stdout.strip()).get("/v1/me").status_code == status
