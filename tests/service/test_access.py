"""Every route against every kind of caller."""

import pytest
from fastapi import FastAPI

from capgate_kg.ledger import tokens
from capgate_kg.service import console
from capgate_kg.service.routing import GuardedRoute
from tests.service.support import hold, refund

AUTHZEN = {
    "subject": {"type": "agent", "id": "refund-agent"},
    "action": {"name": "refund"},
    "resource": {"type": "order", "id": "1"},
}
OPEN = (200, 200, 200, 200, 200)
TOKEN = (401, 401, 200, 200, 200)
OVERSEER = (401, 401, 403, 200, 200)
HOST = (401, 401, 403, 200, 403)
NOT_SET_UP = (404, 404, 404, 404, 404)
ELIGIBLE_HUMAN = (401, 401, 403, 403, 403)

# The statuses for no token, a revoked one, an agent's, a host's and an ineligible human's.
# A machine's token gets an agent's.
TABLE = {
    "GET /healthz": (None, OPEN),
    "GET /readyz": (None, OPEN),
    "GET /openapi.json": (None, OPEN),
    "GET /.well-known/authzen-configuration": (None, OPEN),
    "GET /metrics": (None, OVERSEER),
    "GET /v1/me": (None, TOKEN),
    "POST /v1/authorize": (refund(1), TOKEN),
    "POST /v1/admit": (refund(1), (401, 401, 200, 200, 403)),
    "POST /v1/explain": (refund(1), OVERSEER),
    "POST /v1/plan": ({"steps": [refund(1)]}, TOKEN),
    "POST /v1/always-denied": ({"agent": "refund-agent", "capability": "refund"}, TOKEN),
    "POST /v1/release": ({"id": "allowed"}, HOST),
    "POST /v1/tell": ({"session": "s", "text": "Hello"}, HOST),
    "POST /v1/record": ({"id": "allowed"}, HOST),
    "POST /v1/sessions/join": ({"agent": "refund-agent"}, (401, 401, 200, 200, 403)),
    "POST /v1/hook": ({"moment": "stop", "agent": "refund-agent"}, (401, 401, 200, 200, 403)),
    "POST /hooks/claude-code": ({}, TOKEN),
    "GET /v1/sessions": (None, OVERSEER),
    "GET /v1/session?name=s": (None, OVERSEER),
    "POST /v1/sessions/end": ({"session": "s"}, OVERSEER),
    "GET /v1/requests": (None, TOKEN),
    "GET /v1/requests/{id}": (None, TOKEN),
    "POST /v1/requests/{id}/approve": ({}, ELIGIBLE_HUMAN),
    "POST /v1/requests/{id}/reject": ({}, ELIGIBLE_HUMAN),
    "POST /v1/requests/{id}/withdraw": ({}, ELIGIBLE_HUMAN),
    "GET /v1/suspensions": (None, OVERSEER),
    "POST /v1/suspend": ({"name": "refund-agent"}, ELIGIBLE_HUMAN),
    "POST /v1/resume": ({"name": "refund-agent"}, ELIGIBLE_HUMAN),
    "GET /v1/grants": (None, OVERSEER),
    "POST /v1/grants": ({"role": "R", "to": "intern", "seconds": 1}, (401, 401, 403, 403, 400)),
    "POST /v1/grants/{id}/revoke": ({}, (401, 401, 403, 403, 404)),
    "GET /v1/budgets": (None, TOKEN),
    "GET /v1/audit": (None, OVERSEER),
    "GET /v1/audit/export": (None, OVERSEER),
    "POST /v1/who-can": ({"capability": "refund"}, OVERSEER),
    "GET /v1/user-names": (None, TOKEN),
    "POST /v1/which": ({"agent": "refund-agent", "capability": "unheard-of"}, TOKEN),
    "POST /v1/filter": ({"agent": "refund-agent", "capability": "refund", "items": [{}]}, TOKEN),
    "GET /v1/what-can?agent=refund-agent": (None, TOKEN),
    "GET /v1/lookup?query=refund": (None, TOKEN),
    "GET /v1/graph": (None, OVERSEER),
    "POST /access/v1/evaluation": (AUTHZEN, HOST),
    "POST /access/v1/evaluations": (AUTHZEN, HOST),
    "POST /access/v1/search/subject": (AUTHZEN, HOST),
    "POST /access/v1/search/resource": (AUTHZEN, HOST),
    "POST /access/v1/search/action": (AUTHZEN, HOST),
    "GET /sparql?query=ASK%7B%7D": (None, OVERSEER),
    "POST /sparql": ("ASK {}", OVERSEER),
    "GET /v1/sign-in": (None, OPEN),
    "POST /v1/sign-in/begin": (None, NOT_SET_UP),
    "POST /v1/sign-in/finish": ({}, NOT_SET_UP),
    "GET /.well-known/oauth-protected-resource": (None, NOT_SET_UP),
    "POST /slack/actions": ({}, NOT_SET_UP),
    "POST /v1/sign-out": (None, (401, 401, 403, 403, 400)),
}


def test_every_route_against_every_caller(service, agent, host, lead):
    revoked = service.token("finance-lead")
    tokens.end(service.ledger, revoked)
    callers = service.client(), service.client(token=revoked), agent, host, service.client("intern")
    laptop = service.token("refund-agent", acting_for="finance-lead", machine="laptop")
    callers += (service.client(token=laptop),)
    held, allowed = hold(callers[-1]), host.post("/v1/admit", json=refund(1)).json()["id"]
    host.post("/v1/tell", json={"session": "s", "text": "Hello"})
    seen = {}
    for route, (body, _) in TABLE.items():
        method, path = route.replace("{id}", held).split()
        body = {"id": allowed} if path in ("/v1/release", "/v1/record") else body
        sent = {"data": {"query": body}} if isinstance(body, str) else {"json": body}
        seen[route] = tuple(each.request(method, path, **sent).status_code for each in callers)
    assert seen == {route: (*statuses, statuses[2]) for route, (_, statuses) in TABLE.items()}
    assert lead.get(f"/v1/requests/{held}").json()["status"] == "held"


def test_the_table_has_every_route_but_the_consoles_pages(service):
    pages = FastAPI(openapi_url=None)
    console.mount(pages)
    routes = service.app.router.routes
    api = routes[: len(routes) - len(pages.router.routes)]
    assert all(isinstance(route, GuardedRoute) for route in api)
    listed = {f"{method} {route.path}" for route in api for method in route.methods}
    assert listed == {route.partition("?")[0] for route in TABLE}
    assert all(
        (getattr(page, "methods", None) or set()) <= {"GET", "HEAD"} for page in pages.routes
    )


def test_a_route_with_no_audience_cannot_be_added(service):
    async def forgotten():
        return {}

    with pytest.raises(TypeError, match="has no audience"):
        service.app.get("/v1/forgotten")(forgotten)
