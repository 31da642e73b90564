"""A client that speaks raw lines to a real proxy in front of the echo server."""

import json
import subprocess
import sys
import time
from pathlib import Path
from queue import SimpleQueue
from threading import Thread

from capgate_kg import Gate
from capgate_kg.adapters.proxy.relay import Relay
from capgate_kg.enforce.checkpoint import Checkpoint
from tests.support import COMMAND

ECHO_SERVER = [sys.executable, str(Path(__file__).with_name("echo_server.py"))]
SHOP_SERVER = [sys.executable, str(Path(__file__).with_name("shop_server.py"))]
POLICY = """
ex:bot a cg:Agent ; cg:hasCapability ex:refund, ex:echo, ex:wipe, ex:Docs .
ex:lead a cg:Human ; cg:hasCapability ex:Lead-Refund .
ex:chief a cg:Human ; cg:hasCapability ex:Any-Refund .
ex:refund a cg:Capability ; cg:authorizationLevel cg:Public ; cg:amountFrom "$.args.amount" ;
    cg:limit 500 ; cg:budget ex:Total .
ex:Total a cg:Budget ; cg:limit 100000 .
ex:Lead-Refund a cg:Capability ; cg:authorizationLevel cg:Public ; cg:covers "refund" ;
    cg:amountFrom "$.args.amount" ; cg:limit 2000 .
ex:Any-Refund a cg:Capability ; cg:authorizationLevel cg:Public ; cg:covers "refund" .
ex:echo a cg:Capability ; cg:authorizationLevel cg:Public .
ex:wipe a cg:Capability ; cg:authorizationLevel cg:Public .
ex:Docs a cg:Capability ; cg:authorizationLevel cg:Public ; cg:covers "resources/read" ;
    cg:when [ cg:value "$.args.uri" ; cg:like "docs://*" ] .
ex:No-Wipe a cg:Prohibition ; cg:forbids "wipe" .
ex:Not-Frozen a cg:Prohibition ; cg:forbids "refund" ;
    cg:when [ cg:value "$.facts.frozen" ; cg:oneOf true ; cg:ifAbsent false ] .
"""
NO_REFUNDS = 'ex:No-Refunds a cg:Prohibition ; cg:forbids "refund" .'
MODERN = {
    "io.modelcontextprotocol/protocolVersion": "2026-07-28",
    "io.modelcontextprotocol/clientCapabilities": {"elicitation": {"form": {}}},
}


def eventually(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)


def is_running(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True)
    return state.stdout.strip()[:1] not in ("", "Z")


def refusal(reply):
    assert reply["result"]["isError"] is True
    return reply["result"]["content"][0]["text"]


class Wire:
    def __init__(self, folder, *options, env=None, cwd=None):
        self.folder = folder
        self._received = folder / "received"
        self._received.touch()
        with (folder / "stderr").open("wb") as stderr:
            self.process = subprocess.Popen(
                [*COMMAND, "proxy", *map(str, options), "--", *ECHO_SERVER, self._received],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=stderr,
                env=env,
                cwd=cwd,
            )
        self._lines = SimpleQueue()
        Thread(target=lambda: [*map(self._lines.put, self.process.stdout)], daemon=True).start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.terminate()
        self.process.wait()

    def send_line(self, line):
        self.process.stdin.write(line + b"\n")
        self.process.stdin.flush()

    def send(self, **message):
        self.send_line(json.dumps({"jsonrpc": "2.0", **message}).encode())

    def receive(self):
        return json.loads(self._lines.get(timeout=60).decode())

    def ask(self, method, id=1, **params):
        self.send(id=id, method=method, params=params)
        return self.receive()

    def call(self, name, arguments, id=1, **params):
        return self.ask("tools/call", id, name=name, arguments=arguments, **params)

    def initialize(self, **capabilities):
        return self.ask("initialize", capabilities=capabilities)

    def received(self):
        """What the server has got since the last look, with nothing still on its way."""
        assert self.ask("ping", "last")["id"] == "last"
        *lines, _ = self._received.read_bytes().splitlines()
        self._received.write_bytes(b"")
        return lines

    def calls(self):
        messages = map(json.loads, self.received())
        return [each["params"] for each in messages if each.get("method") == "tools/call"]

    def stderr(self):
        return (self.folder / "stderr").read_text()

    def gate(self):
        return Gate.load(self.folder / "policy.ttl")

    def spent(self):
        return int(self.gate().budgets("bot")[0]["spent"])


class Between:
    """A relay in this process. The test plays both the client and the server."""

    def __init__(self, gate, agent="bot", **host):
        self.gate, self.forwarded, self.replies, self.log = gate, [], [], []
        self.relay = Relay(
            Checkpoint(lambda: self.gate, agent, **host),
            lambda name: self.gate.always_denied(agent, name),
            lambda line: self.forwarded.append(json.loads(line)) or True,
            lambda line: self.replies.append(json.loads(line)),
            self.log.append,
        )

    def passes(self, **message):
        before = len(self.forwarded)
        self.relay.from_client(json.dumps(message).encode())
        return len(self.forwarded) > before

    def ask(self, method, result=None, **params):
        """The client's reply. If the request reaches the server, that gives `result`."""
        if self.passes(id=1, method=method, params=params):
            self.relay.from_server(json.dumps({"id": 1, "result": result or {}}).encode())
        return self.replies.pop()

    def call(self, name, arguments):
        """The words of the refusal, or None if the call ran."""
        reply = self.ask("tools/call", name=name, arguments=arguments)
        return refusal(reply) if reply["result"] else None

    def lists(self, **schemas):
        tools = [{"name": name, "inputSchema": schema} for name, schema in schemas.items()]
        return self.ask("tools/list", {"tools": tools})["result"]
