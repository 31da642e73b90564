"""The gate as a pydantic-ai plug-in, which pauses with `ApprovalRequired`."""

import asyncio
from abc import ABC
from collections.abc import Awaitable, Callable, Collection, Hashable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from typing import TYPE_CHECKING, Any, Unpack, cast

from capgate_kg.adapters.tool_calls import (
    Recent,
    SetupError,
    Ungated,
    malformed,
    refusal,
    request_of,
    server_behind,
    with_schema_defaults,
)
from capgate_kg.enforce.arguments import as_json
from capgate_kg.enforce.binding import Binding, Invocation, Options, Step
from capgate_kg.enforce.checkpoint import AnyGate, Checkpoint, Values
from capgate_kg.enforce.outcome import Outcome
from capgate_kg.errors import MissingExtra, RequestError

if TYPE_CHECKING:
    from capgate_kg.gate import Gate

try:
    from pydantic_ai import (
        ApprovalRequired,
        CallDeferred,
        ModelRetry,
        RunContext,
        ToolDefinition,
        ToolDenied,
    )
    from pydantic_ai.capabilities import AbstractCapability, CapabilityOrdering
    from pydantic_ai.exceptions import ToolFailed
    from pydantic_ai.messages import ToolCallPart
    from pydantic_ai.models import ModelRequestContext
    from pydantic_ai.output import OutputContext
    from pydantic_ai.tool_manager import _ValidationDeferral
    from pydantic_ai.toolsets import (
        AbstractToolset,
        CombinedToolset,
        ToolsetTool,
        WrapperToolset,
    )
    from pydantic_ai.toolsets._dynamic import DynamicToolset
except ImportError as error:
    raise MissingExtra("pydantic-ai") from error

_Handler = Callable[[Any], Awaitable[Any]]

_CALLED_THROUGH_THE_AGENT = ("tool_search", "memory")
_UNFINISHED = Recent[Outcome]()
_ATTEMPTS: ContextVar[tuple["_Attempt", ...]] = ContextVar("capgate_attempts", default=())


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
        return _Followed(toolset)

    async def prepare_model_request(
        self, ctx: RunContext[Any], request_context: ModelRequestContext
    ) -> ModelRequestContext:
        for tool in request_context.model_request_parameters.native_tools:
            if tool.kind not in _CALLED_THROUGH_THE_AGENT:
                trouble = f"the gate cannot see the provider's tool {tool.kind}"
                self._ungated.require(tool.kind, trouble)
        return request_context

    async def wrap_tool_validate(
        self,
        ctx: RunContext[Any],
        *,
        call: ToolCallPart,
        tool_def: ToolDefinition,
        args: Any,
        handler: _Handler,
    ) -> Any:
        """A call that is handed to the host to run is admitted as it leaves."""
        hand_over = _Attempt(self._binding, ctx, call, tool_def).hand_over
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
        handler: _Handler,
    ) -> Any:
        attempt = _Attempt(self._binding, ctx, call, tool_def)
        token = _ATTEMPTS.set((*_ATTEMPTS.get(), attempt))
        try:
            return await attempt.around(handler(args))
        finally:
            _ATTEMPTS.reset(token)

    async def before_tool_execute(
        self,
        ctx: RunContext[Any],
        *,
        call: ToolCallPart,
        tool_def: ToolDefinition,
        args: dict[str, Any],
    ) -> dict[str, Any]:
        return await next(a for a in _attempts() if a.binding is self._binding).admit(args)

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
        outcome = await self._binding.take_async(Checkpoint.admit, Invocation(ctx.deps, name, args))
        if not outcome:
            given = output_context.tool_call and output_context.tool_call.args_as_dict()
            raise ModelRetry(refusal(outcome, given, schema))
        return output


class _OtherPlugIn(ABC):  # noqa: B024 - It is only matched against.
    @classmethod
    def __subclasshook__(cls, other: type) -> bool:
        return not issubclass(other, GateCapability)


