"""Held requests: listing them, waiting on them and answering them."""

from collections.abc import Iterable, Mapping
from decimal import Decimal
from typing import Annotated, Any

from fastapi import Query, Response

from capgate_kg.decision.request import checked_fields
from capgate_kg.errors import RequestError, UnknownId
from capgate_kg.ledger.tokens import Token
from capgate_kg.ledger.transaction import hash_of
from capgate_kg.service import bodies, schemas
from capgate_kg.service.bodies import body
from capgate_kg.service.calls import HUMANS, SIGNED_IN, Call, new_router, open_to
from capgate_kg.service.identity import may_see, subject_for
from capgate_kg.syntax import json_text

MAX_WAIT_SECONDS = 60

router = new_router("Held requests")

Wait = Annotated[float, Query(ge=0, le=MAX_WAIT_SECONDS, description="The most seconds to wait.")]


@router.get("/v1/requests", response_model=schemas.HeldRequests)
@open_to(SIGNED_IN)
async def requests(
    call: Call, agent: str | None = None, version: str | None = None, wait: Wait = 0
) -> Response:
    """The calls that wait for an answer, oldest first.

    Given the `version` of an earlier reply and `wait`, it answers once the list has changed.
    """
    agent = subject_for(call.caller, agent)

    def is_listed(request: Mapping[str, Any]) -> bool:
        return agent in (None, request["agent"]) and may_see(call.caller, request)

    if wait and version is not None:
        seen, changed = None, False
        async for waiting in call.service.watch.ticks(wait):
            if waiting is not seen:
                ids = (id for id, record in waiting.items() if is_listed(record))
                seen, changed = waiting, _version(call, ids) != version
            reloaded = call.service.live.current is not call.gate
            if changed or reloaded or await call.is_disconnected():
                break
        await call.sign_in()

    def work() -> object:
        listed = filter(is_listed, call.lister.requests(agent=agent))
        found = [_shown(call.caller, each) for each in listed]
        return {"requests": found, "version": _version(call, (each["id"] for each in found))}

    return await call.answer(call.service.reviews, work)


@router.get("/v1/requests/{id}", response_model=schemas.HeldRequest)
@open_to(SIGNED_IN)
async def request(call: Call, id: str, wait: Wait = 0) -> Response:
    """One request, whatever has become of it. With `wait`, it answers once it is not `held`."""

    def work() -> dict[str, Any]:
        found = call.lister.request(id)
        if not may_see(call.caller, found):
            raise UnknownId
        return _shown(call.caller, found)

    if wait and (await call.service.reviews.run(work))["status"] == "held":
        async for waiting in call.service.watch.ticks(wait):
            if id not in waiting or await call.is_disconnected():
                break
        await call.sign_in()
    return await call.answer(call.service.reviews, work)


@router.post(
    "/v1/requests/{id}/approve",
    response_model=schemas.HeldRequest,
    openapi_extra=body(bodies.APPROVAL, required=False),
)
@open_to(HUMANS)
async def approve(call: Call, id: str) -> Response:
    """Let the call run once, within `valid_for` seconds. The approver is the token's human."""

    def work() -> object:
        fields = _answer_of(call, "reason", "valid_for")
        seconds = fields.get("valid_for")
        if seconds is not None:
            if type(seconds) not in (int, Decimal):
                raise RequestError("valid_for must be a number of seconds")
            seconds = float(Decimal(seconds))
        found = call.gate.approve(id, call.caller.name, fields.get("reason"), valid_for=seconds)
        return _shown(call.caller, found)

    return await call.answer(call.service.writes, work)


@router.post(
    "/v1/requests/{id}/reject",
    response_model=schemas.HeldRequest,
    openapi_extra=body(bodies.REJECTION, required=False),
)
@open_to(HUMANS)
async def reject(call: Call, id: str) -> Response:
    """Refuse the call, or take back an approval that has not been used."""

    def work() -> object:
        reason = _answer_of(call, "reason").get("reason")
        return _shown(call.caller, call.gate.reject(id, call.caller.name, reason))

    return await call.answer(call.service.writes, work)


def _answer_of(call: Call, *keys: str) -> Mapping[str, Any]:
    return checked_fields(call.parsed(), keys) if call.content else {}


def _shown(caller: Token, request: dict[str, Any]) -> dict[str, Any]:
    if caller.kind == "agent" and request["facts"] is not None:  # Facts are the host's own.
        exact = json_text.loads(request["request_json"])
        del exact["facts"]
        request |= {"facts": None, "request_json": json_text.dumps(exact)}
    named = any(human["name"] == caller.name for human in request["approvers"])
    able = caller.kind == "human" and request["status"] == "held" and named
    return {**request, "can_approve": able}


def _version(call: Call, ids: Iterable[str]) -> str:
    return hash_of(" ".join((call.gate.policy.digest, *ids)))[:16]
