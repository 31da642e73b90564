"""The gate as a pydantic-ai plug-in, which pauses with `ApprovalRequired`."""

import asyncio
from collections.abc import Mapping
from typing import Any, Unpack

from capgate_kg.adapters.binding import (
    AnyGate,
    Binding,
    Options,
    malformed,
    refusal,
    request_of,
    with_schema_defaults,
)
from capgate_kg.enforce.arguments import as_json
from capgate_kg.enforce.checkpoint import Checkpoint
from capgate_kg.enforce.outcome import Outcome
from capgate_kg.errors import GateError, MissingExtra, RequestError
from capgate_kg.gate import Gate

try:
    from pydantic_ai import ApprovalRequired, RunContext, ToolDefinition, ToolDenied
    from pydantic_ai.capabilities import AbstractCapability, CapabilityOrdering
    from pydantic_ai.exceptions import ToolFailed
    from pydantic_ai.messages import ToolCallPart
except ImportError as error:
    raise MissingExtra("pydantic-ai") from error


class GateCapability(AbstractCapability[Any]):
    """Pass it as `Agent(capabilities=[...])`: that is pydantic-ai's word for a plug-in."""

    def __init__(self, gate: AnyGate, agent: str, **options: Unpack[Options]) -> None:
        super().__init__()
        self._binding = Binding(gate, agent, options)

    # The base is a dataclass, by whose fields any two gates would be equal.
    __eq__ = object.__eq__
    __hash__ = object.__hash__

    def get_ordering(self) -> CapabilityOrdering:
        """Last, so that no other plug-in changes the arguments after they are judged."""
        return CapabilityOrdering(position="innermost")

    async def before_tool_execute(
        self,
        ctx: RunContext[Any],
        *,
        call: ToolCallPart,
        tool_def: ToolDefinition,
        args: dict[str, Any],
    ) -> dict[str, Any]:
        try:
            args, judged = _arguments(args, tool_def.parameters_json_schema, call)
        except RequestError as error:
            raise ToolFailed(refusal(malformed(call.tool_name, error))) from None
        checkpoint = self._binding.checkpoint(ctx.deps)
        edited = ctx.tool_call_approved and _was_edited(ctx, call)
        step = _resume if ctx.tool_call_approved and not edited else Checkpoint.admit
        outcome = await asyncio.to_thread(step, checkpoint, call.tool_name, judged)
        if outcome:
            return args
        # After another pause, a plain yes would run the model's arguments, not the edited ones.
        if outcome.may_ask and not edited:
            raise ApprovalRequired(metadata=request_of(outcome))
        raise ToolFailed(refusal(outcome))

    def reject(
        self, request: Mapping[str, Any], reason: str | None = None, deps: Any = None
    ) -> ToolDenied:
        """A `ToolDenied` that is recorded in the ledger, which then refuses the same call again.

        `request` is the call's entry in `DeferredToolRequests.metadata`.
        """
        checkpoint = self._binding.checkpoint(deps)
        return ToolDenied(refusal(checkpoint.reject(request["id"], request["tool"], reason)))


def _resume(checkpoint: Checkpoint, tool: str, args: Mapping[str, Any]) -> Outcome:
    """A yes does not say what it answered, so it counts only for a call that was waiting."""
    gate = checkpoint.gate
    try:
        waiting = gate.requests(agent=checkpoint.agent) if isinstance(gate, Gate) else []
    except GateError as error:
        return Outcome(tool, "failed", error=error)
    outcome = checkpoint.admit(tool, args)
    was_waiting = any(request["id"] == outcome.id for request in waiting)
    return checkpoint.approve(outcome) if was_waiting else outcome


def _was_edited(ctx: RunContext[Any], call: ToolCallPart) -> bool:
    for message in reversed(ctx.messages):
        for part in message.parts:
            if isinstance(part, ToolCallPart) and part.tool_call_id == call.tool_call_id:
                return part.args_as_dict() != call.args_as_dict()
    return False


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
