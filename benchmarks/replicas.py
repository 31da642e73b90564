"""Admits from many gates on one PostgreSQL ledger, through a relay that delays each round trip.

Run `python -m benchmarks.replicas` in the checkout. Each gate is a process with an agent of its
own. Afterwards the log must verify, and the budgets must hold just what was allowed.
"""

import argparse
import multiprocessing
import select
import socket
import tempfile
from collections import deque
from pathlib import Path
from time import monotonic

from benchmarks.ledger import AMOUNT, POLICY
from capgate_kg import Gate
from tests.support.postgres import Postgres

FORK = multiprocessing.get_context("fork")


def relay(listener, port, delay):
    """Pass bytes both ways, each half of the delay late."""
    peers, due = {}, deque()
    while True:
        wait = max(due[0][0] - monotonic(), 0) if due else None
        for ready in select.select([listener, *peers], [], [], wait)[0]:
            if ready is listener:
                near, far = listener.accept()[0], socket.create_connection(("127.0.0.1", port))
                for end in (near, far):
                    end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                peers |= {near: far, far: near}
            elif ready in peers:
                data = ready.recv(65536)
                due.append((monotonic() + delay / 2, peers[ready], data))
                if not data:
                    del peers[peers.pop(ready)]
        while due and due[0][0] <= monotonic():
            _, end, data = due.popleft()
            end.sendall(data) if data else end.close()


def work(policy, url, agent, start, seconds, counts):
    with Gate.load(policy, ledger=url) as gate:

        def admit():
            if not gate.admit(agent, "refund", args={"order": "A-1", "amount": AMOUNT}):
                raise RuntimeError("the benchmark's call was not allowed")

        admit()
        start.wait()
        calls, end = 0, monotonic() + seconds
        while monotonic() < end:
            admit()
            calls += 1
        counts.put(calls)


def rate(policy, server, gates, delay, seconds):
    """Admits a second, by all the gates together."""
    url = server.new_database()
    with socket.create_server(("127.0.0.1", 0)) as listener:
        far = url.replace(f":{server.port}/", f":{listener.getsockname()[1]}/")
        relaying = FORK.Process(target=relay, args=(listener, server.port, delay), daemon=True)
        relaying.start()
    start, counts = FORK.Barrier(gates), FORK.Queue()
    try:
        for number in range(gates):
            arguments = policy, far, f"agent{number}", start, seconds, counts
            FORK.Process(target=work, args=arguments, daemon=True).start()
        calls = sum(counts.get(timeout=seconds + 120) for _ in range(gates))
    finally:
        relaying.kill()
    with Gate.load(policy, ledger=url) as gate:
        spent = sum(int(meter["spent"]) for meter in gate.budgets())
        if spent != (calls + gates) * AMOUNT or not gate.audit_verify()["ok"]:
            raise RuntimeError("the ledger does not hold what was allowed")
    return calls / seconds


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gates", type=int, default=16)
    parser.add_argument("--delay", type=float, default=2, help="milliseconds for a round trip")
    parser.add_argument("--seconds", type=float, default=5)
    options = parser.parse_args(arguments)
    agents = "".join(
        f"ex:agent{number} a cg:Agent ; cg:hasCapability ex:refund .\n"
        for number in range(options.gates)
    )
    with tempfile.TemporaryDirectory() as folder, Postgres(durable=True) as server:
        policy = Path(folder) / "policy.ttl"
        for name, more in (("a budget each", ""), ("one budget", "ex:Month cg:shared true .")):
            policy.write_text(POLICY + agents + more)
            one, many = (
                rate(policy, server, gates, options.delay / 1000, options.seconds)
                for gates in (1, options.gates)
            )
            print(
                f"{name}: 1 gate {one:,.0f} a second, {options.gates} gates {many:,.0f}, "
                f"{many / one:.1f} times"
            )


if __name__ == "__main__":
    main()
