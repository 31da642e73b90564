"""`--facts-from` at each door. The service's facts decide, and its failure allows nothing."""

import json
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import pytest

from capgate_kg.errors import RemoteError
from capgate_kg.gate.remote.facts import FactsService
from tests.gateway.support import said
from tests.support import run_cli

POLICY = """
ex:bot a cg:Agent ; cg:hasCapability ex:Send .
ex:Send a cg:Capability ; cg:authorizationLevel cg:Public ; cg:covers "send", "desk__send" ;
    cg:check [ cg:value "$.facts.known" ; cg:oneOf true ; cg:ifAbsent true ] .
"""
ANSWERS = {
    "friend": (200, '{"known": true}'),
    "stranger": (200, '{"known": false}'),
    "failure": (500, '{"known": true}'),
    "redirect": (307, '{"known": true}'),
    "list": (200, "[]"),
    "nothing": (200, ""),
    "twice": (200, '{"known": false, "known": true}'),
}
TEXTS = ("friend", "stranger", "failure")


@pytest.fixture
def facts():
    asked = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            request = json.loads(self.rfile.read(int(self.headers["content-length"])))
            asked.append((self.path, self.headers["authorization"], request))
            status, body = ANSWERS[request["args"]["text"]]
            self.send_response(status)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body.encode())

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        server.url, server.asked = f"http://127.0.0.1:{server.server_port}/facts/?v=1", asked
        yield server
        server.shutdown()


def test_what_the_service_is_sent(facts, monkeypatch):
    monkeypatch.setenv("CAPGATE_FACTS_TOKEN", "secret")
    about = FactsService(facts.url).about("bot", "lee", "desk", {"given": 1})
    assert about("send", {"text": "friend"}) == {"known": True, "given": 1}
    call = {"capability": "send", "args": {"text": "friend"}, "target": "desk"}
    assert facts.asked == [
        ("/facts/?v=1", "Bearer secret", {"agent": "bot", "acting_for": "lee", **call})
    ]


@pytest.mark.parametrize("text", list(ANSWERS)[2:])
def test_anything_but_one_object_is_a_failure(facts, text):
    with pytest.raises(RemoteError, match="the facts service"):
        FactsService(facts.url).about("bot")("send", {"text": text})


def test_at_the_gateway_and_the_service(office, facts):
    office.write(POLICY, desk=office.desk("desk"))
    http = office.serve("--facts-from", facts.url).client("bot")
    friend, stranger, failure = (said(http, "desk__send", {"text": text}) for text in TEXTS)
    assert (friend, "needs approval" in stranger, "could not judge" in failure) == ("sent", 1, 1)
    assert office.lines("desk/sent") == ["friend"]
    assert facts.asked[0][2]["target"] == "desk"
    for route in ("/v1/admit", "/v1/authorize"):
        replies = [
            http.post(route, json={"capability": "send", "args": {"text": t}}) for t in TEXTS
        ]
        assert [reply.json().get("decision") for reply in replies] == ["allow", "escalate", None]
        assert replies[2].status_code == 503


@pytest.mark.parametrize("door", ["authorize", "admit", "proxy", "hook"])
def test_at_the_command_line(office, facts, door):
    office.write(POLICY)
    options = door, "-p", office.policy, "--agent", "bot", "--facts-from", facts.url

    def is_allowed(text):
        args = {"text": text}
        if door == "proxy":
            params = {"name": "send", "arguments": args}
            call = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params})
            return "tools/call" in run_cli(*options, "--", "cat", input=call + "\n").stdout
        if door == "hook":
            event = {"hook_event_name": "PreToolUse", "tool_name": "send", "tool_input": args}
            event |= {"cwd": str(office.folder), "session_id": "s"}
            return run_cli(*options, input=json.dumps(event)).returncode == 0
        return run_cli(*options, "--capability", "send", "--args", json.dumps(args)).returncode == 0

    assert list(map(is_allowed, TEXTS)) == [True, False, False]
