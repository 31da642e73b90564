"""The hooks that pydantic-ai calls."""

from abc import ABC
from collections.abc import Awaitable, Callable, Collection, Mapping
from contextlib import ExitStack
from contextvars import ContextVar
from functools import wraps
from typing import Any, NamedTuple, Unpack, cast

from pydantic_ai import CallDeferred, ModelRetry, RunContext, ToolDefinition, ToolDenied
from pydantic_ai.capabilities import AbstractCapability, CapabilityOrdering
from pydantic_ai.messages import ToolCallPart
from pydantic_ai.models import ModelRequestContext
from pydantic_ai.output import OutputContext
from pydantic_ai.tool_manager import ToolManager, _ValidationDeferral
from pydantic_ai.toolsets import AbstractToolset

from capgate_kg.adapters.pydantic_ai import runs
from capgate_kg.adapters.pydantic_ai.attempt import ATTEMPTS, Attempt, Handler, current_attempts
from capgate_kg.adapters.pydantic_ai.toolsets import Followed
from capgate_kg.adapters.tool_calls import Ungated, malformed, refusal
from capgate_kg.enforce.arguments import as_json
from capgate_kg.enforce.binding import Binding, Invocation, Options
from capgate_kg.enforce.checkpoint import Checkpoint
from capgate_kg.enforce.gatekeeper import AnyGate
from capgate_kg.enforce.outcome import Outcome
from capgate_kg.enforce.scope import in_tool
from capgate_kg.errors import RequestError

_CALLED_THROUGH_THE_AGENT = ("tool_search", "memory")
_RUNNING: ContextVar[tuple[object, Ungated] | None] = ContextVar("run", default=None)
"""While a gated tool runs: the id of its run, and what its gate exempts."""


class _Started(NamedTuple):
    """An output function, as each gate has admitted it."""

    scopes: ExitStack
    calls: list[tuple[Binding, Outcome]]


_OUTPUTS: ContextVar[_Started] = ContextVar("capgate_outputs")


