"""The OpenAPI document."""

from collections.abc import Sequence
from typing import Any

from fastapi.openapi.utils import get_openapi
from starlette.routing import BaseRoute

from capgate_kg.service.models import model_of
from capgate_kg.service.records import Error
from capgate_kg.service.routing import ANYONE, GuardedRoute
from capgate_kg.version import VERSION

_FAILURE = {"application/json": {"schema": {"$ref": "#/components/schemas/Error"}}}


def describe(routes: Sequence[BaseRoute]) -> dict[str, Any]:
    document = get_openapi(title="capgate-kg", version=VERSION, routes=routes)
    components = document["components"]
    components["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
    components["schemas"]["Error"] = model_of(Error).model_json_schema()
    for unused in ("HTTPValidationError", "ValidationError"):
        components["schemas"].pop(unused, None)
    for route in routes:
        if isinstance(route, GuardedRoute) and route.include_in_schema:
            for method in route.methods or ():
                _complete(document["paths"][route.path][method.lower()], route)
    return document


def _complete(operation: dict[str, Any], route: GuardedRoute) -> None:
    operation["operationId"] = route.name
    operation["x-audience"] = list(route.audience)
    responses = operation["responses"]
    responses.pop("422", None)
    responses["4XX"] = {"description": "Refused. Nothing was done.", "content": _FAILURE}
    if route.audience is not ANYONE:
        operation["security"] = [{"token": []}]
        responses["503"] = {"description": "No answer, so do not act.", "content": _FAILURE}
