"""Many servers as one: the lists, and which server a request is for. It knows no HTTP."""

import asyncio
from collections.abc import Collection, Sequence
from contextlib import suppress
from math import inf
from time import monotonic

from mcp.shared.inbound import validate_mcp_param_headers
from mcp.shared.uri_template import UriTemplate
from mcp_types import INVALID_PARAMS

from capgate_kg.adapters.proxy import wire
from capgate_kg.adapters.proxy.methods import RETRY_KEYS, TOOL_CALL
from capgate_kg.adapters.proxy.pins import Pins
from capgate_kg.adapters.proxy.wire import Json, member
from capgate_kg.gateway.calls import Routed, ToolCalls
from capgate_kg.gateway.clients import Exchange
from capgate_kg.gateway.link import Unavailable
from capgate_kg.gateway.servers_file import SEPARATOR, ServerEntry
from capgate_kg.gateway.upstream import PROMPTS, RESOURCES, TEMPLATES, TOOLS, Listable, Upstream
from capgate_kg.service.state import Service
from capgate_kg.text import quoted

LIST_SECONDS = 5
START_SECONDS = 20
"""How long a slow server can hold up the others' lists: at any time, and from the start."""
PINNED_SECONDS = 1
"""How long a pinned tool's definition is taken on trust, if its server announces no change."""
MAX_ROUNDS = 20


class Rejection(Exception):
    """A JSON-RPC error, for a request that was not judged."""

    def __init__(self, code: int, words: str, data: object = None) -> None:
        self.error = {"code": code, "message": words} | ({} if data is None else {"data": data})


