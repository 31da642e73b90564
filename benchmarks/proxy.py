"""What the proxy adds to a tool call, against the cost of one `admit`.

Run `python -m benchmarks.proxy` in the checkout. The server answers at once, so the difference
between a direct and a proxied call is the proxy's. The three take turns, and medians count.
"""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path
from time import perf_counter

from benchmarks.ledger import AMOUNT, POLICY, admitter
from capgate_kg import Gate

TARGET_MS = 0.5
TURN = 20
SERVER = """
import json, sys
for line in sys.stdin:
    reply = {"jsonrpc": "2.0", "id": json.loads(line)["id"], "result": {"content": []}}
    print(json.dumps(reply), flush=True)
"""
CALL = {"name": "refund", "arguments": {"order": "A-1", "amount": AMOUNT}}


def caller(stack, command):
    process = stack.enter_context(
        subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    )
    line = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": CALL}).encode()

    def call():
        process.stdin.write(line + b"\n")
        process.stdin.flush()
        if json.loads(process.stdout.readline())["result"] != {"content": []}:
            raise RuntimeError("the benchmark's call did not reach the server")

    return call


def milliseconds(work):
    start = perf_counter()
    work()
    return (perf_counter() - start) * 1000


def measure(turns):
    """The median milliseconds of a direct call, a proxied call and an admit."""
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        policy = folder / "policy.ttl"
        policy.write_text(POLICY)
        server = [sys.executable, "-c", SERVER]
        proxy = [sys.executable, "-m", "capgate_kg", "proxy", "-p", policy, "--agent", "agent"]
        works = {
            "direct": caller(stack, server),
            "proxied": caller(stack, [*proxy, "--ledger", folder / "proxy.db", "--", *server]),
            "admit": admitter(stack.enter_context(Gate.load(policy, ledger=folder / "own.db"))),
        }
        times = {name: [] for name in works}
        for _ in range(turns + 1):
            for name, work in works.items():
                times[name] += (milliseconds(work) for _ in range(TURN))
    return {name: statistics.median(each[TURN:]) for name, each in times.items()}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--turns", type=int, default=100, help=f"of {TURN} calls each")
    medians = measure(parser.parse_args().turns)
    for name, median in medians.items():
        print(f"{name:8} {median:7.3f} ms")
    added = medians["proxied"] - medians["direct"] - medians["admit"]
    print(f"beyond one admit, the proxy adds {added:.3f} ms (target: at most {TARGET_MS})")


if __name__ == "__main__":
    main()
