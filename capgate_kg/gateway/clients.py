"""What the gateway keeps about a client, and one request's way back to it."""

import asyncio
from base64 import urlsafe_b64decode, urlsafe_b64encode
from collections.abc import Awaitable, Callable, Mapping
from secrets import token_hex
from time import monotonic
from typing import NamedTuple, get_args

from mcp_types import LOG_LEVEL_META_KEY, METHOD_NOT_FOUND, LoggingLevel

from capgate_kg.adapters.proxy import wire
from capgate_kg.adapters.proxy.wire import Id, Json, member
from capgate_kg.gateway.connection import Connection, in_background
from capgate_kg.gateway.link import Unavailable
from capgate_kg.gateway.upstream import Upstream, is_spent
from capgate_kg.ledger.digests import digest_of
from capgate_kg.ledger.notes import Note

LEVELS = get_args(LoggingLevel)
MAX_UNREAD = 1000

_ASKS = {
    "elicitation/create": "elicitation",
    "sampling/createMessage": "sampling",
    "roots/list": "roots",
}
_FEATURES = ("form", "url", "tools", "context")


class Owner(NamedTuple):
    """Who makes the calls, as the caller's token says."""

    agent: str
    user: str | None


def new_session_id(owner: Owner, declared: object) -> str:
    """It holds what the client can do, so that any replica can take the session up."""
    capabilities: Json = {
        name: {feature: {} for feature in _FEATURES if feature in features}
        for name in _ASKS.values()
        if isinstance(features := member(declared, name), dict)
    }
    return _sealed(
        owner, f"{token_hex(16)}.{urlsafe_b64encode(wire.encode(capabilities)).decode()}"
    )


def capabilities_in(owner: Owner, session_id: str) -> Json | None:
    """None unless it is this owner's. To forge one gains no more than `initialize` gives."""
    start = session_id.rpartition(".")[0]
    try:
        found = wire.decode(urlsafe_b64decode(start.partition(".")[2]))
    except ValueError:
        return None
    is_plain = isinstance(found, dict) and len(session_id) < 500
    return found if is_plain and session_id == _sealed(owner, start) else None


def _sealed(owner: Owner, start: str) -> str:
    return f"{start}.{digest_of([*owner, start])[:24]}"


class Client:
    """A session of the older protocol, or else all of one owner's requests on 2026-07-28."""

    def __init__(self, owner: Owner, capabilities: Json | None) -> None:
        self.owner = owner
        self.is_modern = capabilities is None
        self.capabilities = capabilities or {}
        self.log_level = LEVELS[0]
        self.last_seen = monotonic()
        self.exchanges: set[Exchange] = set()
        self.questions: dict[Id | None, asyncio.Future[Json]] = {}
        self.subscriptions: set[tuple[str, str]] = set()  # Of a server and a URI.
        self.stream: Exchange | None = None
        self._connections: dict[str, asyncio.Task[Connection | None]] = {}

    async def connection(self, server: Upstream) -> Connection:
        """Where a remote server keeps sessions, no two clients share one. Raises Unavailable."""
        shared = await server.shared()
        if server.entry.transport == "stdio" or (self.is_modern and shared.is_modern):
            return shared

        def notify(message: Json) -> None:
            if not self.take_update(server, message):
                server.hear({**message, "params": {}})  # Only a change of lists is everybody's.

        task = self._connections.get(server.name)
        if task is None or is_spent(task):
            task = in_background(server.own(self.capabilities, notify))
            self._connections[server.name] = task
        if (own := await asyncio.shield(task)) is None and not shared.is_modern:
            self._connections.pop(server.name, None)
            raise Unavailable("it refused to open a session")
        return own or shared

    def take_update(self, server: Upstream, message: Json) -> bool:
        if message["method"] != "notifications/resources/updated":
            return False
        if (
            self.stream
            and (server.name, str(member(message, "params", "uri"))) in self.subscriptions
        ):
            self.stream.notify(message)
        return True

    def close(self) -> None:
        for exchange in self.exchanges:
            exchange.cancel()
        for task in self._connections.values():
            task.add_done_callback(_close)


def _close(task: asyncio.Task[Connection | None]) -> None:
    if not task.cancelled() and not is_spent(task) and (connection := task.result()):
        connection.close()


class Exchange:
    """One HTTP request. `outbox` has what goes back, of which a response or None is the last."""

    def __init__(
        self,
        client: Client,
        message: Json,
        only: Upstream | None,
        headers: Mapping[str, str],
        sign_in: Callable[[], Awaitable[None]],
    ) -> None:
        """`only` is the one server that its URL names. `sign_in` checks the token again."""
        self.client, self.message, self.only = client, message, only
        self.headers, self.sign_in = headers, sign_in
        self.outbox: asyncio.Queue[Json | None] = asyncio.Queue()
        self.task: asyncio.Task[None] | None = None
        self.is_abandoned = False
        self.sent: Note | None = None  # The call's, once a server may have run it.
        self._questions: list[Id] = []

    def notify(self, notification: Json) -> None:
        if notification["method"] == "notifications/message":
            least = member(self.message, "params", "_meta", LOG_LEVEL_META_KEY)
            level = member(notification, "params", "level")
            if least not in LEVELS or level not in LEVELS[LEVELS.index(least) :]:
                return
        if self.outbox.qsize() < MAX_UNREAD:
            self.outbox.put_nowait(notification)

    async def ask(self, request: Json) -> Json:
        """Put a question to a client of the older protocol, on this request's stream."""
        method = str(request.get("method"))
        if self.is_abandoned or _ASKS.get(method) not in self.client.capabilities:
            return {"error": {"code": METHOD_NOT_FOUND, "message": "the client cannot be asked"}}
        self._questions.append(id := token_hex(16))
        self.client.questions[id] = answer = asyncio.get_running_loop().create_future()
        params = request.get("params") or {}
        self.outbox.put_nowait({"jsonrpc": "2.0", "id": id, "method": method, "params": params})
        try:
            response = await answer
        finally:
            del self.client.questions[id]
        return {key: response[key] for key in ("result", "error") if key in response}

    def cancel(self) -> None:
        self.abandon()
        if self.task is not None:
            self.task.cancel()

    def abandon(self) -> None:
        """Nobody will read its answer, nor answer its questions."""
        self.is_abandoned = True
        for answer in filter(None, map(self.client.questions.get, self._questions)):
            if not answer.done():
                answer.set_result(wire.error(None, wire.INTERNAL_ERROR, "the client has left"))