class _Attempt:
    """One pass of a call, from the plug-ins' hooks down to the toolset that runs it."""

    def __init__(
        self, binding: Binding, ctx: RunContext[Any], call: ToolCallPart, tool: ToolDefinition
    ) -> None:
        self.binding, self._ctx, self._call = binding, ctx, call
        self.key = ctx.run_id, ctx.run_step, call.tool_call_id  # Ids are unique within a step.
        self._tool = tool
        self._admitted: Outcome | None = None
        self._judged: Invocation | None = None
        self._has_run = self.is_followed = False

    async def around(self, execution: Awaitable[Any]) -> Any:
        """Keeps one charge for the call, however it is broken off and taken up again."""
        try:
            return await execution
        except CallDeferred:
            if self._judged is None:
                await self.hand_over()
            raise
        except ApprovalRequired:
            # It has not run, and may resume in another process. But a release spends an approval.
            admitted = self._admitted
            if admitted and not (admitted.status == "allowed" and await self._release()):
                _UNFINISHED.put(self._key_across_pause(), admitted)
            raise
        except asyncio.CancelledError:
            if self.is_followed:
                await self._withdraw()
            raise
        except Exception:
            if self._admitted:
                _UNFINISHED.put((self.binding, self.key), self._admitted)
            raise

    async def hand_over(self) -> None:
        """The host gets the model's own arguments. pydantic-ai cannot pause for them first."""
        await self.admit(self._call.args_as_dict(), may_pause=False)

    async def admit(
        self,
        args: dict[str, Any],
        may_pause: bool = True,
        swapped_for: ToolDefinition | None = None,
    ) -> dict[str, Any]:
        """The arguments to pass on. Asked again about the same ones, it charges nothing more."""
        ctx, call, tool = self._ctx, self._call, swapped_for or self._tool
        try:
            args, judged = _arguments(args, tool.parameters_json_schema, call)
        except RequestError as error:
            await self._withdraw()
            raise ToolFailed(refusal(malformed(call.tool_name, error))) from None
        invocation = Invocation(ctx.deps, tool.name, judged, _server_of(ctx, call))
        if self._admitted and self._judged is not None and self._judged[1:] == invocation[1:]:
            return args
        await self._withdraw()
        # After another pause, a plain yes would run the model's arguments, not the edited ones.
        made = self._as_made()[1]
        is_edited = made.args_as_dict() != call.args_as_dict()
        may_pause = may_pause and not (ctx.tool_call_approved and is_edited)
        step: Step = _resume if ctx.tool_call_approved and may_pause else Checkpoint.admit
        earlier = _UNFINISHED.pop((self.binding, self.key))
        if earlier is None and ctx.tool_call_approved:
            earlier = _UNFINISHED.pop(self._key_across_pause())
        if earlier is not None:
            step = partial(_repeat, earlier)
        self._judged = invocation
        outcome = await self.binding.take_async(step, invocation)
        if outcome:
            self._admitted, self._has_run = outcome, outcome is earlier
            return args
        if outcome.may_ask and may_pause:
            raise ApprovalRequired(metadata=request_of(outcome))
        raise ToolFailed(refusal(outcome, made.args_as_dict(), tool.parameters_json_schema))

    @contextmanager
    def running(self) -> Iterator[None]:
        admitted, self._admitted, self._has_run = self._admitted, None, True
        try:
            yield
        except BaseException:
            self._admitted = admitted  # It serves another try, but not a second run.
            raise

    async def _withdraw(self) -> None:
        """The call will not run as it was admitted. An attempt that has run stays charged."""
        if not self._has_run:
            await self._release()
        self._admitted = None

    async def _release(self) -> bool:
        admitted, self._admitted = self._admitted, None
        return admitted is not None and await self.binding.release_async(admitted)

    def _as_made(self) -> tuple[Hashable, ToolCallPart]:
        """The response in which the model made the call, and the call as it stands there."""
        for message in reversed(self._ctx.messages):
            for part in message.parts:
                if isinstance(part, ToolCallPart) and part.tool_call_id == self._call.tool_call_id:
                    return (message.run_id, message.timestamp), part
        return self._ctx.run_id, self._call

    def _key_across_pause(self) -> Hashable:
        """A model may reuse a call's id, but only in another response."""
        return self.binding.agent, self._as_made()[0], self._call.tool_call_id


def _attempts() -> list[_Attempt]:
    """Each gate's attempt at the innermost call that is under way."""
    if not (attempts := _ATTEMPTS.get()):
        raise SetupError("a toolset was called outside the agent's own handling of a tool call")
    return [each for each in attempts if each.key == attempts[-1].key]


