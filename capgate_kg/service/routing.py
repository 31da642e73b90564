"""Routes that are closed by default, and the request as their handlers see it."""

from collections.abc import Awaitable, Callable, Coroutine
from inspect import signature
from typing import Any, TypeAlias, TypeVar

from fastapi import APIRouter, Request, Response
from fastapi.datastructures import DefaultPlaceholder
from fastapi.exceptions import RequestValidationError
from fastapi.routing import APIRoute
from starlette.requests import ClientDisconnect
from starlette.routing import request_response

from capgate_kg.decision.request import parse_fields
from capgate_kg.errors import RequestError
from capgate_kg.gate import Gate
from capgate_kg.gate.remote.facts import FACTS_ARE_PER_CALL
from capgate_kg.service.caller import Caller
from capgate_kg.service.lanes import Lane
from capgate_kg.service.models import model_of
from capgate_kg.service.replies import Refusal, forbidden, reply, reply_to, unauthenticated
from capgate_kg.service.state import Service
from capgate_kg.text import quoted

MAX_BODY_BYTES = 4 * 2**20

Audience: TypeAlias = tuple[str, ...]
ANYONE: Audience = ("anyone",)
SIGNED_IN: Audience = ("agent", "human", "host")
OVERSEERS: Audience = ("human", "host")
HUMANS: Audience = ("human",)
HOSTS: Audience = ("host",)

_Handler = TypeVar("_Handler", bound=Callable[..., Awaitable[Response]])


class Visit(Request):
    """A request that was let in. `gate` is the one in force for the whole of it."""

    service: Service
    gate: Gate
    secret: str
    caller: Caller
    content: bytes = b""

    def bearer(self) -> str:
        given = [value for name, value in self.scope["headers"] if name == b"authorization"]
        scheme, _, secret = given[0].decode("latin-1").partition(" ") if given else ("", "", "")
        if scheme.lower() != "bearer" or len(given) > 1:
            raise unauthenticated(
                "send one header Authorization: Bearer TOKEN, from capgate-kg token create"
            )
        return secret.strip()

    async def sign_in(self) -> None:
        """Take the gate in force, and check the token against it. Do it again after any wait."""
        service, secret = self.service, self.secret
        self.gate = gate = service.live.current
        known = service.callers.remembered(secret, gate)
        self.caller = known or await service.lookups.run(service.callers.check, secret, gate)

    async def read(self) -> None:
        """Take in the body, and stop as soon as it is known to be too large."""
        for name, value in self.scope["headers"]:
            if name == b"content-length" and int(value) > MAX_BODY_BYTES:
                raise _too_large()
        content, more = bytearray(), True
        while more:
            message = await self.receive()
            if message["type"] != "http.request":
                raise ClientDisconnect
            content += message.get("body", b"")
            more = message.get("more_body", False)
            if len(content) > MAX_BODY_BYTES:
                raise _too_large()
        self.content = bytes(content)

    def parsed(self) -> Any:
        """The body's JSON, with exact numbers. Raises RequestError."""
        return parse_fields(self.content)

    def in_own_session(self, fields: Any) -> Any:
        """A request that a token makes as itself, in the session of its agent and user."""
        if not isinstance(fields, dict):
            return fields
        session = self.gate.shared_session(self.caller.name, self.caller.acting_for)
        return {**fields, "session": session}

    def question(self, fields: Any) -> Any:
        """A request's JSON as this caller may ask it. It can read the ledger, for an agent."""
        fields = self.caller.as_question(fields)
        return self.in_own_session(fields) if self.asks_in_own_session else fields

    def with_facts(self, fields: Any, **also: Any) -> Any:
        """A request's JSON, with what the operator's service says of it. Can block."""
        if (facts := self.service.facts) is None:
            return fields
        return facts.added_to(fields, self.caller.kind != "agent", **also)

    def check_can_list(self) -> None:
        """A list that was made without the operator's facts could name what they would deny."""
        if self.service.facts is not None:
            raise RequestError(FACTS_ARE_PER_CALL)

    @property
    def asks_in_own_session(self) -> bool:
        return self.caller.kind == "agent" and self.gate.engine.reads_history

    @property
    def lister(self) -> Gate:
        """`gate`, for work that may read the ledger for long. Not for the event loop."""
        return self.service.for_listing(self.gate)

    @property
    def media_type(self) -> str:
        return self.headers.get("content-type", "").partition(";")[0].strip().lower()

    async def answer(self, lane: Lane, work: Callable[[], object]) -> Response:
        """Do the work, and write its JSON, off the event loop."""
        return await lane.run(lambda: reply(work()))


def open_to(audience: Audience) -> Callable[[_Handler], _Handler]:
    """State who may call a handler."""

    def mark(handler: _Handler) -> _Handler:
        vars(handler)["audience"] = audience
        return handler

    return mark


class GuardedRoute(APIRoute):
    """Checks the token before it reads anything else. Cannot be made without an audience."""

    def __init__(self, path: str, endpoint: Callable[..., Any], **settings: Any) -> None:
        if not hasattr(endpoint, "audience"):
            raise TypeError(f"the route {path} has no audience: put @open_to on its handler")
        self.audience: Audience = endpoint.audience
        if not isinstance(record := settings.get("response_model"), DefaultPlaceholder):
            settings["response_model"] = model_of(record)
        # FastAPI's injection costs more than a decision, so it is used only where it has work.
        self._is_plain = list(signature(endpoint).parameters) == ["visit"]
        super().__init__(path, endpoint, **settings)
        if self._is_plain:
            self.app = request_response(self.get_route_handler())

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        audience = self.audience
        handler = self.endpoint if self._is_plain else super().get_route_handler()
        known = {field.alias for field in self.dependant.query_params}
        # Only the native API refuses unknown parameters: the others follow their own standards.
        is_native = self.path.startswith("/v1/")

        async def guarded(request: Request) -> Response:
            visit = Visit(request.scope, request.receive)
            visit.service = request.scope["app"].state.service
            try:
                if audience is not ANYONE:
                    visit.secret = visit.bearer()
                    await visit.sign_in()
                    if visit.caller.kind not in audience:
                        owners = " or ".join(f"a {kind}'s" for kind in audience)
                        raise forbidden(f"this takes {owners} token")
                    if visit.method == "POST":
                        await visit.read()
                        await visit.sign_in()  # A body can be held back for as long as one likes.
                if visit.scope["query_string"] and is_native:
                    _check_parameters(visit, known)
                response: Response = await handler(visit)
            except RequestValidationError as error:
                fault = error.errors()[0]
                return reply_to(RequestError(f"{fault['loc'][-1]}: {fault['msg'].lower()}"))
            except ClientDisconnect:
                return reply_to(RequestError("the request was cut short"))
            except Exception as error:  # noqa: BLE001 - No failure may pass for an answer.
                return reply_to(error)
            return response

        return guarded


def new_router(tag: str) -> APIRouter:
    return APIRouter(route_class=GuardedRoute, tags=[tag])


def _check_parameters(visit: Visit, known: set[str]) -> None:
    """A misspelt filter must not pass for no filter."""
    for name in visit.query_params:
        if name not in known:
            hint = f"the parameters are {', '.join(sorted(known))}" if known else "there are none"
            raise RequestError(f"unknown parameter {quoted(name)} ({hint})")
        if len(visit.query_params.getlist(name)) > 1:
            raise RequestError(f"the parameter {name} is given more than once")


def _too_large() -> Refusal:
    return Refusal(413, "too-large", f"a body may have at most {MAX_BODY_BYTES >> 20} MiB")
