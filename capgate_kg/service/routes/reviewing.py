"""Budgets, the audit log, and who can do what."""

from collections.abc import Iterable, Mapping
from typing import Annotated, Any, Literal

from fastapi import Query, Response

from capgate_kg.decision.request import KEYS, checked_fields
from capgate_kg.errors import RequestError
from capgate_kg.ledger.tokens import Token
from capgate_kg.service import bodies, schemas
from capgate_kg.service.bodies import body
from capgate_kg.service.calls import OVERSEERS, SIGNED_IN, Call, new_router, open_to
from capgate_kg.service.excerpts import excerpt
from capgate_kg.service.identity import subject_for
from capgate_kg.syntax.paths import parse_path

router = new_router("Reviewing")

Seq = Annotated[int | None, Query(ge=0, le=10**15)]
Meter = Mapping[str, Any]

_OF_ONE_POT = ("holder", "key", "spent", "left", "calls", "calls_left", "room_at")


@router.get("/v1/budgets", response_model=schemas.Budgets)
@open_to(SIGNED_IN)
async def budgets(call: Call, agent: str | None = None) -> Response:
    """A meter for each pot: all of them, or those that one principal draws on."""

    def work() -> object:
        meters = call.lister.budgets(subject_for(call.caller, agent))
        is_agent = call.caller.kind == "agent"
        return {"budgets": _as_an_agent_sees(call.caller, meters) if is_agent else meters}

    return await call.answer(call.service.reviews, work)


def _as_an_agent_sees(caller: Token, meters: Iterable[Meter]) -> list[Meter]:
    """Its own pots. Where others' calls or a host's facts count, only the budget's terms."""
    shown: dict[tuple[str, str | None], Meter] = {}
    for meter in meters:
        is_own = not meter["shared"] and meter["holder"] in (None, caller.name)
        if (per := meter["per"]) and meter["key"] is not None:
            is_own &= caller.acting_for is None and parse_path(per).root == "args"
        if is_own:
            shown[meter["budget"], meter["key"]] = meter
        else:
            shown.setdefault((meter["budget"], None), {**meter, **dict.fromkeys(_OF_ONE_POT)})
    return list(shown.values())


@router.get("/v1/audit", response_model=schemas.Audit)
@open_to(OVERSEERS)
async def audit(
    call: Call,
    id: str | None = None,
    event: str | None = None,
    agent: str | None = None,
    capability: str | None = None,
    decision: schemas.Verdict | None = None,
    approver: str | None = None,
    since: str | None = None,
    until: str | None = None,
    before: Seq = None,
    after: Seq = None,
    order: Literal["newest", "oldest"] = "newest",
    limit: Annotated[int, Query(ge=1, le=bodies.MAX_PAGE)] = 100,
) -> Response:
    """A page of the log. Pass `next` as `before` for more, or as `after` if the order is oldest."""

    def work() -> object:
        entries = call.lister.audit(
            limit=limit + 1,
            newest_first=order == "newest",
            id=id,
            event=event,
            agent=agent,
            capability=capability,
            decision=decision,
            approver=approver,
            since=since,
            until=until,
            before=before,
            after=after,
        )
        more = len(entries) > limit
        return {"entries": entries[:limit], "next": entries[limit - 1]["seq"] if more else None}

    return await call.answer(call.service.reviews, work)


@router.post("/v1/who-can", response_model=schemas.WhoCan, openapi_extra=body(bodies.WHO_CAN))
@open_to(OVERSEERS)
async def who_can(call: Call) -> Response:
    """Each principal that is allowed a call, then each for whom it escalates."""

    def work() -> object:
        fields = checked_fields(
            call.parsed(), tuple(key for key in KEYS if key not in ("agent", "target"))
        )
        return {"principals": call.gate.who_can(**fields)}

    return await call.answer(call.service.reviews, work)


@router.get("/v1/what-can", response_model=schemas.WhatCan)
@open_to(SIGNED_IN)
async def what_can(call: Call, agent: str | None = None, at: str | None = None) -> Response:
    """A principal's capabilities, and the rules that bind it. The default is the token's own."""
    name = subject_for(call.caller, agent)
    if name is None and call.caller.kind == "host":
        raise RequestError("give the parameter agent: a host is no principal")
    whose = call.caller.name if name is None else name
    return await call.answer(call.service.reviews, lambda: call.gate.what_can(whose, at))


@router.get("/v1/lookup", response_model=schemas.Lookup)
@open_to(SIGNED_IN)
async def lookup(
    call: Call,
    query: str,
    agent: str | None = None,
    k: Annotated[int, Query(ge=1, le=100)] = 5,
    at: str | None = None,
) -> Response:
    """The capabilities that best match some text, each with a passage for a model."""
    name = subject_for(call.caller, agent)
    return await call.answer(
        call.service.reviews, lambda: {"hits": call.gate.lookup(query, name, k, at=at)}
    )


@router.get("/v1/graph", response_model=schemas.Graph)
@open_to(OVERSEERS)
async def graph(
    call: Call,
    search: str = "",
    focus: str | None = None,
    limit: Annotated[int, Query(ge=1, le=5000)] = 200,
) -> Response:
    """The authority graph, in at most `limit` nodes.

    `focus` takes a node's id, and keeps what bears on it. `search` keeps the nodes whose names
    hold the text, and their neighbours.
    """
    return await call.answer(call.service.reviews, lambda: excerpt(call.gate, search, focus, limit))
