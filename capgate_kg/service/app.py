"""The application: routes, the console, and the edge around them."""

from collections.abc import Callable, Iterable
from functools import cache, partial

from fastapi import FastAPI, Request, Response
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Receive, Scope, Send

from capgate_kg.gate.live import LiveGate
from capgate_kg.gate.own_files import OwnFiles, own_files
from capgate_kg.ledger import Ledger
from capgate_kg.service import console
from capgate_kg.service.calls import GuardedRoute
from capgate_kg.service.edge import Edge, host_name
from capgate_kg.service.openapi import describe
from capgate_kg.service.replies import error_reply
from capgate_kg.service.routes import authzen, deciding, held, operations, reviewing, sparql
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
    app = FastAPI(openapi_url=None, redirect_slashes=False)
    app.state.service = service = Service(live, listings, files)
    app.router.route_class = GuardedRoute
    for module in (deciding, operations, authzen, held, reviewing, sparql):
        app.router.routes.extend(module.router.routes)
    app.state.description = cache(partial(describe, list(app.router.routes)))
    console.mount(app)
    app.add_exception_handler(HTTPException, _no_such_route)
    app.add_middleware(_Direct, route=_route_of(app, deciding.authorize))
    app.add_middleware(Edge, hosts=hosts, metrics=service.metrics)
    return app


class _Direct:
    """Hands one route's requests to its own guard. Routing costs as much as a verdict."""

    def __init__(self, app: ASGIApp, route: GuardedRoute) -> None:
        self._app = app
        self._route = route
        self._guarded = route.get_route_handler()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope.get("path") == self._route.path and scope.get("method") == "POST":
            scope["route"] = self._route
            response = await self._guarded(Request(scope, receive))
            await response(scope, receive, send)
        else:
            await self._app(scope, receive, send)


def _route_of(app: FastAPI, endpoint: object) -> GuardedRoute:
    guarded = (route for route in app.router.routes if isinstance(route, GuardedRoute))
    return next(route for route in guarded if route.endpoint is endpoint)


async def _no_such_route(_: Request, error: Exception) -> Response:
    assert isinstance(error, HTTPException)
    words = f"{error.detail.lower()}: /openapi.json lists the routes"
    return error_reply(error.status_code, "no-route", words, error.headers)
