"""A stdio server that appends each line it gets to a file, and answers as the call tells it."""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

SCHEMA = {"type": "object", "properties": {"amount": {}, "how": {"properties": {"force": {}}}}}
TOOLS = [{"name": name, "inputSchema": SCHEMA} for name in ("refund", "echo", "wipe", "unknown")]


def send(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def call(id, params):
    order = (params.get("arguments") or {}).get("do")
    if order == "die":
        os._exit(7)
    if order == "stay silent":
        return
    if order == "need input" and "inputResponses" not in params:
        asks = {"colour": {"method": "elicitation/create", "params": {}}}
        pause = {"resultType": "input_required", "inputRequests": asks, "requestState": "mine"}
        send(id=id, result=pause)
        return
    pids = [os.getpid()]
    if order == "dig in":
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        pids.append(subprocess.Popen(["sleep", "120"]).pid)
    if order == "ask":
        send(id=id, method="roots/list")
    if order == "go deaf":
        os.close(0)
    send(id=id, result={"content": [], "pids": pids, "environment": list(os.environ)})
    if order in ("go deaf", "linger"):
        time.sleep(120)


if os.environ.get("WITH_BOM"):
    sys.stdout.buffer.write(b"\xef\xbb\xbf")

for line in sys.stdin.buffer:
    with Path(sys.argv[1]).open("ab") as received:
        received.write(line)
    message = json.loads(line)
    method, id = message.get("method"), message.get("id")
    if method is None or id is None:
        continue
    if method == "tools/call":
        call(id, message["params"])
    elif method == "tools/list":
        send(id=id, result={"tools": TOOLS, "ttlMs": 60_000, "cacheScope": "public"})
    elif method == "subscriptions/listen":
        meta = {"io.modelcontextprotocol/subscriptionId": id}
        send(
            method="notifications/subscriptions/acknowledged",
            params={**message["params"], "_meta": meta},
        )
    else:
        send(id=id, result={"capabilities": {"tools": {}}})
