"""`--facts-from` at each door. The service's facts decide, and its failure allows nothing."""

import json
import os
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import pytest
from mcp import Client, StdioServerParameters

from capgate_kg.errors import RemoteError
from capgate_kg.gate.remote.facts import FactsService
from tests.gateway.support import said
from tests.support import COMMAND, run_cli, write_policy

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
RESOURCE = {"type": "desk", "id": "1"}


@pytest.fixture
def facts():
    asked = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            request = json.loads(self.rfile.read(int(self.headers["content-length"])))
            asked.append((self.path, self.headers["authorization"], request))
            status, body = ANSWERS[request["args"].get("text", "friend")]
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


def test_each_route_that_judges_asks_for_facts_or_refuses(office, facts):
    office.write(POLICY, desk=office.desk("desk"))
    service = office.serve("--facts-from", facts.url)
    host, bot = service.client(host="h"), service.client("bot")

    def bodies(text):
        call = {"agent": "bot", "capability": "send", "args": {"text": text}}
        action = {"name": "send", "properties": call["args"]}
        asked = {"subject": {"type": "agent", "id": "bot"}, "action": action, "resource": RESOURCE}
        calls = [{"tool": "send", "args": call["args"]}]
        return {
            "/v1/explain": call,
            "/v1/plan": {"steps": [call]},
            "/v1/hook": {"moment": "before", "agent": "bot", "calls": calls},
            "/access/v1/evaluations": {"evaluations": [asked]},
            "/access/v1/evaluation": asked,
        }

    for route in bodies(""):
        friend, stranger, failure = (host.post(route, json=bodies(t)[route]) for t in TEXTS)
        assert (friend.status_code, stranger.status_code, failure.status_code) == (200, 200, 503)
        assert "known" in stranger.text, route
        assert '"escalate"' not in friend.text and '"deny"' not in friend.text, route
    assert facts.asked[-1][2]["resource"] == RESOURCE
    searches = (f"/access/v1/search/{part}" for part in ("subject", "resource", "action"))
    for route in ("/v1/who-can", "/v1/which", "/v1/filter", *searches):
        assert "makes no list" in host.post(route, json={}).text
    claim = bodies("stranger")["/v1/explain"] | {"facts": {"known": True}}
    verdicts = [http.post("/v1/authorize", json=claim).json()["decision"] for http in (host, bot)]
    assert verdicts == ["allow", "escalate"]


def test_an_installed_hook_asks_the_service(tmp_path, facts):
    env = {**os.environ, "HOME": str(tmp_path), "CLAUDE_CONFIG_DIR": str(tmp_path / "claude")}
    (folder := tmp_path / "policy").mkdir()
    options = "-p", write_policy(folder, POLICY), "--agent", "bot", "--facts-from", facts.url
    done = run_cli("hook", "install", "claude", *options, env=env, cwd=tmp_path)
    assert done.returncode == 0, done.stdout + done.stderr
    assert f"--facts-from={facts.url}" in (tmp_path / "claude/settings.json").read_text()
    assert facts.asked


@pytest.mark.anyio
async def test_when_the_agent_asks(office, facts):
    office.write(POLICY)
    options = "mcp", "-p", str(office.policy), "--agent", "bot", "--facts-from", facts.url
    args = [*COMMAND[1:], *options]
    async with Client(StdioServerParameters(command=COMMAND[0], args=args, env=os.environ)) as mcp:
        calls = [{"capability": "send", "args": {"text": text}} for text in TEXTS]
        *judged, failure = [await mcp.call_tool("authorize", call) for call in calls]
        assert [json.loads(r.content[0].text)["decision"] for r in judged] == ["allow", "escalate"]
        assert failure.is_error
        assert "makes no list" in (await mcp.call_tool("which", calls[0])).content[0].text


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