class Gateway:
    def __init__(
        self, service: Service, entries: Sequence[ServerEntry], pins: Pins, asking: Collection[str]
    ) -> None:
        self.service, self.pins = service, pins
        self.servers = {entry.name: Upstream(entry) for entry in entries}
        self.calls = ToolCalls(service, self.servers.values(), pins, asking)
        self._started = monotonic()

    def start(self) -> None:
        for server in self.servers.values():
            server.fetch(TOOLS, 0)

    async def stop(self) -> None:
        await asyncio.gather(*(server.stop() for server in self.servers.values()))
        await self.calls.unanswered.stop()

    def reached_by(self, exchange: Exchange) -> Collection[Upstream]:
        return [exchange.only] if exchange.only else self.servers.values()

    async def listing(self, exchange: Exchange, kind: Listable) -> list[Json]:
        """A server that is down keeps its last list, so that a call to it is told why it fails."""
        servers, owner, only = self.reached_by(exchange), exchange.client.owner, exchange.only
        await self._refresh(servers, kind, 0)
        if kind is TOOLS:
            tools = await self.service.reviews.run(self.calls.offered, owner)
            prefix = only.prefix if only else ""
            return [
                {**tool, "name": tool["name"].removeprefix(prefix)}
                for tool in tools
                if tool["name"].startswith(prefix)
            ]
        is_denied = self.service.gate_for_tools().always_denied
        if await self.service.reviews.run(is_denied, owner.agent, kind.used_by, owner.user):
            return []
        return [
            {**item, "name": server.prefix + name} if kind is PROMPTS and not only else item
            for server in servers
            for name, item in server.known[kind].items()
        ]

    async def call(self, exchange: Exchange) -> Json:
        """The response. An older client is asked any questions from here."""
        message = exchange.message
        for _ in range(MAX_ROUNDS):
            response = await self._round(exchange, message)
            result = response.get("result", {})
            if exchange.client.is_modern or result.get("resultType") != "input_required":
                return response
            answers = {}
            for key, question in (result.get("inputRequests") or {}).items():
                answers[key] = (await exchange.ask(question)).get("result") or {"action": "cancel"}
            retry = dict(zip(RETRY_KEYS, (result["requestState"], answers), strict=True))
            message = {**message, "params": message["params"] | retry}
        raise Rejection(wire.INTERNAL_ERROR, f"it still needs input after {MAX_ROUNDS} rounds")

    async def _round(self, exchange: Exchange, message: Json) -> Json:
        routed = await self._routed(exchange, message)
        server, method = routed.server, message["method"]
        try:
            if method == TOOL_CALL:
                await self._check_tool(exchange, server, routed.own_names(routed.message["params"]))
            response = await self.calls.make(exchange, routed)
        except Unavailable as error:
            words = f"capgate-kg: it did not run. The server {server.name} is unavailable: {error}."
            if method != TOOL_CALL:
                raise Rejection(wire.INTERNAL_ERROR, words) from None
            content = [{"type": "text", "text": words}]
            return wire.result(message["id"], {"content": content, "isError": True})
        if method == "resources/subscribe" and "result" in response:
            exchange.client.subscriptions.add((server.name, message["params"]["uri"]))
        return response

    async def _check_tool(self, exchange: Exchange, server: Upstream, params: Json) -> None:
        """Have its definition as it now stands, for the pins and for the mirrored headers."""
        fetching = server.fetch(TOOLS, PINNED_SECONDS if self.pins.are_used() else inf)[1]
        schema = member(await asyncio.shield(fetching), params["name"], "inputSchema")
        if exchange.client.is_modern and isinstance(args := params.get("arguments") or {}, dict):  # noqa: SIM102
            if mismatch := validate_mcp_param_headers(schema, args, exchange.headers):
                raise Rejection(mismatch.code, mismatch.message)

    async def _routed(self, exchange: Exchange, message: Json) -> Routed:
        params = message["params"]
        is_reference = message["method"] == "completion/complete"
        subject = params.get("ref") if is_reference else params
        by_uri = message["method"].startswith("resources/") or (
            is_reference and member(subject, "type") == "ref/resource"
        )
        key = "uri" if by_uri else "name"
        if not isinstance(name := member(subject, key), str):
            raise Rejection(INVALID_PARAMS, f"it needs a {key}, as text")
        if by_uri:
            # A URI does not say whose it is, and a rule must be able to.
            holder = await self._holder(exchange, name)
            judged = {**message, "params": params | {"server": holder.name}}
            return Routed(holder, judged, lambda p: {k: v for k, v in p.items() if k != "server"})
        name = exchange.only.prefix + name if exchange.only else name
        start, _, own = name.partition(SEPARATOR)
        if not own or start not in self.servers:
            words = f"Unknown name {quoted(name)}: each is SERVER{SEPARATOR}NAME, as in the list"
            raise Rejection(INVALID_PARAMS, words)

        def named(name: str, params: Json) -> Json:
            return params | ({"ref": {**subject, "name": name}} if is_reference else {"name": name})

        judged = {**message, "params": named(name, params)}
        return Routed(self.servers[start], judged, lambda params: named(own, params))

    async def _holder(self, exchange: Exchange, uri: str) -> Upstream:
        """The one server that lists a URI, or else a template for it, or else its scheme."""
        if len(servers := self.reached_by(exchange)) == 1:
            return next(iter(servers))
        await asyncio.gather(
            *(self._refresh(servers, k, LIST_SECONDS) for k in (RESOURCES, TEMPLATES))
        )
        fit = {server: _fit(server, uri) for server in servers}
        best = [server for server in servers if fit[server] == max(fit.values()) > 0]
        if len(best) > 1:
            words = "Several servers have this resource: ask one of them, at /mcp/SERVER"
            raise Rejection(INVALID_PARAMS, words, {"uri": uri})
        if not best:
            raise Rejection(INVALID_PARAMS, "Resource not found", {"uri": uri})
        return best[0]

    async def _refresh(self, servers: Collection[Upstream], kind: Listable, max_age: float) -> None:
        for began, task in [server.fetch(kind, max_age) for server in servers]:
            if not task.done():
                deadline = max(began + LIST_SECONDS, self._started + START_SECONDS)
                await asyncio.wait([task], timeout=max(0, deadline - monotonic()))


def _fit(server: Upstream, uri: str) -> int:
    listed = [*server.known[RESOURCES], *server.known[TEMPLATES]]
    if uri in listed:
        return 3
    for template in server.known[TEMPLATES]:
        with suppress(ValueError):
            if UriTemplate.parse(template).match(uri) is not None:
                return 2
    return any(each.partition(":")[0] == uri.partition(":")[0] for each in listed)
