"""One pass of a call through the gate, and what a retry or a resume keeps of it."""

import asyncio
from collections.abc import Awaitable, Callable, Hashable, Mapping
from contextvars import ContextVar
from functools import partial
from typing import TYPE_CHECKING, Any, cast

from pydantic_ai import ApprovalRequired, CallDeferred, RunContext, ToolDefinition
from pydantic_ai.exceptions import ToolFailed
from pydantic_ai.messages import ToolCallPart

from capgate_kg.adapters.pydantic_ai import runs
from capgate_kg.adapters.tool_calls import (
    malformed,
    refusal,
    request_of,
    server_behind,
    with_schema_defaults,
)
from capgate_kg.enforce.arguments import as_json
from capgate_kg.enforce.binding import Binding, Invocation, Step
from capgate_kg.enforce.checkpoint import Checkpoint
from capgate_kg.enforce.gatekeeper import Values
from capgate_kg.enforce.outcome import Outcome
from capgate_kg.enforce.recent import Recent
from capgate_kg.enforce.scope import in_tool
from capgate_kg.errors import RequestError, SetupError

if TYPE_CHECKING:
    from capgate_kg.gate import Gate


Handler = Callable[[Any], Awaitable[Any]]
_UNFINISHED = Recent[Outcome]()
ATTEMPTS: ContextVar[tuple["Attempt", ...]] = ContextVar("capgate_attempts", default=())


class Attempt:
    """One pass of a call, from the plug-ins' hooks down to the toolset that runs it."""

    def __init__(
        self, binding: Binding, ctx: RunContext[Any], call: ToolCallPart, tool: ToolDefinition
    ) -> None:
        self.binding, self._ctx, self._call = binding, ctx, call
        self.key = ctx.run_id, ctx.run_step, call.tool_call_id  # Ids are unique within a step.
        self._tool, self._run = tool, runs.run_of(ctx)
        self._admitted: Outcome | None = None
        self._judged: Invocation | None = None
        self._has_run = self.is_followed = False

    async def around(self, execution: Awaitable[Any]) -> Any:
        """Keeps one charge for the call, however it is broken off and taken up again."""
        try:
            result = await execution
        except CallDeferred:
            if self._judged is None:
                await self.hand_over()
            elif self._admitted:
                runs.hand_over(self._ctx, self._call.tool_call_id, self.binding, self._admitted)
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
                self._run.failures.note(self.binding, self._admitted)
            raise
        if self._admitted and not self._has_run:  # A wrapper has answered in the tool's place.
            await self._succeeded(self._admitted, result)
        return result

    async def hand_over(self) -> None:
        """The host gets the model's own arguments. pydantic-ai cannot pause for them first."""
        await self.admit(self._call.args_as_dict(), may_pause=False, will_record=False)
        if self._admitted:
            runs.hand_over(self._ctx, self._call.tool_call_id, self.binding, self._admitted)

    async def admit(
        self,
        args: dict[str, Any],
        may_pause: bool = True,
        swapped_for: ToolDefinition | None = None,
        will_record: bool = True,
    ) -> dict[str, Any]:
        """The arguments to pass on. Asked again about the same ones, it charges nothing more."""
        ctx, call, tool = self._ctx, self._call, swapped_for or self._tool
        try:
            args, judged = _arguments(args, tool.parameters_json_schema, call)
        except RequestError as error:
            await self._withdraw()
            raise ToolFailed(refusal(malformed(call.tool_name, error))) from None
        server, conversation = _server_of(ctx, call), self._run.conversation
        invocation = Invocation(ctx.deps, tool.name, judged, server, conversation, will_record)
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

    async def run(self, send: Callable[[], Awaitable[Any]]) -> Any:
        admitted, self._admitted, self._has_run = cast("Outcome", self._admitted), None, True
        self._run.failures.withdraw(admitted)
        try:
            with in_tool(admitted):
                result = await send()
        except BaseException as error:
            self._admitted = admitted  # It serves another try, but not a second run.
            is_paused = isinstance(error, ApprovalRequired | CallDeferred)
            if isinstance(error, Exception) and not is_paused:  # A cancelled one may have run.
                self._run.failures.note(self.binding, admitted)
            raise
        await self._succeeded(admitted, result)
        return result

    async def _succeeded(self, admitted: Outcome, result: Any) -> None:
        await self.binding.record_async(admitted, result, read=runs.result_of)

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


def current_attempts() -> list[Attempt]:
    """Each gate's attempt at the innermost call that is under way."""
    if not (attempts := ATTEMPTS.get()):
        raise SetupError("a toolset was called outside the agent's own handling of a tool call")
    return [each for each in attempts if each.key == attempts[-1].key]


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