class GateCapability(AbstractCapability[Any]):
    """Pass it as `Agent(capabilities=[...])`: that is pydantic-ai's word for a plug-in."""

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

    # The base is a dataclass, by whose fields any two gates would be equal.
    __eq__ = object.__eq__
    __hash__ = object.__hash__

    def reject(
        self, request: Mapping[str, Any], reason: str | None = None, deps: Any = None
    ) -> ToolDenied:
        """A `ToolDenied` that is recorded in the ledger, which then refuses the same call again.

        `request` is the call's entry in `DeferredToolRequests.metadata`.
        """
        outcome = self._binding.take(
            lambda checkpoint, tool, _: checkpoint.reject(request["id"], tool, reason),
            Invocation(deps, request["tool"]),
        )
        return ToolDenied(refusal(outcome))

    def get_ordering(self) -> CapabilityOrdering:
        """After every other plug-in, even those that also ask to be last."""
        return CapabilityOrdering(position="innermost", wrapped_by=[cast("Any", _OtherPlugIn)])

    def get_wrapper_toolset(self, toolset: AbstractToolset[Any]) -> AbstractToolset[Any]:
        return Followed(toolset)

    async def wrap_run(self, ctx: RunContext[Any], *, handler: Callable[[], Awaitable[Any]]) -> Any:
        async with runs.following(ctx) as run:
            await self._binding.hear_async(ctx.deps, run.conversation)
            return await handler()

    async def prepare_model_request(
        self, ctx: RunContext[Any], request_context: ModelRequestContext
    ) -> ModelRequestContext:
        for tool in request_context.model_request_parameters.native_tools:
            if tool.kind not in _CALLED_THROUGH_THE_AGENT:
                trouble = f"the gate cannot see the provider's tool {tool.kind}"
                self._ungated.require(tool.kind, trouble)
        await runs.run_of(ctx).record_failures()
        await runs.record_returns(ctx, self._binding.agent)
        return request_context

    async def wrap_tool_validate(
        self,
        ctx: RunContext[Any],
        *,
        call: ToolCallPart,
        tool_def: ToolDefinition,
        args: Any,
        handler: Handler,
    ) -> Any:
        """A call that is handed to the host to run is admitted as it leaves."""
        hand_over = Attempt(self._binding, ctx, call, tool_def).hand_over
        try:
            args = await handler(args)
        except _ValidationDeferral as deferred:
            if isinstance(deferred.deferral, CallDeferred):
                await hand_over()
            raise
        if tool_def.kind == "external":
            await hand_over()
        return args

    async def wrap_tool_execute(
        self,
        ctx: RunContext[Any],
        *,
        call: ToolCallPart,
        tool_def: ToolDefinition,
        args: dict[str, Any],
        handler: Handler,
    ) -> Any:
        attempt = Attempt(self._binding, ctx, call, tool_def)
        token = ATTEMPTS.set((*ATTEMPTS.get(), attempt))
        running = _RUNNING.set((ctx.run_id, self._ungated))
        try:
            return await attempt.around(handler(args))
        finally:
            _RUNNING.reset(running)
            ATTEMPTS.reset(token)

    async def before_tool_execute(
        self,
        ctx: RunContext[Any],
        *,
        call: ToolCallPart,
        tool_def: ToolDefinition,
        args: dict[str, Any],
    ) -> dict[str, Any]:
        return await next(a for a in current_attempts() if a.binding is self._binding).admit(args)

    async def wrap_output_process(
        self, ctx: RunContext[Any], *, output_context: OutputContext, output: Any, handler: Handler
    ) -> Any:
        token = _OUTPUTS.set(started := _Started(ExitStack(), []))
        try:
            with started.scopes:
                result = await handler(output)
        except Exception:
            for binding, admitted in started.calls:
                await binding.record_async(admitted, failed=True)
            raise
        finally:
            _OUTPUTS.reset(token)
        for binding, admitted in started.calls:
            await binding.record_async(admitted, result, read=runs.result_of)
        return result

    async def before_output_process(
        self, ctx: RunContext[Any], *, output_context: OutputContext, output: Any
    ) -> Any:
        """An output function is a tool like any other, under the function's name."""
        name = output_context.function_name or "output functions"
        if not output_context.has_function or name in self._ungated:
            return output
        if output_context.function_name is None:
            self._ungated.require(name, "the gate cannot tell output functions apart in this mode")
        if ctx.partial_output:
            raise ModelRetry("The output is not complete.")  # A stream skips this piece.
        schema = output_context.object_def.json_schema if output_context.object_def else {}
        try:
            args = _output_arguments(output, list(schema.get("properties", ["text"])))
        except RequestError as error:
            raise ModelRetry(refusal(malformed(name, error))) from None
        call = Invocation(ctx.deps, name, args, None, runs.run_of(ctx).conversation)
        outcome = await self._binding.take_async(Checkpoint.admit, call)
        if not outcome:
            given = output_context.tool_call and output_context.tool_call.args_as_dict()
            raise ModelRetry(refusal(outcome, given, schema))
        _OUTPUTS.get().calls.append((self._binding, outcome))
        _OUTPUTS.get().scopes.enter_context(in_tool(outcome))
        return output


def _watch_sub_agents(execute: Any) -> Any:
    """No plug-in hears of an agent that a tool's body starts."""

    @wraps(execute)
    async def watched(manager: Any, validated: Any, **options: Any) -> Any:
        if (running := _RUNNING.get()) and running[0] != validated.ctx.run_id:
            name = validated.call.tool_name
            running[1].require(name, f"a sub-agent with no GateCapability called {name}")
        return await execute(manager, validated, **options)

    return watched


ToolManager._raw_execute = _watch_sub_agents(ToolManager._raw_execute)  # type: ignore[method-assign]


class _OtherPlugIn(ABC):  # noqa: B024 - It is only matched against.
    @classmethod
    def __subclasshook__(cls, other: type) -> bool:
        return not issubclass(other, GateCapability)


def _output_arguments(output: Any, names: list[str]) -> dict[str, Any]:
    """Hooks get the bare value of an output function's only parameter."""
    value = as_json({"output": output})["output"]
    is_whole = isinstance(value, dict) and (len(names) != 1 or list(value) == names)
    return cast("dict[str, Any]", value) if is_whole else {names[0]: value}
