"""The SDK's transport to one server, carrying plain messages. What comes back is masked."""

import asyncio
import json
import os
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from contextvars import ContextVar
from decimal import Decimal
from threading import Thread
from typing import Any, Literal, NamedTuple, TypeAlias

import anyio
import httpx2
import pydantic_core
from mcp.client.sse import sse_client
from mcp.client.stdio import StdioServerParameters, stdio_client
from mcp.client.streamable_http import streamable_http_client
from mcp.shared import inbound
from mcp.shared.exceptions import SessionNotFoundError
from mcp.shared.message import ClientMessageMetadata, SessionMessage
from mcp_types import PROTOCOL_VERSION_META_KEY, jsonrpc_message_adapter

from capgate_kg.adapters.proxy.methods import TOOL_CALL
from capgate_kg.adapters.proxy.stdio import log
from capgate_kg.adapters.proxy.vetting import Unfit
from capgate_kg.adapters.proxy.wire import INTERNAL_ERROR, Id, Json, member
from capgate_kg.errors import GateError
from capgate_kg.gateway.servers_file import ServerEntry

CONNECT_SECONDS = 10
MAX_EVENT_BYTES = 64 * 2**20

Fault: TypeAlias = Literal["unreachable", "session lost"]
"""Why a request provably did not run."""

_NOT_CONNECTED = (httpx2.ConnectError, httpx2.ConnectTimeout)
_FLOAT_DIGITS = 17
_REQUEST: ContextVar[Id | None] = ContextVar("request", default=None)
_IS_CALL = ContextVar("is_call", default=False)
# How the SDK begins an error of its own, for a request that was sent and never answered.
_UNANSWERED = (
    "SSE stream",
    "HTTP request failed",
    "Server returned an error response",
    "Failed to parse JSON response",
    "Failed to parse SSE message",
    "Failed to send a response",
    "Unexpected content type",
)


class Unavailable(GateError):
    """A server cannot be used just now, and was not sent the request."""


class Heard(NamedTuple):
    message: Json
    during: Id | None  # The request on whose HTTP stream it came.
    fault: Fault | None


def as_carried(line: bytes, message: Json) -> Json:
    """A vetted message as the SDK will send it, whose fractions are floats. Raises Unfit."""

    def check(text: str) -> None:
        exact, rounded = Decimal(text), Decimal(repr(float(text)))
        is_a_float = len(exact.as_tuple().digits) <= _FLOAT_DIGITS and rounded.is_normal()
        if exact != rounded and not is_a_float:
            raise ValueError("a number in it would lose digits: send it as text")

    try:
        json.loads(line, parse_float=check)
        carried: Json = pydantic_core.from_json(line)
        jsonrpc_message_adapter.validate_python(carried, by_name=False)
    except pydantic_core.ValidationError:
        raise Unfit("it is not a JSON-RPC 2.0 message", message) from None
    except ValueError as error:
        raise Unfit(str(error), message) from None
    return carried


def http_client(entry: ServerEntry) -> httpx2.AsyncClient:
    return httpx2.AsyncClient(
        headers=dict(entry.headers),
        timeout=httpx2.Timeout(None, connect=CONNECT_SECONDS),
        limits=httpx2.Limits(max_connections=None, max_keepalive_connections=20),
        trust_env=not entry.is_on_this_machine,
    )


