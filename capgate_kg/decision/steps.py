"""The requests of a plan."""

from collections.abc import Iterable, Mapping
from itertools import islice
from time import time_ns
from typing import Any

from capgate_kg.decision.request import (
    Request,
    Values,
    checked_fields,
    checked_history,
    checked_name,
)
from capgate_kg.errors import RequestError

MAX_STEPS = 1000


def requests_of(
    steps: Iterable[Mapping[str, Any]], session: str | None, history: Values | None
) -> list[tuple[Request, Any]]:
    """Each with its `at` as it was given. Those with none share one time. Raises RequestError."""
    if isinstance(steps, str | bytes | Mapping) or not isinstance(steps, Iterable):
        raise RequestError("a plan must be a list of requests")
    listed = list(islice(steps, MAX_STEPS + 1))
    if not 0 < len(listed) <= MAX_STEPS:
        raise RequestError(f"a plan must have 1 to {MAX_STEPS:,} steps")
    now = time_ns()
    session = None if session is None else checked_name("session", session)
    earlier = None if history is None else checked_history(history)
    requests = []
    for number, step in enumerate(listed, 1):
        try:
            request = Request(**checked_fields(step))
        except RequestError as error:
            raise RequestError(f"step {number}: {error}") from None
        if step.get("at") is None:
            request.at = now
        request.session = request.session or session
        request.history = earlier if request.history is None else request.history
        requests.append((request, step.get("at")))
    return requests
