"""A gateway as the real command, with real servers behind it and the official client before it."""

import json
import re
import subprocess
import sys
import time
from contextlib import ExitStack, asynccontextmanager
from pathlib import Path

import httpx2
from mcp import Client
from mcp.client.streamable_http import streamable_http_client

from tests.support import write_policy
from tests.support.service import serving

HERE = Path(__file__).parent
OPEN = """
ex:bot a cg:Agent ; cg:hasCapability ex:All .
ex:All a cg:Capability ; cg:authorizationLevel cg:Public ; cg:covers "*" .
"""
META = {
    "io.modelcontextprotocol/protocolVersion": "2026-07-28",
    "io.modelcontextprotocol/clientCapabilities": {"elicitation": {}},
}
ACCEPT = {"Accept": "application/json, text/event-stream"}


class Office(ExitStack):
    def __init__(self, folder):
        super().__init__()
        self.folder, self.processes = folder, {}
        self.policy, self.file = folder / "policy", folder / "mcp.json"
        self.ledger = str(folder / "ledger.db")

    def desk(self, name, transport=None, **fields):
        """The entry of a desk server, which is started now unless it is a stdio one."""
        (self.folder / name).mkdir(exist_ok=True)
        args = [str(HERE / "desk_server.py"), str(self.folder / name)]
        if transport is None:
            return {"command": sys.executable, "args": args, **fields}
        return {"type": transport, "url": self.start(name, *args, transport), **fields}

    def start(self, name, *args):
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL, "text": True}
        process = self.enter_context(subprocess.Popen([sys.executable, *args], **options))
        self.callback(process.kill)
        self.processes[name] = process
        return f"{process.stdout.readline().strip()}/mcp"

    def write(self, turtle=None, **servers):
        if turtle:
            self.policy.mkdir(exist_ok=True)
            write_policy(self.policy, turtle)
        self.file.write_text(json.dumps({"mcpServers": servers}))

    def serve(self, *options, before=()):
        options = "--mcp", self.file, *options
        return self.enter_context(serving(self.policy, self.ledger, *options, before=before))

    def lines(self, name):
        path = self.folder / name
        return path.read_text().splitlines() if path.exists() else []


@asynccontextmanager
async def connected(service, token, path="/mcp", **options):
    headers = {"Authorization": f"Bearer {token}"}
    async with (
        httpx2.AsyncClient(headers=headers, timeout=60, trust_env=False) as http,
        Client(streamable_http_client(service.url + path, http_client=http), **options) as client,
    ):
        yield client


async def refusal(client, tool, **args):
    result = await client.call_tool(tool, args)
    return result.content[0].text if result.is_error else None


async def names(client):
    return [tool.name for tool in (await client.list_tools()).tools]


def held_id(words):
    return re.search(r"held as request (\S+)\.", words)[1]


def modern(tool, args, **params):
    """The options of a POST that calls a tool on 2026-07-28."""
    params = {"name": tool, "arguments": args, "_meta": META, **params}
    routing = {"MCP-Protocol-Version": "2026-07-28", "Mcp-Method": "tools/call", "Mcp-Name": tool}
    body = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}
    return {"json": body, "headers": ACCEPT | routing}


def answer(http, tool, args, **params):
    """A slow answer comes as the last event of a stream."""
    body = http.post("/mcp", **modern(tool, args, **params)).text
    return json.loads(body.rpartition("\ndata: ")[2])


def said(http, tool, args):
    return answer(http, tool, args)["result"]["content"][0]["text"]


def until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)
