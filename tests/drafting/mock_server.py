"""A stdio MCP server with two pages of tools. Its argument says how it behaves."""

import json
import signal
import subprocess
import sys
import time
from pathlib import Path

mode = sys.argv[1]


def send(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


if mode == "dies":
    sys.exit("no token was given")
if mode == "stubborn":
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    child = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(60)"])
    Path(sys.argv[2]).write_text(str(child.pid))
    time.sleep(60)

print("\ufeff" if mode == "bom" else "Starting up\n", end="", flush=True)
ready = False
for request in map(json.loads, sys.stdin):
    method, params = request["method"], request.get("params", {})
    if mode == "modern":
        ready = "io.modelcontextprotocol/protocolVersion" in params.get("_meta", {})
    if method == "notifications/initialized":
        ready = True
    elif method == "initialize" and mode != "modern":
        send(id=request["id"], method="ping")
        assert json.loads(sys.stdin.readline())["result"] == {}
        send(id=request["id"], result={"protocolVersion": "2024-11-05"})
    elif method != "tools/list" or not ready or mode == "refuses":
        send(id=request["id"], error={"code": -32601, "message": "not here"})
    elif "cursor" in params and mode != "endless":
        send(id=request["id"], result={"tools": [{"name": "second"}]})
    else:
        send(method="notifications/message", params={})
        send(id=request["id"], result={"tools": [{"name": "first"}], "nextCursor": "2"})
