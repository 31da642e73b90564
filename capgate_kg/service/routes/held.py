"""Held requests: listing them, waiting on them and answering them."""

from collections.abc import Mapping
from decimal import Decimal
from typing import Annotated, Any

from fastapi import Query, Response

from capgate_kg.admission.records import MAX_PAGE, PAGE, HeldRequest
from capgate_kg.admission.search import Search
from capgate_kg.decision.findings import report_for_agent
from capgate_kg.decision.request import checked_fields
from capgate_kg.errors import RequestError, UnknownId
from capgate_kg.ledger.held import OpenStatus
from capgate_kg.ledger.waiting import Shelf
from capgate_kg.service import bodies, records
from capgate_kg.service.bodies import body
from capgate_kg.service.replies import forbidden
from capgate_kg.service.routing import HUMANS, SIGNED_IN, Visit, new_router, open_to
from capgate_kg.syntax import json_text

MAX_WAIT_SECONDS = 60
MAX_SEARCH_LENGTH = 500

router = new_router("Held requests")

Wait = Annotated[float, Query(ge=0, le=MAX_WAIT_SECONDS, description="The most seconds to wait.")]


@router.get("/v1/requests", response_model=records.HeldRequests)
@open_to(SIGNED_IN)
async def requests(
    visit: Visit,
    agent: str | None = None,
    approver: str | None = None,
    capability: str | None = None,
    q: Annotated[str, Query(max_length=MAX_SEARCH_LENGTH)] = "",
    limit: Annotated[int, Query(ge=1, le=MAX_PAGE)] = PAGE,
    after: str | None = None,
    status: OpenStatus = "held",
    version: str | None = None,
    wait: Wait = 0,
) -> Response:
    """A page of the calls that wait for an answer, oldest first. Pass its `next` as `after`.

    Given the `version` of an earlier reply and `wait`, it answers once the list has changed.
    With the `status` `approved`, they are the calls that have their approval and have not run.
    `q` keeps the calls that have each of its words in some value, name or id, in any letter case.
    """
    if q and visit.caller.kind == "agent":  # It could probe the facts that are kept from it.
        raise forbidden("only a human's or a host's token may search")
    search = Search(q, capability) if q.strip() or capability else None
    agent = visit.caller.subject_for(agent)
    acting_for = visit.caller.acting_for if visit.caller.kind == "agent" else None
    if wait and version is not None:
        inbox, shelf = visit.gate.inbox, Shelf(status, agent, acting_for)
        async for tallies in visit.service.watch.changes(wait, shelf):
            changed = tallies is not None and inbox.version(tallies) != version
            reloaded = visit.service.live.current is not visit.gate
            if changed or reloaded or await visit.is_disconnected():
                break
        await visit.sign_in()

    def work() -> object:
        page = visit.lister.inbox_of(_viewer(visit)).page(
            approver, agent, acting_for, limit, after, status, search
        )
        return {**page, "requests": [_shown(visit, each) for each in page["requests"]]}

    return await visit.answer(visit.service.reviews, work)


@router.get("/v1/requests/{id}", response_model=records.HeldRequest)
@open_to(SIGNED_IN)
async def request(visit: Visit, id: str, wait: Wait = 0) -> Response:
    """One request, whatever has become of it. With `wait`, it answers once it is not `held`."""

    def work() -> dict[str, Any]:
        found = visit.lister.request(id, _viewer(visit))
        if not visit.caller.may_see(found):
            raise UnknownId
        return _shown(visit, found)

    def has_ended() -> bool:
        return not visit.lister.inbox.is_waiting(id)

    run = visit.service.reviews.run
    if wait and (found := await run(work))["status"] == "held":
        async for tallies in visit.service.watch.changes(wait, Shelf("held", found["agent"])):
            if (tallies is not None and await run(has_ended)) or await visit.is_disconnected():
                break
        await visit.sign_in()
    return await visit.answer(visit.service.reviews, work)


@router.post(
    "/v1/requests/{id}/approve",
    response_model=records.HeldRequest,
    openapi_extra=body(bodies.APPROVAL, required=False),
)
@open_to(HUMANS)
async def approve(visit: Visit, id: str) -> Response:
    """Say yes, for `valid_for` seconds, as the token's human. With enough, the call can run once.

    `amount` and `per` supply what the request lists under `must_state`.
    """

    def work() -> object:
        fields = answer_of(visit, "reason", "valid_for", "amount", "per")
        seconds = seconds_in(fields, "valid_for")
        reason, amount, per = map(fields.get, ("reason", "amount", "per"))
        found = visit.gate.approve(
            id, visit.caller.name, reason, valid_for=seconds, amount=amount, per=per
        )
        return _shown(visit, found)

    return await visit.answer(visit.service.writes, work)


@router.post(
    "/v1/requests/{id}/reject",
    response_model=records.HeldRequest,
    openapi_extra=body(bodies.REJECTION, required=False),
)
@open_to(HUMANS)
async def reject(visit: Visit, id: str) -> Response:
    """Refuse a call that is held, or approved and unused."""

    def work() -> object:
        reason = answer_of(visit, "reason").get("reason")
        return _shown(visit, visit.gate.reject(id, visit.caller.name, reason))

    return await visit.answer(visit.service.writes, work)


@router.post(
    "/v1/requests/{id}/withdraw",
    response_model=records.HeldRequest,
    openapi_extra=body(bodies.REJECTION, required=False),
)
@open_to(HUMANS)
async def withdraw(visit: Visit, id: str) -> Response:
    """Take back one's own yes, so that the call waits again."""

    def work() -> object:
        reason = answer_of(visit, "reason").get("reason")
        return _shown(visit, visit.gate.withdraw(id, visit.caller.name, reason))

    return await visit.answer(visit.service.writes, work)


def seconds_in(fields: Mapping[str, Any], key: str) -> float | None:
    if type(seconds := fields.get(key)) not in (int, Decimal, type(None)):
        raise RequestError(f"{key} must be a number of seconds")
    return None if seconds is None else float(Decimal(seconds))


def _viewer(visit: Visit) -> str | None:
    return visit.caller.name if visit.caller.kind == "human" else None


def answer_of(visit: Visit, *keys: str) -> Mapping[str, Any]:
    return checked_fields(visit.parsed(), keys) if visit.content else {}


def _shown(visit: Visit, request: HeldRequest) -> dict[str, Any]:
    if visit.caller.kind != "agent":
        return dict(request)
    hosts_own = dict.fromkeys(("facts", "target", "stated_per", "session", "before"))
    shown = {**report_for_agent(request), **hosts_own, "costs": []}
    if request["request_json"]:
        exact = json_text.loads(request["request_json"])
        shown["request_json"] = json_text.dumps({k: exact[k] for k in exact if k not in hosts_own})
    grants = visit.gate.authority.chain(request["agent"], request["capability"])[0].grants
    if any(grant.capability.hides_amount for grant in grants):
        shown["amount"] = shown["stated_amount"] = None
    return shown
