"""Running SPARQL that somebody else wrote, in a process of its own.

pyoxigraph cannot be cancelled, follows SERVICE, and crashes on deep nesting. So in this process,
the text of a query is never parsed.
"""

import json
import os
import signal
import subprocess
import sys
import threading
from contextlib import suppress
from typing import IO, Any, NamedTuple, cast

import pyoxigraph as ox

from capgate_kg.errors import QueryError
from capgate_kg.policy import Policy
from capgate_kg.policy.turtle import STANDARD_PREFIXES
from capgate_kg.stores.results import QueryResult

MAX_QUERY_BYTES = 256 * 2**10
MAX_AT_ONCE = 4
_MAX_SECONDS = 86_400
_MAX_MIB = 2**20

_slots = threading.BoundedSemaphore(MAX_AT_ONCE)
_serialising = threading.Lock()


class Limits(NamedTuple):
    """What one query may use. Time and memory count from when the graph has been loaded."""

    seconds: float = 10
    rows: int = 10_000
    memory_mib: int = 512
    result_mib: int = 32


DEFAULT_LIMITS = Limits()


class Runner:
    """Runs queries over one policy. Safe to share between threads."""

    def __init__(self, policy: Policy) -> None:
        self._policy = policy
        self._graph: bytes | None = None

    def run(self, text: str, limits: Limits = DEFAULT_LIMITS) -> QueryResult:
        """Raises QueryError if the query is refused, fails, or runs out of time or memory."""
        text = _checked(text, limits)
        prefixes = STANDARD_PREFIXES | self._policy.prefixes
        graph = self._serialised()
        job = {
            "text": text,
            "prefixes": prefixes,
            "graph_bytes": len(graph),
            "seconds": limits.seconds,
            "rows": limits.rows,
            "memory_bytes": limits.memory_mib << 20,
            "result_bytes": limits.result_mib << 20,
        }
        if not _slots.acquire(timeout=limits.seconds):
            raise QueryError(f"{MAX_AT_ONCE} other queries are still running: try again later")
        try:
            code, output = _run_child(job, graph)
        finally:
            _slots.release()
        if code:
            raise QueryError(_cause_of_death(code, output, limits))
        line, _, body = output.partition(b"\n")
        head = json.loads(line)
        if "error" in head:
            raise QueryError(head["error"])
        return QueryResult(head["kind"], body, head["cut_off"], prefixes)

    def _serialised(self) -> bytes:
        with _serialising:
            if self._graph is None:
                self._graph = self._policy.whole_graph.dump(
                    format=ox.RdfFormat.N_TRIPLES, from_graph=ox.DefaultGraph()
                )
            return cast(bytes, self._graph)


def _checked(text: str, limits: Limits) -> str:
    if os.name != "posix":
        raise QueryError("queries need a POSIX system, whose resource limits confine them")
    if not (0 < limits.seconds <= _MAX_SECONDS and limits.rows > 0):
        raise QueryError("the time and row limits must be above 0, and the time a day at most")
    if not (0 < limits.memory_mib <= _MAX_MIB and 0 < limits.result_mib <= _MAX_MIB):
        raise QueryError(f"the memory and size limits must be from 1 to {_MAX_MIB:,} MiB")
    try:
        size = len(text.encode())
    except UnicodeEncodeError:
        raise QueryError("the query is not valid Unicode text") from None
    if size > MAX_QUERY_BYTES:
        raise QueryError(f"a query may have at most {MAX_QUERY_BYTES >> 10} KiB")
    text = text.removeprefix("\ufeff")
    if not text.strip():
        raise QueryError("the query is empty")
    return text


def _run_child(job: dict[str, Any], graph: bytes) -> tuple[int, bytes]:
    # It gets what Python needs to start, and so none of this process's credentials.
    environment = {
        name: value
        for name, value in os.environ.items()
        if name in ("PYTHONHOME", "PYTHONDONTWRITEBYTECODE") or name.endswith("LD_LIBRARY_PATH")
    }
    with subprocess.Popen(
        [sys.executable, "-P", "-W", "ignore", "-m", "capgate_kg.stores.child"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        env={**environment, "PYTHONPATH": os.pathsep.join(map(str, sys.path))},
        bufsize=0,
    ) as child:
        try:
            # Whole writes and reads leave the GIL free, which `communicate` takes every 4 KiB.
            with suppress(BrokenPipeError):
                _write(cast(IO[bytes], child.stdin), json.dumps(job).encode() + b"\n")
                _write(cast(IO[bytes], child.stdin), graph)
            output = cast(IO[bytes], child.stdout).read()
            complaint = cast(IO[bytes], child.stderr).read()
            code = child.wait()
        finally:
            child.kill()
    return code, complaint if code else output


def _write(pipe: IO[bytes], data: bytes) -> None:
    rest = memoryview(data)
    while rest:
        rest = rest[pipe.write(rest) :]


def _cause_of_death(code: int, complaint: bytes, limits: Limits) -> str:
    if code == -signal.SIGALRM:
        return f"the query was stopped at the time limit of {limits.seconds:g} s"
    if b"memory allocation" in complaint or b"MemoryError" in complaint:
        return f"the query was stopped at the memory limit of {limits.memory_mib:,} MiB"
    if code in (-signal.SIGSEGV, -signal.SIGBUS):
        return "the query is too long or too deeply nested for the engine"
    return f"the query's process failed with exit status {code}"
