"""Sessions: the user's words, how calls ended, and what an overseer sees of them."""

from collections.abc import Mapping
from typing import Any

from fastapi import Response

from capgate_kg.admission.records import PAGE, Overview
from capgate_kg.decision.request import checked_fields
from capgate_kg.errors import RequestError
from capgate_kg.service import bodies, records
from capgate_kg.service.bodies import Schema, body
from capgate_kg.service.routing import HOSTS, OVERSEERS, SIGNED_IN, Visit, new_router, open_to
from capgate_kg.syntax.paths import UNKNOWN

router = new_router("Sessions")


@router.post("/v1/tell", response_model=records.Done, openapi_extra=body(bodies.TELLING))
@open_to(HOSTS)
async def tell(visit: Visit) -> Response:
    """Add the user's own words to a session. A `text` of null says that some were missed."""

    def work() -> object:
        fields = _fields(visit.parsed(), bodies.TELLING)
        visit.gate.tell(fields["session"], fields["text"])
        return {"ok": True}

    return await visit.answer(visit.service.writes, work)


@router.post("/v1/record", response_model=records.Done, openapi_extra=body(bodies.RECORDING))
@open_to(HOSTS)
async def record(visit: Visit) -> Response:
    """Say, once, how an allowed call ended. `result_unknown` is for one that cannot be sent."""

    def work() -> object:
        fields = _fields(visit.parsed(), bodies.RECORDING)
        result = UNKNOWN if fields.get("result_unknown") else fields.get("result")
        visit.gate.record(fields["id"], result, failed=fields.get("failed", False))
        return {"ok": True}

    return await visit.answer(visit.service.writes, work)


@router.post("/v1/sessions/join", response_model=records.Joined, openapi_extra=body(bodies.JOINING))
@open_to(SIGNED_IN)
async def join(visit: Visit) -> Response:
    """The session that an agent and its user share. With `renew`, one that has ended is replaced.

    Send `renew` only as the agent starts, with nothing of the last session in its context. From
    an agent's token it has no effect, since the agent could then wipe its own history.
    """

    def work() -> object:
        fields = _fields(visit.caller.as_call(visit.parsed()), bodies.JOINING)
        who = fields["agent"], fields.get("acting_for")
        renew = fields.get("renew", False) and visit.caller.kind != "agent"
        return {"session": visit.gate.shared_session(*who, renew)}

    return await visit.answer(visit.service.writes, work)


@router.get("/v1/sessions", response_model=records.Sessions)
@open_to(OVERSEERS)
async def sessions(visit: Visit, limit: int = PAGE) -> Response:
    """The sessions that have not ended, the latest to be active first."""
    return await visit.answer(
        visit.service.reviews, lambda: {"sessions": visit.lister.sessions(limit)}
    )


@router.get("/v1/session", response_model=Overview)
@open_to(OVERSEERS)
async def session(visit: Visit, name: str, limit: int = PAGE) -> Response:
    """What is kept of one session's latest calls and messages."""
    return await visit.answer(visit.service.reviews, lambda: visit.lister.session(name, limit))


@router.post("/v1/sessions/end", response_model=Overview, openapi_extra=body(bodies.SESSION))
@open_to(OVERSEERS)
async def end(visit: Visit) -> Response:
    """Erase a session's values. Its history is unknown from then on."""

    def work() -> object:
        return visit.gate.end_session(_fields(visit.parsed(), bodies.SESSION)["session"])

    return await visit.answer(visit.service.writes, work)


def _fields(given: object, schema: Schema) -> Mapping[str, Any]:
    fields = checked_fields(given, tuple(schema["properties"]))
    for key, shape in schema["properties"].items():
        if key in schema["required"] and key not in fields:
            raise RequestError(f'the request has no "{key}"')
        if shape.get("type") == "boolean" and type(fields.get(key, False)) is not bool:
            raise RequestError(f"{key} must be true or false")
    return fields
