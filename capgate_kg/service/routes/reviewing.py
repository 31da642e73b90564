"""Budgets, and who can do what."""

from collections.abc import Mapping
from typing import Annotated, Any

from fastapi import Query, Response

from capgate_kg.decision.request import KEYS, checked_fields
from capgate_kg.errors import RequestError
from capgate_kg.questions.what_can import WhatCan
from capgate_kg.service import bodies, records
from capgate_kg.service.bodies import body
from capgate_kg.service.excerpts import excerpt
from capgate_kg.service.replies import Refusal
from capgate_kg.service.routing import OVERSEERS, SIGNED_IN, Visit, new_router, open_to

router = new_router("Reviewing")


@router.get("/v1/budgets", response_model=records.Budgets)
@open_to(SIGNED_IN)
async def budgets(visit: Visit, agent: str | None = None) -> Response:
    """A meter for each pot: all of them, or those that one principal draws on."""

    def work() -> records.Budgets:
        meters = visit.lister.budgets(visit.caller.subject_for(agent))
        return {"budgets": list(filter(visit.caller.may_see_pot, meters))}

    return await visit.answer(visit.service.reviews, work)


@router.post("/v1/who-can", response_model=records.WhoCan, openapi_extra=body(bodies.WHO_CAN))
@open_to(OVERSEERS)
async def who_can(visit: Visit) -> Response:
    """Each principal that is allowed a call, then each for whom it escalates."""
    visit.check_can_list()

    def work() -> records.WhoCan:
        fields = checked_fields(
            visit.parsed(), tuple(key for key in KEYS if key not in ("agent", "target"))
        )
        return {"principals": visit.gate.who_can(**fields)}

    return await visit.answer(visit.service.reviews, work)


@router.post("/v1/which", response_model=records.Which, openapi_extra=body(bodies.WHICH))
@open_to(SIGNED_IN)
async def which(visit: Visit) -> Response:
    """The nodes of a capability's entity for which the call is allowed."""
    visit.check_can_list()

    def work() -> records.Which:
        fields = checked_fields(visit.caller.as_question(visit.parsed()), bodies.WHICH_KEYS)
        return {"nodes": visit.lister.which(**fields)}

    return await visit.answer(visit.service.reviews, work)


@router.post("/v1/filter", response_model=records.Filtered, openapi_extra=body(bodies.FILTER))
@open_to(SIGNED_IN)
async def filter_items(visit: Visit) -> Response:
    """For each key or object of arguments, whether the call is allowed. Writes nothing."""
    visit.check_can_list()

    def work() -> records.Filtered:
        keys = tuple("items" if key == "args" else key for key in bodies.WHICH_KEYS)
        fields = dict(checked_fields(visit.caller.as_question(visit.parsed()), keys))
        if not isinstance(items := fields.pop("items", None), list):
            raise RequestError('"items" must be a list of keys, or of objects of arguments')
        if len(items) > bodies.MAX_ITEMS:
            raise Refusal(413, "too-large", f"there may be at most {bodies.MAX_ITEMS:,} items")
        positions = range(len(items))
        kept = set(visit.lister.filter(items=positions, args=items.__getitem__, **fields))
        return {"allowed": [at in kept for at in positions]}

    return await visit.answer(visit.service.reviews, work)


@router.get("/v1/what-can", response_model=WhatCan)
@open_to(SIGNED_IN)
async def what_can(
    visit: Visit, agent: str | None = None, acting_for: str | None = None, at: str | None = None
) -> Response:
    """A principal's capabilities, and the rules that bind it. The default is the token's own."""
    name = visit.caller.subject_for(agent)
    if name is None and visit.caller.kind == "host":
        raise RequestError("give the parameter agent: a host is no principal")
    whose = visit.caller.name if name is None else name
    user = _user(visit, acting_for)
    return await visit.answer(
        visit.service.reviews, lambda: visit.gate.what_can(whose, at, acting_for=user)
    )


@router.get("/v1/user-names", response_model=records.UserNames)
@open_to(SIGNED_IN)
async def user_names(visit: Visit) -> Response:
    """The tools and arguments named in the rules of the user whom this token serves, if any."""

    def work() -> dict[str, Any]:
        user = visit.caller.acting_for
        rules: Mapping[str, Any] = {} if user is None else visit.gate.what_can(user)
        shown = records.Naming.__annotations__
        return {
            group: [
                {key: rule[key] for key in shown if key in rule} for rule in rules.get(group, ())
            ]
            for group in records.UserNames.__annotations__
        }

    return await visit.answer(visit.service.reviews, work)


@router.get("/v1/lookup", response_model=records.Lookup)
@open_to(SIGNED_IN)
async def lookup(
    visit: Visit,
    query: str,
    agent: str | None = None,
    acting_for: str | None = None,
    k: Annotated[int, Query(ge=1, le=100)] = 5,
    at: str | None = None,
) -> Response:
    """The capabilities that best match some text, each with a passage for a model."""
    name, user = visit.caller.subject_for(agent), _user(visit, acting_for)
    return await visit.answer(
        visit.service.reviews,
        lambda: {"hits": visit.lister.lookup(query, name, k, acting_for=user, at=at)},
    )


def _user(visit: Visit, acting_for: str | None) -> str | None:
    """For an agent's token, the user that it was made for."""
    user: str | None = visit.caller.as_question({"acting_for": acting_for})["acting_for"]
    return user


@router.get("/v1/graph", response_model=records.DrawnGraph)
@open_to(OVERSEERS)
async def graph(
    visit: Visit,
    search: str = "",
    focus: str | None = None,
    tool: str | None = None,
    limit: Annotated[int, Query(ge=1, le=5000)] = 200,
) -> Response:
    """The authority graph, in at most `limit` nodes.

    `search` keeps the nodes whose names or tools hold the text, and their neighbours. `focus`
    takes a node's id, keeps what bears on it, and adds `bearing`. For a capability, that is what
    who-can says of `tool`, or else of the first name that it covers.
    """
    return await visit.answer(
        visit.service.reviews, lambda: excerpt(visit.lister, search, focus, tool, limit)
    )
