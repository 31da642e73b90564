"""Suspensions and lent roles. The policy says which humans may change them."""

from typing import Any

from fastapi import Response

from capgate_kg.admission.grants import lendable_by
from capgate_kg.admission.records import LoanRecord
from capgate_kg.admission.suspending import why_not
from capgate_kg.errors import RequestError
from capgate_kg.ledger.records import Suspension
from capgate_kg.service import bodies, records
from capgate_kg.service.bodies import body
from capgate_kg.service.routes.held import answer_of, seconds_in
from capgate_kg.service.routing import HUMANS, OVERSEERS, Visit, new_router, open_to

router = new_router("People")


@router.get("/v1/suspensions", response_model=records.Suspensions)
@open_to(OVERSEERS)
async def suspensions(visit: Visit) -> Response:
    """Who is suspended, oldest first."""

    def can_resume(name: str) -> bool:
        gate, (kind, by, *_) = visit.lister, visit.caller
        return kind == "human" and not why_not(gate.engine, gate.books, "resume", name, by)

    def work() -> object:
        found = visit.lister.suspensions()
        return {"suspensions": [{**it, "can_resume": can_resume(it["name"])} for it in found]}

    return await visit.answer(visit.service.reviews, work)


@router.post("/v1/suspend", response_model=Suspension, openapi_extra=body(bodies.SUSPENSION))
@open_to(HUMANS)
async def suspend(visit: Visit) -> Response:
    """Deny every call whose chain includes a principal.

    It takes the capability `capgate:suspend`, unless the agent acts for the token's human.
    """
    return await visit.answer(visit.service.writes, lambda: visit.gate.suspend(*_whom(visit)))


@router.post("/v1/resume", response_model=Suspension, openapi_extra=body(bodies.SUSPENSION))
@open_to(HUMANS)
async def resume(visit: Visit) -> Response:
    """End a suspension. It takes the capability `capgate:resume`."""
    return await visit.answer(visit.service.writes, lambda: visit.gate.resume(*_whom(visit)))


@router.get("/v1/grants", response_model=records.Grants)
@open_to(OVERSEERS)
async def grants(visit: Visit) -> Response:
    """The roles on loan, and those that the token's human may lend."""

    def work() -> object:
        gate, (kind, name, *_) = visit.lister, visit.caller
        own = lendable_by(gate.engine, gate.books.roster(), name) if kind == "human" else []
        return {"grants": gate.grants(), "lendable": own}

    return await visit.answer(visit.service.reviews, work)


@router.post("/v1/grants", response_model=LoanRecord, openapi_extra=body(bodies.GRANT))
@open_to(HUMANS)
async def grant(visit: Visit) -> Response:
    """Lend a role, as the token's human."""

    def work() -> object:
        given = _with(visit, "role", "to", "seconds")
        seconds, by = seconds_in(given, "seconds") or 0, visit.caller.name
        return visit.gate.grant(given["role"], given["to"], seconds, by, given["reason"])

    return await visit.answer(visit.service.writes, work)


@router.post(
    "/v1/grants/{id}/revoke",
    response_model=LoanRecord,
    openapi_extra=body(bodies.REJECTION, required=False),
)
@open_to(HUMANS)
async def revoke_grant(visit: Visit, id: str) -> Response:
    """End a loan early, as its lender, its borrower or a human who may lend the role."""

    def work() -> object:
        return visit.gate.revoke_grant(id, visit.caller.name, _with(visit)["reason"])

    return await visit.answer(visit.service.writes, work)


def _whom(visit: Visit) -> tuple[str, str, str | None]:
    given = _with(visit, "name")
    return given["name"], visit.caller.name, given["reason"]


def _with(visit: Visit, *required: str) -> dict[str, Any]:
    given = answer_of(visit, *required, "reason")
    for key in required:
        if key not in given:
            raise RequestError(f'the request has no "{key}"')
    return {"reason": None, **given}
