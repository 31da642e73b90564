"""Streamable HTTP at `/mcp`, behind the service's own sign-in. The SDK checks the headers."""

from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from functools import partial
from time import monotonic

from fastapi import FastAPI, Response
from mcp.server.streamable_http import MCP_SESSION_ID_HEADER, check_accept_headers
from mcp.shared import inbound
from mcp_types import HEADER_MISMATCH, INVALID_REQUEST
from mcp_types.version import HANDSHAKE_PROTOCOL_VERSIONS

from capgate_kg.adapters.proxy import wire
from capgate_kg.adapters.proxy.methods import is_modern
from capgate_kg.adapters.proxy.vetting import Unfit, read_message
from capgate_kg.adapters.proxy.wire import Json, as_id, member
from capgate_kg.enforce.recent import Recent
from capgate_kg.gateway import protocol
from capgate_kg.gateway.clients import Client, Exchange, Owner, capabilities_in, new_session_id
from capgate_kg.gateway.gateway import Gateway
from capgate_kg.gateway.link import as_carried
from capgate_kg.gateway.streaming import Reply, refusal
from capgate_kg.gateway.upstream import Upstream
from capgate_kg.service.replies import Refusal
from capgate_kg.service.routing import GuardedRoute, Visit, open_to

IDLE_SECONDS = 1800
MAX_CLIENTS = 10_000


class McpEndpoint:
    def __init__(self, gateway: Gateway) -> None:
        self._gateway = gateway
        self._clients: dict[object, Client] = {}  # The longest unseen comes first.
        self._ended = Recent[bool](MAX_CLIENTS)
        for server in gateway.servers.values():
            server.on_notification = partial(self._pass_on, server)

    def mount(self, app: FastAPI) -> None:
        @open_to(("agent", "human"))
        async def mcp(visit: Visit) -> Response:
            return self._answer(visit)

        app.router.routes[:0] = [
            GuardedRoute(path, mcp, methods=["POST", "GET", "DELETE"], include_in_schema=False)
            for path in ("/mcp", "/mcp/", "/mcp/{server}")
        ]
        self._gateway.service.companions.append(self._running())

    @asynccontextmanager
    async def _running(self) -> AsyncIterator[None]:
        try:
            self._gateway.start()
            yield
        finally:
            await self._gateway.stop()

    def _answer(self, visit: Visit) -> Response:
        only = None
        if (name := visit.path_params.get("server")) is not None:  # noqa: SIM102
            if (only := self._gateway.servers.get(name)) is None:
                raise Refusal(404, "no-route", "the gateway has no server of that name")
        message: Json = {}
        if visit.method == "POST":
            if visit.media_type != "application/json":
                return refusal(415, {}, INVALID_REQUEST, "the body must be application/json")
            if not all(check_accept_headers(visit)):
                words = "a client must accept application/json and text/event-stream"
                return refusal(406, {}, INVALID_REQUEST, words)
            try:
                message = as_carried(visit.content, read_message(visit.content))
            except Unfit as unfit:
                error = unfit.reply or wire.error(None, INVALID_REQUEST, str(unfit))
                return Response(wire.encode(error), 400, media_type="application/json")
        version = visit.headers.get(inbound.MCP_PROTOCOL_VERSION_HEADER)
        if version not in (None, *HANDSHAKE_PROTOCOL_VERSIONS) or is_modern(message):
            return self._modern(visit, message, only)
        return self._older(visit, message, only)

    def _modern(self, visit: Visit, message: Json, only: Upstream | None) -> Response:
        if visit.method != "POST":
            return Response(status_code=405, headers={"Allow": "POST"})
        if "method" not in message:
            return refusal(400, {}, INVALID_REQUEST, "this version takes no response")
        if "id" not in message:
            return Response(status_code=202)
        if twice := inbound.find_duplicated_routing_header(visit.headers.items()):
            return refusal(400, message, HEADER_MISMATCH, f"the header {twice} is given twice")
        found = inbound.classify_inbound_request(message, headers=visit.headers)
        if isinstance(found, inbound.InboundLadderRejection):
            return refusal(400, message, found.code, found.message, found.data)
        owner = _owner(visit)
        return self._reply(visit, self._client(owner, owner, None), message, only)

    def _older(self, visit: Visit, message: Json, only: Upstream | None) -> Response:
        owner, method = _owner(visit), message.get("method")
        id = visit.headers.get(MCP_SESSION_ID_HEADER)
        if method == "initialize":
            id = new_session_id(owner, member(message, "params", "capabilities"))
        if id is None:
            return refusal(400, message, INVALID_REQUEST, "it needs the Mcp-Session-Id header")
        if (capabilities := capabilities_in(owner, id)) is None or self._ended.get(id):
            return refusal(404, message, INVALID_REQUEST, "Session not found")
        client = self._client(id, owner, capabilities)
        if visit.method == "DELETE":
            self._ended.put(id, True)
            self._clients.pop(id).close()
            return Response()
        if visit.method == "GET":
            return self._reply(visit, client, {}, only, self._stream)
        if method is not None and "id" in message:
            reply = self._reply(visit, client, message, only)
            reply.extra_headers[MCP_SESSION_ID_HEADER] = id
            return reply
        if method is None:
            answer = client.questions.get(as_id(message.get("id")))
            if answer is None or answer.done():
                words = "no such question is open here: replicas need affinity by Mcp-Session-Id"
                return refusal(400, {}, INVALID_REQUEST, words)
            answer.set_result(message)
        elif method == "notifications/cancelled":
            for exchange in client.exchanges:
                if exchange.message.get("id", ()) == member(message, "params", "requestId"):
                    exchange.cancel()
        return Response(status_code=202)

    def _reply(
        self,
        visit: Visit,
        client: Client,
        message: Json,
        only: Upstream | None,
        work: Callable[[Gateway, Exchange], Awaitable[Json | None]] = protocol.respond,
    ) -> Reply:
        exchange = Exchange(client, message, only, visit.headers, visit.sign_in)
        return Reply(exchange, partial(work, self._gateway), self._gateway.calls.close)

    async def _stream(self, gateway: Gateway, exchange: Exchange) -> None:
        if (earlier := exchange.client.stream) is not None:
            earlier.cancel()
        exchange.client.stream = exchange
        await protocol.announce_changes(gateway, exchange, lambda _: True, {})

    def _client(self, key: object, owner: Owner, capabilities: Json | None) -> Client:
        """To forget an idle one loses only its sessions with remote servers."""
        client = self._clients.pop(key, None) or Client(owner, capabilities)
        client.last_seen = now = monotonic()
        for _ in range(min(2, len(self._clients))):
            oldest = self._clients[first := next(iter(self._clients))]
            if len(self._clients) < MAX_CLIENTS and now - oldest.last_seen < IDLE_SECONDS:
                break
            del self._clients[first]
            if oldest.exchanges:
                self._clients[first], oldest.last_seen = oldest, now
            else:
                oldest.close()
        self._clients[key] = client
        return client

    def _pass_on(self, server: Upstream, notification: Json) -> None:
        if notification["method"] == "notifications/resources/updated":
            for client in self._clients.values():
                client.take_update(server, notification)


def _owner(visit: Visit) -> Owner:
    return Owner(visit.caller.name, visit.caller.acting_for)
