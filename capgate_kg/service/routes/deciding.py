"""Authorize, admit, plan and release."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import lru_cache, partial
from math import inf
from time import time_ns
from typing import Any, NoReturn

from fastapi import Response
from pyoxigraph import NamedNode

from capgate_kg.admission.books import LedgerBooks
from capgate_kg.admission.records import Release
from capgate_kg.decision.budgets import Books, Pot, Usage
from capgate_kg.decision.checks import checks_of
from capgate_kg.decision.request import KEYS, ONLY_IN_QUESTIONS, Request, checked_fields
from capgate_kg.decision.roster import Roster
from capgate_kg.errors import LedgerError, RequestError
from capgate_kg.gate import Gate
from capgate_kg.gate.listeners import LISTENERS, tell_listeners
from capgate_kg.policy.vocabulary import CG
from capgate_kg.rules import Budget, Standing
from capgate_kg.service import bodies, records
from capgate_kg.service.bodies import body
from capgate_kg.service.replies import reply
from capgate_kg.service.routing import HOSTS, OVERSEERS, SIGNED_IN, Visit, new_router, open_to

router = new_router("Deciding")

_CALL_KEYS = (*(key for key in KEYS if key not in ONLY_IN_QUESTIONS), "will_record")
MAX_QUICK_BYTES = 4096
_MAX_QUICK_HUMANS = 16
_UNDER = NamedNode(CG + "under")


class _MayTakeLong(Exception):
    """The question is not one for the event loop."""


class _PromptBooks:
    """As much of the ledger as can be read with no wait."""

    def __init__(self, books: LedgerBooks) -> None:
        self._books = books

    def roster(self, chain: Sequence[Standing] | None = None) -> Roster | None:
        try:
            return self._books.roster(chain, at_once=True)
        except LedgerError:
            raise _MayTakeLong from None

    def spenders(self, budget: Budget, at: int) -> None:
        return None

    def usage(self, budget: Budget, pot: Pot, at: int) -> Usage:
        try:
            return self._books.usage(budget, pot, at, at_once=True)
        except LedgerError:
            raise _MayTakeLong from None

    def history(self, *_: object) -> NoReturn:
        raise _MayTakeLong

    room_at = history


@router.post("/v1/authorize", response_model=records.Decision, openapi_extra=body(bodies.QUESTION))
@open_to(SIGNED_IN)
async def authorize(visit: Visit) -> Response:
    """Ask whether a call would be allowed. Reads budgets, and writes nothing."""
    gate = visit.gate

    def work(books: Books, most_humans: float = inf) -> object:
        began = time_ns()
        decision = gate.decide(_question(visit), books)
        if decision.verdict == "escalate":
            humans = gate.authority.holders(decision.capability, humans_only=True)
            if len(humans) > most_humans:
                raise _MayTakeLong
        report = gate.report(decision, books)
        if LISTENERS:
            tell_listeners("authorize", decision, began)
        return _reported(visit, "authorize", report)

    # Handing work to a thread costs more than most decisions do.
    if (
        not visit.asks_in_own_session
        and len(visit.content) <= MAX_QUICK_BYTES
        and not gate.engine.asks_a_store
        and visit.service.facts is None
        and not _reads_the_disk(gate)
    ):
        with suppress(_MayTakeLong):
            return reply(work(_PromptBooks(gate.books), _MAX_QUICK_HUMANS))
    return await visit.answer(visit.service.decisions, partial(work, gate.books))


@router.post("/v1/admit", response_model=records.Admission, openapi_extra=body(bodies.CALL))
@open_to(SIGNED_IN)
async def admit(visit: Visit) -> Response:
    """Decide a call that is about to run, and charge, hold and log it. Do not retry blindly."""

    def work() -> object:
        fields = checked_fields(visit.caller.as_call(visit.parsed()), _CALL_KEYS)
        if type(fields.get("will_record", True)) is not bool:
            raise RequestError("will_record must be true or false")
        if visit.caller.kind != "host":
            fields = {**visit.in_own_session(fields), "will_record": False}
        admission = visit.gate.admit(**visit.with_facts(fields))
        report = visit.gate.report(admission)
        if fields.get("will_record", True) and visit.gate.awaits(admission):
            report = {**report, "awaits_record": True}
        return _reported(visit, "admit", report)

    return await visit.answer(visit.service.writes, work)


@router.post("/v1/explain", response_model=records.Explained, openapi_extra=body(bodies.QUESTION))
@open_to(OVERSEERS)
async def explain(visit: Visit) -> Response:
    """As authorize, with each check, the roles that grant the call, and what would allow it."""

    def work() -> object:
        gate = visit.gate
        decision = gate.decide(_question(visit), gate.books)
        return {
            **gate.report(decision),
            "checks": [check._asdict() for check in checks_of(decision)],
            "granted_through": gate.granted_through(decision),
            "remedy": gate.remedy(decision),
            "hint": gate.spelling_hint(decision),
        }

    return await visit.answer(visit.service.reviews, work)


@router.post("/v1/plan", response_model=records.Plan, openapi_extra=body(bodies.PLAN))
@open_to(SIGNED_IN)
async def plan(visit: Visit) -> Response:
    """Judge steps in order, each against what those before it would spend. Writes nothing."""

    def work() -> object:
        fields = checked_fields(visit.parsed(), ("steps", "session", "history"))
        if not isinstance(steps := fields.get("steps"), list):
            raise RequestError('"steps" must be a list of requests')
        shared = visit.question(fields)
        asked = map(visit.with_facts, map(visit.caller.as_question, steps))
        return visit.caller.view_of_report(
            visit.lister.plan(asked, session=shared.get("session"), history=shared.get("history"))
        )

    return await visit.answer(visit.service.reviews, work)


@router.post(
    "/v1/always-denied",
    response_model=records.AlwaysDenied,
    openapi_extra=body(bodies.ALWAYS_DENIED),
)
@open_to(SIGNED_IN)
async def always_denied(visit: Visit) -> Response:
    """Whether a call is denied now whatever its arguments, so that its tool can be hidden."""

    def work() -> object:
        keys = ("agent", "capability", "acting_for")
        fields = checked_fields(visit.caller.as_question(visit.parsed()), keys)
        agent, name = fields["agent"], fields["capability"]
        return {"always_denied": visit.gate.always_denied(agent, name, fields.get("acting_for"))}

    return await visit.answer(visit.service.decisions, work)


@router.post("/v1/release", response_model=Release, openapi_extra=body(bodies.RELEASE))
@open_to(HOSTS)
async def release(visit: Visit) -> Response:
    """Give back the charges of an allowed call that never ran."""

    def work() -> object:
        call_id = checked_fields(visit.parsed(), ("id",)).get("id")
        if not isinstance(call_id, str):
            raise RequestError('"id" must be the text that admit gave')
        return visit.gate.release(call_id)

    return await visit.answer(visit.service.writes, work)


def _question(visit: Visit) -> Request:
    return Request(**visit.with_facts(checked_fields(visit.question(visit.parsed()))))


@lru_cache(1)
def _reads_the_disk(gate: Gate) -> bool:
    return any(gate.policy.store.quads_for_pattern(None, _UNDER, None))


def _reported(visit: Visit, api: str, report: Mapping[str, Any]) -> Mapping[str, Any]:
    visit.service.metrics.decided(api, report["decision"])
    return visit.caller.view_of_report(report)
