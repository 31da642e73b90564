"""Answering each method, in the generation of the protocol that the client speaks."""

import asyncio
from collections.abc import Callable

from mcp_types import (
    CLIENT_CAPABILITIES_META_KEY,
    INVALID_PARAMS,
    LOG_LEVEL_META_KEY,
    METHOD_NOT_FOUND,
    PROTOCOL_VERSION_META_KEY,
    SERVER_INFO_META_KEY,
)
from mcp_types.version import (
    HANDSHAKE_PROTOCOL_VERSIONS,
    LATEST_HANDSHAKE_VERSION,
    LATEST_MODERN_VERSION,
    MODERN_PROTOCOL_VERSIONS,
)

from capgate_kg.adapters.proxy import wire
from capgate_kg.adapters.proxy.methods import LISTEN, TOOL_CALL
from capgate_kg.adapters.proxy.session import CACHING, SUBSCRIPTION
from capgate_kg.adapters.proxy.wire import Json, member
from capgate_kg.gateway.clients import LEVELS, Exchange
from capgate_kg.gateway.connection import ITSELF
from capgate_kg.gateway.gateway import Gateway, Rejection
from capgate_kg.gateway.upstream import CHANGES, KINDS

LOOK_SECONDS = 0.5

_JUDGED = (TOOL_CALL, "prompts/get", "resources/read", "completion/complete")
_CACHEABLE = (*KINDS, "resources/read", "server/discover")
_ONLY_MODERN = ("resultType", *CACHING)
_TASKS = "io.modelcontextprotocol/tasks"
_CAPABILITIES: Json = {name: {"listChanged": True} for name in CHANGES.values()}
_CAPABILITIES |= {"completions": {}, "logging": {}}


async def respond(gateway: Gateway, exchange: Exchange) -> Json:
    message, is_modern = exchange.message, exchange.client.is_modern
    method = message["method"]
    try:
        message["params"] = params = _with_envelope(exchange)
        if method in _JUDGED or (method == "resources/subscribe" and not is_modern):
            response = await gateway.call(exchange)
        elif kind := KINDS.get(method):
            if params.get("cursor") is not None:
                raise Rejection(INVALID_PARAMS, "there is no such cursor: a list is one page")
            response = wire.result(message["id"], {kind.key: await gateway.listing(exchange, kind)})
        else:
            own = _own_answer if is_modern else _own_older_answer
            response = wire.result(message["id"], await own(gateway, exchange))
    except Rejection as rejection:
        return {"jsonrpc": "2.0", "id": message["id"], "error": rejection.error}
    if (result := response.get("result")) is None:
        return response
    if is_modern:
        result = {"resultType": "complete", **result}
        if result["resultType"] == "complete" and method in _CACHEABLE:
            result |= CACHING
        meta = result["_meta"] if isinstance(result.get("_meta"), dict) else {}
        result["_meta"] = meta | {SERVER_INFO_META_KEY: ITSELF}
    else:
        result = {key: value for key, value in result.items() if key not in _ONLY_MODERN}
        # The older protocol has only objects there, and its clients refuse anything else.
        if not isinstance(result.get("structuredContent", {}), dict):
            del result["structuredContent"]
        for tool in result["tools"] if method == "tools/list" else ():
            if member(tool, "outputSchema", "type") != "object":
                tool.pop("outputSchema", None)
    return {**response, "result": result}


async def announce_changes(
    gateway: Gateway, exchange: Exchange, is_wanted: Callable[[str], object], params: Json
) -> None:
    """Until the service stops, or the token does."""
    service = gateway.service

    def state(capability: str) -> object:
        counts = [server.changes[capability] for server in gateway.reached_by(exchange)]
        return counts, service.live.current.policy.digest, gateway.pins.stamp()

    seen = {method: state(name) for method, name in CHANGES.items() if is_wanted(name)}
    while not service.watch.stopped:
        await asyncio.sleep(LOOK_SECONDS)
        await exchange.sign_in()
        for method, before in seen.items():
            seen[method] = state(CHANGES[method])
            if seen[method] != before:
                exchange.notify(wire.notification(method, params))


def _with_envelope(exchange: Exchange) -> Json:
    """Its params in the form of 2026-07-28. No task is asked for, as the gateway follows none."""
    client = exchange.client
    params = {k: v for k, v in (exchange.message.get("params") or {}).items() if k != "task"}
    meta = params.get("_meta") or {}
    if not isinstance(meta, dict):
        raise Rejection(INVALID_PARAMS, "_meta must be an object")
    if not client.is_modern:
        meta[PROTOCOL_VERSION_META_KEY] = LATEST_MODERN_VERSION
        meta[CLIENT_CAPABILITIES_META_KEY] = client.capabilities
        meta[LOG_LEVEL_META_KEY] = client.log_level
    elif not isinstance(declared := meta[CLIENT_CAPABILITIES_META_KEY], dict):
        raise Rejection(INVALID_PARAMS, "the client's capabilities must be an object")
    elif isinstance(declared.get("extensions"), dict):
        declared["extensions"].pop(_TASKS, None)
    return {**params, "_meta": meta}


async def _own_answer(gateway: Gateway, exchange: Exchange) -> Json:
    message = exchange.message
    if message["method"] == "server/discover":
        return {"supportedVersions": list(MODERN_PROTOCOL_VERSIONS), "capabilities": _CAPABILITIES}
    if message["method"] != LISTEN:
        raise Rejection(METHOD_NOT_FOUND, "Method not found")
    keys = (f"{name}ListChanged" for name in CHANGES.values())
    wanted = {key: True for key in keys if member(message, "params", "notifications", key) is True}
    named = {"_meta": {SUBSCRIPTION: message["id"]}}
    acknowledged = "notifications/subscriptions/acknowledged"
    exchange.notify(wire.notification(acknowledged, {**named, "notifications": wanted}))
    await announce_changes(gateway, exchange, lambda name: f"{name}ListChanged" in wanted, named)
    return named


async def _own_older_answer(gateway: Gateway, exchange: Exchange) -> Json:
    client, params = exchange.client, exchange.message["params"]
    match exchange.message["method"]:
        case "initialize":
            asked = params.get("protocolVersion")
            version = asked if asked in HANDSHAKE_PROTOCOL_VERSIONS else LATEST_HANDSHAKE_VERSION
            offered = _CAPABILITIES | {"resources": {"listChanged": True, "subscribe": True}}
            return {"protocolVersion": version, "capabilities": offered, "serverInfo": ITSELF}
        case "logging/setLevel":
            if params.get("level") not in LEVELS:
                raise Rejection(INVALID_PARAMS, f"the levels are {', '.join(LEVELS)}")
            client.log_level = params["level"]
        case "resources/unsubscribe":  # The server is not told: other clients may still want it.
            client.subscriptions = {s for s in client.subscriptions if s[1] != params.get("uri")}
        case "ping":
            pass
        case _:
            raise Rejection(METHOD_NOT_FOUND, "Method not found")
    return {}
