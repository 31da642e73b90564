"""Reading the parts of an AuthZEN request, and the page of a search that it asks for."""

import json
from collections.abc import Callable, Iterable
from contextlib import suppress
from hashlib import sha256
from itertools import islice
from typing import Any

from capgate_kg.decision.request import checked_name
from capgate_kg.errors import RequestError
from capgate_kg.service.bodies import MAX_PAGE
from capgate_kg.service.routing import Visit

Json = dict[str, Any]

PARTS = ("subject", "action", "resource", "context")


def request_of(visit: Visit) -> Json:
    if visit.media_type != "application/json":
        raise RequestError("the Content-Type must be application/json")
    return as_object(visit.parsed(), "the request")


def as_object(value: object, name: str) -> Json:
    if not isinstance(value, dict):
        raise RequestError(f"{name} must be a JSON object")
    return value


def optional(holder: Json, key: str) -> Json:
    return {} if holder.get(key) is None else as_object(holder[key], key)


def part_of(asked: Json, key: str, *names: str) -> Json:
    if key not in asked:
        raise RequestError(f'the request has no "{key}"')
    part = as_object(asked[key], key)
    optional(part, "properties")
    for name in names:
        if not isinstance(part.get(name), str):
            raise RequestError(f"{key}.{name} is required, and must be text")
    return part


def subject_named(asked: Json) -> tuple[str, str]:
    subject = part_of(asked, "subject", "type", "id")
    return subject["type"], checked_name("subject.id", subject["id"])


def action_of(asked: Json) -> tuple[str, Json]:
    action = part_of(asked, "action", "name")
    return checked_name("action.name", action["name"]), optional(action, "properties")


def facts_of(asked: Json, *needed: str) -> Json:
    resource = part_of(asked, "resource", "type", *needed)
    return {"resource": resource, "context": optional(asked, "context")}


def page_of(
    asked: Json, candidates: Iterable[str], allowed: Callable[[str], object]
) -> tuple[list[str], Json]:
    """A token holds the last name given, so any replica can carry on from it."""
    page = optional(asked, "page")
    limit = page.get("limit", MAX_PAGE)
    if type(limit) is not int or limit < 0:
        raise RequestError("page.limit must be a whole number that is not negative")
    limit = min(limit or MAX_PAGE, MAX_PAGE)
    search = json.dumps([asked.get(key) for key in PARTS], sort_keys=True, default=str)
    seal = sha256(search.encode()).hexdigest()[:16]
    later = sorted(candidates)
    if token := page.get("token"):
        after = _last_given(token, seal)
        later = [name for name in later if name > after]
    names = list(islice(filter(allowed, later), limit + 1))
    token = seal + names[limit - 1].encode().hex() if len(names) > limit else ""
    return names[:limit], {"next_token": token, "count": len(names[:limit])}


def _last_given(token: object, seal: str) -> str:
    if isinstance(token, str) and token.startswith(seal):
        with suppress(ValueError):
            return bytes.fromhex(token.removeprefix(seal)).decode()
    raise RequestError("page.token is not one that this service gave for this search")
