"""An exchange's HTTP response: plain JSON, or a stream if anything comes before the answer."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress

from fastapi import Response
from mcp.shared.inbound import ERROR_CODE_HTTP_STATUS
from mcp_types import INVALID_PARAMS, INVALID_REQUEST, PARSE_ERROR
from pydantic_core import to_json
from starlette.types import Receive, Scope, Send

from capgate_kg.adapters.proxy import wire
from capgate_kg.adapters.proxy.wire import Json, member
from capgate_kg.errors import RequestError
from capgate_kg.gateway.clients import Exchange
from capgate_kg.gateway.connection import in_background
from capgate_kg.service.replies import Refusal, log

PING_SECONDS = 15
ORPHAN_SECONDS = 600
"""How long an older client's call goes on after its stream breaks, which is no cancellation."""

_PING: Json = {}
_STREAM = {"content-type": "text/event-stream", "x-accel-buffering": "no"}
# From a handler, these do not mean that the HTTP request was at fault.
_ORDINARY = (PARSE_ERROR, INVALID_REQUEST, INVALID_PARAMS)


def refusal(status: int, request: Json, code: int, words: str, data: object = None) -> Response:
    body = wire.error(request.get("id"), code, words)
    body["error"] |= {} if data is None else {"data": data}
    return Response(wire.encode(body), status, media_type="application/json")


class Reply(Response):
    """`closed` is told at the end whether the client has the answer."""

    def __init__(
        self,
        exchange: Exchange,
        work: Callable[[Exchange], Awaitable[Json | None]],
        closed: Callable[[Exchange, bool], None],
    ) -> None:
        self._exchange, self._work, self._closed = exchange, work, closed
        self.extra_headers: dict[str, str] = {}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        exchange, is_answered = self._exchange, False
        exchange.client.exchanges.add(exchange)
        exchange.task = task = in_background(self._run())
        task.add_done_callback(lambda _: exchange.outbox.put_nowait(None))
        watching = asyncio.create_task(self._watch(receive))
        try:
            message = await self._next() if exchange.message else _PING
            if message and "method" not in message:
                response = Response(
                    to_json(message), self._status(message), self.extra_headers, "application/json"
                )
                is_answered = not exchange.is_abandoned
                await response(scope, receive, send)
            else:
                is_answered = await self._stream(message, send)
        finally:
            watching.cancel()
            exchange.client.exchanges.discard(exchange)
            exchange.abandon()
            if not is_answered:
                if exchange.client.is_modern or exchange.sent is None:
                    task.cancel()
                elif not task.done():
                    timer = asyncio.get_running_loop().call_later(ORPHAN_SECONDS, task.cancel)
                    task.add_done_callback(lambda _: timer.cancel())
            self._closed(exchange, is_answered)

    async def _run(self) -> None:
        exchange = self._exchange
        id = exchange.message.get("id")
        try:
            response = await self._work(exchange)
        except Refusal as error:
            response = wire.error(id, wire.REFUSED, f"capgate-kg: {error}")
        except RequestError as error:
            response = wire.error(id, INVALID_PARAMS, f"capgate-kg: {error}")
        except Exception as error:  # noqa: BLE001 - No failure may pass for an answer.
            log.error("a request to the gateway failed", exc_info=error)
            response = wire.error(id, wire.INTERNAL_ERROR, "capgate-kg failed: see its log")
        exchange.outbox.put_nowait(None if id is None else response)

    async def _watch(self, receive: Receive) -> None:
        while (await receive())["type"] != "http.disconnect":
            pass
        self._exchange.abandon()
        self._exchange.outbox.put_nowait(None)

    async def _next(self) -> Json | None:
        with suppress(TimeoutError):
            async with asyncio.timeout(PING_SECONDS):
                return await self._exchange.outbox.get()
        return _PING

    async def _stream(self, message: Json | None, send: Send) -> bool:
        """Whether it carried the answer."""
        headers = [(k.encode(), v.encode()) for k, v in (_STREAM | self.extra_headers).items()]
        await send({"type": "http.response.start", "status": 200, "headers": headers})
        while message is not None and not self._exchange.is_abandoned:
            event = b"event: message\ndata: %s\n\n" % to_json(message) if message else b": ping\n\n"
            is_answer = bool(message) and "method" not in message
            await send({"type": "http.response.body", "body": event, "more_body": not is_answer})
            if is_answer:
                return True
            message = await self._next()
        await send({"type": "http.response.body"})
        return False

    def _status(self, response: Json) -> int:
        code = member(response, "error", "code")
        is_mapped = self._exchange.client.is_modern and code not in _ORDINARY
        return ERROR_CODE_HTTP_STATUS.get(code, 200) if is_mapped else 200
