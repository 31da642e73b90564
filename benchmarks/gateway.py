"""What the gateway adds to a call, and its memory under many clients.

Run `python -m benchmarks.gateway` in the checkout. The server answers at once. A direct call
reaches it over HTTP, from the same plain client as a call through the gateway does.
"""

import argparse
import asyncio
import json
import re
import statistics
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from http.client import HTTPConnection
from pathlib import Path
from time import perf_counter
from urllib.parse import urlsplit

from benchmarks.ledger import POLICY, admitter
from benchmarks.proxy import CALL, TURN, milliseconds
from capgate_kg import Gate
from tests.support.service import serving

TARGET_MS = 2
CLIENTS = 200
SERVER = """
import json, socket, sys

RESULTS = {
    "server/discover": {"supportedVersions": ["2026-07-28"], "capabilities": {"tools": {}}},
    "tools/list": {"tools": [{"name": "refund", "inputSchema": {"type": "object"}}]},
    "tools/call": {"content": []},
}

def answer(line):
    request = json.loads(line)
    return json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": RESULTS[request["method"]]})

async def app(scope, receive, send):
    body = b""
    while (part := await receive()).get("more_body"):
        body += part["body"]
    body = answer(body + part["body"]).encode()
    headers = [(b"content-type", b"application/json"), (b"content-length", b"%d" % len(body))]
    await send({"type": "http.response.start", "status": 200, "headers": headers})
    await send({"type": "http.response.body", "body": body})

if sys.argv[1:]:
    import uvicorn
    listener = socket.create_server(("127.0.0.1", 0))
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    print(f"http://127.0.0.1:{listener.getsockname()[1]}", flush=True)
    config = uvicorn.Config(app, lifespan="off", log_level="error", timeout_keep_alive=600)
    uvicorn.Server(config).run([listener])
else:
    for line in sys.stdin:
        print(answer(line), flush=True)
"""
META = {
    "io.modelcontextprotocol/protocolVersion": "2026-07-28",
    "io.modelcontextprotocol/clientCapabilities": {},
}
HEADERS = {"Content-Type": "application/json", "Accept": "application/json, text/event-stream"}


def request(tool, token, session=None):
    """The body and headers of a call: on 2026-07-28, or else in an older client's session."""
    params, headers = {**CALL, "name": tool}, {**HEADERS, "Authorization": f"Bearer {token}"}
    if session is None:
        params["_meta"] = META
        headers |= {"MCP-Protocol-Version": "2026-07-28", "Mcp-Method": "tools/call"}
        headers["Mcp-Name"] = tool
    else:
        headers["Mcp-Session-Id"] = session
    message = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}
    return json.dumps(message).encode(), headers


def check(body):
    if json.loads(body).get("result", {}).get("content") != []:
        raise RuntimeError(f"the benchmark's call did not reach the server: {body}")


def caller(url, tool, token):
    connection, (body, headers) = HTTPConnection(urlsplit(url).netloc), request(tool, token)

    def call():
        connection.request("POST", "/mcp", body, headers)
        check(connection.getresponse().read())

    return call


async def crowd(service, token, calls):
    """Calls a second, from clients that each keep a connection. Half are of the older kind."""
    address = urlsplit(service.url)
    hello = json.dumps({"jsonrpc": "2.0", "id": 0, "method": "initialize", "params": {}}).encode()

    async def client(number):
        reader, writer = await asyncio.open_connection(address.hostname, address.port)

        async def post(body, headers):
            headers = {**headers, "Host": address.netloc, "Content-Length": len(body)}
            lines = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
            writer.write(f"POST /mcp HTTP/1.1\r\n{lines}\r\n".encode() + body)
            head = dict(
                re.findall(r"(\S+): (.*)\r", (await reader.readuntil(b"\r\n\r\n")).decode())
            )
            return head, await reader.readexactly(int(head["content-length"]))

        session = None
        if number % 2:
            head, _ = await post(hello, {**HEADERS, "Authorization": f"Bearer {token}"})
            session = head["mcp-session-id"]
        for _ in range(calls):
            check((await post(*request("local__refund", token, session)))[1])
        writer.close()

    start = perf_counter()
    await asyncio.gather(*map(client, range(CLIENTS)))
    return CLIENTS * calls / (perf_counter() - start)


def megabytes(process):
    return int(subprocess.check_output(["ps", "-o", "rss=", "-p", str(process.pid)])) / 1024


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--turns", type=int, default=50, help=f"of {TURN} calls each")
    parser.add_argument(
        "--waves", type=int, default=10, help=f"of {CLIENTS} clients, 10 calls each"
    )
    options = parser.parse_args()
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        policy, servers = folder / "policy.ttl", folder / "mcp.json"
        policy.write_text(
            f'{POLICY}ex:refund cg:covers "refund", "local__refund", "remote__refund" .'
        )
        command = [sys.executable, "-c", SERVER]
        remote = stack.enter_context(subprocess.Popen([*command, "http"], stdout=subprocess.PIPE))
        stack.callback(remote.kill)
        url = remote.stdout.readline().decode().strip()
        entries = {"local": {"command": command[0], "args": command[1:]}, "remote": {"url": url}}
        servers.write_text(json.dumps({"mcpServers": entries}))
        service = stack.enter_context(serving(policy, folder / "gateway.db", "--mcp", servers))
        token = service.token("agent")
        works = {
            "direct": caller(url, "refund", token),
            "admit": admitter(stack.enter_context(Gate.load(policy, ledger=folder / "own.db"))),
            "to stdio": caller(service.url, "local__refund", token),
            "to HTTP": caller(service.url, "remote__refund", token),
        }
        times = {name: [] for name in works}
        for _ in range(options.turns + 1):
            for name, work in works.items():
                times[name] += (milliseconds(work) for _ in range(TURN))
        medians = {name: statistics.median(each[TURN:]) for name, each in times.items()}
        for name, median in medians.items():
            added = median - medians["direct"] - medians["admit"]
            verdict = f": {added:.2f} ms beyond one admit (target: at most {TARGET_MS})"
            print(f"{name:8} {median:6.2f} ms{verdict if name.startswith('to') else ''}")
        for wave in range(1, options.waves + 1):
            rate = asyncio.run(crowd(service, token, 10))
            print(f"wave {wave:2}: {rate:4.0f} calls a second, {megabytes(service.process):.1f} MB")


if __name__ == "__main__":
    main()
