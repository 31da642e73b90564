"""Requests a second through the real server: `/v1/authorize` against an empty FastAPI route.

The empty route is a bare FastAPI application on uvloop and httptools, sent no token and no body.
The load comes from this process, over raw sockets that cost far less than the server does.
"""

import argparse
import json
import selectors
import socket
import statistics
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path
from time import perf_counter

from capgate_kg.ledger import Ledger, tokens

DATA = Path(__file__).parents[1] / "data"
CONNECTIONS = 16
EMPTY = "empty route"
BARE_APP = """
import socket, sys, fastapi, uvicorn
app = fastapi.FastAPI()
@app.get("/")
async def empty():
    return {"status": "ok"}
listener = socket.create_server(("127.0.0.1", 0))
print(f"serving on :{listener.getsockname()[1]}", file=sys.stderr, flush=True)
config = uvicorn.Config(app, loop="uvloop", http="httptools", access_log=False, log_level="error")
uvicorn.Server(config).run([listener])
"""

_REFUND = {"agent": "Senior-Support-Agent", "capability": "Process-Refund"}
_BUDGETED = {"agent": "refund-agent", "capability": "refund", "args": {"amount": 100}}
# Each question, and the verdict that it must get.
QUESTIONS = {
    "allow": ({**_REFUND, "amount": 100}, "allow"),
    "deny": ({**_REFUND, "capability": "Drop-Database"}, "deny"),
    "escalate, with approvers": ({**_REFUND, "amount": 600}, "escalate"),
    "allow, reading a budget": (_BUDGETED, "allow"),
}


def message(token: str, question: object, path: str = "/v1/authorize") -> bytes:
    body = json.dumps(question)
    return (
        f"POST {path} HTTP/1.1\r\nHost: 127.0.0.1\r\nAuthorization: Bearer {token}\r\n"
        f"Content-Type: application/json\r\nContent-Length: {len(body)}\r\n\r\n{body}"
    ).encode()


def drive(port: int, request: bytes, expected: bytes, count: int) -> None:
    """Send `count` requests, one at a time on each connection, and check every reply."""
    with selectors.DefaultSelector() as selector:
        for _ in range(CONNECTIONS):
            link = socket.create_connection(("127.0.0.1", port))
            selector.register(link, selectors.EVENT_READ, bytearray())
            link.sendall(request)
        unsent = count - CONNECTIONS
        while selector.get_map():
            for key, _ in selector.select():
                link, reply = key.fileobj, key.data
                reply += link.recv(1 << 16) or sys.exit("the server hung up")
                head, _, body = reply.partition(b"\r\n\r\n")
                if not body or len(body) < int(
                    head.lower().split(b"content-length: ")[1].split()[0]
                ):
                    continue
                if expected not in body:
                    sys.exit(f"unexpected reply: {body.decode()}")
                reply.clear()
                if (unsent := unsent - 1) >= 0:
                    link.sendall(request)
                else:
                    selector.unregister(link)
                    link.close()


def cpu_seconds(pid: int) -> float | None:
    """The time that a process has run, where Linux says."""
    tasks = list(Path(f"/proc/{pid}/task").glob("*/schedstat"))
    return sum(int(task.read_text().split()[0]) for task in tasks) / 1e9 if tasks else None


@contextmanager
def started(command):
    """Gives a server's process id and port."""
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            line = server.stderr.readline()
            yield (
                server.pid,
                int(line.rpartition(":")[2]) if "serving on" in line else sys.exit(line),
            )
        finally:
            server.terminate()


def measure(folder: str, count: int, rounds: int) -> dict[str, dict[str, float | None]]:
    location = f"{folder}/ledger.db"
    with Ledger(location) as ledger:
        token, _ = tokens.create(ledger, "host", "benchmark")
    loads = {EMPTY: (b"GET / HTTP/1.1\r\nHost: 127.0.0.1\r\n\r\n", b'"ok"')}
    for name, (question, verdict) in QUESTIONS.items():
        loads[name] = (message(token, question), f'"decision": "{verdict}"'.encode())
    # Each example has a finance-lead of its own, and a policy takes a name only once.
    budgeted = Path(folder, "refunds.ttl")
    budgeted.write_text((DATA / "refunds/policy.ttl").read_text().replace("-lead", "-head"))
    command = [sys.executable, "-m", "capgate_kg", "serve", "--port", "0", "--ledger", location]
    command += ["-p", str(DATA / "support"), "-p", str(budgeted)]
    walls = {name: [] for name in loads}
    cpus = {name: [] for name in loads}
    with started(command) as ours, started([sys.executable, "-c", BARE_APP]) as bare:
        for turn in range(rounds + 1):  # Interleaved, so that a busy spell falls on all alike.
            for name, load in loads.items():
                pid, port = bare if name == EMPTY else ours
                began, used = perf_counter(), cpu_seconds(pid)
                drive(port, *load, count)
                if turn:
                    walls[name].append((perf_counter() - began) / count)
                if turn and used is not None:
                    cpus[name].append((cpu_seconds(pid) - used) / count)
    return {
        name: {
            "per_second": 1 / statistics.median(walls[name]),
            "share": statistics.median(walls[EMPTY]) / statistics.median(walls[name]),
            "cpu_microseconds": statistics.median(cpus[name]) * 1e6 if cpus[name] else None,
        }
        for name in loads
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--requests", type=int, default=2000, help="in each round")
    parser.add_argument("--rounds", type=int, default=7)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        results = measure(folder, max(options.requests, CONNECTIONS), options.rounds)
    print(f"{'':26}{'requests/s':>11}{'of empty':>10}{'server CPU':>12}{'by CPU':>8}")
    for name, row in results.items():
        used, least = row["cpu_microseconds"], results[EMPTY]["cpu_microseconds"]
        cpu = "" if used is None else f"{used:9.0f} µs{least / used:8.0%}"
        print(f"{name:26}{row['per_second']:11,.0f}{row['share']:10.0%}{cpu}")


if __name__ == "__main__":
    main()
