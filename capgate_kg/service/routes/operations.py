"""Health, readiness, metrics, and the service's description of itself and of the caller."""

from fastapi import Response
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest

from capgate_kg.errors import LedgerError
from capgate_kg.ledger import Ledger
from capgate_kg.ledger.transaction import stamp
from capgate_kg.service import records
from capgate_kg.service.models import model_of
from capgate_kg.service.replies import Refusal, log, reply
from capgate_kg.service.routing import ANYONE, OVERSEERS, SIGNED_IN, Visit, new_router, open_to

router = new_router("Operations")


@router.get("/healthz", response_model=records.Health)
@open_to(ANYONE)
async def health(visit: Visit) -> Response:
    """The process is running."""
    return reply({"status": "ok"})


@router.get(
    "/readyz",
    response_model=records.Readiness,
    responses={503: {"model": model_of(records.Readiness)}},
)
@open_to(ANYONE)
async def readiness(visit: Visit) -> Response:
    """Ready if the ledger can be read. After a failed reload, the last good policy still serves."""
    live = visit.service.live
    try:
        ready = await visit.service.lookups.run(_exists, live.current.ledger)
    except (LedgerError, Refusal) as error:
        log.error("%s", error)
        ready = False
    status = live.status()
    state: records.Readiness = {
        "ready": ready,
        "policy": status["policy"],
        "reload": "ok" if status["error"] is None else "failed",
        "ledger": "ok" if ready else "failed",
    }
    return reply(state, 200 if ready else 503)


@router.get("/metrics", response_class=PlainTextResponse)
@open_to(OVERSEERS)
async def metrics(visit: Visit) -> Response:
    """This replica's metrics, for Prometheus."""
    visit.service.metrics.note_reloads()
    text = await visit.service.lookups.run(generate_latest, visit.service.metrics.registry)
    return Response(text, media_type=CONTENT_TYPE_PLAIN_0_0_4)


@router.get("/openapi.json", include_in_schema=False)
@open_to(ANYONE)
async def openapi(visit: Visit) -> Response:
    return await visit.answer(visit.service.reviews, visit.app.state.description)


@router.get("/v1/me", response_model=records.Me)
@open_to(SIGNED_IN)
async def me(visit: Visit) -> Response:
    """Whose token this is. Hosts and humans also see why the last reload failed, if it did."""
    caller = visit.caller

    def work() -> records.Me:
        principal = None if caller.kind == "host" else visit.gate.authority.principal(caller.name)
        return {
            "kind": caller.kind,
            "name": caller.name,
            "acting_for": caller.acting_for,
            "machine": caller.machine,
            "level": None if principal is None else principal.level.name,
            "expires_at": None if caller.expires is None else stamp(caller.expires),
            "policy": visit.gate.policy.digest,
            "hears": visit.gate.hears(),
            "reload_error": None if caller.kind == "agent" else visit.service.live.error,
            "own_files": visit.service.own_files(),
        }

    return await visit.answer(visit.service.lookups, work)


def _exists(ledger: Ledger) -> bool:
    with ledger.reading() as transaction:
        return transaction.exists
