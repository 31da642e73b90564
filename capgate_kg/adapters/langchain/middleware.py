"""The hooks that LangChain calls."""

import asyncio
from collections.abc import Awaitable, Callable, Collection
from typing import Any, Unpack

from langchain.agents.middleware import AgentMiddleware, ModelRequest
from langgraph.prebuilt.tool_node import ToolCallRequest

from capgate_kg.adapters.langchain.attempt import Attempt, Result
from capgate_kg.adapters.langchain.runs import Run, current_run
from capgate_kg.adapters.tool_calls import Ungated
from capgate_kg.enforce.binding import Binding, Options
from capgate_kg.enforce.gatekeeper import AnyGate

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
        run, context = current_run(), request.runtime.context
        run.record_failures()
        self._binding.hear(context, conversation := run.conversation(request.state))
        response = handler(self._without_provider_tools(request))
        if conversation is None:
            self._binding.hear(context, run.conversation(request.state, response.result))
        return response

    async def awrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[Any], Awaitable[Any]]
    ) -> Any:
        run, context = current_run(), request.runtime.context
        await _record_failures(run)
        await self._binding.hear_async(context, conversation := run.conversation(request.state))
        response = await handler(self._without_provider_tools(request))
        if conversation is None:
            await self._binding.hear_async(
                context, run.conversation(request.state, response.result)
            )
        return response

    def wrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Result]
    ) -> Result:
        attempt = Attempt(request, self._binding, self._ungated)
        attempt.run.record_failures()
        outcome = self._binding.take(attempt.step, attempt.call)
        if not outcome:
            return attempt.pause_or_refuse(outcome)
        try:
            with attempt.running(outcome) as admitted:
                return attempt.ended(handler(admitted))
        finally:
            if attempt.never_ran:
                self._binding.release(outcome)
            elif not attempt.has_failed:
                self._binding.record(outcome, attempt, read=Attempt.result)

    async def awrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Awaitable[Result]]
    ) -> Result:
        attempt = Attempt(request, self._binding, self._ungated)
        await _record_failures(attempt.run)
        outcome = await self._binding.take_async(attempt.step, attempt.call)
        if not outcome:
            return attempt.pause_or_refuse(outcome)
        try:
            with attempt.running(outcome) as admitted:
                return attempt.ended(await handler(admitted))
        finally:
            if attempt.never_ran:
                await self._binding.release_async(outcome)
            elif not attempt.has_failed:
                await self._binding.record_async(outcome, attempt, read=Attempt.result)

    def _without_provider_tools(self, request: ModelRequest[Any]) -> ModelRequest[Any]:
        for tool in request.tools:
            if isinstance(tool, dict) and tool.keys().isdisjoint(_SCHEMA_KEYS):
                name = str(tool.get("name") or tool.get("type") or next(iter(tool), ""))
                if not name.startswith("tool_search"):  # It only finds tools, which are gated.
                    self._ungated.require(name, f"the gate cannot see the provider's tool {name}")
        return request


async def _record_failures(run: Run) -> None:
    if run.failures:
        await asyncio.to_thread(run.record_failures)
