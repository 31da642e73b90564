"""What the SDK's session, or OpenAI itself, remembers of a conversation."""

import asyncio
from collections.abc import Mapping
from typing import Any

from agents import OpenAIResponsesModel
from agents.run_config import _coerce_run_config
from agents.run_internal.turn_preparation import get_model

from capgate_kg.enforce.recent import Recent

_ASKED = Recent[bool](10_000)


class Memory:
    """As the options of one run name it."""

    def __init__(self, options: Mapping[str, Any]) -> None:
        self._options = options
        self._answer: asyncio.Future[bool] | None = None

    @property
    def name(self) -> object:
        try:
            name = getattr(self._options.get("session"), "session_id", None)
        except ValueError:  # OpenAI names a new conversation only once the run has read from it.
            return None
        return name or self._options.get("conversation_id")

    async def has_past_at_provider(self, agent: Any) -> bool:
        """A run is given none of the earlier items of a `conversation_id`."""
        if not (id := self._options.get("conversation_id")):
            return False
        self._answer = self._answer or asyncio.ensure_future(self._ask(agent, id))
        return await asyncio.shield(self._answer)

    async def _ask(self, agent: Any, id: str) -> bool:
        if _ASKED.get(id):  # An earlier run has added to it.
            return True
        try:
            model = get_model(agent, _coerce_run_config(self._options.get("run_config") or {}))
            if not isinstance(model, OpenAIResponsesModel):
                return False
            page = await model._get_client().conversations.items.list(id, limit=1)
        except Exception:  # noqa: BLE001 - What cannot be seen is not taken for nothing.
            return True
        _ASKED.put(id, True)
        return bool(page.data)
