"""Real triple stores, and a scripted one, on loopback."""

import os
import socket
import subprocess
import sys
import threading
import time
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import NamedTuple
from urllib.parse import parse_qs, urlsplit

import pytest

from tests.support import ROOT

VIRTUOSO = ROOT / ".tools" / "virtuoso" / "virtuoso-t"

# The row limit is the one that Debian's package sets.
_VIRTUOSO_INI = """\
[Database]
DatabaseFile = virtuoso.db
ErrorLogFile = virtuoso.log
LockFile = virtuoso.lck
TransactionFile = virtuoso.trx
xa_persistent_file = virtuoso.pxa
TempStorage = TempDatabase
[TempDatabase]
DatabaseFile = virtuoso-temp.db
TransactionFile = virtuoso-temp.trx
[Parameters]
ServerPort = 127.0.0.1:{sql_port}
DisableUnixSocket = 1
DirsAllowed = .
NumberOfBuffers = 10000
MaxDirtyBuffers = 6000
MaxQueryMem = 256M
CaseMode = 2
[HTTPServer]
ServerPort = 127.0.0.1:{http_port}
ServerRoot = .
ServerThreads = 10
[SPARQL]
ResultSetMaxRows = 10000
MaxQueryExecutionTime = 60
"""


class Server(NamedTuple):
    """A running store: its graph endpoint, its query endpoint, and the credentials to set."""

    url: str
    sparql: str
    environment: dict[str, str]


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@contextmanager
def oxigraph():
    """An empty Oxigraph server, in memory."""
    port = free_port()
    program = Path(sys.executable).with_name("oxigraph")
    with _running([program, "serve", "--bind", f"127.0.0.1:{port}"], port):
        yield Server(f"http://127.0.0.1:{port}/store", f"http://127.0.0.1:{port}/query", {})


@contextmanager
def virtuoso(folder):
    """An empty Virtuoso server, with its files in `folder`."""
    if not os.access(VIRTUOSO, os.X_OK):
        pytest.skip("Virtuoso is absent: run .ci/install-virtuoso")
    port = free_port()
    ini = _VIRTUOSO_INI.format(sql_port=free_port(), http_port=port)
    (folder / "virtuoso.ini").write_text(ini)
    with _running([VIRTUOSO, "+foreground", "+configfile", "virtuoso.ini"], port, folder):
        root = f"http://127.0.0.1:{port}"
        account = {"CAPGATE_STORE_USER": "dba", "CAPGATE_STORE_PASSWORD": "dba"}
        yield Server(f"{root}/sparql-graph-crud-auth", f"{root}/sparql", account)


@contextmanager
def _running(command, port, folder=None):
    process = subprocess.Popen(
        command, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )
    try:
        deadline = time.monotonic() + 120
        while not _answers(port):
            assert process.poll() is None, f"{command[0]} exited with {process.returncode}"
            assert time.monotonic() < deadline, f"{command[0]} did not start"
            time.sleep(0.05)
        yield
    finally:
        process.kill()
        process.wait()


def _answers(port):
    with suppress(OSError), socket.create_connection(("127.0.0.1", port), timeout=5) as connection:
        connection.sendall(b"GET / HTTP/1.1\r\nHost: 127.0.0.1\r\nConnection: close\r\n\r\n")
        return connection.recv(4) == b"HTTP"
    return False


class _Call(BaseHTTPRequestHandler):
    def answer(self, status, body=b"", **headers):
        self.send_response(status)
        for name, value in {"Content_Length": len(body), **headers}.items():
            self.send_header(name.replace("_", "-"), str(value))
        self.end_headers()
        self.wfile.write(body)
        return True

    def do_GET(self):
        store = self.server
        self.graph = parse_qs(urlsplit(self.path).query).get("graph", [""])[0]
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        store.calls.append(self)
        with suppress(ConnectionError):
            if not store.intercept(self):
                self.answer(*self.carry_out())

    do_PUT = do_POST = do_DELETE = do_GET  # noqa: N815

    def carry_out(self):
        graphs = self.server.graphs
        if self.command in ("PUT", "POST"):
            kept = graphs.get(self.graph, b"") if self.command == "POST" else b""
            graphs[self.graph] = kept + self.body
            return (204,)
        if self.graph not in graphs:
            return (404,)
        return (200, graphs[self.graph]) if self.command == "GET" else (200, graphs.pop(self.graph))

    def log_message(self, *arguments):
        pass


@contextmanager
def scripted_store():
    """A graph store whose faults a test scripts: `intercept(call)` is true if it has answered."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Call) as store:
        store.url = f"http://127.0.0.1:{store.server_port}/store"
        store.graphs, store.calls, store.intercept = {}, [], lambda call: False
        threading.Thread(target=store.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield store
        finally:
            store.shutdown()
