import asyncio
import inspect
import json
import os
import shutil
import socket
import subprocess
import sys
import threading
from contextlib import contextmanager
from decimal import Decimal
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from capgate_kg import Gate, LedgerError, RemoteError, RequestError
from capgate_kg.enforce.checkpoint import Checkpoint
from capgate_kg.enforce.guard import Escalated
from capgate_kg.errors import AlreadyEnded, NotAnApprover, UnknownId
from capgate_kg.gate.remote import RemoteGate
from capgate_kg.gate.remote.facts import FactsService
from tests.support.service import serving

TOKEN = "cgt_0123456789"
ALLOWED = {
    "decision": "allow",
    "agent": "bot",
    "capability": "pay",
    "reasons": [],
    "findings": [],
    "approvers": [],
    "policy": "sha256:0",
    "id": "1-00000000",
    "status": "allowed",
}
BODY = json.dumps(ALLOWED).encode()
CHUNKED = b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n%x\r\n%s\r\n0\r\n\r\n" % (
    len(BODY),
    BODY,
)


@pytest.fixture
def remote(service):
    with RemoteGate(service.url + "/", service.token(host="backend") + "\r\n") as gate:
        yield gate


@contextmanager
def scripted(raw, hang_up=True):
    """A server that gives these bytes to every request. It notes each caller's port."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            server.ports.append(self.client_address[1])
            self.wfile.write(raw)
            self.close_connection = hang_up

    Handler.protocol_version = "HTTP/1.1"
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.ports = []
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        with RemoteGate(f"http://127.0.0.1:{server.server_port}", TOKEN) as gate:
            yield gate, server.ports
        server.shutdown()


def http(body, status=200, header="X: y"):
    text = body if isinstance(body, str) else json.dumps(body)
    return f"HTTP/1.1 {status} X\r\n{header}\r\nContent-Length: {len(text)}\r\n\r\n{text}".encode()


def test_it_answers_as_the_local_gate_does(service, remote):
    local, at = service.live.current, "2030-01-01T00:00:00+01:00"
    for amount in (1, 0.1, Decimal("500.000000000000000000001"), "600", -1):
        for call in ({}, {"facts": {"disputed": True}}, {"acting_for": "team-lead", "at": at}):
            there, here = (
                gate.authorize("chat-agent", "refund", args={"amount": amount}, **call)
                for gate in (remote, local)
            )
            assert (remote.report(there), there.to_dict()) == (local.report(here), here.to_dict())
            assert (bool(there), there.codes, there.findings) == (
                bool(here),
                here.codes,
                here.findings,
            )
    assert remote.admit("refund-agent", "refund", args={"amount": 0.5})
    held = remote.admit("refund-agent", "refund", args={"amount": 600.5})
    for ask in (
        lambda gate: gate.plan([{"agent": "refund-agent", "capability": "refund", "amount": 1}]),
        lambda gate: gate.budgets("refund-agent"),
        lambda gate: gate.audit(limit=1, newest_first=False),
        lambda gate: gate.who_can("refund", 600),
        lambda gate: gate.what_can("chat-agent", at),
        lambda gate: gate.what_can_markdown("chat-agent", at),
        lambda gate: gate.lookup("voucher", "chat-agent"),
        lambda gate: [gate.always_denied("chat-agent", name) for name in ("refund", "drop")],
        lambda gate: [
            each["args"] for each in gate.requests("team-lead") + gate.requests("intern")
        ],
        lambda gate: gate.wait(held.id, 0.01)["status"],
    ):
        assert ask(remote) == ask(local)


def test_a_checkpoint_holds_and_a_human_approves(service):
    with (
        RemoteGate(service.url, service.token("refund-agent")) as gate,
        RemoteGate(service.url, service.token("finance-lead")) as lead,
    ):
        checkpoint = Checkpoint(gate, "refund-agent", approver="finance-lead")
        outcome = checkpoint.admit("refund", {"amount": 600})
        assert (bool(outcome), outcome.status, outcome.may_ask) == (False, "held", False)
        assert outcome.approvers == ("team-lead", "finance-lead")
        lead.approve(outcome.id, reason="fine")
        assert asyncio.run(gate.wait_async(outcome.id, 30))["status"] == "approved"
        allowed = checkpoint.admit("refund", {"amount": 600})
        assert allowed and not checkpoint.release(allowed)
        lead.reject(checkpoint.admit("refund", {"amount": 600}).id, reason="twice")
        assert checkpoint.admit("refund", {"amount": 600}).status == "rejected"


def test_its_methods_take_what_the_local_ones_do():
    only_local = {"books", "progress", "embed", "presumed", "incidentals"}
    only_remote = {"me", "user_names", "is_local"}
    names = {name for name in vars(RemoteGate) if not name.startswith("_")} - only_remote
    for name in names:
        there, here = (
            [(p.name, p.kind) for p in parameters.values() if p.name not in only_local]
            for parameters in (
                inspect.signature(getattr(kind, name)).parameters for kind in (RemoteGate, Gate)
            )
        )
        assert there == here, name


def test_a_guarded_function_runs_once_the_tokens_own_human_approves(service):
    with (
        Gate.connect(service.url, service.token("refund-agent")) as gate,
        Gate.connect(service.url, service.token("finance-lead")) as lead,
    ):

        @gate.guard(agent="refund-agent")
        def refund(amount):
            return amount

        with pytest.raises(Escalated) as held:
            refund(600)
        for answer in (lead.approve, lead.reject):
            with pytest.raises(NotAnApprover, match="answers only as"):
                answer(held.value.id, "team-lead")
        assert lead.approve(held.value.id, "finance-lead", "fine")["reason"] == "fine"
        assert refund(600) == 600


def test_it_raises_what_the_local_gate_does(service, remote):
    def admit(amount):
        return remote.admit("refund-agent", "refund", args={"amount": amount})

    released = remote.release(admit(1).id)["id"]
    with RemoteGate(service.url, service.token("intern")) as intern:
        for kind, act in (
            (RequestError, lambda: remote.authorize("refund-agent", "refund", -1)),
            (RequestError, lambda: remote.audit(limit=-1)),
            (RequestError, lambda: remote.what_can("nobody")),
            (RequestError, lambda: admit([float("nan")])),
            (RequestError, lambda: admit("9" * 5_000_000)),
            (UnknownId, lambda: remote.request("9-00000000")),
            (UnknownId, lambda: remote.request("../audit")),
            (AlreadyEnded, lambda: remote.release(released)),
            (NotAnApprover, lambda: intern.approve(admit(600).id)),
            (RemoteError, lambda: remote.approve(admit(600).id)),
        ):
            with pytest.raises(kind):
                act()
    broken = http({"error": "down", "code": "ledger"}, 503)
    with scripted(broken) as (gate, _), pytest.raises(LedgerError):
        gate.admit("bot", "pay")


def test_connections_are_kept_and_a_closed_one_is_replaced():
    with scripted(http(ALLOWED), hang_up=False) as (gate, ports):
        assert gate.admit("bot", "pay") and gate.admit("bot", "pay")
    assert ports[0] == ports[1]
    with scripted(http(ALLOWED, header="Connection: close")) as (gate, ports):
        assert gate.admit("bot", "pay") and gate.admit("bot", "pay")


@pytest.mark.parametrize(
    "raw",
    [
        CHUNKED,
        b"HTTP/1.0 200 OK\r\n\r\n" + BODY,
        b"HTTP/1.1 103 Early Hints\r\n\r\n" + http(ALLOWED),
        http(json.dumps(ALLOWED) + " " * 200_000),
    ],
    ids=["in chunks", "ended by a hang-up", "after an interim reply", "long"],
)
def test_a_reply_is_read_as_a_relay_may_frame_it(raw):
    with scripted(raw) as (gate, _):
        assert gate.admit("bot", "pay").id == ALLOWED["id"]


@pytest.mark.parametrize("query", ["a b", "a HTTP/1.1\r\nX: y", "\u00e9"])
def test_a_url_that_would_break_the_request_is_never_sent(query):
    with scripted(http({})) as (gate, ports), pytest.raises(RemoteError, match="no space"):
        FactsService(f"{gate.url}/facts?{query}").added_to({"agent": "bot"})
    assert ports == []


def test_a_reply_past_the_limit_is_refused(monkeypatch):
    monkeypatch.setattr("capgate_kg.gate.remote.connection.MAX_REPLY_BYTES", len(BODY))
    with scripted(http(ALLOWED)) as (gate, _), pytest.raises(RemoteError, match="sent more than"):
        gate.admit("bot", "pay")


@pytest.mark.parametrize(
    "raw",
    [
        b"",
        b"nonsense\r\n\r\n",
        http(json.dumps(ALLOWED) + "  ")[:-1],
        http(ALLOWED) + http(ALLOWED),
        http(ALLOWED, header="Content-Length: 1"),
        CHUNKED.removesuffix(b"0\r\n\r\n"),
        b"HTTP/1.1 100 Continue\r\n\r\n",
        b"HTTP/1.1 101 X\r\nConnection: upgrade\r\nUpgrade: x\r\n\r\n" + http(ALLOWED),
        http("<html>Welcome</html>"),
        http([ALLOWED]),
        http({"decision": True}),
        http({**ALLOWED, "decision": "Allow"}),
        http({**ALLOWED, "agent": "other"}),
        http({**ALLOWED, "capability": "other"}),
        http({**ALLOWED, "status": "held"}),
        http({**ALLOWED, "id": None}),
        http({**ALLOWED, "findings": [{"code": "over-limit", "message": ""}]}),
        http('{"decision": "deny", ' + json.dumps(ALLOWED)[1:]),
        http(ALLOWED, 500),
        http(ALLOWED, 307, "Location: /elsewhere"),
        http({"error": f"bad header: Bearer {TOKEN}"}, 401),
    ],
)
def test_anything_but_a_decision_on_this_call_is_an_error_and_is_not_retried(raw):
    with scripted(raw) as (gate, ports), pytest.raises(RemoteError) as raised:
        gate.admit("bot", "pay")
    assert len(ports) == 1
    assert TOKEN not in f"{raised.value!r} {gate!r}"


def test_a_silent_or_absent_service_blocks_the_call():
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        gate = RemoteGate(f"http://127.0.0.1:{silent.getsockname()[1]}", TOKEN, timeout=0.2)
        outcome = Checkpoint(gate, "bot").admit("pay", {})
        assert (bool(outcome), type(outcome.error)) == (False, RemoteError)
        silent.listen()
        with pytest.raises(RemoteError, match=r"no answer in 0\.2 s"):
            gate.admit("bot", "pay")


def test_where_a_token_may_be_sent(monkeypatch):
    """Making a gate opens no connection."""
    for url in ("http://gate.example", "http://127.0.0.1.example", "http://localhost.example"):
        with pytest.raises(RemoteError, match="unencrypted"):
            RemoteGate(url, TOKEN)
        assert RemoteGate(url, TOKEN, allow_http=True).url == url
    for url in (TOKEN, f"https://me:{TOKEN}@gate.example", "ftp://localhost", "http://localhost:x"):
        with pytest.raises(RemoteError, match="looks like") as raised:
            RemoteGate(url, TOKEN)
        assert TOKEN not in str(raised.value)
    for token in (None, "", f"{TOKEN}\r\nX: y"):
        with pytest.raises(RemoteError, match="missing or malformed"):
            RemoteGate("http://[::1]:1", token)
    monkeypatch.setenv("CAPGATE_ALLOW_HTTP", "1")
    monkeypatch.setenv("CAPGATE_TOKEN", TOKEN)
    assert RemoteGate("http://gate.example").url == "http://gate.example"


def test_https_checks_the_certificate(policy, tmp_path, monkeypatch):
    if shutil.which("openssl") is None:
        pytest.skip("openssl is not installed")
    cert, key = tmp_path / "cert.pem", tmp_path / "key.pem"
    words = "req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    subprocess.run(
        ["openssl", *words.split(), "-out", cert, "-keyout", key], check=True, capture_output=True
    )
    with serving(policy, tmp_path / "ledger.db", "--tls-cert", cert, "--tls-key", key) as service:
        with RemoteGate(service.url, service.token("refund-agent")) as gate:
            with pytest.raises(RemoteError, match="CERTIFICATE_VERIFY_FAILED"):
                gate.me()
            monkeypatch.setenv("SSL_CERT_FILE", os.fspath(cert))
            assert [gate.me()["name"] for _ in range(2)] == ["refund-agent"] * 2
        assert service.url.startswith("https://")


def test_importing_it_is_light():
    code = "import sys, capgate_kg.gate.remote; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout
    heavy = {"asyncio", "logging", "httpx", "pydantic", "rdflib", "urllib.request", "http.client"}
    assert "capgate_kg.gate.remote" in loaded
    assert heavy.isdisjoint(loaded.split())
