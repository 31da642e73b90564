"""The operator's own service, which is asked for each call's facts. With no answer, no verdict."""

import os
from collections.abc import Callable, Mapping
from typing import Any

from capgate_kg.errors import RemoteError
from capgate_kg.gate.remote.link import Link
from capgate_kg.syntax import json_text

SECONDS = 5
FACTS_ARE_PER_CALL = (
    "this gate gets its facts for one call at a time, so it makes no list: ask about each call"
)

_ASKED = ("agent", "acting_for", "capability", "args", "target")


class FactsService(Link):
    """Raises RemoteError. `CAPGATE_FACTS_TOKEN` is sent as a bearer token, if it is set."""

    what = "the facts service"
    needs_token = False

    def __init__(self, url: str) -> None:
        place, mark, query = url.strip().partition("?")
        token = os.environ.get("CAPGATE_FACTS_TOKEN", "")
        super().__init__(place, token, SECONDS, os.environ.get("CAPGATE_ALLOW_HTTP") == "1")
        self._rest = ("/" if place.endswith("/") or not self._prefix else "") + mark + query

    def added_to(self, request: Any, is_trusted: bool = True, **also: Any) -> Any:
        """A request's JSON, with the service's facts. Only trusted ones of its own go over them."""
        given = request.get("facts") if isinstance(request, Mapping) else ()
        if not isinstance(given, Mapping | None):
            return request  # The request's own check names this fault.
        asked = {key: request.get(key) for key in _ASKED} | {"args": request.get("args") or {}}
        own, theirs = dict(given or {}), self.post(self._rest, asked | also)
        return {**request, "facts": theirs | own if is_trusted else own | theirs}

    def about(
        self,
        agent: str,
        acting_for: str | None = None,
        target: str | None = None,
        known: Mapping[str, Any] | None = None,
    ) -> Callable[[str, Mapping[str, Any]], Any]:
        """A function of a tool's name and arguments, for `facts=`."""
        caller = {"agent": agent, "acting_for": acting_for, "target": target, "facts": known}
        return lambda tool, args: self.added_to({**caller, "capability": tool, "args": args})[
            "facts"
        ]

    def _understood(self, status: int, content: bytes) -> dict[str, Any]:
        if status != 200:
            raise self.failure(f"answered {status}")
        try:
            facts = json_text.loads(content)
        except ValueError:
            facts = None
        if not isinstance(facts, dict):
            raise self.failure("did not answer with one JSON object")
        return facts


def facts_service(url: str) -> FactsService:
    """For `--facts-from`."""
    try:
        return FactsService(url)
    except RemoteError as error:
        words = str(error).replace("a gate's URL", "a URL").replace(", query or", " or")
        raise RemoteError(f"--facts-from: {words}") from None