class Transport:
    """`ended` gets the reason, once the transport has closed and any process is gone."""

    def __init__(
        self, entry: ServerEntry, http: httpx2.AsyncClient | None, hear: Callable[[Heard], object]
    ) -> None:
        self._entry, self._http, self._hear = entry, http, hear
        self._writer: asyncio.Future[Any] = asyncio.get_running_loop().create_future()
        self._scope = anyio.CancelScope()
        self._mirrored: dict[str, dict[tuple[str, ...], str]] = {}
        self._version: str | None = None
        self.ended = asyncio.create_task(self._run())

    async def send(self, message: Json) -> None:
        """Raises Unavailable."""
        if not self._writer.done():
            await asyncio.wait([self._writer, self.ended], return_when=asyncio.FIRST_COMPLETED)
        if self.ended.done():
            raise Unavailable(self.ended.result())
        typed = jsonrpc_message_adapter.validate_python(message, by_name=False)
        metadata = ClientMessageMetadata(headers=self._headers(message)) if self._http else None
        _REQUEST.set(message.get("id") if "method" in message else None)
        _IS_CALL.set(message.get("method") == TOOL_CALL)
        try:
            await self._writer.result().send(SessionMessage(typed, metadata))
        except (anyio.BrokenResourceError, anyio.ClosedResourceError):
            self.close()
            raise Unavailable("it has ended") from None

    def close(self) -> None:
        self._scope.cancel()

    async def _run(self) -> str:
        try:
            with self._scope:
                async with self._transport() as (reader, writer):
                    self._writer.set_result(writer)
                    async for item in reader:
                        if isinstance(item, SessionMessage):
                            # Only Streamable HTTP has a stream for each request. The one of SSE
                            # has the context of whichever call happened to open it.
                            context = getattr(reader, "last_context", None)
                            self._take(item, context if self._http else None)
        except Exception as error:  # noqa: BLE001 - One server's failure is no other's.
            while isinstance(error, ExceptionGroup):
                error = error.exceptions[0]
            return (getattr(error, "strerror", None) or type(error).__name__).lower()
        return "it has ended"

    @asynccontextmanager
    async def _transport(self) -> AsyncIterator[Any]:
        entry = self._entry
        if entry.transport == "sse":
            async with sse_client(entry.url, dict(entry.headers), CONNECT_SECONDS) as streams:
                yield streams
        elif entry.transport == "http":
            async with streamable_http_client(
                entry.url,
                http_client=self._http,
                max_sse_event_size=MAX_EVENT_BYTES,
                keep_open_on_network_error=True,
            ) as streams:
                yield streams
        else:
            program, *args = entry.command
            start = StdioServerParameters(
                command=program,
                args=args,
                env=dict(entry.env),
                cwd=entry.cwd,
                encoding_error_handler="replace",
            )
            ours, theirs = os.pipe()
            Thread(target=self._pass_on_log, args=[ours], daemon=True).start()
            with os.fdopen(theirs, "w") as errors:
                async with stdio_client(start, errors) as streams:
                    yield streams

    def _pass_on_log(self, descriptor: int) -> None:
        with os.fdopen(descriptor, errors="replace") as stream:
            while line := stream.readline(1 << 20):
                log(f"{self._entry.name}: {self._entry.secrets.masked(line.rstrip())}")

    def _take(self, item: SessionMessage, context: Any) -> None:
        message = item.message.model_dump(by_alias=True, exclude_unset=True)
        for part in message.keys() - {"jsonrpc", "id"}:
            message[part] = self._entry.secrets.masked(message[part])
        if isinstance(version := member(message, "result", "protocolVersion"), str):
            self._version = self._version or version
        with suppress(TypeError, KeyError):
            for tool in member(message, "result", "tools") or ():
                self._mirrored[tool["name"]] = inbound.x_mcp_header_map(tool["inputSchema"])
        fault: Fault | None = None
        if getattr(item.metadata, "error_type", None) is SessionNotFoundError:
            fault = "session lost"
        elif isinstance(getattr(item.metadata, "cause", None), _NOT_CONNECTED):
            # The same cause ends an attempt to resume a stream, whose request did arrive.
            is_first = message["error"]["message"].startswith("HTTP request failed")
            fault = "unreachable" if is_first else None
        words = member(message, "error", "message") or ""
        if not fault and context and context.get(_IS_CALL) and words.startswith(_UNANSWERED):
            cause = words.partition(":")[0]  # The rest can quote half of a credential.
            words = f"capgate-kg: the server gave no answer ({cause}), so the call may have run"
            message["error"] = {"code": INTERNAL_ERROR, "message": words}
        self._hear(Heard(message, context and context.get(_REQUEST), fault))

    def _headers(self, message: Json) -> dict[str, str]:
        """Made from the body that was judged. None of a client's own headers is passed on."""
        params = message.get("params") or {}
        if not isinstance(version := member(params, "_meta", PROTOCOL_VERSION_META_KEY), str):
            is_settled = self._version and message.get("method") != "initialize"
            return {inbound.MCP_PROTOCOL_VERSION_HEADER: str(self._version)} if is_settled else {}
        method = message["method"]
        key = "taskId" if method.startswith("tasks/") else inbound.NAME_BEARING_METHODS.get(method)
        plain = {inbound.MCP_PROTOCOL_VERSION_HEADER: version, inbound.MCP_METHOD_HEADER: method}
        if isinstance(name := params.get(key), str):
            plain[inbound.MCP_NAME_HEADER] = name
        headers = {header: inbound.encode_header_value(text) for header, text in plain.items()}
        if method == TOOL_CALL and (mirrored := self._mirrored.get(params["name"])):
            headers |= inbound.mcp_param_headers(mirrored, params.get("arguments") or {})
        return headers
