"""What a browser, or a careless client, can and cannot do."""

import socket
from contextlib import suppress
from http.client import HTTPConnection

import pytest

from capgate_kg.service.routing import MAX_BODY_BYTES
from tests.service.support import refund, refused
from tests.support.service import running


def test_every_response_has_the_security_headers(service, agent, monkeypatch):
    responses = [agent.get(path) for path in ("/healthz", "/v1/audit", "/v1/none", "/v1/admit")]
    responses += [service.client().get("/v1/me"), agent.get("/", headers={"Host": "a.example"})]
    monkeypatch.setattr(service.live.current, "admit", lambda **_: 1 / 0)
    responses.append(agent.post("/v1/admit", json=refund(1)))
    assert [each.status_code for each in responses] == [200, 403, 404, 405, 401, 421, 500]
    assert "division" not in responses[-1].text
    for response in responses:
        policy = response.headers["Content-Security-Policy"]
        assert "default-src 'none'" in policy and "frame-ancestors 'none'" in policy
        assert "unsafe" not in policy
        assert response.headers["X-Content-Type-Options"] == "nosniff"
        assert response.headers["Cache-Control"] == "no-store"
    assert [agent.get(path).status_code for path in ("/docs", "/redoc")] == [404, 404]


def test_the_host_header_must_be_one_of_ours(policy, tmp_path):
    expected = {
        "localhost:9": 200,
        "[::1]:9": 200,
        "GATE.example.com.:443": 200,
        "rebound.example": 421,
        "localhost.rebound.example": 421,
        "x.gate.example.com": 421,
        "localhost:9@rebound.example": 400,
        "localhost/path": 400,
    }
    with running(policy, tmp_path / "ledger.db", allowed_hosts=["Gate.example.com"]) as service:
        client = service.client()
        seen = {h: client.get("/healthz", headers={"Host": h}).status_code for h in expected}
    assert seen == expected


@pytest.mark.parametrize("address", ["10.1.2.3:8642", "10.1.2.3", "[fd00::1]:8642"])
def test_only_the_probes_answer_to_any_address(agent, address):
    paths = ("/healthz", "/readyz", "/v1/me", "/")
    seen = [agent.get(path, headers={"Host": address}).status_code for path in paths]
    assert seen == [200, 200, 421, 421]


def test_a_foreign_origin_is_refused_even_with_a_token(service, agent, host):
    for origin in ("https://other.example", "null", "http://127.0.0.1:1", service.url + "0"):
        response = agent.post("/v1/admit", json=refund(1), headers={"Origin": origin})
        assert refused(response) == (403, "foreign-origin")
    assert host.get("/v1/audit").json()["entries"] == []
    assert agent.get("/v1/me", headers={"Origin": service.url}).status_code == 200


@pytest.mark.parametrize("declared", [True, False])
def test_a_large_body_is_refused_before_its_end(service, declared):
    connection = HTTPConnection(service.url.removeprefix("http://"), timeout=30)
    connection.putrequest("POST", "/v1/authorize")
    connection.putheader("Authorization", f"Bearer {service.token(host='backend')}")
    size = MAX_BODY_BYTES + 1
    connection.putheader(
        *(("Content-Length", size) if declared else ("Transfer-Encoding", "chunked"))
    )
    connection.endheaders(b"" if declared else b"%x\r\n%b\r\n" % (size, b" " * size))
    assert connection.getresponse().status == 413
    connection.close()


def test_a_plan_has_a_limit(agent):
    assert "1,000" in agent.post("/v1/plan", json={"steps": [refund(1)] * 1001}).json()["error"]


def exchange(service, *pieces):
    with socket.create_connection(("127.0.0.1", int(service.url.rpartition(":")[2]))) as link:
        with suppress(ConnectionError):
            for piece in pieces:
                link.sendall(piece)
        return link.recv(1 << 16)


@pytest.mark.parametrize("start", [b"GET /", b"GET /healthz HTTP/1.1\r\nHost: localhost\r\nX: "])
def test_a_head_that_never_ends_is_refused(service, start):
    assert b"too large" in exchange(service, start + b"a" * 65536)


def test_a_tunnel_is_refused(service):
    assert b"no proxy" in exchange(service, b"CONNECT localhost:1 HTTP/1.1\r\nHost: a\r\n\r\n")


def test_a_body_that_follows_the_offer_of_an_upgrade_is_never_a_request(service):
    hidden = b"GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n"
    head = (
        b"POST /v1/authorize HTTP/1.1\r\nHost: localhost\r\nConnection: Upgrade\r\nUpgrade: h2c\r\n"
        b"Authorization: Bearer %s\r\nContent-Length: %d\r\n\r\n"
    ) % (service.token("refund-agent").encode(), len(hidden))
    assert exchange(service, head, hidden).startswith(b"HTTP/1.1 400")
