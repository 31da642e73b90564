"""Asking a stdio MCP server for its tools, without the SDK. No tool is ever called."""

import io
import os
import signal
import subprocess
import tempfile
from codecs import BOM_UTF8
from collections.abc import Iterator, Sequence
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from itertools import count
from threading import Thread
from typing import IO, Any, cast

from capgate_kg.adapters.drafting.tools import MAX_BYTES, MAX_TOOLS, DraftError
from capgate_kg.syntax import json_text
from capgate_kg.text import quoted, shorten
from capgate_kg.version import VERSION

_CLIENT = {"name": "capgate-kg", "version": VERSION}
_HANDSHAKE = {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": _CLIENT}
_META = {
    "io.modelcontextprotocol/protocolVersion": "2026-07-28",
    "io.modelcontextprotocol/clientCapabilities": {},
    "io.modelcontextprotocol/clientInfo": _CLIENT,
}
_GRACE = 2  # Seconds for the server to stop, before each harder way of asking.
_STDERR_BYTES, _STDERR_LINES = 2000, 5


def list_tools(command: Sequence[str], timeout: float) -> list[Any]:
    """The definitions on every page of the server's `tools/list`. Raises DraftError."""
    with tempfile.TemporaryFile() as stderr:
        try:
            with _running(command, stderr) as server:
                # In a thread, so that one timeout covers every read and write.
                answer: Future[list[Any]] = Future()
                Thread(target=_Exchange(server).run, args=[answer], daemon=True).start()
                return answer.result(timeout)
        except TimeoutError:
            failure = f"the server listed no tools in {timeout:g} s (--timeout allows longer)"
        except DraftError as error:
            failure = str(error)
        stderr.seek(max(0, stderr.seek(0, os.SEEK_END) - _STDERR_BYTES))
        said = stderr.read(_STDERR_BYTES).decode(errors="replace").strip().splitlines()
    raise DraftError("\n".join([failure, *(f"server: {line}" for line in said[-_STDERR_LINES:])]))


@contextmanager
def _running(command: Sequence[str], stderr: IO[bytes]) -> Iterator[subprocess.Popen[bytes]]:
    pipe = subprocess.PIPE
    try:
        # In a session of its own, so that what it starts (as npx does) can be stopped with it.
        server = subprocess.Popen(
            command, bufsize=0, stdin=pipe, stdout=pipe, stderr=stderr, start_new_session=True
        )
    except OSError as error:
        raise DraftError(f"cannot start {quoted(command[0])}: {error.strerror}") from None
    try:
        yield server
    finally:
        _stop(server)


def _stop(server: subprocess.Popen[bytes]) -> None:
    try:
        cast(IO[bytes], server.stdin).close()
        server.wait(_GRACE)
    except subprocess.TimeoutExpired:
        server.terminate()
        with suppress(subprocess.TimeoutExpired):
            server.wait(_GRACE)
    finally:
        if os.name == "posix":
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(server.pid, signal.SIGKILL)
        server.wait()


class _Exchange:
    def __init__(self, server: subprocess.Popen[bytes]) -> None:
        self._input = cast(IO[bytes], server.stdin)
        self._output = io.BufferedReader(cast(io.RawIOBase, server.stdout))
        self._ids = count(1)
        self._room = MAX_BYTES

    def run(self, answer: Future[list[Any]]) -> None:
        try:
            with self._output:
                answer.set_result(self._tools())
        except (EOFError, OSError):
            answer.set_exception(DraftError("the server stopped before it listed its tools"))
        except Exception as error:  # noqa: BLE001 - It is raised again in the waiting thread.
            answer.set_exception(error)

    def _tools(self) -> list[Any]:
        # The handshake goes first: an older server may stay silent on anything before it, while
        # one that has only the newer protocol refuses it at once.
        params: dict[str, Any] = {}
        if "result" in self._ask("initialize", _HANDSHAKE):
            self._send(method="notifications/initialized")
        else:
            params["_meta"] = _META
        tools: list[Any] = []
        for _ in range(MAX_TOOLS):
            reply = self._ask("tools/list", params)
            page = reply.get("result")
            if not isinstance(page, dict) or not isinstance(page.get("tools"), list):
                said = shorten(json_text.dumps(reply.get("error", page)), 300)
                raise DraftError(f"the server answered tools/list with {said}")
            tools += page["tools"]
            if page.get("nextCursor") in (None, ""):
                return tools
            params["cursor"] = page["nextCursor"]
        raise DraftError(f"the server's list did not end after {MAX_TOOLS:,} pages")

    def _ask(self, method: str, params: dict[str, Any]) -> dict[str, Any]:
        asked = next(self._ids)
        self._send(id=asked, method=method, params=params)
        while True:
            message = self._receive()
            if "method" not in message:
                if message.get("id") == asked or ("error" in message and message.get("id") is None):
                    return message
            elif message["method"] == "ping":
                self._send(id=message.get("id"), result={})
            elif "id" in message:
                self._send(id=message["id"], error={"code": -32601, "message": "Not supported"})

    def _send(self, **message: Any) -> None:
        data = (json_text.dumps({"jsonrpc": "2.0", **message}) + "\n").encode()
        while data:
            data = data[self._input.write(data) :]

    def _receive(self) -> dict[str, Any]:
        while line := self._output.readline(self._room + 1):
            self._room -= len(line)
            if self._room < 0:
                raise DraftError(f"the server sent more than {MAX_BYTES >> 20} MiB")
            line = line.removeprefix(BOM_UTF8)
            if b'"jsonrpc"' in line and line.lstrip().startswith(b"{"):  # Not a banner or a log.
                try:
                    return cast(dict[str, Any], json_text.loads(line))
                except ValueError as error:
                    raise DraftError(f"the server sent a bad message: {error}") from None
        raise EOFError
