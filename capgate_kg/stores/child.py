"""The process that runs one outside query.

It reads a line of JSON and then the graph from stdin. It writes a line of JSON and then the
result, as SPARQL TSV or N-Triples, to stdout.
"""

import json
import os
import resource
import signal
import sys
import threading
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import pyoxigraph as ox

from capgate_kg.errors import QueryError
from capgate_kg.stores.vetting import syntax_error, vet
from capgate_kg.text import shorten

_LOADING_SECONDS = 600
_NICENESS = 5


def main() -> None:
    # The kernel ends the process when the timer fires, even in the middle of native code.
    signal.signal(signal.SIGALRM, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGALRM])
    signal.alarm(_LOADING_SECONDS)
    job = json.loads(sys.stdin.buffer.readline())
    graph = sys.stdin.buffer.read(job["graph_bytes"])
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    store = ox.Store()
    store.bulk_load(graph, ox.RdfFormat.N_TRIPLES, lenient=True)

    confine(job["seconds"], job["memory_bytes"])
    try:
        head, body = _answer(store, job)
    except QueryError as error:
        head, body = {"error": str(error)}, b""
    except (OSError, RuntimeError, ValueError) as error:
        head, body = {"error": f"the query failed: {shorten(str(error), 200)}"}, b""
    signal.alarm(0)
    sys.stdout.buffer.write(json.dumps(head).encode() + b"\n")
    sys.stdout.buffer.write(body)
    sys.stdout.buffer.flush()
    os._exit(0)  # Freeing a large store takes long.


def confine(seconds: float, memory_bytes: int) -> None:
    """From here on, this process opens no file or socket, and has limited time and memory."""
    if sys.platform == "linux":
        used = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
        _lower(resource.RLIMIT_AS, used + memory_bytes)
    _lower(resource.RLIMIT_CORE, 0)
    _lower(resource.RLIMIT_NOFILE, 0)
    os.nice(_NICENESS)
    signal.setitimer(signal.ITIMER_REAL, seconds)


def _lower(kind: int, limit: int) -> None:
    present, _ = resource.getrlimit(kind)
    if present != resource.RLIM_INFINITY:
        limit = min(limit, present)
    resource.setrlimit(kind, (limit, limit))


def _exit_with_parent() -> None:
    # The parent holds the pipe open and writes no more, so this returns when it has gone.
    os.read(sys.stdin.fileno(), 1)
    os._exit(1)


def _answer(store: ox.Store, job: dict[str, Any]) -> tuple[dict[str, Any], bytes]:
    text, prefixes = job["text"], job["prefixes"]
    vet(text, prefixes)
    try:
        result = store.query(text, prefixes=prefixes)
    except SyntaxError as error:
        raise syntax_error(str(error), text, prefixes) from None
    if isinstance(result, ox.QueryBoolean):
        return {"kind": "ask", "cut_off": None}, b"true" if result else b"false"
    if isinstance(result, ox.QuerySolutions):
        body, cut_off = _take(("\t".join(map(_spell, row)) + "\n" for row in result), job)
        header = "\t".join(map(str, result.variables)) + "\n"
        return {"kind": "select", "cut_off": cut_off}, header.encode() + body
    body, cut_off = _take((" ".join(map(_spell, triple)) + " .\n" for triple in result), job)
    return {"kind": "graph", "cut_off": cut_off}, body


def _take(lines: Iterable[str], job: dict[str, Any]) -> tuple[bytes, str | None]:
    body = bytearray()
    for count, line in enumerate(map(str.encode, lines)):
        if count == job["rows"]:
            return bytes(body), f"cut off at the row limit of {count:,}"
        if len(body) + len(line) > job["result_bytes"]:
            return bytes(body), f"cut off at the size limit of {job['result_bytes'] >> 20} MiB"
        body += line
    return bytes(body), None


def _spell(term: object) -> str:
    if isinstance(term, ox.Triple):
        # Deeply nested, these would crash the parser that reads the result in the parent.
        raise QueryError("RDF 1.2 triple terms are not supported in a result")
    return "" if term is None else str(term)


if __name__ == "__main__":
    main()
