"""Signing in through the company's provider, and signing out."""

import re
from typing import TYPE_CHECKING, TypedDict

from fastapi import Response

from capgate_kg.decision.request import checked_fields
from capgate_kg.errors import RequestError
from capgate_kg.ledger import tokens
from capgate_kg.service import records
from capgate_kg.service.replies import Refusal, reply
from capgate_kg.service.routing import ANYONE, HUMANS, Visit, new_router, open_to

if TYPE_CHECKING:
    from capgate_kg.service.company.provider import Provider

router = new_router("Signing in")


class Ways(TypedDict):
    issuer: str | None


class Begun(TypedDict):
    url: str
    state: str
    verifier: str


class Finished(TypedDict):
    token: str


class ProtectedResource(TypedDict):
    resource: str
    authorization_servers: list[str]


@router.get("/v1/sign-in", response_model=Ways)
@open_to(ANYONE)
async def ways(visit: Visit) -> Response:
    """The OpenID provider through which the console signs in, if there is one."""
    settings = visit.service.provider and visit.service.provider.settings
    return reply({"issuer": settings.issuer if settings and settings.client_id else None})


@router.post("/v1/sign-in/begin", response_model=Begun)
@open_to(ANYONE)
async def begin(visit: Visit, afresh: bool = False) -> Response:
    """For the console: where to send the browser. `afresh` has the provider ask who it is."""
    provider = _provider(visit)
    from capgate_kg.service.company import code_flow

    gate = visit.service.live.current
    return await visit.answer(
        visit.service.sign_ins, lambda: code_flow.begin(provider, gate, _console(visit), afresh)
    )


@router.post("/v1/sign-in/finish", response_model=Finished)
@open_to(ANYONE)
async def finish(visit: Visit) -> Response:
    """For the console: a token, for the provider's `code` and the `verifier` of the first step."""
    _provider(visit)
    from capgate_kg.service.company import code_flow

    await visit.read()

    def work() -> object:
        fields = checked_fields(visit.parsed(), ("code", "verifier"))
        code, verifier = _ascii(fields.get("code")), _ascii(fields.get("verifier"))
        gate, rechecks = visit.service.live.current, visit.service.rechecks
        assert rechecks is not None
        return {"token": code_flow.finish(rechecks, gate, _console(visit), code, verifier)}

    return await visit.answer(visit.service.sign_ins, work)


@router.post("/v1/sign-out", response_model=records.Done)
@open_to(HUMANS)
async def sign_out(visit: Visit) -> Response:
    """End the sign-in whose token this request bears, on every replica."""

    def work() -> object:
        token, _ = tokens.find(visit.gate.ledger, visit.secret)
        if token is None or not token.is_sign_in:
            raise RequestError("this token is not from a sign-in to the console")
        tokens.end(visit.gate.ledger, visit.secret)
        return {"ok": True}

    return await visit.answer(visit.service.sign_ins, work)


@router.get("/.well-known/oauth-protected-resource", response_model=ProtectedResource)
@open_to(ANYONE)
async def protected_resource(visit: Visit) -> Response:
    """RFC 9728, by which an MCP client finds out where to get a token."""
    provider = visit.service.provider
    if provider is None or not provider.settings.audience:
        raise Refusal(404, "no-route", "this service takes no provider's access tokens")
    settings = provider.settings
    return reply({"resource": settings.audience, "authorization_servers": [settings.issuer]})


def _provider(visit: Visit) -> "Provider":
    provider = visit.service.provider
    if provider is None or not provider.settings.client_id:
        raise Refusal(404, "no-route", "this service has no company sign-in")
    return provider


def _console(visit: Visit) -> str:
    """The edge has checked the origin. Only it shows https, if a proxy in front ends TLS."""
    return f"{visit.headers.get('origin') or str(visit.base_url).rstrip('/')}/"


def _ascii(value: object) -> str:
    if not isinstance(value, str) or not re.fullmatch("[ -~]{1,8192}", value):
        raise RequestError("code and verifier must each be 1 to 8,192 characters of ASCII")
    return value
