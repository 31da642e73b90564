"""MCP's own suite, against one server: directly, and then through the gateway."""

import json
import os
import re
import subprocess
from contextlib import contextmanager
from threading import Event, Thread

import pytest

from capgate_kg.adapters.proxy.pins import Pins
from capgate_kg.gate.live import LiveGate
from capgate_kg.gateway.endpoint import McpEndpoint
from capgate_kg.gateway.gateway import Gateway
from capgate_kg.gateway.servers_file import read_servers
from capgate_kg.ledger import Ledger, tokens
from capgate_kg.service.app import create_app
from capgate_kg.service.server import Server
from capgate_kg.service.workers import spread
from tests.gateway.support import HERE, OPEN
from tests.support import ROOT

SUITE = ROOT / ".tools/mcp-conformance"
EXCEPTIONS = {
    "input-required-result-tampered-state: sep-2322-reject-tampered-state": (
        "a state that the gateway did not issue is dropped, and the call is judged afresh"
    ),
    "server-sse-multiple-streams: server-sse-streams-functional": (
        "it applies only to streams, and an answer that nothing precedes is plain JSON"
    ),
}


@contextmanager
def signed_in_gateway(office):
    """The suite cannot send a token, so each of its requests is given one on the way in."""
    with LiveGate([office.policy], office.ledger) as live:
        token = tokens.create(live.current.ledger, "agent", "bot", None, None, None)[0]
        # A process's first admit is slow, and a slow answer becomes a stream, whose status is 200.
        live.current.admit("bot", "warm_up", args={"text": "anything"})
        app, ready = create_app(live, Ledger(office.ledger)), Event()
        McpEndpoint(Gateway(app.state.service, read_servers(str(office.file)), Pins(), ())).mount(
            app
        )

        def signing(app):
            async def sign(scope, receive, send):
                scope["headers"].append((b"authorization", f"Bearer {token}".encode()))
                await app(scope, receive, send)

            return sign

        app.add_middleware(signing)
        server = Server(
            app, spread("127.0.0.1", 0, 1).listener, "127.0.0.1", on_ready=lambda _: ready.set()
        )
        (thread := Thread(target=server.listen, daemon=True)).start()
        try:
            assert ready.wait(60)
            yield server.url
        finally:
            server.should_exit = True
            thread.join(60)


def checks(url, folder):
    """Whether each check passed, by its scenario and its id."""
    path = os.pathsep.join([str(SUITE / "node/bin"), os.environ["PATH"]])
    command = [SUITE / "node_modules/.bin/conformance", "server", "--url", url, "--suite", "all"]
    subprocess.run([*command, "-o", folder], env={**os.environ, "PATH": path}, capture_output=True)
    found = {}
    for file in folder.glob("*/checks.json"):
        scenario = re.fullmatch(r"server-(.+)-\d{4}-\d\d-\d\dT.*", file.parent.name)[1]
        for check in json.loads(file.read_text()):
            key = f"{scenario}: {check['id']}"
            if check["status"] != "INFO":
                found[key] = found.get(key, True) and check["status"] == "SUCCESS"
    return found


def test_the_gateway_passes_what_its_server_does(office, tmp_path):
    if not SUITE.exists():
        pytest.skip("the conformance suite is absent: run .ci/install-mcp-conformance")
    url = office.start("fixture", HERE / "conformance_server.py")
    office.write(OPEN, fixture={"url": url})
    passed = {key for key, ok in checks(url, tmp_path / "direct").items() if ok}
    with signed_in_gateway(office) as gateway:
        through = checks(f"{gateway}/mcp/fixture", tmp_path / "through")
    lost = {key for key in passed if not through.get(key)}
    assert len(passed) >= 183
    assert sorted(lost) == sorted(EXCEPTIONS)
