"""`proxy --url`: the proxy's session, between a stdio client and a Streamable HTTP server."""

import asyncio
import os
import signal
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from threading import Lock, Thread
from time import monotonic, sleep

from capgate_kg.adapters.proxy import wire
from capgate_kg.adapters.proxy.pins import Pins
from capgate_kg.adapters.proxy.session import ProxySession
from capgate_kg.adapters.proxy.stdio import FINISH_SECONDS, SIGNALS, STOP_SECONDS, log, write_out
from capgate_kg.adapters.proxy.vetting import MAX_LINE_BYTES, Unfit, read_message
from capgate_kg.adapters.proxy.wire import Json
from capgate_kg.enforce.checkpoint import Checkpoint
from capgate_kg.errors import GateError
from capgate_kg.gateway.link import Heard, Transport, Unavailable, as_carried, http_client
from capgate_kg.gateway.servers_file import ServerEntry
from capgate_kg.syntax.json_lines import numbered_lines


class RemoteProxy:
    def __init__(
        self,
        entry: ServerEntry,
        checkpoint: Checkpoint,
        is_hidden: Callable[[str], bool],
        is_off_limits: Callable[[object], bool],
        pins: Pins,
    ) -> None:
        self._entry = entry
        self._session = ProxySession(
            checkpoint, is_hidden, self._to_server, self._to_client, log, is_off_limits, pins
        )
        self._writing = Lock()
        self._hearing = ThreadPoolExecutor(1)  # It can wait for the ledger, and must keep order.

    def run(self) -> None:
        """Return once the client has left or a signal has come. Raises GateError."""
        try:
            asyncio.run(self._run())
        finally:
            self._hearing.shutdown()
            self._session.server_ended()

    async def _run(self) -> None:
        self._loop = asyncio.get_running_loop()
        self._ends: asyncio.Queue[str | None] = asyncio.Queue()
        for number in SIGNALS:
            signal.signal(number, lambda *_: self._stop())
        self._session.look_for_changes()
        async with http_client(self._entry) as http:
            self._link = Transport(
                self._entry, http, lambda heard: self._hearing.submit(self._hear, heard)
            )
            self._link.ended.add_done_callback(lambda task: self._stop("the connection ended"))
            for work in (self._read_client, self._follow_policy):
                Thread(target=work, daemon=True).start()
            failure = await self._ends.get()
            self._link.close()
            await asyncio.wait([self._link.ended], timeout=STOP_SECONDS)
        if failure:
            raise GateError(failure)

    def _stop(self, failure: str | None = None) -> None:
        with suppress(RuntimeError):  # It has stopped already.
            self._loop.call_soon_threadsafe(self._ends.put_nowait, failure)

    def _read_client(self) -> None:
        failure: str | None = "the proxy failed"
        try:
            with os.fdopen(os.dup(0), "rb") as stream:
                for _, line in numbered_lines(stream, MAX_LINE_BYTES):
                    try:
                        self._session.from_client(as_carried(line, read_message(line)))
                    except Unfit as unfit:
                        self._session.turn_away(unfit)
            failure, deadline = None, monotonic() + FINISH_SECONDS
            while self._session.is_waiting() and monotonic() < deadline:
                sleep(0.02)
        finally:
            self._stop(failure)

    def _follow_policy(self) -> None:
        while True:
            sleep(1)
            self._session.look_for_changes()

    def _hear(self, heard: Heard) -> None:
        message = heard.message
        if heard.fault:
            self._session.never_arrived(message["id"])
            message["error"]["message"] = f"capgate-kg: it did not reach the server ({heard.fault})"
        if (changed := self._session.from_server(message)) != {}:
            self._to_client(changed or message)
        if heard.fault == "session lost":  # Only the client can begin another, by starting again.
            self._stop("the server has ended the session")

    def _to_server(self, message: Json) -> bool:
        try:
            asyncio.run_coroutine_threadsafe(self._link.send(message), self._loop).result()
        except (Unavailable, RuntimeError):
            return False
        return True

    def _to_client(self, message: object) -> None:
        with self._writing:
            if not write_out(wire.encode(message)):
                self._stop()