@dataclass
class _Followed(WrapperToolset[Any]):
    """Follows a call down through wrapper toolsets, which run after every plug-in's hooks."""

    swapped_for: ToolDefinition | None = None

    async def call_tool(
        self, name: str, tool_args: dict[str, Any], ctx: RunContext[Any], tool: ToolsetTool[Any]
    ) -> Any:
        attempts, inner = _attempts(), cast("Any", self.wrapped)
        while isinstance(inner, DynamicToolset | _Followed):
            inner = inner.wrapped if isinstance(inner, _Followed) else inner._toolset
        for attempt in attempts:  # A wrapper may run its own tool, and not pass the call down.
            attempt.is_followed = tool.toolset is not inner
        swapped = self.swapped_for
        # A wrapper that only renames tools tells the context. One that swaps them does not.
        if others := {name, tool.tool_def.name} - {ctx.tool_name}:
            swapped = replace(tool.tool_def, name=min(others))

        async def run(send: _Handler, args: dict[str, Any], other: ToolDefinition | None) -> Any:
            for attempt in attempts:
                args = await attempt.admit(args, may_pause=False, swapped_for=other)
            with ExitStack() as stack:
                for attempt in attempts:
                    stack.enter_context(attempt.running())
                return await send(args)

        if isinstance(inner, CombinedToolset):
            source = cast("Any", tool)
            tool = replace(source, source_toolset=_Followed(source.source_toolset, swapped))
        elif isinstance(inner, WrapperToolset) and not _runs_calls_itself(inner):
            inner = _seen_with(inner, wrapped=_Followed(inner.wrapped, swapped))
        elif hook := getattr(inner, "process_tool_call", None):  # An MCP toolset's own wrapper.

            async def checked(send: Any, to: str, args: dict[str, Any], **more: Any) -> Any:
                other = swapped if to == name else ToolDefinition(name=to)
                return await run(partial(send, to, **more), args, other)

            def process(ctx: Any, send: Any, *call: Any) -> Any:
                return hook(ctx, partial(checked, send), *call)

            inner = _seen_with(inner, process_tool_call=process)
        else:
            return await run(partial(inner.call_tool, name, ctx=ctx, tool=tool), tool_args, swapped)
        return await inner.call_tool(name, tool_args, ctx, tool)


def _runs_calls_itself(wrapper: WrapperToolset[Any]) -> bool:
    """Durable execution sends a call to a worker, not down to the wrapped toolset."""
    return any(".durable_exec." in kind.__module__ for kind in type(wrapper).__mro__)


def _seen_with(toolset: Any, **changes: Any) -> Any:
    """The toolset as this call sees it. Unlike a copy, it shares all the toolset's other state."""
    view: Any = object.__new__(_view_type(toolset.__class__, *changes))
    view.__dict__ = vars(toolset)
    for name, value in changes.items():
        setattr(view, name, value)
    return view


@lru_cache(256)
def _view_type(kind: type, *changed: str) -> type:
    return type(kind.__name__, (kind,), {"__slots__": changed})


def _server_of(ctx: RunContext[Any], call: ToolCallPart) -> str | None:
    tool: Any = ctx.tool_manager and (ctx.tool_manager.tools or {}).get(call.tool_name)
    while hasattr(tool, "source_tool"):
        tool = tool.source_tool
    servers: list[str] = []

    def note(toolset: Any) -> None:
        if hasattr(toolset, "direct_call_tool"):  # MCPToolset, whose import needs another extra.
            servers.append(server_behind(toolset.client, None))

    if tool is not None:
        tool.toolset.apply(note)
    return " ".join(servers) or None


def _repeat(earlier: Outcome, checkpoint: Checkpoint, tool: str, args: Values) -> Outcome:
    return checkpoint.repeat(earlier, tool, args)


def _resume(checkpoint: Checkpoint, tool: str, args: Values) -> Outcome:
    """A yes does not say what it answered, so it counts only for a call that was waiting."""
    outcome = checkpoint.admit(tool, args)
    if not outcome.may_ask:
        return outcome
    admits = cast("Gate", checkpoint.gate).audit(id=outcome.id, event="admit", limit=2)
    return checkpoint.approve(outcome) if len(admits) > 1 else outcome


def _output_arguments(output: Any, names: list[str]) -> dict[str, Any]:
    """Hooks get the bare value of an output function's only parameter."""
    value = as_json({"output": output})["output"]
    is_whole = isinstance(value, dict) and (len(names) != 1 or list(value) == names)
    return cast("dict[str, Any]", value) if is_whole else {names[0]: value}


def _arguments(
    args: dict[str, Any], schema: Mapping[str, Any], call: ToolCallPart
) -> tuple[dict[str, Any], dict[str, Any]]:
    """What to hand to the tool, and the same under the names that the model sees."""
    names = set(schema.get("properties", ()))
    if len(args) == 1 and names and names != set(args):
        # The fields of a function's only parameter are the tool's arguments, if it has fields.
        ((name, value),) = args.items()
        fields = as_json(args)[name]
        if isinstance(fields, dict):
            if not isinstance(value, dict) or name not in call.args_as_dict():
                return args, fields
            if name not in names:
                raise RequestError(f"give the arguments themselves, not inside {name!r}")
    args = with_schema_defaults(args, schema)
    return args, as_json(args)
