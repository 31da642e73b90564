"""The hooks that LangChain calls."""

from collections.abc import Awaitable, Callable, Collection
from typing import Any, Unpack

from langchain.agents.middleware import AgentMiddleware, ModelRequest
from langgraph.prebuilt.tool_node import ToolCallRequest

from capgate_kg.adapters.langchain.attempt import Attempt, Result
from capgate_kg.adapters.tool_calls import Ungated
from capgate_kg.enforce.binding import Binding, Options
from capgate_kg.enforce.checkpoint import AnyGate

_SCHEMA_KEYS = ("function", "parameters", "input_schema", "properties")
"""A tool given as a dict with one of these is called through the agent, like any other."""


class GateMiddleware(AgentMiddleware[Any, Any]):
    """List it last. A call that other middleware changes after it is judged raises SetupError."""

    def __init__(
        self,
        gate: AnyGate,
        agent: str,
        *,
        ungated: Collection[str] = (),
        **options: Unpack[Options],
    ) -> None:
        super().__init__()
        self._binding, self._ungated = Binding(gate, agent, options), Ungated(ungated)

    def wrap_model_call(self, request: ModelRequest[Any], handler: Callable[[Any], Any]) -> Any:
        return handler(self._without_provider_tools(request))

    async def awrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[Any], Awaitable[Any]]
    ) -> Any:
        return await handler(self._without_provider_tools(request))

    def wrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Result]
    ) -> Result:
        attempt = Attempt(request, self._binding.agent, self._ungated)
        outcome = self._binding.take(attempt.step, attempt.call)
        if not outcome:
            return attempt.pause_or_refuse(outcome)
        try:
            with attempt.running(outcome) as admitted:
                return attempt.ended(handler(admitted))
        finally:
            if attempt.never_ran:
                self._binding.release(outcome)

    async def awrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Awaitable[Result]]
    ) -> Result:
        attempt = Attempt(request, self._binding.agent, self._ungated)
        outcome = await self._binding.take_async(attempt.step, attempt.call)
        if not outcome:
            return attempt.pause_or_refuse(outcome)
        try:
            with attempt.running(outcome) as admitted:
                return attempt.ended(await handler(admitted))
        finally:
            if attempt.never_ran:
                await self._binding.release_async(outcome)

    def _without_provider_tools(self, request: ModelRequest[Any]) -> ModelRequest[Any]:
        for tool in request.tools:
            if isinstance(tool, dict) and tool.keys().isdisjoint(_SCHEMA_KEYS):
                name = str(tool.get("name") or tool.get("type") or next(iter(tool), ""))
                if not name.startswith("tool_search"):  # It only finds tools, which are gated.
                    self._ungated.require(name, f"the gate cannot see the provider's tool {name}")
        return request
