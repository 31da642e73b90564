"""One decision over HTTP on a kept-alive loopback connection, beside OPA's server."""

import json
import shutil
import socket
import subprocess
import sys
import tempfile
from contextlib import ExitStack, closing
from functools import partial
from http.client import HTTPConnection
from pathlib import Path
from time import sleep

from benchmarks import gates
from benchmarks.ledger import rates
from benchmarks.service import CONNECTIONS, drive, message
from benchmarks.timing import Contender, print_table, take_turns
from benchmarks.workloads import Workload
from capgate_kg.ledger import Ledger, tokens

AGENTS = 1_000
CALLS = 3_000


def start(stack, command):
    """Run a server, whose command has "{port}" in it, and connect to it."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [str(word).replace("{port}", str(port)) for word in command]
    server = stack.enter_context(subprocess.Popen(command, stderr=subprocess.DEVNULL))
    stack.callback(server.terminate)
    link = stack.enter_context(closing(HTTPConnection("127.0.0.1", port, timeout=30)))
    for _ in range(300):
        try:
            link.connect()
            return link
        except ConnectionRefusedError:
            sleep(0.1)
    sys.exit(f"{command[0]} did not start")


def post(link, path, body, headers):
    link.request("POST", path, json.dumps(body).encode(), headers)
    return json.load(link.getresponse())


def main():
    if not shutil.which("opa"):
        print("Left out: opa is not on PATH.")
        return
    workload = Workload(AGENTS)
    with tempfile.TemporaryDirectory() as scratch, ExitStack() as stack:
        policy, bundle, ledger = (Path(scratch, name) for name in ("policy.ttl", "opa", "ledger"))
        policy.write_text(gates.turtle(workload))
        gates.write_opa_bundle(workload, bundle)
        with Ledger(str(ledger)) as opened:
            token, _ = tokens.create(opened, "host", "benchmark")
        headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}
        serve = [sys.executable, "-m", "capgate_kg", "serve", "-p", policy, "--ledger", ledger]
        ours = start(stack, [*serve, "--port", "{port}"])
        quiet = ["--skip-version-check", "--log-level", "error"]
        opa = start(stack, ["opa", "run", "--server", "--addr", "127.0.0.1:{port}", *quiet, bundle])
        functions = {
            "capgate-kg serve": Contender(
                lambda call: partial(post, ours, "/v1/authorize", call._asdict(), headers),
                lambda reply: reply["decision"] == "allow",
            ),
            "opa run --server": Contender(
                lambda call: partial(
                    post, opa, "/v1/data/gate/allow", {"input": call._asdict()}, {}
                ),
                lambda reply: reply["result"],
            ),
        }
        calls = workload.calls(CALLS)
        take_turns(functions, [calls])
        again = workload.again(calls)
        times = take_turns(functions, [again[at : at + 300] for at in range(0, CALLS, 300)])
        two = start(stack, [*serve, "--workers", 2, "--port", "{port}"])
        question = calls[0]._asdict()
        loads = {
            "capgate-kg serve": (ours.port, message(token, question), b'"decision"'),
            "capgate-kg serve --workers 2": (two.port, message(token, question), b'"decision"'),
            "opa run --server": (
                opa.port,
                message("none", {"input": question}, "/v1/data/gate/allow"),
                b'"result"',
            ),
        }
        each = {name: partial(drive, *load, CALLS) for name, load in loads.items()}
        rounds = rates(each, calls=1, turns=9)
    print_table(f"One request, {AGENTS:,} agents", ["Server", "µs, p50 (p99)"], times.items())
    for name, rate in rounds.items():
        print(f"{name}: {rate * CALLS:,.0f} a second, on {CONNECTIONS} connections")


if __name__ == "__main__":
    main()
