"""Many requests over one link, in whichever generation of the protocol the server speaks.

Requests are given in the form of 2026-07-28, where each says what its client can do.
"""

import asyncio
from collections.abc import Callable, Coroutine
from contextlib import suppress
from itertools import count
from typing import Any, NamedTuple, Protocol

import httpx2
from mcp_types import (
    CLIENT_CAPABILITIES_META_KEY,
    CLIENT_INFO_META_KEY,
    LOG_LEVEL_META_KEY,
    METHOD_NOT_FOUND,
    PROTOCOL_VERSION_META_KEY,
)
from mcp_types.version import LATEST_HANDSHAKE_VERSION, LATEST_MODERN_VERSION

from capgate_kg.adapters.proxy import wire
from capgate_kg.adapters.proxy.wire import Id, Json, as_id, member
from capgate_kg.gateway.link import Heard, Transport, Unavailable
from capgate_kg.gateway.servers_file import ServerEntry
from capgate_kg.text import shorten
from capgate_kg.version import VERSION

ITSELF = {"name": "capgate-kg", "version": VERSION}
PROBE_SECONDS = 10  # An older server may say nothing to a method that it does not know.

_OWN_META = {
    PROTOCOL_VERSION_META_KEY: LATEST_MODERN_VERSION,
    CLIENT_CAPABILITIES_META_KEY: {},
    CLIENT_INFO_META_KEY: ITSELF,
}
_ENVELOPE = {*_OWN_META, LOG_LEVEL_META_KEY}
_RUNNING: set[asyncio.Task[Any]] = set()


class SessionLost(Unavailable):
    """The server has forgotten this connection. A new one may serve."""


class Listener(Protocol):
    """Takes what a server says in the course of one request."""

    def notify(self, notification: Json) -> None: ...

    async def ask(self, request: Json) -> Json:
        """The client's `result` or `error`, under that key."""


class _Waiting(NamedTuple):
    answer: asyncio.Future[Heard]
    listener: Listener | None
    progress_token: object


def in_background(work: Coroutine[Any, Any, Any]) -> asyncio.Task[Any]:
    """Kept until it ends, since the loop holds tasks weakly. Its failure is for its waiters."""
    task = asyncio.create_task(work)
    _RUNNING.add(task)
    task.add_done_callback(_RUNNING.discard)
    task.add_done_callback(lambda _: task.cancelled() or task.exception())
    return task


class Connection:
    """`notify` takes the notifications that belong to no request."""

    def __init__(
        self, entry: ServerEntry, http: httpx2.AsyncClient | None, notify: Callable[[Json], object]
    ) -> None:
        self.link = Transport(entry, http, self._hear)
        self.is_modern = True
        self.is_closed = False
        self.capabilities: object = None
        self._notify = notify
        self._ids = count(1)
        self._waiting: dict[Id | None, _Waiting] = {}
        self.link.ended.add_done_callback(self._abandon_all)

    async def discover(self) -> bool:
        """Whether the server speaks 2026-07-28. Raises Unavailable."""
        self.is_modern = True
        with suppress(TimeoutError):
            found = await asyncio.wait_for(self.request("server/discover", {}), PROBE_SECONDS)
            self.capabilities = member(found, "result", "capabilities")
            versions = member(found, "result", "supportedVersions")
            return isinstance(versions, list) and LATEST_MODERN_VERSION in versions
        return False

    async def initialize(self, capabilities: Json) -> str | None:
        """The server's objection to the older handshake, if it has one. Raises Unavailable."""
        self.is_modern = False
        hello = {"protocolVersion": LATEST_HANDSHAKE_VERSION, "clientInfo": ITSELF}
        found = await self.request("initialize", {**hello, "capabilities": capabilities})
        if "error" in found:
            return shorten(found["error"]["message"], 300)
        self.capabilities = member(found, "result", "capabilities")
        await self.link.send(wire.notification("notifications/initialized", {}))
        return None

    async def request(self, method: str, params: Json, listener: Listener | None = None) -> Json:
        """The response. To cancel this cancels the request. Raises Unavailable."""
        id, meta = next(self._ids), _OWN_META | params.get("_meta", {})
        answer = asyncio.get_running_loop().create_future()
        self._waiting[id] = _Waiting(answer, listener, meta.get("progressToken"))
        if "progressToken" in meta:
            meta["progressToken"] = id  # Two clients may choose the same.
        if not self.is_modern:
            meta = {key: value for key, value in meta.items() if key not in _ENVELOPE}
        params = {key: value for key, value in params.items() if key != "_meta"}
        params |= {"_meta": meta} if meta else {}
        try:
            await self.link.send({"jsonrpc": "2.0", "id": id, "method": method, "params": params})
            heard: Heard = await answer
        except asyncio.CancelledError:
            if method not in ("initialize", "server/discover"):
                cancellation = wire.notification("notifications/cancelled", {"requestId": id})
                in_background(self.link.send(cancellation))
            raise
        finally:
            del self._waiting[id]
        if heard.fault == "session lost":
            self.close()
            raise SessionLost("it has forgotten the gateway's session")
        if heard.fault:
            raise Unavailable("it cannot be reached")
        return heard.message

    def close(self) -> None:
        self.is_closed = True
        self.link.close()

    def _hear(self, heard: Heard) -> None:
        message = heard.message
        if "method" not in message:
            waiting = self._waiting.get(as_id(message.get("id")))
            if waiting and not waiting.answer.done():
                waiting.answer.set_result(heard)
            return
        # Whose it is must be certain: a connection can serve many callers.
        token = as_id(member(message, "params", "progressToken"))
        is_progress = message["method"] == "notifications/progress"
        waiting = self._waiting.get(token if is_progress else heard.during)
        listener = waiting.listener if waiting else None
        if "id" in message:
            in_background(self._answer(message, listener))
        elif waiting and listener and is_progress:
            if waiting.progress_token is not None:
                message["params"]["progressToken"] = waiting.progress_token
                listener.notify(message)
        elif listener and message["method"] == "notifications/message":
            listener.notify(message)
        else:
            self._notify(message)

    async def _answer(self, request: Json, listener: Listener | None) -> None:
        id = request["id"]
        if request["method"] == "ping":
            response = wire.result(id, {})
        elif listener is None:
            response = wire.error(id, METHOD_NOT_FOUND, "the gateway has no client to ask")
        else:
            response = {"jsonrpc": "2.0", "id": id, **await listener.ask(request)}
        await self.link.send(response)

    def _abandon_all(self, _: object) -> None:
        self.is_closed = True
        words = "capgate-kg: the server ended before it answered, so the call may have run"
        for id in self._waiting:
            self._hear(Heard(wire.error(id, wire.INTERNAL_ERROR, words), None, None))
