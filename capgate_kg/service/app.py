"""The application: routes, the console, and the edge around them."""

from collections.abc import Callable, Iterable
from functools import cache, partial

from fastapi import FastAPI, Request, Response
from fastapi.telemetry import TelemetryConfig
from starlette.exceptions import HTTPException

from capgate_kg.gate.listeners import LISTENERS
from capgate_kg.gate.live import LiveGate
from capgate_kg.gate.own_files import OwnFiles, own_files
from capgate_kg.ledger import Ledger
from capgate_kg.service import console
from capgate_kg.service.edge import Edge, host_name
from capgate_kg.service.openapi import describe
from capgate_kg.service.replies import error_reply
from capgate_kg.service.routes import (
    audit,
    authzen,
    deciding,
    held,
    hooks,
    operations,
    people,
    reviewing,
    sessions,
    signing_in,
    slack,
    sparql,
)
from capgate_kg.service.routing import GuardedRoute
from capgate_kg.service.state import Service


def create_app(
    live: LiveGate,
    listings: Ledger,
    allowed_hosts: Iterable[str] = (),
    files: Callable[[], OwnFiles] = lambda: own_files((), None),
) -> FastAPI:
    """It answers to loopback names and `allowed_hosts`. The caller starts and closes `live`.

    `listings` is a second connection to the ledger of `live`. `files` finds what a hook must
    keep its agent from.
    """
    hosts = [host_name(host) for host in allowed_hosts]
    # FastAPI's own spans tie a decision's span to its caller's trace.
    telemetry: TelemetryConfig = {"tracing": bool(LISTENERS), "metrics": False, "logs": False}
    app = FastAPI(openapi_url=None, redirect_slashes=False, telemetry=telemetry)
    app.state.service = service = Service(live, listings, files)
    app.router.route_class = GuardedRoute
    routes = deciding, operations, authzen, held, hooks, people, sessions, reviewing, audit, sparql
    for module in routes:
        app.router.routes.extend(module.router.routes)
    app.router.routes.extend([*signing_in.router.routes, *slack.router.routes])
    app.state.description = cache(partial(describe, list(app.router.routes)))
    console.mount(app)
    app.add_exception_handler(HTTPException, _no_such_route)
    app.add_middleware(Edge, hosts=hosts, metrics=service.metrics)
    return app


async def _no_such_route(_: Request, error: Exception) -> Response:
    assert isinstance(error, HTTPException)
    words = f"{error.detail.lower()}: /openapi.json lists the routes"
    return error_reply(error.status_code, "no-route", words, error.headers)
